import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pages import AWKWARD_NAMES, ParsedPage

import sparsemble
from sparsemble._methods import ENSEMBLES
from sparsemble._text import figure
from sparsemble.cli import main
from sparsemble.cli._options import column_names

QUICK = ["--model-size", "2", "--max-sharing", "2", "--shrinkage", "0.1"]


@pytest.fixture
def table(rng):
    table = pd.DataFrame(rng.normal(size=(40, 8)).round(3), columns=list("abcdefgh"))
    return table.assign(y=(3 * table["a"] - 2 * table["b"] + rng.normal(size=40)).round(3))


@pytest.fixture
def fit(tmp_path):
    def fit(table, *flags, out="run"):
        table.to_csv(tmp_path / "data.csv", index=False)
        arguments = ["fit", str(tmp_path / "data.csv"), "--target", "y", "--out", str(tmp_path / out), *flags]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        result.text = " ".join(result.output.split())
        return result

    return fit


@pytest.fixture
def saved(tmp_path):
    return lambda: sparsemble.load_model(tmp_path / "run" / "model.json")


def test_the_default_is_the_python_default_with_an_outer_error(fit, table, saved, tmp_path):
    result = fit(table)
    X, y = table.drop(columns="y"), table["y"]
    model = sparsemble.BestSplitRegressorCV(random_state=0).fit(X, y)
    outer = sparsemble.assess(model, X, y, n_repeats=3, random_state=0)

    assert saved().coef_ == pytest.approx(model.coef_)
    assert f"error {figure(outer.error)}, against {figure(outer.baseline_error)} for" in result.text
    assert f"model size {model.model_size_}, max sharing {model.max_sharing_}" in result.text
    assert "no better than the mean" not in result.text
    assert max(len(line) for line in result.stdout.splitlines() if str(tmp_path) not in line) <= 80
    variables = pd.read_csv(tmp_path / "run" / "variables.csv").set_index("variable")
    assert list(variables.index[:2]) == ["a", "b"]
    assert variables["coefficient"][X.columns].to_numpy() == pytest.approx(model.coef_)
    assert list(variables["n_models"][X.columns]) == list(model.feature_counts_)
    assert variables["effect"]["a"] == pytest.approx(model.coef_[0] * X["a"].std() / y.std())


def test_runs_repeat_for_any_jobs_until_the_seed_changes(fit, table, tmp_path):
    def errors_and_file(out, *flags):
        fit(table, "--no-assess", *flags, out=out)
        path = tmp_path / out / "model.json"
        return list(sparsemble.load_model(path).cv_results_["mean_error"]), path.read_bytes()

    first = errors_and_file("first")
    assert errors_and_file("again", "--jobs", "2") == first
    assert errors_and_file("other", "--seed", "1")[0] != first[0]


def test_flags_reach_the_estimator(fit, table, saved):
    flags = "--n-models 3 --model-size 1,2 --max-sharing 1 --shrinkage 0 --search gradient --folds 4"
    result = fit(table.rename(columns={"f": "f, raw"}), *flags.split(), "--no-assess",
                 "--always-include", "g, h", "--always-include", "f, raw")  # fmt: skip
    wanted = {"n_models": 3, "model_size": [1, 2], "max_sharing": 1, "shrinkage": 0, "search": "gradient"}
    assert saved().get_params().items() >= {**wanted, "cv": 4}.items()
    assert list(saved().shared_features(3)) == ["f, raw", "g", "h"]
    assert "not measured" in result.text


@pytest.mark.parametrize("method", ENSEMBLES)
def test_every_method_finds_the_signal(method, fit, table, saved):
    assert fit(table, "--method", method, "--no-assess").exit_code == 0
    assert type(saved()).__name__ == ENSEMBLES[method].classes["regression"]
    assert set(ENSEMBLES[method].flags) <= set(saved().get_params())
    assert list(saved().summary()["variable"][:2]) == ["a", "b"]


def test_a_target_with_two_values_is_recognised(fit, table, saved):
    labelled = table.assign(y=np.where(table["y"] > 0, "sick", "well"))
    result = fit(labelled, *QUICK)
    assert f"two values, 'sick' ({(table['y'] > 0).sum()} rows) and 'well'" in result.text
    assert "log loss" in result.text
    assert list(saved().classes_) == ["sick", "well"]
    assert saved().coef_[0] < 0
    assert "These methods can: best-split" in fit(labelled, "--method", "stepwise-split").text


def test_groups_keep_a_subjects_twin_rows_out_of_both_splits(fit, rng, saved):
    subjects = pd.DataFrame(rng.normal(size=(15, 40))).add_prefix("x").assign(y=rng.normal(size=15))
    twins = pd.concat([subjects.assign(subject=range(15))] * 4)
    flags = ["--model-size", "8", "--max-sharing", "2", "--shrinkage", "0.01"]

    def inner_and_outer_errors(*more):
        outer = re.search(r"squared error (\S+),", fit(twins, *flags, *more).text)[1]
        return np.array([saved().cv_results_["mean_error"][0], float(outer)])

    leaked = inner_and_outer_errors("--drop", "subject")
    assert (inner_and_outer_errors("--groups", "subject") > 10 * leaked).all()


def test_an_unrelated_target_is_called_no_better_than_the_mean(fit, table):
    X = table.drop(columns="y").assign(one=1.0)
    unrelated = table["y"] - X @ np.linalg.lstsq(X, table["y"])[0]
    summary = fit(table.assign(y=unrelated), *QUICK).stdout.splitlines()
    assert summary[0].startswith("Data")
    assert "not shown to be better than the mean" in summary[1]


def test_the_model_keeps_the_outer_residuals(fit, table, saved):
    fit(table, *QUICK)
    outer = sparsemble.assess(saved(), table.drop(columns="y"), table["y"], random_state=0)
    assert saved().held_out_residuals_ == pytest.approx(outer.residuals)


def test_stability_reaches_the_summary_the_table_and_the_report(fit, table, saved, tmp_path):
    result = fit(table, *QUICK, "--n-models", "2", "--no-assess", "--stability", "6")
    expected = sparsemble.stability(
        saved(), table.drop(columns="y"), table["y"], n_subsamples=6, random_state=0
    )
    variables = pd.read_csv(tmp_path / "run" / "variables.csv").sort_values("variable")
    assert list(variables["stability"]) == pytest.approx(expected.shares)
    assert list(variables["chance_level"]) == pytest.approx([expected.chance_level] * 8)
    assert "In 6 refits" in result.text
    assert "Share of 6 refits" in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_names_appear_as_typed_in_the_terminal_and_the_report(fit, table, tmp_path):
    names = [*AWKWARD_NAMES, "bell\a\x1b[31m"]
    flags = ["--n-models", "1", "--model-size", "8", "--shrinkage", "0.1", "--no-assess"]
    result = fit(table.rename(columns=dict(zip("abcdef", names, strict=True))), *flags)
    page = ParsedPage((tmp_path / "run" / "report.html").read_text("utf-8"))
    for shown in [*AWKWARD_NAMES, "bell\\x07\\x1b[31m"]:
        assert shown in result.stdout
        assert shown in page.plotted
    assert page.is_self_contained


def test_the_leading_variables_say_which_way_they_move_a_class(fit, rng):
    y = np.repeat(["p", "q", "r"], 30)
    noise = rng.normal(size=(2, 90))
    site = np.where(rng.random(90) < np.where(y == "r", 0.9, 0.1), "north", "south")
    table = pd.DataFrame({"up": noise[0] + 3 * (y == "p"), "down": noise[1] - 3 * (y == "q"), "site": site})
    text = fit(table.assign(y=y), "--model-size", "3", "--max-sharing", "5", "--shrinkage", "1").text
    for row in ("up towards p", "down away from q", "site on r, by level"):
        assert row in text


def test_a_constant_target_is_a_plain_answer(fit, table, saved):
    assert "No variable entered" in fit(table.assign(y=2.5), *QUICK).text
    assert saved().intercept_ == 2.5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method random-glm --shrinkage 1", "--shrinkage applies to best-split and best-subset"),
        ("--method best-subset --n-models 3", "not to best-subset"),
        ("--max-sharing 7", "--max-sharing is 7, but --n-models is 5"),
        ("--n-models 0", "--n-models is 0"),
        ("--shrinkage nan", "--shrinkage is nan"),
        ("--model-size 2,x", "'x' is not a valid integer"),
        ("--always-include model_size", "--always-include names 'model_size'"),
        ("--groups yy", "Did you mean 'y'?"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_earlier_output_whole(flags, message, fit, table, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "model.json").write_text("earlier")
    result = fit(table, *flags.split())
    assert result.exit_code == 2
    assert message in result.text
    assert [path.read_text() for path in (tmp_path / "run").iterdir()] == ["earlier"]


def test_an_infinite_value_is_refused(fit, table):
    table.loc[3, "c"] = np.inf
    result = fit(table)
    assert result.exit_code == 2
    assert "'c'" in result.stderr


def test_covariates_are_named_in_any_case_unless_that_fits_two():
    columns = ["Age", "dose, mg", "ph", "pH"]
    assert column_names(["age, ph", "DOSE, mg", "PH"], columns) == ["Age", "ph", "dose, mg", "PH"]
