"""The table as the rules see it, with the summaries that several of them share."""

import shlex
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from sparsemble._families import Response
from sparsemble._text import enumerate_names
from sparsemble._typing import Floats, Ints


@dataclass(frozen=True)
class Numbers:
    """Named numeric columns. `values` is columns x rows, with NaN for a gap."""

    names: list[str]
    values: Floats

    @cached_property
    def ordered(self) -> Floats:
        """Each column's values in rising order, with its gaps last."""
        return np.sort(self.values, axis=1)

    @cached_property
    def counts(self) -> Ints:
        """The number of values in each column."""
        return np.count_nonzero(~np.isnan(self.values), axis=1)

    @cached_property
    def n_distinct(self) -> Ints:
        """The number of different values in each column."""
        return np.count_nonzero(self.ordered[:, 1:] > self.ordered[:, :-1], axis=1) + (self.counts > 0)

    def ranked(self, ranks: Ints | int) -> Floats:
        """Return each column's value at a rank, counted from 0."""
        return self.ordered[np.arange(len(self.names)), np.clip(ranks, 0, np.maximum(self.counts - 1, 0))]

    def observed(self, column: int) -> Floats:
        """Return one column's values in rising order."""
        return self.ordered[column, : self.counts[column]]


@dataclass(frozen=True)
class Examined:
    """Predictors, split into numbers and factors, with the response and the groups if there are any.

    A factor is the code of each row's level, or -1 for a gap, and the labels of the levels.
    """

    index: pd.Index
    numbers: Numbers
    factors: dict[str, tuple[Ints, list[str]]]
    response: Response | None
    groups: Ints | None

    @classmethod
    def of(cls, frame: pd.DataFrame, response: Response | None, groups: Ints | None) -> Self:
        """Return the view of a frame whose columns have text for names."""
        is_numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes.tolist()], dtype=bool)
        numeric = frame if is_numeric.all() else frame.loc[:, is_numeric]
        values = np.ascontiguousarray(numeric.to_numpy(np.float64, na_value=np.nan).T)
        if np.isinf(values).any():
            values = np.where(np.isinf(values), np.nan, values)
        factors = {name: factorise(frame[name]) for name in frame.columns[~is_numeric]}
        return cls(frame.index, Numbers(numeric.columns.tolist(), values), factors, response, groups)

    @property
    def target(self) -> str:
        """The name of the response."""
        return "y" if self.response is None else self.response.roles.get("target", "y")

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.index)

    @property
    def names(self) -> list[str]:
        """The names of all the predictors."""
        return [*self.numbers.names, *self.factors]

    @cached_property
    def outcomes(self) -> Floats:
        """The columns x rows values of the response, as its family codes them."""
        if self.response is None:
            return np.empty((0, self.n_rows))
        return self.response.values.reshape(self.n_rows, -1).T

    @property
    def measured(self) -> list[Numbers]:
        """The numbers in which a cell can be wrong: the response's, and the predictors'."""
        if self.response is None or self.response.family.labels is not None:
            return [self.numbers]
        return [Numbers([self.target] * len(self.outcomes), self.outcomes), self.numbers]

    def labels(self, rows: Iterable[int]) -> tuple[Hashable, ...]:
        """Return the index labels of rows."""
        return tuple(self.index[list(rows)].tolist())

    def name_rows(self, rows: Iterable[int]) -> str:
        """Return ``row 3``, or ``rows 'a', 'b' and 'c'``."""
        labels = [repr(label) for label in self.labels(rows)]
        return f"row{'s' * (len(labels) > 1)} {enumerate_names(labels)}"


def factorise(values: pd.Series | pd.Index) -> tuple[Ints, list[str]]:
    """Return each cell's position among the distinct values, or -1 for a gap, and those values as text."""
    codes, distinct = pd.factorize(values)
    return codes, [str(value) for value in distinct]


def quoted(names: Sequence[str]) -> str:
    """Return ``'a', 'b' and 'c'``, or the first few and a count of the rest."""
    return enumerate_names([repr(name) for name in names])


def flags(flag: str, values: Sequence[str], most: int = 5) -> str:
    """Return a flag for each of the first few values, as it is typed in a shell."""
    typed = " ".join(f"{flag} {shlex.quote(value)}" for value in values[:most])
    return typed if len(values) <= most else f"{typed} and so on"
