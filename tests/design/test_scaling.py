import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from sparsemble._design.scaling import standardise
from sparsemble._kernels.columns import standardise_rows


def test_chosen_rows_with_gaps_match_scikit_learn(rng):
    X = rng.normal(5, 3, size=(30, 7))
    X[rng.random(X.shape) < 0.2] = np.nan
    rows = rng.integers(30, size=20)
    Z, scaling = standardise(X, rows)
    peer = StandardScaler().fit(X[rows])
    np.testing.assert_allclose(Z, peer.transform(X[rows]), atol=1e-12)
    np.testing.assert_allclose(scaling.apply(X), peer.transform(X), atol=1e-12)


def test_without_centring_the_mean_square_is_one(rng):
    X = np.c_[rng.normal(5, size=10), np.full(10, 2.0)]
    Z, scaling = standardise(X, centre=False)
    np.testing.assert_allclose(Z, X / np.sqrt((X**2).mean(axis=0)))
    assert not scaling.mean.any()


@pytest.mark.parametrize("level", [0.0, 0.1, 1e9 / 3, np.nan])
def test_constant_and_empty_columns_become_zeros(level):
    X = np.full((1001, 1), level)
    X[0] = np.nan
    Z, scaling = standardise(X)
    assert not Z.any()
    assert (scaling.scale[0], scaling.inverse_scale[0]) == (0, 0)


@pytest.mark.parametrize(("shift", "factor"), [(1e9, 1), (0, 1e-100), (0, 1e100)])
def test_extreme_units_lose_no_accuracy(shift, factor, rng):
    X = rng.integers(10, size=(64, 3)).astype(float)
    np.testing.assert_allclose(standardise(shift + factor * X)[0], standardise(X)[0], atol=1e-12)


def test_every_kind_of_array_uses_one_compiled_kernel_and_is_left_alone(rng):
    X = rng.integers(10, size=(8, 4)).astype(float)
    for variant in (X, np.asfortranarray(X), X.astype(np.float32), X.astype(int), np.repeat(X, 2, 1)[:, ::2]):
        np.testing.assert_array_equal(standardise(variant)[0], standardise(X)[0])
        assert variant.flags.writeable
    assert len(standardise_rows.signatures) == 1
