"""The default selector on sparse and narrow matrices: the dense result, and no float64 copy."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from outcomes import response_of
from scipy import sparse

from sparsemble import ConditionedSubsetSelector
from sparsemble._design import matrix
from sparsemble._estimator import compact
from sparsemble.exceptions import SparsembleWarning

pytestmark = pytest.mark.filterwarnings("ignore:The chains disagree")


def counts(rng, n, p, share):
    X = rng.integers(1, 9, size=(n, p), dtype=np.int8) * (rng.random((n, p), dtype=np.float32) < share)
    return X, X[:, :3] @ [0.6, -0.6, 0.6]


def selector(**settings):
    return ConditionedSubsetSelector(**{"n_passes": 30, "n_chains": 2, "random_state": 0, **settings})


@pytest.mark.parametrize(
    ("store", "kind", "settings"),
    [
        (sparse.csr_matrix, "numbers", {"always_include": [4, 7, 8]}),
        (sparse.csc_array, "labels", {"n_permutations": 2}),
        (np.asarray, "classes", {"fdr": 0.2}),
        (np.float32, "times", {}),
        (sparse.coo_array, "counts", {"always_include": [4]}),
    ],
)
def test_the_result_is_the_dense_one(rng, monkeypatch, store, kind, settings):
    monkeypatch.setattr(compact, "_LEAST_CELLS", 0)
    monkeypatch.setattr(matrix, "_MOST_DENSE_CELLS", 5000)
    X, score = counts(rng, 120, 200, 0.3)
    # Two constants, a near-copy, a gross cell, and a gross zero.
    X[:, 5], X[:, 6], X[:, 9], X[0, 1] = 0, 7, X[:, 0] + (rng.random(120) < 0.1), 120
    X[1:, 10], X[0, 10] = 100 + rng.integers(3, size=119), 0
    y, family = response_of(kind, score / 1.5, rng)
    dense, stored = (selector(family=family, **settings).fit(one, y) for one in (X.astype(float), store(X)))
    assert stored._training_[0].is_compact
    assert dense.n_gross_cells_[[1, 10]].tolist() == stored.n_gross_cells_[[1, 10]].tolist() == [1, 1]
    for name in ("selection_frequencies_", "cluster_probabilities_", "coef_", "posterior_intervals_"):
        assert_allclose(getattr(stored, name), getattr(dense, name), atol=1e-6)
    assert_allclose(stored._scores(store(X)), dense._scores(X.astype(float)), atol=1e-6)
    assert stored.transform(store(X)).shape[1] == dense.get_support().sum() > 1


def test_groups_make_a_sparse_matrix_dense(rng):
    (X, score), groups = counts(rng, 60, 10, 0.3), np.arange(60) // 3
    y = score + rng.normal(size=60)
    dense, stored = (selector().fit(one, y, groups) for one in (X, sparse.csr_array(X)))
    assert_allclose(stored.selection_frequencies_, dense.selection_frequencies_)


def test_the_gaps_of_a_table_too_large_to_copy_are_counted(rng, monkeypatch):
    monkeypatch.setattr(compact, "_MOST_CELLS_TO_IMPUTE", 0)
    X, score = counts(rng, 100, 10, 0.5)
    X = X.astype(float)
    X[:5, 0], X[9, 0] = np.nan, -999
    with pytest.warns(SparsembleWarning, match="column's mean"):
        fitted = selector().fit(sparse.csr_array(X), score + rng.normal(size=100))
    assert fitted.missing_shares_[:2].tolist() == [0.05, 0]
    assert fitted.coef_[0] == pytest.approx(0.6, abs=0.15)


@pytest.mark.parametrize("store", ["sparse", "mapped"])
def test_no_float64_copy_is_made(rng, tmp_path, monkeypatch, store):
    monkeypatch.setattr("sparsemble._design.matrix.BLOCK_CELLS", 1 << 18)
    monkeypatch.setattr(matrix, "_MOST_DENSE_CELLS", 1 << 18)
    X, score = counts(rng, 1000, 10_000, 0.03)
    X[:, 9], y = X[:, 0], score + rng.normal(size=1000)
    np.save(tmp_path / "X.npy", X)
    stored = sparse.csr_array(X) if store == "sparse" else np.load(tmp_path / "X.npy", mmap_mode="r")
    model = selector(n_passes=10).fit(X[:50, :50], y[:50] > 0)
    tracemalloc.start()
    model.fit(stored, y).predict(stored)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.size
    assert model.clusters_[0].tolist() in ([0, 9], [9, 0])
    assert model.get_support()[[1, 2]].all()
