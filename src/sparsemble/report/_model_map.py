"""The map of variables against models: who uses what, with sign and size."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.fitted import over_scores
from sparsemble._settings import check_integer
from sparsemble._text import count
from sparsemble._typing import Floats
from sparsemble.exceptions import SettingError
from sparsemble.linear_model._base import EnsembleEstimator
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import BLUE, GREY, PALE, RED, text_style

# Where the models' columns end and the ensemble's bars start, as shares of the width.
_MODELS_END, _BARS_START = 0.58, 0.64
# The points kept at the right for each bar's figure.
_FIGURE_WIDTH = 42


def check_ensemble(estimator: Any) -> EnsembleEstimator:
    """Return an estimator that is a fitted ensemble."""
    if not isinstance(estimator, EnsembleEstimator):
        raise SettingError(f"estimator is a {type(estimator).__name__}; give one of sparsemble's ensembles.")
    check_is_fitted(estimator)
    return estimator


@canvas.plain_text
def plot_model_map(estimator: Any, *, max_variables: int = 25, ax: Axes | None = None) -> Axes:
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
        ax.text(1, row, format(effect, form).replace("-", "\N{MINUS SIGN}"), ha="right", va="center", **style)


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
