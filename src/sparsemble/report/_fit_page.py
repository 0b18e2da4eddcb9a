"""The report on a fitted ensemble."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from sparsemble._estimator.base import fitted_model
from sparsemble._outcomes import ByRow
from sparsemble._parallel import restoring_warning_filters
from sparsemble._text import count, enumerate_names, percent
from sparsemble._typing import Floats, TableLike
from sparsemble._validation.conformal import conformal_half_width
from sparsemble.evaluation import Assessment, Stability
from sparsemble.evaluation._assessment import evidence_of
from sparsemble.evaluation._influence import influence_shares, unusual_share
from sparsemble.evaluation._refit import Sample
from sparsemble.exceptions import SettingError
from sparsemble.report._blend import curves_section, is_blend, members_section
from sparsemble.report._effect_tables import effect_tables
from sparsemble.report._evidence_blocks import evidence_sections
from sparsemble.report._evidence_text import key_figures, verdict_sentences, verdict_warnings
from sparsemble.report._fit_text import fit_methods, stability_verdict
from sparsemble.report._held_out_plots import as_blocks, held_out_figures
from sparsemble.report._influence_plot import draw_influence, training_sample, unusual_rows
from sparsemble.report._methods import describe_factors, describe_gaps, references, response_name
from sparsemble.report._model_map import check_ensemble, plot_model_map
from sparsemble.report._outliers import outlier_account, outlier_blocks
from sparsemble.report._page import Block, Page, Plot, Section, Table
from sparsemble.report._presenters import present
from sparsemble.report._profile_plot import profile_blocks
from sparsemble.report._single_models import equations, model_errors
from sparsemble.report._stability_plot import plot_stability
from sparsemble.report._tuning_plot import plot_tuning, varied_settings

_MOST_ROWS = 10


@restoring_warning_filters
def fit_report(
    estimator: Any,
    X: TableLike | None = None,
    y: Any = None,
    *,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    assessment: Assessment | None = None,
    stability: Stability | None = None,
    notes: Sequence[str] = (),
    cautions: Sequence[str] = (),
) -> str:
    """Return the page that ``sparsemble fit`` writes. What needs an argument that is absent is left out.

    Parameters
    ----------
    estimator : ensemble
        A fitted or loaded ensemble.
    X : array-like or DataFrame of shape (n_samples, n_features), default=None
        The rows that it was fitted to.
    y : array-like of shape (n_samples,), default=None
        Their response. A Series gives it its name.
    sample_weight, exposure, strata : array-like of shape (n_samples,), default=None
        What `fit` was given.
    assessment : Assessment, default=None
        What `assess` returned for this estimator and these rows.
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
    by_row = ByRow(sample_weight=sample_weight, exposure=exposure, strata=strata)
    sample = None if X is None else training_sample(model, X, y, **by_row)
    missing = None if sample is None else _missing_shares(sample.X)
    target = response_name(model, y)
    gaps, weighted = (
        missing is not None and bool(missing.any()),
        sample is not None and sample.response.take(sample.response.counted).is_weighted,
    )
    methods = fit_methods(model, assessment, stability, gaps=gaps, weighted=weighted)
    account = "" if sample is None else present(sample.response.outcome).reading(sample.response, target)
    rows = [] if sample is None else [count(len(sample.response), "row")]
    effects, models = _model_sections(model, target, sample, assessment)
    return Page(
        title=f"Predicting {target}",
        subtitle=" · ".join([*rows, count(model.n_features_in_, "variable"), type(model).__name__]),
        warnings=[*cautions, *verdict_warnings(None if assessment is None else evidence_of(assessment))],
        answer=[
            _performance(model, target, assessment),
            _variables(model, stability),
            *outlier_account(model, sample, assessment),
        ],
        key_figures=_key_figures(model, assessment),
        evidence=[
            *evidence_sections(assessment, "Performance on held-out rows"),
            effects,
            Section("Along the axis", profile_blocks(model)),
            Section("How sure is the choice of variables?", _stability(stability)),
            Section("Outliers", outlier_blocks(model, sample, target)),
            Section("Predictions and unusual rows", _diagnostics(model, target, sample, assessment)),
            models,
            Section("How the settings were chosen", _tuning(model)),
        ],
        data=[*notes, *filter(None, [account]), *_data_notes(model, missing)],
        methods=methods,
        references=references(methods),
    ).html()


def _model_sections(
    model: Any, target: str, sample: Sample | None, assessment: Assessment | None
) -> tuple[Section, Section]:
    """Return the section on the variables' effects, and that on the single models."""
    if is_blend(model):
        return curves_section(model, target), members_section(model)
    effects = [_model_map(model, target), *effect_tables(fitted_model(model))]
    return (
        Section("Which model uses which variable", effects),
        Section("The models", [model_errors(model, sample, assessment), *equations(model, target)]),
    )


def _performance(model: Any, target: str, assessment: Assessment | None) -> str:
    subject = present(fitted_model(model).outcome).subject(target)
    opening = (
        f"An ensemble of {count(len(model.model_weights_), 'model')} predicts {subject} from "
        f"{len(model.used_features_):,} of {count(model.n_features_in_, 'variable')}."
    )
    if assessment is None:
        return f"{opening} Its error on held-out rows was not measured, so it may be no use on new data."
    return " ".join([opening, *verdict_sentences(evidence_of(assessment))])


def _variables(model: Any, stability: Stability | None) -> str:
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


def _key_figures(model: Any, assessment: Assessment | None) -> list[tuple[str, str]]:
    figures = [(f"of {count(model.n_features_in_, 'variable')} used", f"{len(model.used_features_):,}")]
    if assessment is None:
        return figures
    outcome, evidence = fitted_model(model).outcome, evidence_of(assessment)
    figures += key_figures(evidence)
    if outcome.has_intervals and len(residuals := assessment.residuals[assessment.repeats == 0]) >= 9:
        figures.append(
            ("90% prediction interval", present(outcome).margin(conformal_half_width(residuals, 0.9)))
        )
    return figures


def _model_map(model: Any, target: str) -> Plot:
    change = present(fitted_model(model).outcome).effect_unit(target)
    caption = (
        "A dot marks a variable that a model uses, and its area is the size of the effect there. An effect "
        f"is the change in {change} for one standard deviation of the variable, with the others held fixed. "
        "Correlated variables share an effect or stand in for each other, so none should be read as a "
        "cause."
    )
    return Plot("The model map", caption, partial(plot_model_map, model))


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
    model: Any, target: str, sample: Sample | None, assessment: Assessment | None
) -> list[Block]:
    plots, tables = as_blocks([] if assessment is None else held_out_figures(assessment, target))
    if sample is None:
        return [plots, *tables] if plots else []
    shares = influence_shares(model, sample, assessment)
    unusual, limit = unusual_rows(shares), f"{unusual_share(len(shares)):.0%}"
    caption = (
        "Each row's share of the total Cook's distance, which is large for a row that is both unusual in "
        "the chosen variables and badly predicted by the other rows. "
        f"{count(len(unusual), 'row') if len(unusual) else 'No row'} "
        f"{'hold' if len(unusual) > 1 else 'holds'} more than {limit} (dashed)."
    )
    plots.append(Plot("Influential rows", caption, partial(draw_influence, shares, sample.row_labels)))
    return [
        plots,
        *tables,
        *([_row_table(model, target, sample, shares, assessment)] if len(unusual) else []),
    ]


def _row_table(
    model: Any, target: str, sample: Sample, shares: Floats, assessment: Assessment | None
) -> Table:
    rows, labels, fitted = unusual_rows(shares)[:_MOST_ROWS], sample.row_labels, fitted_model(model)
    part = sample.take(rows)
    outcome, scores, kind = fitted.outcome, fitted.scores(part.X), "Fitted"
    # A row that pulls the fit towards itself looks well predicted by it.
    if assessment is not None and np.isin(rows, (evidence := evidence_of(assessment)).first_rows).all():
        outcome, kind = evidence.outcome, "Held-out"
        scores = evidence.first_round.scores[:, np.searchsorted(evidence.first_rows, rows)]
    heading, predictions = present(outcome).predicted(part.response.with_offset(scores), target)
    cells = zip(
        labels[rows],
        present(fitted.outcome).observed(part.response),
        predictions,
        shares[rows],
        strict=True,
    )
    return Table(
        (str(labels.name or "Row"), "Observed", f"{kind} {heading}", "Share of influence"),
        [(str(label), seen, value, percent(share)) for label, seen, value, share in cells],
        "Check these rows for errors, and see whether the conclusions hold without them. None was removed.",
    )


def _tuning(model: Any) -> list[Block]:
    settings = varied_settings(model)
    if not settings:
        return []
    errors = model.cv_results_["mean_error"]
    chosen = enumerate_names(
        [f"{name.replace('_', ' ')} {values[model.best_index_]:.3g}" for name, values in settings.items()]
    )
    if len(settings) > 1:
        caption = (
            "Shades show how far each cross-validated error lies above the lowest; blanks were not fitted."
        )
    else:
        caption = "The band is one standard error each way."
    caption += f" The choice is {chosen}."
    if errors[model.best_index_] > errors.min():
        caption += (
            " The lowest of many noisy errors is partly luck, so the guarded rule took the setting that "
            "predicts most like the good ones together."
        )
    caption += " These errors guided the choice, and so tend to understate the error on new rows."
    return [Plot("The tuning surface", caption, partial(plot_tuning, model))]


def _missing_shares(X: TableLike) -> Floats:
    if not sparse.issparse(X):
        return np.asarray(pd.isna(X)).mean(axis=0)
    cells = X.tocoo()
    return np.bincount(cells.col[np.isnan(cells.data)], minlength=X.shape[1]) / X.shape[0]


def _data_notes(model: Any, missing: Floats | None) -> list[str]:
    notes = describe_factors(model)
    if missing is not None:
        filled = " Each gap was filled with its expected value given the rest of its row." * bool(
            missing.any()
        )
        notes.append(describe_gaps(missing) + filled)
    centred = "centred and " * model.fit_intercept
    units = "transformed" if fitted_model(model).pipeline.steps else "original"
    return [*notes, f"Variables were {centred}scaled for fitting. Coefficients are in their {units} units."]
