"""The report on a fitted ensemble."""

from collections.abc import Sequence
from functools import partial

from numpy.typing import ArrayLike

from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.compact import missing_shares
from sparsemble._outcomes import ByRow, Response
from sparsemble._parallel import restoring_warning_filters
from sparsemble._text import count, enumerate_names
from sparsemble._typing import Floats, TableLike
from sparsemble._validation.conformal import conformal_half_width
from sparsemble.evaluation import Assessment, Stability
from sparsemble.evaluation._evidence import Evidence
from sparsemble.evaluation._refit import Sample
from sparsemble.exceptions import SettingError
from sparsemble.linear_model._base import EnsembleEstimator
from sparsemble.linear_model._panel import Panel
from sparsemble.report._assumptions import assumptions, check_assumptions
from sparsemble.report._charts import as_blocks
from sparsemble.report._effects import (
    check_ensemble,
    model_sections,
)
from sparsemble.report._evidence import (
    check_assessment,
    evidence_sections,
    held_out_figures,
    key_figures,
    stability_verdict,
    verdict_sentences,
    verdict_warnings,
)
from sparsemble.report._evidence_plots import plot_stability
from sparsemble.report._methods import (
    describe_factors,
    describe_gaps,
    describe_limits,
    describe_treatment,
    fit_methods,
    references,
    response_name,
)
from sparsemble.report._new_rows import unusual_section
from sparsemble.report._page import Block, Page, Plot, Section
from sparsemble.report._panel import describe_loss, describe_panel, panel_sections
from sparsemble.report._presenters import present
from sparsemble.report._profile_plot import describe_bands, profile_blocks
from sparsemble.report._tuning_plot import plot_tuning, varied_settings
from sparsemble.report._unusual_rows import (
    influence_blocks,
    outlier_blocks,
    outlier_summary,
    training_sample,
)


@restoring_warning_filters
def fit_report(
    estimator: EnsembleEstimator,
    X: TableLike | None = None,
    y: ArrayLike | Response | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    frequency_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    assessment: Assessment | None = None,
    stability: Stability | None = None,
    notes: Sequence[str] = (),
    cautions: Sequence[str] = (),
) -> str:
    """Return the page of ``sparsemble fit`` or ``panel``. What needs an argument that is absent is left out.

    Parameters
    ----------
    estimator : ensemble
        A fitted or loaded ensemble.
    X : array-like or DataFrame of shape (n_samples, n_features), default=None
        The rows that it was fitted to.
    y : array-like of shape (n_samples,), default=None
        Their response. A Series gives it its name.
    sample_weight, frequency_weight, exposure, strata : array-like of shape (n_samples,), default=None
        What `fit` was given.
    assessment : Assessment, default=None
        What `assess` or `assess_panel` returned for this estimator and these rows.
    stability : Stability, default=None
        What `stability` returned for them.
    notes : sequence of str, default=()
        Sentences on where the data came from and what was done to it.
    cautions : sequence of str, default=()
        Sentences to set before the answer, such as the findings of `check_table`.

    Returns
    -------
    str
        One self-contained HTML file, to be saved as UTF-8.
    """
    model = check_ensemble(estimator)
    if (X is None) != (y is None):
        raise SettingError("Only one of X and y is given. Give both, or neither.")
    by_row = ByRow(
        sample_weight=sample_weight, frequency_weight=frequency_weight, exposure=exposure, strata=strata
    )
    sample = None if y is None else training_sample(model, X, y, **by_row)
    missing = None if sample is None else missing_shares(sample.X)
    target, evidence = response_name(model, y), None if assessment is None else check_assessment(assessment)
    gaps = missing is not None and bool(missing.any())
    weighted = sample is not None and sample.response.take(sample.response.counted).is_weighted
    methods = fit_methods(model, evidence, stability, gaps=gaps, weighted=weighted)
    reading = "" if sample is None else present(sample.response.outcome).reading(sample.response, target)
    rows = [] if sample is None else [count(len(sample.response), "row")]
    effects, models = model_sections(model, target, sample, assessment)
    fitted = fitted_model(model)
    checks, has_groups = (
        check_assumptions(fitted, sample),
        evidence is not None and "groups" in evidence.divisions,
    )
    return Page(
        title=f"Predicting {target}",
        subtitle=" · ".join([*rows, count(model.n_features_in_, "variable"), type(model).__name__]),
        warnings=[*cautions, *verdict_warnings(evidence)],
        answer=[
            *_answer(model, target, assessment, stability),
            *describe_bands(model),
            *outlier_summary(model, sample, evidence),
            *checks.failures,
        ],
        key_figures=_key_figures(model, assessment),
        evidence=[
            *(panel_sections(model, target, assessment) if isinstance(model, Panel) else ()),
            *evidence_sections(assessment, "Performance on held-out rows"),
            effects,
            Section("Along the axis", profile_blocks(model)),
            Section("How sure is the choice of variables?", _stability(stability)),
            Section("Outliers", outlier_blocks(model, sample, target)),
            Section("Predictions and unusual rows", _diagnostics(model, target, sample, evidence)),
            unusual_section(fitted, None if sample is None else sample.X),
            checks.section,
            models,
            Section("How the settings were chosen", _tuning(model)),
        ],
        assumptions=assumptions(fitted, has_gaps=gaps, has_groups=has_groups),
        data=[*notes, *filter(None, [reading]), *_data_notes(model, missing)],
        methods=methods,
        references=references(methods),
    ).html()


def _answer(
    model: EnsembleEstimator, target: str, assessment: Assessment | None, stability: Stability | None
) -> list[str]:
    verdict = ["Its error on held-out rows was not measured, so it may be no use on new data."]
    if assessment is not None:
        verdict = verdict_sentences(assessment._evidence)
    if isinstance(model, Panel):
        verdict += [
            *describe_loss(assessment),
            *([] if stability is None else [stability_verdict(stability)]),
        ]
        return [describe_panel(model, target), " ".join(verdict)]
    subject = present(fitted_model(model).outcome).subject(target)
    opening = (
        f"An ensemble of {count(len(model.model_weights_), 'model')} predicts {subject} from "
        f"{len(model.used_features_):,} of {count(model.n_features_in_, 'variable')}."
    )
    return [" ".join([opening, *verdict]), _variables(model, stability)]


def _variables(model: EnsembleEstimator, stability: Stability | None) -> str:
    table = model.summary().query("level == '' and n_models > 0")
    if table.empty:
        return "No model uses any variable, so every prediction is the same."
    leaders = enumerate_names(table["variable"].head(5).tolist())
    opening = (
        f"The largest effects are those of {leaders}." if len(table) > 1 else f"It uses {leaders} alone."
    )
    if stability is not None:
        return f"{opening} {stability_verdict(stability)}"
    return (
        f"{opening} Sitting in several models is no evidence that a variable matters, as pure noise can too. "
        "The stability option refits on subsamples, to show which variables stand above chance."
    )


def _key_figures(model: EnsembleEstimator, assessment: Assessment | None) -> list[tuple[str, str]]:
    figures = [(f"of {count(model.n_features_in_, 'variable')} used", f"{len(model.used_features_):,}")]
    if assessment is None:
        return figures
    outcome, evidence = fitted_model(model).outcome, assessment._evidence
    figures += key_figures(evidence)
    if outcome.has_intervals and len(residuals := assessment.residuals[assessment.repeats == 0]) >= 9:
        margin = present(outcome).margin(conformal_half_width(residuals, 0.9))
        figures.append(("held 90% of the held-out rows", margin))
    return figures


def _stability(stability: Stability | None) -> list[Block]:
    if stability is None:
        return []
    n_permutations = len(stability.permuted_shares)
    caption = (
        "Each refit tunes and fits the whole ensemble afresh on a random half of the data. The dashed line "
        f"is the highest share that any variable reached for {count(n_permutations, 'permuted response')}. "
        "If the response were unrelated to every variable, one would pass it in at most 1 of "
        f"{n_permutations + 1} such analyses. Crosses show the mean share, for those responses, of the "
        "variable of the same rank."
    )
    blocks: list[Block] = [Plot("Stability", caption, partial(plot_stability, stability))]
    if stability.chance_level == 1:
        blocks.append(
            "Even a permuted response put some variable in every refit, so no variable can stand out. "
            "Smaller models, more refits or sparsemble select would tell the variables apart better."
        )
    return blocks


def _diagnostics(
    model: EnsembleEstimator, target: str, sample: Sample | None, evidence: Evidence | None
) -> list[Block]:
    plots, tables = as_blocks([] if evidence is None else held_out_figures(evidence, target))
    if sample is None:
        return [plots, *tables] if plots else []
    plot, rows = influence_blocks(model, target, sample, evidence)
    return [[*plots, plot], *tables, *rows]


def _tuning(model: EnsembleEstimator) -> list[Block]:
    settings = varied_settings(model)
    if not settings:
        return []
    errors = model.cv_results_["mean_error"]
    chosen = enumerate_names(
        [f"{name.replace('_', ' ')} {values[model.best_index_]:.3g}" for name, values in settings.items()]
    )
    shades = "Shades show how far each cross-validated error lies above the lowest; blanks were not fitted."
    caption = shades if len(settings) > 1 else "The band is one standard error each way."
    caption += f" The choice is {chosen}."
    if errors[model.best_index_] > errors.min():
        caption += (
            " The lowest of many noisy errors is partly luck, so tuning took the setting that "
            "predicts most like the good ones together."
        )
    caption += " These errors guided the choice, and so tend to understate the error on new rows."
    return [Plot("The tuning surface", caption, partial(plot_tuning, model))]


def _data_notes(model: EnsembleEstimator, missing: Floats | None) -> list[str]:
    """Return what was done to the variables."""
    fitted = fitted_model(model)
    notes, limits = [*describe_treatment(fitted), *describe_factors(model)], describe_limits(fitted)
    if missing is not None:
        which = "Each random gap" if limits else "Each gap"
        filled = f" {which} was filled with its expected value given the rest of its row."
        notes.append(describe_gaps(missing) + filled * bool(missing.any()))
    centred = "centred and " * model.fit_intercept
    units = "transformed" if fitted.pipeline.changes_units else "original"
    return [
        *notes,
        *limits,
        f"Variables were {centred}scaled for fitting. Coefficients are in their {units} units.",
    ]
