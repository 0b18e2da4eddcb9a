import numpy as np
import pandas as pd
import pytest
from screening import ScreeningRegressor
from sklearn.linear_model import Ridge

from sparsemble import stability
from sparsemble.exceptions import DataError, SettingError

QUICK = {"n_subsamples": 10, "n_permutations": 3, "random_state": 0}


@pytest.fixture
def data(rng):
    X = pd.DataFrame(rng.standard_normal((60, 40))).add_prefix("g")
    return X, 3 * X["g5"] + rng.standard_normal(60)


def test_a_true_variable_alone_stands_above_chance(data):
    result = stability(ScreeningRegressor(), *data, **QUICK)
    table = result.summary()
    assert list(table["variable"][table["above_chance"]]) == ["g5"]
    assert table["share"][0] == 1
    assert result.shares.sum() == pytest.approx(2)
    assert table["permuted_share"].sum() == pytest.approx(2)
    assert table["permuted_share"][0] == pytest.approx(result.permuted_shares.max(axis=1).mean())


@pytest.mark.parametrize("rows_per_subject", [1, 5])
def test_noise_exceeds_the_level_no_more_often_than_promised(rows_per_subject, rng):
    subjects = rng.permutation(np.repeat(np.arange(16), rows_per_subject))
    alarms = 0
    for seed in range(150):
        X, y = rng.standard_normal((16, 30))[subjects], rng.standard_normal(16)[subjects]
        settings = QUICK | {"n_subsamples": 8, "random_state": seed}
        alarms += stability(ScreeningRegressor(), X, y, groups=subjects, **settings).above_chance.any()
    # A true rate of 25% passes 98 times in 100, and one of 40% passes 3 times.
    assert alarms <= 48


def test_halves_and_permutations_keep_subjects_whole(rng):
    responses = set()

    class Spy(ScreeningRegressor):
        def fit(self, X, y, groups=None):
            assert list(np.unique(X[:, 0], return_counts=True)[1]) == [3] * 4
            assert (pd.Series(y).groupby(groups).nunique() == 1).all()
            responses.update(zip(X[:, 0], y, strict=True))
            return super().fit(X, y)

    subjects = rng.permutation(np.repeat(np.arange(8.0), 3))
    stability(Spy(), subjects[:, np.newaxis], subjects, groups=subjects, **QUICK)
    assert len(responses) > 8


def test_a_covariate_in_every_model_does_not_set_the_level(data):
    result = stability(ScreeningRegressor(always_include="g0"), *data, **QUICK)
    assert result.shares[0] == 1
    assert result.chance_level < 1
    assert list(result.variables[result.above_chance]) == ["g5"]


def test_workers_do_not_change_the_result(data):
    first, second = (stability(ScreeningRegressor(), *data, **QUICK, n_jobs=n_jobs) for n_jobs in (1, 2))
    np.testing.assert_array_equal(first.permuted_shares, second.permuted_shares)


def test_refusals(data):
    X, y = data
    with pytest.raises(SettingError, match="sparsemble's own"):
        stability(Ridge(), X, y)
    with pytest.raises(SettingError, match="n_subsamples is 1;"):
        stability(ScreeningRegressor(), X, y, n_subsamples=1)
    with pytest.raises(DataError, match="at least 4 rows"):
        stability(ScreeningRegressor(), X[:3], y[:3])
