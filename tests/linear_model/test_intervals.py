import numpy as np
import pytest
from screening import ScreeningRegressor

from sparsemble import assess
from sparsemble.datasets import make_split_regression
from sparsemble.exceptions import DataError, SettingError


@pytest.fixture
def model(rng):
    return ScreeningRegressor().fit(rng.standard_normal((20, 3)), rng.standard_normal(20))


def coverage(model, X, y, level):
    lower, upper = model.predict_interval(X, level).T
    return np.mean((lower <= y) & (y <= upper))


@pytest.mark.parametrize(("n", "level", "rank"), [(9, 0.9, 9), (20, 0.9, 19), (99, 0.55, 55), (1, 0.5, 1)])
def test_the_half_width_is_the_conformal_order_statistic(model, rng, n, level, rank):
    residuals = rng.permutation(np.arange(1, n + 1) * rng.choice([-1, 1], n))
    X = rng.standard_normal((4, 3))
    interval = model.calibrate(residuals).predict_interval(X, level)
    np.testing.assert_allclose(interval - model.predict(X)[:, np.newaxis], [[-rank, rank]] * 4)


def test_separate_rows_give_the_level_exactly_even_for_heavy_tails(model, rng):
    shares = []
    for _ in range(300):
        X, y = rng.standard_normal((119, 3)), rng.standard_cauchy(119)
        model.calibrate(y[:19] - model.predict(X[:19]))
        shares.append(coverage(model, X[19:], y[19:], 0.8))
    assert np.mean(shares) == pytest.approx(0.8, abs=0.015)


def test_cross_validated_residuals_come_close_where_training_residuals_fail():
    held_out, training = [], []
    for seed in range(60):
        X, y, _ = make_split_regression(40, 100, n_test=200, random_state=seed)
        model = ScreeningRegressor(size=12).fit(X[:40], y[:40])
        model.calibrate(assess(model, X[:40], y[:40], random_state=seed).residuals)
        held_out.append(coverage(model, X[40:], y[40:], 0.9))
        model.calibrate(y[:40] - model.predict(X[:40]))
        training.append(coverage(model, X[40:], y[40:], 0.9))
    assert 0.89 <= np.mean(held_out) <= 0.95
    assert np.mean(training) < 0.8


def test_a_new_fit_forgets_the_residuals(model):
    model.calibrate(np.ones(30)).fit(np.eye(3), [1, 2, 3])
    with pytest.raises(SettingError, match="no held-out residuals"):
        model.predict_interval(np.eye(3))


def test_refusals(model):
    with pytest.raises(SettingError, match=r"at least 19 held-out residuals.* has 10\..* 0\.909 or less"):
        model.calibrate(np.ones(10)).predict_interval(np.eye(3), 0.95)
    with pytest.raises(SettingError, match="strictly between 0 and 1"):
        model.predict_interval(np.eye(3), 90)
    for residuals in ([1.0, np.nan], [], np.eye(3)):
        with pytest.raises(DataError):
            model.calibrate(residuals)
