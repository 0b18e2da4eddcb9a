"""The report on a fitted selector."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sparsemble._parallel import restoring_warning_filters
from sparsemble._text import count, enumerate_names, percent
from sparsemble.report import _selection_text as text
from sparsemble.report._methods import describe_factors, describe_gaps, references, response_name
from sparsemble.report._page import Block, Page, Plot, Section, Table
from sparsemble.report._profile_plot import profile_blocks
from sparsemble.report._selection_methods import selection_methods
from sparsemble.report._selection_plots import (
    check_selector,
    plot_convergence,
    plot_effects,
    plot_frequencies,
    plot_gaps,
)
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
    variables, target = text.candidates(table), response_name(selector, y)
    rows = [] if y is None else [count(len(y), "row")]
    evidence = [
        Section("The ranking", _ranking(selector, variables)),
        Section("The selected variables", _selected(selector, table, target)),
        Section("Effects, averaged over models", _effects(selector, variables)),
        Section("Along the axis", profile_blocks(selector)),
        Section("Was the run long enough?", _convergence(selector)),
        Section("Gaps", _gaps(selector)),
    ]
    clusters = Section("Interchangeable variables", _clusters(selector, variables))
    evidence.insert(0 if text.selected_clusters(variables) else 4, clusters)
    answer = [
        _answer(selector, variables),
        text.describe_test(selector, variables),
        _meaning(selector, variables),
    ]
    return Page(
        title=f"Which variables matter for {target}",
        subtitle=" · ".join([*rows, count(len(variables), "variable"), type(selector).__name__]),
        warnings=cautions,
        answer=[paragraph for paragraph in answer if paragraph],
        key_figures=_key_figures(selector, variables),
        evidence=evidence,
        data=[*notes, *_data_notes(selector)],
        methods=(methods := selection_methods(selector)),
        references=references(methods),
    ).html()


def _has_frequencies(selector: Any) -> bool:
    return hasattr(selector, "selection_frequencies_")


def _answer(selector: Any, variables: pd.DataFrame) -> str:
    adjusted = text.names_where(selector, selector.adjusted_for_)
    given = f" The analysis is adjusted for {enumerate_names(adjusted, 10)}." if adjusted else ""
    selected, clusters = variables[variables["selected"]], text.selected_clusters(variables)
    if selected.empty:
        return f"No variable is selected. {text.why_none(selector, variables)}{given}"
    verb = "is" if len(selected) == 1 else "are"
    findings = [f"one or more of ({', '.join(_first_names(members))})" for members in clusters]
    findings += list((selected[selected["cluster"].isna()] if clusters else selected)["variable"])
    shared = " The data cannot say which of the near-duplicates in brackets matters." if clusters else ""
    return (
        f"Of {count(len(variables), 'variable')}, {len(selected):,} {verb} selected: "
        f"{enumerate_names(findings, 10)}.{shared}{given}"
    )


def _first_names(members: pd.DataFrame) -> list[str]:
    names = list(members["variable"])
    return names if len(names) <= 4 else [*names[:3], f"{len(names) - 3:,} more"]


def _meaning(selector: Any, variables: pd.DataFrame) -> str:
    risk = text.describe_risk(selector, variables)
    if isinstance(selector, ConditionedSubsetSelector):
        return (
            "A frequency is the probability that a variable matters, given the others, under "
            f"{text.describe_likelihood(selector)}. {risk}"
        )
    if isinstance(selector, RandomSubsetSelector):
        return (
            "A frequency is the share of a variable's random subsets in which it was selected. A variable "
            "that is only correlated with one that matters can score as high, and no error rate is "
            "controlled."
        )
    return (
        risk or "The procedure ran once on the whole table, so nothing here shows how stable its choice is."
    )


def _key_figures(selector: Any, variables: pd.DataFrame) -> list[tuple[str, str]]:
    figures = [(f"of {count(len(variables), 'variable')} selected", f"{variables['selected'].sum():,}")]
    if hasattr(selector, "p_value_"):
        figures.append(("p-value of the whole table", f"{selector.p_value_:.3g}"))
    if getattr(selector, "fdr", None) is not None:
        figures.append(("false selections allowed", percent(selector.fdr)))
    elif _has_frequencies(selector):
        figures.append(("threshold", f"{selector.threshold_:.0%}"))
    if isinstance(selector, ConditionedSubsetSelector) and variables["selected"].any():
        figures.append(("expected to be false", percent(selector.expected_false_share_)))
    if _has_frequencies(selector):
        figures.append(("largest Monte Carlo error", f"{selector.monte_carlo_errors_.max():.1%}"))
    return figures


def _ranking(selector: Any, variables: pd.DataFrame) -> list[Block]:
    if not _has_frequencies(selector) or variables.empty:
        return []
    caption = (
        "Bars reach two Monte Carlo errors each way. They show how much another seed could change a "
        "frequency, and say nothing of how much new data could."
    )
    if len(selector.clusters_):
        caption += " A diamond is the probability of the whole cluster that the variable leads."
    if hasattr(selector, "noise_level_"):
        caption += " With a permuted response, the highest frequency seldom leaves the grey band."
    return [Plot("Selection frequencies", caption, partial(plot_frequencies, selector))]


def _selected(selector: Any, table: pd.DataFrame, target: str) -> list[Block]:
    selected = table[table["role"] == "selected"]
    if selected.empty:
        return []
    cells = text.cells(selected.head(_MOST_ROWS))
    caption = (
        f"{text.describe_model(selector, target)} Choosing them on the same data inflates the coefficients"
    )
    if "lower_95" in table:
        caption += (
            ". The posterior mean and interval allow for that, by averaging over all the sampled models."
        )
    elif "coefficient" in table:
        caption += ", and would make the usual intervals too narrow, so none is given."
    else:
        caption += ", which are in the variables table."
    if len(selected) > len(cells):
        caption += f" The variables table holds the other {count(len(selected) - len(cells), 'row')}."
    header = [name if name == "e-value" else name[0].upper() + name[1:] for name in cells]
    return [Table(header, cells.to_numpy().tolist(), caption)]


def _effects(selector: Any, variables: pd.DataFrame) -> list[Block]:
    if not hasattr(selector, "posterior_means_") or not variables["selected"].any():
        return []
    caption = (
        "Posterior means and 95% intervals, for one standard deviation of a number or for a level of a "
        "factor. A model without the variable counts as 0, so an interval reaches 0 unless the variable "
        "is nearly certain. Near-duplicates share one effect."
    )
    return [Plot("Effects", caption, partial(plot_effects, selector))]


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
    for members, probability in zip(selector.clusters_, selector.cluster_probabilities_, strict=True):
        close[members[0]] &= probability <= selector.threshold_
    names = text.names_where(selector, close)
    verdict = "No verdict rests on a frequency within two Monte Carlo errors of the threshold."
    if names:
        verdict = (
            f"A longer run could change the verdict on {enumerate_names(names)}: the frequency is within "
            "two Monte Carlo errors of the threshold."
        )
    if unsettled := text.names_where(selector, getattr(selector, "unsettled_variables_", [])):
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
    notes += text.describe_rows(selector)
    if getattr(selector, "n_failed_", 0):
        notes.append(f"{count(selector.n_failed_, 'subset')} could not be fitted, and did not count.")
    units = "transformed" if text.asked_transformation(selector).steps else "original"
    return [
        *notes,
        f"Variables were centred and scaled for selection. Coefficients are in their {units} units.",
    ]
