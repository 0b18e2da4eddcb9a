"""One method, fitted on some rows and scored on others."""

import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsemble._estimator.base import TableEstimator
from sparsemble._typing import Floats, Ints
from sparsemble._validation.folds import Split
from sparsemble.evaluation._assess import row_errors
from sparsemble.evaluation._refit import Sample, refit
from sparsemble.exceptions import DataError


@dataclass(frozen=True)
class Trial:
    """What a fit did on its test rows. `variables` is None for a foreign estimator."""

    errors: Floats
    model_error: float
    variables: Ints | None
    seconds: float


def run_trial(estimator: Any, sample: Sample, split: Split, seed: int) -> tuple[Trial, Any]:
    """Fit and tune a copy of the estimator on the training rows alone. Return its trial, and the copy."""
    (train, test), binary = split, sample.classes is not None
    X, y = sample.take(test), sample.y[test]
    # A grid's far end often fails to converge, and a fold often lacks a level. Neither is news.
    with warnings.catch_warnings(action="ignore"):
        start = time.thread_time()
        model = refit(estimator, sample, train, seed)
        seconds = time.thread_time() - start
        if model is None:
            raise DataError("The response is the same in all the training rows. Add more varied data.")
        predictions = model.predict_proba(X)[:, 1] if binary else np.ravel(model.predict(X))
        by_model = model.predict_models(X) if hasattr(model, "predict_models") else None
    if not np.isfinite(predictions).all():
        raise ArithmeticError("some predictions are not finite")
    model_error = np.nan
    if by_model is not None and by_model.shape[1] > 1:
        model_error = float(row_errors(y[:, np.newaxis], by_model, binary=binary).mean())
    variables = model._used_variables() if isinstance(model, TableEstimator) else None
    errors = row_errors(y, predictions.astype(np.float64), binary=binary)
    return Trial(errors, model_error, variables, seconds), model
