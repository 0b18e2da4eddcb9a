"""Conditioned subset selection."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from sparsemble._design.problem import TrainingData
from sparsemble._estimator.fitted import without_single_score
from sparsemble._outcomes.latent import Latent
from sparsemble._parallel import run_tasks, task_seeds
from sparsemble._settings import check_choice, check_integer, check_number, list_names
from sparsemble._solvers.selection.chains import checkpoints, run_chain
from sparsemble._solvers.selection.clusters import find_clusters, merge_clusters
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.effects import estimate_effects
from sparsemble._solvers.selection.likelihood import (
    choose_likelihood,
    scaled_residuals,
    with_independent_noise,
)
from sparsemble._solvers.selection.sampler import max_members
from sparsemble._typing import Bools, Ints
from sparsemble.exceptions import SettingError
from sparsemble.selection._frequencies import Cutoff, FrequencySelector, Run

_THRESHOLD = 0.4
# Chains disagree on a variable when its frequencies in them are further apart than this.
_DISAGREEMENT = 0.5
# Latent values hold a chain to its model where classes nearly separate. A short run then gets a longer one.
_SHORT_RUN, _LENGTHENING = 200, 5
# The share of the response's variance, and of what they leave of it, that the selected may fall short by.
_SHORTFALL, _RELATIVE_SHORTFALL = 0.1, 0.5


@dataclass(kw_only=True, repr=False, eq=False)
class ConditionedSubsetSelector(FrequencySelector):
    """Select variables by judging random subsets beside the variables selected so far.

    A variable that only stands in for a correlated one then gains nothing. On complete data this is a
    spike-and-slab Gibbs sampler, and a frequency is a posterior inclusion probability. There is no
    frequentist guarantee on false selections.

    Parameters
    ----------
    subset_size : int, default=10
        The number of variables whose gaps are imputed together, beside the selected ones. It has no
        effect on complete data, or with 50 rows for each column, where all are imputed together.
    n_passes : int, default=200
        The passes of each chain over all the variables. The first fifth are not counted. If up to 200 leave
        the chains for classes in disagreement, they are run again, five times as long.
    n_chains : int, default=4
        The number of independent chains, at least 2. Their spread gives the Monte Carlo error.
    threshold : float or "cv", default=0.4
        A variable is selected if its frequency is above this, and so is the most frequent member of a
        cluster whose probability is. A number can be changed after `fit`. "cv" chooses it by the
        cross-validated error of prediction.
    fdr : float, optional
        In place of `threshold`, select the longest list whose expected share of false selections is at most
        this. A cluster counts as one, and its leader stands for it. It can be changed after `fit`. The
        expectation rests on the model; for a bound that does not, see `KnockoffSelector`.
    likelihood : {"auto", "normal", "latent"}, default="auto"
        "latent" models normal values of which the response gives only the order or class. "normal" takes
        the response as a line plus normal noise, and every cell as it is. "auto" uses normal noise for a
        numeric response if it fits, and otherwise the latent model.
    cluster_correlation : float, default=0.9
        The least absolute correlation between a cluster's leading variable and its other members.
    always_include : sequence of str or int, optional
        Variables that are in every model, by name or position. Their frequency is 1.
    n_permutations : int, default=0
        How often to repeat the selection on permuted responses, for `p_value_` and `noise_level_`.
    transforms : str or sequence of str, optional
        Steps such as "log" or "otu_*=clr", as the ensembles take them. `predict` applies them too.
    gaps, treatment
        As in `BestSplitRegressor`.
    family : str, default="auto"
        The model behind `coef_` and `predict`. "auto" reads numbers, labels and censored times; "poisson",
        "gamma", and "multinomial" for classes coded as numbers must be asked for.
    positive : label, optional
        The one of two classes that the coefficients describe, or the value that marks an event.
    cv : int, splitter or iterable of splits, default=5
        The folds, if `threshold` is "cv".
    n_jobs : int, optional
        The number of chains run at once. It does not change the result.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Attributes
    ----------
    selection_frequencies_ : ndarray of shape (n_features,)
        The probability that each variable matters. It is 0 for a constant or almost empty one.
    monte_carlo_errors_ : ndarray of shape (n_features,)
        The standard error of each frequency, from the spread of the chains.
    clusters_ : list of ndarray
        The positions of near-duplicates that share their evidence, most frequent first.
    cluster_probabilities_ : ndarray of shape (n_clusters,)
        The probability that at least one member of each cluster matters.
    expected_false_selections_ : float
        The sum of one minus the frequency over the selected variables.
    expected_false_share_ : float
        The expected share of the findings that are false, with a cluster as one finding.
    likelihood_ : str
        "normal", "ranks", "censored ranks", "probit" or "multinomial probit".
    posterior_means_, posterior_intervals_
        Each coefficient's mean over all the sampled models, shaped as `coef_` and on its scale, and the
        ends of its 95% interval along a first axis. That spans the posterior interval, and Wald's from the
        family's regression on the selected variables and this one. It is NaN for a constant.
    n_gross_cells_ : ndarray of shape (n_features,)
        The number of each variable's cells that lay far outside the rest, and were clipped to the
        range of the rest. New rows are clipped likewise.
    unsettled_variables_ : ndarray
        The positions of variables on which the chains disagree. A cluster counts as one.
    p_value_, p_value_is_exact_
        With permutations: the p-value of "no free variable matters", and whether it is exact. It is unless
        a variable in `always_include` has too many values to permute within.
    permuted_maxima_, noise_level_
        Each permutation's highest frequency, and the level that only 5% of those reach.
    threshold_ : float
        The threshold in use.
    running_frequencies_ : ndarray of shape (n_checkpoints, n_traced)
        The frequencies of `running_variables_`, the 100 most frequent, after `running_steps_` passes.
    missing_shares_ : ndarray of shape (n_features,)
        The share of each variable's cells that are missing.
    coef_, intercept_, coef_names_, used_features_
        The family's model of the selected variables, pooled over imputations, in original units.
    cv_results_, best_index_
        The error of each threshold and the chosen one, if `threshold` is "cv".
    adjusted_for_ : ndarray of shape (n_features,)
        Whether each variable is in `always_include`.
    classes_ : ndarray of shape (n_classes,)
        The labels, if the response has labels.

    Examples
    --------
    >>> from sparsemble import ConditionedSubsetSelector
    >>> from sparsemble.datasets import make_sparse_regression
    >>> X, y, coef = make_sparse_regression(n_active=3, missing="mcar", random_state=0)
    >>> selector = ConditionedSubsetSelector(random_state=0).fit(X, y)
    >>> bool(selector.get_support()[coef != 0].all())
    True
    """

    subset_size: int = 10
    n_passes: int = 200
    n_chains: int = 4
    threshold: float | str = _THRESHOLD
    fdr: float | None = None
    likelihood: str = "auto"
    cluster_correlation: float = 0.9

    @property
    def expected_false_selections_(self) -> float:
        """How many of the selected variables are expected not to matter, if the model and its prior hold."""
        support = self._selected()
        return float(np.sum(1 - self.selection_frequencies_[support]))

    @property
    def expected_false_share_(self) -> float:
        """The expected share of false findings, with a cluster as one, if the model and its prior hold."""
        merged = self._merged_frequencies()[self._selected() & ~self.adjusted_for_]
        return float(np.mean(1 - merged[merged > 0])) if merged.any() else 0.0

    def _takes_compact(self) -> bool:
        moves_columns = self.n_permutations and self.always_include is not None
        return not (self.transforms or moves_columns or self._cutoff() == "cv")

    def _cutoff(self) -> Cutoff:
        threshold = super()._cutoff()
        if self.fdr is None:
            return threshold
        if threshold == "cv":
            raise SettingError("threshold is 'cv' and fdr is given, and each ends the list. Keep one.")
        return "fdr", check_number("fdr", self.fdr, high=1, strict=True)

    def _threshold(self, forced: Ints) -> float:
        if self.fdr is None:
            return super()._threshold(forced)
        return float(self._merged_frequencies().max(where=~self._support(forced), initial=0))

    def _support(self, forced: Ints) -> Bools:
        if self.fdr is None:
            return super()._support(forced)
        self._cutoff()
        merged = self._merged_frequencies()
        merged[forced] = 0.0
        order = np.argsort(-merged, kind="stable")[: np.count_nonzero(merged)]
        within = np.cumsum(1 - merged[order]) <= self.fdr * np.arange(1, len(order) + 1)
        return np.isin(np.arange(len(merged)), np.append(forced, order[within]))

    def _model(
        self, data: TrainingData, subset_size: int, seed: int
    ) -> tuple[SelectionDesign, Latent | None]:
        """Return the design to sample from, and the latent model unless the noise is normal."""
        outcome = data.response.outcome
        likelihood = check_choice("likelihood", self.likelihood, ("auto", "normal", "latent"))
        if data.response.is_weighted:
            if likelihood != "auto":
                raise SettingError("Rows with weights are judged by weighted least squares. Use 'auto'.")
            return with_independent_noise(SelectionDesign.build(data.clipped()), subset_size, seed), None
        if likelihood != "normal":
            return choose_likelihood(
                data, self.likelihood == "auto" and outcome.may_be_normal, subset_size, seed
            )
        if data.response.events is not None or len(outcome.score_labels) > 1:
            raise SettingError(f"likelihood is 'normal', and this is {outcome.description}. Use 'auto'.")
        design = SelectionDesign.build(data)
        return design.with_responses(design.response.values[np.newaxis]), None

    def _measure(self, data: TrainingData, seed: int) -> Run:
        n_passes = check_integer("n_passes", self.n_passes, low=5)
        return self._sample(data, seed, n_passes, may_lengthen=n_passes <= _SHORT_RUN)

    def _sample(self, data: TrainingData, seed: int, n_passes: int, may_lengthen: bool) -> Run:
        subset_size = check_integer("subset_size", self.subset_size)
        n_chains = check_integer("n_chains", self.n_chains, low=2)
        correlation = check_number("cluster_correlation", self.cluster_correlation, high=1)
        *seeds, pilot_seed, effect_seed = task_seeds(seed, n_chains + 2)
        design, latent = self._model(data, subset_size, pilot_seed)
        shared = (design, latent, subset_size, n_passes)
        chains = list(run_tasks(run_chain, seeds, shared=shared, n_jobs=self.n_jobs, label="Sampling"))
        design = replace(design, gap_draws=tuple(draw for chain in chains for draw in chain.gap_draws))

        running = reduce(np.add, (chain.running for chain in chains)) / n_chains
        by_chain = np.array([chain.running[-1] for chain in chains])
        draws = [draw for chain in chains for draw in chain.members]
        clusters, covered = find_clusters(design, running[-1], draws, correlation)
        spreads, probabilities = np.ptp(by_chain, axis=0), np.empty(len(clusters))
        for index, members in enumerate(clusters):
            spreads[members] = 0.0
            spreads[members[0]] = np.ptp(covered[index].reshape(n_chains, -1).mean(axis=1))
            # The frequencies are estimated apart from the draws, and more precisely.
            probabilities[index] = max(covered[index].mean(), running[-1, members[0]])
        if may_lengthen and latent is not None and latent.is_scale_free and (spreads > _DISAGREEMENT).any():
            return self._sample(data, seed, _LENGTHENING * n_passes, may_lengthen=False)

        def keep() -> None:
            merged = merge_clusters(running[-1], clusters, probabilities)
            # The intervals do not follow the threshold, so that a saved model has them for any.
            selected = np.flatnonzero((np.maximum(running[-1], merged) > _THRESHOLD) & (design.widths > 0))
            effects = without_single_score(estimate_effects(design, chains, latent, selected, effect_seed), 1)
            self._last_models_ = [np.union1d(chain.members[-1], design.forced) for chain in chains]
            self.posterior_means_, self.posterior_intervals_ = effects[0], effects[1:]
            self.likelihood_ = design.least_squares_name if latent is None else latent.name
            self.n_gross_cells_ = design.data.n_clipped
            self.unsettled_variables_ = np.flatnonzero(spreads > _DISAGREEMENT)

        return Run(
            design=design,
            running=running,
            steps=checkpoints(n_passes, n_passes // 5),
            errors=by_chain.std(axis=0, ddof=1) / np.sqrt(n_chains),
            clusters=clusters,
            cluster_probabilities=probabilities,
            keep=keep,
        )

    def _warnings(self, design: SelectionDesign) -> Iterator[str]:
        yield from super()._warnings(design)
        outcome = design.data.response.outcome
        if self.likelihood == "normal" and not outcome.may_be_normal:
            yield (
                f"Normal noise does not suit {outcome.description}, and can make a rare variable look "
                "certain. Leave likelihood at 'auto'."
            )
        if names := [design.data.encoding.names[j] for j in self.unsettled_variables_]:
            yield (
                f"The chains disagree on {list_names(names)}, so their frequencies are uncertain. "
                f"Run more than {self.running_steps_[-1]:,} passes."
            )
        sampled = max(np.var(scaled_residuals(design, model)) for model in self._last_models_)
        left = np.var(scaled_residuals(design, np.flatnonzero(self._selected())))
        if left - sampled > max(_SHORTFALL, _RELATIVE_SHORTFALL * left):
            yield (
                f"The selected variables leave {left:.0%} of the response's variance, and the sampled models "
                f"{sampled:.0%}: more variables are needed, but the data do not say which. To predict, lower "
                "the threshold or fit an ensemble."
            )
        limit = max_members(design)
        if 1 < limit < len(design.free) and self.selection_frequencies_[design.free].sum() > limit - 0.5:
            yield (
                f"{design.n_rows} rows allow models of at most {limit} variables, and the chains stayed at "
                "that limit. More variables may matter than these data can single out."
            )
