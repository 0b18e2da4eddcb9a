import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from outcomes import outcome
from pages import ParsedPage

from sparsemble import ConditionedSubsetSelector, load_model
from sparsemble.cli import main


@pytest.fixture
def table(rng):
    table = pd.DataFrame(rng.normal(size=(80, 8))).add_prefix("v").assign(site=np.resize(list("abc"), 80))
    y = 2 * table["v0"] - 2 * table["v1"] + 3 * (table["site"] == "b") + rng.normal(size=80)
    return table.mask(rng.random(table.shape) < 0.05).assign(y=y).round(4)


def select(table, folder, *flags):
    table.to_csv(folder / "data.csv", index=False)
    arguments = ["select", str(folder / "data.csv"), "--target", "y", "--out", str(folder / "run"), *flags]
    return CliRunner().invoke(main, arguments, env={"COLUMNS": "80"})


def predict(folder):
    result = CliRunner().invoke(main, ["predict", str(folder / "run/model.json"), str(folder / "data.csv")])
    return pd.read_csv(io.StringIO(result.stdout))


def words(result):
    return " ".join(result.output.split())


def test_the_files_hold_what_python_gives_and_the_model_predicts(table, tmp_path):
    table.loc[:2, "y"] = np.nan
    result = select(table, tmp_path, "--seed", "3")
    assert result.exit_code == 0, result.output
    assert "Dropped 3 rows" in words(result)
    assert "3 of 9 variables" in words(result)
    assert max(map(len, result.stdout.partition("Wrote")[0].splitlines())) <= 80

    X = table.drop(columns="y")
    expected = ConditionedSubsetSelector(random_state=3).fit(X[3:], table["y"][3:])
    written = pd.read_csv(tmp_path / "run/variables.csv").fillna({"level": ""})
    pd.testing.assert_frame_equal(written, expected.summary().astype({"cluster": float}), check_dtype=False)
    np.testing.assert_allclose(predict(tmp_path)["prediction"], expected.predict(X))


@pytest.mark.parametrize("method", ["lasso", "knockoff", "stepwise"])
def test_flags_reach_the_published_method(table, tmp_path, method):
    flags = ["--subset-size", "4", "--subsets", "90", "--missing", "complete_case", "--threshold", "0.9"]
    result = select(table, tmp_path, "--method", method, "--always-include", "v6,v7", *flags)
    assert f"{method} on 90 random subsets of 4 variables" in words(result)
    selector = load_model(tmp_path / "run/model.json")
    assert (selector.missing, selector.threshold_) == ("complete_case", 0.9)
    assert {"v0", "v1", "v6", "v7"} <= set(selector.used_features_)
    assert "Adjusted for v6 and v7" in words(result)
    assert result.stdout.count("v6") == 1
    assert "complete rows on average" in words(result)


def test_the_threshold_can_be_cross_validated_by_group(table, tmp_path):
    flags = ["--threshold", "cv", "--groups", "subject", "--passes", "20", "--chains", "2"]
    result = select(table.assign(subject=np.arange(80) // 2), tmp_path, *flags)
    assert "chosen by cross-validation" in words(result)
    assert "40 subjects, and each has a random intercept" in words(result)


def test_an_empty_selection_is_a_plain_answer(table, rng, tmp_path):
    y = rng.normal(size=80).round(4)
    result = select(table.assign(y=y), tmp_path)
    assert result.exit_code == 0
    assert "none of 9 variables" in words(result)
    assert "The highest frequency is" in words(result)
    assert result.stdout.count("not selected") == 5
    np.testing.assert_allclose(predict(tmp_path)["prediction"], y.mean())


def test_a_binary_target_is_explained_and_predicted_as_labels(table, tmp_path):
    labels = np.where(table["y"] > 1, "ill", "fit")
    result = select(table.assign(y=labels), tmp_path)
    assert "(probit). Coefficients are from a logistic model" in words(result)
    assert "log odds(y = ill)" in words(result)
    predictions = predict(tmp_path)
    assert (predictions["prediction"] == labels).mean() > 0.8
    assert predictions["probability"].between(0.5, 1).all()


@pytest.mark.parametrize(
    ("family", "flags", "models"),
    [
        ("cox", ["--event", "event"], "(censored ranks). Coefficients are from a Cox model"),
        ("multinomial", [], "(multinomial probit). Coefficients are from a multinomial model"),
        ("poisson", ["--family", "poisson"], "(ranks). Coefficients are from a Poisson"),
    ],
)
def test_each_family_names_its_models_and_predicts(rng, tmp_path, family, flags, models):
    X = rng.normal(size=(150, 6)).round(3)
    y = outcome(family, X, rng)
    table = pd.DataFrame(X).add_prefix("v")
    table = table.assign(y=y["time"], event=y["event"]) if family == "cox" else table.assign(y=y)
    result = select(table, tmp_path, *flags, "--passes", "50")
    assert models in words(result)
    assert models in ParsedPage((tmp_path / "run/report.html").read_text("utf-8")).text
    selector = load_model(tmp_path / "run/model.json")
    assert {"v0", "v1"} <= set(selector.used_features_)
    assert predict(tmp_path)["prediction"].tolist() == pytest.approx(selector.predict(table).tolist())


def test_permutations_and_fdr_state_what_they_rest_on(table, tmp_path):
    result = select(table, tmp_path, "--permutations", "9", "--fdr", "0.05", "--passes", "20")
    page = ParsedPage((tmp_path / "run/report.html").read_text("utf-8"))
    for phrase in ("p = 0.1 for the hypothesis", "The test is exact.", "This rests on the model"):
        assert phrase in words(result)
        assert phrase in page.text
    assert "Noise" in page.plotted


def test_knockoff_plus_states_its_guarantee_or_the_loss_of_it(table, tmp_path):
    flags = ["--method", "knockoff+", "--fdr", "0.4", "--draws", "2"]
    assert "false discovery rate is at most 0.4" in words(select(table, tmp_path, *flags))
    written = pd.read_csv(tmp_path / "run/variables.csv")
    assert written.query("variable in ['v0', 'v1', 'site']")["selected"].all()
    assert "no bound here" in select(table.assign(twin=table["v5"]), tmp_path, *flags).stderr


def test_a_transformation_is_told_and_applied_by_predict(table, tmp_path):
    result = select(table.assign(v0=np.exp(table["v0"])), tmp_path, "--transform", "v0=log")
    assert "We took the natural logarithm of v0." in words(result)
    assert "log(v0) 1.00" in words(result)
    assert np.corrcoef(predict(tmp_path)["prediction"], table["y"])[0, 1] > 0.9
    assert "--transform names 'logg'" in words(select(table, tmp_path, "--transform", "logg"))


def test_copies_are_reported_under_their_own_names(table, tmp_path):
    result = select(table.assign(**{"[bold]twin": table["v0"], "=triplet": table["v0"]}), tmp_path)
    assert "are near-duplicates. At least one matters with probability 1.00" in words(result)
    assert "[bold]twin" in result.stdout
    assert "'=triplet" in (tmp_path / "run/variables.csv").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--threshold", "1"], "below 1"),
        (["--threshold", "high"], "neither a number"),
        (["--subsets", "10"], "--subsets does not apply"),
        (["--method", "lasso", "--chains", "3"], "--chains does not apply"),
        (["--method", "lasso", "--fdr", "0.1"], "--fdr does not apply"),
        (["--method", "knockoff+", "--permutations", "9"], "--permutations does not apply"),
        (["--fdr", "0.1", "--threshold", "0.5"], "Give one of them"),
        (["--always-include", "sight"], "Did you mean 'site'"),
    ],
)
def test_a_bad_flag_is_refused_and_nothing_written(table, tmp_path, flags, message):
    result = select(table, tmp_path, *flags)
    assert result.exit_code == 2
    assert message in words(result)
    assert not list(tmp_path.glob("run/*"))


def test_a_warning_reaches_the_terminal_and_heads_the_report(table, tmp_path):
    result = select(table, tmp_path, "--method", "lasso", "--subset-size", "2", "--subsets", "2")
    assert "were in no subset" in " ".join(result.stderr.split())
    assert "were in no subset" in ParsedPage((tmp_path / "run/report.html").read_text("utf-8")).prose[3]
