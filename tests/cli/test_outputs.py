import errno
import os
from pathlib import Path
from types import SimpleNamespace

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sparsemble
from sparsemble.__main__ import run as entry_point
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

    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "touch", refuse)
    status, output = run("fit", "data.csv", "--target", "y")
    assert status == 2
    assert output.startswith(f"Error: Cannot write {Path('run/model.json')}: Read-only")


def test_results_of_another_command_are_named_as_stale():
    assert "earlier run" not in run("fit", "data.csv", "--target", "y", "--out", ".", *QUICK["fit"])[1]
    output = run("compare", "data.csv", "--target", "y", "--out", ".", *QUICK["compare"])[1]
    assert output.endswith("no part of these results: model.json, variables.csv.")


def fail(*_, **__):
    raise ValueError("no room for the label")


@pytest.mark.parametrize(
    ("command", "failing", "kept"),
    [
        (["fit", *QUICK["fit"]], "sparsemble.report.fit_report", ["model.json", "variables.csv"]),
        (
            ["fit", *QUICK["fit"]],
            "sparsemble.report._evidence.verdict_warnings",
            ["model.json", "variables.csv"],
        ),
        (["select", "--passes", "10"], "sparsemble.report.selection_report", ["model.json", "variables.csv"]),
        (
            ["compare", *QUICK["compare"]],
            "sparsemble.report.comparison_report",
            ["comparison.csv", "fold_errors.csv"],
        ),
    ],
)
def test_a_report_that_fails_loses_no_result_and_leaves_no_earlier_report(
    command, failing, kept, monkeypatch
):
    assert run(*command, "data.csv", "--target", "a")[0] == 0
    assert run(*command, "data.csv", "--target", "y", "--out", "whole")[0] == 0
    monkeypatch.setattr(failing, fail)
    status, output = run(*command, "data.csv", "--target", "y")
    assert status == 1
    assert "report failed: ValueError('no room for the label')" in output
    assert sorted(path.name for path in Path("run").iterdir()) == kept
    for name in set(kept) - {"comparison.csv"}:  # It holds timings.
        assert Path("run", name).read_bytes() == Path("whole", name).read_bytes()


def test_a_selection_whose_frequencies_are_not_numbers_writes_nothing(monkeypatch):
    fit = sparsemble.ConditionedSubsetSelector.fit

    def spoilt_fit(selector, *data):
        fit(selector, *data).selection_frequencies_[0] = np.nan

    monkeypatch.setattr(sparsemble.ConditionedSubsetSelector, "fit", spoilt_fit)
    status, output = run("select", "data.csv", "--target", "y", "--passes", "10")
    assert (status, Path("run").exists()) == (2, False)
    assert "'frequency' is not a number in 1 of 2 rows" in output


@pytest.mark.parametrize("name", main.commands)
def test_no_repeated_option_loses_a_value(name):
    for option in main.commands[name].params:
        if isinstance(option, click.Option) and not option.is_flag:
            flag = option.opts[0]
            output = run(name, flag, "1", f"{flag}=2", "--help")[1]
            assert (f"{flag} takes one value, and was given '1' and '2'" in output) != option.multiple


def test_an_option_may_be_repeated_with_the_same_value():
    assert run("check", "data.csv", "--target", "y", "--target", "y")[0] == 0


def test_on_windows_a_pattern_of_columns_is_not_matched_against_files(monkeypatch):
    Path("a_notes.txt").touch()
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(
        "sys.argv", ["sparsemble", "fit", "data.csv", "--target", "y", "--drop", "a*", *QUICK["fit"]]
    )
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    with pytest.raises(SystemExit, match="0"):
        entry_point()
    assert list(sparsemble.load_model("run/model.json").feature_names_in_) == ["b"]


@pytest.mark.parametrize("name", ["chip.bed", "chip.bim", "chip.fam", "run/model.json"])
def test_predict_replaces_no_file_that_it_reads(name):
    assert run("fit", "data.csv", "--target", "y", *QUICK["fit"])[0] == 0
    Path("chip.bed").write_bytes(b"l\x1b\x01\x00\x03")
    Path("chip.bim").write_text("1\ta\t0\t1\tA\tG\n1\tb\t0\t2\tA\tG\n")
    Path("chip.fam").write_text("f s1 0 0 1 -9\n")
    before = Path(name).read_bytes()
    status, output = run("predict", "run/model.json", "chip.bed", "--out", name)
    assert (status, Path(name).read_bytes()) == (2, before)
    assert output.startswith("Error: --out would overwrite")
