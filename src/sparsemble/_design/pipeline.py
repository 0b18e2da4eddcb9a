"""The declared steps from a design matrix to the terms of a model, and what training rows teach them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from sparsemble._design.encoding import Encoding
from sparsemble._design.matrix import as_run, columns_of
from sparsemble._design.spectra import axis_of, wavelength_order
from sparsemble._design.spectral_transforms import OutOfRange
from sparsemble._design.transforms import TRANSFORMS, DetectionLimit, Totals, Transform, WithPseudoCount
from sparsemble._settings import as_values, match_names, spelt, suggest
from sparsemble._text import count, enumerate_names
from sparsemble._typing import Floats, Ints
from sparsemble.exceptions import DataError, RowError, SettingError

OFFERED = {name: kind for name, kind in TRANSFORMS.items() if kind.is_named}


@dataclass(frozen=True)
class Step:
    """A transformation, the columns in the order that it takes them, and what it has learnt of them.

    It makes a term of each column. The terms replace the columns, or are added from `first_term` on, where
    later steps may take them.
    """

    transform: Transform
    columns: Ints
    learnt: Floats = field(default_factory=lambda: np.empty((0, 0)))
    first_term: int | None = None

    @property
    def terms(self) -> Ints:
        """The places of what it makes."""
        if self.first_term is None:
            return self.columns
        return self.first_term + np.arange(self.transform.n_terms(len(self.columns)))

    def write(self, table: Floats, block: Floats) -> None:
        """Put the terms of a block of its columns in their places."""
        table[:, as_run(self.terms)] = self.transform.apply(block, self.learnt)


@dataclass(frozen=True)
class Pipeline:
    """Steps that are taken in order, and the names of all the design's columns. It may have no steps."""

    steps: tuple[Step, ...] = ()
    names: Sequence[str] = ()

    @classmethod
    def read(cls, setting: object, encoding: Encoding, covariates: Ints | None = None) -> Self:
        """Return the steps, not yet learnt, of ``NAME`` or ``COLUMNS=NAME``, or of a list of those.

        A step across the row takes the variables in `covariates` only if it names them.
        """
        if setting is None or (isinstance(setting, list | tuple) and not setting):
            return cls((), encoding.column_names)
        texts = [setting] if isinstance(setting, dict) else as_values("transforms", setting)
        ranges = [str(text) for text in texts if str(text).startswith("range:")]
        outside = _outside(ranges, encoding)
        steps = [Step(OutOfRange(), outside)] if len(outside) else []
        for text in (text for text in texts if text != "none" and text not in ranges):
            step = _read_step(text, encoding, covariates, outside)
            if isinstance(step.transform, WithPseudoCount):
                steps.append(Step(Totals(), step.columns))
            steps.append(step)
        return cls(tuple(steps), encoding.column_names)

    @cached_property
    def owners(self) -> Ints:
        """The design's column that each term is reported under."""
        owners = np.arange(len(self.names))
        for step in self.steps:
            owners = np.append(owners, owners[step.columns]) if step.first_term == len(owners) else owners
        return owners

    def parents(self, terms: Ints) -> Ints:
        """Return the design's columns that it takes to make some terms."""
        for step in reversed(self.steps):
            if (is_made := np.isin(step.terms, terms)).any():
                taken = step.columns[step.transform.parents(is_made)]
                terms = np.union1d(np.setdiff1d(terms, step.terms), taken)
        return terms

    def term_names(self) -> list[str]:
        """Return the columns' names inside those of their transformations, as in ``log(dose)``."""
        names = [self.names[j] for j in self.owners.tolist()]
        for step in self.steps:
            made = step.transform.terms([names[j] for j in step.columns.tolist()])
            for term, name in zip(step.terms.tolist(), made, strict=True):
                names[term] = name
        return names

    @property
    def changes_units(self) -> bool:
        """Whether any term is other than a column."""
        return not all(step.transform.keeps_units for step in self.steps)

    @property
    def detection_limits(self) -> Step | None:
        """The step that fills the gaps which are low values, if there are such."""
        return next((step for step in self.steps if isinstance(step.transform, DetectionLimit)), None)

    def learn(self, X: Floats, weights: Floats, rows: Ints) -> tuple[Self, Floats]:
        """Return the pipeline as some rows teach it, and the terms of all of X."""
        steps, table = [], self._table(X)
        for step in self.steps:
            block = self._block(step, table, step.columns)
            steps.append(replace(step, learnt=step.transform.learn(block[rows], weights[rows])))
            steps[-1].write(table, block)
        return replace(self, steps=tuple(steps)), table

    def apply(self, X: Floats, needed: Ints | tuple[()] = (), absent: Ints | None = None) -> Floats:
        """Return the terms of new rows. Outside the `needed` columns, what a step cannot take is a gap.

        Columns that are `absent` were not measured, and so are not below any detection limit.
        """
        table = self._table(X)
        for place, step in enumerate(self.steps):
            block = self._block(step, table, needed)
            if place and np.isin(step.columns, needed).any():
                self._refuse_other_scale(self.steps[place - 1], step, table)
            step.write(table, block)
            if absent is not None:
                table[:, absent] = np.nan
        return table

    def settings(self) -> list[str]:
        """Return the names of the steps, each with any window, as the setting `transforms` has them."""
        named = [step.transform for step in self.steps if step.transform.is_named]
        return [one.name + f":{one.window}" * bool(one.window) for one in named]

    def describe(self) -> list[str]:
        """Return a sentence on each step."""
        sentences = []
        for step in self.steps:
            if isinstance(step.transform, OutOfRange):
                sentences.append(
                    f"We set aside {count(len(step.columns), 'channel')} outside the wavelength ranges."
                )
            if not step.transform.is_named:
                continue
            transform, names = step.transform, [self.names[j] for j in step.columns]
            window = f", over windows of {transform.window} columns," if transform.window else ""
            whole = f", which works across the row: prediction needs all {len(names):,} of these columns"
            sentences.append(
                f"We took {transform.description}{window} of {enumerate_names(names, 3)}"
                f"{whole * transform.is_across_row}."
            )
        return sentences

    def _table(self, X: Floats) -> Floats:
        """Return a copy of X with room for the added terms, if there is any step."""
        return np.pad(X, [(0, 0), (0, len(self.owners) - X.shape[1])], "empty") if self.steps else X

    def _refuse_other_scale(self, before: Step, step: Step, X: Floats) -> None:
        if not isinstance(before.transform, Totals) or not isinstance(step.transform, WithPseudoCount):
            return
        block = X.take(before.columns, axis=1)
        if how := before.transform.other_scale(block[step.transform.uses_pseudo_count(block)], before.learnt):
            names = enumerate_names([self.names[j] for j in step.columns], 3)
            raise DataError(
                f"In the new rows, {names} {how}. The pseudo-count of {step.transform.name!r} suits only the "
                "training scale. Give the new rows on that scale (counts, proportions or percentages), or "
                "fit again on theirs."
            )

    def _block(self, step: Step, X: Floats, needed: Ints | tuple[()]) -> Floats:
        block = columns_of(X, step.columns)
        if step.transform.takes_negatives or not (negative := block < 0).any():
            return block
        if len(refused := np.argwhere(negative & np.isin(step.columns, needed))):
            row, place = refused[0]
            raise RowError(
                f"Column {self.names[step.columns[place]]!r} is negative ({block[row, place]:g})",
                int(row),
                f"{step.transform.name!r} takes no negative values. Correct the cell, or give the "
                f"transformation only its own columns, as in 'gene_*={step.transform.name}'.",
            )
        return np.where(negative, np.nan, block)


def _outside(ranges: list[str], encoding: Encoding) -> Ints:
    """Return the channels that lie in none of some ranges such as ``range:1100-1650,1700-1800``."""
    if not ranges:
        return np.empty(0, dtype=np.int64)
    channels, positions, _ = axis_of(encoding.column_names)
    is_kept = np.zeros(len(channels), dtype=bool)
    for part in ",".join(text.removeprefix("range:") for text in ranges).split(","):
        ends = re.fullmatch(r" *(\d+\.?\d*) *- *(\d+\.?\d*) *", part)
        low, high = sorted(map(float, ends.groups())) if ends else (np.nan, np.nan)
        if not (is_inside := (low <= positions) & (positions <= high)).any():
            known = (
                f"{positions.min():g}-{positions.max():g}"
                if len(positions)
                else "none, as no name has a number"
            )
            raise SettingError(
                f"{spelt('transforms')} has the range {part!r}, which holds no channel. The whole range is "
                f"{known}."
            )
        is_kept |= is_inside
    return channels[~is_kept]


def _read_step(text: object, encoding: Encoding, covariates: Ints | None, outside: Ints) -> Step:
    if not isinstance(text, str):
        raise SettingError(
            f"{spelt('transforms')} holds {text!r}; give text such as 'log' or 'gene_*=log', or a "
            "list of such."
        )
    chosen, has_columns, label = text.rpartition("=")
    name, has_window, window = (part.strip() for part in label.partition(":"))
    if name not in OFFERED:
        raise SettingError(
            f"{spelt('transforms')} names {name!r}, which is not known. "
            f"{suggest(name, [*OFFERED, 'range:LOW-HIGH', 'none'])}"
        )
    kind, columns = OFFERED[name], numeric_columns("transforms", chosen if has_columns else None, encoding)
    columns = np.setdiff1d(columns, outside)
    if kind.is_across_row and not has_columns and covariates is not None:
        columns = columns[~np.isin(encoding.owners[columns], covariates)]
    if kind.is_spectral:
        columns = columns[wavelength_order([encoding.names[j] for j in encoding.owners[columns]])]
    if len(columns) < kind.least_columns:
        raise SettingError(
            f"{spelt('transforms')} gives {name!r} {count(len(columns), 'numeric column')}, and it "
            f"needs at least {kind.least_columns}. Give it more, or leave it out."
        )
    if not has_window:
        return Step(kind(kind.default_window(len(columns))), columns)
    if not kind.default_window(len(columns)):
        raise SettingError(f"{spelt('transforms')} gives {name!r} a window, and it has none. Leave that out.")
    if not window.isdecimal() or int(window) not in kind.windows(len(columns)):
        raise SettingError(
            f"{spelt('transforms')} gives {name!r} the window {window!r}; give an odd number from 3 "
            f"to {len(columns)}."
        )
    return Step(kind(int(window)), columns)


def numeric_columns(setting: str, chosen: str | None, encoding: Encoding) -> Ints:
    """Return the numeric columns that names or patterns give, with commas between them, or else all."""
    numeric = {
        encoding.names[variable]: column
        for column, variable in enumerate(encoding.owners.tolist())
        if variable not in encoding.levels
    }
    found = set(numeric.values()) if chosen is None else set()
    for part in (
        [] if chosen is None else [chosen] if chosen in numeric else map(str.strip, chosen.split(","))
    ):
        matched = [encoding.names[j] for j in match_names(part, encoding.names)]
        if not (names := [name for name in matched if name in numeric]):
            hint = "Leave it out." if matched else suggest(part, numeric)
            raise SettingError(f"{spelt(setting)} names {part!r}, which matches no numeric predictor. {hint}")
        found.update(numeric[name] for name in names)
    return np.array(sorted(found), dtype=np.int64)
