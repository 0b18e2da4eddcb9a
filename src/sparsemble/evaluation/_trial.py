"""One method, fitted on some rows and scored on others."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsemble._parallel import ignoring_warnings
from sparsemble._typing import Floats
from sparsemble._validation.held_out import HeldOut
from sparsemble._validation.splits import Split
from sparsemble.evaluation._refit import Sample, refit, scores_of
from sparsemble.exceptions import DataError


@dataclass(frozen=True)
class Trial:
    """What a fit did on its test rows. `variables` is None for a foreign estimator."""

    scores: Floats
    error: float
    model_error: float
    variables: Sequence[str] | None
    seconds: float


def run_trial(estimator: Any, sample: Sample, split: Split, seed: int) -> tuple[Trial, Any]:
    """Fit and tune a copy of the estimator on the training rows alone. Return its trial, and the copy."""
    held_out = HeldOut.of(sample.judged, [split])
    # A grid's far end often fails to converge, and a fold often lacks a level. Neither is news.
    with ignoring_warnings():
        start = time.thread_time()
        model = refit(estimator, sample.take(split[0]), seed)
        seconds = time.thread_time() - start
        if model is None:
            raise DataError("The response is the same in all the training rows. Add more varied data.")
        scores, singles = scores_of(model, sample.take(split[1]))
    if not np.isfinite(scores).all():
        raise ArithmeticError("some predictions are not finite")
    errors, model_error = held_out.errors(scores), np.nan
    if singles is not None and len(singles) > 1:
        model_error = float(held_out.mean(held_out.errors(singles)).mean())
    variables = getattr(model, "used_features_", None)
    return Trial(scores, float(held_out.mean(errors)), model_error, variables, seconds), model
