"""The report on a fitted selector."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sparsemble._estimator.base import fitted_model
from sparsemble._parallel import restoring_warning_filters
from sparsemble._text import count, enumerate_names, figure, percent
from sparsemble.report._methods import (
    describe_factors,
    describe_gaps,
    estimator_call,
    references,
    response_name,
    software,
)
from sparsemble.report._page import Block, Page, Plot, Section, Table
from sparsemble.report._profile_plot import profile_blocks
from sparsemble.report._selection_plots import check_selector, plot_convergence, plot_frequencies, plot_gaps
from sparsemble.selection import ConditionedSubsetSelector, RandomSubsetSelector

_MOST_ROWS, _MOST_CLUSTERS = 60, 15


@restoring_warning_filters
def selection_report(
    selector: Any, y: Any = None, *, notes: Sequence[str] = (), cautions: Sequence[str] = ()
) -> str:
    """Return the page that ``sparsemble select`` writes.

    Parameters
    ----------
    selector : selector
        A fitted or loaded selector.
    y : array-like of shape (n_samples,), default=None
        The response, for the number of rows and, if it is a Series, its name.
    notes : sequence of str, default=()
        Sentences on where the data came from and what was done to it.
    cautions : sequence of str, default=()
        Sentences to set before the answer, such as the warnings that `fit` gave.

    Returns
    -------
    str
        One self-contained HTML file, to be saved as UTF-8.
    """
    table = check_selector(selector).summary()
    variables, target, methods = table.query("level == ''"), response_name(selector, y), _methods(selector)
    rows = [] if y is None else [count(len(y), "row")]
    return Page(
        title=f"Which variables matter for {target}",
        subtitle=" · ".join([*rows, count(len(variables), "variable"), type(selector).__name__]),
        warnings=cautions,
        answer=[_answer(selector, variables), _meaning(selector)],
        key_figures=_key_figures(selector),
        evidence=[
            Section("The ranking", _ranking(selector)),
            Section("The selected variables", _selected(selector, table, target)),
            Section("Along the axis", profile_blocks(selector)),
            Section("Interchangeable variables", _clusters(selector, variables)),
            Section("Was the run long enough?", _convergence(selector)),
            Section("Gaps", _gaps(selector)),
        ],
        data=[*notes, *_data_notes(selector)],
        methods=methods,
        references=references(methods),
    ).html()


def _has_frequencies(selector: Any) -> bool:
    return hasattr(selector, "selection_frequencies_")


def _standing_for_clusters(selector: Any) -> list[int]:
    """Return the leader of each cluster that passes the threshold."""
    if not _has_frequencies(selector):
        return []
    clusters = zip(selector.clusters_, selector.cluster_probabilities_, strict=True)
    return [members[0] for members, probability in clusters if probability > selector.threshold_]


def _answer(selector: Any, variables: pd.DataFrame) -> str:
    names = variables["variable"][variables["selected"]].tolist()
    if names:
        verb = "is" if len(names) == 1 else "are"
        listed = enumerate_names(names, 10)
        answer = f"Of {count(len(variables), 'variable')}, {len(names):,} {verb} selected: {listed}."
        if leaders := [fitted_model(selector).recipe.names[j] for j in _standing_for_clusters(selector)]:
            answer += (
                f" The evidence for {enumerate_names(leaders)} is shared with near-duplicates, and one of "
                "those may be what really matters."
            )
        return answer
    reason = ""
    if _has_frequencies(selector):
        best = variables.iloc[0]
        reason = (
            f" The highest frequency is that of {best['variable']}, {best['frequency']:.0%}, and the "
            f"threshold is {selector.threshold_:.0%}."
        )
    return (
        f"No variable is selected.{reason} That does not show that none matters: weak effects, or many that "
        "overlap, can be beyond what these rows single out."
    )


def _meaning(selector: Any) -> str:
    if isinstance(selector, ConditionedSubsetSelector):
        return (
            "A frequency is the probability that a variable matters, given the others, if the response is "
            "linear in a few of them with normal noise. The expected number of false selections rests on "
            "the same assumptions, and is not a guarantee."
        )
    if isinstance(selector, RandomSubsetSelector):
        return (
            "A frequency is the share of a variable's random subsets in which it was selected. A variable "
            "that is only correlated with one that matters can score as high, and no error rate is "
            "controlled."
        )
    return "The procedure ran once on the whole table, so nothing here shows how stable its choice is."


def _key_figures(selector: Any) -> list[tuple[str, str]]:
    support = selector.get_support()
    figures = [(f"of {count(len(support), 'variable')} selected", f"{support.sum():,}")]
    if _has_frequencies(selector):
        figures.append(("threshold", f"{selector.threshold_:.0%}"))
        figures.append(("largest Monte Carlo error", f"{selector.monte_carlo_errors_.max():.1%}"))
    if isinstance(selector, ConditionedSubsetSelector) and support.any():
        figures.append(("false selections expected", f"{selector.expected_false_selections_:.1f}"))
    return figures


def _ranking(selector: Any) -> list[Block]:
    if not _has_frequencies(selector):
        return []
    caption = (
        "Bars reach two Monte Carlo errors each way. They show how much another seed could change a "
        "frequency, and say nothing of how much new data could."
    )
    if len(selector.clusters_):
        caption += " A diamond is the probability of the whole cluster that the variable leads."
    return [Plot("Selection frequencies", caption, partial(plot_frequencies, selector))]


def _selected(selector: Any, table: pd.DataFrame, target: str) -> list[Block]:
    selected = table[table["selected"]]
    if selected.empty:
        return []
    shown = selected.head(_MOST_ROWS)
    own = shown[shown["level"] == ""]
    columns = {"Variable": shown["variable"].where(shown["level"] == "", "    = " + shown["level"])}
    if _has_frequencies(selector):
        columns["Frequency"] = own["frequency"].map(percent)
        columns["Monte Carlo error"] = own["monte_carlo_error"].map("{:.1%}".format)
    columns["Coefficient"] = shown["coefficient"].map(figure)
    columns["Missing"] = own["missing_share"].map(percent)
    unit = f"the chance of {selector.classes_[1]}" if hasattr(selector, "classes_") else target
    caption = (
        f"A coefficient is the change in {unit} for one unit of the variable, in a linear model of the "
        "selected variables. Choosing them on the same data inflates it, and would make the usual "
        "intervals too narrow, so none is given."
    )
    if len(selected) > len(shown):
        caption += f" The variables table holds the other {count(len(selected) - len(shown), 'row')}."
    cells = pd.DataFrame(columns, index=shown.index).fillna("")
    return [Table(list(columns), cells.to_numpy().tolist(), caption)]


def _clusters(selector: Any, variables: pd.DataFrame) -> list[Block]:
    if not isinstance(selector, ConditionedSubsetSelector):
        return []
    if not len(selector.clusters_):
        return ["No near-duplicates were found to share their evidence."]
    rows = [
        (
            str(number),
            enumerate_names(
                [f"{v.variable}\N{NO-BREAK SPACE}({percent(v.frequency)})" for v in members.itertuples()], 6
            ),
            percent(members["cluster_probability"].iloc[0]),
        )
        for number, members in variables[variables["cluster"] <= _MOST_CLUSTERS].groupby("cluster")
    ]
    more = len(selector.clusters_) - len(rows)
    caption = f"The variables table holds {count(more, 'less probable cluster')}." if more else ""
    return [
        "Near-duplicates take turns in the model and split their frequency, so the data cannot say which "
        "of them matters. Where only a cluster as a whole passes the threshold, its leader is selected to "
        "stand for it.",
        Table(("Cluster", "Members", "At least one matters"), rows, caption, text_columns=(0, 1)),
    ]


def _convergence(selector: Any) -> list[Block]:
    if not _has_frequencies(selector):
        return []
    frequencies = selector.selection_frequencies_
    close = np.abs(frequencies - selector.threshold_) < 2 * selector.monte_carlo_errors_
    close[_standing_for_clusters(selector)] = False
    names = [fitted_model(selector).recipe.names[j] for j in np.flatnonzero(close)]
    verdict = "No verdict rests on a frequency within two Monte Carlo errors of the threshold."
    if names:
        verdict = (
            f"A longer run could change the verdict on {enumerate_names(names)}: the frequency is within "
            "two Monte Carlo errors of the threshold."
        )
    if unsettled := [
        fitted_model(selector).recipe.names[j] for j in getattr(selector, "unsettled_variables_", ())
    ]:
        verdict += f" The chains disagree on {enumerate_names(unsettled)}."
    caption = (
        f"The frequencies of the {count(len(selector.running_variables_), 'leading variable')} as the run "
        "went on. Lines that have levelled off away from the threshold are settled."
    )
    return [verdict, Plot("Convergence", caption, partial(plot_convergence, selector))]


def _gaps(selector: Any) -> list[Block]:
    if not selector.missing_shares_.any():
        return []
    caption = (
        "The evidence on a variable is weaker the more of it is missing, and leans more on the imputation."
    )
    return [Plot("Variables with the most gaps", caption, partial(plot_gaps, selector))]


def _data_notes(selector: Any) -> list[str]:
    notes = [*describe_factors(selector), describe_gaps(selector.missing_shares_)]
    if hasattr(selector, "classes_"):
        first, second = selector.classes_
        notes.append(f"The response was coded 0 for {first} and 1 for {second}, and modelled linearly.")
    if getattr(selector, "n_failed_", 0):
        notes.append(f"{count(selector.n_failed_, 'subset')} could not be fitted, and did not count.")
    return [
        *notes,
        "Variables were centred and scaled for selection. Coefficients are in their original units.",
    ]


def _methods(selector: Any) -> str:
    gaps = "replaced by their conditional means under a probabilistic low-rank model"
    if isinstance(selector, ConditionedSubsetSelector):
        gaps = "drawn afresh within each subset, given its variables and the response"
        method = (
            "conditioned subset selection, a variant of ensemble variable selection (Audigier and Bar-Hen, "
            "2018) in which each random subset is judged beside the variables selected so far; on complete "
            f"data it is a spike-and-slab Gibbs sampler. We ran {selector.n_chains} chains of "
            f"{selector.n_passes:,} passes"
        )
    elif isinstance(selector, RandomSubsetSelector):
        imputes = selector.missing == "impute"
        gaps = (
            "drawn from a Gaussian model of each subset and the response"
            if imputes
            else "handled by using each subset's complete rows"
        )
        method = (
            "ensemble variable selection (Audigier and Bar-Hen, 2018), applying the base selector to "
            f"{count(selector.n_subsets_, 'random subset')} of {count(selector.subset_size_, 'variable')}"
        )
    else:
        method = (
            f"the {type(selector).__name__.removesuffix('Selector').lower()} procedure on the whole table"
        )
    sentences = [f"We selected variables by {method}."]
    if _has_frequencies(selector):
        tuned = ", a threshold chosen by cross-validation" if selector.threshold == "cv" else ""
        clusters = ", as was the leader of any cluster of near-duplicates that did so as a whole"
        sentences.append(
            f"A variable was selected if its frequency exceeded {selector.threshold_:g}{tuned}"
            f"{clusters if len(selector.clusters_) else ''}."
        )
    if selector.missing_shares_.any():
        sentences.append(f"Missing values were {gaps}.")
    return " ".join([*sentences, software(estimator_call(selector), getattr(selector, "random_state", None))])
