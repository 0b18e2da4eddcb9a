"""Finding wrong cells and odd rows among the predictors, without the response.

A cell is wrong if it is far from what the rest of its row predicts (Rousseeuw and Van den Bossche 2018).
The prediction comes from the imputer's factor model, so the cost is linear in the number of columns.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sparsemble._design.imputation import LowRankImputer
from sparsemble._typing import Bools, Floats

# A normal sample's median absolute deviation, and its 88th percentile, in standard deviations.
_MAD, _TAIL_SHARE, _TAIL = 0.6745, 0.12, 1.175
# A tail is long if it is this many times what the median absolute deviation implies.
_LONG_TAIL = 1.3
# In a column's standard deviations: where cells are clipped at the start, where one stops speaking for its
# neighbours, and the least error that matters.
_START, _EXTREME, _LEAST_ERROR = 3.0, 4.0, 2.5
# In standard deviations of a cell given its row. Normal noise goes so far in 7 cells of a million.
_CUTOFF = 4.5
# An extreme cell is real if the rest of its row predicts this share of it.
_EXPLAINED = 1 / 3
_N_PARTS = 3
# Normal noise puts this share of cells beyond two thirds of the cutoff.
_NEAR, _NORMAL_NEAR_MISSES = 2 / 3, 0.0027
_LEAST_ROWS = 10


class _Verdict(NamedTuple):
    """The wrong cells, X with them and its gaps filled, and each row's typical residual and near misses."""

    wrong: Bools
    completed: Floats
    typical: Floats
    near_misses: Floats


@dataclass(frozen=True)
class CellScreen:
    """The weight of a residual below and above a column's mean: 1, less in a long tail, 0 if not judged."""

    below: Floats
    above: Floats

    def wrong_cells(self, imputer: LowRankImputer, X: Floats) -> Bools:
        """Mark the cells that the rest of their own row contradicts."""
        return self._judge(imputer, X).wrong

    def widened(self, near_misses: float) -> Self:
        """Return a screen that allows for long tails, given the share of cells that this one nearly flagged.

        Gross errors leave an empty stretch below them, and a natural tail does not.
        """
        factor = np.clip(np.cbrt(near_misses / _NORMAL_NEAR_MISSES), 1, 2)
        return type(self)(self.below / factor, self.above / factor)

    def _judge(self, imputer: LowRankImputer, X: Floats) -> _Verdict:
        model, Z = imputer.model, imputer.scaling.apply(X)
        gaps, weights = np.isnan(Z), np.where(Z > 0, self.above, self.below)
        wrong = np.zeros(Z.shape, dtype=bool)
        # Extreme cells go first, or their neighbours would look wrong beside them.
        for least in (_EXTREME, 0.0):
            trusted = model.complete(np.where(wrong, np.nan, np.clip(Z, -_EXTREME, _EXTREME)))
            expected, deviations = model.given_the_rest(trusted)
            residuals = np.where(gaps, 0.0, np.abs(Z - expected))
            # A row that is unlike the training rows throughout has no single cell to blame.
            stretch = np.maximum(np.median(residuals / deviations, axis=1, keepdims=True) / _MAD, 1)
            excess = residuals * weights / np.maximum(_CUTOFF * deviations * stretch, _LEAST_ERROR)
            wrong |= (excess > 1) & (np.abs(Z) >= least) & (expected * np.sign(Z) < _EXPLAINED * np.abs(Z))
        estimates = np.where(gaps, trusted, expected) * imputer.scaling.scale + imputer.scaling.mean
        typical = np.sqrt(np.mean(np.where(wrong, 0.0, residuals) ** 2, axis=1))
        near_misses = np.mean((excess > _NEAR) & (excess <= 1), axis=1)
        return _Verdict(wrong, np.where(wrong | gaps, estimates, X), typical, near_misses)

    def _judge_by_others(self, X: Floats, completed: Floats, is_sound: Bools) -> _Verdict:
        """Judge each third of the rows by a model of the others, which its own errors cannot bend."""
        parts = np.arange(len(X)) % _N_PARTS
        verdict = _Verdict(np.empty(X.shape, dtype=bool), completed.copy(), *np.empty((2, len(X))))
        for part in range(_N_PARTS):
            imputer = LowRankImputer.fit(verdict.completed[(parts != part) & is_sound])
            for whole, piece in zip(verdict, self._judge(imputer, X[parts == part]), strict=True):
                whole[parts == part] = piece
        return verdict


@dataclass(frozen=True)
class Screening:
    """What the training rows' predictors show.

    `completed` has the wrong cells and the gaps filled. `remote` rows lie far from the centre. `spoiled`
    rows are extreme in most of their cells, and `unusual` ones break the pattern of the columns.
    """

    screen: CellScreen
    wrong: Bools
    completed: Floats
    remote: Bools
    spoiled: Bools
    unusual: Bools

    @classmethod
    def of(cls, X: Floats) -> Self:
        """Screen the rows."""
        centre, spread, below, above = _robust_scales(X)
        judged = spread > 0
        if len(X) < _LEAST_ROWS or not judged.any():
            nothing, none = np.zeros(len(X), dtype=bool), np.zeros(X.shape[1])
            completed = LowRankImputer.fit(X).fill(X)
            return cls(CellScreen(none, none), np.zeros(X.shape, dtype=bool), completed, *[nothing] * 3)
        screen = CellScreen(*(np.divide(spread, side, where=judged, out=0 * side) for side in (below, above)))
        remote, spoiled = _far_rows((X - centre)[:, judged] / spread[judged])
        clipped = np.where(judged, np.clip(X, centre - _START * below, centre + _START * above), X)
        first = screen._judge_by_others(X, np.where(np.isnan(X), centre, clipped), ~spoiled)
        screen = screen.widened(first.near_misses[~spoiled].mean())
        wrong, completed, typical, _ = screen._judge_by_others(X, first.completed, ~spoiled)
        wrong[spoiled] = False
        unusual = spoiled.copy()
        if remote.any():
            distances = screen._judge(LowRankImputer.fit(completed[~remote]), X[remote]).typical
            unusual[remote] |= distances > _EXTREME * np.median(typical[~remote])
        if wrong.any() or np.isnan(X.sum()):
            completed = LowRankImputer.fit(completed[~spoiled]).fill(np.where(wrong, np.nan, X))
        return cls(screen, wrong, completed, remote, spoiled, unusual)


def _quantiles(ordered: Floats, share: float) -> Floats:
    """Return a quantile of each column of a matrix that is sorted with its gaps last; 0 if it is empty."""
    places = share * np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0)
    ends = np.take_along_axis(ordered, np.array([np.floor(places), np.ceil(places)], dtype=np.int64), axis=0)
    return np.nan_to_num(ends[0] + (ends[1] - ends[0]) * (places % 1))


def _robust_scales(X: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return each column's median, its scale, and the scales of its two tails. An indicator's scale is 0."""
    ordered = np.sort(X, axis=0)
    low, centre, high = (_quantiles(ordered, share) for share in (_TAIL_SHARE, 0.5, 1 - _TAIL_SHARE))
    spread = _quantiles(np.sort(np.abs(X - centre), axis=0), 0.5) / _MAD
    spread = np.where(spread > 0, spread, (high - low) / (2 * _TAIL))
    spread[np.count_nonzero(ordered[1:] > ordered[:-1], axis=0) < 2] = 0.0
    below, above = (np.maximum(spread, tail / (_TAIL * _LONG_TAIL)) for tail in (centre - low, high - centre))
    return centre, spread, below, above


def _far_rows(Z: Floats) -> tuple[Bools, Bools]:
    """Mark the rows of robustly scaled columns that are far from the centre, and those far in most cells."""
    sizes = np.nan_to_num(np.minimum(np.abs(Z), _EXTREME))
    squares = np.einsum("ij,ij->i", sizes, sizes)
    remote = squares > _LEAST_ERROR * np.median(squares)
    # One wrong cell among a few is no spoiled row.
    return remote, remote & ((sizes > _LEAST_ERROR).sum(axis=1) > max(Z.shape[1] / 2, 2))
