"""The blended ensemble: what it learns, what it may not see, and that it is an estimator like the others."""

import json

import numpy as np
import pandas as pd
import pytest
from outcomes import FAMILIES, outcome, rows_of
from scipy.ndimage import gaussian_filter1d
from sklearn.model_selection import KFold

from sparsemble import (
    BestSplitRegressorCV,
    BlendedClassifier,
    BlendedRegressor,
    BlendedSurvival,
    assess,
    load_model,
    save_model,
)
from sparsemble._design.transforms import Quantile
from sparsemble._estimator.base import fitted_model
from sparsemble._outcomes import read_response
from sparsemble.exceptions import ModelFileError, SettingError


def blend(family="gaussian", **settings):
    settings = {"cv": 3, "random_state": 0} | settings
    if family in ("binomial", "multinomial"):
        return BlendedClassifier(**settings)
    return BlendedSurvival(**settings) if family == "cox" else BlendedRegressor(family=family, **settings)


@pytest.fixture(scope="module")
def curved():
    """A table with a turning, a saturating and a factor's effect; its response; and a blend of 120 rows."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(400, 12))).add_prefix("x").assign(site=rng.choice(list("abc"), 400))
    y = 3 * X["x0"].abs() - 1.5 * X["x1"] + 2 * (X["site"] == "b") + rng.normal(0, 0.5, 400)
    X["x1"] = np.exp(1.5 * X["x1"])
    return X, y, blend().fit(X[:120], y[:120])


def spectra(rng):
    """Return spectra whose scatter hides the response, beside a covariate."""
    amounts = rng.normal(1, 0.1, (150, 4))
    pure = gaussian_filter1d(rng.exponential(size=(4, 60)) ** 3, 4, axis=1)
    X = amounts @ pure * rng.lognormal(0, 0.3, (150, 1)) + rng.normal(0, 1e-3, (150, 60))
    table = pd.DataFrame(X).add_prefix("nm").assign(age=rng.normal(size=150))
    return table, 30 * amounts[:, 0] / amounts.sum(axis=1) + 0.3 * table["age"]


def test_it_learns_curves_that_a_line_cannot(curved):
    X, y, model = curved
    line = BestSplitRegressorCV(random_state=0).fit(X[:120], y[:120])
    assert model.score(X[120:], y[120:]) > 0.8 > line.score(X[120:], y[120:]) + 0.3
    table = model.summary().set_index(["variable", "level"])
    assert set(table.index.get_level_values(0)[:6]) == {"x0", "x1", "site"}
    assert table["shape"][[("x0", ""), ("x1", "")]].tolist() == ["turning", "falling"]
    assert table["slope"]["site", "b"] - table["slope"]["site", "a"] == pytest.approx(2, abs=0.4)
    assert not len(model.spectrum_)


def test_a_curve_and_its_effect_are_what_changing_the_variable_does_to_predictions(curved):
    X, y, model = curved

    def predictions(values):
        return model.predict(X.iloc[[7] * len(values)].assign(x0=np.asarray(values)))

    curve, values = model.effect_curve("x0"), X["x0"][:120]
    heights = predictions(values) - predictions([curve["value"][8]])
    np.testing.assert_allclose(np.interp(values, curve["value"], curve["contribution"]), heights, atol=1e-9)
    effect = model.summary().set_index("variable")["effect"]["x0"]
    assert abs(effect) == pytest.approx(heights.std() / y[:120].std(ddof=0))
    with pytest.raises(SettingError, match="'site' has no curve"):
        model.effect_curve("site")


def test_the_coefficients_multiply_the_named_terms(curved):
    X, _, model = curved
    numeric = X.filter(like="x").to_numpy()[:120]
    quantiles = Quantile().apply(numeric, Quantile().learn(numeric, np.ones(120)))
    terms = {f"site={level}": X["site"][:120] == level for level in "abc"}
    for j in range(12):
        terms |= {f"x{j}": numeric[:, j], f"quantile(x{j})": quantiles[:, j]}
        terms[f"bend(x{j})"] = np.abs(quantiles[:, j] - 0.5)
    design = pd.DataFrame(terms)[model.coef_names_].to_numpy(float)
    np.testing.assert_allclose(design @ model.coef_ + model.intercept_, model.predict(X[:120]))
    np.testing.assert_allclose(model.model_weights_ @ model.model_coefs_, model.coef_, atol=1e-12)


def test_a_wild_cell_moves_a_prediction_only_so_far(curved):
    X, _, model = curved
    assert model.predict(X[:1].assign(x1=1e6)) == pytest.approx(model.predict(X[:1].assign(x1=1e12)))


def test_weights_fall_with_the_held_out_error(curved):
    members = pd.DataFrame(curved[2].members_)
    odds = members["mean_error"] ** (-120 / 12)
    np.testing.assert_allclose(members["weight"], odds / odds.sum())


def test_spectra_are_recognised_and_their_scatter_removed(rng, tmp_path):
    X, y = spectra(rng)
    model = blend().fit(X[:50], y[:50])
    assert list(model.spectrum_) == list(X.columns[:60])
    assert pd.DataFrame(model.members_).query("views.str.contains('snv')")["weight"].sum() > 0.9
    assert model.score(X[50:], y[50:]) > 0.95
    save_model(model, tmp_path / "model.json")
    new = X[50:56].mask(rng.random((6, 61)) < 0.1)
    loaded = load_model(tmp_path / "model.json")
    np.testing.assert_allclose([loaded.predict(new[i : i + 1])[0] for i in range(6)], model.predict(new))


def test_a_folds_views_learn_from_its_training_rows_alone(rng, monkeypatch):
    X, seen, learn = rng.normal(size=(30, 4)), [], Quantile.learn
    monkeypatch.setattr(Quantile, "learn", lambda self, X, w: seen.append(X) or learn(self, X, w))
    blend(cv=KFold(3)).fit(X, X[:, 0])
    for block, rows in zip(seen, [*(train for train, _ in KFold(3).split(X)), np.arange(30)], strict=True):
        np.testing.assert_array_equal(block, X[rows])


def test_an_assessed_row_reaches_no_view_and_no_weight(rng):
    X = rng.normal(size=(40, 5))
    y, split = X[:, 0] + rng.normal(size=40), [(np.arange(30), np.arange(30, 40))]
    alone = blend().fit(X[:30], y[:30]).predict(X[30:])
    X[35:], y[30:] = 100 * X[35:], -y[30:]
    np.testing.assert_allclose(assess(blend(), X, y, cv=split).predictions[:5], alone[:5])


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_is_learnt_through_gaps_and_saved(family, rng, tmp_path):
    X = rng.normal(size=(300, 10))
    y = outcome(family, X, rng, strength=1.5)
    X[rng.random(X.shape) < 0.03] = np.nan
    model = blend(family).fit(X[:100], rows_of(y, np.arange(100)))
    new = read_response(y, 300, family=family).take(np.arange(100, 300))
    scores, null = fitted_model(model).scores(X[100:]), new.loss.null_scores()[:, np.newaxis]
    assert new.loss.errors(scores).mean() < 0.95 * new.loss.errors(null + 0 * scores).mean()
    assert model.summary()["variable"][0] in ("x0", "x1", "x2")
    save_model(model, tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict_models(X), model.predict_models(X))
    pd.testing.assert_frame_equal(loaded.summary(), model.summary())


def test_an_exposure_is_an_offset(rng):
    X, exposure = rng.normal(size=(120, 5)), rng.uniform(1, 30, 120)
    rates = np.exp(0.5 * X[:, 0])
    model = blend("poisson").fit(X, rng.poisson(rates * exposure), exposure=exposure)
    assert np.abs(np.log(model.predict(X, exposure=1) / rates)).mean() < 0.08


def test_units_workers_and_useless_columns_change_nothing(rng):
    X = rng.normal(size=(40, 6))
    y = X[:, 0] ** 2 + X[:, 1] + rng.normal(size=40)
    moved = np.column_stack([np.full(40, np.nan), (X + 100) * np.geomspace(1e-9, 1e9, 6), np.ones(40)])
    model = blend(n_jobs=2).fit(moved, y * 1e6)
    np.testing.assert_allclose(model.predict(moved) / 1e6, blend().fit(X, y).predict(X), atol=1e-4)
    assert list(model.used_features_) == [f"x{j}" for j in range(1, 7)]


def test_a_forced_variable_is_a_straight_unshrunk_line_in_every_member(rng):
    X = np.column_stack([np.ones(50), rng.normal(size=(50, 6))])
    model = blend(always_include=[3]).fit(X, 2 * X[:, 3] + 1e-3 * rng.normal(size=50))
    assert [name for name in model.coef_names_ if "x3" in name] == ["x3"]
    np.testing.assert_allclose(model.model_coefs_[:, list(model.coef_names_).index("x3")], 2, atol=0.01)


def test_it_can_be_transformed_first_and_robust(rng):
    X = rng.lognormal(size=(60, 6))
    y = 3 * np.log(X[:, 0]) + rng.normal(0, 0.3, 60)
    model = blend(transforms="log", robust=True).fit(X, y + 50 * (np.arange(60) < 3))
    assert {0, 1, 2} <= set(model.trimmed_rows_)
    assert model.score(X, y) > 0.95
    assert "quantile(log(x0))" in model.coef_names_


def test_on_noise_and_on_nothing_it_predicts_about_the_mean(rng):
    X, y = rng.normal(size=(300, 40)), rng.normal(size=60)
    assert blend(cv=5).fit(X[:60], y).predict(X[60:]).var() < 0.1
    np.testing.assert_allclose(blend().fit(np.ones((60, 3)), y).predict(X[:2, :3]), y.mean())
    np.testing.assert_allclose(blend().fit(X[:60], np.full(60, 0.3)).predict(X), 0.3)


@pytest.mark.parametrize("shape", [(2, 1), (3, 30), (5, 2), (40, 1)])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_tiny_tables_give_finite_results(family, shape, rng):
    X = rng.normal(size=shape)
    assert np.isfinite(blend(family).fit(X, np.arange(len(X)) % 2).predict_models(X)).all()


@pytest.mark.parametrize(
    "damage",
    [
        lambda section: section.pop("views"),
        lambda section: section["views"].reverse(),
        lambda section: section["views"][2]["columns"].reverse(),
        lambda section: section["views"][0]["columns"].reverse(),
        lambda section: section["gains"].pop(),
    ],
)
def test_a_damaged_view_is_refused(damage, curved, tmp_path):
    save_model(curved[2], path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    damage(document["ensemble"])
    path.write_text(json.dumps(document))
    with pytest.raises(ModelFileError, match="damaged"):
        load_model(path)
