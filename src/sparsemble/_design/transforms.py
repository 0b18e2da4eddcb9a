"""The transformations of numeric columns. Each keeps the columns in their places, and a gap as a gap."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sparsemble._design.scaling import MIN_OBSERVED, standardise
from sparsemble._kernels.columns import add_ramps
from sparsemble._typing import Bools, Floats

TRANSFORMS: dict[str, type["Transform"]] = {}

_OUTLYING = 3.0
# The squared correlation of a column with its quantiles. A normal column has 0.95, an exponential one 0.75.
_NEARLY_STRAIGHT = 0.88
# New totals are on another scale if they lie outside the training range by this factor. It takes less where
# only one of the two tables is of whole numbers.
_MARGIN_OF_LIKE_CELLS, _MARGIN_OF_UNLIKE_CELLS = 10.0, 2.0


@dataclass(frozen=True)
class Transform(ABC):
    """A function of some columns. What it learns of them is a matrix of `n_learnt` rows, which is saved."""

    name: ClassVar[str]
    description: ClassVar[str]
    n_learnt: ClassVar[int] = 1
    # A cell's result depends on the other cells of its row.
    is_across_row: ClassVar[bool] = True
    takes_negatives: ClassVar[bool] = True
    # The result is still the variable, and goes by its name.
    keeps_units: ClassVar[bool] = False
    least_columns: ClassVar[int] = 2
    # A cell's neighbours matter, so the columns are taken in the order of their wavelengths.
    is_spectral: ClassVar[bool] = False
    # The setting `transforms` can name it. Otherwise the fit adds it where it is needed.
    is_named: ClassVar[bool] = True

    # The number of columns that a filter spans, or else 0.
    window: int = 0

    def __init_subclass__(cls, is_offered: bool = True) -> None:
        if is_offered and "name" in vars(cls):
            TRANSFORMS[cls.name] = cls

    @classmethod
    def default_window(cls, n_columns: int) -> int:
        """Return the window for so many columns, or 0 if it has none."""
        return 0

    @classmethod
    def windows(cls, n_columns: int) -> range:
        """Return the windows that so many columns allow."""
        return range(3, n_columns + 1, 2) if cls.default_window(n_columns) else range(1)

    def term(self, column: str) -> str:
        """Return the name of what it makes of a column."""
        return column if self.keeps_units else f"{self.name}({column})"

    def terms(self, columns: list[str]) -> list[str]:
        """Return the names of what it makes of its columns."""
        return list(map(self.term, columns))

    def n_terms(self, n_columns: int) -> int:
        """Return how many terms it makes."""
        return n_columns

    def parents(self, is_made: Bools) -> Bools:
        """Mark the columns that it takes to make the marked terms, of which there are some."""
        return is_made | self.is_across_row

    @abstractmethod
    def learn(self, X: Floats, weights: Floats) -> Floats:
        """Return what `apply` needs of the training rows, which all have some weight."""

    @abstractmethod
    def apply(self, X: Floats, learnt: Floats) -> Floats:
        """Return the transformed rows. Each depends on itself alone."""


class WithPseudoCount(Transform):
    """A function of a row's shares, but for a small amount that suits only the training rows' scale."""

    takes_negatives = False

    def uses_pseudo_count(self, X: Floats) -> Bools:
        """Mark the rows whose result depends on their scale."""
        return np.ones(len(X), dtype=bool)


class Log(Transform):
    """A zero stands for half of its column's least positive value."""

    name, description = "log", "the natural logarithm"
    is_across_row, takes_negatives, least_columns = False, False, 1

    def learn(self, X: Floats, weights: Floats) -> Floats:
        return _half_least(X, axis=0)[np.newaxis]

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        return _safe_log(X, learnt[0])


class Quantile(Transform):
    """Straight lines between the column's sixteenths, flat beyond its range. Ties get their middle rank."""

    name, description = "quantile", "the quantile among the training rows"
    n_learnt, is_across_row, least_columns = 17, False, 1

    def learn(self, X: Floats, weights: Floats) -> Floats:
        # The margin keeps rounding from moving a knot that falls exactly between two rows.
        levels = np.linspace(0, 1, self.n_learnt) * (1 - 1e-9)
        # NumPy's quantiles of columns with weights or gaps go through Python once for each column.
        ranked = X.T.copy()
        if np.ptp(weights) == 0:
            ranked.sort(axis=1)
            # Gaps sort last.
            if not np.isnan(ranked[:, -1]).any():
                return ranked.T[np.maximum(np.ceil(len(X) * levels).astype(np.int64) - 1, 0)].copy()
            observed = np.count_nonzero(~np.isnan(ranked), axis=1)
            places = np.maximum(np.ceil(np.outer(observed, levels)).astype(np.int64) - 1, 0)
        else:
            order = ranked.argsort(axis=1)
            ranked = np.take_along_axis(ranked, order, axis=1)
            below = np.cumsum(weights[order] * ~np.isnan(ranked), axis=1)
            places = np.column_stack([(below >= level * below[:, -1:]).argmax(axis=1) for level in levels])
        return np.nan_to_num(np.take_along_axis(ranked, places, axis=1).T).copy()

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        # Between tied knots a ramp is so steep that it is a jump.
        widths = np.maximum(np.diff(learnt, axis=0), 1e-300)
        totals = np.full(X.shape, len(widths) / 2)
        add_ramps(np.require(X, requirements=["C", "W"]), (learnt[:-1] + learnt[1:]) / 2, 1 / widths, totals)
        totals *= 1 / len(widths)
        return totals


class Bounded(Transform, is_offered=False):
    """The value itself, clipped where it lies further outside the training range than that range is wide."""

    name, n_learnt, is_across_row, least_columns = "bounded", 2, False, 0
    keeps_units = True

    def learn(self, X: Floats, weights: Floats) -> Floats:
        return np.array([X.min(axis=0), X.max(axis=0)])

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        low, high = learnt
        return np.clip(X, 2 * low - high, 2 * high - low)


class ContinuedQuantile(Quantile, is_offered=False):
    """Beyond the training range, as far as `Bounded` goes, a nearly normal column keeps its overall slope.

    A skewed one stays flat there, since its extremes would otherwise decide the prediction.
    """

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        """Return the quantiles, which may then lie outside 0 to 1."""
        quantiles, ends = super().apply(X, learnt), learnt[[0, -1]]
        middles, levels = learnt[1:] + learnt[:-1], np.linspace(-1, 1, self.n_learnt)
        middles, levels = (middles - middles.mean(axis=0)) / 2, (levels[1:] + levels[:-1]) / 4
        covariances, variances = levels @ middles, np.einsum("ij,ij->j", middles, middles)
        is_straight = covariances**2 > _NEARLY_STRAIGHT * variances * (levels @ levels)
        is_beyond = ((ends[0] > X) | (ends[1] < X)) & is_straight
        rows, columns = np.divmod(np.flatnonzero(is_beyond), X.shape[1])
        cells, ends = X[rows, columns], ends[:, columns]
        beyond = Bounded().apply(cells, ends) - np.clip(cells, *ends)
        quantiles[rows, columns] += beyond * covariances[columns] / variances[columns]
        return quantiles


class Bend(Transform, is_offered=False):
    """A quantile's distance from the median, which lets an effect turn there."""

    name, n_learnt, is_across_row, least_columns = "bend", 1, False, 1

    def learn(self, X: Floats, weights: Floats) -> Floats:
        return np.full((1, X.shape[1]), 0.5)

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        return np.abs(X - learnt)

    def term(self, column: str) -> str:
        return self.name + column.removeprefix(Quantile.name)


class Hinge(Transform, is_offered=False):
    """How far the bounded value lies above a quantile of the training rows. Hinges make a line a curve."""

    name, n_learnt, is_across_row, least_columns = "hinge", 2, False, 1
    level: ClassVar[float]

    def learn(self, X: Floats, weights: Floats) -> Floats:
        knots = Quantile().learn(X, weights)[round(self.level * (Quantile.n_learnt - 1))]
        return np.array([knots, 2 * X.max(axis=0) - X.min(axis=0)])

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        return np.clip(X, *learnt) - learnt[0]


class LowerHinge(Hinge, is_offered=False):
    """From the lower quartile."""

    name, level = "above_q1", 0.25


class MiddleHinge(Hinge, is_offered=False):
    """From the median."""

    name, level = "above_median", 0.5


class UpperHinge(Hinge, is_offered=False):
    """From the upper quartile."""

    name, level = "above_q3", 0.75


class Clip(Transform):
    """A cell is outlying if it lies outside its column's middle nine tenths by three times their range."""

    name, description = "clip", "the value, clipped to the range of the cells that are not outlying,"
    n_learnt, is_across_row, least_columns, keeps_units = 2, False, 1, True

    def learn(self, X: Floats, weights: Floats) -> Floats:
        ordered, observed = np.sort(X, axis=0), np.count_nonzero(~np.isnan(X), axis=0)
        outer = np.minimum(-(-observed // 20), len(X) - 1)
        low, high = np.take_along_axis(ordered, np.array([outer, np.maximum(observed - 1 - outer, 0)]), 0)
        # A column that is nearly all one value, as a rare variant is, has no scale to judge by.
        reach = np.where((high > low) & (observed >= MIN_OBSERVED), _OUTLYING * (high - low), np.inf)
        ordered[(ordered < low - reach) | (ordered > high + reach)] = np.nan
        return np.nan_to_num([np.fmin.reduce(ordered), np.fmax.reduce(ordered)])

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        return np.clip(X, *learnt)


class DetectionLimit(Transform):
    """A gap is the column's least training value."""

    name, is_across_row, least_columns, keeps_units, is_named = "detection limit", False, 1, True, False

    def learn(self, X: Floats, weights: Floats) -> Floats:
        return np.nan_to_num(np.fmin.reduce(X))[np.newaxis]

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        return np.where(np.isnan(X), learnt, X)


class TimesTreatment(Transform):
    """The product of each column and the last, which is the treatment. Both are centred.

    The treatment's own coefficient is then its effect on the mean row, and a column's that across the arms.
    """

    name, is_across_row, is_named = "times treatment", False, False

    def learn(self, X: Floats, weights: Floats) -> Floats:
        return column_means(X, weights)[np.newaxis]

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        centred = X - learnt
        return centred[:, :-1] * centred[:, -1:]

    def terms(self, columns: list[str]) -> list[str]:
        return [f"{column} \N{MULTIPLICATION SIGN} {columns[-1]}" for column in columns[:-1]]

    def n_terms(self, n_columns: int) -> int:
        return n_columns - 1

    def parents(self, is_made: Bools) -> Bools:
        return np.append(is_made, True)


class Totals(Transform):
    """Changes nothing. It stands before a step with a pseudo-count, and records the scale of the rows.

    It learns each column's mean, the least and the greatest total, and whether the cells are whole numbers.
    """

    name, n_learnt, keeps_units, is_named = "totals", 4, True, False

    def learn(self, X: Floats, weights: Floats) -> Floats:
        totals = _totals(X, means := column_means(X, weights))
        positive = totals[totals > 0] if (totals > 0).any() else np.ones(1)
        return np.array(np.broadcast_arrays(means, positive.min(), positive.max(), _are_whole(X)))

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        return X

    def other_scale(self, X: Floats, learnt: Floats) -> str | None:
        """Return how the totals of new rows differ, if they show another scale. Counts may have any depth."""
        means, (least, greatest, were_whole) = learnt[0], learnt[1:, 0]
        totals = _totals(X[2 * (~np.isnan(X) @ means) > means.sum()], means)
        if not (totals > 0).any() or (were_whole and _are_whole(X)):
            return None
        typical = np.median(totals[totals > 0])
        margin = _MARGIN_OF_LIKE_CELLS if were_whole == _are_whole(X) else _MARGIN_OF_UNLIKE_CELLS
        if least / margin <= typical <= greatest * margin:
            return None
        known = " to ".join(dict.fromkeys(f"{total:.4g}" for total in (least, greatest)))
        return f"sum to about {typical:.4g}, and in training to {known}{', as counts' * bool(were_whole)}"


class CentredLogRatio(WithPseudoCount):
    """A zero stands for half of the least positive value. The row's mean allows for which cells are gaps."""

    name, description = "clr", "the centred log-ratio"
    n_learnt = 2

    def uses_pseudo_count(self, X: Floats) -> Bools:
        return (X == 0).any(axis=1)

    def learn(self, X: Floats, weights: Floats) -> Floats:
        zeros = np.full(X.shape[1], _half_least(X, axis=None))
        return np.array([zeros, column_means(_safe_log(X, zeros), weights)])

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        zeros, usual = learnt
        logs = _safe_log(X, zeros)
        excess = np.nansum(logs - usual, axis=1) / np.maximum(np.sum(~np.isnan(X), axis=1), 1)
        return logs - (usual.mean() + excess)[:, np.newaxis]


class LogCountsPerMillion(WithPseudoCount):
    """``log2((count + 0.5) / (total + 1) * 1e6)``. Gaps are taken to hold their usual share of the total."""

    name, description = "log-cpm", "log counts per million"

    def learn(self, X: Floats, weights: Floats) -> Floats:
        return column_means(X, weights)[np.newaxis]

    def apply(self, X: Floats, learnt: Floats) -> Floats:
        return np.log2((X + 0.5) / (_totals(X, learnt[0])[:, np.newaxis] + 1) * 1e6)


def _half_least(X: Floats, axis: int | None) -> Floats:
    least = np.min(X, axis=axis, where=X > 0, initial=np.inf)
    return np.where(np.isinf(least), 1.0, least / 2)


def _safe_log(X: Floats, zeros: Floats) -> Floats:
    return np.log(np.where(X == 0, zeros, X))


def column_means(X: Floats, weights: Floats) -> Floats:
    """Return the weighted means of the cells that are no gaps."""
    return standardise(X, weights=weights)[1].mean


def _totals(X: Floats, means: Floats) -> Floats:
    """Return the rows' totals, in which gaps hold their usual share."""
    seen = ~np.isnan(X) @ means
    return np.nansum(X, axis=1) * np.divide(means.sum(), seen, out=np.ones(len(X)), where=seen > 0)


def _are_whole(X: Floats) -> bool:
    return not (np.floor(X) < X).any()
