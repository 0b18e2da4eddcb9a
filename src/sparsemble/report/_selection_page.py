"""The report on a fitted selector."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sparsemble._methods import describe_selector
from sparsemble._parallel import restoring_warning_filters
from sparsemble._text import count, enumerate_names, percent
from sparsemble.evaluation._refit import read_sample
from sparsemble.report import _selection_text as text
from sparsemble.report._assumptions import assumptions, check_assumptions
from sparsemble.report._methods import describe_factors, describe_gaps, references, response_name
from sparsemble.report._page import Block, Page, Plot, Section, Table
from sparsemble.report._profile_plot import describe_bands, profile_blocks
from sparsemble.report._selection_plots import (
    plot_convergence,
    plot_effects,
    plot_frequencies,
    plot_gaps,
    results_of,
)
from sparsemble.selection._base import TableSelector
from sparsemble.selection._results import SelectionResults

_MOST_ROWS, _MOST_CLUSTERS = 60, 15


@restoring_warning_filters
def selection_report(
    selector: TableSelector,
    y: Any = None,
    *,
    X: Any = None,
    notes: Sequence[str] = (),
    cautions: Sequence[str] = (),
) -> str:
    """Return the page that ``sparsemble select`` writes.

    Parameters
    ----------
    selector : selector
        A fitted or loaded selector.
    y : array-like of shape (n_samples,), default=None
        The response, for the number of rows and, if it is a Series, its name.
    X : array-like or DataFrame of shape (n_samples, n_features), default=None
        The rows that it was fitted to. With `y`, a censored time gets a check of proportional hazards.
    notes : sequence of str, default=()
        Sentences on where the data came from and what was done to it.
    cautions : sequence of str, default=()
        Sentences to set before the answer, such as the warnings that `fit` gave.

    Returns
    -------
    str
        One self-contained HTML file, to be saved as UTF-8.
    """
    results, target = results_of(selector), response_name(selector, y)
    rows = [] if y is None else [count(len(y), "row")]
    sample = None if X is None or y is None else read_sample(selector, X, y)
    checks = check_assumptions(results.model, sample)
    evidence = [
        Section("The ranking", _ranking(selector, results)),
        Section("The selected variables", _selected(results, target)),
        Section("Effects, averaged over models", _effects(selector, results)),
        Section("Along the axis", profile_blocks(selector)),
        Section("Was the run long enough?", _convergence(selector, results)),
        Section("Gaps", _gaps(selector, results)),
        checks.section,
    ]
    clusters = Section("Interchangeable variables", _clusters(results))
    evidence.insert(0 if results.selected_clusters else 4, clusters)
    meaning = f"{describe_selector(selector).meaning} {text.describe_risk(results)}".strip()
    return Page(
        title=f"Which variables matter for {target}",
        subtitle=" · ".join([*rows, count(len(results.candidates), "variable"), type(selector).__name__]),
        warnings=cautions,
        answer=[
            paragraph
            for paragraph in (
                _answer(results),
                *describe_bands(selector),
                text.describe_test(results),
                meaning,
                *checks.failures,
            )
            if paragraph
        ],
        key_figures=_key_figures(results),
        evidence=evidence,
        assumptions=assumptions(
            results.model, has_gaps=bool(results.missing_shares.any()), has_groups=bool(results.n_subjects)
        ),
        data=[*notes, *describe_factors(selector), *_data_notes(results)],
        methods=(methods := text.methods_paragraph(selector, results)),
        references=references(methods),
    ).html()


def _answer(results: SelectionResults) -> str:
    adjusted, variables = results.names(results.adjusted_for), results.candidates
    given = f" The analysis is adjusted for {enumerate_names(adjusted, 10)}." if adjusted else ""
    selected, clusters = variables[variables["selected"]], results.selected_clusters
    if selected.empty:
        return f"No variable is selected. {text.why_none(results)}{given}"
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


def _key_figures(results: SelectionResults) -> list[tuple[str, str]]:
    figures = [(f"of {count(len(results.candidates), 'variable')} selected", f"{results.n_selected:,}")]
    if results.test:
        figures.append(("p-value of the whole table", f"{results.test.p_value:.3g}"))
    if results.fdr is not None:
        figures.append(("false selections allowed", percent(results.fdr)))
    if found := results.frequencies:
        if results.fdr is None:
            figures.append(("threshold", f"{found.threshold:.0%}"))
        if found.expected_false_share is not None and results.n_selected:
            figures.append(("expected to be false", percent(found.expected_false_share)))
        figures.append(("largest Monte Carlo error", f"{found.monte_carlo_errors.max():.1%}"))
    return figures


def _ranking(selector: TableSelector, results: SelectionResults) -> list[Block]:
    if not results.frequencies or results.candidates.empty:
        return []
    caption = (
        "Bars reach two Monte Carlo errors each way. They show how much another seed could change a "
        "frequency, and say nothing of how much new data could."
    )
    if len(results.frequencies.clusters):
        caption += " A diamond is the probability of the whole cluster that the variable leads."
    if results.test:
        caption += " With a permuted response, the highest frequency seldom leaves the grey band."
    return [Plot("Selection frequencies", caption, partial(plot_frequencies, selector))]


def _selected(results: SelectionResults, target: str) -> list[Block]:
    selected = results.table.query("role == 'selected'")
    if selected.empty:
        return []
    cells = text.as_text(selected.head(_MOST_ROWS))
    caption = f"{text.describe_model(results, target)} {text.describe_inflation(results)}"
    if len(selected) > len(cells):
        caption += f" The variables table holds the other {count(len(selected) - len(cells), 'row')}."
    header = [name if name == "e-value" else name[0].upper() + name[1:] for name in cells]
    return [Table(header, cells.to_numpy().tolist(), caption)]


def _effects(selector: TableSelector, results: SelectionResults) -> list[Block]:
    if not results.effects or not results.n_selected:
        return []
    caption = (
        "Posterior means and 95% intervals, for one standard deviation of a number or for a level of a "
        "factor. A model without the variable counts as 0 in the mean. An interval reaches 0 unless the "
        "variable is nearly certain, and also holds the effects that it could have if it does matter."
    )
    return [Plot("Effects", caption, partial(plot_effects, selector))]


def _clusters(results: SelectionResults) -> list[Block]:
    # Random subsets never look for clusters.
    if not results.frequencies or results.counts:
        return []
    if not (n_clusters := len(results.frequencies.clusters)):
        return ["No near-duplicates were found to share their evidence."]
    variables = results.candidates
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
    more = n_clusters - len(rows)
    caption = f"The variables table holds {count(more, 'less probable cluster')}." if more else ""
    return [
        "Near-duplicates take turns in the model and split their frequency, so the data cannot say which "
        "of them matters. Where only a cluster as a whole passes the threshold, its leader is selected to "
        "stand for it.",
        Table(("Cluster", "Members", "At least one matters"), rows, caption, text_columns=(0, 1)),
    ]


def _convergence(selector: TableSelector, results: SelectionResults) -> list[Block]:
    if not (found := results.frequencies):
        return []
    close = np.abs(found.selection_frequencies - found.threshold) < 2 * found.monte_carlo_errors
    for members, probability in zip(found.clusters, found.cluster_probabilities, strict=True):
        close[members[0]] &= probability <= found.threshold
    verdict = "No verdict rests on a frequency within two Monte Carlo errors of the threshold."
    if names := results.names(close):
        verdict = (
            f"A longer run could change the verdict on {enumerate_names(names)}: the frequency is within "
            "two Monte Carlo errors of the threshold."
        )
    if unsettled := results.names(found.unsettled_variables):
        verdict += f" The chains disagree on {enumerate_names(unsettled)}."
    caption = (
        f"The frequencies of the {count(len(found.running_variables), 'leading variable')} as the run "
        "went on. Lines that have levelled off away from the threshold are settled."
    )
    return [verdict, Plot("Convergence", caption, partial(plot_convergence, selector))]


def _gaps(selector: TableSelector, results: SelectionResults) -> list[Block]:
    if not results.missing_shares.any():
        return []
    caption = (
        "The evidence on a variable is weaker the more of it is missing, and leans more on the imputation."
    )
    return [Plot("Variables with the most gaps", caption, partial(plot_gaps, selector))]


def _data_notes(results: SelectionResults) -> list[str]:
    notes = [describe_gaps(results.missing_shares), *text.describe_rows(results)]
    if results.counts and results.counts.n_failed:
        notes.append(f"{count(results.counts.n_failed, 'subset')} could not be fitted, and did not count.")
    units = "transformed" if results.model.pipeline.changes_units else "original"
    return [
        *notes,
        f"Variables were centred and scaled for selection. Coefficients are in their {units} units.",
    ]
