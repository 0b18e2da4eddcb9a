"""The parts of a blend's report: the leading variables, the curve of each, and the members."""

from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sparsemble._design.additive import AdditiveEnsemble
from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.fitted import FittedModel, over_scores
from sparsemble._estimator.summary import additive_ensemble, curve_shapes, curves
from sparsemble._text import count, figure, percent
from sparsemble._typing import Floats, Ints
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import BLUE, GREY, HALF_WIDTH, INK, RED, SKY
from sparsemble.report._page import Block, Plot, Section, Table
from sparsemble.report._presenters import present

_MOST_ROWS, _MOST_CURVES = 15, 6
# Lines differ in pattern too, for a page printed in grey.
_LOOKS = ((BLUE, "-"), (RED, "--"), (GREY, "-."), (SKY, ":"), (INK, "-"))


def is_blend(model: Any) -> bool:
    """Return whether a fitted model is a sum of curves, which equations would not show well."""
    return isinstance(fitted_model(model).ensemble, AdditiveEnsemble)


def curves_section(model: Any, target: str) -> Section:
    """Return the table of the leading variables, and their curves."""
    fitted = fitted_model(model)
    sizes = np.abs(over_scores(fitted.averaged_effects))
    leading = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    blocks = (
        [_leading_table(fitted, leading, target), *_curves(fitted, leading, target)] if len(leading) else []
    )
    return Section("The leading variables and their effects", blocks)


def members_section(model: Any) -> Section:
    """Return the table of the members, heaviest first."""
    members, error = model.members_, fitted_model(model).outcome.error_name
    rows = [
        (
            members["method"][m].capitalize(),
            members["views"][m],
            percent(members["weight"][m]),
            figure(members["mean_error"][m]),
            figure(members["standard_error"][m], 2),
        )
        for m in np.argsort(-members["weight"], kind="stable")
    ]
    caption = (
        f"A member's weight falls as its cross-validated {error} rises. These errors also chose each "
        "member's settings, and so tend to understate the error on new rows."
    )
    header = ("Method", "View of the table", "Weight", "Error", "Standard error")
    return Section("The members of the blend", [Table(header, rows, caption, text_columns=(0, 1))])


def _leading_table(fitted: FittedModel, leading: Ints, target: str) -> Table:
    effects, shapes, names = fitted.averaged_effects, curve_shapes(fitted), fitted.column_names
    header = ["Variable"]
    for label in fitted.outcome.score_labels:
        header += [label or "Effect", "Shape"]
    rows = []
    for j in leading[:_MOST_ROWS]:
        signed = [f"{effect:+.3f}".replace("-", "\N{MINUS SIGN}") for effect in effects[:, j]]
        rows.append([names[j], *(cell for pair in zip(signed, shapes[:, j], strict=True) for cell in pair)])
    caption = (
        "The blend adds up one curve for each variable. An effect is the standard deviation, over the "
        f"training rows, of what a curve adds to "
        f"{present(fitted.outcome).effect_unit(target).removesuffix(',')}. Its "
        "sign is that of the overall slope. Correlated variables share an effect, so none should be read as "
        "a cause."
    )
    if len(leading) > _MOST_ROWS:
        caption += f" The variables table holds the other {count(len(leading) - _MOST_ROWS, 'term')}."
    return Table(header, rows, caption, text_columns=tuple(range(0, len(header), 2)))


def _curves(fitted: FittedModel, leading: Ints, target: str) -> list[Block]:
    """Return the curves of the leading numeric variables, two to a line. Wavelengths have the profile."""
    models, encoding, names = additive_ensemble(fitted).models, fitted.encoding, fitted.column_names
    spectrum = models.columns[models.views.spectrum]
    is_drawn = ~np.isin(encoding.owners[leading], list(encoding.levels)) & ~np.isin(leading, spectrum)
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
            "the sixteenths of the training rows, so a curve is least sure where they are far apart. The "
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
        for label, line, (color, pattern) in zip(labels, heights, cycle(_LOOKS))
    }
    ax.plot(values, np.full(len(values), 0.03), "|", color=GREY, transform=ax.get_xaxis_transform())
    # One scale for all the curves, so that a small effect looks small.
    margin = 0.1 * (np.ptp(extent) or 1)
    ax.set_ylim(extent.min() - margin, extent.max() + margin)
    if len(labels) > 1:
        canvas.legend(ax, keys)
    canvas.label_axes(ax, canvas.short(name), canvas.short(axis, 28))
    return ax
