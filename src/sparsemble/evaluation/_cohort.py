"""New rows beside the training data: the columns that they lack, and the values that lie far outside."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import bdtrc

from sparsemble._design.file_conventions import FileConventions
from sparsemble._design.grids import interpolated
from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._estimator.compact import missing_cells
from sparsemble._estimator.fitted import FittedModel, over_scores
from sparsemble._estimator.inputs import as_frame, with_text_names
from sparsemble._estimator.summary import effects_table
from sparsemble._parallel import ignoring_warnings
from sparsemble._settings import list_names
from sparsemble._text import count, figure, percent
from sparsemble._typing import Bools, Floats, Ints, TableLike
from sparsemble.exceptions import DataError, SparsembleWarning

# A cell is far out if it is twice as far from the mean as the training extreme, and this many standard
# deviations beyond it.
_LEAST_EXCESS = 3.0
# Among many skewed columns some cell always is, so a row's must together move its score by this much.
_LEAST_MOVE = 0.25
# From so many rows, a column is on another scale if its spread is below this share of training's.
_LEAST_ROWS, _COLLAPSED = 10, 0.03
_LEAST_EFFECT = 0.02
_USUAL_SHARE, _CHANCE = 0.08, 0.001


def variable_shares(fitted: FittedModel) -> Floats:
    """Return each variable's share of the sum of the sizes of the standardised effects."""
    effects = effects_table(fitted).drop_duplicates("variable").set_index("variable")["effect"]
    sizes = effects[list(fitted.encoding.names)].abs().to_numpy()
    return fitted.encoding.by_input(sizes) / (sizes.sum() or 1.0)


def with_absent_columns(fitted: FittedModel, X: TableLike, is_allowed: bool) -> TableLike:
    """Return a table in which the needed columns that it lacked are empty."""
    if (frame := as_frame(X)) is None or not fitted.matches_by_name(frame):
        return X
    frame, needed = with_text_names(frame), [fitted.encoding.names[j] for j in fitted.needed_variables]
    if not (absent := [name for name in needed if name not in frame.columns]):
        return frame
    fitted.check_grid(frame)
    if len(absent) == len(needed) or not is_allowed:
        way_out = ", or set allow_missing_columns=True to treat them as gaps" * (len(absent) < len(needed))
        raise DataError(
            f"The model uses columns that the table lacks: {list_names(absent)}. Add them{way_out}."
        )
    return FileConventions(absent_columns=absent).attached_to(
        frame.reindex(columns=[*frame.columns, *absent])
    )


@dataclass(frozen=True, eq=False)
class Cohort:
    """A model, and new rows that have all the columns that it needs."""

    fitted: FittedModel
    X: TableLike

    @cached_property
    def empty_variables(self) -> Ints:
        """The needed variables that have no value in any row, the largest effect first."""
        fitted, limits = self.fitted, self.fitted.pipeline.detection_limits
        empty = fitted.needed_variables[self._gaps.all(axis=0)]
        if limits is not None and len(empty):
            # Those that are only undetected have a value after all.
            is_filled = ~np.isnan(fitted.design(self.X, quietly=True)[0, limits.columns])
            empty = np.setdiff1d(empty, fitted.encoding.owners[limits.columns[is_filled]])
        empty = empty[empty != fitted.encoding.treatment]
        return empty[np.argsort(-self._shares[empty], kind="stable")] if len(empty) else empty

    @property
    def empty_share(self) -> float:
        """Their share of the model."""
        return float(self._shares[self.empty_variables].sum())

    @cached_property
    def outside(self) -> Bools:
        """The rows x terms cells that lie far outside the training data, or in a column on another scale."""
        return self._far_cells | (self._rescaled & ~np.isnan(self._standardised))

    @cached_property
    def unusual(self) -> Bools:
        """The rows that are unlike those of training as a whole, as far as the model can tell."""
        if self.fitted.usual is None:
            return np.zeros(len(self._gaps), dtype=bool)
        return self.fitted.is_unusual(self.X)

    def unusual_count(self) -> str:
        """Return how many rows are unusual."""
        return f"{self.unusual.sum():,} of {count(len(self.unusual), 'row')}"

    def unusual_warnings(self) -> list[str]:
        """Return a warning if more rows are unusual than those of the training source would be."""
        # Rows that lie outside have their own warning, which names the cause unless it is the instrument.
        unexplained = self.unusual & (~self.outside.any(axis=1) | (self.fitted.spectrum is not None))
        if bdtrc(unexplained.sum() - 1, len(self.unusual), _USUAL_SHARE) > _CHANCE:
            return []
        return [
            f"Unlike the training rows: {self.unusual_count()}, where about 1 in 20 or fewer should be. Do "
            f"not trust those marked as unusual. If they come from another instrument, site or batch, make a "
            f"model for it with `sparsemble transfer`."
        ]

    def marks(self) -> list[str]:
        """Return, for each row, the variables in which it lies outside."""
        names = np.array(self.fitted.encoding.names, dtype=object)[self._owners]
        return ["; ".join(dict.fromkeys(names[row])) if row.any() else "" for row in self.outside]

    def empty_warnings(self) -> list[str]:
        """Return what the empty variables cost, if there are any."""
        if not len(empty := self.empty_variables):
            return []
        names, n_needed = [self.fitted.encoding.names[j] for j in empty], len(self.fitted.needed_variables)
        return [
            f"Missing from these rows: {len(empty):,} of the model's {count(n_needed, 'variable')}, which "
            f"carried {percent(self.empty_share)} of the model by the size of their "
            f"effects ({list_names(names, 5)}). They were treated as gaps, and estimated from the other "
            "columns."
        ]

    def outside_warnings(self) -> list[str]:
        """Return which rows and columns lie outside, if any do."""
        if not (n_rows := int(self.outside.any(axis=1).sum())):
            return []
        terms = np.flatnonzero(self.outside.any(axis=0))
        terms = terms[np.argsort(-self.outside.sum(axis=0)[terms] * self._effects[terms], kind="stable")]
        names = dict.fromkeys(self.fitted.encoding.names[j] for j in self._owners[terms])
        first = self.table().iloc[terms[0]]
        value = np.median(self._values[self.outside[:, terms[0]], terms[0]])
        return [
            f"Far outside the training data: {n_rows:,} of {count(len(self.outside), 'row')}, in "
            f"{list_names(names)}. There {first['variable']!r} is about {figure(value)}; in training its "
            f"mean was {figure(first['training_mean'])} and its standard deviation "
            f"{figure(first['training_sd'])}. Check the units and the preprocessing, and do not trust the "
            "rows marked as outside."
        ]

    def table(self) -> pd.DataFrame:
        """Return each used term's mean and standard deviation in training and here."""
        columns, values = self.fitted.ensemble.models.columns, pd.DataFrame(self._values)
        names = self.fitted.column_names
        return pd.DataFrame(
            {
                "variable": [names[j] for j in columns],
                "effect": over_scores(self.fitted.averaged_effects)[columns],
                "training_mean": self._mean,
                "training_sd": self._scale,
                "mean": values.mean(),
                "sd": values.std(ddof=0),
                "shift": pd.DataFrame(self._standardised).mean(),
                "missing_share": values.isna().mean(),
                "rows_outside": self.outside.sum(axis=0),
            }
        )

    @cached_property
    def _shares(self) -> Floats:
        return variable_shares(self.fitted)

    @property
    def _owners(self) -> Ints:
        encoding = self.fitted.encoding
        return encoding.sources[encoding.owners[self.fitted.ensemble.models.columns]]

    @property
    def _mean(self) -> Floats:
        return self.fitted.imputer.scaling.mean[self.fitted.ensemble.models.columns]

    @property
    def _scale(self) -> Floats:
        return self.fitted.imputer.scaling.scale[self.fitted.ensemble.models.columns]

    @cached_property
    def _effects(self) -> Floats:
        return np.abs(over_scores(self.fitted.averaged_effects))[self.fitted.ensemble.models.columns]

    @cached_property
    def _gaps(self) -> Bools:
        """The rows x needed variables cells that are empty."""
        frame, needed = as_frame(self.X), self.fitted.needed_variables
        if sparse.issparse(self.X):
            return pd.isna(self.X[:, needed].toarray())
        if frame is None:
            return missing_cells(np.asarray(self.X)[:, needed])
        if self.fitted.matches_by_name(frame):
            return missing_cells(with_text_names(frame)[[self.fitted.encoding.names[j] for j in needed]])
        return missing_cells(frame.iloc[:, needed])

    @cached_property
    def _values(self) -> Floats:
        """What the coefficients multiply, where it was observed."""
        gaps = self._gaps[:, np.searchsorted(self.fitted.needed_variables, self._owners)]
        # Whatever else is amiss in the rows is told when they are predicted.
        with ignoring_warnings(SparsembleWarning):
            return np.where(gaps, np.nan, self.fitted.used_columns(self.X))

    @cached_property
    def _standardised(self) -> Floats:
        return self._standardise(self._values)

    def _standardise(self, values: Floats) -> Floats:
        return (values - self._mean) / np.where(self._scale > 0, self._scale, np.inf)

    @cached_property
    def _range(self) -> Floats:
        """The standardised ends of the training range. A level of a factor is never outside."""
        facts = self.fitted.training
        ends = self._standardise(np.array([facts.lowest, facts.highest]))
        return np.where(
            self.fitted.encoding.is_numeric[self.fitted.ensemble.models.columns], ends, [[-np.inf], [np.inf]]
        )

    @cached_property
    def _far_cells(self) -> Bools:
        z, (low, high) = self._standardised, self._range
        excess = np.maximum(low - z, z - high)
        is_far = excess > np.maximum(np.where(z < 0, -low, high), _LEAST_EXCESS)
        return is_far & (np.where(is_far, excess, 0) @ self._effects >= _LEAST_MOVE)[:, np.newaxis]

    @cached_property
    def _rescaled(self) -> Bools:
        """The terms whose median lies outside the training range, or whose spread has collapsed."""
        z, (low, high) = pd.DataFrame(self._standardised), self._range
        middle, spread = z.median().to_numpy(), z.std().to_numpy()
        # One value throughout is no fault if it is a usual one, as in a cohort of women.
        has_collapsed = (spread < _COLLAPSED) & ((spread > 1e-9) | (np.abs(middle) > _LEAST_EXCESS / 2))
        is_odd = (middle < low - 1e-9) | (middle > high + 1e-9) | (has_collapsed & np.isfinite(low))
        is_odd &= z.count().to_numpy() >= _LEAST_ROWS
        return is_odd & (self._effects[is_odd].sum() >= _LEAST_EFFECT)


def warn_of(messages: Sequence[str]) -> None:
    """Give each message as a warning."""
    for message in messages:
        warnings.warn(message, SparsembleWarning, stacklevel=3)


def interpolate_spectra(X: pd.DataFrame, model: TableEstimator) -> pd.DataFrame:
    """Return spectra on a model's own wavelength grid, by cubic splines.

    Parameters
    ----------
    X : DataFrame
        New rows, whose channels are named by their wavelengths in the model's unit, as in ``nm900``.
    model : estimator
        A fitted or loaded model, whose columns are named likewise.

    Returns
    -------
    DataFrame
        X with the model's channels in place of its own, as far as its own span them.
    """
    if (frame := as_frame(X)) is None:
        raise DataError("X has no column names, and so no wavelengths. Give a data frame.")
    return interpolated(with_text_names(frame), fitted_model(model).encoding.inputs.names)
