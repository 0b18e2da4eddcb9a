"""A fitted ensemble's effects and single models: as a map, in tables, as equations and as curves."""

from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from sparsemble._design.additive import AdditiveEnsemble
from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.fitted import FittedModel, over_scores
from sparsemble._estimator.summary import additive_ensemble, curve_shapes, curves, effects_table
from sparsemble._losses import safe_exp
from sparsemble._settings import check_integer
from sparsemble._text import count, figure, percent
from sparsemble._typing import Floats, Ints
from sparsemble.evaluation import Assessment
from sparsemble.evaluation._refit import Sample, check_type
from sparsemble.linear_model._base import EnsembleEstimator
from sparsemble.report import _canvas as canvas
from sparsemble.report._assumptions import MOST_TERMS
from sparsemble.report._canvas import BLUE, GREY, HALF_WIDTH, PALE, RED, text_style
from sparsemble.report._page import Block, Equation, Plot, Section, Table
from sparsemble.report._presenters import present

# Where the models' columns end and the ensemble's bars start, as shares of the width.
_MODELS_END, _BARS_START = 0.58, 0.64
# The points kept at the right for each bar's figure.
_FIGURE_WIDTH = 42
_MOST_MODELS, _MOST_TERMS = 10, 100
_FEWEST_DIGITS, _EXACT_DIGITS, _NEGLIGIBLE = 4, 17, 1e-4
_MOST_LEVELS, _MOST_CURVE_ROWS, _MOST_CURVES = 10, 15, 6


def check_ensemble(estimator: EnsembleEstimator) -> EnsembleEstimator:
    """Return an estimator that is a fitted ensemble."""
    check_is_fitted(check_type("estimator", estimator, EnsembleEstimator, "one of sparsemble's ensembles"))
    return estimator


def model_sections(
    model: EnsembleEstimator, target: str, sample: Sample | None, assessment: Assessment | None
) -> tuple[Section, Section]:
    """Return the section on the variables' effects, and that on the single models."""
    fitted = fitted_model(model)
    sizes = np.abs(over_scores(fitted.averaged_effects))
    leading = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    # Equations would not show a sum of curves well.
    if isinstance(fitted.ensemble, AdditiveEnsemble):
        blocks = (
            [*_curve_table(fitted, leading, target), *_curves(fitted, leading, target)]
            if len(leading)
            else []
        )
        members = Section(
            "The members of the blend", [_members(model)] if len(fitted.ensemble.weights) > 1 else []
        )
        return Section("The leading variables and their effects", blocks), members
    caption = (
        "A dot marks a variable that a model uses, and its area is the size of the effect there. An effect "
        f"is the change in {present(fitted.outcome).effect_unit(target)} for one standard deviation of the "
        "variable, with the others held fixed. Correlated variables share an effect or stand in for each "
        "other, so none should be read as a cause."
    )
    plot = Plot("The model map", caption, partial(plot_model_map, model))
    return (
        Section("Which model uses which variable", [plot, *effect_tables(fitted)]),
        Section("The models", [_model_errors(fitted, sample, assessment), *_equations(fitted, target)]),
    )


@canvas.plain_text
def plot_model_map(estimator: EnsembleEstimator, *, max_variables: int = 25, ax: Axes | None = None) -> Axes:
    """Draw which model uses which variable, and each variable's effect in the ensemble.

    A dot's area is the size of the standardised effect in that model. It is filled if the effect is
    positive, and hollow if negative. Each level of a factor has a row of its own. With several classes an
    effect is the root mean square over them, and has no sign.

    Parameters
    ----------
    estimator : ensemble
        A fitted or loaded ensemble.
    max_variables : int, default=25
        The most rows to draw. Those with the largest effects in the ensemble are kept.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    model = check_ensemble(estimator)
    check_integer("max_variables", max_variables)
    fitted = fitted_model(model)
    models = fitted.ensemble.models
    if not len(models.columns):
        return canvas.nothing_to_show(ax, "No model uses any variable.")
    by_score = fitted.model_effects
    effects, averaged = over_scores(by_score), over_scores(fitted.averaged_effects)[models.columns]
    has_signs = by_score.shape[1] == 1
    shown = np.argsort(-np.abs(averaged), kind="stable")[:max_variables]

    hidden = len(averaged) - len(shown)
    names = fitted.column_names
    ax = canvas.named_rows(ax, [names[j] for j in models.columns[shown]], bottom=0.3, top=0.55)
    ax.set_xlim(0, 1)
    ax.spines["bottom"].set_visible(False)
    positions = (np.arange(len(effects)) + 0.5) * _MODELS_END / len(effects)
    _draw_dots(ax, positions, effects[:, shown])
    _draw_bars(ax, averaged[shown], "+.3f" if has_signs else ".3f")
    _head_columns(ax, positions)
    if hidden:
        ax.set_xlabel(f"and {count(hidden, 'smaller effect')}", loc="left", **text_style(color=GREY))
    entries = {"Positive": canvas.key("o"), "Negative": canvas.key("o", RED, markerfacecolor="white")}
    canvas.legend(ax, entries if has_signs else {"Size of effect": canvas.key("o")}, above=17)
    return ax


def _draw_dots(ax: Axes, positions: Floats, effects: Floats) -> None:
    n_models, n_rows = effects.shape
    width, height = canvas.size_in_points(ax)
    widest = min(0.88 * height / max(n_rows, 2), 1.6 * width * _MODELS_END / n_models, 14)
    ax.hlines(range(n_rows), 0, _MODELS_END, color=PALE, linewidth=0.6, zorder=0)
    if n_models <= 20:
        ax.vlines(positions, -0.7, n_rows - 0.5, color=PALE, linewidth=0.6, zorder=0)
    areas = widest**2 * np.maximum(np.abs(effects) / (np.abs(effects).max() or 1), 0.03)
    for chosen, edge, face in ((effects > 0, BLUE, BLUE), (effects < 0, RED, "white")):
        model, row = np.nonzero(chosen)
        style: dict[str, Any] = {"edgecolors": edge, "facecolors": face, "linewidths": min(1.2, widest / 8)}
        ax.scatter(positions[model], row, areas[chosen], rasterized=len(row) > 300, **style)


def _draw_bars(ax: Axes, effects: Floats, form: str) -> None:
    low, high = min(effects.min(), 0), max(effects.max(), 0)
    width, height = canvas.size_in_points(ax)
    stretch = max(1 - _BARS_START - _FIGURE_WIDTH / width, 0.05) / (high - low or 1)
    zero, rows = _BARS_START - low * stretch, range(len(effects))
    thickness = min(7, 0.55 * height / len(effects))
    colors = np.where(effects > 0, BLUE, RED).tolist()
    ax.hlines(rows, zero, zero + effects * stretch, colors=colors, linewidth=thickness)
    ax.vlines(zero, -0.7, len(effects) - 0.5, color=GREY, linewidth=0.6)
    style = text_style(fontsize=ax.get_yticklabels()[0].get_fontsize())
    for row, effect in enumerate(effects):
        ax.text(1, row, _effect(effect, form), ha="right", va="center", **style)


def _head_columns(ax: Axes, positions: Floats) -> None:
    n_models = len(positions)
    numbers = np.unique(np.linspace(1, n_models, n_models if n_models <= 12 else 6).astype(int))
    has_room = canvas.size_in_points(ax)[0] * _MODELS_END / len(numbers) > 40
    labels = [f"Model {number}" if has_room else str(number) for number in numbers]
    ax.xaxis.tick_top()
    ax.set_xticks(
        [*positions[numbers - 1], (_BARS_START + 1) / 2], [*labels, "Ensemble effect"], **text_style()
    )
    ax.tick_params(axis="x", length=0)


def effect_tables(fitted: FittedModel) -> list[Table]:
    """Return the leading variables' coefficients and any ratios, in their own units, with each level's."""
    outcome, encoding, names = fitted.outcome, fitted.encoding, fitted.column_names
    ranked = effects_table(fitted).query("level == '' and n_models > 0")["variable"].tolist()
    positions, rows = {name: j for j, name in enumerate(encoding.names)}, []
    for variable in (positions[name] for name in ranked[:MOST_TERMS]):
        columns = np.flatnonzero(encoding.owners == variable)
        coefs, against = fitted.coefs[:, columns], ""
        if levels := encoding.levels.get(variable):
            # Every level of three or more has a coefficient, and only their differences have a meaning.
            commonest = int(fitted.imputer.mean[columns].argmax()) if len(columns) > 1 else None
            against = f", against {levels[commonest or 0]}"
            if commonest is not None:
                coefs, columns = (
                    np.delete(coefs - coefs[:, [commonest]], commonest, 1),
                    np.delete(columns, commonest),
                )
        for j, own in list(zip(columns, coefs.T, strict=True))[:_MOST_LEVELS]:
            figures = [*own, *(safe_exp(own) if outcome.ratio_name else ())]
            rows.append([names[j] + against, *(figure(value, 4) for value in figures)])
    titles = ["Coefficient", *filter(None, [outcome.ratio_name.capitalize()])]
    header = [
        "Variable",
        *(f"{title}, {label}" if label else title for title in titles for label in outcome.score_labels),
    ]
    caption = (
        "Each is for one unit of the variable, with the others held fixed. They are shrunk, shared among "
        "correlated variables and chosen on the same data, so they describe the predictions, and have no "
        "confidence intervals."
    )
    if isinstance(fitted.ensemble, AdditiveEnsemble):
        caption += " For a curve, they are those of the nearest straight line."
    if len(ranked) > MOST_TERMS:
        caption += f" The variables table holds the other {count(len(ranked) - MOST_TERMS, 'variable')}."
    return [Table(header, rows, caption)] if rows else []


def _effect(value: float, form: str = "+.3f") -> str:
    return format(value, form).replace("-", "\N{MINUS SIGN}")


def _model_errors(fitted: FittedModel, sample: Sample | None, assessment: Assessment | None) -> Table:
    """Return the size and errors of each model, beneath the ensemble's."""
    weights, shown = fitted.ensemble.weights, slice(_MOST_MODELS + 1)
    columns = {
        "": ["Ensemble", *(f"Model {g + 1}" for g in range(len(weights)))],
        "Variables": [f"{n:,}" for n in (len(fitted.used_variables), *fitted.variable_use.sum(axis=1))],
        "Weight": ["", *(f"{weight:.2f}" for weight in weights)],
    }
    caption = []
    if sample is not None:
        response, scores = sample.response, fitted.model_scores(sample.X)
        scores = np.concatenate([[fitted.ensemble.averaged(scores)], scores])
        errors = response.loss.errors(scores) @ response.shares
        columns["Training error"] = [figure(error) for error in errors]
        caption.append(f"Errors are the {fitted.outcome.error_name}. Training errors flatter the fit.")
    if assessment is not None and (singles := assessment.model_errors) is not None:
        columns["Held-out error"] = [figure(e) for e in (assessment.error, *singles)]
        caption.append(
            "A model's held-out error is that of the model in its place when the ensemble is refitted."
        )
    if len(caption) == 2 and sample is not None and sample.response.events is not None:
        caption.append(
            "This error grows with the number of rows scored together, so compare within a column."
        )
    if len(weights) > _MOST_MODELS:
        caption.append(f"These are the first {_MOST_MODELS} of {len(weights):,} models.")
    return Table(list(columns), list(zip(*columns.values(), strict=True))[shown], " ".join(caption))


def _equations(fitted: FittedModel, target: str) -> list[Block]:
    """Return the equation of the ensemble, and of each model. One is printed whole or not at all."""
    models, sides = fitted.ensemble.models, present(fitted.outcome).score_names(target)
    is_level = ~fitted.encoding.is_numeric[models.columns]
    names = np.array(fitted.column_names, dtype=object)[models.columns]
    names[is_level] = "[" + names[is_level] + "]"

    def whole(title: str, side: str, intercept: float, coefs: Floats) -> Block:
        if (n_terms := np.count_nonzero(coefs)) > _MOST_TERMS:
            holder = "variables table" if title == "Ensemble" else "model file"
            return f"{title}: the {n_terms:,} terms of {side} are too many to print. See the {holder}."
        return equation(fitted, title, side, intercept, coefs, models.columns, names.tolist())

    guide = (
        "The equations are in the units of their terms, with the largest effects first. They give the "
        "predictions for complete rows like those of training. For rows with gaps or extreme values, "
        "predict from the model file."
    )
    if is_level.any():
        guide += " A term in brackets is 1 for that level, and otherwise 0."
    guide = f"{guide} {present(fitted.outcome).parameters(target)}".strip()
    average = fitted.ensemble.average()
    ensemble = [
        whole("Ensemble", *parts)
        for parts in zip(sides, average.intercepts[0], average.coefs[0], strict=True)
    ]
    if np.allclose(models.coefs, models.coefs[0], rtol=1e-5, atol=0):
        return [guide + " The models are all the same." * (len(models) > 1), *ensemble]
    if len(sides) > 1:
        return [f"{guide} That also holds the single models.", *ensemble]
    singles = enumerate(zip(models.intercepts[:, 0], models.coefs[:_MOST_MODELS, 0], strict=False), start=1)
    return [guide, *ensemble, *(whole(f"Model {g}", sides[0], *single) for g, single in singles)]


def equation(
    fitted: FittedModel,
    title: str,
    side: str,
    intercept: float,
    coefs: Floats,
    columns: Ints,
    names: list[str],
) -> Equation:
    """Return the equation of terms that are made of these columns, those with the largest effects first."""
    means, scales = fitted.imputer.mean[columns], fitted.imputer.scale[columns]
    effects = np.abs(coefs) * scales
    order = np.lexsort((columns, -np.bincount(columns, effects)[columns]))
    order = order[coefs[order] != 0]
    values = np.r_[intercept, coefs[order]]
    digits = _enough_digits(values, np.r_[1, (np.abs(means) + 3 * scales)[order]], effects.max(initial=0))
    first, *rest = (_signed(value, digits) for value in values)
    offset = [("+ 1", f"log({fitted.roles['exposure']})")] if "exposure" in fitted.roles else []
    return Equation(
        title,
        side,
        [(first.removeprefix("+ "), ""), *zip(rest, (names[j] for j in order), strict=True), *offset],
    )


def _enough_digits(values: Floats, term_sizes: Floats, largest_effect: float) -> int:
    """Return the fewest digits at which rounding moves a prediction by a negligible part of an effect.

    A variable that lies far from 0 needs many, since the intercept cancels most of its term.
    """
    for digits in range(_FEWEST_DIGITS, _EXACT_DIGITS):
        rounded = np.array([float(f"{value:.{digits}g}") for value in values])
        if np.abs(rounded - values) @ term_sizes <= _NEGLIGIBLE * (largest_effect or abs(values[0])):
            return digits
    return _EXACT_DIGITS


def _signed(value: float, digits: int) -> str:
    return ("\N{MINUS SIGN} " if value < 0 else "+ ") + figure(abs(value), digits)


def _members(model: EnsembleEstimator) -> Table:
    members = pd.DataFrame(model.members_).sort_values("weight", ascending=False, kind="stable")
    columns = {
        "Method": members["method"].str.capitalize(),
        "Variables as": members["views"],
        "Weight": map(percent, members["weight"]),
        "Error": map(figure, members["mean_error"]),
        "Standard error": [figure(spread, 2) for spread in members["standard_error"]],
    }
    caption = (
        f"A member's weight falls as its cross-validated {fitted_model(model).outcome.error_name} rises. "
        "These errors also chose each member's settings, and so tend to understate the error on new rows."
    )
    return Table.of(columns, caption, text_columns=(0, 1))


def _leading_table(
    fitted: FittedModel,
    leading: Ints,
    columns: list[tuple[str, list[str]]],
    caption: str,
    most: int,
    text: tuple[int, ...],
) -> list[Block]:
    """Return the first rows of columns that have a cell for each of the leading terms."""
    header, cells = zip(
        ("Variable", np.array(fitted.column_names, dtype=object)[leading].tolist()), *columns, strict=True
    )
    if len(leading) > most:
        caption += f" The variables table holds the other {count(len(leading) - most, 'term')}."
    return [Table(header, list(zip(*cells, strict=True))[:most], caption, text)] if len(leading) else []


def _curve_table(fitted: FittedModel, leading: Ints, target: str) -> list[Block]:
    effects, shapes, columns = fitted.averaged_effects[:, leading], curve_shapes(fitted)[:, leading], []
    for k, label in enumerate(fitted.outcome.score_labels):
        columns += [(label or "Effect", list(map(_effect, effects[k]))), ("Shape", list(shapes[k]))]
    unit = present(fitted.outcome).effect_unit(target).removesuffix(",")
    caption = (
        "The model adds up one curve for each variable. An effect is the standard deviation, over the "
        f"training rows, of what a curve adds to {unit}. Its sign is that of the overall slope. Correlated "
        "variables share an effect, so none should be read as a cause."
    )
    return _leading_table(
        fitted, leading, columns, caption, _MOST_CURVE_ROWS, tuple(range(0, len(columns) + 1, 2))
    )


def _curves(fitted: FittedModel, leading: Ints, target: str) -> list[Block]:
    """Return the curves of the leading numeric variables, two to a line. Wavelengths have the profile."""
    models, names = additive_ensemble(fitted).models, fitted.column_names
    spectrum = models.columns[models.views.spectrum]
    curved = models.columns[models.views.owners[len(models.columns) :]]
    is_drawn = np.isin(leading, curved) & ~np.isin(leading, spectrum)
    (knots, heights), labels = curves(fitted), fitted.outcome.score_labels
    shown = leading[is_drawn][:_MOST_CURVES]
    places = np.searchsorted(models.columns, shown)
    axis = "Change in " + (
        present(fitted.outcome).score_names(target)[0] if len(labels) == 1 else "a class's score"
    )
    draw = partial(_draw_curve, labels=labels, axis=axis, extent=heights[..., places])
    plots = [
        Plot(f"The effect of {names[j]}", "", partial(draw, names[j], knots[:, at], heights[..., at]))
        for j, at in zip(shown, places, strict=True)
    ]
    blocks: list[Block] = [plots[first : first + 2] for first in range(0, len(plots), 2)]
    if plots:
        blocks.append(
            "Each curve is counted from the middle of its variable, with the others held fixed. Ticks mark "
            "quantiles of the training rows, so a curve is least sure where they are far apart. The "
            "curves are shrunk towards flat, and have no confidence bands."
        )
    if len(spectrum):
        blocks.append(
            f"The {len(spectrum):,} columns from {names[spectrum[0]]} to {names[spectrum[-1]]} were taken "
            "for a spectrum. A wavelength's effect is that of changing it alone, with the spectrum's level "
            "and spread held fixed. The profile shows them all."
        )
    return blocks


def _draw_curve(
    name: str, values: Floats, heights: Floats, *, labels: list[str], axis: str, extent: Floats
) -> Axes:
    ax = canvas.canvas(None, HALF_WIDTH, 1.6, left=0.8, top=0.3 if len(labels) > 1 else 0.15)
    ax.axhline(0, color=GREY, linewidth=0.6)
    keys = {
        canvas.short(label, 12): ax.plot(values, line, color=color, linestyle=pattern, linewidth=1.6)[0]
        for label, line, (color, pattern) in zip(labels, heights, cycle(canvas.LINE_STYLES))
    }
    ax.plot(values, np.full(len(values), 0.03), "|", color=GREY, transform=ax.get_xaxis_transform())
    # One scale for all the curves, so that a small effect looks small.
    margin = 0.1 * (np.ptp(extent) or 1)
    ax.set_ylim(extent.min() - margin, extent.max() + margin)
    if len(labels) > 1:
        canvas.legend(ax, keys)
    canvas.label_axes(ax, canvas.short(name), canvas.short(axis, 28))
    return ax
