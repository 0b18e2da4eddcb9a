"""What the two subset selectors share: frequencies, a threshold on them, and their permutation test."""

import warnings
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sparsemble._design.encoding import Encoding
from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.problem import TrainingData
from sparsemble._design.scaling import MIN_OBSERVED, is_almost_empty
from sparsemble._estimator.fitted import FittedModel
from sparsemble._parallel import one_blas_thread, run_tasks, task_seeds
from sparsemble._settings import check_integer, check_number, list_names
from sparsemble._solvers.selection.clusters import as_wholes
from sparsemble._solvers.selection.coefficients import pooled_model
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.permutations import Permuter
from sparsemble._typing import Bools, Floats, Ints, RandomState, Splitter, TableLike
from sparsemble._validation.held_out import HeldOut, HeldOutScores
from sparsemble._validation.splits import Split, make_splits
from sparsemble.exceptions import SettingError, SparsembleWarning
from sparsemble.selection._base import TableSelector

MAX_PERMUTATIONS = 100_000
_THRESHOLDS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_N_TRACED = 100


@dataclass(frozen=True)
class Run:
    """The outcome of an ensemble on `design`: ``running[c]`` holds the frequencies after ``steps[c]`` steps.

    `keep` sets the method's own fitted attributes, which a fold or a permutation has no need of.
    """

    design: SelectionDesign
    running: Floats
    steps: Ints
    errors: Floats
    keep: Callable[[], None]
    clusters: list[Ints] = field(default_factory=list)
    cluster_probabilities: Floats = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        self.running[:, self.design.data.forced_variables] = 1.0

    @property
    def wholes(self) -> Floats:
        """The frequencies with each cluster as one."""
        return as_wholes(self.running[-1], self.clusters, self.cluster_probabilities)

    @property
    def strength(self) -> tuple[float, ...]:
        """The statistic of the permutation test: the highest frequency, and the next ones to break ties."""
        return *np.sort(self.wholes[self.design.free])[::-1][:_N_TRACED].tolist(), 0.0


class FrequencySelector(TableSelector):
    """Selects the variables whose frequency in an ensemble is above a threshold."""

    threshold: float | str
    n_permutations: int
    cv: Splitter
    n_jobs: int | None
    random_state: RandomState

    @abstractmethod
    def _measure(self, data: TrainingData, seed: int) -> Run:
        """Check the settings against the data, and run the ensemble."""

    @abstractmethod
    def _warn(self, design: SelectionDesign) -> None:
        """Warn of whatever makes the fitted result unreliable."""

    def fit(self, X: TableLike, y: Any, groups: Any = None, *, strata: Any = None) -> Self:
        """Measure each variable's frequency, select, and estimate the coefficients.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The variables, which may have gaps. A data frame may have categorical columns.
        y : array-like of shape (n_samples,)
            The response, with no gaps: numbers, labels, or a record array or frame of event and time.
        groups : array-like of shape (n_samples,), optional
            The subject of each row. Each gets a random intercept or, if no subject's response varies, one
            row of means. Folds and permutations keep subjects whole.
        strata : array-like of shape (n_samples,), optional
            Each row's matched set or stratum, for two classes or a censored time. Rows are compared only
            within one.

        Returns
        -------
        self
        """
        tuned = self._rule_of_choice() == "cv"
        n_permutations = check_integer("n_permutations", self.n_permutations, low=0, high=MAX_PERMUTATIONS)
        given = self._read_training_data(X, y, groups, strata)
        seed, fold_seed, coefficient_seed, permutation_seed = task_seeds(self.random_state, 4)
        splits = make_splits(self.cv, given.response, random_state=fold_seed) if tuned else []
        with one_blas_thread:
            data = given.preprocessed().by_subject()
            found = self._measure(data, seed)
            if n_permutations:
                self._test(data, found, task_seeds(permutation_seed, n_permutations))
            if tuned:
                self._tune_threshold(given, splits, fold_seed)
            self._keep_frequencies(found)
            imputer = LowRankImputer.fit(found.design.data.X)
        self._training_ = (found.design, coefficient_seed)
        self._keep_model(found.design, imputer, self._support(data.forced_variables), coefficient_seed)
        self._warn_of_scarce_variables(given)
        self._warn(found.design)
        return self

    def _warn_of_scarce_variables(self, data: TrainingData) -> None:
        observed = np.round(len(data.X) * (1 - self.missing_shares_))
        scarce = np.flatnonzero(is_almost_empty(observed, len(data.X)) & (observed > 1))
        if names := [data.encoding.names[j] for j in scarce]:
            warnings.warn(
                f"Variables with fewer than {MIN_OBSERVED} values, in under half of the rows, cannot be "
                f"judged, and are in no model: {list_names(names)}.",
                SparsembleWarning,
                stacklevel=3,
            )

    def _keep_frequencies(self, found: Run) -> None:
        self.selection_frequencies_ = found.running[-1].copy()
        self.monte_carlo_errors_ = found.errors
        self.clusters_, self.cluster_probabilities_ = found.clusters, found.cluster_probabilities
        self.running_variables_ = np.argsort(-self.selection_frequencies_, kind="stable")[:_N_TRACED].copy()
        self.running_frequencies_ = found.running[:, self.running_variables_]
        self.running_steps_ = found.steps
        found.keep()

    def _test(self, data: TrainingData, found: Run, seeds: list[int]) -> None:
        permuter, observed = Permuter.of(data), found.strength
        shared = (self, permuter)
        permuted = list(
            run_tasks(
                _permuted, seeds, shared=shared, n_jobs=self.n_jobs, label="Permuting", prefer="processes"
            )
        )
        self.p_value_ = (1 + sum(strength >= observed for strength in permuted)) / (1 + len(permuted))
        self.p_value_is_exact_ = permuter.is_exact
        self.permuted_maxima_ = np.array([strength[0] for strength in permuted])
        # A frequency above the k-th highest has a p-value of at most k / (N + 1).
        self.noise_level_ = float(np.sort(self.permuted_maxima_)[-max((len(seeds) + 1) // 20, 1)])

    def _tune_threshold(self, data: TrainingData, splits: list[Split], seed: int) -> None:
        """Take the highest threshold whose excess over the least error is within one standard error."""
        tasks = zip(splits, task_seeds(seed, len(splits)), strict=True)
        scores = np.concatenate([self._score_thresholds(data, *task) for task in tasks], axis=-1)
        held_out = HeldOut.of(data.response, splits)
        scored = HeldOutScores(held_out, scores)
        excess = scored.errors - scored.errors[np.argmin(scored.mean_errors)]
        self.best_index_ = int(np.flatnonzero(held_out.mean(excess) <= held_out.standard_error(excess))[-1])
        self.cv_results_ = {
            "param_threshold": _THRESHOLDS.copy(),
            "mean_error": scored.mean_errors,
            "standard_error": scored.standard_errors,
        }

    def _score_thresholds(self, data: TrainingData, split: Split, seed: int) -> Floats:
        """Repeat the whole selection on a fold, and return the thresholds x K x held-out rows scores."""
        found = self._measure(data.take(split[0]).preprocessed().by_subject(), seed)
        rows = found.design.data.pipeline.apply(data.X[split[1]])
        if np.isnan(rows).any():
            rows = LowRankImputer.fit(found.design.data.X).fill(rows)
        reached = np.maximum(found.running[-1], found.wholes)
        models = (pooled_model(found.design, np.flatnonzero(reached > t), seed) for t in _THRESHOLDS)
        return np.vstack([model.scores(rows) for model in models])

    def _rule_of_choice(self) -> Any:
        """Check and return the settings that turn frequencies into a selection."""
        if isinstance(self.threshold, str) and self.threshold == "cv":
            return "cv"
        if isinstance(self.threshold, str) or check_number("threshold", self.threshold, high=1) == 1:
            raise SettingError(
                f"threshold is {self.threshold!r}; give 'cv', or a number below 1: no frequency exceeds 1."
            )
        return float(self.threshold)

    @property
    def threshold_(self) -> float:
        """The threshold in use, which follows the settings with no need to refit."""
        return self._threshold(np.flatnonzero(self.adjusted_for_))

    def _threshold(self, forced: Ints) -> float:
        if (threshold := self._rule_of_choice()) != "cv":
            return float(threshold)
        if not hasattr(self, "cv_results_"):
            raise SettingError("threshold is 'cv', but the last fit did not cross-validate. Call fit again.")
        return float(self.cv_results_["param_threshold"][self.best_index_])

    def _wholes(self) -> Floats:
        return as_wholes(self.selection_frequencies_, self.clusters_, self.cluster_probabilities_)

    def _support(self, forced: Ints) -> Bools:
        """Select above the threshold, and the leader of any cluster that only passes it as a whole."""
        return np.maximum(self.selection_frequencies_, self._wholes()) > self._threshold(forced)

    def _get_support_mask(self) -> Bools:
        return self._support(np.flatnonzero(self.adjusted_for_))

    def __sklearn_is_fitted__(self) -> bool:
        return "_modelled_" in vars(self)

    def _known_encoding(self) -> Encoding:
        check_is_fitted(self)
        return self._modelled_[1].encoding

    @property
    def _fitted(self) -> FittedModel:
        """The model of the selected variables, estimated again if the threshold has changed."""
        rule, fitted = self._modelled_
        if rule != self._rule_of_choice():
            support = self.get_support()
            if not hasattr(self, "_training_"):
                raise SettingError(
                    "A model file holds no training data, so it has no coefficients for another threshold or "
                    "fdr. Set them back, or call fit again."
                )
            design, seed = self._training_
            self._keep_model(design, fitted.imputer, support, seed)
        return self._modelled_[1]

    @_fitted.setter
    def _fitted(self, fitted: FittedModel) -> None:
        # The trailing underscore has the next fit forget it.
        self._modelled_ = (self._rule_of_choice(), fitted)

    def _strengths(self) -> Floats:
        return self.selection_frequencies_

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


def _permuted(selector: FrequencySelector, permuter: Permuter, seed: int) -> tuple[float, ...]:
    order_seed, seed = task_seeds(seed, 2)
    return selector._measure(permuter.permuted(np.random.default_rng(order_seed)), seed).strength
