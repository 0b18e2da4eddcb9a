"""The report on a model's performance in a new cohort."""

from collections.abc import Sequence

import numpy as np

from sparsemble._parallel import restoring_warning_filters
from sparsemble._text import count, figure, percent
from sparsemble.evaluation import Validation
from sparsemble.evaluation._refit import Sample, check_type
from sparsemble.report._assumptions import assumptions, check_assumptions
from sparsemble.report._charts import as_blocks
from sparsemble.report._evidence import (
    evidence_sections,
    held_out_figures,
    key_figures,
    measure_methods,
    shown,
    verdict_sentences,
    verdict_warnings,
)
from sparsemble.report._methods import response_name, software
from sparsemble.report._new_rows import unusual_section
from sparsemble.report._page import Block, Page, Section, Table
from sparsemble.report._presenters import present

_MOST_VARIABLES = 20


@restoring_warning_filters
def validation_report(validation: Validation, *, notes: Sequence[str] = ()) -> str:
    """Return the page that ``sparsemble validate`` writes.

    Parameters
    ----------
    validation : Validation
        What `validate` returned.
    notes : sequence of str, default=()
        Sentences on where the cohort came from and what was done to it.

    Returns
    -------
    str
        One self-contained HTML file, to be saved as UTF-8.
    """
    check_type("validation", validation, Validation, "what sparsemble.validate returns")
    cohort, evidence = validation._cohort, validation._evidence
    target = response_name(None, evidence.predicted.response)
    rows, variables = (
        count(evidence.rounds.n_rows, "row"),
        count(len(cohort.fitted.needed_variables), "variable"),
    )
    plots, tables = as_blocks(held_out_figures(evidence, target))
    subject = present(evidence.outcome).subject(target)
    opening = f"The model predicts {subject}, and was applied unchanged to {rows}."
    checks = check_assumptions(cohort.fitted, Sample(cohort.X, evidence.predicted.response))
    return Page(
        title=f"Validating the model of {target}",
        subtitle=f"{rows} of a new cohort · {variables} in the model",
        warnings=[
            *cohort.outside_warnings(),
            *cohort.unusual_warnings(),
            *verdict_warnings(evidence),
            *cohort.empty_warnings(),
        ],
        answer=[" ".join([opening, *verdict_sentences(evidence)]), *checks.failures],
        key_figures=key_figures(evidence),
        evidence=[
            *evidence_sections(validation, "Performance in the cohort"),
            Section("Predictions", [plots, *tables]),
            unusual_section(cohort.fitted, cohort.X),
            checks.section,
            Section("The cohort beside the training data", [_outcomes(validation), *_variables(validation)]),
        ],
        assumptions=assumptions(
            cohort.fitted,
            has_gaps=bool(validation.cohort["missing_share"].any()),
            has_groups="groups" in evidence.divisions,
        ),
        data=[
            *notes,
            "Nothing was learnt from these rows: scaling, transformations and imputation are training's.",
        ],
        methods=_methods(validation),
    ).html()


def _outcomes(validation: Validation) -> Block:
    if not (training := validation._cohort.fitted.training).outcome:
        return "The model file is from an earlier release, and holds no summary of the training outcome."
    evidence = validation._evidence
    facts = {"rows", *(one.name for one in evidence.outcome.describe(evidence.predicted.response))}
    rows = [
        [one.measure.title, shown(one, training.outcome.get(one.measure.name, np.nan)), shown(one, one.value)]
        for one in evidence.results
        if one.measure.name in facts
    ]
    return Table(["Outcome", "Training", "Cohort"], rows)


def _variables(validation: Validation) -> list[Block]:
    table = validation.cohort
    rows = [
        [
            one.variable,
            f"{figure(one.training_mean)} ({figure(one.training_sd)})",
            "" if np.isnan(one.mean) else f"{figure(one.mean)} ({figure(one.sd)})",
            "" if np.isnan(one.shift) else f"{one.shift:+,.2f}",
            percent(one.missing_share),
            f"{one.rows_outside:,}",
        ]
        for one in table.head(_MOST_VARIABLES).itertuples()
    ]
    caption = (
        "Means, with standard deviations, largest effect first; for a level of a factor, the mean is its "
        "share. The shift is in training's standard deviations."
    )
    if len(table) > _MOST_VARIABLES:
        caption += f" The cohort table holds the other {len(table) - _MOST_VARIABLES:,}."
    header = ["Variable", "Training", "Cohort", "Shift", "Missing", "Rows outside"]
    return [Table(header, rows, caption)] if rows else []


def _methods(validation: Validation) -> str:
    evidence = validation._evidence
    sentences = [
        f"We applied the fitted model, with no updating, to {count(evidence.rounds.n_rows, 'new row')}."
    ]
    if missing := validation.missing_columns:
        sentences.append(
            f"The cohort lacked {len(missing):,} of its variables, which carried "
            f"{percent(validation.missing_share)} of the summed sizes of its standardised effects."
        )
    if missing or validation.cohort["missing_share"].any():
        sentences.append(
            "Missing predictors were replaced by their conditional means under a low-rank model of the "
            "training data."
        )
    if evidence.predicted.response.is_weighted:
        sentences.append("Rows were weighted in every measure.")
    if evidence.has_verdict:
        outcome = evidence.outcome
        sentences.append(
            f"Its {outcome.error_name} was compared with that of predicting {outcome.baseline_name} in the "
            "cohort."
        )
    return " ".join([*sentences, *measure_methods(evidence), software()])
