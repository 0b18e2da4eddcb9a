import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sparsemble
from sparsemble.cli import main
from sparsemble.datasets import make_split_regression


@pytest.fixture
def table():
    X, y, _ = make_split_regression(48, 8, active_share=0.5, snr=8, random_state=0)
    return pd.DataFrame(X).add_prefix("v").assign(y=y).round(4)


def compare(table, folder, *flags):
    table.to_csv(folder / "data.csv", index=False)
    arguments = ["compare", str(folder / "data.csv"), "--target", "y", "--out", str(folder / "run"), *flags]
    return CliRunner().invoke(main, arguments)


def test_the_files_hold_what_python_gives(table, tmp_path):
    subjects = np.arange(48) // 2
    flags = ["--method", "lasso,ridge", "--method", "split-lasso", "--groups", "subject", "--folds", "3"]
    result = compare(table.assign(subject=subjects), tmp_path, *flags, "--repeats", "2", "--seed", "4")
    assert result.exit_code == 0, result.output
    settings = {"methods": ["lasso", "ridge", "split-lasso"], "cv": 3, "n_repeats": 2, "random_state": 4}
    expected = sparsemble.compare(table.drop(columns="y"), table["y"], groups=subjects, **settings)
    steady = expected.table.columns.drop(["seconds", "failure"])
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "run/comparison.csv")[steady], expected.table[steady]
    )
    by_fold = pd.read_csv(tmp_path / "run/fold_errors.csv", index_col=["repeat", "fold"])
    pd.testing.assert_frame_equal(by_fold, expected.errors)
    assert f"{expected.table['method'][0]} has the least error" in result.stdout
    assert "The rows form 24 groups" in (tmp_path / "run/report.html").read_text("utf-8")
    assert max(map(len, result.stdout.partition("Wrote")[0].splitlines())) <= 80


def test_two_labels_are_recognised(table, tmp_path):
    result = compare(table.assign(y=np.resize(["ill", "well"], 48)), tmp_path, "--method", "pls")
    assert "log loss" in result.stdout
    assert "No method is shown to be better" in result.stdout
    errors = pd.read_csv(tmp_path / "run/comparison.csv", index_col="method")["error"]
    assert errors["mean"] == pytest.approx(np.log(2), abs=0.01)


def test_an_unknown_method_is_refused(table, tmp_path):
    result = compare(table, tmp_path, "--method", "forest")
    assert result.exit_code == 2
    assert "Did you mean 'random-forest'" in result.stderr
