import numpy as np
import pytest
from scipy.stats import norm

from sparsemble.datasets import make_sparse_regression
from sparsemble.exceptions import SettingError


def test_a_large_sample_has_the_stated_design():
    X, y, coef = make_sparse_regression(50_000, 10, n_active=4, correlation=0.4, snr=4, random_state=0)
    assert np.count_nonzero(coef) == 4
    assert np.cov(X.T) == pytest.approx(0.4 + 0.6 * np.eye(10), abs=0.03)
    assert [np.var(y), np.var(y - X @ coef)] == pytest.approx([1, 0.2], rel=0.03)


@pytest.mark.parametrize(("missing", "share_at_one"), [("mcar", 0.2), ("mar", norm.cdf(1 - 1.19))])
def test_gaps_have_the_stated_rate_and_mechanism(missing, share_at_one):
    complete = make_sparse_regression(20_000, 10, random_state=0)[0]
    X, y, _ = make_sparse_regression(20_000, 10, missing=missing, random_state=0)
    gaps = np.isnan(X)
    assert gaps.mean() == pytest.approx(0.2, abs=0.01)
    assert gaps[np.abs(y - 1) < 0.1].mean() == pytest.approx(share_at_one, abs=0.02)
    np.testing.assert_array_equal(X[~gaps], complete[~gaps])


@pytest.mark.parametrize(
    "setting", [{"n_active": 101}, {"missing": "mnar"}, {"snr": -1}, {"missing_rate": 2}]
)
def test_impossible_settings_are_named(setting):
    with pytest.raises(SettingError, match=next(iter(setting))):
        make_sparse_regression(**setting)
