import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sparsemble._design.imputation import LowRankImputer
from sparsemble._design.low_rank import GapPattern, LowRankModel, leading_axes

# Tall, wide, and large enough on both sides for the randomised decomposition.
SHAPES = [(300, 12), (40, 150), (170, 200)]


def factor_data(rng, n, p, rank=3, noise=0.3):
    loadings = rng.normal(size=(p, rank))
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    X = rng.normal(size=(n, rank)) @ loadings.T + noise * rng.normal(size=(n, p))
    return X, loadings @ loadings.T + noise**2 * np.eye(p)


def with_gaps(rng, X, share):
    return np.where(rng.random(X.shape) < share, np.nan, X)


def conditional(Z, covariance):
    """The textbook conditional means, and the sum of the conditional covariances."""
    filled, total = Z.copy(), np.zeros_like(covariance)
    for row in filled:
        gap = np.isnan(row)
        slopes = np.linalg.solve(covariance[np.ix_(~gap, ~gap)], covariance[np.ix_(~gap, gap)])
        row[gap] = row[~gap] @ slopes
        total[np.ix_(gap, gap)] += covariance[np.ix_(gap, gap)] - covariance[np.ix_(gap, ~gap)] @ slopes
    return filled, total


@pytest.mark.parametrize("rank", [0, 2, 15])
def test_fills_are_the_gaussian_conditional_means(rng, rank):
    model = LowRankModel(rng.normal(size=(20, rank)), rng.uniform(0.1, 2, size=20))
    Z = with_gaps(rng, rng.normal(size=(60, 20)), np.linspace(0, 1, 60)[:, np.newaxis])
    means, covariances = conditional(Z, model.loadings @ model.loadings.T + np.diag(model.noise))
    for uncertainty in (None, np.zeros((20, 20))):
        filled = Z.copy()
        model.fill(filled, GapPattern.of(Z), uncertainty)
        assert_allclose(filled, means, atol=1e-9)
    assert_allclose(uncertainty, covariances, atol=1e-8)


@pytest.mark.parametrize("share", [0.0, 0.2])
@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_new_rows_are_filled_nearly_as_well_as_by_the_true_model(rng, n, p, share):
    X, covariance = factor_data(rng, n + 100, p)
    new = with_gaps(rng, X[n:], 0.2)
    imputer = LowRankImputer.fit(with_gaps(rng, X[:n], share))
    error, least = (np.mean((Z - X[n:]) ** 2) for Z in (imputer.fill(new), conditional(new, covariance)[0]))
    assert error < 1.25 * least


@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_the_rank_follows_the_data(rng, n, p):
    assert LowRankImputer.fit(rng.normal(size=(n, p))).loadings.shape[1] == 0
    assert LowRankImputer.fit(factor_data(rng, n, p, noise=0.5)[0]).loadings.shape[1] in (3, 4)


@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_units_column_order_and_constant_columns_do_not_matter(rng, n, p):
    X = with_gaps(rng, factor_data(rng, n, p)[0], 0.1)
    order, scale, shift = rng.permutation(p), 10 ** rng.uniform(-5, 5, p), rng.normal(size=p)
    other = np.column_stack([np.full(n, 7.0), np.full(n, np.nan), ((X + shift) * scale)[:, order]])
    filled = LowRankImputer.fit(other).fill(other)[:, 2:][:, np.argsort(order)]
    assert_allclose(filled / scale - shift, LowRankImputer.fit(X).fill(X), atol=1e-5)


def test_a_row_is_filled_alike_in_any_batch_and_observed_cells_are_untouched(rng):
    X = with_gaps(rng, factor_data(rng, 40, 60)[0], np.linspace(0, 0.6, 40)[:, np.newaxis])
    before, imputer = X.copy(), LowRankImputer.fit(X)
    filled = imputer.fill(X)
    assert_allclose(np.vstack([imputer.fill(row[np.newaxis]) for row in X]), filled, atol=1e-10)
    assert_allclose(imputer.fill(X, np.array([5, 2])), filled[:, [5, 2]], atol=1e-10)
    assert_array_equal(filled[~np.isnan(X)], X[~np.isnan(X)])
    assert_array_equal(X, before)


def test_gaps_that_depend_on_another_column_do_not_bias_the_mean(rng):
    x = rng.normal(size=2000)
    twin = x + 0.3 * rng.normal(size=2000)
    X = np.column_stack([x, np.where(x > 0.5, np.nan, twin)])
    assert LowRankImputer.fit(X).fill(X)[:, 1].mean() == pytest.approx(twin.mean(), abs=0.05)


@pytest.mark.parametrize("share", [0.0, 0.3, 0.9])
@pytest.mark.parametrize(("n", "p"), [(1, 4), (2, 1), (3, 2), (3, 50), (5, 5), (30, 6), (8, 300)])
def test_degenerate_data_gives_finite_fills(rng, n, p, share):
    copies = np.repeat(rng.normal(size=(n, 1)), p, axis=1)
    for X in (copies, rng.normal(size=(n, p)), (rng.random((n, p)) < 0.1) * 1.0):
        X = with_gaps(rng, X, share)
        filled = LowRankImputer.fit(X).fill(np.vstack([X, np.full(p, np.nan)]))
        assert np.abs(filled).max() < 100


def test_complete_wide_data_is_copied_only_once(rng):
    X = rng.normal(size=(400, 5000))
    X[:, 3] = 0
    LowRankImputer.fit(X[:5, :5])
    tracemalloc.start()
    LowRankImputer.fit(X).fill(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * X.nbytes


@pytest.mark.parametrize("shape", [(30, 400), (400, 30), (100, 120), (200, 300)])
@pytest.mark.parametrize("is_rough", [False, True])
def test_leading_axes_are_the_right_singular_vectors(rng, shape, is_rough):
    Z = rng.normal(size=(shape[0], 3)) * [9, 6, 3] @ rng.normal(size=(3, shape[1])) + rng.normal(size=shape)
    axes, exact = leading_axes(Z, 3, is_rough=is_rough), np.linalg.svd(Z, full_matrices=False)[2][:3]
    np.testing.assert_allclose(np.abs(exact @ axes), np.eye(3), atol=1e-3)
