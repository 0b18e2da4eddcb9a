import numpy as np
import pytest
from sklearn.metrics import mean_squared_error, precision_score, recall_score

from sparsemble import metrics
from sparsemble.exceptions import DataError


def test_recall_and_precision_match_scikit_learn(rng):
    truth, fitted = rng.normal(size=(2, 50)) * (rng.random((2, 50)) < 0.4)
    assert metrics.support_recall(truth, fitted) == pytest.approx(recall_score(truth != 0, fitted != 0))
    assert metrics.support_precision(truth, fitted) == pytest.approx(precision_score(truth != 0, fitted != 0))
    assert np.isnan(metrics.support_precision(truth, np.zeros(50)))


def test_errors_are_relative_to_the_noise(rng):
    y, predictions = rng.normal(size=20), rng.normal(size=(20, 3))
    each = [mean_squared_error(y, column) / 4 for column in predictions.T]
    assert metrics.relative_prediction_error(y, predictions[:, 0], noise_variance=4) == pytest.approx(each[0])
    assert metrics.mean_model_error(y, predictions, noise_variance=4) == pytest.approx(np.mean(each))


def test_correlation_leaves_out_constant_models(rng):
    x = rng.normal(size=20)
    assert metrics.mean_model_correlation(np.c_[x, 2 * x, -x, np.ones(20)]) == pytest.approx(-1 / 3)
    assert np.isnan(metrics.mean_model_correlation(x[:, None]))


def test_mismatched_shapes_are_refused():
    with pytest.raises(DataError, match="do not match"):
        metrics.relative_prediction_error(np.ones(3), np.ones((3, 1)))
