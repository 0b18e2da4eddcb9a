"""Conditioned subset selection."""

import warnings
from typing import Any

import numpy as np

from sparsemble._parallel import run_tasks, task_seeds
from sparsemble._settings import check_integer, check_number, list_names
from sparsemble._solvers.selection.chains import checkpoints, max_members, run_chain
from sparsemble._solvers.selection.clusters import find_clusters
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._typing import Floats, Ints, RandomState, Splitter
from sparsemble.exceptions import SparsembleWarning
from sparsemble.selection._frequencies import Frequencies, FrequencySelector

# Chains disagree on a variable when its frequencies in them are further apart than this.
_DISAGREEMENT = 0.5


class ConditionedSubsetSelector(FrequencySelector):
    """Select variables by judging random subsets beside the variables selected so far.

    A variable that only stands in for a correlated one then gains nothing. On complete data this is a
    spike-and-slab Gibbs sampler, and a frequency is a posterior inclusion probability. There is no
    frequentist guarantee on false selections.

    Parameters
    ----------
    subset_size : int, default=10
        The number of variables whose gaps are imputed together, beside the selected ones. It has no
        effect on complete data.
    n_passes : int, default=200
        The passes of each chain over all the variables. The first fifth are not counted.
    n_chains : int, default=4
        The number of independent chains, at least 2. Their spread gives the Monte Carlo error.
    threshold : float or "cv", default=0.4
        A variable is selected if its frequency is above this, and so is the most frequent member of a
        cluster whose probability is. A number can be changed after `fit`. "cv" chooses it by the
        cross-validated error of prediction.
    cluster_correlation : float, default=0.9
        The least absolute correlation between a cluster's leading variable and its other members.
    always_include : sequence of str or int, optional
        Variables that are in every model, by name or position. Their frequency is 1.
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
    unsettled_variables_ : ndarray
        The positions of variables on which the chains disagree. A cluster counts as one.
    threshold_ : float
        The threshold in use.
    running_frequencies_ : ndarray of shape (n_checkpoints, n_traced)
        The frequencies of `running_variables_`, the 100 most frequent, after `running_steps_` passes.
    missing_shares_ : ndarray of shape (n_features,)
        The share of each variable's cells that are missing.
    coef_, intercept_, coef_names_, used_features_
        The linear model of the selected variables, pooled over imputations, in original units.
    cv_results_, best_index_
        The error of each threshold and the chosen one, if `threshold` is "cv".
    classes_ : ndarray of shape (2,)
        The values of the response, if it has only two.

    Examples
    --------
    >>> from sparsemble import ConditionedSubsetSelector
    >>> from sparsemble.datasets import make_sparse_regression
    >>> X, y, coef = make_sparse_regression(n_active=3, missing="mcar", random_state=0)
    >>> selector = ConditionedSubsetSelector(random_state=0).fit(X, y)
    >>> bool(selector.get_support()[coef != 0].all())
    True
    """

    unsettled_variables_: Ints

    def __init__(
        self,
        *,
        subset_size: int = 10,
        n_passes: int = 200,
        n_chains: int = 4,
        threshold: float | str = 0.4,
        cluster_correlation: float = 0.9,
        always_include: Any = None,
        cv: Splitter = 5,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.subset_size = subset_size
        self.n_passes = n_passes
        self.n_chains = n_chains
        self.threshold = threshold
        self.cluster_correlation = cluster_correlation
        self.always_include = always_include
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def expected_false_selections_(self) -> float:
        """How many of the selected variables are expected not to matter, if the model and its prior hold."""
        support = self.get_support()
        return float(np.sum(1 - self.selection_frequencies_[support]))

    def _measure(self, design: SelectionDesign, y: Floats, seed: int) -> Frequencies:
        subset_size = check_integer("subset_size", self.subset_size)
        n_passes = check_integer("n_passes", self.n_passes, low=5)
        n_chains = check_integer("n_chains", self.n_chains, low=2)
        correlation = check_number("cluster_correlation", self.cluster_correlation, high=1)
        seeds, shared = task_seeds(seed, n_chains), (design, subset_size, n_passes)
        chains = list(run_tasks(run_chain, seeds, shared=shared, n_jobs=self.n_jobs, label="Sampling"))

        running = np.mean([chain.running for chain in chains], axis=0)
        by_chain = np.array([chain.running[-1] for chain in chains])
        draws = [draw for chain in chains for draw in chain.draws]
        clusters, covered = find_clusters(design, running[-1], draws, correlation)
        spreads, probabilities = np.ptp(by_chain, axis=0), np.empty(len(clusters))
        for index, members in enumerate(clusters):
            spreads[members] = 0.0
            spreads[members[0]] = np.ptp(covered[index].reshape(n_chains, -1).mean(axis=1))
            # The frequencies are estimated apart from the draws, and more precisely.
            probabilities[index] = max(covered[index].mean(), running[-1, members[0]])
        return Frequencies(
            running=running,
            steps=checkpoints(n_passes),
            errors=by_chain.std(axis=0, ddof=1) / np.sqrt(n_chains),
            clusters=clusters,
            cluster_probabilities=probabilities,
            results={"unsettled_variables_": np.flatnonzero(spreads > _DISAGREEMENT)},
        )

    def _warn(self, design: SelectionDesign) -> None:
        if names := [self._recipe.names[j] for j in self.unsettled_variables_]:
            warnings.warn(
                f"The chains disagree on {list_names(names)}, so their frequencies are uncertain. "
                f"Run more than {self.n_passes} passes.",
                SparsembleWarning,
                stacklevel=3,
            )
        limit = max_members(design)
        if 1 < limit < len(design.free) and self.selection_frequencies_[design.free].sum() > limit - 0.5:
            warnings.warn(
                f"{design.n_rows} rows allow models of at most {limit} variables, and the chains stayed at "
                "that limit. More variables may matter than these data can single out.",
                SparsembleWarning,
                stacklevel=3,
            )
