import numpy as np
import pandas as pd
import pytest
from reference.spike_slab import posterior

from sparsemble import ConditionedSubsetSelector
from sparsemble.datasets import make_sparse_regression
from sparsemble.exceptions import SettingError, SparsembleWarning

pytestmark = pytest.mark.filterwarnings("error::sparsemble.exceptions.SparsembleWarning")


def fit(X, y, **settings):
    return ConditionedSubsetSelector(**{"random_state": 0, **settings}).fit(X, y)


# With 20 rows the table is used as it is, and with 60 it is first compressed.
@pytest.mark.parametrize("n", [20, 60])
def test_frequencies_match_exact_enumeration(rng, n):
    X = rng.normal(size=(n, 7)) + rng.normal(size=(n, 1))
    X[:, 1:3] = X[:, :1] + 0.2 * rng.normal(size=(n, 2))
    y = X[:, 0] - 0.4 * X[:, 4] + rng.normal(size=n)
    models, probabilities = posterior(np.hsplit(X, 7), y)
    selector = fit(X, y, n_passes=4000)
    np.testing.assert_allclose(selector.selection_frequencies_, probabilities @ models, atol=0.015)
    members = selector.clusters_[0]
    assert len(members) > 1
    assert set(members) <= {0, 1, 2}
    expected = probabilities @ models[:, members].any(axis=1)
    assert selector.cluster_probabilities_[0] == pytest.approx(expected, abs=0.015)


def test_factors_and_forced_variables_match_exact_enumeration(rng):
    n = 50
    age, dose, other = rng.normal(size=(3, n))
    table = pd.DataFrame(
        {
            "age": age,
            "band": pd.qcut(age, 3, labels=["young", "middle", "old"]),
            "half": pd.qcut(age, 4, labels=list("abcd")),
            "site": rng.choice(list("xyz"), n),
            "other": other,
            "dose": dose,
        }
    )
    y = 0.6 * age + 0.8 * table["band"].cat.codes.to_numpy() + dose + rng.normal(size=n)
    blocks = [pd.get_dummies(table[[name]]).to_numpy(dtype=float) for name in table]
    models, probabilities = posterior(blocks[:-1], y, forced=blocks[-1:])
    frequencies = fit(table, y, always_include="dose", n_passes=4000).selection_frequencies_
    np.testing.assert_allclose(frequencies, [*probabilities @ models, 1], atol=0.015)
    assert 0.05 < frequencies[1] < 0.95


def test_reusing_the_imputations_of_a_tall_table_makes_no_signals_of_neighbours(rng, monkeypatch):
    monkeypatch.setattr("sparsemble._solvers.selection.sampler._ROWS_PER_PASS", 100)
    X = rng.normal(size=(3000, 40))
    for j in range(1, 40):
        X[:, j] = 0.8 * X[:, j - 1] + 0.6 * X[:, j]
    y = X[:, 3::8].sum(axis=1) + 0.5 * rng.normal(size=3000)
    X[rng.random(X.shape) < 0.1] = np.nan
    selector = ConditionedSubsetSelector(n_chains=2, random_state=0).fit(X, y)
    assert selector.get_support(indices=True).tolist() == list(range(3, 40, 8))
    assert selector.selection_frequencies_.sum() < 6


def test_one_gap_barely_moves_the_frequencies_from_exact_enumeration(rng):
    X = rng.normal(size=(80, 6)) + rng.normal(size=(80, 1))
    y = 0.4 * X[:, 0] + 0.3 * X[:, 1] + rng.normal(size=80)
    models, probabilities = posterior(np.hsplit(X, 6), y)
    X[0, 5] = np.nan
    frequencies = fit(X, y, n_passes=2000, subset_size=2).selection_frequencies_
    np.testing.assert_allclose(frequencies, probabilities @ models, atol=0.03)


def test_monte_carlo_errors_match_the_spread_over_seeds():
    X, y, _ = make_sparse_regression(60, 20, n_active=4, correlation=0.5, random_state=0)
    fits = [fit(X, y, random_state=seed) for seed in range(20)]
    spread = np.var([selector.selection_frequencies_ for selector in fits], axis=0, ddof=1).sum()
    stated = np.mean([selector.monte_carlo_errors_**2 for selector in fits], axis=0).sum()
    assert 0.6 < stated / spread < 1.6


@pytest.mark.parametrize(("n_features", "missing"), [(100, None), (100, "mar"), (300, "mcar"), (1000, None)])
def test_correlated_variables_do_not_stand_in(n_features, missing):
    X, y, coef = make_sparse_regression(
        200, n_features, n_active=3, correlation=0.4, snr=4, missing=missing, random_state=1
    )
    support = fit(X, y, n_passes=100).get_support()
    assert support[coef != 0].all()
    assert support[coef == 0].sum() <= 1


@pytest.mark.parametrize(
    ("n_copies", "noise", "gaps"), [(2, 0, 0), (9, 0.05, 0), (600, 0, 0), (4, 0.05, 0.2)]
)
def test_a_strong_signal_survives_its_copies(rng, n_copies, noise, gaps):
    X = rng.normal(size=(100, 20))
    y = X[:, 0] + X[:, 1] + rng.normal(size=100)
    X = np.hstack([X, X[:, :1] + noise * rng.normal(size=(100, n_copies))])
    X[rng.random(X.shape) < gaps] = np.nan
    family = {0, *range(20, 20 + n_copies)}
    selector = fit(X, y)
    assert family & set(selector.get_support(indices=True))
    assert selector.get_support()[1]
    assert set(selector.clusters_[0]) <= family
    assert noise or set(selector.clusters_[0]) == family
    assert selector.cluster_probabilities_[0] > 0.95
    assert selector.coef_[list(family)].sum() == pytest.approx(1, abs=0.3)
    assert set(selector.summary().query("cluster == 1", engine="python")["variable"]) == {
        f"x{j}" for j in selector.clusters_[0]
    }


def test_two_peaks_of_a_spectrum_are_two_clusters(rng):
    axis = np.arange(120)
    bands = np.exp(-0.5 * ((axis - np.arange(0, 120, 5)[:, np.newaxis]) / 6) ** 2)
    X = 6 * rng.normal(size=(80, 1)) + rng.normal(size=(80, 24)) @ bands + 0.01 * rng.normal(size=(80, 120))
    assert np.corrcoef(X[:, 30], X[:, 90])[0, 1] > 0.9
    selector = fit(X, X[:, 30] - X[:, 90] + rng.normal(size=80))
    low, high = selector.get_support(indices=True)[[0, -1]]
    assert abs(low - 30) <= 2
    assert abs(high - 90) <= 2
    assert selector.coef_[low] > 0 > selector.coef_[high]
    assert not any(members.min() < 40 and members.max() > 80 for members in selector.clusters_[:2])


def test_expected_false_selections_follow_the_threshold():
    X, y, _ = make_sparse_regression(80, 30, correlation=0.4, random_state=0)
    selector = fit(X, y)
    for threshold in (0.4, 0.1):
        frequencies = selector.selection_frequencies_
        expected = np.sum(1 - frequencies[frequencies > threshold])
        assert selector.set_params(threshold=threshold).expected_false_selections_ == pytest.approx(expected)


def test_chains_that_disagree_are_reported():
    X, y, _ = make_sparse_regression(60, 200, correlation=0.6, snr=4, random_state=0)
    with pytest.warns(SparsembleWarning, match="chains disagree on 'x"):
        selector = fit(X, y, n_passes=5)
    assert selector.monte_carlo_errors_[selector.unsettled_variables_].min() > 0.1


def test_a_model_held_at_its_size_limit_is_reported(rng):
    X = rng.normal(size=(16, 9))
    with pytest.warns(SparsembleWarning, match="at most 4 variables"):
        fit(X, X[:, :6] @ 10.0 ** -np.arange(6) * 1e3 + X[:, :4].sum(axis=1) * 30, n_passes=1000)


def test_a_response_without_noise_gives_the_exact_model(rng):
    X = rng.normal(size=(40, 60))
    selector = fit(X, 3 + 2 * X[:, 5] - X[:, 7])
    assert selector.get_support(indices=True).tolist() == [5, 7]
    np.testing.assert_allclose([selector.intercept_, *selector.coef_[[5, 7]]], [3, 2, -1], atol=1e-5)


@pytest.mark.parametrize(
    "setting", [{"n_chains": 1}, {"n_passes": 0}, {"subset_size": 0}, {"cluster_correlation": 2}]
)
def test_impossible_settings_are_named(rng, setting):
    with pytest.raises(SettingError, match=next(iter(setting))):
        fit(rng.normal(size=(20, 3)), rng.normal(size=20), **setting)
