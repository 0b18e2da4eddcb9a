from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from outcomes import outcome
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import sparsemble as sp
from sparsemble._solvers.panel import Option, PanelSearch
from sparsemble.exceptions import SettingError
from sparsemble.linear_model import _panel


def panel(**settings):
    return sp.PanelRegressor(random_state=0, **settings)


def table(rng, n=100, p=20):
    return pd.DataFrame(rng.normal(size=(n, p))).add_prefix("v")


@pytest.mark.parametrize("size", [1, 2, 3])
def test_the_search_finds_the_best_subset_of_blocks(size, rng):
    terms = rng.normal(size=(60, 12)) + rng.normal(size=(60, 1))
    targets, weights = rng.normal(size=(2, 12)) @ terms.T, rng.uniform(0.5, 1, 60)
    blocks = np.split(np.arange(1, 12), [1, 2, 3, 6, 7, 9, 10])
    search = PanelSearch(
        terms, targets, weights, np.array([0]), [Option(*one) for one in enumerate(blocks)], 1.0
    )

    def distance(chosen):
        X = terms[:, [0, *np.concatenate([blocks[k] for k in chosen])]]
        return np.sum((LinearRegression().fit(X, targets.T, weights).predict(X) - targets.T).T ** 2 @ weights)

    best = min(combinations(range(len(blocks)), size), key=distance)
    assert sorted(search.best(size)) == list(best)
    assert search.distance(best) == pytest.approx(distance(best))


def test_the_automatic_size_is_the_number_of_strong_signals_and_0_on_noise(rng):
    X, noise = rng.normal(size=(100, 500)), rng.normal(size=100)
    assert list(panel().fit(X, X[:, :5].sum(axis=1) + noise).used_features_) == ["x0", "x1", "x2", "x3", "x4"]
    fits = [panel().fit(X[:, :100], rng.permutation(noise)) for _ in range(5)]
    empty = [one for one in fits if not one.size_]
    assert len(empty) >= 4
    assert_allclose(empty[0].predict(X[:, :100]), noise.mean(), atol=0.05)
    assert "nothing was gained" in sp.report.fit_report(empty[0], X[:, :100], noise)


def test_a_panel_of_all_the_variables_is_its_linear_reference(rng):
    X = table(rng, p=4)
    y = X @ [1, 2, 3, 4] + rng.normal(size=100)
    assert_allclose(
        panel(size=4, reference=Ridge(30)).fit(X, y).predict(X), Ridge(30).fit(X, y).predict(X), atol=1e-6
    )
    model = sp.PanelClassifier(size=4, reference=LogisticRegression(), random_state=0).fit(X, y > 0)
    assert_allclose(model.predict_proba(X), LogisticRegression().fit(X, y > 0).predict_proba(X), atol=1e-4)


def test_no_other_column_has_a_say_even_in_a_gap(rng, tmp_path):
    X = table(rng) + 2 * rng.normal(size=(100, 1))
    y = X["v0"] + X["v1"] + 3 * (site := rng.integers(4, size=100)) + rng.normal(size=100)
    X = X.assign(site=np.array(list("abcd"))[site]).mask(rng.random((100, 21)) < 0.1)
    sp.save_model(model := panel(size=3).fit(X, y), tmp_path / "model.json")
    assert model.size_ == 3
    assert "site" in model.used_features_
    assert_allclose(sp.load_model(tmp_path / "model.json").predict(X[model.used_features_]), model.predict(X))


def test_a_curve_is_taken_where_it_is_clearly_better(rng):
    X = table(rng, 600)
    y = 3 * X["v0"].abs() + X["v1"] + 0.5 * rng.normal(size=600)
    model = panel(size=2).fit(X[:150], y[:150])
    assert model.summary().set_index("variable")["shape"].to_dict() == {"v0": "turning", "v1": "line"}
    assert model.score(X[150:], y[150:]) > 0.85
    curve = model.effect_curve("v0")
    heights = model.predict(pd.DataFrame({"v0": curve["value"], "v1": 0.0}))
    assert_allclose(np.diff(heights), np.diff(curve["contribution"]))


def test_forced_variables_count_and_a_dear_one_gives_way_to_its_copy(rng):
    X = table(rng)
    X["copy"] = X["v0"] + 0.15 * rng.normal(size=100)
    y = 2 * X["v0"] + 2 * X["v1"] + rng.normal(size=100)
    assert list(panel(size=3, always_include="v9", costs={"copy": 50}).fit(X, y).used_features_) == [
        "v0",
        "v1",
        "v9",
    ]
    cheap = panel(size=2, costs={"v[01]": 10}).fit(X, y)
    assert (list(cheap.used_features_), cheap.cost_) == (["v1", "copy"], 11)
    assert list(cheap.stand_ins_["copy"]) == ["v0"]


def test_rivals_are_disjoint_and_shared_fits_are_the_single_ones(rng):
    X = table(rng, 60) + 2 * rng.normal(size=(60, 1))
    y = X.mean(axis=1) + rng.normal(size=60)
    found = sp.assess_panel(model := panel(size=3), X, y, cv=3, random_state=1)
    assert len({name for one in found.panels for name in one.used_features_}) == 9
    assert_array_equal(found.panels[2].predict(X), panel(size=3, rival=2).fit(X, y).predict(X))
    errors = found.sizes.set_index("size")["error"]
    assert errors[3] == found.error == pytest.approx(sp.assess(model, X, y, cv=3, random_state=1).error)
    assert errors[7] == pytest.approx(sp.assess(panel(size=7), X, y, cv=3, random_state=1).error)
    blend = sp.assess(sp.BlendedRegressor(random_state=0), X, y, cv=3, random_state=1)
    assert found.reference_error == pytest.approx(blend.error)
    assert found.members["share"].sum() == pytest.approx(3)


@pytest.mark.parametrize(
    ("kind", "family", "by_row"),
    [
        (sp.PanelRegressor, "poisson", {"exposure": np.linspace(0.8, 1.2, 120)}),
        (sp.PanelRegressor, "lognormal", {"sample_weight": np.arange(120) % 5}),
        (sp.PanelClassifier, "multinomial", {"groups": np.arange(120) // 2}),
        (sp.PanelClassifier, "ordinal", {}),
        (sp.PanelClassifier, "binomial", {"strata": np.arange(120) // 6}),
        (sp.PanelSurvival, "cox", {"strata": np.arange(120) % 2}),
    ],
)
def test_every_family_is_imitated_assessed_and_reported(kind, family, by_row, rng):
    X = table(rng, 120, 6)
    y = outcome({"lognormal": "gamma", "ordinal": "gaussian"}.get(family, family), X.to_numpy(), rng)
    y = pd.qcut(y, 4, labels=False) if family == "ordinal" else y
    model = kind(size=2, random_state=0, **{} if family == "cox" else {"family": family})
    found = sp.assess_panel(model, X, y, n_rivals=1, cv=2, random_state=0, **by_row)
    assert set(found.panels[0].used_features_) <= {"v0", "v1", "v2"}
    assert found.error < min(found.baseline_error, 1.2 * found.reference_error)
    by_row.pop("groups", None)
    assert "The formula" in sp.report.fit_report(found.panels[0], X, y, assessment=found, **by_row)


def test_a_modifier_costs_no_further_variable(rng):
    X = table(rng, 300, 8).assign(arm=rng.integers(2, size=300))
    y = X["v0"] + 2 * X["v1"] * X["arm"] + rng.normal(size=300)
    model = panel(size=3, treatment="arm").fit(X, y)
    assert list(model.used_features_) == ["v0", "v1", "arm"]
    assert np.abs(model.predict_benefit(X) - 2 * X["v1"]).mean() < 0.35


def test_any_estimator_is_a_reference_and_sees_the_factors(rng):
    X = table(rng, p=5).assign(site=rng.choice(list("abc"), 100))
    y = X["v0"] + 2 * (X["site"] == "b") + 0.3 * rng.normal(size=100)
    steps = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    assert list(panel(reference=make_pipeline(steps, Ridge())).fit(X, y).used_features_) == ["v0", "site"]
    forest = sp.PanelClassifier(size=1, reference=ExtraTreesClassifier(30), random_state=0)
    assert list(forest.fit(X.iloc[:, :5], X["v3"] > 0).used_features_) == ["v3"]


def test_a_wide_sparse_table_is_screened_and_stays_compact(rng, monkeypatch):
    monkeypatch.setattr(_panel, "_MOST_CELLS_TO_BLEND", 0)
    monkeypatch.setattr(sparse.csc_array, "todense", None)
    X = sparse.random_array((150, 2600), density=0.2, rng=rng, format="csc")
    y = 9 * X[:, [7, 2500]].sum(axis=1) + rng.normal(size=150)
    assert list(panel(size=2).fit(X, y).used_features_) == ["x7", "x2500"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 1, "always_include": ["v0", "v1"]}, "counts the 2 variables"),
        ({"size": 2.5}, "size is 2.5"),
        ({"costs": [1, 2]}, "one for each of 20"),
        ({"costs": {"v0": -1}}, "at least 0"),
        ({"transforms": "snv"}, "needs all of its 20 columns"),
        ({"reference": "forest"}, "give a scikit-learn estimator"),
    ],
)
def test_a_bad_setting_is_named(settings, message, rng):
    with pytest.raises(SettingError, match=message):
        panel(**settings).fit(table(rng), rng.normal(size=100))


def test_a_sparse_table_is_assessed_as_its_dense_copy(rng):
    X = rng.normal(size=(60, 12)) * (rng.random((60, 12)) < 0.5)
    y = 2 * X[:, 0] + rng.normal(size=60)
    dense, compact = (
        sp.assess_panel(panel(size=2), one, y, cv=2, n_rivals=0, random_state=0)
        for one in (X, sparse.csr_array(X))
    )
    assert compact.reference_error == pytest.approx(dense.reference_error)
