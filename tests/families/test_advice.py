"""Each message that advises an option or a setting is followed, and must lead to the right result."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from outcomes import outcome
from sklearn.base import clone
from sklearn.model_selection import KFold, RepeatedKFold

import sparsemble as sp
from sparsemble._estimator.base import fitted_model
from sparsemble._outcomes import read_response
from sparsemble.cli import main
from sparsemble.exceptions import DataError, SettingError, SparsembleError

QUICK = "--n-models 1 --model-size 3 --shrinkage 0.1 --max-sharing 1 --no-assess --out run"
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(90, 4)).round(3), columns=list("abcd"))
Y = {name: outcome(name, X.to_numpy(), RNG) for name in ("cox", "gaussian", "binomial", "multinomial")}
DIED, TIME = Y["cox"]["event"].to_numpy(), Y["cox"]["time"].to_numpy()
CODES = np.unique(Y["multinomial"], return_inverse=True)[1] + 1
AMOUNTS = RNG.gamma(4, np.exp(1.3 * X["a"]))
COUNTS = RNG.poisson(np.exp(1 + 1.3 * X["a"]))


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, **columns):
    X.assign(**columns).to_csv("data.csv", index=False)
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    return result.exit_code, " ".join(result.output.split())


def assert_fitted(family, y):
    model = sp.load_model("run/model.json")
    twin = clone(model).set_params(**{"positive": None} if "positive" in model.get_params() else {}).fit(X, y)
    assert fitted_model(model).outcome.name == family
    assert_allclose(model.coef_, twin.coef_)


TIMES = "--target time --event status"


@pytest.mark.parametrize(
    ("columns", "flags", "advice", "family", "y"),
    [
        ({"time": TIME, "CNSR": 1 - DIED}, "--target time --event CNSR", "--positive 0", "cox", Y["cox"]),
        ({"time": TIME, "alive": ~DIED}, "--target time --event alive", "--positive 0", "cox", Y["cox"]),
        ({"time": TIME, "cens": 1 * DIED}, "--target time --event cens", "--positive 1", "cox", Y["cox"]),
        ({"time": TIME, "status": 1 + DIED}, TIMES, "--positive| 2", "cox", Y["cox"]),
        ({"time": TIME, "status": 1 * DIED}, "--target time", "--event 'status'", "cox", Y["cox"]),
        ({"time": TIME, "e": 1 * DIED}, "--target time --family cox", "--event| e", "cox", Y["cox"]),
        ({"os_days": TIME, "died": 1 * DIED}, "--target died", "--drop| os_days", "binomial", DIED),
        ({"y": CODES}, "--target y", "--family multinomial", "multinomial", CODES),
        ({"y": AMOUNTS}, "--target y", "--family gamma", "gamma", AMOUNTS),
        ({"y": COUNTS}, "--target y", "--family poisson", "poisson", COUNTS),
        ({"y": COUNTS, "t": 1}, "--target y --exposure t", "--family| poisson", "poisson", COUNTS),
    ],
)
def test_an_option_that_fit_advises(columns, flags, advice, family, y):
    """What follows a bar is the value that the user must supply."""
    assert advice.partition("|")[0] in run(f"fit data.csv {flags} {QUICK}", **columns)[1]
    assert run(f"fit data.csv {flags} {advice.replace('|', '')} {QUICK}", **columns)[0] == 0
    assert_fitted(family, y)


def test_the_time_and_event_that_are_advised_for_two_classes():
    columns = {"os_days": TIME, "died": 1 * DIED}
    advice = re.search(r"--target \S+ --event '\w+'", run("check data.csv --target died", **columns)[1])
    run(f"fit data.csv {advice[0]} {QUICK}", **columns)
    assert_fitted("cox", Y["cox"])


def test_competing_events_need_their_cause():
    status = np.where(DIED, np.where(X["d"] > 0, "relapse", "death"), "none")
    code, text = run(f"fit data.csv {TIMES} --positive relapse {QUICK}", time=TIME, status=status)
    assert code == 2
    assert "Name the one to report with --cause" in text
    assert (
        "'none' marks a censored time"
        in run(f"fit data.csv {TIMES} --cause relapse {QUICK}", time=TIME, status=status)[1]
    )


def test_a_declared_factor_is_classes():
    assert run(f"fit data.csv --target y --categorical y {QUICK}", y=CODES)[0] == 0
    assert_fitted("multinomial", CODES)
    for y in (pd.Categorical(CODES), pd.Series(CODES, dtype="category")):
        assert read_response(y, 90).outcome.name == "multinomial"


@pytest.mark.parametrize(
    ("columns", "advice"),
    [
        ({"time": TIME, "status": np.where(DIED, "E", "D")}, "--positive E"),
        ({"time": TIME * 32, "status": np.where(DIED, "D", "A")}, "--time-scale 0.03125"),
    ],
)
def test_an_option_that_validate_advises(columns, advice):
    run(f"fit data.csv {TIMES} --positive D {QUICK}", time=TIME, status=np.where(DIED, "D", "A"))
    code, text = run("validate run/model.json data.csv --horizon 1", **columns)
    assert (code, advice.split()[0] in text) == (2, True)
    assert run(f"validate run/model.json data.csv --horizon 1 {advice}", **columns)[0] == 0
    found, model = pd.read_csv("validation/predictions.csv"), sp.load_model("run/model.json")
    assert_allclose(found[["event", "time"]], Y["cox"].astype(float))
    assert_allclose(found["risk"], 1 - model.predict_survival(X, [1])[:, 0])


def test_validate_is_given_the_outcome_and_another_folder():
    y = Y["gaussian"]
    run(f"fit data.csv --target y {QUICK}", y=y)
    sp.save_model(model := sp.BestSplitRegressor().fit(X, y), "model.json")
    assert "another --out" in run("validate model.json data.csv --out run", y=y)[1]
    assert "with --target" in run("validate model.json data.csv --out other", y=y)[1]
    run("validate model.json data.csv --out other --target y", y=y)
    assert_allclose(pd.read_csv("other/predictions.csv")["prediction"], model.predict(X))
    assert Path("run/variables.csv").exists()


@pytest.mark.parametrize(
    ("y", "wrong", "message", "right", "family"),
    [
        (COUNTS, {"family": "gamma"}, "use the poisson family", {"family": "poisson"}, "poisson"),
        (COUNTS, {"family": "lognormal"}, "use the poisson family", {"family": "poisson"}, "poisson"),
        (COUNTS - 3, {"family": "poisson"}, "use the gaussian family", {"family": "gaussian"}, "gaussian"),
        (COUNTS, {"exposure": 2}, "Leave it out", {}, "gaussian"),
        (COUNTS, {"positive": 1}, "Leave it out", {}, "gaussian"),
        (Y["multinomial"], {"positive": "a"}, "Leave it out", {}, "multinomial"),
        (Y["multinomial"], {"family": "binomial"}, "multinomial", {"family": "multinomial"}, "multinomial"),
        (Y["binomial"], {"positive": "sick"}, "one of the labels, 'ill'", {"positive": "ill"}, "binomial"),
    ],
)
def test_a_setting_that_reading_advises(y, wrong, message, right, family):
    with pytest.raises(SparsembleError, match=message):
        read_response(y, 90, **wrong)
    response = read_response(y, 90, **right)
    labels = response.outcome.labels
    assert response.outcome.name == family
    assert ((response.values if labels is None else labels[response.values.astype(int)]) == y).all()


@pytest.mark.parametrize(
    ("y", "wrong", "message", "right"),
    [
        (Y["cox"], sp.BestSplitRegressor, "use BestSplitSurvivalCV", sp.BestSplitSurvival),
        (Y["binomial"], sp.BestSplitRegressor, "use a classifier", sp.BestSplitClassifier),
        (pd.Categorical(CODES), sp.BestSplitRegressor, "Use a classifier", sp.BestSplitClassifier),
        (Y["gaussian"], sp.BestSplitClassifier, "use a regressor", sp.BestSplitRegressor),
    ],
)
def test_an_estimator_that_is_advised(y, wrong, message, right):
    with pytest.raises(DataError, match=message):
        wrong().fit(X, y)
    assert right().fit(X, y).score(X, y) > 0.5


@pytest.mark.parametrize("setting", ["positive", "time_scale", "horizon", "threshold"])
def test_a_setting_that_validate_cannot_use_is_left_out(setting):
    y = Y["gaussian"]
    model = sp.BestSplitRegressor().fit(X, y)
    with pytest.raises(SettingError, match="Leave it out"):
        sp.validate(model, X, y, **{setting: 0.5})
    assert sp.validate(model, X, y).error == pytest.approx(np.mean((y - model.predict(X)) ** 2))


def test_an_earlier_horizon():
    model = sp.BestSplitSurvival().fit(X, Y["cox"])
    with pytest.raises(SettingError, match="Give an earlier one") as caught:
        sp.validate(model, X, Y["cox"], horizon=1000)
    longest = float(re.search(r"follow-up is ([\d.]+\d|\d)", str(caught.value))[1])
    found = sp.validate(model, X, Y["cox"], horizon=longest / 2).to_frame()
    assert_allclose(found["risk"], 1 - model.predict_survival(X, [longest / 2])[:, 0])


def test_absent_columns_as_gaps():
    model = sp.BestSplitRegressor().fit(X, Y["gaussian"])
    with pytest.raises(DataError, match="allow_missing_columns=True"):
        sp.validate(model, X.drop(columns="b"), Y["gaussian"])
    with pytest.warns(sp.exceptions.SparsembleWarning):
        found = sp.validate(model, X.drop(columns="b"), Y["gaussian"], allow_missing_columns=True)
    assert_allclose(found.predictions, model.predict(X.assign(b=np.nan)))


def test_a_splitter_that_repeats_and_blocks_by_name():
    model, y = sp.BestSplitRegressor(n_models=1), Y["gaussian"]
    with pytest.raises(SettingError, match="Let your splitter do the repeating"):
        sp.assess(model, X, y, cv=KFold(2), n_repeats=2)
    with pytest.raises(SettingError, match="give a name for each"):
        sp.assess(model, X, y, blocks=["a"])
    found = sp.assess(
        model, X, y, cv=RepeatedKFold(n_splits=2, n_repeats=2, random_state=0), blocks={"A": "a*"}
    )
    assert np.bincount(found.repeats).tolist() == [90, 90]
    assert found.blocks["gain"].item() > 0


def test_a_method_that_can_learn_the_response():
    columns = {"time": TIME, "status": 1 * DIED}
    text = run(f"fit data.csv {TIMES} --method split-lasso", **columns)[1]
    method = re.search(r"These methods can: ([\w-]+)", text)[1]
    run(f"fit data.csv {TIMES} --method {method} {QUICK}", **columns)
    assert_fitted("cox", Y["cox"])
