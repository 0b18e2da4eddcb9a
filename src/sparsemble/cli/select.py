"""`sparsemble select`: which variables matter, and how sure that is."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsemble._text import count, enumerate_names
from sparsemble.cli._console import say, show_table
from sparsemble.cli._data import Source, load_training, training_table
from sparsemble.cli._ensembles import column_names, transform_option
from sparsemble.cli._runtime import computes, naming_rows, results_folder, saving_results, seed_option
from sparsemble.exceptions import SettingError

if TYPE_CHECKING:
    import pandas as pd

_MOST_SELECTED, _MOST_LEVELS, _RUNNERS_UP, _MOST_CLUSTERS = 30, 10, 5, 6


def _threshold(_context: click.Context, _option: click.Parameter, text: str | None) -> float | str | None:
    try:
        return text if text in (None, "cv") else float(str(text))
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a number below 1 nor 'cv'.") from None


@click.command(short_help="Find the variables that matter, and how sure that is.")
@training_table
@click.option(
    "--method",
    type=click.Choice(["conditioned", "knockoff+", "lasso", "knockoff", "stepwise"]),
    default="conditioned",
    metavar="NAME",
    help="conditioned or knockoff+; on random subsets, lasso, knockoff or stepwise.",
)
@click.option(
    "--threshold",
    callback=_threshold,
    metavar="R",
    help="Select above this frequency, or 'cv' to tune it.  [default: 0.4 if conditioned, else 0.95]",
)
@click.option(
    "--fdr",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="Q",
    help="The share of false selections to allow. Conditioned: as the model expects, in place of "
    "--threshold. knockoff+: as a bound, 0.1 by default.",
)
@click.option(
    "--permutations",
    "n_permutations",
    type=click.IntRange(min=1),
    metavar="N",
    help="Repeat the selection on N permuted responses, for a p-value of the whole table.",
)
@click.option(
    "--likelihood",
    type=click.Choice(["auto", "normal", "latent"]),
    metavar="NAME",
    help="Conditioned: normal, latent, or auto for normal noise where it fits.  [default: auto]",
)
@click.option(
    "--draws", "n_draws", type=click.IntRange(min=1), metavar="N", help="knockoff+: draws.  [default: 10]"
)
@click.option("--always-include", multiple=True, metavar="COLUMNS", help="Adjust for these in every model.")
@transform_option
@click.option("--subset-size", type=click.IntRange(min=1), metavar="K", help="Variables in a subset.")
@click.option(
    "--passes",
    "n_passes",
    type=click.IntRange(min=5),
    metavar="N",
    help="Conditioned: passes of each chain.  [default: 200]",
)
@click.option(
    "--chains", "n_chains", type=click.IntRange(min=2), metavar="N", help="Conditioned: chains.  [default: 4]"
)
@click.option(
    "--subsets",
    "n_subsets",
    type=click.IntRange(min=1),
    metavar="B",
    help="Random subsets: number of subsets.",
)
@click.option(
    "--missing",
    type=click.Choice(["impute", "complete_case"]),
    metavar="HOW",
    help="Random subsets: impute or complete_case.  [default: impute]",
)
@results_folder("model.json", "variables.csv", "report.html")
@seed_option
@computes
def select(
    source: Source,
    method: str,
    always_include: tuple[str, ...],
    transforms: tuple[str, ...],
    out: Path,
    seed: int,
    **settings: Any,
) -> None:
    """Find which columns of DATA matter for the response, and how sure that is.

    The default method judges random subsets of the variables beside those selected so far, and suits
    correlated variables and any kind of response. knockoff+ bounds the false discovery rate. The others are
    the published ensemble, which applies the lasso, knockoffs or stepwise regression to each subset on its
    own, and suits variables that are nearly uncorrelated.
    """
    from sparsemble.io._csv_text import csv_text
    from sparsemble.io._model_file import model_text
    from sparsemble.report import selection_report

    selector = _build(method, {name: value for name, value in settings.items() if value is not None})
    table = load_training(source)
    selector.set_params(
        always_include=column_names(always_include, table.X.columns),
        transforms=list(transforms) or None,
        family=source.family or "auto",
        positive=source.positive,
        random_state=seed,
    )
    with naming_rows(table.X.index), warnings.catch_warnings(record=True) as caught:
        selector.fit(table.X, table.response, table.groups)
    cautions = list(dict.fromkeys(str(warning.message) for warning in caught))
    for caution in cautions:
        say(caution, label="Warning:", err=True)
    variables = selector.summary()
    results = {"model.json": model_text(selector), "variables.csv": csv_text(variables)}
    with saving_results(out, results) as files:
        _show(selector, variables, table.target)
        files["report.html"] = selection_report(
            selector, table.response, notes=table.account, cautions=[*table.cautions, *cautions]
        )


def _build(method: str, settings: dict[str, Any]) -> Any:
    from sparsemble.selection import ConditionedSubsetSelector, KnockoffSelector, RandomSubsetSelector

    whole_table = {"conditioned": ConditionedSubsetSelector(), "knockoff+": KnockoffSelector(offset=1)}
    selector = whole_table.get(method, RandomSubsetSelector(selector=method))
    for option in select.params:
        if option.name in settings.keys() - selector.get_params().keys():
            raise SettingError(f"{option.opts[0]} does not apply to --method {method}. Leave it out.")
    if {"fdr", "threshold"} <= settings.keys():
        raise SettingError("--fdr and --threshold each say where the list ends. Give one of them.")
    return selector.set_params(**settings)


def _show(selector: Any, table: "pd.DataFrame", target: str) -> None:
    from sparsemble.report import _selection_text as text

    variables = text.candidates(table)
    n_selected = int(variables["selected"].sum())
    say(_describe_run(selector), label="Method")
    say(text.describe_model(selector, target), label="Model")
    for sentence in text.describe_rows(selector):
        say(sentence, label="Data")
    if adjusted := text.names_where(selector, selector.adjusted_for_):
        say(f"for {enumerate_names(adjusted, 20)}", label="Adjusted")
    of_all = f"{n_selected or 'none'} of {count(len(variables), 'variable')}"
    say(f"{of_all}, {text.describe_cut(selector)}", label="Selected")
    if not n_selected:
        say(text.why_none(selector, variables), label=" ")
    _show_clusters(text.selected_clusters(variables))
    if test := text.describe_test(selector, variables):
        say(test, label="Test")
    if len(variables):
        say()
        _show_ranking(table[table["role"] != "adjusted for"], n_selected)
        say()
    if risk := text.describe_risk(selector, variables):
        say(risk, label="False")
    if n_selected and "coefficient" not in table:
        say("variables.csv holds the coefficients of each class.", label="Note")
    elif n_selected:
        intervals = "The intervals average over all models, and allow for it."
        inflated = intervals if "lower_95" in table else "So no intervals are given."
        say(f"Selection inflates the coefficients. {inflated}", label="Note")


def _describe_run(selector: Any) -> str:
    if hasattr(selector, "n_chains"):
        return f"conditioned subsets: {selector.n_chains} chains of {selector.running_steps_[-1]:,} passes"
    if hasattr(selector, "n_draws"):
        kind = getattr(selector, "construction_", "no")
        return f"knockoff+ filter: {count(selector.n_draws, 'draw')} of {kind} knockoffs"
    failed = f", of which {selector.n_failed_:,} could not be fitted" if selector.n_failed_ else ""
    subsets = count(selector.n_subsets_, "random subset")
    return f"{selector.selector} on {subsets} of {count(selector.subset_size_, 'variable')}{failed}"


def _show_ranking(table: "pd.DataFrame", n_selected: int) -> None:
    """Print the selected variables with their levels, and then the runners-up."""
    from sparsemble.report._selection_text import cells

    is_variable = table["level"] == ""
    is_early = table.groupby("variable", sort=False).cumcount() <= _MOST_LEVELS
    selected = cells(table[(is_variable.cumsum() <= min(n_selected, _MOST_SELECTED)) & is_early])
    others = cells(table[is_variable & ~table["selected"]].head(_RUNNERS_UP))
    columns = [name for name in selected if name not in ("posterior mean", "rows used")]
    rows = selected[columns].to_numpy().tolist()
    if n_selected > _MOST_SELECTED:
        rows.append([f"and {n_selected - _MOST_SELECTED:,} more", *[""] * (len(columns) - 1)])
    show_table(columns, rows + others[columns].to_numpy().tolist())


def _show_clusters(clusters: list["pd.DataFrame"]) -> None:
    for members in clusters[:_MOST_CLUSTERS]:
        say(
            f"{enumerate_names(members['variable'].tolist(), 4)} are near-duplicates. At least one "
            f"matters with probability {members['cluster_probability'].iloc[0]:.2f}.",
            label=f"Cluster {members['cluster'].iloc[0]}",
        )
    if len(clusters) > _MOST_CLUSTERS:
        say(f"variables.csv holds {count(len(clusters) - _MOST_CLUSTERS, 'more cluster')}.", label=" ")
