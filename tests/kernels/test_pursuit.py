import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import orthogonal_mp

from sparsemble._kernels.pursuit import list_strongest, pursue


@pytest.mark.parametrize("seed", range(4))
def test_a_pursuit_in_two_parts_leaves_the_residual_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    candidates, y = rng.normal(size=(15, 30)) + rng.normal(size=30), rng.normal(size=30)
    candidates /= np.linalg.norm(candidates, axis=1, keepdims=True)
    rows = np.vstack([y, np.zeros((6, 30))])
    pursue(candidates, rows[:3], 1, 1)
    pursue(candidates, rows, 1, 3)
    assert_allclose(rows[0], y - orthogonal_mp(candidates.T, y, n_nonzero_coefs=6) @ candidates, atol=1e-10)
    assert_allclose(np.triu(rows @ rows.T, 1), 0, atol=1e-10)


def test_a_candidate_that_adds_nothing_gives_a_row_of_zeros():
    rows = np.array([[3.0, 1.0], [0, 0], [0, 0]])
    pursue(np.array([[1.0, 0.0], [2.0, 0.0]]), rows, 1, 1)
    assert_allclose(rows, [[0, 1], [2, 0], [0, 0]])


@pytest.mark.parametrize("count", [1, 7, 20])
def test_the_strongest_columns_are_those_of_a_stable_sort(rng, count):
    slopes, pooled = rng.integers(-3, 4, (2, 60)) / 7, rng.random(60) < 0.5
    order = np.argsort(-np.rint(49 * np.sum(slopes**2, axis=0)), kind="stable")
    expected = [order[:count].tolist(), order[~pooled[order]][:count].tolist()]
    lists = np.empty((2, count), dtype=np.int64)
    list_strongest(slopes, pooled, lists, np.empty(60), np.empty(count))
    assert lists.tolist() == expected
    assert pooled[lists[1]].all()
