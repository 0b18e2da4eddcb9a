"""The rows that weigh most on a fit, and the rows and cells that a robust fit flagged."""

from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.fitted import FittedModel
from sparsemble._methods import method_of
from sparsemble._outcomes import ByRow, Response
from sparsemble._text import count, enumerate_names, figure, percent
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble.evaluation import Assessment
from sparsemble.evaluation._evidence import Evidence
from sparsemble.evaluation._refit import Sample, read_sample
from sparsemble.exceptions import DataError, SettingError
from sparsemble.linear_model._base import EnsembleEstimator
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import BLUE, GREY, PALE, RED, label_points
from sparsemble.report._effects import check_ensemble
from sparsemble.report._evidence import check_assessment
from sparsemble.report._page import Block, Plot, Table
from sparsemble.report._presenters import present

# A row that a model fits exactly would otherwise have influence 0 / 0.
_MOST_LEVERAGE = 0.99
_MOST_NAMED, _MOST_ROWS = 5, 10
_TRIMMED, _UNUSUAL, _CELL = "row left out", "unusual row, kept", "cell made a gap"
_MOST_VARIABLES, _MOST_LINES = 15, 20


def _influence_shares(model: EnsembleEstimator, sample: Sample, evidence: Evidence | None) -> Floats:
    """Return each row's share of the total of Cook's distance, ``e^2 h / v``.

    h is the row's leverage, v the curvature of its loss, and e the gradient when it is left out. That comes
    from an assessment of the same scores, which also sees the row's effect on the choice of variables, or
    else from the training gradient over ``1 - h``.
    """
    fitted, response = fitted_model(model), sample.response
    # A row that a robust fit left out has no influence.
    is_used = ~np.isin(np.arange(len(response)), model.trimmed_rows_ if is_robust(model) else [])
    X, objective = fitted.used_columns(sample.X), replace(response, weights=response.weights * is_used).loss
    scores = fitted.ensemble.average().scores_of_used(X)
    _, (gradient,), (curvature,) = objective.evaluate(scores)
    curvature = np.maximum(curvature, 1e-10 * objective.unit / len(X))
    # Without the penalty, a row can seem to dominate a direction that the fit has shrunk away.
    ridge = method_of(model).ridge(model, objective.unit)
    leverage = np.minimum(_mean_leverage(fitted, X, curvature, ridge, model.fit_intercept), _MOST_LEVERAGE)
    gradient = gradient / (1 - leverage)
    if evidence is not None:
        rows, observed = evidence.rounds.held_out.rows, evidence.predicted.response.observed
        if rows.max() >= len(X) or not np.array_equal(response.observed[rows], observed, equal_nan=True):
            raise DataError("The assessment is of other rows than X and y. Pass the same ones to assess.")
        if evidence.first_round.scores.shape[0] == scores.shape[1]:
            scores[0][:, rows := evidence.first_rows] = evidence.first_round.scores
            gradient[:, rows] = objective.evaluate(scores).gradient[0][:, rows]
    residuals = np.linalg.norm(gradient / fitted.effect_units, axis=0) * len(X)
    distances = residuals**2 * leverage / curvature
    is_exact = residuals.max() < 1e-6 or distances.sum() == 0
    return np.full(len(X), 1 / len(X)) if is_exact else distances / distances.sum()


def _unusual_share(n_rows: int) -> float:
    """Return the share of influence above which a row deserves a look: ten rows' worth, within limits."""
    return float(np.clip(10 / n_rows, 0.02, 0.5))


def _mean_leverage(
    fitted: FittedModel, X: Floats, curvature: Floats, ridge: float, intercept: bool
) -> Floats:
    """Return the mean over the models of each row's leverage, given the columns that they use."""
    models, scaling = fitted.ensemble.models, fitted.imputer.scaling
    standardised = (X - scaling.mean[models.columns] * intercept) * scaling.inverse_scale[models.columns]
    design = np.sqrt(curvature)[:, np.newaxis] * np.column_stack([np.ones(len(X)), standardised])
    penalties = np.r_[0, np.full(len(models.columns), ridge)]
    supports = (np.r_[intercept, coefs.any(axis=0)] for coefs in models.coefs)
    return fitted.ensemble.weights @ [
        _leverage(design[:, support], penalties[support]) for support in supports
    ]


def _leverage(design: Floats, penalties: Floats) -> Floats:
    if design.shape[1] > len(design):
        # Turning the penalised columns, whose penalties are equal, leaves no more of them than rows.
        n_free = int(np.count_nonzero(penalties < penalties[-1]))
        spreads, turned = np.linalg.eigh(design[:, n_free:] @ design[:, n_free:].T)
        design = np.column_stack([design[:, :n_free], turned * np.sqrt(np.maximum(spreads, 0))])
        penalties = penalties[: design.shape[1]]
    curvatures, axes = np.linalg.eigh(design.T @ design + np.diag(penalties))
    kept = curvatures > 1e-10 * curvatures.max(initial=0)
    return ((design @ axes[:, kept]) ** 2 / curvatures[kept]).sum(axis=1)


@canvas.plain_text
def plot_influence(
    estimator: EnsembleEstimator,
    X: TableLike,
    y: ArrayLike | Response,
    *,
    assessment: Assessment | None = None,
    sample_weight: ArrayLike | None = None,
    frequency_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each training row's share of the total influence, and mark those that are unusual.

    Influence is Cook's distance, with the mean of a row's leverages in the single models.

    Parameters
    ----------
    estimator, X, y
        As in `fit_report`.
    assessment : Assessment, default=None
        What `assess` returned for them. Without it, a row that steers the choice of variables can go unseen.
    sample_weight, frequency_weight, exposure, strata
        As in `fit_report`.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    sample = training_sample(
        estimator,
        X,
        y,
        sample_weight=sample_weight,
        frequency_weight=frequency_weight,
        exposure=exposure,
        strata=strata,
    )
    evidence = None if assessment is None else check_assessment(assessment)
    return _draw_influence(_influence_shares(estimator, sample, evidence), sample.row_labels, ax)


def influence_blocks(
    model: EnsembleEstimator, target: str, sample: Sample, evidence: Evidence | None
) -> tuple[Plot, list[Table]]:
    """Return the plot of influence, and a table of the unusually influential rows if there are any."""
    shares, fitted = _influence_shares(model, sample, evidence), fitted_model(model)
    unusual, labels = _unusual_rows(shares), sample.row_labels
    caption = (
        "Each row's share of the total Cook's distance, which is large for a row that is both unusual in "
        "the chosen variables and badly predicted by the other rows. "
        f"{count(len(unusual), 'row') if len(unusual) else 'No row'} "
        f"{'hold' if len(unusual) > 1 else 'holds'} more than {_unusual_share(len(shares)):.0%} (dashed)."
    )
    plot = Plot("Influential rows", caption, partial(_draw_influence, shares, labels))
    if not len(rows := unusual[:_MOST_ROWS]):
        return plot, []
    part = sample.take(rows)
    outcome, scores, kind = fitted.outcome, fitted.scores(part.X), "Fitted"
    # A row that draws the fit towards itself looks well predicted by it.
    if evidence is not None and np.isin(rows, evidence.first_rows).all():
        outcome, kind = evidence.outcome, "Held-out"
        scores = evidence.first_round.scores[:, np.searchsorted(evidence.first_rows, rows)]
    heading, predictions = present(outcome).predicted(part.response.with_offset(scores), target)
    header = (str(labels.name or "Row"), "Observed", f"{kind} {heading}", "Share of influence")
    observed = present(fitted.outcome).observed(part.response)
    lines = zip(map(str, labels[rows]), observed, predictions, map(percent, shares[rows]), strict=True)
    advice = (
        "Check these rows for errors, and see whether the conclusions hold without them. None was removed."
    )
    return plot, [Table(header, list(lines), advice)]


def training_sample(
    estimator: EnsembleEstimator, X: TableLike, y: ArrayLike | Response, **by_row: Unpack[ByRow]
) -> Sample:
    """Return the rows that an ensemble was fitted to."""
    sample, fitted = read_sample(check_ensemble(estimator), X, y, **by_row), fitted_model(estimator)
    fitted.check_roles(sample.response)
    if not np.array_equal(fitted.outcome.labels, sample.response.outcome.labels):  # type: ignore[arg-type]
        raise SettingError("y has other labels than the model. Give the rows that it was fitted to.")
    return sample


def _unusual_rows(shares: Floats) -> Ints:
    """Return the positions of the unusually influential rows, the most influential first."""
    order = np.argsort(-shares, kind="stable")
    return order[shares[order] > _unusual_share(len(shares))]


def _draw_influence(shares: Floats, labels: pd.Index, ax: Axes | None = None) -> Axes:
    """Draw shares of influence in table order, and name the most unusual rows."""
    ax = canvas.canvas(ax, canvas.HALF_WIDTH, canvas.HALF_WIDTH - 1, left=0.8, top=0.3)
    is_counted = labels.dtype.kind == "i" and labels.name is None
    numbers = labels.to_numpy() if is_counted else np.arange(1, len(shares) + 1)
    unusual, limit = _unusual_rows(shares), _unusual_share(len(shares))
    canvas.dots(ax, numbers, shares, BLUE)
    ax.plot(numbers[unusual], shares[unusual], "D", color=RED, markersize=5)
    ax.axhline(limit, color=GREY, linewidth=0.8, linestyle="--")
    top = 1.12 * max(shares.max(), limit)
    ax.set_ylim(-0.02 * top, top)
    ax.locator_params(axis="x", integer=True)
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    canvas.label_axes(ax, "Row", "Share of influence")
    named = unusual[:_MOST_NAMED]
    label_points(
        ax, [canvas.short(label, 16) for label in labels[named]], np.column_stack([numbers, shares])[named]
    )
    return ax


def is_robust(model: EnsembleEstimator) -> bool:
    """Return whether a model was fitted robustly."""
    return fitted_model(model).screen is not None


def outlier_table(model: EnsembleEstimator, sample: Sample, target: str) -> pd.DataFrame:
    """Return a line for each flagged row and cell, with its value and what the model expected there."""
    fitted, labels = fitted_model(model), sample.row_labels
    design = fitted.design(sample.X)
    cell_rows, columns = model.wrong_cells_.T
    with_gaps = design.copy()
    with_gaps[cell_rows, columns] = np.nan
    rows = np.concatenate([model.trimmed_rows_, model.unusual_rows_])
    response = sample.response.take(rows)
    scores = response.with_offset(fitted.scores(sample.X)[:, rows])
    expected = fitted.outcome.prediction_columns(scores)["prediction"]
    labelled = fitted.outcome.labels is not None
    observed = present(fitted.outcome).observed(response) if labelled else response.values
    sizes = [len(model.trimmed_rows_), len(model.unusual_rows_), len(cell_rows)]
    return pd.DataFrame(
        {
            "row": labels[np.concatenate([rows, cell_rows])],
            "kind": np.repeat([_TRIMMED, _UNUSUAL, _CELL], sizes),
            "variable": [*[target] * len(rows), *np.array(fitted.column_names, dtype=object)[columns]],
            "value": [*observed, *design[cell_rows, columns]],
            "expected": [*expected, *fitted.imputer.fill(with_gaps)[cell_rows, columns]],
        }
    )


def outlier_summary(model: EnsembleEstimator, sample: Sample | None, evidence: Evidence | None) -> list[str]:
    """Return a paragraph on what was flagged, if the fit was robust."""
    if not is_robust(model):
        return []

    def named(rows: Ints) -> str:
        if sample is None or not len(rows):
            return ""
        return f" ({enumerate_names([str(label) for label in sample.row_labels[rows]], 10)})"

    trimmed, unusual = model.trimmed_rows_, model.unusual_rows_
    text = (
        f"The robust fit left out {count(len(trimmed), 'row')}{named(trimmed)}, and treated "
        f"{count(len(model.wrong_cells_), 'cell')} as wrong."
    )
    if len(unusual):
        text += f" It kept {count(len(unusual), 'row')} with unusual predictors{named(unusual)}."
    if evidence is not None and len(trimmed):
        held_out = evidence.rounds.held_out
        weights = held_out.response.weights * ~np.isin(held_out.rows, trimmed)
        text += (
            " The held-out error counts every row. Over the kept rows alone, which flatters the fit, it is "
            f"{figure(np.average(evidence.errors, weights=weights))}."
        )
    return [text]


def outlier_blocks(model: EnsembleEstimator, sample: Sample | None, target: str) -> list[Block]:
    """Return the map and the first lines of the table, if anything was flagged."""
    if sample is None or not is_robust(model) or (table := outlier_table(model, sample, target)).empty:
        return []
    caption = (
        "A row was left out if models of the other rows predicted it far worse than they do most. A cell was "
        "made a gap if the rest of its row contradicted it. Check each against its source: an outlier may be "
        "a discovery."
    )
    first = table.head(_MOST_LINES).itertuples(index=False)
    lines = [[figure(cell, 4) if isinstance(cell, float) else str(cell) for cell in line] for line in first]
    rest = f"And {len(table) - _MOST_LINES:,} more." if len(table) > _MOST_LINES else ""
    return [
        Plot("The outlier map", caption, partial(_draw_map, model, len(sample.response))),
        Table([name.capitalize() for name in table.columns], lines, rest, text_columns=(0, 1, 2)),
    ]


def _draw_map(model: EnsembleEstimator, n_rows: int) -> Axes:
    (rows, columns), names = model.wrong_cells_.T, fitted_model(model).column_names
    flagged, counts = np.unique(columns, return_counts=True)
    # Variables that the models use come first, since only their cells move a prediction.
    shown = flagged[np.lexsort((-counts, model.feature_counts_[flagged] == 0))][:_MOST_VARIABLES]
    lines = [
        ("Rows left out", model.trimmed_rows_, RED),
        ("Unusual rows, kept", model.unusual_rows_, GREY),
        *((f"Cells of {names[j]}", rows[columns == j], BLUE) for j in shown),
        (f"Cells of {len(flagged) - len(shown):,} others", np.unique(rows[~np.isin(columns, shown)]), BLUE),
    ]
    lines = [line for line in lines if len(line[1])]
    ax = canvas.named_rows(None, [name for name, _, _ in lines], top=0.15)
    for height, (_, marked, color) in enumerate(lines):
        ax.axhline(height, color=PALE, linewidth=0.8, zorder=0)
        ax.plot(marked + 1, np.full(len(marked), height), "s", color=color, markersize=4.5)
    ax.set_xlim(0, n_rows + 1)
    canvas.label_axes(ax, "Row, in the order of the table")
    return ax
