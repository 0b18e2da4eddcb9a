import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from sparsemble._outcomes import read_response
from sparsemble._solvers.newton import newton_fit


@pytest.fixture
def designs(rng):
    """Three fits of an intercept and four columns on 50 rows."""
    return np.concatenate([np.ones((3, 1, 50)), rng.normal(size=(3, 4, 50))], axis=1)


PENALTIES = np.array([0, 0.1, 0.1, 0.1, 0.1])


def fit(designs, y, penalties, start=None):
    members = np.arange(designs[..., 0].size).reshape(designs.shape[:2])
    return newton_fit(np.vstack(designs), members, read_response(y, len(y)).loss, penalties, start)


def test_squared_loss_is_ridge_regression(designs, rng):
    y = rng.normal(size=50)
    for design, coefs in zip(designs, fit(designs, y, PENALTIES)[:, 0], strict=True):
        peer = Ridge(alpha=0.1 * 50).fit(design[1:].T, y)
        assert coefs == pytest.approx([peer.intercept_, *peer.coef_], abs=1e-7)


@pytest.mark.parametrize("start", [None, np.full((3, 1, 5), 8.0)], ids=["cold", "far off"])
def test_logistic_loss_is_logistic_regression(designs, start, rng):
    y = (designs[0, 1] + rng.normal(size=50) > 0).astype(float)
    for design, coefs in zip(designs, fit(designs, y, PENALTIES, start)[:, 0], strict=True):
        peer = LogisticRegression(C=1 / (0.1 * 50), tol=1e-10).fit(design[1:].T, y)
        assert coefs == pytest.approx([*peer.intercept_, *peer.coef_[0]], abs=1e-6)


def test_separable_and_collinear_data_stay_finite_and_padding_stays_zero(rng):
    x = rng.normal(size=20)
    design = np.array([np.ones(20), x, x, np.zeros(20)])
    [[coefs]] = fit(design[np.newaxis], x > 0, 0.0)
    assert np.isfinite(coefs).all()
    assert list(coefs @ design > 0) == list(x > 0)
    assert coefs[1] == pytest.approx(coefs[2])
    assert coefs[3] == 0


def test_several_classes_are_multinomial_logistic_regression(designs, rng):
    y = np.array(list("abc"))[np.argmax(2 * designs[0, 1:4] + rng.gumbel(size=(3, 50)), axis=0)]
    for design, coefs in zip(designs, fit(designs, y, PENALTIES / 100), strict=True):
        peer = LogisticRegression(C=1 / (0.001 * 50), tol=1e-12, solver="newton-cg").fit(design[1:].T, y)
        np.testing.assert_allclose(coefs, np.column_stack([peer.intercept_, peer.coef_]), atol=1e-4)
