"""How the variables of a table become the columns of a design matrix."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pandas.api import types

from sparsemble._design.identifiers import is_identifier, is_named_as_identifier
from sparsemble._design.matrix import MISSING_GENOTYPE, has_missing_genotypes
from sparsemble._design.text_columns import MAX_LEVELS, are_meant_as_numbers, why_not_a_factor
from sparsemble._settings import list_names
from sparsemble._text import level_label
from sparsemble._typing import Bools, Floats, Ints
from sparsemble.exceptions import DataError, SparsembleWarning

# Indicators can make a design matrix far larger than its table.
_MAX_INDICATOR_CELLS = 500_000_000
_TIME_TYPES = ("date", "datetime", "datetime64", "time", "timedelta", "period")


@dataclass(frozen=True)
class Encoding:
    """The variables of a table, and the levels of those that are not numeric.

    A numeric or boolean variable is one column. A factor has an indicator for each level, or only for
    the second of two. Levels stand in order of first appearance, so that neither their names nor a
    declared order can change a result. A variable with no levels is set aside, and has no column.

    With a `treatment`, the table's own variables are followed by a modifier of each of the others, whose
    columns the pipeline makes.
    """

    names: tuple[str, ...]
    levels: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    # Whether the names came from a frame, so that a new frame's columns are matched by them.
    is_named: bool = False
    treatment: int | None = None

    @classmethod
    def learn(cls, frame: pd.DataFrame) -> Self:
        """Return the encoding of a training table."""
        names = column_names(frame)
        learnt: dict[int, tuple[str, ...] | None] = dict.fromkeys(_identifiers(names, frame), ())
        others = [j for j in _not_numeric(frame) if j not in learnt]
        learnt |= {j: _learn_levels(names[j], frame.iloc[:, j]) for j in others}
        factors = {j: levels for j, levels in sorted(learnt.items()) if levels is not None}
        if (n_levels := sum(map(len, factors.values()))) * len(frame) > _MAX_INDICATOR_CELLS:
            raise DataError(
                f"{n_levels:,} levels in {len(frame):,} rows make more than {_MAX_INDICATOR_CELLS:,} cells, "
                "which is the limit. Merge rare levels, or drop the factors with the most."
            )
        return cls(names, factors, is_named=True)

    def with_modifiers(self, treatment: int) -> Self:
        """Return the encoding with a modifier of that variable's effect for each of the others."""
        others = [j for j in range(len(self.names)) if j != treatment]
        names = (f"{self.names[j]} \N{MULTIPLICATION SIGN} {self.names[treatment]}" for j in others)
        levels = {k: self.levels[j] for k, j in enumerate(others, len(self.names)) if j in self.levels}
        return type(self)((*self.names, *names), {**self.levels, **levels}, self.is_named, treatment)

    @property
    def inputs(self) -> "Encoding":
        """The encoding of the table's own variables."""
        if self.treatment is None:
            return self
        n_inputs = len(self.names) // 2 + 1
        levels = {j: own for j, own in self.levels.items() if j < n_inputs}
        return Encoding(self.names[:n_inputs], levels, self.is_named)

    @cached_property
    def sources(self) -> Ints:
        """The table's own variable behind each variable."""
        own = np.arange(len(self.inputs.names))
        return own if self.treatment is None else np.append(own, np.delete(own, self.treatment))

    def by_input(self, values: Floats | Ints | Bools) -> Floats:
        """Return, for each of the table's own variables, the sum of its value and its modifier's."""
        return np.bincount(self.sources, values).astype(np.float64)

    def indicated_levels(self, variable: int) -> tuple[str, ...]:
        """Return the levels of a factor that have a column."""
        levels = self.levels[variable]
        return levels[1:] if len(levels) == 2 else levels

    @cached_property
    def owners(self) -> Ints:
        """The variable behind each column of the design matrix."""
        widths = np.ones(len(self.names), dtype=np.int64)
        for variable in self.levels:
            widths[variable] = len(self.indicated_levels(variable))
        return np.repeat(np.arange(len(self.names)), widths)

    @cached_property
    def is_numeric(self) -> Bools:
        """Whether each column is a variable's own value, and not the indicator of a level."""
        return ~np.isin(self.owners, list(self.levels))

    @cached_property
    def column_levels(self) -> list[str]:
        """The level that each column indicates; empty for a numeric column."""
        levels = [""] * len(self.owners)
        for variable in self.levels:
            levels[self._span(variable)] = self.indicated_levels(variable)
        return levels

    @cached_property
    def column_names(self) -> list[str]:
        """A name for each column: the variable's own, or ``variable=level``."""
        if not self.levels:
            return list(self.names)
        pairs = zip(self.owners.tolist(), self.column_levels, strict=True)
        return [f"{self.names[j]}={level}" if j in self.levels else self.names[j] for j, level in pairs]

    def encode(self, frame: pd.DataFrame, needed: Ints | None = None) -> Floats:
        """Return the design matrix of a table whose columns are the encoding's variables, in order.

        Variables other than the `needed` ones (by default all) serve only to fill gaps, so that what
        cannot be read in them is a gap too, with no complaint.
        """
        design = self._encoded(frame, needed)
        is_int8 = np.array([dtype.kind == "i" and dtype.itemsize == 1 for dtype in frame.dtypes.tolist()])
        if is_int8.any() and has_missing_genotypes(design[:, is_int8[self.owners]]):
            design[(design == MISSING_GENOTYPE) & is_int8[self.owners]] = np.nan
        return design

    def decode(self, design: Floats) -> pd.DataFrame | Floats:
        """Return a table that has this complete design matrix. A factor takes its likeliest level."""
        if not self.levels:
            return pd.DataFrame(design, columns=self.names, copy=False) if self.is_named else design
        columns = {self.names[j]: design[:, k] for k, j in enumerate(self.owners) if j not in self.levels}
        for j, levels in self.levels.items():
            own = design[:, self._span(j)]
            codes = (
                own[:, 0] > 0.5
                if len(levels) == 2
                else own.argmax(axis=1)
                if levels
                else np.full(len(own), -1)
            )
            columns[self.names[j]] = pd.Categorical.from_codes(codes.astype(np.int64), levels)
        return pd.DataFrame(columns)[list(self.names)]

    def _encoded(self, frame: pd.DataFrame, needed: Ints | None) -> Floats:
        special = sorted({*self.levels, *_not_numeric(frame)})
        if not special:
            return np.ascontiguousarray(frame.to_numpy(dtype=np.float64, na_value=np.nan))
        design = np.empty((len(frame), len(self.owners)))
        plain = np.setdiff1d(np.arange(len(self.names)), special)
        design[:, np.isin(self.owners, plain)] = frame.iloc[:, plain].to_numpy(np.float64, na_value=np.nan)
        for j in special:
            encode = self._indicators if j in self.levels else self._numbers
            design[:, self._span(j)] = encode(j, frame.iloc[:, j], needed is None or j in needed)
        return design

    def _span(self, variable: int) -> slice:
        return slice(*np.searchsorted(self.owners, [variable, variable + 1]))

    def _numbers(self, variable: int, values: pd.Series, needed: bool) -> Floats:
        numbers = pd.to_numeric(values.astype(object), errors="coerce")
        stray = values[numbers.isna() & values.notna()]
        if needed and len(stray):
            raise DataError(
                f"Column {self.names[variable]!r} was numeric in training, but row {stray.index[0]} "
                f"holds {stray.iloc[0]!r}. Put a number there, or leave the cell empty."
            )
        return numbers.to_numpy(dtype=np.float64, na_value=np.nan)[:, np.newaxis]

    def _indicators(self, variable: int, values: pd.Series, needed: bool) -> Floats:
        levels = self.levels[variable]
        positions, labels = _factorise(values)
        known = _find_levels(labels, levels)
        codes = np.array([*known, -1])[positions]
        unseen = [label for label, code in zip(labels, known, strict=True) if code < 0]
        if needed and levels and unseen:
            warnings.warn(
                f"Column {self.names[variable]!r} has levels that training did not see, which are treated "
                f"as gaps: {list_names(unseen)}.",
                SparsembleWarning,
                stacklevel=2,
            )
        indicated = np.arange(len(levels) - len(self.indicated_levels(variable)), len(levels))
        return np.where(codes[:, np.newaxis] < 0, np.nan, codes[:, np.newaxis] == indicated)


def column_names(frame: pd.DataFrame) -> tuple[str, ...]:
    """Return the text by which each column is known, whatever the type of its label."""
    return tuple([one if type(one) is str else str(_plain(one)) for one in frame.columns.tolist()])


def _plain(label: object) -> object:
    if isinstance(label, tuple):
        return tuple(map(_plain, label))
    return label.item() if isinstance(label, np.generic) else label


def _identifiers(names: tuple[str, ...], frame: pd.DataFrame) -> list[int]:
    """Return the text and integer columns that name the subjects, with a warning."""
    found = [
        j
        for j, dtype in enumerate(frame.dtypes.tolist())
        if dtype.kind in "iuO"
        and is_named_as_identifier(names[j])
        and not _is_categorical(frame.iloc[:, j])
        and is_identifier(names[j], _factorise(frame.iloc[:, j])[1])
    ]
    for j in found:
        warnings.warn(
            f"Column {names[j]!r} holds identifiers, and is not a predictor. If subjects repeat, pass it as "
            "groups. To keep it, use .astype('category') or .astype(float).",
            SparsembleWarning,
            stacklevel=2,
        )
    return found


def _factorise(values: pd.Series) -> tuple[Ints, list[str]]:
    """Return each cell's position among the labels, or -1 for a gap, and the labels as they first appear."""
    try:
        positions, distinct = pd.factorize(values)
    except TypeError:
        raise DataError(f"Column {values.name!r} holds lists or the like. Give one value a cell.") from None
    return positions, [level_label(value) for value in distinct.tolist()]


def _find_levels(labels: list[str], levels: tuple[str, ...]) -> list[int]:
    """Return each label's position among the levels, or -1. A code may have been respelt, as 01 to 1."""
    exact = {level: code for code, level in enumerate(levels)}
    by_value: dict[float | str, int] = {}
    if not exact.keys() >= set(labels):
        for code, value in enumerate(map(_code_value, levels)):
            by_value[value] = -1 if value in by_value else code
    return [exact[label] if label in exact else by_value.get(_code_value(label), -1) for label in labels]


def _code_value(label: str) -> float | str:
    if re.fullmatch(r"[+-]?\d{1,15}(\.\d+)?", label):
        return float(label)
    return label.lower() if label.lower() in ("true", "false") else label


def _is_categorical(values: pd.Series) -> bool:
    """Return whether a column is declared a factor, as a pandas categorical or as an Arrow dictionary."""
    return values.dtype.type is pd.CategoricalDtype.type


def _not_numeric(frame: pd.DataFrame) -> list[int]:
    return [j for j, dtype in enumerate(frame.dtypes.tolist()) if dtype.kind not in "biuf"]


def _learn_levels(name: str, values: pd.Series) -> tuple[str, ...] | None:
    """Return a column's levels: none if it is set aside, and None if it holds numbers after all."""
    if values.dtype.kind == "c":
        raise DataError(f"Complex data not supported, as in column {name!r}. Give real numbers.")
    positions, labels = _factorise(values)
    if not _is_categorical(values):
        observed = values.dropna()
        if values.dtype.kind in "mM" or types.infer_dtype(observed) in _TIME_TYPES:
            return _set_aside(name, "holds dates or times")
        if _holds_numbers(name, observed):
            return None
        if reason := why_not_a_factor([labels[position] for position in positions[positions >= 0]]):
            return _set_aside(name, reason)
    levels = tuple(dict.fromkeys(labels))
    if len(levels) > MAX_LEVELS:
        raise DataError(
            f"Column {name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. "
            "Merge its rare levels, or drop it."
        )
    return levels


def _holds_numbers(name: str, observed: pd.Series) -> bool:
    """Return whether text or objects are all numbers. Measurements with strays among them are refused."""
    numbers = pd.to_numeric(observed.astype(object), errors="coerce")
    stray = observed[numbers.isna().to_numpy()]
    if len(stray) and are_meant_as_numbers(numbers.dropna().tolist(), [level_label(cell) for cell in stray]):
        raise DataError(
            f"Column {name!r} holds numbers, but row {stray.index[0]} holds {stray.iloc[0]!r}. "
            "Put a number or NaN there, or mark the column as a factor with .astype('category')."
        )
    return not len(stray)


def _set_aside(name: str, reason: str) -> tuple[str, ...]:
    message = f"Column {name!r} {reason}, and is not a predictor. To keep it, use .astype('category')."
    warnings.warn(message, SparsembleWarning, stacklevel=2)
    return ()
