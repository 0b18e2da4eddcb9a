"""What a family shows of its held-out predictions, as plain values that a report draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sparsemble._typing import Floats


@dataclass(frozen=True)
class Series:
    """Points, and how to join them. `ends` gives each point a bar from its first row to its second."""

    style: Literal["dots", "line", "steps", "marked"]
    x: Floats
    y: Floats
    label: str = ""
    ends: Floats | None = None


@dataclass(frozen=True, kw_only=True)
class Chart:
    """A square plot. An axis named in `shares` runs from 0% to 100%. With no series, `note` says why."""

    title: str
    caption: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    shares: Literal["", "x", "y", "xy"] = ""
    y_limits: tuple[float, float] | None = None
    has_diagonal: bool = True
    note: str = ""


@dataclass(frozen=True)
class Tally:
    """A small table of text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str


Exhibit = Chart | Tally
