import numpy as np
import pytest

from sparsemble._solvers.working_sets import WorkingSets


@pytest.mark.parametrize(("n_models", "n_scores"), [(1, 1), (3, 1), (2, 3)])
def test_the_last_set_holds_the_columns_in_use_and_all_that_could_enter(rng, n_models, n_scores):
    columns = rng.normal(size=(2500, 30)) * rng.uniform(0.5, 2, size=(2500, 1))
    coefs, residuals = np.zeros((2500, n_models, n_scores)), rng.normal(size=(n_models, n_scores, 30))
    coefs[7, -1, -1], sets = 1.0, WorkingSets(columns)

    def products():
        return np.linalg.norm(residuals @ columns.T, axis=1).max(axis=0)

    for _ in range(30):
        thresholds = np.full(2500, np.quantile(products(), 0.995))
        for turn, chosen in enumerate(sets.grow(coefs, residuals, thresholds)):
            assert len(chosen) < 100
            if turn < 2:
                residuals += rng.normal(size=residuals.shape) / 50
        assert {7, *np.flatnonzero(products() > thresholds)} <= set(chosen)
