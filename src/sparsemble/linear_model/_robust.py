"""The step that `robust=True` puts before a best split fit: wrong cells become gaps, and bad rows go."""

from dataclasses import replace
from functools import partial

import numpy as np

from sparsemble._design.outliers import CellScreen, Screening
from sparsemble._design.problem import TrainingData
from sparsemble._settings import check_flag, spelt
from sparsemble._solvers.best_split import tuning
from sparsemble._solvers.best_split.grid import Grid
from sparsemble._solvers.trimming import Pilot, rows_to_keep
from sparsemble._typing import Bools
from sparsemble._validation.splits import make_splits
from sparsemble.exceptions import SettingError
from sparsemble.linear_model._base import EnsembleEstimator

_PILOT_SHRINKAGES = (1e-3, 0.1, 2.0)
# With fewer rows, held-out errors cannot tell an outlier from bad luck.
_LEAST_ROWS = 10


class RobustEstimator(EnsembleEstimator):
    """An ensemble that cleans its training rows first, if `robust` is set."""

    robust: bool = False

    def _clean(self, data: TrainingData) -> tuple[TrainingData, CellScreen | None]:
        if not check_flag("robust", self.robust):
            return data, None
        if data.response.loss.compares_rows:
            raise SettingError(
                f"{spelt('robust')} judges each row by its own error, which in "
                f"{data.response.outcome.description} depends on the other rows. Leave it out."
            )
        rows = data.response.counted
        found = Screening.of(data.X[rows])
        # With no source, the pilot's folds cannot bring the wrong cells back by transforming afresh.
        counted = replace(data, X=data.X[rows], response=data.response.take(rows), source=None)
        complete = counted.filled(found.completed)
        kept = self._rows_to_keep(complete, found)
        places, columns = np.nonzero(found.wrong)
        self.trimmed_rows_, self.unusual_rows_ = rows[~kept], rows[found.unusual & kept]
        self.wrong_cells_ = np.column_stack([rows[places], columns])

        data = data.repaired((rows[places], columns), found.completed[places, columns])
        weights = data.response.weights.copy()
        weights[self.trimmed_rows_] = 0.0
        return replace(data, response=replace(data.response, weights=weights)), found.screen

    def _rows_to_keep(self, data: TrainingData, found: Screening) -> Bools:
        if len(data.X) < _LEAST_ROWS or not data.response.can_learn:
            return np.ones(len(data.X), dtype=bool)
        # Five models that share nothing suit a dense signal, and five that are alike a sparse one.
        largest = min(tuning.largest_size(data, 5), max(tuning.free_rows(data) // 4, 1))
        sizes = tuple(sorted({min(size, largest) for size in (2, 4, 8, 15)}))
        path = partial(tuning.path, search="swap", grid=Grid(5, _PILOT_SHRINKAGES, (1, 5), sizes))
        splits = make_splits(5, data.response, random_state=getattr(self, "random_state", 0))
        pilot = Pilot(data, splits, path, getattr(self, "n_jobs", None))
        return rows_to_keep(pilot, found.remote, found.spoiled)
