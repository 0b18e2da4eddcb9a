"""Sparse and narrow tables give the dense result, and are not copied."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sparsemble import (
    BestSplitClassifierCV,
    BestSplitRegressor,
    BestSplitRegressorCV,
    BestSplitSurvivalCV,
    check_table,
)
from sparsemble._design.matrix import CompactMatrix, refilled
from sparsemble._design.scaling import standardise
from sparsemble._estimator import compact
from sparsemble.exceptions import DataError, SparsembleWarning


def counts(rng, n, p, share=0.2):
    X = rng.integers(1, 100, size=(n, p), dtype=np.int8) * (rng.random((n, p), dtype=np.float32) < share)
    X[:, 5], X[:, 6] = 0, 7
    return X, (X[:, :3] @ [1.0, -1, 1]) / 30 + rng.normal(size=n)


def as_frame(X):
    return pd.DataFrame(X).astype(pd.SparseDtype(float, 0))


@pytest.fixture
def any_size(monkeypatch):
    monkeypatch.setattr(compact, "_LEAST_CELLS", 0)


@pytest.mark.parametrize("store", [sparse.csc_array, np.ascontiguousarray, np.asfortranarray])
def test_products_and_blocks_are_those_of_the_dense_matrix(rng, store):
    X, weights = counts(rng, 150, 600)[0].astype(np.float32), rng.uniform(0.5, 2, 150)
    X[:, 7] += 1e6
    X[rng.random(X.shape) < 0.05] = np.nan
    rows = rng.integers(150, size=120)
    means = np.ma.average(np.ma.masked_invalid(X[rows].astype(float)), axis=0, weights=weights[rows]).data
    dense, expected = standardise(np.where(np.isnan(X), means, X), rows, weights)
    matrix, found = standardise(refilled(CompactMatrix.of(store(X), True), rows, weights), rows, weights)
    left, right = rng.normal(size=(3, 120)), rng.normal(size=(600, 2))
    assert_allclose(found.scale, expected.scale, rtol=1e-9)
    assert_allclose(matrix[:, :], dense, atol=1e-8)
    assert_allclose(left @ matrix, left @ dense, atol=1e-7)
    assert_allclose(matrix @ right, dense @ right, atol=1e-7)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    ("store", "n", "estimator"),
    [
        (sparse.csr_matrix, 60, BestSplitRegressorCV(random_state=0)),
        (sparse.coo_array, 170, BestSplitRegressor(always_include=[4, 6], fit_intercept=False)),
        (np.asarray, 170, BestSplitRegressorCV(random_state=0, always_include=[4])),
        (np.float32, 60, BestSplitClassifierCV(random_state=0, shrinkage=0.3)),
        (as_frame, 60, BestSplitSurvivalCV(random_state=0, shrinkage=0.3, model_size=3)),
    ],
)
def test_the_fit_and_its_predictions_are_the_dense_ones(rng, store, n, estimator):
    X, y = counts(rng, n, 400)
    X[:, 9] = X[:, 0] + rng.integers(3, size=n)
    y = {
        BestSplitClassifierCV: y > np.median(y),
        BestSplitSurvivalCV: pd.DataFrame({"event": np.arange(n) % 4 > 0, "time": np.exp(-y)}),
    }.get(type(estimator), y)
    weights, new = rng.integers(3, size=n), np.where(rng.random(X.shape) < 0.05, np.nan, X)
    coefs = estimator.fit(X.astype(float), y, sample_weight=weights).coef_
    complete, gappy = estimator.predict(X.astype(float)), estimator.predict(new)
    estimator.fit(store(X), y, sample_weight=weights)
    assert_allclose(estimator.coef_, coefs, atol=1e-8)
    assert_allclose(estimator.predict(store(X)), complete, atol=1e-6)
    assert_allclose(estimator.predict(sparse.csr_array(new)), gappy, atol=1e-4)


@pytest.mark.parametrize("store", ["sparse", "mapped"])
def test_no_float64_copy_is_made(rng, tmp_path, store):
    X, y = counts(rng, 1000, 10_000, share=0.02)
    np.save(tmp_path / "X.npy", X)
    stored = sparse.csr_array(X) if store == "sparse" else np.load(tmp_path / "X.npy", mmap_mode="r")
    model = BestSplitRegressorCV(model_size=3, shrinkage=0.1, cv=2, random_state=0).fit(X[:50, :500], y[:50])
    tracemalloc.start()
    model.fit(stored, y).predict(stored)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.size
    assert {"x0", "x1", "x2"} <= set(model.used_features_)


@pytest.mark.usefixtures("any_size")
def test_gaps_are_imputed_while_a_copy_is_small_and_then_take_the_mean(rng, monkeypatch):
    X, y = counts(rng, 60, 40)
    X = np.where(rng.random(X.shape) < 0.1, np.nan, X).astype(np.float32)
    model, wide = BestSplitRegressor(), X.astype(float)
    assert_allclose(model.fit(X, y).coef_, model.fit(wide, y).coef_)
    expected = model.fit(np.where(np.isnan(X), np.nanmean(wide, axis=0), X), y).coef_
    monkeypatch.setattr(compact, "_MOST_CELLS_TO_IMPUTE", 0)
    with pytest.warns(SparsembleWarning, match="column's mean"):
        assert_allclose(model.fit(X, y).coef_, expected, atol=1e-9)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("store", [sparse.csr_array, np.float32])
def test_an_infinite_cell_is_named(rng, store):
    X, y = counts(rng, 30, 20)
    model, X = BestSplitRegressor().fit(X, y), X.astype(float)
    X[3, 1] = np.inf
    for use in (model.predict, lambda X: BestSplitRegressor().fit(X, y)):
        with pytest.raises(DataError, match=r"'x1' is infinite.*row 4"):
            use(store(X))


def test_a_method_that_would_make_a_large_matrix_dense_says_which_would_not():
    with pytest.raises(DataError, match="best split estimators keep it sparse"):
        BestSplitRegressor(robust=True).fit(sparse.eye_array(20_000), np.arange(20_000.0))


def test_a_sparse_frame_with_a_dense_covariate_is_never_made_dense(rng):
    matrix = sparse.random(8000, 1000, density=0.01, random_state=0, format="csc")
    X = pd.DataFrame({f"g{j}": pd.arrays.SparseArray.from_spmatrix(matrix[:, [j]]) for j in range(1000)})
    X = X.assign(age=rng.normal(size=8000))
    y = X["age"] + 9 * matrix[:, [3]].toarray()[:, 0]
    model = BestSplitRegressor(n_models=1, model_size=2).fit(X, y)
    tracemalloc.start()
    predictions = model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(predictions, y, atol=1e-6)
    assert peak < 2 * X.size


@pytest.mark.usefixtures("any_size")
def test_new_rows_stay_compact_with_their_columns_in_another_order_or_lacking(rng, monkeypatch):
    monkeypatch.setattr(compact, "BLOCK_CELLS", 20_000)
    G = rng.binomial(2, 0.3, (4000, 500)).astype(np.int8)
    y = G[:, 0] - G[:, 1] + rng.normal(size=len(G))
    model = BestSplitRegressor(n_models=1, model_size=2).fit(pd.DataFrame(G).add_prefix("v"), y)
    G[rng.random(G.shape) < 0.05] = -127
    new = pd.DataFrame(G).add_prefix("v").iloc[:, 490::-1]
    expected = model.predict(new.astype(float).mask(new < 0))
    tracemalloc.start()
    predictions = model.predict(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(predictions, expected)
    assert peak < 4 * G.size
    with pytest.raises(DataError, match="lacks: 'v0'"):
        model.predict(new.drop(columns="v0"))


@pytest.mark.usefixtures("any_size")
def test_a_missing_genotype_is_a_gap_beside_a_covariate_and_to_the_checks(rng, monkeypatch):
    monkeypatch.setattr(compact, "_MOST_CELLS_TO_IMPUTE", 0)
    G, age = rng.binomial(2, 0.3, (80, 30)).astype(np.int8), rng.integers(20, 80, 80).astype(float)
    y = G[:, 0] + age / 20 + rng.normal(size=80) / 5
    G[rng.random(G.shape) < 0.05] = -127
    coded = pd.DataFrame(G).add_prefix("v").assign(age=age)
    plain = coded.astype(np.float32).mask(coded < 0)
    with pytest.warns(SparsembleWarning, match="column's mean"):
        coefs = [BestSplitRegressor().fit(X, y).coef_ for X in (coded, plain)]
    assert_allclose(*coefs)
    assert_allclose(compact.missing_shares(coded), plain.isna().mean())
    assert check_table(coded, y) == check_table(plain, y)
