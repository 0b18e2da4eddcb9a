"""`sparsemble select`: which variables matter, and how sure that is."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsemble._text import count, enumerate_names, figure, percent
from sparsemble.cli._console import say, show_table
from sparsemble.cli._data import Source, load_training, training_table
from sparsemble.cli._ensembles import column_names, naming_flags
from sparsemble.cli._runtime import computes, results_folder, seed_option, write_results
from sparsemble.exceptions import SettingError

if TYPE_CHECKING:
    import pandas as pd

_GROUPS_NOTE = "Only --threshold cv uses the groups. Frequencies treat the rows as independent."
_MOST_SELECTED, _RUNNERS_UP, _MOST_CLUSTERS = 30, 5, 6
_OPTIONAL_FLAGS = {
    "n_passes": "--passes",
    "n_chains": "--chains",
    "n_subsets": "--subsets",
    "missing": "--missing",
}


def _threshold(_context: click.Context, _option: click.Parameter, text: str | None) -> float | str | None:
    try:
        return text if text in (None, "cv") else float(str(text))
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither a number below 1 nor 'cv'.") from None


@click.command(short_help="Find the variables that matter, and how sure that is.")
@training_table
@click.option(
    "--method",
    type=click.Choice(["conditioned", "lasso", "knockoff", "stepwise"]),
    default="conditioned",
    metavar="NAME",
    help="conditioned, lasso, knockoff or stepwise.",
)
@click.option(
    "--threshold",
    callback=_threshold,
    metavar="R",
    help="Select above this frequency, or 'cv' to tune it.  [default: 0.4 if conditioned, else 0.95]",
)
@click.option("--always-include", multiple=True, metavar="COLUMNS", help="Adjust for these in every model.")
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
    help="Other methods: number of subsets.",
)
@click.option(
    "--missing",
    type=click.Choice(["impute", "complete_case"]),
    metavar="HOW",
    help="Other methods: impute or complete_case.  [default: impute]",
)
@results_folder("model.json", "variables.csv", "report.html")
@seed_option
@computes
def select(
    source: Source, method: str, always_include: tuple[str, ...], out: Path, seed: int, **settings: Any
) -> None:
    """Find which columns of DATA matter for the response, and how sure that is.

    The default method judges random subsets of the variables beside those selected so far, and suits
    correlated variables. The others are the published ensemble, which applies the lasso, knockoffs or
    stepwise regression to each subset on its own, and suits variables that are nearly uncorrelated.
    """
    from sparsemble.io._csv_text import csv_text
    from sparsemble.io._model_file import model_text
    from sparsemble.report import selection_report

    selector = _build(method, {name: value for name, value in settings.items() if value is not None})
    table = load_training(source)
    if (labels := table.response.family.labels) is not None and len(labels) == 2:
        first, second = labels
        coding = "" if (first, second) == (0, 1) else f": 0 for {first} and 1 for {second}"
        say(
            f"{table.target!r} has two values. Selection uses a linear model of the 0/1 response{coding}.",
            label="Response",
        )
    if table.groups is not None:
        say(_GROUPS_NOTE, label="Groups")
    selector.set_params(always_include=column_names(always_include, table.X.columns), random_state=seed)
    with naming_flags(), warnings.catch_warnings(record=True) as caught:
        selector.fit(table.X, table.response, table.groups)
    cautions = list(dict.fromkeys(str(warning.message) for warning in caught))
    for caution in cautions:
        say(caution, label="Warning:", err=True)
    variables = selector.summary()
    _show(selector, variables)
    model = model_text(selector)
    notes = table.account if table.groups is None else [*table.account, _GROUPS_NOTE]
    page = selection_report(selector, table.response, notes=notes, cautions=[*table.cautions, *cautions])
    write_results(out, {"model.json": model, "variables.csv": csv_text(variables), "report.html": page})


def _build(method: str, settings: dict[str, Any]) -> Any:
    from sparsemble.selection import ConditionedSubsetSelector, RandomSubsetSelector

    selector = (
        ConditionedSubsetSelector() if method == "conditioned" else RandomSubsetSelector(selector=method)
    )
    for name in settings.keys() - selector.get_params().keys():
        raise SettingError(f"{_OPTIONAL_FLAGS[name]} does not apply to --method {method}. Leave it out.")
    return selector.set_params(**settings)


def _show(selector: Any, table: "pd.DataFrame") -> None:
    variables = table[table["level"] == ""]
    n_selected = int(variables["selected"].sum())
    tuned = ", chosen by cross-validation" if selector.threshold == "cv" else ""
    say(_describe_run(selector), label="Method")
    say(
        f"{n_selected or 'none'} of {count(len(variables), 'variable')}, at a threshold of "
        f"{selector.threshold_:g}{tuned}",
        label="Selected",
    )
    if not n_selected:
        say(_why_none(variables.iloc[0]), label=" ")
    say()
    _show_ranking(table, n_selected)
    say()
    _show_clusters(variables)
    if n_selected and hasattr(selector, "expected_false_selections_"):
        say(
            _describe_risk(selector.expected_false_selections_, variables[variables["selected"]]),
            label="False",
        )
    if n_selected:
        say("Selection inflates the coefficients, so no intervals are given.", label="Note")


def _describe_run(selector: Any) -> str:
    if hasattr(selector, "n_chains"):
        return f"conditioned subsets: {selector.n_chains} chains of {selector.n_passes:,} passes"
    failed = f", of which {selector.n_failed_:,} could not be fitted" if selector.n_failed_ else ""
    subsets = count(selector.n_subsets_, "random subset")
    return f"{selector.selector} on {subsets} of {count(selector.subset_size_, 'variable')}{failed}"


def _why_none(best: "pd.Series") -> str:
    if best["frequency"] == 0:
        return "Every frequency is 0: the response or the variables do not vary, or no subset chose any."
    return (
        f"The highest frequency is {best['frequency']:.2f}, for {best['variable']}. Effects that are weak, "
        "or spread over many variables, may be beyond what these rows can single out."
    )


def _show_ranking(table: "pd.DataFrame", n_selected: int) -> None:
    """Print the selected variables with their levels, and then the runners-up."""
    is_variable = table["level"] == ""
    rank = is_variable.cumsum()
    selected = table[rank <= min(n_selected, _MOST_SELECTED)]
    rows = [
        [f"  = {row.level}", "", "", figure(row.coefficient), ""]
        if row.level
        else [row.variable, *_frequency(row), figure(row.coefficient), percent(row.missing_share)]
        for row in selected.itertuples()
    ]
    if n_selected > _MOST_SELECTED:
        rows.append([f"and {n_selected - _MOST_SELECTED:,} more", "", "", "", ""])
    for row in table[is_variable & ~table["selected"]].head(_RUNNERS_UP).itertuples():
        rows.append([row.variable, *_frequency(row), "not selected", percent(row.missing_share)])
    show_table(["variable", "frequency", "MC error", "coefficient", "missing"], rows)


def _frequency(row: Any) -> list[str]:
    return [f"{row.frequency:.2f}", f"{row.monte_carlo_error:.2f}"]


def _show_clusters(variables: "pd.DataFrame") -> None:
    chosen = variables.loc[variables["selected"], "cluster"].dropna().sort_values().unique()
    for number in chosen[:_MOST_CLUSTERS]:
        members = variables[variables["cluster"] == number]
        names, probability = members["variable"].tolist(), members["cluster_probability"].iloc[0]
        say(
            f"{enumerate_names(names, 4)} are near-duplicates. At least one matters with probability "
            f"{probability:.2f}.",
            label=f"Cluster {number}",
        )
    if len(chosen) > _MOST_CLUSTERS:
        say(f"variables.csv holds {count(len(chosen) - _MOST_CLUSTERS, 'more cluster')}.", label=" ")


def _describe_risk(expected: float, selected: "pd.DataFrame") -> str:
    clusters, alone = selected.dropna(subset="cluster").drop_duplicates("cluster"), selected["cluster"].isna()
    as_wholes = (1 - clusters["cluster_probability"]).sum() + (1 - selected["frequency"][alone]).sum()
    wholes = f" ({as_wholes:.1f} if a cluster counts as one)" if len(clusters) else ""
    return (
        f"{expected:.1f} of the {len(selected):,} are expected to be false{wholes}. This assumes a "
        "linear model of few variables with normal noise, and is not a guarantee."
    )
