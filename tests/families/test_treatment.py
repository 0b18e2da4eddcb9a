import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from numpy.testing import assert_allclose
from outcomes import outcome

import sparsemble as sp
from sparsemble.cli import main
from sparsemble.exceptions import DataError, SettingError

TIMES = "\N{MULTIPLICATION SIGN}"


def trial(rng, n=300, modifies=1.0):
    """v0 is prognostic, and v1 changes the effect."""
    X = pd.DataFrame(rng.normal(2, 1, (n, 12))).add_prefix("v")
    X["arm"] = np.where(rng.random(n) < 0.65, "drug", "placebo")
    benefit = 0.5 + modifies * (X["v1"] - 2)
    return X, 3 * X["v0"] + (X["arm"] == "drug") * benefit + rng.normal(size=n), benefit


def test_with_every_variable_the_benefit_is_that_of_least_squares(rng):
    X, y, _ = trial(rng)
    X = X[["v0", "arm", "v1"]]
    model = sp.BestSplitRegressor(n_models=1, model_size=4, treatment="arm").fit(X, y)
    drug, values = (X["arm"] == "drug").to_numpy()[:, np.newaxis], sm.add_constant(X[["v0", "v1"]].to_numpy())
    peer = sm.OLS(y.to_numpy(), np.hstack([values, values * drug])).fit()
    assert_allclose(model.predict(X), peer.fittedvalues, atol=1e-6)
    assert_allclose(model.predict_benefit(X.drop(columns="arm")), values @ peer.params[3:], atol=1e-6)
    assert list(model.coef_names_) == ["v0", "arm=drug", "v1", f"v0 {TIMES} arm=drug", f"v1 {TIMES} arm=drug"]


def test_the_named_arm_is_the_treated_one_in_a_frame_or_an_array(rng):
    X, y, _ = trial(rng)
    usual, reverse = (
        sp.BestSplitRegressor(model_size=2, treatment=t).fit(X, y) for t in ("arm", "arm=placebo")
    )
    assert_allclose(usual.predict_benefit(X), -reverse.predict_benefit(X), atol=1e-8)
    cells = X.assign(arm=X["arm"] == "drug").to_numpy(float)
    by_position = sp.BestSplitRegressor(model_size=2, treatment=12).fit(cells, y)
    assert_allclose(by_position.predict_benefit(cells), usual.predict_benefit(X), atol=1e-8)


@pytest.mark.parametrize(
    ("arms", "error", "message"),
    [
        (["drug"], DataError, "needs two arms, and has 1"),
        (["a", "b", "c"], DataError, "Keep the rows of two arms"),
        (["drug", "placebo", None], DataError, "missing in"),
        (["a", "b"], SettingError, "Give treatment as 'arm=[ab]'"),
    ],
)
def test_unclear_arms_are_refused(arms, error, message, rng):
    X, y, _ = trial(rng, 60)
    with pytest.raises(error, match=message):
        sp.BestSplitRegressor(treatment="arm").fit(X.assign(arm=np.resize(np.array(arms, object), 60)), y)


@pytest.mark.parametrize("modifies", [0.0, 1.0])
def test_a_strong_prognostic_marker_is_no_modifier(modifies, rng):
    X, y, _ = trial(rng, modifies=modifies)
    selector = sp.ConditionedSubsetSelector(treatment="arm", random_state=0).fit(X, y)
    found = selector.summary().query("role == 'selected' and level == ''")["variable"]
    assert set(found) == ({"v0", "v1", f"v1 {TIMES} arm"} if modifies else {"v0"})
    assert list(selector.transform(X)) == (["v0", "v1", "arm"] if modifies else ["v0", "arm"])


@pytest.mark.parametrize(
    ("kind", "family"),
    [
        (sp.BlendedRegressor, "gaussian"),
        (sp.BestSplitClassifier, "binomial"),
        (sp.BestSplitClassifier, "multinomial"),
        (sp.BestSplitSurvival, "cox"),
        (sp.LassoSelector, "gaussian"),
        (sp.KnockoffSelector, "gaussian"),
    ],
)
def test_a_model_with_gaps_factors_and_transforms_is_saved_and_validated(kind, family, rng, tmp_path):
    X, _, _ = trial(rng, 120)
    y = outcome(family, X.iloc[:, :12].to_numpy() - 2, rng)
    X = X.assign(
        site=rng.choice(list("pqr"), 120), v3=X["v3"].mask(rng.random(120) < 0.2), v4=np.exp(X["v4"])
    )
    with pytest.warns() if kind is sp.KnockoffSelector else np.errstate():
        model = kind(treatment="arm", transforms="v4=log").fit(X, y)
    sp.save_model(model, tmp_path / "model.json")
    loaded = sp.load_model(tmp_path / "model.json")
    assert_allclose(loaded.predict_benefit(X), model.predict_benefit(X))
    assert set(loaded.used_features_) <= set(X)
    assert sp.validate(loaded, X, y).treatment_effects.empty == (family == "multinomial")


def test_the_held_out_effects_rise_with_the_benefit_and_are_differences_of_means(rng):
    X, y, _ = trial(rng)
    found = sp.assess(
        sp.BestSplitRegressor(model_size=3, treatment="arm"), X, y - 3 * X["v0"], random_state=0
    )
    effects = found.treatment_effects.set_index("group")
    assert effects["upper"]["Lowest third"] < effects["lower"]["Highest third"]
    means = (y - 3 * X["v0"]).groupby(X["arm"]).mean()
    assert effects["effect"]["All"] == pytest.approx(means["drug"] - means["placebo"], abs=1e-4)
    assert found.beats_covariates


def test_the_commands(rng, tmp_path, monkeypatch):
    def run(words):
        result = CliRunner().invoke(main, words)
        assert result.exit_code == 0, result.output
        return result.stdout

    monkeypatch.chdir(tmp_path)
    X, y, benefit = trial(rng)
    X.assign(y=y).to_csv("trial.csv", index=False)
    X.drop(columns="arm").to_csv("new.csv", index=False)
    run("fit trial.csv --target y --treatment arm --repeats 1")
    assert "assumes that the treatment was randomised" in (tmp_path / "run/report.html").read_text("utf-8")
    predicted = pd.read_csv(io.StringIO(run("predict run/model.json new.csv")))
    assert np.abs(predicted["benefit"] - benefit).mean() < 0.25
    run("validate run/model.json trial.csv")
    run("compare trial.csv --target y --treatment arm --method lasso --repeats 1 --out compared")
    run("select trial.csv --target y --treatment arm --out selected")
    variables, modifiers = (pd.read_csv(f"selected/{name}.csv") for name in ("variables", "modifiers"))
    assert list(modifiers) == list(variables)
    assert list(modifiers.query("role == 'selected'")["variable"]) == ["v1"]
