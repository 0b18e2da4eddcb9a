"""Simulated data with a known truth."""

import numpy as np
from scipy.special import ndtr, ndtri

from sparsemble._settings import check_choice, check_integer, check_number
from sparsemble._typing import Floats, RandomState

__all__ = ["make_sparse_regression", "make_split_regression"]
import math

__all__ = ["make_sparse_regression", "make_split_regression"]


def make_sparse_regression(
    n_samples: int = 200,
    n_features: int = 100,
    *,
    n_active: int = 8,
    correlation: float = 0.0,
    snr: float = 2.0,
    missing: str | None = None,
    missing_rate: float = 0.2,
    random_state: RandomState = None,
) -> tuple[Floats, Floats, Floats]:
    """Simulate a regression with few active variables, and gaps if asked.

    Predictors are standard normal and the response has variance 1. The active variables stand at random
    positions and have equal, positive coefficients. A seed gives the same data whatever the gaps.

    Parameters
    ----------
    n_samples : int, default=200
        The number of rows.
    n_features : int, default=100
        The number of variables.
    n_active : int, default=8
        The number of variables with a coefficient.
    correlation : float, default=0.0
        The correlation between any two variables.
    snr : float, default=2.0
        The variance of the signal over that of the noise. With 0 the response is pure noise.
    missing : {None, "mcar", "mar"}, default=None
        With "mcar" every cell of X is equally likely to be missing. With "mar" the probability is
        ``Phi(b + y)``, so that rows with a large response have more gaps.
    missing_rate : float, default=0.2
        The expected share of missing cells, which sets b.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The variables, with NaN in the gaps.
    y : ndarray of shape (n_samples,)
    coef : ndarray of shape (n_features,)
        The true coefficients.
    """
    shape = check_integer("n_samples", n_samples), check_integer("n_features", n_features)
    check_integer("n_active", n_active, low=0, high=n_features)
    check_number("correlation", correlation, high=1)
    check_number("missing_rate", missing_rate, high=1)
    if missing is not None:
        check_choice("missing", missing, ("mcar", "mar"))
    explained = check_number("snr", snr) / (1 + snr) if n_active else 0.0
    rng = np.random.default_rng(random_state)

    X = np.sqrt(1 - correlation) * rng.standard_normal(shape)
    X += np.sqrt(correlation) * rng.standard_normal((n_samples, 1))
    coef = np.zeros(n_features)
    if n_active:
        variance_of_sum = n_active * (1 + correlation * (n_active - 1))
        coef[rng.choice(n_features, n_active, replace=False)] = np.sqrt(explained / variance_of_sum)
    y = X @ coef + np.sqrt(1 - explained) * rng.standard_normal(n_samples)

    if missing is not None:
        # For a standard normal y, the mean of Phi(b + y) is Phi(b / sqrt(2)).
        by_row = ndtr(np.sqrt(2) * ndtri(missing_rate) + y[:, np.newaxis])
        X[rng.random(shape) < (by_row if missing == "mar" else missing_rate)] = np.nan
    return X, y, coef


def make_split_regression(
    n_samples: int = 50,
    n_features: int = 500,
    *,
    scenario: int = 2,
    correlation: float = 0.5,
    active_share: float = 0.1,
    snr: float = 3.0,
    n_test: int = 0,
    random_state: RandomState = None,
) -> tuple[Floats, Floats, Floats]:
    """Simulate a regression with many correlated active variables.

    Predictors are standard normal and the noise has variance 1, so that a mean squared error is already
    relative to the noise. Before they are scaled to `snr`, the active coefficients have size
    ``5 log(n) / sqrt(n) + |N(0, 1)|``, and are negative with probability 0.2.

    Parameters
    ----------
    n_samples : int, default=50
        The number n of training rows.
    n_features : int, default=500
        The number of variables.
    scenario : {1, 2}, default=2
        In scenario 1 all variables are correlated; in scenario 2 only the active ones.
    correlation : float, default=0.5
        The correlation between any two correlated variables.
    active_share : float, default=0.1
        The share of variables with a coefficient, rounded up. They come first.
    snr : float, default=3.0
        The variance of the signal over that of the noise.
    n_test : int, default=0
        Further rows from the same model, placed after the training rows.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    X : ndarray of shape (n_samples + n_test, n_features)
    y : ndarray of shape (n_samples + n_test,)
    coef : ndarray of shape (n_features,)
        The true coefficients.
    """
    n_rows = check_integer("n_samples", n_samples) + check_integer("n_test", n_test, low=0)
    check_integer("n_features", n_features)
    check_integer("scenario", scenario, high=2)
    check_number("correlation", correlation, high=1)
    check_number("snr", snr)
    # Rounding first keeps 0.1 * 150 from becoming 16.
    n_active = math.ceil(round(n_features * check_number("active_share", active_share, high=1), 9))
    rng = np.random.default_rng(random_state)

    coef = np.zeros(n_features)
    if n_active:
        sizes = 5 * np.log(n_samples) / np.sqrt(n_samples) + np.abs(rng.standard_normal(n_active))
        coef[:n_active] = sizes * rng.choice([-1, 1], n_active, p=[0.2, 0.8])
        coef *= np.sqrt(snr / ((1 - correlation) * coef @ coef + correlation * coef.sum() ** 2))

    X = rng.standard_normal((n_rows, n_features))
    correlated = X if scenario == 1 else X[:, :n_active]
    correlated *= np.sqrt(1 - correlation)
    correlated += np.sqrt(correlation) * rng.standard_normal((n_rows, 1))
    return X, X @ coef + rng.standard_normal(n_rows), coef
