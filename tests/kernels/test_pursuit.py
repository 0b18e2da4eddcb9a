import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import orthogonal_mp

from sparsemble._kernels.pursuit import pursue


@pytest.mark.parametrize("seed", range(4))
def test_a_pursuit_in_two_parts_leaves_the_residual_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    candidates, y = rng.normal(size=(15, 30)) + rng.normal(size=30), rng.normal(size=30)
    candidates /= np.linalg.norm(candidates, axis=1, keepdims=True)
    residual, basis = y.copy(), np.zeros((6, 30))
    pursue(candidates, residual[np.newaxis], basis[:2], 0)
    pursue(candidates, residual[np.newaxis], basis, 2)
    assert_allclose(residual, y - orthogonal_mp(candidates.T, y, n_nonzero_coefs=6) @ candidates, atol=1e-10)
    assert_allclose(basis @ basis.T, np.eye(6), atol=1e-10)


def test_a_candidate_that_adds_nothing_gives_a_row_of_zeros():
    residual, basis = np.array([3.0, 1.0]), np.zeros((2, 2))
    pursue(np.array([[1.0, 0.0], [2.0, 0.0]]), residual[np.newaxis], basis, 0)
    assert_allclose(basis, [[1, 0], [0, 0]])
    assert_allclose(residual, [0, 1])
