"""What every rule reads and reports: the table with its shared summaries, and a finding."""

import re
import shlex
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self

import numpy as np
import pandas as pd

from sparsemble._design.spectra import find_spectrum
from sparsemble._outcomes import Response
from sparsemble._text import enumerate_names
from sparsemble._typing import Bools, Floats, Ints

# More columns than this are named by patterns, where that is possible.
_MOST_LISTED = 8
_LEAST_WAVELENGTHS, _NEIGHBOUR_CORRELATION = 20, 0.9


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing about a table that its analyst should know. ``str(finding)`` is the whole message.

    Attributes
    ----------
    rule : str
        The rule that found it, such as ``"missing code"``.
    level : {"warning", "note"}
        A warning puts the result in doubt. A note tells what a fit will do, or what might suit better.
    problem : str
        What was found, and what it would do to the result.
    remedy : str
        What settles it in Python.
    command_remedy : str
        What settles it on the command line.
    columns : tuple of str
        Every column concerned, though the message may name only the first few.
    rows : tuple
        The index label of every row concerned, or its position if the table has no index.
    """

    rule: str
    level: Literal["warning", "note"] = "warning"
    problem: str
    remedy: str
    command_remedy: str
    columns: tuple[str, ...] = ()
    rows: tuple[Hashable, ...] = ()

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}"


@dataclass(frozen=True)
class NumericColumns:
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

    @cached_property
    def stems(self) -> list[str]:
        """Each name without its numbers, which the wavelengths of a spectrum share."""
        return [re.sub(r"\d+([.,]\d+)?", "", name) for name in self.names]

    @cached_property
    def is_smooth(self) -> Bools:
        """Whether each column is one of a long numbered series, and nearly the same as its neighbour."""
        centred = self.values - self.ranked(self.counts // 2)[:, np.newaxis]
        centred[np.isnan(centred)] = 0
        centred -= centred.mean(axis=1, keepdims=True)
        lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        products = np.abs(np.einsum("ij,ij->i", centred[1:], centred[:-1]))
        sizes = Counter(self.stems)
        in_series = [a == b and sizes[a] >= _LEAST_WAVELENGTHS for a, b in pairwise(self.stems)]
        links = np.array(in_series, bool) & (products > _NEIGHBOUR_CORRELATION * lengths[1:] * lengths[:-1])
        return (np.r_[False, links] | np.r_[links, False])[: len(self.names)]

    @cached_property
    def in_spectrum(self) -> Bools:
        """Whether each column is named like the wavelengths of a spectrum that the table holds."""
        if self.is_smooth.sum() >= _LEAST_WAVELENGTHS:
            stretch = find_spectrum(self.values.T, np.ones(self.values.shape[1]))
            for stem, n_named in Counter(self.stems[j] for j in stretch).most_common(1):
                if 2 * n_named > len(stretch):
                    return np.array(self.stems) == np.array(stem)
        return np.zeros(len(self.names), dtype=bool)

    def ranked(self, ranks: Ints | int) -> Floats:
        """Return each column's value at a rank, counted from 0."""
        return self.ordered[np.arange(len(self.names)), np.clip(ranks, 0, np.maximum(self.counts - 1, 0))]

    def observed(self, column: int) -> Floats:
        """Return one column's values in rising order."""
        return self.ordered[column, : self.counts[column]]


@dataclass(frozen=True)
class Table:
    """Predictors, split into numbers and factors, with the response and the groups if there are any.

    A factor is the code of each row's level, or -1 for a gap, and the labels of the levels.
    """

    index: pd.Index
    numbers: NumericColumns
    factors: dict[str, tuple[Ints, list[str]]]
    response: Response | None
    groups: Ints | None
    groups_name: str | None

    @classmethod
    def of(
        cls, frame: pd.DataFrame, response: Response | None, groups: Ints | None, groups_name: str | None
    ) -> Self:
        """Return the view of a frame whose columns have text for names."""
        is_numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes.tolist()], dtype=bool)
        numeric = frame if is_numeric.all() else frame.loc[:, is_numeric]
        values = np.ascontiguousarray(numeric.to_numpy(np.float64, na_value=np.nan).T)
        if np.isinf(values).any():
            values = np.where(np.isinf(values), np.nan, values)
        factors = {name: factorise(frame[name]) for name in frame.columns[~is_numeric]}
        return cls(
            frame.index,
            NumericColumns(numeric.columns.tolist(), values),
            factors,
            response,
            groups,
            groups_name,
        )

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
        return self.response.observed.reshape(self.n_rows, -1).T

    @property
    def measured(self) -> list[NumericColumns]:
        """The numbers in which a cell can be wrong: the response's, and the predictors'."""
        if self.response is None or self.response.outcome.labels is not None:
            return [self.numbers]
        return [NumericColumns([self.target] * len(self.outcomes), self.outcomes), self.numbers]

    def labels(self, rows: Iterable[int]) -> tuple[Hashable, ...]:
        """Return the index labels of rows."""
        return tuple(self.index[list(rows)].tolist())

    def name_rows(self, rows: Iterable[int]) -> str:
        """Return ``row 3``, or ``rows 'a', 'b' and 'c'``."""
        labels = [repr(label) for label in self.labels(rows)]
        return f"row{'s' * (len(labels) > 1)} {enumerate_names(labels)}"

    def select(self, names: Sequence[str], harmless: Iterable[str] = ()) -> str:
        """Return one word that an option reads as these columns, and perhaps as some `harmless` ones too."""
        if len(names) > _MOST_LISTED:
            roles = [] if self.response is None else self.response.roles.values()
            labels = map(str, filter(None, [self.index.name, self.groups_name]))
            others = sorted({*self.names, *roles, *labels}.difference(names, harmless))
            prefixes = [_own_prefix(name, others) for name in names]
            uses = Counter(prefixes)
            parts = [
                f"{_as_pattern(prefix)}*" if prefix and uses[prefix] > 1 else _as_pattern(name)
                for name, prefix in zip(names, prefixes, strict=True)
            ]
            return ",".join(dict.fromkeys(parts))
        return ",".join(map(_as_pattern, names))

    def drop_flag(self, names: Sequence[str]) -> str:
        """Return the option that drops these columns and no others."""
        return flag("--drop", self.select(names))


def factorise(values: pd.Series | pd.Index) -> tuple[Ints, list[str]]:
    """Return each cell's position among the distinct values, or -1 for a gap, and those values as text."""
    codes, distinct = pd.factorize(values)
    return codes, [str(value) for value in distinct]


def quoted(names: Sequence[str]) -> str:
    """Return ``'a', 'b' and 'c'``, or the first few and a count of the rest."""
    return enumerate_names([repr(name) for name in names])


def flag(option: str, value: str) -> str:
    """Return an option with its value, as it is typed in a shell."""
    return f"{option} {shlex.quote(value)}"


def _own_prefix(name: str, others: list[str]) -> str:
    """Return a short start of a name with which none of the sorted `others` starts, or else nothing."""
    letters = len(re.split(r"\d", name)[0])
    # Where the name is a word and a number, the whole word is the safer pattern.
    for length in range(max(letters, 1) if letters < len(name) else 1, len(name) + 1):
        place = bisect_left(others, name[:length])
        if place == len(others) or not others[place].startswith(name[:length]):
            return name[:length]
    return ""


def _as_pattern(name: str) -> str:
    """Return a name with ? for each character that would part a list, start a pattern or wrap a line."""
    return re.sub(r"[\s,=*\[]", "?", name)
