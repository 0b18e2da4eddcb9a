"""A figure by which a family describes its rows or judges predictions."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, SupportsFloat

from sparsemble._settings import check_number
from sparsemble._typing import Bools

# What values a measure can take, which sets the shape of its interval. A count or a fact has none.
Scale = Literal["count", "fact", "real", "positive", "below one", "share"]


@dataclass(frozen=True)
class Cuts:
    """The probability from which a row is called positive, and the time by which an event counts."""

    threshold: float | None = None
    horizon: float | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None:
            check_number("threshold", self.threshold, high=1, strict=True)
        if self.horizon is not None:
            check_number("horizon", self.horizon)


@dataclass(frozen=True, eq=False)
class Measure:
    """A figure's name in a file and its title on a page. It is computed only if it is asked for."""

    name: str
    title: str
    scale: Scale
    compute: Callable[[], SupportsFloat]
    # How to read it.
    guide: str = ""
    # Whether a table of subgroups shows it.
    is_key: bool = False
    # The rows that a share is of, if not all. They bound a share of 0 or 1, which has no spread.
    support: Bools | None = None
    # A standard error for independent rows, to fall back on if leaving some out leaves no finite value.
    standard_error: Callable[[], float] = lambda: math.nan
    # The class that it is of, if every class has one like it.
    part: str = ""

    @cached_property
    def value(self) -> float:
        """The figure, or NaN if these rows cannot give it."""
        return float(self.compute())

    def of_part(self, part: str) -> "Measure":
        """Return the same figure as one class's own."""
        return replace(self, name=f"{self.name}_{part}", compute=lambda: self.value, is_key=False, part=part)


def fact(
    name: str, title: str, value: SupportsFloat, scale: Scale = "fact", *, is_key: bool = False
) -> Measure:
    """Return a figure that describes the rows or the settings, and estimates nothing."""
    return Measure(name, title, scale, lambda: value, is_key=is_key)
