"""What every rule reads and reports: the table with its shared summaries, and a finding."""

import re
import shlex
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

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
        return f"{self.problem} {self.remedy}".strip()


class NumericColumns:
    """Named numeric columns. `values` is columns x rows, with NaN for a gap; `ordered` has the gaps last."""

    def __init__(self, names: list[str], values: Floats) -> None:
        self.names, self.values, self.ordered = names, values, np.sort(values, axis=1)
        self.counts = np.count_nonzero(~np.isnan(values), axis=1)
        self.n_distinct = (self.ordered[:, 1:] > self.ordered[:, :-1]).sum(axis=1) + (self.counts > 0)
        self.least, self.most = self.ranked(0), self.ranked(self.counts - 1)
        # The wavelengths of a spectrum share a name, but for its numbers.
        self.stems = [re.sub(r"\d+([.,]\d+)?", "", name) for name in names]

    def centred(self) -> Floats:
        """Return the values less their column's median, with 0 for a gap."""
        return np.nan_to_num(self.values - self.ranked(self.counts // 2)[:, np.newaxis], copy=False)

    @cached_property
    def is_smooth(self) -> Bools:
        """Whether each column is one of a long numbered series, and nearly the same as its neighbour."""
        centred = self.centred()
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


class Table:
    """Predictors, split into numbers and factors, with the response and the groups if there are any.

    A factor is the code of each row's level, or -1 for a gap, and the levels. `outcomes` is columns x rows,
    as the family codes the response. `measured` has the numbers in which a cell can be wrong.
    """

    def __init__(self, frame: pd.DataFrame, response: Response | None, groups: Ints | None, groups_name: str):
        self.index, self.n_rows = frame.index, len(frame)
        self.response, self.groups, self.groups_name = response, groups, groups_name
        is_numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes.tolist()], dtype=bool)
        numeric = frame if is_numeric.all() else frame.loc[:, is_numeric]
        values = np.array(numeric.to_numpy(np.float64, na_value=np.nan).T, order="C")
        values[np.isinf(values)] = np.nan
        self.numbers = NumericColumns(numeric.columns.tolist(), values)
        self.factors = {name: pd.factorize(frame[name]) for name in frame.columns[~is_numeric]}
        self.names = [*self.numbers.names, *self.factors]
        self.target, self.outcomes, self.measured = "y", np.empty((0, self.n_rows)), [self.numbers]
        if response is not None:
            self.target = response.roles.get("target", "y")
            self.outcomes = response.observed.reshape(self.n_rows, -1).T
            # A row may lack some of several outcomes.
            self.outcomes = np.where(
                np.isnan(self.outcomes), np.nanmedian(self.outcomes, 1)[:, None], self.outcomes
            )
            if response.outcome.labels is None:
                self.measured.insert(0, NumericColumns([self.target] * len(self.outcomes), self.outcomes))

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """Every predictor: its numbers, or the codes of its levels, with NaN for a gap."""
        coded = {name: np.where(codes < 0, np.nan, codes) for name, (codes, _) in self.factors.items()}
        return dict(zip(self.numbers.names, self.numbers.values, strict=True)) | coded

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

    def to_drop(self, rule: str, names: Sequence[str], problem: str, otherwise: str = "") -> Finding:
        """Return a finding that is settled by dropping columns, or else as `otherwise` says."""
        return Finding(
            rule=rule,
            problem=problem,
            remedy=f"Take {'them' if len(names) > 1 else 'it'} out of X. {otherwise}".strip(),
            command_remedy=f"Add {flag('--drop', self.select(names))}. {otherwise}".strip(),
            columns=tuple(names),
        )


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
