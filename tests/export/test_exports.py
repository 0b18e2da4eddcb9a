"""Each export is run for real. R and LibreOffice are used where they are installed, as they are in CI."""

import io
import json
import runpy
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import sparsemble as sp
from sparsemble._estimator.base import fitted_model
from sparsemble.cli import main
from sparsemble.exceptions import SettingError

HOSTILE = '=1+"$x\\ é{0}`'
LEVELS = ["north", '=SUM(A1)"', "Île"]
ROWS = 12


def study(rng, n=150):
    values = rng.normal(size=(n, 8)) + rng.normal(size=(n, 1))
    X = pd.DataFrame(values).add_prefix("v").rename(columns={"v1": HOSTILE})
    X["twin"], X["dose"] = X["v0"] + 0.2 * rng.normal(size=n), np.exp(X.pop("v2"))
    X["site"], X["smoker"] = rng.choice(LEVELS, n), rng.random(n) < 0.5
    score = (
        X["v0"]
        - X[HOSTILE]
        + 2 * X["v3"].abs()
        + np.log(X["dose"])
        + 2 * (X["site"] == LEVELS[1])
        + X["smoker"]
    )
    X = X.mask((rng.random(X.shape) < 0.12) & (X.columns != "smoker")).assign(arm=rng.integers(2, size=n))
    X.loc[0, "v0"], X.loc[1, "dose"] = 40.0, 0.0
    return X, score + 2 * X["arm"] * values[:, 4] + rng.normal(size=n)


def as_times(y):
    return pd.DataFrame({"event": np.arange(len(y)) % 5 > 0, "time": np.exp(-y / 4)})


CASES = {
    "panel": (sp.PanelRegressor(size=7, transforms="dose=log", gaps="v3=low", treatment="arm"), lambda y: y),
    "risk": (sp.PanelClassifier(size=5, transforms="dose=log"), lambda y: np.where(y > 3, HOSTILE, "well")),
    "ensemble": (
        sp.BestSplitRegressorCV(model_size=4, family="gamma", transforms="v3=quantile"),
        lambda y: np.exp(y / 5),
    ),
    "classes": (
        sp.BestSplitClassifier(model_size=3, shrinkage=0.3),
        lambda y: pd.cut(y, [-99, 1, 4, 99], labels=False),
    ),
    "ordered": (
        sp.BestSplitClassifier(n_models=1, family="ordinal"),
        lambda y: pd.cut(y, [-99, 1, 4, 99], labels=False),
    ),
    "survival": (sp.PanelSurvival(size=4), as_times),
}
HORIZONS = [0.3, 0.6]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Each case's folder of exports, its model, and the results that the model gives the new rows."""
    (X, y), cases = study(np.random.default_rng(0)), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sparsemble.export._workbook._ROWS", (ROWS, ROWS))
        yield _export(X, y, cases, tmp_path_factory)


def _export(X, y, cases, tmp_path_factory):
    new = X[:ROWS]
    for name, (model, response) in CASES.items():
        model.set_params(**{"random_state": 0} if "random_state" in model.get_params() else {})
        fitted, folder = fitted_model(model.fit(X[2:], response(y[2:]))), tmp_path_factory.mktemp(name)
        expected = pd.DataFrame(fitted.outcome.prediction_columns(fitted.scores(new)))
        expected = expected.drop(columns=["probability", "score"], errors="ignore")
        if horizons := HORIZONS * (name == "survival"):
            expected[["risk_0.3", "risk_0.6"]] = model.predict_risk(new, horizons)
        for kind in ("python", "r", "xlsx", *["points"] * (name in ("risk", "survival"))):
            sp.export_model(model, folder, kind, horizons=horizons)
        cases[name] = folder, model, expected
    return new, cases


def assert_alike(found, expected):
    for name, values in expected.items():
        if values.dtype.kind == "f":
            assert_allclose(found[name].astype(float), values, rtol=1e-8, atol=1e-8)
        else:
            assert list(map(str, found[name])) == list(map(str, values))


@pytest.mark.parametrize("name", CASES)
def test_python(name, exported):
    new, (folder, _, expected) = exported[0], exported[1][name]
    predict = runpy.run_path(folder / "model.py")["predict"]
    assert_alike(pd.DataFrame(map(predict, new.to_dict("records"))), expected)
    with pytest.raises(KeyError, match="The model needs"):
        predict({})


def test_without_the_other_columns_an_export_predicts_as_the_model_does_without_them(exported, tmp_path):
    new, (_, model, _) = exported[0], exported[1]["ensemble"]
    sp.export_model(model, tmp_path, "python", used_only=True)
    found = map(runpy.run_path(tmp_path / "model.py")["predict"], new.to_dict("records"))
    assert_allclose([one["prediction"] for one in found], model.predict(new[model.used_features_]), rtol=1e-8)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
@pytest.mark.parametrize("name", CASES)
def test_r(name, exported):
    new, (folder, _, expected) = exported[0], exported[1][name]
    new.to_csv(folder / "new.csv", index=False, float_format="%.17g")
    script = 'source("model.R"); write.csv(predict_model(read.csv("new.csv", check.names = FALSE)), stdout())'
    command = ["env", "LC_ALL=C.UTF-8", "Rscript", "-e", script]
    assert_alike(pd.read_csv(io.BytesIO(subprocess.check_output(command, cwd=folder))), expected)


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_the_workbooks(exported, tmp_path):
    new, cases = exported
    for name, (folder, _, _) in cases.items():
        book = openpyxl.load_workbook(folder / "model.xlsx")
        for heading in (cell for cell in book["Predict"][1] if cell.value in new):
            assert heading.data_type == "s"
            for row, value in enumerate(new[heading.value].tolist(), start=2):
                cell = book["Predict"].cell(row, heading.column, None if pd.isna(value) else value)
                cell.data_type = "s" if isinstance(value, str) else cell.data_type
        book.save(tmp_path / f"{name}.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "done"]
    subprocess.run(
        [*command, *(f"{name}.xlsx" for name in cases)], cwd=tmp_path, check=True, capture_output=True
    )
    for name, (_, _, expected) in cases.items():
        assert_alike(pd.read_excel(tmp_path / "done" / f"{name}.xlsx", nrows=ROWS, dtype=object), expected)


@pytest.mark.parametrize(("name", "risk"), [("risk", "probability_well"), ("survival", "risk_0.6")])
def test_points_give_the_risk_within_their_rounding(name, risk, exported):
    new, (folder, model, expected) = exported[0], exported[1][name]
    points, risks = (
        pd.read_csv(folder / "points.csv", dtype={"level": str}),
        pd.read_csv(folder / "risks.csv"),
    )
    points[["variable", "level"]] = (
        points[["variable", "level"]].fillna("").map(lambda text: text.removeprefix("'"))
    )
    complete = new[model.used_features_].dropna()
    assert len(complete) > 3
    for i, row in complete.iterrows():
        total = 0
        for variable, own in points.groupby("variable"):
            is_level = own["level"] == ("0" if row[variable] == 0 else row[variable])
            inside = (
                is_level
                if is_level.any()
                else (own["from"] <= row[variable]) & (row[variable] < own["below"])
            )
            (found,) = own["points"][inside]
            total += found
        assert risks[f"{risk}_lowest"][total] <= expected[risk][i] <= risks[f"{risk}_highest"][total]
    assert (risks[f"{risk}_highest"] - risks[f"{risk}_lowest"]).max() < 0.25


@pytest.mark.parametrize(
    ("model", "kind", "reason"),
    [
        (sp.BlendedRegressor(), "r", "A blend has a curve for every variable"),
        (sp.BestSplitRegressor(robust=True), "python", "screens each new row"),
        (sp.BestSplitRegressor(transforms="snv"), "xlsx", "'snv' works across all the columns"),
        (sp.BestSplitRegressor(), "points", "A points table is for the risk"),
    ],
)
def test_what_cannot_be_exported_is_refused_and_nothing_written(model, kind, reason, rng, tmp_path):
    X = rng.normal(size=(30, 6))
    with pytest.raises(SettingError, match=reason):
        sp.export_model(model.fit(X, X[:, 0]), tmp_path / "out", kind)
    assert not (tmp_path / "out").exists()


def test_from_a_table_to_a_panel_its_rivals_and_its_exports(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = study(rng, 90)
    X[2:].assign(y=y > 3).to_csv("a.csv", index=False, na_rep="-999")
    words = "panel a.csv --target y --na -999 --size 2 --cost v*=2 --rivals 1 --folds 2 --repeats 1"
    result = CliRunner().invoke(main, words)
    assert result.exit_code == 0, result.output
    assert "log odds(y = True) =" in result.output
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert (
        page.index("A panel of 2")
        < page.index("The formula")
        < page.index("Error by size")
        < page.index("Rival 1")
    )
    first, rival = (sp.load_model(f"run/{name}.json") for name in ("model", "rival-1"))
    assert set(first.used_features_).isdisjoint(rival.used_features_)
    assert CliRunner().invoke(main, "export run/model.json").exit_code == 0
    assert len(list((tmp_path / "export").iterdir())) == 5
    row = json.loads(X[2:3].assign(**{first.used_features_[0]: -999}).to_json(orient="records"))[0]
    found = runpy.run_path("export/model.py")["predict"](row)["probability_True"]
    assert found == pytest.approx(
        first.predict_proba(X[2:3].assign(**{first.used_features_[0]: np.nan}))[0, 1]
    )
