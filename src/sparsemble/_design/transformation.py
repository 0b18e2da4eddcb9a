"""A sequence of transformations of a design matrix: what `transforms` asks for, and what it learns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from sparsemble._design.recipe import ColumnRecipe
from sparsemble._design.spectra import wavelength_order
from sparsemble._design.transforms import TRANSFORMS, Totals, Transform, WithPseudoCount
from sparsemble._settings import as_values, match_names, spelt, suggest
from sparsemble._text import count, enumerate_names
from sparsemble._typing import Floats, Ints
from sparsemble.exceptions import DataError, RowError, SettingError

OFFERED = {name: kind for name, kind in TRANSFORMS.items() if kind is not Totals}


@dataclass(frozen=True)
class Step:
    """A transformation, the columns in the order that it takes them, and what it has learnt of them."""

    transform: Transform
    columns: Ints
    learnt: Floats = field(default_factory=lambda: np.empty((0, 0)))


@dataclass(frozen=True)
class Transformation:
    """Steps that are taken in order, and the names of all the design's columns. It may have no steps."""

    steps: tuple[Step, ...] = ()
    names: Sequence[str] = ()

    @classmethod
    def read(cls, setting: Any, recipe: ColumnRecipe, covariates: Ints | None = None) -> Self:
        """Return the steps, not yet learnt, of ``NAME`` or ``COLUMNS=NAME``, or of a list of those.

        A step across the row takes the variables in `covariates` only if it names them.
        """
        if setting is None or (isinstance(setting, list | tuple) and not setting):
            return cls()
        texts = [setting] if isinstance(setting, dict) else as_values("transforms", setting)
        steps = []
        for text in texts:
            step = _read_step(text, recipe, covariates)
            if isinstance(step.transform, WithPseudoCount):
                steps.append(Step(Totals(), step.columns))
            steps.append(step)
        return cls(tuple(steps), recipe.column_names)

    def learn(self, X: Floats, weights: Floats, rows: Ints) -> tuple[Self, Floats]:
        """Return the transformation as some rows teach it, and all of X transformed."""
        steps, X = [], X.copy() if self.steps else X
        for step in self.steps:
            block = self._block(step, X, step.columns)
            steps.append(replace(step, learnt=step.transform.learn(block[rows], weights[rows])))
            X[:, step.columns] = step.transform.apply(block, steps[-1].learnt)
        return replace(self, steps=tuple(steps)), X

    def apply(self, X: Floats, needed: Ints) -> Floats:
        """Return new rows transformed. Outside the `needed` columns, what a step cannot take is a gap."""
        X = X.copy() if self.steps else X
        for place, step in enumerate(self.steps):
            block = self._block(step, X, needed)
            if place and np.isin(step.columns, needed).any():
                self._refuse_other_scale(self.steps[place - 1], step, X)
            X[:, step.columns] = step.transform.apply(block, step.learnt)
        return X

    def inputs(self, columns: Ints) -> Ints:
        """Return the columns that it takes to transform these."""
        for step in reversed(self.steps):
            if step.transform.is_across_row and np.isin(step.columns, columns).any():
                columns = np.union1d(columns, step.columns)
        return columns

    def applied_to(self, names: Sequence[str]) -> list[str]:
        """Return the columns' names inside those of their transformations, as in ``log(dose)``."""
        wrapped = list(names)
        for step in self.steps:
            for j in [] if step.transform.keeps_units else step.columns.tolist():
                wrapped[j] = f"{step.transform.name}({wrapped[j]})"
        return wrapped

    def account(self) -> list[str]:
        """Return a sentence on each step."""
        sentences = []
        for step in self.steps:
            if isinstance(step.transform, Totals):
                continue
            transform, names = step.transform, [self.names[j] for j in step.columns]
            window = f", over windows of {transform.window} columns," if transform.window else ""
            whole = f", which works across the row: prediction needs all {len(names):,} of these columns"
            sentences.append(
                f"We took {transform.description}{window} of {enumerate_names(names, 3)}"
                f"{whole * transform.is_across_row}."
            )
        return sentences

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

    def _block(self, step: Step, X: Floats, needed: Ints) -> Floats:
        block = X.take(step.columns, axis=1)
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


def _read_step(text: Any, recipe: ColumnRecipe, covariates: Ints | None) -> Step:
    if not isinstance(text, str):
        raise SettingError(
            f"{spelt('transforms')} holds {text!r}; give text such as 'log' or 'gene_*=log', or a "
            "list of such."
        )
    chosen, has_columns, label = text.rpartition("=")
    name, has_window, window = (part.strip() for part in label.partition(":"))
    if name not in OFFERED:
        raise SettingError(
            f"{spelt('transforms')} names {name!r}, which is not known. {suggest(name, OFFERED)}"
        )
    kind, columns = OFFERED[name], _numeric_columns(chosen if has_columns else None, recipe)
    if kind.is_across_row and not has_columns and covariates is not None:
        columns = columns[~np.isin(recipe.owners[columns], covariates)]
    if kind.is_spectral:
        columns = columns[wavelength_order([recipe.names[j] for j in recipe.owners[columns]])]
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


def _numeric_columns(chosen: str | None, recipe: ColumnRecipe) -> Ints:
    """Return the numeric columns that names or patterns give, with commas between them, or else all."""
    numeric = {
        recipe.names[variable]: column
        for column, variable in enumerate(recipe.owners.tolist())
        if variable not in recipe.levels
    }
    found = set(numeric.values()) if chosen is None else set()
    for part in (
        [] if chosen is None else [chosen] if chosen in numeric else map(str.strip, chosen.split(","))
    ):
        matched = [recipe.names[j] for j in match_names(part, recipe.names)]
        if not (names := [name for name in matched if name in numeric]):
            hint = "Leave it out." if matched else suggest(part, numeric)
            raise SettingError(
                f"{spelt('transforms')} names {part!r}, which matches no numeric predictor. {hint}"
            )
        found.update(numeric[name] for name in names)
    return np.array(sorted(found), dtype=np.int64)
