"""A minimal ensemble, for tests of what surrounds a fit that need hundreds of fits."""

import numpy as np

from sparsemble._design.ensemble import LinearEnsemble, LinearModels
from sparsemble.linear_model._tasks import EnsembleRegressor


class ScreeningRegressor(EnsembleRegressor):
    """Least squares on the variables most correlated with the response."""

    n_models = 1
    fit_intercept = True

    def __init__(self, *, size=2, always_include=None):
        self.size = size
        self.always_include = always_include

    def _solve(self, problem):
        X, y = problem.least_squares
        columns = np.union1d(np.argsort(-np.abs(y @ X))[: self.size], problem.forced)
        coefs = np.linalg.lstsq(X[:, columns], y)[0]
        return LinearEnsemble.equally_weighted(LinearModels.from_dense(coefs[np.newaxis], 0.0, columns))
