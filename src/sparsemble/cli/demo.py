"""`sparsemble demo`: the main job on simulated data, checked against the known truth."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sparsemble._text import figure
from sparsemble.cli._console import echo, printable, say
from sparsemble.cli._runtime import reports_errors, results_folder, seed_option, write_results
from sparsemble.cli.check import check
from sparsemble.cli.export import export
from sparsemble.cli.panel import panel

if TYPE_CHECKING:
    import pandas as pd

    from sparsemble._estimator.base import TableEstimator
    from sparsemble._typing import Floats

_ROWS, _GENES, _NEW_ROWS, _SAVED_ROWS, _SIZE = 60, 300, 2000, 5, 5


@click.command(short_help="Try it on simulated data with a known truth.")
@results_folder("train.csv", "new.csv", default="run/demo")
@seed_option
@reports_errors
def demo(out: Path, seed: int) -> None:
    """Simulate a study with many genes and few samples. Check it, choose a panel, and export its formula."""
    from sparsemble.io import load_model
    from sparsemble.io._csv_text import csv_text

    table, truth = _simulate(seed)
    train, new = table[:_ROWS], table[_ROWS:]
    say(
        f"{_ROWS} samples of {_GENES} genes. Only the first {(truth != 0).sum()} genes affect the response, "
        "and those are correlated.",
        label="Simulated",
    )
    unseen = new.head(_SAVED_ROWS).drop(columns="response")
    write_results(out, {"train.csv": csv_text(train), "new.csv": csv_text(unseen)})

    data, model = [str(out / "train.csv"), "--target", "response"], str(out / "model.json")
    _run(check, *data)
    _run(panel, *data, "--size", str(_SIZE), "--repeats", "1", "--out", str(out), "--seed", str(seed))
    _run(export, model, "--format", "xlsx", "--format", "r", "--format", "python", "--out", str(out))
    say()
    _say_truth(load_model(model), new, truth, train["response"].mean())
    say()
    say("To predict new samples, run:")
    _show_command("predict", model, str(out / "new.csv"))


def _run(command: click.Command, *arguments: str) -> None:
    _show_command(str(command.name), *arguments)
    command.main(list(arguments), f"sparsemble {command.name}", standalone_mode=False)


def _simulate(seed: int) -> tuple["pd.DataFrame", "Floats"]:
    import pandas as pd

    from sparsemble.datasets import make_split_regression

    X, y, truth = make_split_regression(_ROWS, _GENES, n_test=_NEW_ROWS, random_state=seed)
    table = pd.DataFrame({f"gene{j + 1}": X[:, j] for j in range(_GENES)}).round(4)
    labels = pd.DataFrame({"sample": [f"S{i + 1}" for i in range(len(y))], "response": y.round(4)})
    return pd.concat([labels, table], axis="columns"), truth


def _show_command(*arguments: str) -> None:
    echo(f"\n$ {printable(shlex.join(['sparsemble', *arguments]))}")


def _say_truth(model: "TableEstimator", new: "pd.DataFrame", truth: "Floats", training_mean: float) -> None:
    from sparsemble.metrics import relative_prediction_error as error

    y, genes = new["response"].to_numpy(), new[model.feature_names_in_]
    say(
        f"On {len(y):,} new samples the mean squared error is {figure(error(y, model.predict(genes)))}. "
        f"The true model has {figure(error(y, genes.to_numpy() @ truth))}, and predicting the mean "
        f"{figure(error(y, [training_mean] * len(y)))}.",
        label="Truth",
    )
    n_true = (truth[genes.columns.get_indexer(model.used_features_)] != 0).sum()
    say(f"{n_true} of the panel's {len(model.used_features_)} genes are among those that matter.", label=" ")
