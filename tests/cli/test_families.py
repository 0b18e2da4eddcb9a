"""`fit`, `predict` and `compare` for times, several classes, counts and weights."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from outcomes import best_split, outcome

from sparsemble import load_model, validate
from sparsemble.cli import main
from sparsemble.report import plot_model_map

QUICK = ["--model-size", "3", "--shrinkage", "0.1", "--max-sharing", "2", "--folds", "3"]


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.normal(size=(80, 6)).round(3), columns=list("abcdef"))


@pytest.fixture
def run(tmp_path):
    def run(verb, table, *flags, status=0):
        table.to_csv(tmp_path / "data.csv", index=False)
        files = [tmp_path / "model.json", tmp_path / "data.csv"]
        arguments = files if verb == "predict" else [files[1], "--out", tmp_path]
        result = CliRunner().invoke(main, [verb, *map(str, arguments), *flags])
        assert result.exit_code == status, result.output
        if verb == "predict" and not status:
            return pd.read_csv(io.StringIO(result.stdout))
        return " ".join(result.output.split())

    return run


def test_a_censored_time(run, X, rng, tmp_path):
    y = outcome("cox", X.to_numpy(), rng)
    table = X.assign(months=y["time"], status=np.where(y["event"], "dead", "alive"))
    flags = ["--target", "months", "--event", "status", *QUICK]
    assert "--positive" in run("fit", table, *flags, status=2)
    assert "These methods can: best-split, best-subset, blend and panel" in run(
        "fit", table, *flags[:4], "--positive", "dead", "--method", "split-lasso", status=2
    )
    assert f"{y['event'].sum()} events" in run("fit", table, *flags, "--positive", "dead")
    model, page = load_model(tmp_path / "model.json"), (tmp_path / "report.html").read_text()
    assert "Kaplan-Meier curves" in page
    assert "Hazard ratio</th>" in page
    variables = pd.read_csv(tmp_path / "variables.csv")
    assert_allclose(variables["hazard_ratio"], np.exp(variables["coefficient"]))
    assert variables.set_index("variable").loc["a", "hazard_ratio"] > 1.2
    printed = run("predict", X, "--horizon", "1")
    assert_allclose(printed["prediction"], model.predict(X))
    assert_allclose(printed["risk"], 1 - model.predict_survival(X, [1])[:, 0])
    assert "interval needs a number" in run("predict", X, "--interval", "0.9", status=2)


@pytest.mark.parametrize("coded", [False, True])
def test_several_classes(run, X, rng, tmp_path, coded):
    y = outcome("multinomial", X.to_numpy(), rng)
    y = np.unique(y, return_inverse=True)[1] + 1 if coded else y
    assert "3 classes" in run(
        "fit", X.assign(y=y), "--target", "y", *QUICK, *["--family", "multinomial"] * coded
    )
    assert "Confusion matrix" in (tmp_path / "report.html").read_text()
    printed, model = run("predict", X), load_model(tmp_path / "model.json")
    assert_allclose(printed[[f"probability_{label}" for label in np.unique(y)]], model.predict_proba(X))
    assert (printed["prediction"] == y).mean() > 0.65
    assert "A horizon needs a censored time" in run("predict", X, "--horizon", "1", status=2)


def test_positive_chooses_the_class_that_is_described(run, X, rng):
    table = X.assign(y=outcome("binomial", X.to_numpy(), rng))
    assert "log odds of 'ill'" in run("fit", table, "--target", "y", "--positive", "Ill", *QUICK)
    assert run("predict", X)["probability_ill"].corr(X["a"]) > 0.5


def test_counts_with_an_exposure_and_weights(run, X, rng, tmp_path):
    table = X.assign(years=rng.uniform(1, 5, 80).round(2), copies=rng.integers(0, 3, 80))
    table["y"] = rng.poisson(table["years"] * np.exp(X["a"]))
    flags = ["--target", "y", "--family", "poisson", "--exposure", "years", "--frequency-weight", "copies"]
    assert "identical rows" in run("fit", table, *flags, *QUICK)
    expected = best_split("poisson", model_size=3, shrinkage=0.1, max_sharing=2, cv=3)
    expected.fit(X, table["y"], frequency_weight=table["copies"], exposure=table["years"])
    assert_allclose(run("predict", table)["prediction"], expected.predict(X, exposure=table["years"]))
    assert "no column 'years'" in run("predict", X, status=2)
    assert_allclose(
        run("predict", X.assign(one=1), "--exposure", "one")["prediction"], expected.predict(X, exposure=1)
    )
    assert "Poisson deviance" in run("compare", table, *flags, "--method", "ridge", "--repeats", "1")


def test_an_error_points_at_the_files_own_row(run, X):
    y = np.r_[np.nan, 1, -4, np.arange(77)]
    assert "negative (-4) in row 4" in run(
        "fit", X.assign(y=y), "--target", "y", "--family", "poisson", status=2
    )


@pytest.mark.parametrize("family", ["gaussian", "multinomial", "cox"])
def test_a_blend_is_fitted_reported_validated_and_used(run, X, rng, tmp_path, family):
    y, is_time = outcome(family, X.to_numpy(), rng, strength=2), family == "cox"
    table = X.join(y.rename(columns={"time": "y"})) if is_time else X.assign(y=y)
    table.insert(0, "idle", 1.0)
    flags = ["--target", "y", "--method", "blend", "--folds", "2", "--repeats", "1"]
    assert "blend: 6 models" in run("fit", table, *flags, *["--event", "event"] * is_time)
    page, model = (tmp_path / "report.html").read_text("utf-8"), load_model(tmp_path / "model.json")
    assert "The members of the blend" in page
    assert f"The effect of {model.summary()['variable'][0]}" in page
    labels = [label.get_text() for label in plot_model_map(model).get_yticklabels()]
    assert labels == model.summary()["variable"][:6].tolist()
    assert len(run("predict", table)) == len(table)
    assert validate(model, table).beats_baseline


def test_whole_factors_count_once(run, X, rng, tmp_path):
    table = X.assign(site=rng.choice(list("pqrs"), len(X)))
    table["y"] = table["site"].map({"p": 0, "q": 3, "r": 6, "s": 9}) + 0.1 * X["a"]
    run("fit", table, "--target", "y", "--model-size", "1", "--whole-factors", "--no-assess")
    assert load_model(tmp_path / "model.json").score(table, table["y"]) > 0.99


def test_ordered_classes_need_their_order_and_then_get_a_probability_each(run, X, rng):
    codes = np.searchsorted([-1, 1], 2 * X["a"] + rng.logistic(size=80))
    table = X.assign(pain=np.array(["low", "some, at night", "high"])[codes])
    assert "--levels" in run("fit", table, "--target", "pain", "--family", "ordinal", status=2)
    assert "List each once" in run("fit", table, "--target", "pain", "--levels", "low,high", status=2)
    said = run("fit", table, "--target", "pain", "--levels", 'low, "some, at night",high,unseen', *QUICK)
    assert "proportional odds" in said
    assert "concordance" in said
    found = run("predict", X)
    shares = found[["probability_low", "probability_some, at night", "probability_high"]]
    assert_allclose(shares.sum(axis=1), 1)
    assert np.corrcoef(shares["probability_high"], X["a"])[0, 1] > 0.7
    run("fit", X.assign(pain=8 + codes), "--target", "pain", "--family", "ordinal", "--no-assess", *QUICK)
    assert_allclose(run("predict", X)["score"], found["score"])


def test_matched_sets_are_counted_scored_and_validated(run, X, rng, tmp_path):
    gain = (X["a"] - X["a"].to_numpy()[np.arange(80) ^ 1]).to_numpy()[::2]
    first = 2 * gain > rng.logistic(size=40)
    table = X.assign(pair=np.arange(80) // 2, case=np.column_stack([first, ~first]).ravel() * 1)
    table.loc[:1, "case"] = 0
    said = run("fit", table, "--target", "case", "--strata", "pair", *QUICK)
    assert "in 39 matched sets" in said
    assert "no case or no control: 1 set" in said
    assert np.corrcoef(run("predict", X)["prediction"], X["a"])[0, 1] > 0.8
    table.to_csv(tmp_path / "new.csv", index=False)
    arguments = [tmp_path / "model.json", tmp_path / "new.csv", "--out", tmp_path / "checked"]
    assert "Concordance" in CliRunner().invoke(main, ["validate", *map(str, arguments)]).output
    assert "conditional logistic" in run("select", table, "--target", "case", "--strata", "pair")


def test_a_stratified_risk_comes_from_the_rows_own_baseline(run, X, rng):
    site = np.tile([1, 2], 40)
    table = X.assign(site=site, time=rng.exponential(np.exp(-X["a"]) * 10.0**site).round(2), died=1)
    said = run("fit", table, "--target", "time", "--event", "died", "--strata", "site", *QUICK)
    assert "each of 2 strata" in said
    risks = run("predict", table, "--horizon", "10")["risk"].groupby(site).mean()
    assert_allclose(risks, (table["time"] <= 10).groupby(site).mean(), atol=0.1)
    assert "--strata" in run("predict", X, "--horizon", "10", status=2)
    assert "no baseline hazard" in run("predict", X.assign(site=3), "--horizon", "10", status=2)
    assert len(run("predict", X)) == 80
