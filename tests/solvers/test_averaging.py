"""The averages that steady tuning on few rows, each against the same fit without it."""

import numpy as np
import pytest

from sparsemble import BestSplitRegressorCV, BlendedRegressor


def diffuse(seed):
    """Every column has a small effect, of either sign."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(340, 100)) + rng.normal(size=(340, 5)).repeat(20, axis=1)
    coef = rng.normal(size=100)
    return X, X @ coef + (X @ coef).std() * rng.normal(size=340), X @ coef


def correlated(seed):
    """Every column is a noisy measure of the signal."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=340)
    X = np.outer(signal, rng.normal(size=500)) + 1.5 * rng.normal(size=(340, 500))
    return X, signal + 0.7 * rng.normal(size=340), signal


def error_on_new_rows(kind, design):
    errors = []
    for X, y, signal in map(design, range(12)):
        errors.append(np.mean((kind(random_state=0).fit(X[:40], y[:40]).predict(X[40:]) - signal[40:]) ** 2))
    return np.mean(errors)


@pytest.mark.parametrize(
    ("kind", "design", "constant", "off"),
    [
        (BestSplitRegressorCV, diffuse, "best_split.choice._TEMPERATURE", 1e-6),
        (BestSplitRegressorCV, correlated, "best_split.choice._CAUTION", 0.0),
        (BlendedRegressor, diffuse, "blend._CELL_TEMPERATURE", 1e-6),
        (BlendedRegressor, diffuse, "blend._MEMBER_TEMPERATURE", 1e-6),
    ],
)
def test_a_dense_noisy_signal_is_predicted_worse_without_it(kind, design, constant, off, monkeypatch):
    with_it = error_on_new_rows(kind, design)
    monkeypatch.setattr(f"sparsemble._solvers.{constant}", off)
    assert error_on_new_rows(kind, design) > 1.02 * with_it
