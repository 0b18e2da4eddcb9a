"""The tables and plots of held-out predictions: the measures, the subgroups and the blocks of variables."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from sparsemble._text import figure, percent
from sparsemble.evaluation._assessment import Assessment, evidence_of
from sparsemble.evaluation._evidence import Evidence
from sparsemble.evaluation._measures import Result, round_values
from sparsemble.report._page import Block, Section, Table


def shown(result: Result, value: float) -> str:
    """Return a value of a measure as text."""
    if np.isnan(value):
        return ""
    if result.measure.scale == "count":
        return f"{value:,.0f}"
    return f"{value:.3f}" if result.measure.scale in ("share", "below one") and value > -10 else figure(value)


def _interval(result: Result) -> str:
    return "" if np.isnan(result.lower) else f"{shown(result, result.lower)} to {shown(result, result.upper)}"


def _with_interval(result: Result) -> str | tuple[str, str]:
    value, interval = shown(result, result.value), _interval(result)
    return (value, interval) if interval else value


def measure_table(evidence: Evidence) -> Table:
    """Return each measure with its interval, beside that of any covariates alone."""
    results = [one for one in evidence.results if not one.measure.part]
    columns = {
        "Measure": [one.measure.title for one in results],
        "Value": [shown(one, one.value) for one in results],
        "95% interval": [_interval(one) for one in results],
    }
    if evidence.covariates is not None:
        others = round_values(evidence.rounds, evidence.covariates.predicted).mean()
        columns["Covariates alone"] = [
            "" if one.measure.scale == "fact" else shown(one, others.get(one.measure.name, np.nan))
            for one in results
        ]
    columns["How to read it"] = [one.measure.guide for one in results]
    rounds = evidence.rounds
    caption = "An empty value is one that these rows cannot give." * any(
        np.isnan(one.value) for one in results
    )
    if len(rounds.by_repeat) > 1:
        caption += (
            f" Values are means over {len(rounds.by_repeat)} repeats of the folds; plots show the first."
        )
    if rounds.has_sites:
        caption += (
            f" These figures pool all the rows, and their intervals rest on only {rounds.n_units} groups."
        )
    if evidence.is_external and evidence.has_verdict:
        caption += " What the model is compared with was fitted to this cohort, and so is hard to beat."
    return Table(
        list(columns), list(zip(*columns.values(), strict=True)), caption.strip(), (0, len(columns) - 1)
    )


def _grid(corner: str, rows: Sequence[tuple[str, Sequence[Result]]], caption: str) -> Table:
    """Return a row for each label, and a column for each measure that some row has."""
    titles = dict.fromkeys(one.measure.title for _, own in rows for one in own if not np.isnan(one.value))
    cells = [(label, {one.measure.title: _with_interval(one) for one in own}) for label, own in rows]
    lines = [[label, *(own.get(title, "") for title in titles)] for label, own in cells]
    return Table([corner, *titles], lines, f"{caption} Beneath a value is its 95% interval.")


def class_tables(evidence: Evidence) -> list[Table]:
    """Return the measures that each class has of its own, if there are such."""
    parts = groupby((one for one in evidence.results if one.measure.part), lambda one: one.measure.part)
    rows = [(label, list(own)) for label, own in parts]
    return [_grid("Class", rows, "Each class against the rest.")] if rows else []


def subgroup_tables(evidence: Evidence) -> list[Table]:
    """Return a table for the sites, and one for the subgroups that were asked for."""
    caption = "The same predictions, judged in each part of the rows. Small parts differ widely by chance."
    return [
        _grid(by, [(group.label, group.results) for group in groups], caption)
        for by, groups in groupby(evidence.subgroups, lambda group: group.by)
    ]


def block_tables(assessment: Assessment) -> list[Table]:
    """Return each block's share of the model, and the error without it."""
    where = " within groups" * (evidence_of(assessment).within_gain is not None)
    rows = [
        [
            one.block,
            f"{one.variables:,}",
            "" if np.isnan(one.share) else percent(one.share),
            figure(one.error_without),
            figure(one.gain, 2),
            f"{figure(one.lower, 2)} to {figure(one.upper, 2)}",
        ]
        for one in assessment.blocks.itertuples()
    ]
    caption = (
        "The share is of the summed sizes of the standardised effects. Without a block, everything was "
        "tuned and fitted afresh on the same folds; with all blocks the error is "
        f"{figure(assessment.error)}. A large share with no gain means that other variables can stand in."
    )
    header = ["Block", "Variables", "Share", "Error without", f"Gain{where}", "95% interval"]
    return [Table(header, rows, caption)] if rows else []


def evidence_sections(assessment: Assessment | None, title: str) -> list[Section]:
    """Return the sections of tables, of which the first has that title."""
    if assessment is None:
        return []
    evidence = evidence_of(assessment)
    measures: list[Block] = [measure_table(evidence), *class_tables(evidence)]
    return [
        Section(title, measures),
        Section("Results by group", subgroup_tables(evidence)),
        Section("Blocks of variables", block_tables(assessment)),
    ]
