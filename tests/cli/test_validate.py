"""`validate`, and the flags and files of the evidence that it shares with `fit`, `compare` and `predict`."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pages import ParsedPage

from sparsemble import load_model
from sparsemble.cli import main

QUICK = "--n-models 1 --model-size 3 --shrinkage 0.1 --folds 3"


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    result.text = " ".join(result.output.split())
    return result


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("cohorts"), np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 4)).round(3), columns=["gene_a", "gene_b", "protein_a", "age"])
    y = 3 * table["gene_a"] + table["protein_a"] + table["age"] + rng.normal(size=100)
    table = table.assign(sample=[f"s{i}" for i in range(100)], sex=rng.choice(["f", "m"], 100), y=y.round(3))
    table[:60].to_csv(folder / "train.csv", index=False)
    flags = (
        "--always-include AG* --block genes=gene_* --block rest=protein_*,age --drop sex --by sex --repeats 2"
    )
    return (
        folder,
        table[60:],
        run(f"fit {folder}/train.csv --target y {QUICK} {flags} --out {folder}/run").text,
    )


@pytest.fixture
def new(fitted, monkeypatch):
    monkeypatch.chdir(fitted[0])
    return fitted[1].copy()


def test_fit_writes_the_evidence(fitted, new):
    held_out, metrics = pd.read_csv("run/held_out.csv"), pd.read_csv("run/metrics.csv")
    assert list(metrics) == ["metric", "value", "lower", "upper"]
    assert list(held_out) == ["sample", "repeat", "fold", "observed", "prediction"]
    errors = (held_out["observed"] - held_out["prediction"]) ** 2
    assert metrics.set_index("metric")["value"]["rmse"] == pytest.approx(
        np.sqrt(errors.groupby(held_out["repeat"]).mean()).mean()
    )
    assert len(load_model("run/model.json").held_out_residuals_) == 60
    assert pd.read_csv("run/blocks.csv")["share"].sum() == pytest.approx(1)
    assert set(pd.read_csv("run/subgroups.csv")["group"]) == {"f", "m"}
    assert "add to the covariates" in fitted[2]
    prose = ParsedPage(Path("run/report.html").read_text("utf-8")).prose
    methods = prose[prose.index("Methods") + 1]
    assert "3 folds, repeated 2 times" in methods
    assert "Every model included age," in methods
    assert not re.search(r"[=_\[]|None", methods)


def test_a_cohort_without_a_block_of_columns(new):
    new.loc[60, "y"] = np.nan
    new.drop(columns="protein_a").to_csv("new.csv", index=False)
    assert "--allow-missing-columns" in run("validate run/model.json new.csv", 2).text
    text = run("validate run/model.json new.csv --allow-missing-columns --by sex --out out").text
    assert "Dropped 1 row with no 'y'" in text
    assert re.search(r"which carried \d\d% of the model", text)
    predicted = run("predict run/model.json new.csv --allow-missing-columns")
    assert "'protein_a'" in predicted.stderr
    expected, found = pd.read_csv(io.StringIO(predicted.stdout))[1:], pd.read_csv("out/predictions.csv")
    assert found[list(expected)].to_numpy().tolist() == [
        pytest.approx(row) for row in expected.to_numpy().tolist()
    ]
    assert found["observed"].tolist() == new["y"][1:].tolist()
    assert {path.name for path in Path("out").iterdir()} == {
        "metrics.csv",
        "predictions.csv",
        "subgroups.csv",
        "cohort.csv",
        "report.html",
    }


def test_the_outcome_may_be_renamed_or_in_a_second_file(new):
    new.drop(columns=["y", "sex"]).to_csv("new.csv", index=False)
    assert "no column 'y' for the outcome" in run("validate run/model.json new.csv", 2).text
    new[["sample", "y"]].rename(columns={"y": "seen"})[:0:-1].to_csv("sheet.csv", index=False)
    run("validate run/model.json new.csv --response sheet.csv --target seen")
    assert pd.read_csv("validation/predictions.csv")["observed"].tolist() == new["y"][1:].tolist()


def test_predict_marks_rows_in_other_units(new):
    new.loc[[61, 63], "gene_a"] = 500
    new.to_csv("new.csv", index=False)
    result = run("predict run/model.json new.csv")
    assert "2 of 40 rows, in 'gene_a'" in " ".join(result.stderr.split())
    assert pd.read_csv(io.StringIO(result.stdout)).query("outside == 'gene_a'")["sample"].tolist() == [
        "s61",
        "s63",
    ]


def test_a_censored_time_is_found_under_its_names(new, rng):
    table = new.assign(y=np.exp(-new["gene_a"]).round(2), state=rng.choice(["dead", "dead", "alive"], 40))
    table.to_csv("times.csv", index=False)
    run(f"fit times.csv --target y --event state --positive dead {QUICK} --no-assess --out times")
    run("validate times/model.json times.csv --horizon 1 --out times-again")
    values = pd.read_csv("times-again/metrics.csv").set_index("metric")["value"]
    assert values[["events", "horizon"]].tolist() == [(table["state"] == "dead").sum(), 1]


def test_compare_takes_covariates(new):
    run("compare train.csv --target y --method lasso --always-include gene_a,age --repeats 1 --out compared")
    table = pd.read_csv("compared/comparison.csv").set_index("method")
    assert table["beats_covariates"].to_dict() == {"lasso": True, "covariates": False, "mean": False}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("validate run/model.json train.csv --out run", "holds the report of a fit"),
        ("validate run/model.json train.csv --by nothing", "no column 'nothing' for --by"),
        ("fit train.csv --target y --block genes", "give a name and columns"),
        ("fit train.csv --target y --block a=rna_*", "matches no predictor"),
        ("fit train.csv --target y --by sex --no-assess", "--by needs the outer"),
        ("fit train.csv --target y --by age", "subgroups, and the limit is 50"),
        ("fit train.csv --target y --by y", "name the same column"),
        ("fit train.csv --target y --threshold 0.2", "does not apply to a numeric response"),
    ],
)
def test_refusals(line, message, new):
    assert message in run(line, 2).text


@pytest.mark.parametrize(("shift", "noise", "has_risen"), [(0, 0, False), (0, 2.5, True), (2, 0, True)])
def test_an_error_that_has_risen_is_told_first(shift, noise, has_risen, new, rng):
    new.assign(y=new["y"] + shift + noise * rng.normal(size=40)).to_csv("new.csv", index=False)
    text = run("validate run/model.json new.csv --out risen").text
    before = np.mean(load_model("run/model.json").held_out_residuals_ ** 2)
    for told in (text, Path("risen/report.html").read_text("utf-8")):
        assert ("does not carry over" in told) == has_risen
        assert (f"risen from {before:.3g}" in told) == has_risen
    assert ("the model beats" in text.lower()) != has_risen
