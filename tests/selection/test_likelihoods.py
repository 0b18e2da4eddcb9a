"""The latent models, random intercepts and the choice of likelihood, against exact answers."""

import numpy as np
import pandas as pd
import pytest
from outcomes import response_of
from reference.spike_slab import mixed_inclusion, posterior, probit_inclusion
from scipy.stats import ks_2samp, kstest, norm, truncnorm

from sparsemble import ConditionedSubsetSelector
from sparsemble._design.encoding import Encoding
from sparsemble._design.problem import TrainingData
from sparsemble._kernels.latent import Constraints, _redraw, truncated_normal
from sparsemble._outcomes import read_response
from sparsemble._outcomes.latent import Latent
from sparsemble._solvers.selection.chains import run_chain
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble.exceptions import SettingError, SparsembleWarning

pytestmark = pytest.mark.filterwarnings("ignore:The chains disagree")


def fit(X, y, groups=None, **settings):
    return ConditionedSubsetSelector(**{"random_state": 0, "n_chains": 2, **settings}).fit(X, y, groups)


def design_of(X, y):
    encoding = Encoding(tuple(map(str, range(X.shape[1]))))
    return SelectionDesign.build(
        TrainingData(X, read_response(y, len(X)), True, np.empty(0, dtype=int), encoding=encoding)
    )


@pytest.mark.parametrize(
    "limits", [(-np.inf, 0.3), (-0.4, 0.5), (-0.1, 2), (1, 1.2), (0.5, 3), (-np.inf, -9)]
)
def test_truncated_normal_draws_follow_their_law(rng, limits):
    draws = [truncated_normal(*map(float, limits), rng) for _ in range(2000)]
    assert kstest(draws, truncnorm(*limits).cdf).pvalue > 0.005


def test_the_latent_values_of_a_class_match_rejection_sampling(rng):
    latent, mean = (
        Latent.of_classes(np.r_[np.ones(3000, dtype=int), 0, 2, 3], 4),
        np.array([[0.5], [-1], [0.2]]),
    )
    known, values = Constraints(*latent.limits, latent.classes, latent.corners, True), latent.scores.copy()
    for _ in range(20):
        _redraw(values, mean + np.zeros_like(values), 2.0, known, rng)
    free = mean + 2 * rng.normal(size=(3, 30_000))
    kept = free[:, (latent.corners @ free).argmax(axis=0) == 0]
    assert ks_2samp(values[:, :3000], kept, axis=1).pvalue.min() > 0.005


def test_censored_times_get_the_steps_of_the_kaplan_meier_curve():
    y = pd.DataFrame({"event": [0, 1, 1, 0, 1, 0], "time": [0.5, 1, 1, 1, 2, 3]})
    response = read_response(y, 6)
    expected = [[0, 0.6, 0.6, 0, 0.3, 0], [1, 1, 1, 0.6, 0.6, 0.3]]
    np.testing.assert_allclose(norm.cdf(response.outcome.latent(response).limits), expected)


def test_probit_frequencies_match_numerical_integration(rng):
    X = rng.normal(size=(24, 2)) + 0.7 * rng.normal(size=(24, 1))
    y = (0.6 * X[:, 0] + rng.normal(size=24) > 0.5).astype(int)
    expected = probit_inclusion(X, y)
    assert 0.1 < expected.min() < expected.max() < 0.9
    selector = fit(X, y, n_passes=3000)
    assert selector.likelihood_ == "probit"
    np.testing.assert_allclose(selector.selection_frequencies_, expected, atol=0.02)
    as_classes = run_chain(design_of(X, y), Latent.of_classes(y, 2), 10, 6000, 0)
    np.testing.assert_allclose(as_classes.running[-1], expected, atol=0.02)


def test_several_responses_share_a_support_as_in_exact_enumeration(rng):
    X = rng.normal(size=(30, 5))
    X[:, 1] = X[:, 0] + 0.3 * X[:, 1]
    design = design_of(X, X[:, 0]).with_responses(0.6 * X[:, [0, 0, 3]].T + rng.normal(size=(3, 30)))
    models, probabilities = posterior(np.hsplit(X, 5), design.table.y.T)
    np.testing.assert_allclose(
        run_chain(design, None, 10, 5000, 0).running[-1], probabilities @ models, atol=0.02
    )


def test_subjects_and_a_factor_of_many_levels_match_exact_enumeration(rng):
    subjects, levels = np.sort(rng.integers(16, size=70)), rng.permutation(70) % 27
    X = np.column_stack([rng.normal(size=16)[subjects], rng.normal(size=70)])
    y = (
        X @ [0.6, 0.25]
        + rng.normal(size=16)[subjects]
        + 0.6 * rng.normal(size=27)[levels]
        + rng.normal(size=70)
    )
    expected = mixed_inclusion(X, y, subjects, levels)
    assert 0.05 < expected.min() < expected.max() < 0.95
    table = pd.DataFrame(X).add_prefix("x").assign(site=pd.Categorical(levels))
    frequencies = fit(table, y, subjects, likelihood="normal", n_passes=1200).selection_frequencies_
    np.testing.assert_allclose(frequencies, expected, atol=0.04)


@pytest.mark.parametrize("kind", ["numbers", "labels", "times", "classes"])
def test_repeated_rows_with_gaps_give_the_signal_and_no_more(rng, kind):
    subjects = np.repeat(np.arange(40), 5)
    X = rng.normal(size=(40, 30))[subjects] + 0.3 * rng.normal(size=(200, 30))
    X[:, 0] = rng.normal(size=200)
    y, _ = response_of(kind, 1.5 * X[:, 0] + 1.5 * rng.normal(size=40)[subjects], rng)
    X[rng.random(X.shape) < 0.05] = np.nan
    assert fit(X, y, n_passes=100).get_support().sum() > 1
    assert fit(X, y, subjects, n_passes=100, threshold=0.6).get_support(indices=True).tolist() == [0]


def test_a_response_that_subjects_share_is_judged_on_their_means(rng):
    means, y = rng.normal(size=(40, 10)), np.arange(40) % 2
    means[:, 0] += 2 * y
    noise, subjects = rng.normal(size=(40, 10)), np.tile(np.arange(40), 2)
    repeated = fit(np.vstack([means + noise, means - noise]), y[subjects], subjects)
    np.testing.assert_allclose(
        repeated.selection_frequencies_, fit(means, y).selection_frequencies_, atol=1e-6
    )
    assert repeated.subjects_averaged_
    assert repeated.get_support()[0]


def test_a_factor_of_many_levels_gets_its_effects(rng):
    levels, effects = rng.integers(40, size=600), rng.normal(size=40)
    table = pd.DataFrame({"site": pd.Categorical(levels), "ward": pd.Categorical(rng.integers(40, size=600))})
    y = effects[levels] + 0.5 * rng.normal(size=600)
    selector = fit(table.mask(rng.random(table.shape) < 0.02), y, n_passes=50)
    assert selector.get_support().tolist() == [True, False]
    found = selector.summary().query("variable == 'site' and level != ''")
    errors = found["posterior_mean"] - effects[found["level"].astype(int)]
    assert errors.std() < 0.2


def test_rare_variants_are_not_certain_of_a_few_cases(rng):
    X, y = rng.binomial(2, 0.01, size=(150, 400)).astype(float), np.arange(150) < 12
    assert fit(X, y).selection_frequencies_.max() < 0.4
    with pytest.warns(SparsembleWarning, match="can make a rare variable look certain"):
        assert fit(X, y, likelihood="normal").selection_frequencies_.max() > 0.9


def test_a_lone_carrier_cannot_explain_away_an_extreme_response(rng):
    X, y = np.eye(60)[:, :20], rng.normal(size=60)
    y[0] = 40
    selector = fit(X, y)
    assert selector.likelihood_ == "ranks"
    assert selector.selection_frequencies_[0] < 0.6


@pytest.mark.parametrize(
    ("change", "likelihood"),
    [
        (lambda y: y, "normal"),
        (np.exp, "ranks"),
        (lambda y: np.r_[500, y[1:]], "ranks"),
        (lambda y: np.digitize(y, [0.5, 1.5, 2.5]), "ranks"),
    ],
)
def test_the_likelihood_suits_the_response(rng, change, likelihood):
    X = rng.normal(size=(120, 40))
    selector = fit(X, change(X[:, :3].sum(axis=1) + rng.normal(size=120)), threshold=0.6)
    assert selector.likelihood_ == likelihood
    assert selector.get_support(indices=True).tolist() == [0, 1, 2]


def test_ranks_do_not_depend_on_the_scale_of_the_response(rng):
    X = rng.normal(size=(60, 10))
    y = 0.5 * X[:, 0] + rng.normal(size=60)
    first, second = (fit(X, values, likelihood="latent").selection_frequencies_ for values in (y, np.exp(y)))
    np.testing.assert_array_equal(first, second)


def test_normal_noise_stays_where_the_variables_make_the_response_odd(rng):
    X = rng.normal(size=(100, 10))
    X[:, 0], X[0, 1] = X[:, 0] > 0, 50
    y = 12 * X[:, 0] + X[:, 1] + rng.normal(size=100)
    selector = fit(X, y)
    assert (selector.likelihood_, selector.n_gross_cells_.sum()) == ("normal", 0)
    np.testing.assert_array_equal(selector.coef_, fit(X, y, likelihood="normal").coef_)


def test_a_gross_cell_does_not_hide_its_variable(rng):
    X = rng.normal(size=(100, 10))
    y = X[:, 0] + rng.normal(size=100)
    X[:2, 0], X[5, 0] = -999, np.nan
    selector = fit(X, y)
    assert selector.n_gross_cells_.tolist() == [2] + [0] * 9
    assert selector.coef_[0] == pytest.approx(1, abs=0.3)
    assert selector.predict(X[5:6]) == pytest.approx(0, abs=1)
    assert selector.predict(X[:1]) == pytest.approx(selector.predict(np.nanmin(X[2:], axis=0)[None]))
    assert selector.coef_names_[0] == "x0"
    assert not fit(X, y, likelihood="normal").get_support()[0]


@pytest.mark.parametrize("kind", ["times", "classes"])
def test_normal_noise_is_refused_where_it_means_nothing(rng, kind):
    with pytest.raises(SettingError, match="likelihood is 'normal'"):
        fit(rng.normal(size=(30, 2)), response_of(kind, np.zeros(30), rng)[0], likelihood="normal")


def test_latent_chains_that_disagree_are_run_again_for_longer(rng):
    X = np.repeat(rng.normal(size=(150, 10)), 3, axis=1) + 0.6 * rng.normal(size=(150, 30))
    y = X[:, ::3] @ np.resize([2, -1], 10) > 0
    lengthened, long = fit(X, y, n_passes=50, n_chains=4), fit(X, y, n_passes=250, n_chains=4)
    assert lengthened.running_steps_[-1] == 250
    np.testing.assert_array_equal(lengthened.selection_frequencies_, long.selection_frequencies_)
    assert fit(X, X[:, 0] + rng.normal(size=150) > 0).running_steps_[-1] == 200
