"""Spectra that were measured at other wavelengths than those of a model."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from sparsemble._design.spectra import axis_of, bridged
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError

_LEAST_CHANNELS = 10
# A table that only lacks some of a series has no other grid.
_LEAST_NEW_SHARE = 0.2


class Grid(NamedTuple):
    """The names of a series of columns, and the rising numbers in them."""

    names: list[str]
    positions: Floats

    @classmethod
    def of(cls, names: Sequence[str]) -> Self:
        """Return the longest series among the names."""
        places, positions, _ = axis_of(names)
        positions, firsts = np.unique(positions, return_index=True)
        return cls([names[j] for j in places[firsts]], positions)

    def __str__(self) -> str:
        step = np.median(np.diff(self.positions))
        first, last = self.names[0], self.names[-1]
        return f"{len(self.names):,} channels from {first!r} to {last!r} in steps of {step:.4g}"

    def is_other_than(self, model: "Grid") -> bool:
        """Return whether both are long series over much the same range, but at other points."""
        if min(len(self.names), len(model.names)) < _LEAST_CHANNELS:
            return False
        inside = self.positions[
            (self.positions >= model.positions[0]) & (self.positions <= model.positions[-1])
        ]
        steps = [np.median(np.diff(one.positions)) for one in (self, model)]
        is_moved = len(inside) and np.mean(~np.isin(inside, model.positions)) >= _LEAST_NEW_SHARE
        is_even = np.ptp(np.diff(self.positions)) < 0.1 * steps[0]
        return len(inside) > 2 and bool(is_moved or (is_even and not np.isclose(steps[0], steps[1])))


def refuse_other_grid(model_names: Sequence[str], table_names: Sequence[str], remedy: str) -> None:
    """Raise an error that names both grids, if a table that lacks a model's columns has another."""
    if (theirs := Grid.of(table_names)).is_other_than(ours := Grid.of(model_names)):
        raise DataError(
            f"The table has another wavelength grid: {theirs}, and the model has {ours}. If they are in one "
            f"unit, {remedy}."
        )


def interpolated(frame: pd.DataFrame, model_names: Sequence[str]) -> pd.DataFrame:
    """Return the frame with its spectra moved, by cubic splines, to the model's channels that they span."""
    theirs, ours = Grid.of(list(frame.columns)), Grid.of(model_names)
    if min(len(theirs.names), len(ours.names)) < _LEAST_CHANNELS:
        raise DataError(
            f"To interpolate, the table and the model each need {_LEAST_CHANNELS} or more columns that are "
            f"named by their wavelengths, as 900 or nm900 is."
        )
    known, X = theirs.positions, frame[theirs.names].to_numpy(np.float64, na_value=np.nan)
    reach = np.diff(known)[[0, -1]]
    is_spanned = (ours.positions >= known[0] - reach[0]) & (ours.positions <= known[-1] + reach[1])
    if not is_spanned.any():
        raise DataError(
            f"The table has {theirs}, and the model {ours}. Name the columns in the model's unit."
        )
    wanted = np.clip(ours.positions[is_spanned], known[0], known[-1])
    values = CubicSpline(known, bridged(X), axis=1)(wanted)
    before, after = np.searchsorted(known, wanted, "right") - 1, np.searchsorted(known, wanted)
    values[np.isnan(X[:, before] + X[:, after])] = np.nan
    spectra = pd.DataFrame(values, frame.index, np.array(ours.names, dtype=object)[is_spanned])
    return pd.concat([frame.drop(columns=theirs.names), spectra], axis="columns")
