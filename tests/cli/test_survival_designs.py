import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from sparsemble.cli import main

FLAGS = "a.csv --target exit --event status --entry start --cause relapse"


@pytest.fixture
def table(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = (
        pd.DataFrame(rng.normal(size=(900, 6)))
        .add_prefix("v")
        .assign(start=rng.uniform(-0.3, 0.4, 900).clip(0))
    )
    times = np.vstack([rng.exponential(np.exp(-table[["v0", "v1"]].T)), rng.uniform(1, 3, 900)])
    table = table.assign(
        exit=times.min(axis=0), status=np.array(["relapse", "died", "censored"])[times.argmin(axis=0)]
    )
    table = table.query("exit > start")[:300]
    table.to_csv("a.csv", index=False)
    return table


def run(words, status=0):
    result = CliRunner().invoke(main, words)
    assert result.exit_code == status, result.output
    return result.stdout if status == 0 else " ".join(result.output.split())


def test_late_entry_and_competing_events_in_every_command(table):
    run(f"fit {FLAGS} --repeats 1")
    found = pd.read_csv(io.StringIO(run("predict run/model.json a.csv --horizon 1")))
    rates = np.exp(table[["v0", "v1"]].to_numpy())
    truth = rates[:, 0] / rates.sum(axis=1) * -np.expm1(-rates.sum(axis=1))
    assert np.abs(found["risk"] - truth).mean() < 0.06
    assert (found["risk_relapse"] + found["risk_died"]).max() <= 1
    later = pd.read_csv(io.StringIO(run("predict run/model.json a.csv --horizon 1 --entry start")))
    assert later["risk"].mean() < found["risk"].mean()
    assert "Concordance" in run("validate run/model.json a.csv")
    run(f"compare {FLAGS} --method lasso,blend --repeats 1 --folds 2 --out compared")
    run(f"select {FLAGS} --out selected")
    assert list(pd.read_csv("selected/variables.csv").query("selected")["variable"]) == ["v0"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target exit --event status", "--cause VALUE"),
        ("--target exit --event status --cause flu", "No time ends in the cause 'flu'"),
        ("--target start --event status --cause died --entry exit", "The entry comes after the exit"),
        ("--target exit --entry start", "--entry needs a censored time"),
    ],
)
def test_a_wrong_design_is_refused(flags, message, table):
    assert message in run(f"fit a.csv {flags}", status=2)
