import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from sparsemble._families.loss import LogisticLoss, SquaredLoss
from sparsemble._solvers.newton import newton_fit


@pytest.fixture
def designs(rng):
    """Three fits of an intercept and four columns on 50 rows."""
    return np.concatenate([np.ones((3, 1, 50)), rng.normal(size=(3, 4, 50))], axis=1)


PENALTIES = np.array([0, 0.1, 0.1, 0.1, 0.1])


def test_squared_loss_is_ridge_regression(designs, rng):
    y = rng.normal(size=50)
    for design, coefs in zip(designs, newton_fit(designs, y, SquaredLoss(), PENALTIES), strict=True):
        peer = Ridge(alpha=0.1 * 50).fit(design[1:].T, y)
        assert coefs == pytest.approx([peer.intercept_, *peer.coef_], abs=1e-7)


@pytest.mark.parametrize("start", [None, np.full((3, 5), 8.0)], ids=["cold", "far off"])
def test_logistic_loss_is_logistic_regression(designs, start, rng):
    y = (designs[0, 1] + rng.normal(size=50) > 0).astype(float)
    for design, coefs in zip(designs, newton_fit(designs, y, LogisticLoss(), PENALTIES, start), strict=True):
        peer = LogisticRegression(C=1 / (0.1 * 50), tol=1e-10).fit(design[1:].T, y)
        assert coefs == pytest.approx([*peer.intercept_, *peer.coef_[0]], abs=1e-6)


def test_separable_and_collinear_data_stay_finite_and_padding_stays_zero(rng):
    x = rng.normal(size=20)
    design = np.array([np.ones(20), x, x, np.zeros(20)])
    [coefs] = newton_fit(design[np.newaxis], (x > 0).astype(float), LogisticLoss(), np.zeros(4))
    assert np.isfinite(coefs).all()
    assert list(coefs @ design > 0) == list(x > 0)
    assert coefs[1] == pytest.approx(coefs[2])
    assert coefs[3] == 0
