"""The one cross-validation loop: transform, impute, scale, fit a path and score it, fold by fold."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.low_rank import GapPattern
from sparsemble._design.matrix import has_gaps
from sparsemble._design.problem import Problem, TrainingData
from sparsemble._parallel import run_tasks
from sparsemble._typing import Floats
from sparsemble._validation.held_out import HeldOut, HeldOutScores
from sparsemble._validation.splits import Split

# Gives one model of the standardised data for each grid point, with a NaN intercept where it cannot.
# It must pickle, to reach the workers of a cluster.
Path = Callable[[Problem], LinearModels]
Result = TypeVar("Result")


class Folds:
    """Fixed splits of the training data, on which any number of paths can be scored."""

    def __init__(self, data: TrainingData, splits: Sequence[Split], n_jobs: int | None = None) -> None:
        self.data = data
        self.splits = splits
        self.n_jobs = n_jobs
        self.held_out = HeldOut.of(data.response, splits)

    @cached_property
    def _gaps(self) -> GapPattern | None:
        return GapPattern.of(self.data.dense) if has_gaps(self.data.X) else None

    @cached_property
    def _fills(self) -> Sequence[Floats | None]:
        """What each fold's own imputer puts in the gaps, kept so that it is learnt once."""
        if self._gaps is None:
            return [None] * len(self.splits)
        shared = (self.data, self._gaps)
        return list(run_tasks(_impute, self.splits, shared=shared, n_jobs=self.n_jobs, label="Filling gaps"))

    def score(self, path: Path) -> HeldOutScores:
        """Fit the path on each fold's training rows, and score that fold's held-out rows."""
        return HeldOutScores(self.held_out, np.concatenate(self.map(partial(_score, path)), axis=-1))

    def map(self, function: Callable[[TrainingData, Split], Result]) -> list[Result]:
        """Call a function on each split, with the data as its training rows would transform and fill it."""
        tasks, shared = list(zip(self.splits, self._fills, strict=True)), (self.data, function)
        return list(run_tasks(_in_fold, tasks, shared=shared, n_jobs=self.n_jobs, label="Tuning"))


def _impute(data: TrainingData, gaps: GapPattern, split: Split) -> Floats:
    data = data.relearnt(split[0])
    imputer = LowRankImputer.fit(data.X[split[0]], data.response.weights[split[0]])
    return imputer.estimates(data.dense, gaps)


def _in_fold(
    data: TrainingData, function: Callable[[TrainingData, Split], Result], task: tuple[Split, Floats | None]
) -> Result:
    split, fills = task
    data = data.relearnt(split[0])
    if fills is not None:
        X = data.dense.copy()
        X.put(np.flatnonzero(np.isnan(X)), fills)
        data = data.filled(X)
    return function(data, split)


def _score(path: Path, data: TrainingData, split: Split) -> Floats:
    train, test = split
    problem = data.standardised(train)
    models = problem.in_original_units(path(problem))
    return models.scores_of_used(data.X[test[:, np.newaxis], models.columns])
