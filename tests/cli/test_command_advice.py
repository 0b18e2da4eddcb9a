"""Each refusal of the commands themselves, and the result of doing as it says."""

import shlex
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from sparsemble import load_model
from sparsemble.cli import main

FIT = "fit data.csv --target y --method best-subset"
QUICK_FIT = f"{FIT} --no-assess"
SELECT = "select data.csv --target y"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch, rng):
    """Only a matters, with the coefficient 3."""
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(rng.normal(size=(40, 3)), columns=["a", "b", "c"])
    table["y"] = 3 * table["a"] + rng.normal(0, 0.1, 40)
    table.to_csv("data.csv", index=False)
    table.to_csv("variables.csv", index=False)
    table.assign(site=["north", "south"] * 20).to_csv("sites.csv", index=False)
    table.assign(site=(["north", "south", "west"] * 14)[:40]).to_csv("three.csv", index=False)
    return table


def run(command):
    result = CliRunner().invoke(main, shlex.split(command))
    return result.exit_code, " ".join(result.output.split())


@pytest.mark.parametrize(
    ("refused", "advice", "followed"),
    [
        (f"{QUICK_FIT} --method blend", "Give it once", QUICK_FIT),
        (f"{QUICK_FIT} --jobs 0", "or -1 for every core", f"{QUICK_FIT} --jobs -1"),
        (f"{QUICK_FIT} --jobs 2 --scheduler ''", "--jobs or --scheduler, not both", f"{QUICK_FIT} --jobs 2"),
        (f"{QUICK_FIT} --out data.csv/run", "choose another --out", f"{QUICK_FIT} --out run"),
        (
            f"{QUICK_FIT.replace('data', 'variables')} --out .",
            "Choose another",
            f"{QUICK_FIT.replace('data', 'variables')} --out run",
        ),
        (f"{QUICK_FIT} --repeats 1", "Drop it", QUICK_FIT),
        (f"{QUICK_FIT} --repeats 1", "or drop --no-assess", f"{FIT} --repeats 1"),
        (f"{FIT} --block b", "as in 'protein=protein_*'", f"{FIT} --repeats 1 --block 'rest=b*'"),
        (
            f"{FIT.replace('data', 'sites')} --groups site",
            "add --no-assess",
            f"{QUICK_FIT.replace('data', 'sites')} --groups site",
        ),
        (
            f"{QUICK_FIT.replace('data', 'three')} --groups site --stability 2",
            "leave out --stability",
            f"{QUICK_FIT.replace('data', 'three')} --groups site",
        ),
        (f"{SELECT} --draws 2", "--draws does not apply to --method conditioned. Leave it out", SELECT),
        (f"{SELECT} --fdr 0.1 --threshold 0.5", "Give one of them", f"{SELECT} --fdr 0.1"),
        (f"{SELECT} --threshold auto", "nor 'cv'", f"{SELECT} --passes 20 --threshold cv"),
    ],
)
def test_following_the_advice_gives_the_true_model(refused, advice, followed, table):
    status, output = run(refused)
    assert (status, Path("run").exists()) == (2, False)
    assert advice in output
    status, output = run(followed)
    assert status == 0, output
    assert load_model("run/model.json").predict(table) == pytest.approx(3 * table["a"], abs=0.3)
