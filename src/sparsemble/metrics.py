"""Measures of selection, prediction and diversity."""

import numpy as np
from numpy.typing import ArrayLike

from sparsemble._settings import check_number
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError

__all__ = [
    "mean_model_correlation",
    "mean_model_error",
    "relative_prediction_error",
    "support_precision",
    "support_recall",
]


def support_recall(true_coef: ArrayLike, coef: ArrayLike) -> float:
    """Return the share of the truly active variables that a fit uses.

    Parameters
    ----------
    true_coef, coef : array-like of shape (n_features,)
        Coefficients or masks. Only whether an entry is zero counts.

    Returns
    -------
    float
        NaN if no variable is active.
    """
    truth, fitted = _aligned(true_coef, coef, ndim=1)
    return float(np.mean(fitted[truth != 0] != 0)) if truth.any() else np.nan


def support_precision(true_coef: ArrayLike, coef: ArrayLike) -> float:
    """Return the share of the variables in a fit that are truly active.

    Parameters
    ----------
    true_coef, coef : array-like of shape (n_features,)
        Coefficients or masks. Only whether an entry is zero counts.

    Returns
    -------
    float
        NaN if the fit uses no variable.
    """
    return support_recall(coef, true_coef)


def relative_prediction_error(y: ArrayLike, predictions: ArrayLike, *, noise_variance: float = 1.0) -> float:
    """Return the mean squared error over the noise variance, which is 1 for the true model.

    Parameters
    ----------
    y, predictions : array-like of shape (n_samples,)
        Observed and predicted responses.
    noise_variance : float, default=1.0
        The variance of the noise in `y`.

    Returns
    -------
    float
    """
    observed, predicted = _aligned(y, predictions, ndim=1)
    return mean_model_error(observed, predicted[:, np.newaxis], noise_variance=noise_variance)


def mean_model_error(y: ArrayLike, model_predictions: ArrayLike, *, noise_variance: float = 1.0) -> float:
    """Return the mean, over the single models, of their relative prediction error.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Observed responses.
    model_predictions : array-like of shape (n_samples, n_models)
        What `predict_models` returns.
    noise_variance : float, default=1.0
        The variance of the noise in `y`.

    Returns
    -------
    float
    """
    observed, predicted = _aligned(y, model_predictions, ndim=2)
    error = np.mean((predicted - observed[:, np.newaxis]) ** 2)
    return float(error / check_number("noise_variance", noise_variance, strict=True))


def mean_model_correlation(model_predictions: ArrayLike) -> float:
    """Return the mean correlation between the predictions of two different models.

    Parameters
    ----------
    model_predictions : array-like of shape (n_samples, n_models)
        What `predict_models` returns.

    Returns
    -------
    float
        Models that predict a constant are left out. NaN if fewer than two remain.
    """
    predicted = np.asarray(model_predictions, dtype=np.float64)
    if predicted.ndim != 2:
        raise DataError(f"Predictions have shape {predicted.shape}; give a column for each model.")
    varying = predicted[:, np.ptp(predicted, axis=0) > 0]
    if varying.shape[1] < 2:
        return np.nan
    correlations = np.asarray(np.corrcoef(varying.T))
    return float(correlations[np.triu_indices(len(correlations), k=1)].mean())


def _aligned(vector: ArrayLike, other: ArrayLike, ndim: int) -> tuple[Floats, Floats]:
    first, second = np.asarray(vector, dtype=np.float64), np.asarray(other, dtype=np.float64)
    if first.ndim != 1 or second.ndim != ndim or len(first) != len(second):
        wanted = "a vector of the same length" if ndim == 1 else "a matrix with a row for each entry"
        raise DataError(f"Shapes {first.shape} and {second.shape} do not match; give a vector and {wanted}.")
    return first, second
