import errno
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from sparsemble.cli import main

QUICK = {"fit": ["--method", "stepwise-split", "--no-assess"], "compare": ["--method", "mean"]}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(rng.normal(size=(20, 3)), columns=["a", "b", "y"]).to_csv("data.csv", index=False)


def run(*arguments):
    result = CliRunner().invoke(main, arguments)
    return result.exit_code, " ".join(result.output.split())


@pytest.mark.parametrize("out", [".", "absent/..", "link"])
@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("fit", "variables.csv"),
        ("select", "model.json"),
        ("compare", "comparison.csv"),
        ("study genes", "genes.csv"),
    ],
)
def test_no_command_overwrites_its_data(command, name, out):
    text = Path("data.csv").rename(name).read_text()
    Path("link").symlink_to(".")
    status, output = run(*command.split(), name, "--target", "y", "--out", out)
    assert (status, Path(name).read_text()) == (2, text)
    assert output.startswith("Error: --out would overwrite")


def test_the_response_file_is_an_input_under_any_name():
    Path("outcome.csv").write_text("id,y\n")
    Path("variables.csv").hardlink_to("outcome.csv")
    assert (
        "would overwrite"
        in run("fit", "data.csv", "--response", "outcome.csv", "--target", "y", "--out", ".")[1]
    )


def test_a_folder_that_cannot_be_written_is_refused_before_the_data_is_read(monkeypatch):
    assert run("fit", "data.csv", "--target", "y", "--out", "data.csv/run")[1].startswith(
        "Error: Cannot write"
    )

    def refuse(**_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    status, output = run("fit", "data.csv", "--target", "y")
    assert status == 2
    assert output.startswith(f"Error: Cannot write {Path('run/model.json')}: Read-only")


def test_results_of_another_command_are_named_as_stale():
    assert "earlier run" not in run("fit", "data.csv", "--target", "y", "--out", ".", *QUICK["fit"])[1]
    output = run("compare", "data.csv", "--target", "y", "--out", ".", *QUICK["compare"])[1]
    assert output.endswith("no part of these results: model.json, variables.csv.")
