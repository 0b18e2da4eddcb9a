"""`sparsemble select`: which variables matter, and how sure that is."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsemble._methods import SELECTORS, describe_selector
from sparsemble._text import count, enumerate_names
from sparsemble.cli._console import say, show_table
from sparsemble.cli._data import Source, load_training, weighted_table
from sparsemble.cli._options import column_names, preprocessing_options
from sparsemble.cli._results import variable_files
from sparsemble.cli._runtime import (
    Command,
    computes,
    naming_rows,
    results_folder,
    saving_results,
    seed_option,
)
from sparsemble.exceptions import SettingError

if TYPE_CHECKING:
    from sparsemble.selection._base import TableSelector
    from sparsemble.selection._results import SelectionResults

_MOST_SELECTED, _MOST_LEVELS, _RUNNERS_UP, _MOST_CLUSTERS = 30, 10, 5, 6


def _threshold(_context: click.Context, _option: click.Parameter, text: str | None) -> float | str | None:
    try:
        return text if text in (None, "cv") else float(str(text))
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a number below 1 nor 'cv'.") from None


def _count(flag: str, metavar: str, text: str, least: int = 1) -> Callable[[Command], Command]:
    return click.option(f"--{flag}", f"n_{flag}", type=click.IntRange(least), metavar=metavar, help=text)


@click.command(short_help="Find the variables that matter, and how sure that is.")
@weighted_table
@click.option(
    "--method",
    type=click.Choice(list(SELECTORS)),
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
@_count("permutations", "N", "Repeat the selection on N permuted responses, for the whole table's p-value.")
@click.option(
    "--likelihood",
    type=click.Choice(["auto", "normal", "latent"]),
    metavar="NAME",
    help="Conditioned: normal, latent, or auto for normal noise where it fits.  [default: auto]",
)
@_count("draws", "N", "knockoff+: draws.  [default: 10]")
@click.option("--always-include", multiple=True, metavar="COLUMNS", help="Adjust for these in every model.")
@preprocessing_options
@click.option("--subset-size", type=click.IntRange(min=1), metavar="K", help="Variables in a subset.")
@_count("passes", "N", "Conditioned: passes of each chain.  [default: 200]", least=5)
@_count("chains", "N", "Conditioned: chains.  [default: 4]", least=2)
@_count("subsets", "B", "Random subsets: number of subsets.")
@click.option(
    "--missing",
    type=click.Choice(["impute", "complete_case"]),
    metavar="HOW",
    help="Random subsets: impute or complete_case.  [default: impute]",
)
@results_folder("model.json", "variables.csv", "modifiers.csv", "bands.csv", "report.html")
@seed_option
@computes
def select(
    source: Source,
    method: str,
    always_include: tuple[str, ...],
    preprocessing: dict[str, object],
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
    from sparsemble.io._model_file import model_text
    from sparsemble.report import selection_report
    from sparsemble.report._profile_plot import describe_bands
    from sparsemble.selection._results import SelectionResults

    selector = _build(method, {name: value for name, value in settings.items() if value is not None})
    table = load_training(source)
    selector.set_params(
        always_include=column_names(always_include, table.X.columns),
        family=source.coding.family or "auto",
        positive=source.coding.positive,
        random_state=seed,
        **preprocessing,
    )
    with naming_rows(table.X.index), warnings.catch_warnings(record=True) as caught:
        selector.fit(table.X, table.response, table.groups)
    cautions = list(dict.fromkeys(str(warning.message) for warning in caught))
    for caution in cautions:
        say(caution, label="Warning:", err=True)
    results = SelectionResults.of(selector)
    texts = {"model.json": model_text(selector), **variable_files(selector, results.table)}
    with saving_results(out, texts) as files:
        say(describe_selector(selector).brief, label="Method")
        for sentence in describe_bands(selector):
            say(sentence, label="Bands")
        _show(results, table.target)
        files["report.html"] = selection_report(
            selector, table.response, X=table.X, notes=table.account, cautions=[*table.cautions, *cautions]
        )


def _build(method: str, settings: dict[str, Any]) -> "TableSelector":
    selector = SELECTORS[method].estimator()
    for option in select.params:
        if option.name in settings.keys() - selector.get_params().keys():
            raise SettingError(f"{option.opts[0]} does not apply to --method {method}. Leave it out.")
    if {"fdr", "threshold"} <= settings.keys():
        raise SettingError("--fdr and --threshold each say where the list ends. Give one of them.")
    return selector.set_params(**settings)


def _show(results: "SelectionResults", target: str) -> None:
    from sparsemble.report import _selection_text as text

    n_variables, n_selected, clusters = len(results.candidates), results.n_selected, results.selected_clusters
    say(text.describe_model(results, target), label="Model")
    for sentence in text.describe_rows(results):
        say(sentence, label="Data")
    if adjusted := results.names(results.adjusted_for):
        say(f"for {enumerate_names(adjusted, 20)}", label="Adjusted")
    of_all = f"{n_selected or 'none'} of {count(n_variables, 'variable')}"
    say(f"{of_all}, {text.describe_cutoff(results)}", label="Selected")
    if not n_selected:
        say(text.why_none(results), label=" ")
    for members in clusters[:_MOST_CLUSTERS]:
        say(
            f"{enumerate_names(members['variable'].tolist(), 4)} are near-duplicates. At least one "
            f"matters with probability {members['cluster_probability'].iloc[0]:.2f}.",
            label=f"Cluster {members['cluster'].iloc[0]}",
        )
    if len(clusters) > _MOST_CLUSTERS:
        say(f"variables.csv holds {count(len(clusters) - _MOST_CLUSTERS, 'more cluster')}.", label=" ")
    if test := text.describe_test(results):
        say(test, label="Test")
    if n_variables:
        say()
        _show_ranking(results)
        say()
    if risk := text.describe_risk(results):
        say(risk, label="False")
    if n_selected:
        say(text.describe_inflation(results), label="Note")


def _show_ranking(results: "SelectionResults") -> None:
    """Print the selected variables with their levels, and then the runners-up."""
    from sparsemble.report._selection_text import as_text

    table, n_selected = results.table.query("role != 'adjusted for'"), results.n_selected
    is_variable = table["level"] == ""
    is_early = table.groupby("variable", sort=False).cumcount() <= _MOST_LEVELS
    selected = as_text(table[(is_variable.cumsum() <= min(n_selected, _MOST_SELECTED)) & is_early])
    others = as_text(table[is_variable & ~table["selected"]].head(_RUNNERS_UP))
    columns = [name for name in selected if name not in ("posterior mean", "rows used")]
    rows = selected[columns].to_numpy().tolist()
    if n_selected > _MOST_SELECTED:
        rows.append([f"and {n_selected - _MOST_SELECTED:,} more", *[""] * (len(columns) - 1)])
    show_table(columns, rows + others[columns].to_numpy().tolist())
