import io
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sparsemble
from sparsemble.cli import main


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.normal(size=(40, 6)).round(3), columns=list("abcdef"))


@pytest.fixture
def y(X, rng):
    return 3 * X["a"] - 2 * X["b"] + rng.normal(size=40) / 2


@pytest.fixture
def model(X, y):
    return sparsemble.BestSplitRegressor(n_models=1, model_size=2).fit(X, y)


@pytest.fixture
def predict(tmp_path):
    def predict(model, table, *flags):
        sparsemble.save_model(model, tmp_path / "model.json")
        table.to_csv(tmp_path / "new.csv", index=False)
        arguments = ["predict", str(tmp_path / "model.json"), str(tmp_path / "new.csv"), *map(str, flags)]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return predict


def printed(result):
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout))


def test_only_the_used_columns_matter_in_any_order(predict, model, X):
    result = predict(model, X[["b", "a"]].assign(unrelated=1))
    assert list(printed(result)) == ["prediction", "unusual"]
    assert printed(result)["prediction"].to_numpy() == pytest.approx(X @ model.coef_ + model.intercept_)
    assert "40 rows" in result.stderr


def test_absent_columns_are_all_named(predict, model, X):
    result = predict(model, X[["c", "d"]])
    assert (result.exit_code, result.stdout) == (2, "")
    assert "'a', 'b'" in result.stderr


def test_a_row_with_a_gap_is_still_predicted(predict, model, X):
    X.loc[0, "a"] = np.nan
    assert printed(predict(model, X))["prediction"].to_numpy() == pytest.approx(model.predict(X))


@pytest.mark.parametrize(("name", "shown"), [("sample", "sample"), ("prediction", "id")])
def test_identifiers_are_carried_along_as_inert_text(name, shown, predict, model, X):
    table = printed(predict(model, X[:3].assign(**{name: ["Zoë", "b, c", "=1+1"]}), "--id", name))
    assert list(table) == [shown, "prediction", "unusual"]
    assert list(table[shown]) == ["Zoë", "b, c", "'=1+1"]


@pytest.mark.parametrize("name", ["BestSplitClassifier", "ConditionedSubsetSelector"])
def test_two_classes_give_the_label_and_its_probability(name, predict, X, y):
    model = getattr(sparsemble, name)().fit(X, np.where(y > 0, "yes", "no"))
    table, of_yes = printed(predict(model, X)), model.predict_proba(X)[:, 1]
    assert list(table["prediction"]) == list(model.predict(X))
    assert table["probability_yes"].to_numpy() == pytest.approx(of_yes)
    assert table["probability"].to_numpy() == pytest.approx(np.where(of_yes > 0.5, of_yes, 1 - of_yes))


def test_a_selectors_model_predicts(predict, X, y):
    selector = sparsemble.ConditionedSubsetSelector(random_state=0).fit(X, y)
    table = printed(predict(selector, X[selector.used_features_]))
    assert table["prediction"].to_numpy() == pytest.approx(selector.predict(X))


def test_a_model_that_uses_nothing_predicts_every_row(predict, X):
    model = sparsemble.BestSplitRegressor().fit(X, np.full(40, 2.5))
    assert list(printed(predict(model, pd.DataFrame({"other": [1, 2, 3]})))["prediction"]) == [2.5] * 3


def test_out_takes_the_place_of_standard_output(predict, model, X, tmp_path):
    assert predict(model, X, "--out", tmp_path / "folder" / "out.csv").stdout == ""
    assert (tmp_path / "folder" / "out.csv").read_text() == predict(model, X).stdout


@pytest.mark.parametrize("name", ["new.csv", "model.json"])
def test_out_never_overwrites_an_input(name, predict, model, X, tmp_path):
    assert predict(model, X, "--out", tmp_path / name).exit_code == 2
    assert not (tmp_path / name).read_text().startswith("prediction")


def test_swapped_arguments_get_a_clear_error(predict, model, X, tmp_path):
    predict(model, X)
    result = CliRunner().invoke(main, ["predict", str(tmp_path / "new.csv"), str(tmp_path / "model.json")])
    assert result.exit_code == 2
    assert "model.json that `fit` or `select` wrote" in result.stderr


def test_an_interval_comes_from_the_saved_residuals(predict, model, X):
    table = printed(predict(model.calibrate(np.arange(1, 20)), X, "--interval", 0.9))
    assert list(table) == ["prediction", "lower", "upper", "unusual"]
    assert table["lower"].to_numpy() == pytest.approx(model.predict(X) - 18)
    assert table["upper"].to_numpy() == pytest.approx(model.predict(X) + 18)


def test_an_interval_that_cannot_be_given_is_refused(predict, model, X, y):
    def refusal(model, level):
        result = predict(model, X, "--interval", level)
        assert (result.exit_code, result.stdout) == (2, "")
        return " ".join(result.stderr.split())

    assert "without --no-assess" in refusal(model, 0.9)
    assert "needs a number, a count or an amount" in refusal(
        sparsemble.BestSplitClassifier().fit(X, y > 0), 0.9
    )
    assert "at least 99 held-out residuals" in refusal(model.calibrate(np.ones(40)), 0.99)
    assert "not in the range" in refusal(model, 90)


def test_a_terminal_gets_control_characters_spelt_out_and_a_pipe_the_true_text(
    predict, model, X, monkeypatch
):
    names = ["a\x1b[31mb", "c\u202ed"]
    table = X[:2].assign(id=names)
    assert printed(predict(model, table))["id"].tolist() == names
    terminal = SimpleNamespace(stdout=SimpleNamespace(isatty=lambda: True))
    monkeypatch.setattr(sys.modules["sparsemble.cli.predict"], "sys", terminal)
    assert printed(predict(model, table))["id"].tolist() == [r"a\x1b[31mb", r"c\u202ed"]
