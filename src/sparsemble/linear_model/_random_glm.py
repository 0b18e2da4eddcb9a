"""Random GLM: a bagged ensemble of forward-selected models."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from sparsemble._design.ensemble import LinearEnsemble
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._parallel import run_tasks, task_seeds
from sparsemble._settings import check_integer
from sparsemble._solvers.forward import fit_bag, gather, out_of_bag_scores
from sparsemble._typing import RandomState
from sparsemble.linear_model._base import EnsembleEstimator
from sparsemble.linear_model._tasks import EnsembleClassifier, EnsembleRegressor


@dataclass(kw_only=True, eq=False, repr=False)
class _RandomGLM(EnsembleEstimator):
    n_models: int = 100
    subset_size: int | None = None
    n_candidates: int = 50
    fit_intercept: bool = True
    always_include: ArrayLike | None = None
    transforms: str | Sequence[str] | None = None
    gaps: str | Sequence[str] = "auto"
    treatment: str | int | None = None
    n_jobs: int | None = None
    random_state: RandomState = None

    def _tune(self, data: TrainingData) -> None:
        if self.subset_size is not None:
            check_integer("subset_size", self.subset_size)
        check_integer("n_candidates", self.n_candidates)
        self._response = data.response
        self._units = pd.factorize(data.response.units[data.response.counted])[0]

    def _solve(self, problem: Problem) -> LinearEnsemble:
        shared = (problem, self._units, self.subset_size, self.n_candidates)
        seeds = task_seeds(self.random_state, self.n_models)
        bags = list(run_tasks(fit_bag, seeds, shared=shared, n_jobs=self.n_jobs, label="Bagging"))
        models = gather(bags)
        scores = problem.score_shift + problem.score_scale * out_of_bag_scores(problem.dense, models, bags)
        self.oob_prediction_ = np.full(len(self._response), np.nan)
        self.oob_prediction_[self._response.counted] = self._response.outcome.predict(scores)
        return LinearEnsemble.equally_weighted(models)


class RandomGLMRegressor(EnsembleRegressor, _RandomGLM):
    """The average of many forward-selected models, each on a bootstrap sample and random variables.

    A bag resamples the rows (whole `groups`, if given), draws `subset_size` columns, keeps the
    `n_candidates` most correlated with the response, and adds them while AIC falls.

    Parameters
    ----------
    n_models : int, default=100
        The number of bags.
    subset_size : int, default=None
        How many of the p columns a bag draws. None is all of them up to 10, p (1.0276 - 0.00276 p) up
        to 300, and p / 5 beyond.
    n_candidates : int, default=50
        How many columns go on to forward selection.
    fit_intercept : bool, default=True
        Whether to centre the data and fit an intercept.
    always_include : sequence of str or int, default=None
        Variables that every model holds.
    n_jobs : int, default=None
        The number of bags to fit at once; -1 for every core.
    random_state : int, Generator, RandomState or None, default=None
        The seed of the bags.

    Attributes
    ----------
    coef_, intercept_
        The averaged model, in original units.
    model_coefs_, model_intercepts_
        The single models.
    feature_counts_ : ndarray
        The number of bags that use each column: the method's measure of importance.
    oob_prediction_ : ndarray of shape (n_samples,)
        Each training row's prediction from the bags that left it out; NaN if none did.
    """


@dataclass(kw_only=True, eq=False, repr=False)
class RandomGLMClassifier(EnsembleClassifier, _RandomGLM):
    """`RandomGLMRegressor` for two labels, with logistic models averaged on the logit scale.

    Each step tries the candidate with the best score test. A standard normal prior on the standardised
    coefficients keeps separable bags finite.

    Parameters
    ----------
    n_models, subset_size, n_candidates, fit_intercept, always_include, n_jobs, random_state
        As in `RandomGLMRegressor`.
    positive : label, default=None
        Which of two classes the coefficients, the summary and the reports describe. None is ``classes_[1]``.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels.
    oob_prediction_ : ndarray of shape (n_samples,)
        Each training row's probability of the `positive` class from the bags that left it out; NaN
        if none did.
    coef_, intercept_, model_coefs_, model_intercepts_, feature_counts_
        As in `RandomGLMRegressor`.
    """

    positive: Hashable = None
    family = "binomial"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
