"""`sparsemble demo`: the main job on simulated data, checked against the known truth."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sparsemble._text import figure
from sparsemble.cli._console import echo, printable, say
from sparsemble.cli._runtime import reports_errors, results_folder, seed_option, write_results
from sparsemble.cli.fit import fit

if TYPE_CHECKING:
    import pandas as pd

    from sparsemble._estimator.base import TableEstimator
    from sparsemble._typing import Floats

_ROWS, _GENES, _NEW_ROWS, _SAVED_ROWS = 50, 500, 2000, 5


@click.command(short_help="Try it on simulated data with a known truth.")
@results_folder("train.csv", "new.csv", default="run/demo")
@seed_option
@reports_errors
def demo(out: Path, seed: int) -> None:
    """Simulate a study with many genes and few samples, run `fit` on it, and check against the truth."""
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

    arguments = [str(out / "train.csv"), "--target", "response", "--out", str(out), "--seed", str(seed)]
    _show_command("fit", *arguments)
    fit.main(arguments, "sparsemble fit", standalone_mode=False)
    say()
    _say_truth(load_model(out / "model.json"), new, truth, train["response"].mean())
    say()
    say("To predict new samples, run:")
    _show_command("predict", str(out / "model.json"), str(out / "new.csv"))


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
    from sparsemble.metrics import support_precision, support_recall

    y, genes = new["response"].to_numpy(), new[model.feature_names_in_]
    say(
        f"On {len(y):,} new samples the mean squared error is {figure(error(y, model.predict(genes)))}. "
        f"The true model has {figure(error(y, genes.to_numpy() @ truth))}, and predicting the mean "
        f"{figure(error(y, [training_mean] * len(y)))}.",
        label="Truth",
    )
    say(
        f"The models use {support_recall(truth, model.coef_):.0%} of the genes that matter, and "
        f"{support_precision(truth, model.coef_):.0%} of the genes that they use matter.",
        label=" ",
    )
