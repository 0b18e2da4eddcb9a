"""Ensembles that transform their columns or log their response."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.model_selection import KFold

from sparsemble import BestSplitRegressor, BestSplitRegressorCV, assess, load_model, save_model
from sparsemble._design.transforms import TRANSFORMS, Quantile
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


@pytest.mark.parametrize("name", TRANSFORMS)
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
    np.testing.assert_allclose(model.predict_interval(X), np.exp(on_logs.predict_interval(X)))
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
