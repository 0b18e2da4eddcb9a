"""What the two subset selectors share: frequencies, a threshold on them, and their permutation test."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sparsemble._design.encoding import Encoding
from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.problem import TrainingData
from sparsemble._design.scaling import MIN_OBSERVED, is_almost_empty
from sparsemble._estimator.fitted import FittedModel
from sparsemble._parallel import one_blas_thread, run_tasks, task_seeds
from sparsemble._settings import check_integer, check_number, list_names
from sparsemble._solvers.selection.clusters import merge_clusters
from sparsemble._solvers.selection.coefficients import pooled_model
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.permutations import Permuter
from sparsemble._typing import Bools, Floats, Ints, RandomState, Splitter
from sparsemble._validation.held_out import HeldOut, HeldOutScores
from sparsemble._validation.splits import Split, make_splits
from sparsemble.exceptions import SettingError
from sparsemble.selection._base import TableSelector

MAX_PERMUTATIONS = 100_000
_THRESHOLDS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_N_TRACED = 100
# A threshold, "cv", or "fdr" with its level.
Cutoff = float | str | tuple[str, float]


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
    def merged(self) -> Floats:
        """The frequencies with each cluster as one."""
        return merge_clusters(self.running[-1], self.clusters, self.cluster_probabilities)

    @property
    def test_statistic(self) -> tuple[float, ...]:
        """The statistic of the permutation test: the highest frequency, and the next ones to break ties."""
        return *np.sort(self.merged[self.design.free])[::-1][:_N_TRACED].tolist(), 0.0


@dataclass(kw_only=True, repr=False, eq=False)
class FrequencySelector(TableSelector):
    """Selects the variables whose frequency in an ensemble is above a threshold."""

    threshold: float | str
    always_include: Any = None
    n_permutations: int = 0
    cv: Splitter = 5
    n_jobs: int | None = None
    random_state: RandomState = None

    @abstractmethod
    def _measure(self, data: TrainingData, seed: int) -> Run:
        """Check the settings against the data, and run the ensemble."""

    def _check_settings(self) -> None:
        self._cutoff()
        check_integer("n_permutations", self.n_permutations, low=0, high=MAX_PERMUTATIONS)

    def _fit(self, given: TrainingData) -> SelectionDesign:
        tuned = self.threshold == "cv"
        seed, fold_seed, coefficient_seed, permutation_seed = task_seeds(self.random_state, 4)
        splits = make_splits(self.cv, given.response, random_state=fold_seed) if tuned else []
        data = given.preprocessed().by_subject()
        found = self._measure(data, seed)
        if self.n_permutations:
            self._test(data, found, task_seeds(permutation_seed, self.n_permutations))
        if tuned:
            self._tune_threshold(given, splits, fold_seed)
        self._keep_frequencies(found)
        self._training_, imputer = (found.design, coefficient_seed), LowRankImputer.fit(found.design.data.X)
        self._keep_model(found.design, imputer, self._support(data.forced_variables), coefficient_seed)
        return found.design

    def _warnings(self, design: SelectionDesign) -> Iterator[str]:
        data = design.data
        observed = np.round(len(data.X) * (1 - data.missing_shares))
        scarce = np.flatnonzero(is_almost_empty(observed, len(data.X)) & (observed > 1))
        if names := [data.encoding.names[j] for j in scarce]:
            yield (
                f"Variables with fewer than {MIN_OBSERVED} values, in under half of the rows, cannot be "
                f"judged, and are in no model: {list_names(names)}."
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
        permuter, observed = Permuter.of(data), found.test_statistic
        shared = (self, permuter)
        permuted = list(
            run_tasks(
                _permuted, seeds, shared=shared, n_jobs=self.n_jobs, label="Permuting", prefer="processes"
            )
        )
        self.p_value_ = (1 + sum(statistic >= observed for statistic in permuted)) / (1 + len(permuted))
        self.p_value_is_exact_ = permuter.is_exact
        self.permuted_maxima_ = np.array([statistic[0] for statistic in permuted])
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
        reached = np.maximum(found.running[-1], found.merged)
        models = (pooled_model(found.design, np.flatnonzero(reached > t), seed) for t in _THRESHOLDS)
        return np.vstack([model.scores(rows) for model in models])

    def _cutoff(self) -> Cutoff:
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
        if isinstance(threshold := self._cutoff(), float):
            return threshold
        if "cv_results_" not in vars(self):
            raise SettingError("threshold is 'cv', but the last fit did not cross-validate. Call fit again.")
        return float(self.cv_results_["param_threshold"][self.best_index_])

    def _merged_frequencies(self) -> Floats:
        return merge_clusters(self.selection_frequencies_, self.clusters_, self.cluster_probabilities_)

    def _support(self, forced: Ints) -> Bools:
        """Select above the threshold, and the leader of any cluster that only passes it as a whole."""
        return np.maximum(self.selection_frequencies_, self._merged_frequencies()) > self._threshold(forced)

    def _column_weights(self) -> Floats:
        return self.selection_frequencies_[self._known_encoding().owners]

    def _selected(self) -> Bools:
        return self._support(np.flatnonzero(self.adjusted_for_))

    def __sklearn_is_fitted__(self) -> bool:
        return "_cutoff_and_model_" in vars(self)

    def _known_encoding(self) -> Encoding:
        check_is_fitted(self)
        return self._cutoff_and_model_[1].encoding

    @property
    def _fitted(self) -> FittedModel:
        """The model of the selected variables, estimated again if the threshold has changed."""
        cutoff, fitted = self._cutoff_and_model_
        if cutoff != self._cutoff():
            support = self._selected()
            if "_training_" not in vars(self):
                raise SettingError(
                    "A model file holds no training data, so it has no coefficients for another threshold or "
                    "fdr. Set them back, or call fit again."
                )
            design, seed = self._training_
            with one_blas_thread:
                self._keep_model(design, fitted.imputer, support, seed)
        return self._cutoff_and_model_[1]

    @_fitted.setter
    def _fitted(self, fitted: FittedModel) -> None:
        # The trailing underscore has the next fit forget it.
        self._cutoff_and_model_ = (self._cutoff(), fitted)


def _permuted(selector: FrequencySelector, permuter: Permuter, seed: int) -> tuple[float, ...]:
    order_seed, seed = task_seeds(seed, 2)
    return selector._measure(permuter.permuted(np.random.default_rng(order_seed)), seed).test_statistic
