"""How numbers, counts and amounts are described and judged."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from sparsemble._families.measure import Measure, fact
from sparsemble._families.recalibration import calibration_slope, slope_standard_error
from sparsemble._typing import Floats

if TYPE_CHECKING:
    from sparsemble._families.base import Predicted, Response


def describe_numbers(response: "Response") -> list[Measure]:
    """Return the mean and the standard deviation."""
    mean = float(response.values @ response.shares)
    variance = (response.values - mean) ** 2 @ response.shares * response.size / max(response.size - 1, 1)
    return [
        fact("outcome_mean", "Mean outcome", mean, is_key=True),
        fact("outcome_sd", "Standard deviation of the outcome", np.sqrt(variance)),
    ]


def number_measures(held_out: "Predicted") -> list[Measure]:
    """Return the errors in the response's own units, R^2, the bias and the calibration slope."""
    response, pair = held_out.response, (held_out.response.values, held_out.predictions)
    rmse, mae, r2 = (
        partial(metric, *pair, sample_weight=response.weights)
        for metric in (root_mean_squared_error, mean_absolute_error, r2_score)
    )
    return [
        Measure("rmse", "RMSE", "positive", rmse, "Root mean squared error, in the outcome's units", True),
        Measure("mae", "MAE", "positive", mae, "Mean absolute error"),
        Measure(
            "r2",
            "R²",
            "below one",
            lambda: r2() if np.ptp(response.values) > 0 else np.nan,
            "1 is perfect; below 0 is worse than these rows' mean",
            is_key=True,
        ),
        Measure(
            "bias",
            "Bias",
            "real",
            lambda: (pair[1] - pair[0]) @ response.shares,
            "Mean of predicted less observed",
            is_key=True,
        ),
        slope_measure(response, held_out.scores),
    ]


def slope_measure(response: "Response", scores: Floats) -> Measure:
    """Return the calibration slope, on the scale of the scores."""
    guide = "1 is ideal; below 1, predictions are too extreme"
    compute, error = (
        partial(function, response, scores) for function in (calibration_slope, slope_standard_error)
    )
    return Measure("calibration_slope", "Calibration slope", "real", compute, guide, standard_error=error)
