"""What every selector shares: reading the table, the model of the selected variables, and the summary."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from sparsemble._design.encoding import Encoding
from sparsemble._design.ensemble import LinearEnsemble
from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.problem import TrainingData
from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._estimator.inputs import as_frame, forced_variables
from sparsemble._outcomes import ByRow
from sparsemble._parallel import one_blas_thread
from sparsemble._solvers.selection.coefficients import pooled_model
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.permutations import largest_correlation_test
from sparsemble._typing import Bools, Floats, TableLike
from sparsemble.exceptions import SparsembleWarning
from sparsemble.selection._results import SelectionResults


@dataclass(kw_only=True, repr=False, eq=False)
class TableSelector(SelectorMixin, TableEstimator):
    """Selects whole variables of a table, and predicts from the family's model of those."""

    transforms: Any = None
    gaps: Any = "auto"
    treatment: Any = None
    family: str = "auto"
    positive: Any = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _check_settings(self) -> None:
        """Refuse, before any data are read, the settings that no data could suit."""

    @abstractmethod
    def _fit(self, given: TrainingData) -> SelectionDesign:
        """Select, call `_keep_model`, and return the design on which the variables were judged."""

    @abstractmethod
    def _warnings(self, design: SelectionDesign) -> Iterator[str]:
        """Yield whatever makes the fitted result unreliable."""

    def _noise_warning(self, design: SelectionDesign) -> Iterator[str]:
        """Yield a warning if something is selected though no variable stands above noise."""
        if self._selected()[design.free].any() and (p_value := largest_correlation_test(design)) > 0.05:
            yield (
                "No variable stands above noise on its own: a shuffled response gives as large a correlation "
                f"{p_value:.0%} of the time. This method selects from noise too, so every selection may be "
                "false. Conditioned subset selection gives the probability of each."
            )

    def fit(
        self,
        X: TableLike,
        y: Any,
        groups: Any = None,
        *,
        sample_weight: Any = None,
        frequency_weight: Any = None,
        exposure: Any = None,
        strata: Any = None,
    ) -> Self:
        """Select variables, and estimate their coefficients.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The variables, which may have gaps. A data frame may have categorical columns.
        y : array-like of shape (n_samples,)
            The response, with no gaps: numbers, labels, or a record array or frame of event and time.
        groups : array-like of shape (n_samples,), optional
            The subject of each row. Each gets a random intercept or, if no subject's response varies, one
            row of means. Folds and permutations keep subjects whole.
        sample_weight, frequency_weight : array-like of shape (n_samples,), optional
            As for an ensemble's `fit`. Variables are then judged by weighted least squares, on as many rows
            as the weights are worth. No weight adds precision.
        exposure : array-like of shape (n_samples,), optional
            For a count or an amount, the time or size that it is proportional to.
        strata : array-like of shape (n_samples,), optional
            Each row's matched set or stratum, for two classes or a censored time. Rows are compared only
            within one.

        Returns
        -------
        self
        """
        self._check_settings()
        by_row = ByRow(
            groups=groups,
            sample_weight=sample_weight,
            frequency_weight=frequency_weight,
            exposure=exposure,
            strata=strata,
        )
        given = self._read_training_data(X, y, by_row)
        with one_blas_thread:
            messages = list(self._warnings(self._fit(given)))
        for message in messages:
            warnings.warn(message, SparsembleWarning, stacklevel=2)
        return self

    def _read_training_data(self, X: TableLike, y: object, by_row: ByRow) -> TrainingData:
        """Return what `_read` does, without any rows that have no weight."""
        data = self._read(X, y, by_row, may_stay_compact=by_row["groups"] is None)
        if (response := data.response).is_weighted:
            data = data.take(response.counted)
            weights = data.response.weights / data.response.weights.mean()
            X = data.dense if np.ptp(weights) else data.X
            data = replace(data, X=X, response=replace(data.response, weights=weights))
        self.missing_shares_ = data.missing_shares
        if data.subjects is not None and (n_subjects := int(data.subjects.max()) + 1) < len(data.X):
            self.n_subjects_, self.subjects_averaged_ = n_subjects, data.has_one_response_each
        return data

    def _keep_model(
        self, design: SelectionDesign, imputer: LowRankImputer, support: Bools, seed: int
    ) -> None:
        ensemble = LinearEnsemble.equally_weighted(pooled_model(design, np.flatnonzero(support), seed))
        self._keep(design.data, imputer, ensemble)

    def _known_encoding(self) -> Encoding:
        return fitted_model(self).encoding

    @property
    def adjusted_for_(self) -> Bools:
        """Whether each variable is in `always_include`. Those are in the support, but are no findings."""
        encoding = self._known_encoding()
        return np.isin(range(len(encoding.names)), forced_variables(self.always_include, encoding))

    @abstractmethod
    def _selected(self) -> Bools:
        """Return whether each variable is selected, and then each modifier of any treatment."""

    def _get_support_mask(self) -> Bools:
        return self._known_encoding().by_input(self._selected()) > 0

    def transform(self, X: TableLike) -> Any:
        """Reduce X to the selected variables.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Rows with the training table's columns.

        Returns
        -------
        ndarray or DataFrame of shape (n_samples, n_selected)
            A data frame of any library gives a pandas frame if a factor is selected, since an array would
            lose its type.
        """
        kept = self.get_support(indices=True)
        if (frame := as_frame(X)) is None:
            return super().transform(X)
        if self._known_encoding().levels.keys().isdisjoint(kept.tolist()):
            return super().transform(frame)
        validate_data(self, frame, reset=False, skip_check_array=True)
        return frame.iloc[:, kept]

    def predict(self, X: TableLike, *, exposure: Any = None) -> NDArray[Any]:
        """Predict from the family's model of the selected variables.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, which may have gaps. A data frame is matched by column name, and needs only
            `used_features_`.
        exposure : float or array-like of shape (n_samples,), optional
            The rows' exposure, if the selector was fitted with one.

        Returns
        -------
        ndarray of shape (n_samples,)
            The mean response, the most probable class, or the risk score of a censored time.
        """
        fitted = fitted_model(self)
        return fitted.outcome.point_predictions(fitted.exposed(self._scores(X), exposure))

    @available_if(lambda selector: hasattr(selector, "classes_"))
    def predict_proba(self, X: TableLike) -> Floats:
        """Return the probability of each of `classes_`.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            New rows, as for `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._probabilities(X)

    def summary(self) -> pd.DataFrame:
        """Return the variables table, selected variables first, with a factor's levels beneath it.

        Returns
        -------
        DataFrame
            ``variable``, ``level``, ``selected`` (in the support), ``coefficient`` (in original units),
            ``missing_share``, and ``role``: "selected", "adjusted for" or "not selected". The subset
            selectors add ``frequency``, ``monte_carlo_error``, ``cluster`` (numbered from 1) and
            ``cluster_probability``; the conditioned one ``posterior_mean``, ``lower_95`` and ``upper_95``;
            knockoff+ an ``e_value``. Times and counts add a ratio, such as ``hazard_ratio``. With several
            classes each coefficient has a column for each, such as ``coefficient_LABEL``. With
            `transforms`, ``term`` says what a coefficient multiplies. ``intercept``, or ``intercept_LABEL``,
            is the same on every row.
        """
        return SelectionResults.of(self).table
