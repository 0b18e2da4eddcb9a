"""What every selector must do: scikit-learn's checks, saving, factors, gaps and awkward data."""

import numpy as np
import pandas as pd
import pytest
from outcomes import response_of
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparsemble import StepwiseSplitRegressor, load_model, save_model, stability
from sparsemble._design.transforms import Quantile
from sparsemble.datasets import make_sparse_regression
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning
from sparsemble.selection import (
    ConditionedSubsetSelector,
    KnockoffSelector,
    LassoSelector,
    RandomSubsetSelector,
    StepwiseSelector,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::sparsemble.exceptions.SparsembleWarning", "ignore:No features"
)

CONDITIONED = ConditionedSubsetSelector(n_passes=50, n_chains=2, random_state=0)
RANDOM = RandomSubsetSelector(random_state=0)
SINGLE = [LassoSelector(cv=3, random_state=0), KnockoffSelector(offset=0, random_state=0), StepwiseSelector()]
ENSEMBLES = [CONDITIONED, RANDOM, *(clone(RANDOM).set_params(selector=base) for base in SINGLE[1:])]


def among(selectors):
    def name(selector):
        return type(selector).__name__ + type(getattr(selector, "selector", "")).__name__.removeprefix("str")

    return pytest.mark.parametrize("selector", selectors, ids=name, indirect=True)


every_selector, every_ensemble = among(ENSEMBLES + SINGLE), among(ENSEMBLES)
both_methods = among([CONDITIONED, RANDOM])


@pytest.fixture
def selector(request):
    return clone(request.param)


@pytest.fixture
def data(rng):
    table = pd.DataFrame(rng.normal(size=(150, 12))).add_prefix("gene")
    table["site"] = rng.choice(["north", "south", "east"], 150)
    table["batch"] = rng.choice(list("abcd"), 150)
    y = 2 * table["gene0"] - 2 * table["gene1"] + 4 * (table["site"] == "south") + rng.normal(size=150)
    return table.mask(rng.random(table.shape) < 0.05), y


def expected_failures(_):
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks, "sample weights are relative")


@parametrize_with_checks(
    [
        clone(CONDITIONED).set_params(n_passes=10),
        RANDOM,
        *SINGLE,
        KnockoffSelector(n_draws=1, random_state=0),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every_selector
def test_a_table_with_gaps_and_factors_keeps_its_names(selector, data):
    table, y = data
    kept = selector.set_output(transform="pandas").fit(table, y).transform(table)
    assert {"gene0", "gene1", "site"} <= set(kept.columns)
    pd.testing.assert_frame_equal(kept, table[selector.used_features_])
    coefs = dict(zip(selector.coef_names_, selector.coef_, strict=True))
    effects = [coefs["gene0"], coefs["gene1"], coefs["site=south"] - coefs["site=east"]]
    np.testing.assert_allclose(effects, [2, -2, 4], atol=0.5)
    assert np.mean((selector.predict(kept) - y) ** 2) < 2.5


@every_selector
def test_the_names_and_order_of_levels_change_nothing(selector, data):
    table, y = data
    renamed = table["site"].map({"north": "z", "south": "m", "east": "a"})
    other = table.assign(site=pd.Categorical(renamed, categories=["m", "a", "unused", "z"]))
    expected = clone(selector).fit(table, y).summary().drop(columns="level")
    pd.testing.assert_frame_equal(selector.fit(other, y).summary().drop(columns="level"), expected)


@every_selector
def test_a_saved_selector_gives_the_same_answers(selector, data, tmp_path):
    table, y = data
    save_model(selector.fit(table, y), tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.summary(), selector.summary())
    np.testing.assert_array_equal(loaded.predict(table), selector.predict(table))


@every_selector
def test_a_transformation_acts_as_one_by_hand_and_is_saved(selector, data, tmp_path):
    table, y = data
    raw = table.assign(gene0=np.exp(table["gene0"]), gene1=np.exp(table["gene1"]))
    expected = clone(selector).fit(table, y).predict(table)
    save_model(selector.set_params(transforms="gene[01]=log").fit(raw, y), tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    np.testing.assert_allclose(loaded.predict(raw), expected, atol=1e-6)
    assert {"log(gene0)", "gene2"} <= set(loaded.summary()["term"])


def test_no_held_out_row_teaches_a_transformation(data, monkeypatch):
    sizes, learn = [], Quantile.learn
    monkeypatch.setattr(Quantile, "learn", lambda self, X, w: sizes.append(len(X)) or learn(self, X, w))
    selector = clone(CONDITIONED).set_params(transforms="quantile", threshold="cv", cv=3).fit(*data)
    assert sizes == [150, 100, 100, 100]
    assert selector.cv_results_["mean_error"].min() < 3


@every_selector
def test_two_labels_get_a_logistic_model(selector, data):
    table, y = data
    labels = np.where(y > 1, "ill", "fit")
    expected = clone(selector).fit(table, y > 1).coef_
    np.testing.assert_array_equal(selector.fit(table, labels).coef_, expected)
    assert (selector.predict(table) == labels).mean() > 0.75
    complete = table.dropna()
    columns = pd.get_dummies(complete, prefix_sep="=")[selector.coef_names_].to_numpy(dtype=float)
    chances = expit(selector.intercept_ + columns @ selector.coef_)
    np.testing.assert_allclose(selector.predict_proba(complete), np.c_[1 - chances, chances], atol=1e-12)
    assert log_loss(labels, selector.predict_proba(table)) < 0.4
    assert not hasattr(selector.fit(table, y), "predict_proba")


@every_selector
@pytest.mark.parametrize("kind", ["counts", "times", "classes"])
def test_every_kind_of_response_takes_gaps_and_factors_and_is_saved(selector, data, kind, rng, tmp_path):
    table, y = data
    y, family = response_of(kind, (y.to_numpy() - 1) / 2, rng)
    selector.set_params(family=family).fit(table, y)
    assert {"gene0", "gene1", "site"} <= set(selector.used_features_)
    last_score = np.atleast_2d(selector.coef_)[-1]
    assert last_score[0] > 0.3 > -0.3 > last_score[1]
    save_model(selector, tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    pd.testing.assert_frame_equal(loaded.summary(), selector.summary())
    np.testing.assert_array_equal(loaded.predict(table), selector.predict(table))


def test_a_selected_factor_reaches_the_next_step_as_a_factor(data):
    table, y = data
    table = table.assign(site=table["site"].map({"north": 1, "south": 2, "east": 3}).astype("category"))
    pipeline = make_pipeline(StepwiseSelector(), StepwiseSplitRegressor(random_state=0)).fit(table, y)
    assert pipeline[0].transform(table)["site"].dtype == "category"
    assert "site=2" in pipeline[1].coef_names_
    numbers = table.select_dtypes("number")
    assert isinstance(StepwiseSelector().fit(numbers, y).transform(numbers), np.ndarray)


@among(SINGLE)
def test_stability_takes_the_base_selectors(selector):
    X, y, coef = make_sparse_regression(80, 8, n_active=2, snr=8, random_state=0)
    assert (
        stability(selector, X, y, n_subsamples=4, n_permutations=1, random_state=0).shares[coef != 0] == 1
    ).all()


@every_selector
def test_units_change_nothing(selector):
    X, y, _ = make_sparse_regression(60, 12, n_active=2, random_state=0)
    expected = selector.fit(X, y).predict(X)
    moved = (X + 100) * np.geomspace(1e-9, 1e9, 12)
    np.testing.assert_allclose(selector.fit(moved, 1e6 * y).predict(moved) / 1e6, expected, atol=1e-6)


@every_ensemble
def test_constant_and_empty_columns_keep_their_places_with_frequency_zero(selector, data):
    table, y = data
    barely = np.r_[y[:3], np.full(147, np.nan)]
    useless = pd.DataFrame({"flat": 0.1, "empty": np.nan, "barely": barely, "one": "level"})
    expected = clone(selector).fit(table, y).selection_frequencies_
    with pytest.warns(SparsembleWarning, match=r"in no model: 'barely'\."):
        selector.fit(pd.concat([useless, table], axis=1), y)
    np.testing.assert_array_equal(selector.selection_frequencies_, [0, 0, 0, 0, *expected])
    np.testing.assert_allclose(selector.missing_shares_[:3], [0, 1, 0.98])


@every_selector
def test_nothing_is_selected_when_nothing_varies(selector, rng):
    X, y = rng.normal(size=(30, 4)), rng.normal(size=30)
    np.testing.assert_allclose(selector.fit(np.ones_like(X), y).predict(X), y.mean())
    assert not selector.summary()["selected"].any()
    np.testing.assert_allclose(selector.fit(X, np.full(30, 0.3)).predict(X), 0.3)
    assert not selector.get_support().any()


@every_ensemble
@pytest.mark.parametrize("n_features", [1, 3, 12])
def test_every_variable_can_be_relevant_however_few(selector, n_features):
    X, y, _ = make_sparse_regression(400, n_features, n_active=n_features, snr=20, random_state=0)
    assert selector.set_params(subset_size=10).fit(X, y).get_support().all()


@every_ensemble
def test_noise_gives_next_to_nothing(selector):
    problems = (make_sparse_regression(100, 30, snr=0, random_state=seed)[:2] for seed in range(5))
    assert sum(selector.fit(X, y).get_support().sum() for X, y in problems) <= 3


@every_selector
def test_fifteen_rows_and_fifty_columns_with_gaps(selector):
    X, y, coef = make_sparse_regression(15, 50, n_active=1, snr=50, missing="mcar", random_state=0)
    assert np.isfinite(selector.fit(X, y).predict(X)).all()
    if hasattr(selector, "selection_frequencies_"):
        assert selector.selection_frequencies_.argmax() == coef.argmax()


@every_ensemble
def test_forced_variables_are_selected_and_adjusted_for(selector, rng):
    table = (
        pd.DataFrame(rng.normal(size=(200, 30))).add_prefix("gene").assign(site=np.resize(list("abc"), 200))
    )
    table["age"] = table["gene0"] + 0.5 * rng.normal(size=200)
    y = table["age"] + table["gene1"] + rng.normal(size=200)
    selector.set_params(always_include=["age", "site"]).fit(table, y)
    assert {"gene1", "age", "site"} <= set(selector.get_feature_names_out())
    assert selector.selection_frequencies_[0] < 0.5
    roles = selector.summary().query("level == ''").set_index("variable")["role"]
    assert roles[["gene1", "age", "site"]].tolist() == ["selected", "adjusted for", "adjusted for"]
    assert selector.set_params(always_include=table.columns).fit(table, y).get_support().all()


@every_ensemble
def test_workers_change_nothing(selector, data):
    expected = clone(selector).fit(*data).summary()
    pd.testing.assert_frame_equal(
        selector.set_params(n_jobs=2).fit(*data).summary(), expected, check_exact=True
    )


@both_methods
def test_pooled_coefficients_are_not_attenuated_by_gaps(selector):
    X, y, coef = make_sparse_regression(3000, 6, n_active=3, correlation=0.3, missing="mar", random_state=0)
    np.testing.assert_allclose(selector.fit(X, y + 5).coef_, coef, atol=0.04)
    assert selector.intercept_ == pytest.approx(5, abs=0.04)


@both_methods
def test_a_new_threshold_acts_as_a_refit_would(selector, data, tmp_path):
    table, y = data
    before = selector.fit(table, y).get_support().sum()
    refitted = clone(selector).set_params(threshold=0.001).fit(table, y)
    save_model(selector, tmp_path / "model.json")
    assert selector.set_params(threshold=0.001).get_support().sum() > before
    np.testing.assert_array_equal(selector.predict(table), refitted.predict(table))

    loaded = load_model(tmp_path / "model.json").set_params(threshold=0.001)
    np.testing.assert_array_equal(loaded.get_support(), refitted.get_support())
    with pytest.raises(SettingError, match="no training data"):
        loaded.predict(table)
    with pytest.raises(SettingError, match="did not cross-validate"):
        selector.set_params(threshold="cv").get_support()


@both_methods
def test_cross_validation_chooses_a_threshold_on_held_out_rows(selector, data, tmp_path):
    table, y = data
    groups = np.arange(len(y)) // 3
    selector.set_params(threshold="cv", cv=GroupKFold(3)).fit(table, y, groups)
    assert {"gene0", "gene1", "site"} <= set(selector.get_feature_names_out())
    assert 1 < selector.cv_results_["mean_error"][selector.best_index_] < 2.5
    save_model(selector, tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").threshold_ == selector.threshold_

    X, noise, _ = make_sparse_regression(40, 300, snr=0, random_state=0)
    assert selector.set_params(cv=3).fit(X, noise).cv_results_["mean_error"].min() > 0.95 * noise.var()


@both_methods
def test_running_frequencies_are_bounded_and_end_at_the_result(selector):
    X, y, _ = make_sparse_regression(30, 150, n_active=2, random_state=0)
    selector.fit(X, y)
    assert selector.running_frequencies_.shape == (len(selector.running_steps_), 100) == (20, 100)
    np.testing.assert_array_equal(
        selector.running_frequencies_[-1], np.sort(selector.selection_frequencies_)[:49:-1]
    )


@both_methods
@pytest.mark.parametrize("threshold", [1, 1.5, -0.1, "auto", None, np.nan])
def test_a_useless_threshold_is_refused_before_the_data_are_read(selector, threshold):
    with pytest.raises(SettingError, match="threshold"):
        selector.set_params(threshold=threshold).fit(None, None)


@every_selector
def test_rows_without_a_response_are_refused(selector, data):
    table, y = data
    with pytest.raises(DataError, match=r"missing .* in 2 of 150 rows"):
        selector.fit(table, y.mask(y.index < 2))
