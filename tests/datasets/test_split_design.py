import numpy as np
import pytest

from sparsemble.datasets import make_split_regression
from sparsemble.exceptions import SettingError


@pytest.mark.parametrize(("scenario", "n_correlated"), [(1, 10), (2, 4)])
def test_a_large_sample_has_the_stated_design(scenario, n_correlated):
    X, y, coef = make_split_regression(
        50, 10, scenario=scenario, correlation=0.6, active_share=0.4, snr=3, n_test=50_000, random_state=0
    )
    covariance = np.zeros((10, 10))
    covariance[:n_correlated, :n_correlated] = 0.6
    np.fill_diagonal(covariance, 1)
    assert X.shape == (50_050, 10)
    assert list(np.flatnonzero(coef)) == [0, 1, 2, 3]
    assert np.cov(X.T) == pytest.approx(covariance, abs=0.03)
    assert coef @ covariance @ coef == pytest.approx(3)
    assert np.var(y - X @ coef) == pytest.approx(1, abs=0.03)


def test_a_fifth_of_the_coefficients_are_negative():
    coef = make_split_regression(2, 10_000, active_share=1, random_state=0)[2]
    assert np.mean(coef < 0) == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(("n_features", "share", "n_active"), [(150, 0.1, 15), (25, 0.1, 3), (10, 0, 0)])
def test_the_active_count_is_rounded_up(n_features, share, n_active):
    assert np.count_nonzero(make_split_regression(5, n_features, active_share=share)[2]) == n_active


def test_the_seed_fixes_the_data():
    first, again, other = (make_split_regression(random_state=seed)[1] for seed in (0, 0, 1))
    assert list(first) == list(again) != list(other)


@pytest.mark.parametrize(
    "setting",
    [{"scenario": 3}, {"correlation": -0.1}, {"snr": np.inf}, {"n_samples": 0}, {"active_share": 2}],
)
def test_impossible_settings_are_refused(setting):
    with pytest.raises(SettingError, match=next(iter(setting))):
        make_split_regression(**setting)
