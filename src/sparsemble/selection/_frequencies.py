"""What the two subset selectors share: frequencies, a threshold on them, and its cross-validation."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sparsemble._design.ensemble import LinearEnsemble
from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.uninformative import MIN_OBSERVED, is_almost_empty
from sparsemble._estimator.fitted import FittedModel
from sparsemble._estimator.inputs import find_variables
from sparsemble._families import Response
from sparsemble._families.gaussian import Gaussian
from sparsemble._parallel import one_blas_thread, task_seeds
from sparsemble._settings import check_number, list_names
from sparsemble._solvers.selection.coefficients import pooled_model
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._typing import Bools, Floats, Ints, RandomState, Splitter, TableLike
from sparsemble._validation.held_out import HeldOut, HeldOutScores
from sparsemble._validation.splits import Split, make_splits
from sparsemble.exceptions import SettingError, SparsembleWarning
from sparsemble.selection._base import TableSelector

_THRESHOLDS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_N_TRACED = 100


@dataclass(frozen=True)
class Frequencies:
    """The outcome of an ensemble: ``running[c]`` holds the frequencies after ``steps[c]`` steps.

    `results` holds the method's own public attributes.
    """

    running: Floats
    steps: Ints
    errors: Floats
    clusters: list[Ints] = field(default_factory=list)
    cluster_probabilities: Floats = field(default_factory=lambda: np.empty(0))
    results: dict[str, Any] = field(default_factory=dict)


def _support(frequencies: Floats, clusters: list[Ints], probabilities: Floats, threshold: float) -> Bools:
    """Select above the threshold, and the best member of any cluster that only passes it as a whole."""
    support = frequencies > threshold
    for members, probability in zip(clusters, probabilities, strict=True):
        support[members[0]] |= probability > threshold
    return support


class FrequencySelector(TableSelector):
    """Selects the variables whose frequency in an ensemble is above a threshold."""

    threshold: float | str
    cv: Splitter
    always_include: Any
    random_state: RandomState

    @abstractmethod
    def _measure(self, design: SelectionDesign, y: Floats, seed: int) -> Frequencies:
        """Check the settings against the data, and run the ensemble."""

    @abstractmethod
    def _warn(self, design: SelectionDesign) -> None:
        """Warn of whatever makes the fitted result doubtful."""

    def fit(self, X: TableLike, y: Any, groups: Any = None) -> Self:
        """Measure each variable's frequency, select, and estimate the coefficients.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The variables, which may have gaps. A data frame may have categorical columns.
        y : array-like of shape (n_samples,)
            The response, with no gaps. One with two values is coded 0/1 and modelled linearly.
        groups : array-like of shape (n_samples,), optional
            Rows of a group stay in one fold when ``threshold="cv"``. Nothing else uses the groups.

        Returns
        -------
        self
        """
        tuned = self._fixed_threshold() is None
        matrix, response = self._read_training_data(X, y)
        forced = find_variables("always_include", self.always_include, self._recipe)
        seed, fold_seed, coefficient_seed = task_seeds(self.random_state, 3)
        linear = replace(response, family=Gaussian())
        splits = make_splits(self.cv, linear, groups, random_state=fold_seed) if tuned else []
        with one_blas_thread:
            design = SelectionDesign.build(matrix, response.values, self._recipe, forced)
            self._keep_frequencies(self._measure(design, response.values, seed), forced)
            if tuned:
                self._tune_threshold(matrix, linear, forced, splits, fold_seed)
        self._training_ = (design, coefficient_seed)
        self._keep(self._recipe, self._imputer, self._estimate(self._threshold_in_use()), response, matrix)
        self._warn_of_scarce_variables(matrix)
        self._warn(design)
        return self

    def _warn_of_scarce_variables(self, matrix: Floats) -> None:
        observed = np.round(len(matrix) * (1 - self.missing_shares_))
        scarce = np.flatnonzero(is_almost_empty(observed, len(matrix)) & (observed > 1))
        if names := [self._recipe.names[j] for j in scarce]:
            warnings.warn(
                f"Variables with fewer than {MIN_OBSERVED} values, in under half of the rows, cannot be "
                f"judged, and are in no model: {list_names(names)}.",
                SparsembleWarning,
                stacklevel=3,
            )

    def _keep_frequencies(self, found: Frequencies, forced: Ints) -> None:
        found.running[:, forced] = 1.0
        self.selection_frequencies_ = found.running[-1].copy()
        self.monte_carlo_errors_ = found.errors
        self.clusters_, self.cluster_probabilities_ = found.clusters, found.cluster_probabilities
        self.running_variables_ = np.argsort(-self.selection_frequencies_, kind="stable")[:_N_TRACED].copy()
        self.running_frequencies_ = found.running[:, self.running_variables_]
        self.running_steps_ = found.steps
        for name, value in found.results.items():
            setattr(self, name, value)

    def _tune_threshold(self, X: Floats, y: Response, forced: Ints, splits: list[Split], seed: int) -> None:
        """Take the highest threshold whose excess over the least error is within one standard error."""
        seeds = task_seeds(seed, len(splits))
        scores = [
            self._score_thresholds(X, y.values, forced, *task) for task in zip(splits, seeds, strict=True)
        ]
        held_out = HeldOutScores(HeldOut.of(y, splits), np.concatenate(scores, axis=-1))
        excess = held_out.errors - held_out.errors[np.argmin(held_out.mean_errors)]
        as_good = held_out.held_out.mean(excess) <= held_out.held_out.standard_error(excess)
        self.best_index_ = int(np.flatnonzero(as_good)[-1])
        self.cv_results_ = {
            "param_threshold": _THRESHOLDS.copy(),
            "mean_error": held_out.mean_errors,
            "standard_error": held_out.standard_errors,
        }

    def _score_thresholds(self, X: Floats, y: Floats, forced: Ints, split: Split, seed: int) -> Floats:
        """Repeat the whole selection on a fold, and return the thresholds x K x held-out rows scores."""
        train, test = split
        design = SelectionDesign.build(X[train], y[train], self._recipe, forced)
        found = self._measure(design, y[train], seed)
        found.running[-1, forced] = 1.0
        rows = LowRankImputer.fit(X[train]).fill(X[test]) if np.isnan(X[test]).any() else X[test]
        supports = (
            _support(found.running[-1], found.clusters, found.cluster_probabilities, t) for t in _THRESHOLDS
        )
        return np.vstack([pooled_model(design, np.flatnonzero(kept), seed).scores(rows) for kept in supports])

    def _fixed_threshold(self) -> float | None:
        """Return the threshold, or None if cross-validation chooses it."""
        if isinstance(self.threshold, str) and self.threshold == "cv":
            return None
        if isinstance(self.threshold, str) or check_number("threshold", self.threshold, high=1) == 1:
            raise SettingError(
                f"threshold is {self.threshold!r}; give 'cv', or a number below 1: no frequency exceeds 1."
            )
        return float(self.threshold)

    @property
    def threshold_(self) -> float:
        """The threshold in use, which follows the `threshold` setting with no need to refit."""
        check_is_fitted(self)
        return self._threshold_in_use()

    def _threshold_in_use(self) -> float:
        if (threshold := self._fixed_threshold()) is not None:
            return threshold
        if not hasattr(self, "cv_results_"):
            raise SettingError("threshold is 'cv', but the last fit did not cross-validate. Call fit again.")
        return float(self.cv_results_["param_threshold"][self.best_index_])

    def _get_support_mask(self) -> Bools:
        return self._support_at(self.threshold_)

    def _support_at(self, threshold: float) -> Bools:
        return _support(self.selection_frequencies_, self.clusters_, self.cluster_probabilities_, threshold)

    def __sklearn_is_fitted__(self) -> bool:
        return "_modelled_" in vars(self)

    @property
    def _fitted(self) -> FittedModel:
        """The model of the selected variables, estimated again if the threshold has changed."""
        if self._modelled_[0] != self.threshold:
            self._fitted = replace(self._modelled_[1], ensemble=self._estimate(self.threshold_))
        return self._modelled_[1]

    @_fitted.setter
    def _fitted(self, fitted: FittedModel) -> None:
        # The trailing underscore has the next fit forget it.
        self._modelled_ = (self.threshold, fitted)

    def _estimate(self, threshold: float) -> LinearEnsemble:
        if not hasattr(self, "_training_"):
            raise SettingError(
                "A model file holds no training data, so it has no coefficients for another threshold. "
                f"Set threshold back to {self._modelled_[0]!r}, or call fit again."
            )
        design, seed = self._training_
        with one_blas_thread:
            model = pooled_model(design, np.flatnonzero(self._support_at(threshold)), seed)
        return LinearEnsemble.equally_weighted(model)

    def _ranking(self) -> Ints:
        return np.lexsort((-self.selection_frequencies_, ~self.get_support()))

    def _evidence(self) -> dict[str, Any]:
        numbers, probabilities = np.full((2, self.n_features_in_), np.nan)
        for index, members in enumerate(self.clusters_):
            numbers[members], probabilities[members] = index + 1, self.cluster_probabilities_[index]
        return {
            "frequency": self.selection_frequencies_,
            "monte_carlo_error": self.monte_carlo_errors_,
            "cluster": pd.array(numbers, dtype="Int64"),
            "cluster_probability": probabilities,
        }
