"""Ensembles that transform their columns or log their response."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.model_selection import KFold

from sparsemble import (
    BestSplitRegressor,
    BestSplitRegressorCV,
    BlendedRegressor,
    ConditionedSubsetSelector,
    StepwiseSelector,
    assess,
    load_model,
    save_model,
)
from sparsemble._design.pipeline import OFFERED
from sparsemble._design.transforms import Quantile
from sparsemble.cli import main
from sparsemble.exceptions import DataError, ModelFileError
from sparsemble.report import fit_report

QUICK = {"model_size": [2, 3], "max_sharing": 5, "shrinkage": 0.01, "cv": 3, "random_state": 0}


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.lognormal(size=(60, 8))).add_prefix("g")


@pytest.fixture
def y(X, rng):
    return 2 * np.log(X["g0"]) - np.log(X["g1"]) + rng.normal(0, 0.1, len(X))


def test_it_is_the_fit_to_columns_transformed_by_hand(X, y):
    model = BestSplitRegressorCV(transforms="log", **QUICK).fit(X, y)
    by_hand = BestSplitRegressorCV(**QUICK).fit(np.log(X), y)
    np.testing.assert_allclose(model.cv_results_["mean_error"], by_hand.cv_results_["mean_error"])
    np.testing.assert_allclose(model.predict(X), by_hand.predict(np.log(X)))
    assert model.summary()["term"][0] == "log(g0)"


@pytest.mark.parametrize("gaps", [False, True])
def test_held_out_rows_teach_no_transformation(X, y, gaps):
    X.iloc[50, 3] = np.nan if gaps else 1.0
    train, test = np.arange(20, 60), np.arange(20)
    X.iloc[test] *= 5
    cell = {"model_size": 2, "max_sharing": 5, "shrinkage": 0.01, "transforms": "quantile"}
    tuned = BestSplitRegressorCV(cv=[(train, test)], rule="min", **cell).fit(X, y)
    alone = BestSplitRegressor(**cell).fit(X.iloc[train], y[train])
    error = np.mean((alone.predict(X.iloc[test]) - y[test]) ** 2)
    assert tuned.cv_results_["mean_error"][0] == pytest.approx(error)


def test_assess_learns_from_each_folds_training_rows(X, y, monkeypatch):
    sizes, learn = [], Quantile.learn
    monkeypatch.setattr(Quantile, "learn", lambda self, X, w: sizes.append(len(X)) or learn(self, X, w))
    assess(BestSplitRegressor(transforms="quantile"), X, y, cv=KFold(3))
    assert sizes == [40] * 3


@pytest.mark.parametrize("name", OFFERED)
def test_a_saved_model_predicts_a_row_with_gaps_alike_in_any_batch(name, X, y, rng, tmp_path):
    X = X.mask(rng.random(X.shape) < 0.1)
    model = BestSplitRegressor(transforms=name, model_size=2).fit(X, y)
    save_model(model, tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    np.testing.assert_allclose([loaded.predict(X.iloc[[i]])[0] for i in range(6)], model.predict(X)[:6])


@pytest.mark.parametrize(("key", "value"), [("window", 3), ("columns", [0, 99]), ("learnt", [[1.0]])])
def test_a_damaged_step_is_refused(key, value, X, y, tmp_path):
    save_model(BestSplitRegressor(transforms="log").fit(X, y), path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["transforms"][0][key] = value
    path.write_text(json.dumps(document))
    with pytest.raises(ModelFileError, match="damaged"):
        load_model(path)


def test_only_a_transformation_across_the_row_needs_the_unused_columns(X, y):
    model = BestSplitRegressor(model_size=2, n_models=1, transforms="log").fit(X, y)
    np.testing.assert_allclose(model.predict(X[["g1", "g0"]]), model.predict(X.assign(g5=-1.0)))
    model.set_params(transforms="g[0-5]=clr").fit(X, y)
    assert list(model.used_features_) == [f"g{j}" for j in range(6)]
    with pytest.raises(DataError, match="lacks: 'g4'"):
        model.predict(X.drop(columns="g4"))
    assert "prediction needs all 6 of these columns" in fit_report(model)


@pytest.mark.parametrize("name", ["log", "clr", "log-cpm"])
def test_a_negative_value_is_refused_by_its_column(name, X, y):
    model = BestSplitRegressor(transforms=name).fit(X, y)
    X.loc[2, "g0"] = -3.0
    for call in (lambda: model.predict(X), lambda: model.fit(X, y)):
        with pytest.raises(DataError, match=r"'g0' is negative \(-3\) in data row 3"):
            call()


@pytest.mark.parametrize("name", ["log", "quantile"])
def test_a_robust_fit_trims_rows_of_a_transformed_table(name, X, y):
    spoiled, weights = y + 40 * (y.index < 4), 1.0 * (y.index < 57)
    X.iloc[10, 4] = np.nan
    model = BestSplitRegressorCV(transforms=name, robust=True, **QUICK).fit(X, spoiled, sample_weight=weights)
    assert set(range(4)) <= set(model.trimmed_rows_)
    assert model.score(X, y) > 0.85
    assert "Outliers" in fit_report(model, X, spoiled, sample_weight=weights)


def test_a_logged_response_has_predictions_and_intervals_in_its_own_units(X, y):
    on_logs = BestSplitRegressorCV(transforms="log", **QUICK)
    model = BestSplitRegressorCV(transforms="log", family="lognormal", **QUICK)
    for one, target in ((on_logs, y), (model, np.exp(y))):
        one.fit(X, target).calibrate(assess(one, X, target, random_state=0).residuals)
    np.testing.assert_allclose(model.predict(X), np.exp(on_logs.predict(X)))
    np.testing.assert_allclose(model.predict_interval(X), np.exp(on_logs.predict_interval(X)), rtol=0.02)
    with pytest.raises(DataError, match="not above 0"):
        model.fit(X, y)


def test_the_commands_transform_when_fitting_and_predicting(X, y, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(y=np.exp(y)).to_csv("data.csv", index=False)
    flags = "--target y --family lognormal --transform g*=log --model-size 2 --out run"
    assert "natural logarithm" in CliRunner().invoke(main, f"fit data.csv {flags}").output
    CliRunner().invoke(main, "predict run/model.json data.csv --interval 0.9 --out new.csv")
    new = pd.read_csv("new.csv")
    assert np.exp(y).between(new["lower"], new["upper"]).mean() > 0.85
    assert (new["upper"] / new["lower"]).max() < 2
    refused = CliRunner().invoke(main, "fit data.csv --target y --transform h*=log --out other")
    assert "--transform names 'h*'" in refused.output


@pytest.mark.parametrize(
    "model",
    [
        BestSplitRegressor(transforms=["snv", "derivative"], model_size=2),
        StepwiseSelector(transforms="second-derivative"),
        BlendedRegressor(cv=2, random_state=0),
    ],
)
def test_wavelengths_sorted_as_text_give_the_same_model(model, rng, tmp_path):
    X = pd.DataFrame(rng.normal(size=(40, 60)).cumsum(axis=1)[:, 30:], columns=range(970, 1030, 2))
    y, X = X[1002] - X[996] + rng.normal(0, 0.2, 40), X.add_prefix("nm")
    X.iloc[3, 14] = np.nan
    expected = model.fit(X, y).predict(X)
    save_model(model.fit(X[sorted(X)], y), tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    np.testing.assert_allclose(loaded.predict(X), expected, atol=0.01 * y.std())
    if isinstance(model, BlendedRegressor):
        assert list(loaded.spectrum_) == list(X)


@pytest.mark.parametrize(
    "kind", [BestSplitRegressor, partial(ConditionedSubsetSelector, n_passes=20, random_state=0)]
)
@pytest.mark.parametrize("name", [name for name, kind in OFFERED.items() if kind.is_across_row])
def test_a_step_across_the_row_takes_a_forced_covariate_only_by_name(kind, name, X, y, rng):
    X.insert(0, "site", pd.Categorical(rng.choice(list("abc"), len(X))))
    X["age"] = rng.uniform(20, 80, len(X))
    bare, own, named = (
        kind(transforms=step, always_include=["age"]).fit(X, y)
        for step in (name, f"g*={name}", f"g*,age={name}")
    )
    np.testing.assert_array_equal(bare.predict(X), own.predict(X))
    assert (bare.coef_names_[-1], named.coef_names_[-1]) == ("age", f"{name}(age)")


SCALES = {
    "counts": lambda counts: counts,
    "proportions": lambda counts: counts / counts.sum(axis=1, keepdims=True),
    "percentages": lambda counts: 100 * counts / counts.sum(axis=1, keepdims=True),
    "per million": lambda counts: 1e6 * counts / counts.sum(axis=1, keepdims=True),
}


@pytest.fixture
def counts(rng):
    counts = rng.poisson(rng.lognormal(4, 1, (60, 12)) * rng.uniform(1, 5, (60, 1))) + 1.0
    counts[:, 2:][rng.random((60, 10)) < 0.3] = 0
    return counts


@pytest.mark.parametrize("name", ["clr", "log-cpm"])
@pytest.mark.parametrize("scale", SCALES)
def test_a_pseudo_count_refuses_rows_on_another_scale(name, scale, counts, tmp_path):
    X, y = SCALES[scale](counts), np.log(counts[:, 0] / counts[:, 1])
    save_model(BestSplitRegressor(transforms=name).fit(X, y), tmp_path / "model.json")
    model = load_model(tmp_path / "model.json")
    for other in SCALES.keys() - {scale}:
        with pytest.raises(DataError, match="Give the new rows on that scale"):
            model.predict(SCALES[other](counts))
    np.testing.assert_allclose([model.predict(X[[i]])[0] for i in range(60)], model.predict(X))


def test_counts_of_any_depth_and_log_ratios_without_zeros_are_taken(counts):
    y, model = np.log(counts[:, 0] / counts[:, 1]), BestSplitRegressor(transforms="clr", model_size=2)
    logs = np.log(np.maximum(100 * counts, counts[counts > 0].min() / 2))
    expected = (logs - logs.mean(axis=1, keepdims=True)) @ model.fit(counts, y).coef_ + model.intercept_
    np.testing.assert_allclose(model.predict(100 * counts), expected)
    np.testing.assert_allclose(model.predict(SCALES["proportions"](counts + 1)), model.predict(counts + 1))
