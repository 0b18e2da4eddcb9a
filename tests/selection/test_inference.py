"""The permutation test, the list at a given share of false selections, and the averaged effects."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from outcomes import response_of, smooth_spectra
from scipy.stats import chisquare, t

from sparsemble import ConditionedSubsetSelector, RandomSubsetSelector
from sparsemble._design.encoding import Encoding
from sparsemble._design.problem import TrainingData
from sparsemble._kernels import ridge_model
from sparsemble._kernels.spike_slab import MAX_SLAB
from sparsemble._outcomes import read_response
from sparsemble._solvers.selection.design import column_table, standardised_rows
from sparsemble._solvers.selection.permutations import Permuter
from sparsemble.exceptions import SettingError

pytestmark = pytest.mark.filterwarnings("ignore:The chains disagree")


def fit(X, y, groups=None, **settings):
    return ConditionedSubsetSelector(**{"random_state": 0, "n_chains": 2, **settings}).fit(X, y, groups)


def test_the_p_value_is_uniform_though_a_covariate_drives_both_sides(rng):
    p_values = []
    for seed in range(120):
        sex = rng.integers(2, size=30)
        X, y = (
            np.column_stack([sex, rng.normal(size=(30, 4)) + 2 * sex[:, None]]),
            2 * sex + rng.normal(size=30),
        )
        selector = fit(X, y, always_include=[0], n_permutations=3, n_passes=5, random_state=seed)
        p_values.append(selector.p_value_)
    assert selector.p_value_is_exact_
    values, counts = np.unique(p_values, return_counts=True)
    assert values.tolist() == [0.25, 0.5, 0.75, 1]
    assert chisquare(counts).pvalue > 0.01


@pytest.mark.parametrize(
    "selector", [ConditionedSubsetSelector(n_passes=20), RandomSubsetSelector(n_subsets=50)]
)
def test_a_signal_gets_the_least_p_value_and_the_test_changes_nothing_else(rng, selector):
    X = rng.normal(size=(60, 12))
    y = X[:, :3].sum(axis=1) + rng.normal(size=60) > 0
    before = selector.set_params(random_state=0).fit(X, y).summary()
    maxima = selector.set_params(n_permutations=19).fit(X, y).permuted_maxima_
    assert (selector.p_value_, selector.noise_level_) == (0.05, maxima.max())
    pd.testing.assert_frame_equal(selector.summary(), before)
    np.testing.assert_array_equal(selector.set_params(n_jobs=2).fit(X, y).permuted_maxima_, maxima)


def test_permutations_move_whole_subjects_within_strata_and_carry_the_covariates(rng):
    subjects = pd.factorize(rng.permutation(np.repeat(np.arange(24), np.resize([2, 3], 24))))[0]
    X = np.column_stack([subjects % 2, rng.normal(size=(60, 2))])
    response, encoding = (
        read_response(np.arange(60.0), 60, groups=subjects),
        Encoding(("arm", "age", "gene")),
    )
    permuter = Permuter.of(TrainingData(X, response, True, np.arange(2), None, encoding, np.arange(2)))
    permuted = permuter.permuted(rng)
    sources = permuted.response.values.astype(int)
    assert sorted(sources) == list(range(60))
    assert len(set(zip(subjects, subjects[sources], strict=True))) == 24
    assert (subjects[sources] != subjects).mean() > 0.5
    np.testing.assert_array_equal(permuted.X, np.column_stack([X[:, 0], X[sources, 1], X[:, 2]]))
    assert not permuter.is_exact


def test_fdr_takes_the_longest_list_within_the_level_and_needs_no_refit(rng):
    X = rng.normal(size=(100, 30))
    y = X[:, :9] @ np.linspace(1, 0.2, 9) + rng.normal(size=100)
    selector = fit(X, y, always_include=[29])
    risks = 1 - np.sort(selector.selection_frequencies_[:29])[::-1]
    for fdr in (0.01, 0.1, 0.3):
        longest = max(size for size in range(1, 30) if risks[:size].mean() <= fdr)
        support = selector.set_params(fdr=fdr).get_support()
        assert (support[:29].sum(), support[29]) == (longest, True)
        assert selector.expected_false_share_ == pytest.approx(risks[:longest].mean())
        np.testing.assert_array_equal(selector.coef_ != 0, support)


def test_fdr_counts_a_cluster_as_one(rng):
    X = rng.normal(size=(80, 10))
    y = X[:, 0] + rng.normal(size=80)
    selector = fit(np.hstack([X, X[:, [0, 0, 0]]]), y, fdr=0.05)
    assert selector.selection_frequencies_.max() < 0.6
    assert selector.get_support(indices=True).tolist() == [selector.clusters_[0][0]]
    assert selector.expected_false_share_ < 0.01


@pytest.mark.parametrize(
    "settings", [{"fdr": 1}, {"fdr": 0.1, "threshold": "cv"}, {"n_permutations": -1}, {"likelihood": "t"}]
)
def test_impossible_settings_are_named(rng, settings):
    with pytest.raises(SettingError, match=next(iter(settings))):
        fit(rng.normal(size=(20, 3)), rng.normal(size=20), **settings)


def test_a_certain_variable_and_an_idle_one_get_the_intervals_of_least_squares(rng):
    X = rng.normal(size=(300, 40)) * 5
    y = 10 + 2 * X[:, 0] + 7 * rng.normal(size=300)
    selector = fit(X, y, n_passes=1000)
    (slope, _), covariance = np.polyfit(X[:, 0], y, 1, cov=True)
    error = np.sqrt(covariance[0, 0])
    np.testing.assert_allclose(
        selector.posterior_intervals_[:, 0], t.interval(0.95, 298, slope, error), atol=0.4 * error
    )
    for j in np.flatnonzero(selector.selection_frequencies_ < 0.01):
        peer = sm.OLS(y, sm.add_constant(X[:, [0, j]])).fit()
        np.testing.assert_allclose(selector.posterior_intervals_[:, j], peer.conf_int()[2], atol=0.4 * error)


@pytest.mark.parametrize("kind", ["labels", "counts", "times", "classes"])
def test_latent_effects_come_on_the_scale_of_the_family(rng, kind):
    X, truth = 2 * rng.normal(size=(1500, 3)), np.array([0.4, -0.25, 0])
    y, family = response_of(kind, X @ truth, rng)
    selector = fit(X, y, family=family, n_passes=150)
    np.testing.assert_allclose(selector.posterior_means_, selector.coef_, rtol=0.1, atol=0.01)
    lower, upper = selector.posterior_intervals_.reshape(2, -1, 3)[:, -1]
    np.testing.assert_allclose((lower + upper) / 2, truth, atol=0.07)
    assert 0.03 < upper[0] - lower[0] < 0.2


@pytest.mark.parametrize(("n_bands", "noise"), [(4, 1e-5), (4, 0), (6, 1e-7)])
def test_very_collinear_spectra_give_finite_results(rng, n_bands, noise):
    X, y = smooth_spectra(200, n_bands, noise, rng)
    selector = fit(X, y, n_passes=100)
    assert np.isfinite([selector.selection_frequencies_, *selector.posterior_intervals_]).all()
    if n_bands == 4:
        assert np.corrcoef(selector.predict(X), y)[0, 1] > 0.99


@pytest.mark.parametrize("likeness", [0, 0.9])
def test_the_coefficient_of_a_column_with_gaps_is_that_of_its_interval(rng, likeness):
    X = rng.normal(size=(400, 5))
    X[:, 4] = likeness * X[:, 0] + np.sqrt(1 - likeness**2) * X[:, 4]
    y = 3 * X[:, 0] + X[:, 1] + rng.normal(size=400)
    X[X[:, 0] > -0.2, 0] = np.nan
    selector = fit(X, y)
    lower, upper = selector.posterior_intervals_[:, 0]
    assert selector.coef_[0] == pytest.approx(selector.posterior_means_[0], abs=(upper - lower) / 4)


@pytest.mark.parametrize("seed", range(10))
def test_the_evidence_of_collinear_columns_stays_accurate_under_the_widest_slab(seed):
    X, y = smooth_spectra(200, 4, 1e-5, np.random.default_rng(seed))
    columns, y, ridge = standardised_rows(X.T), standardised_rows(y[np.newaxis]), 200 / MAX_SLAB
    table = column_table(columns, y, np.arange(81))
    model = ridge_model.empty_model(table, 200, 80, ridge)
    ridge_model.read_columns(model, columns)
    ridge_model.read_responses(model, table, 199)
    ridge_model.add_columns(model, columns, 0, 80)
    ridge_model.remove_columns(model, 10, 40)
    ridge_model.add_columns(model, columns, 20, 30)
    left, singular, _ = np.linalg.svd(columns[np.r_[:10, 20:30, 40:80]].T, full_matrices=False)
    rss = 200 - (y[0] @ left) ** 2 @ (singular**2 / (singular**2 + ridge))
    expected = -0.5 * (np.log1p(singular**2 / ridge).sum() + 199 * np.log(rss))
    assert ridge_model.log_evidence(model) == pytest.approx(expected, abs=0.2)
