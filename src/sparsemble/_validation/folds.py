"""The one cross-validation loop: impute, scale, fit a path and score it, fold by fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._families.loss import Loss
from sparsemble._parallel import run_tasks
from sparsemble._typing import Floats, Ints

# Gives one model of the standardised data for each grid cell, with a NaN intercept where it cannot.
# It must pickle, to reach the workers of a cluster.
Path = Callable[[Problem], LinearModels]
Split = tuple[Ints, Ints]


@dataclass(frozen=True)
class HeldOutScores:
    """The scores that each cell of a path gives the held-out rows, with the folds stacked in order."""

    scores: Floats
    y: Floats
    fold_sizes: Ints
    loss: Loss

    @cached_property
    def errors(self) -> Floats:
        """The held-out rows x cells matrix of errors."""
        return self.loss.error(self.y[:, np.newaxis], self.scores)

    @property
    def mean_errors(self) -> Floats:
        """Each cell's mean error. It is infinite if any fold could not fit the cell."""
        means = self.errors.mean(axis=0)
        return np.where(np.isnan(means), np.inf, means)

    @property
    def standard_errors(self) -> Floats:
        """The standard error of each cell's mean, were the rows independent."""
        return self.errors.std(axis=0) / np.sqrt(max(len(self.y) - 1, 1))


class Folds:
    """Fixed splits of the training data, on which any number of paths can be scored."""

    def __init__(self, data: TrainingData, splits: Sequence[Split], n_jobs: int | None = None) -> None:
        self.data = data
        self.splits = splits
        self.n_jobs = n_jobs

    @cached_property
    def _fills(self) -> Sequence[Floats | None]:
        """What each fold's own imputer puts in the gaps, kept so that it is learnt once."""
        if not np.isnan(self.data.X.sum()):
            return [None] * len(self.splits)
        shared = (self.data.X,)
        return list(run_tasks(_impute, self.splits, shared=shared, n_jobs=self.n_jobs, label="Filling gaps"))

    def score(self, path: Path) -> HeldOutScores:
        """Fit the path on each fold's training rows, and score that fold's held-out rows."""
        tasks = list(zip(self.splits, self._fills, strict=True))
        scores = run_tasks(_score, tasks, shared=(self.data, path), n_jobs=self.n_jobs, label="Tuning")
        held_out = [test for _, test in self.splits]
        sizes = np.array([len(test) for test in held_out])
        y = self.data.y[np.concatenate(held_out)]
        return HeldOutScores(np.vstack(list(scores)), y, sizes, self.data.loss)


def _impute(X: Floats, split: Split) -> Floats:
    return LowRankImputer.fit(X[split[0]]).fill(X)[np.isnan(X)]


def _score(data: TrainingData, path: Path, task: tuple[Split, Floats | None]) -> Floats:
    (train, test), fills = task
    if fills is not None:
        X = data.X.copy()
        X[np.isnan(X)] = fills
        data = replace(data, X=X)
    problem = data.standardised(train)
    models = problem.in_original_units(path(problem))
    return data.X[np.ix_(test, models.columns)] @ models.coefs.T + models.intercepts
