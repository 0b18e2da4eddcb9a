"""`sparsemble compare`: many methods on the same held-out rows."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsemble.cli._console import say, show_table
from sparsemble.cli._data import Source, load_training, weighted_table
from sparsemble.cli._options import column_names, preprocessing_options, repeats_option
from sparsemble.cli._runtime import computes, naming_rows, results_folder, saving_results, seed_option

if TYPE_CHECKING:
    from sparsemble.evaluation import Comparison

_HEADER = ["method", "error", "above best", "one model", "variables", "seconds"]


@click.command()
@weighted_table
@click.option(
    "--method",
    "methods",
    multiple=True,
    metavar="NAMES",
    help="Run only these, and the mean. Repeat it, or separate with commas.",
)
@click.option("--folds", type=click.IntRange(min=2), default=5, metavar="N", help="Outer folds.")
@repeats_option
@click.option(
    "--always-include", multiple=True, metavar="COLUMNS", help="Covariates, which methods must beat."
)
@preprocessing_options
@results_folder("comparison.csv", "fold_errors.csv", "report.html")
@seed_option
@computes
def compare(
    source: Source,
    methods: tuple[str, ...],
    always_include: tuple[str, ...],
    preprocessing: dict[str, Any],
    folds: int,
    repeats: int | None,
    out: Path,
    seed: int,
) -> None:
    """Compare the ensembles with the usual methods on held-out rows.

    All tuning, scaling and imputation happen inside the folds. The methods are:

    \b
    best-split, stepwise-split, split-lasso, split-elastic-net, random-glm,
    best-subset, stepwise, lasso, elastic-net, ridge, pls, random-forest,
    xgboost (if installed) and mean.

    By default all run that can learn the response.
    """  # noqa: D301
    from sparsemble import evaluation
    from sparsemble.report import comparison_report
    from sparsemble.report._presenters import present

    table = load_training(source)
    outcome = table.response.outcome
    if reading := present(outcome).reading(table.response, table.target):
        say(f"{reading} Methods are scored by {outcome.error_name}.", label="Response")
    with naming_rows(table.X.index):
        comparison = evaluation.compare(
            table.X,
            table.response,
            groups=table.groups,
            methods=[name.strip() for names in methods for name in names.split(",")] or None,
            always_include=column_names(always_include, table.X.columns),
            **preprocessing,
            cv=folds,
            n_repeats=repeats,
            random_state=seed,
        )
    tables = {"comparison.csv": comparison.table, "fold_errors.csv": comparison.errors.reset_index()}
    with saving_results(out, tables) as files:
        _show(comparison, outcome.error_name)
        files["report.html"] = comparison_report(
            comparison, table.response, notes=table.account, cautions=table.cautions, seed=seed
        )


def _show(comparison: "Comparison", measure: str) -> None:
    # One format for every error, with four digits for the least.
    least = comparison.table["error"].min()
    form = f".{max(3 - math.floor(math.log10(least)), 0)}f" if 1e-4 <= least < 1e7 else ".2e"
    rows = [
        [
            row.method,
            _figure(row.error, form) or "failed",
            f"{row.difference:{form}} ± {row.difference_standard_error:{form}}" if row.difference > 0 else "",
            _figure(row.model_error, form),
            _figure(row.variables, ",.0f"),
            _figure(row.seconds, ".2f"),
        ]
        for row in comparison.table.itertuples()
    ]
    say(comparison.verdict, label="Verdict")
    say()
    show_table(_HEADER, rows)
    say()
    say(f"{measure} over {len(comparison.errors)} folds; ± is one standard error", label="Error")


def _figure(value: float, form: str) -> str:
    return "" if math.isnan(value) else format(value, form)
