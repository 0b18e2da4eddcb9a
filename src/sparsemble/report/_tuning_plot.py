"""The cross-validated error over the settings that a tuned ensemble tried."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from numpy.typing import NDArray

from sparsemble._typing import Floats, Ints
from sparsemble.exceptions import SettingError
from sparsemble.linear_model._base import EnsembleEstimator
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import BLUE, RED, text_style
from sparsemble.report._effects import check_ensemble

# How far above the lowest error each shade reaches. Steps can be read off a page, as a gradient cannot.
_SHADES = {0.02: "#08306b", 0.05: "#1764ab", 0.1: "#4a98c9", 0.25: "#94c4df", 1: "#d0e1f2", np.inf: "#eff3f8"}
_CHOSEN: dict[str, Any] = {"marker": "o", "markersize": 7, "markerfacecolor": RED, "markeredgecolor": "white"}
_LOWEST = _CHOSEN | {"marker": "D", "markersize": 4, "markerfacecolor": "white", "markeredgecolor": "black"}
_SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])

Settings = Mapping[str, NDArray[Any]]


def varied_settings(estimator: EnsembleEstimator) -> Settings:
    """Return each grid point's value of the settings for which several were tried, the least varied first."""
    results = getattr(estimator, "cv_results_", {})
    tried = {name.removeprefix("param_"): np.asarray(results[name]) for name in results if "param_" in name}
    n_values = {name: len(np.unique(values)) for name, values in tried.items()}
    return {name: tried[name] for name in sorted(tried, key=n_values.__getitem__) if n_values[name] > 1}


@canvas.plain_text
def plot_tuning(estimator: EnsembleEstimator, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated error of each combination of settings, and mark the chosen one.

    One tuned setting gives a curve with its standard error; several give a shaded grid.

    Parameters
    ----------
    estimator : ensemble
        A fitted or loaded ensemble that has `cv_results_`.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    if not hasattr(check_ensemble(estimator), "cv_results_"):
        raise SettingError(f"A {type(estimator).__name__} tunes nothing. Give an ensemble that ends in CV.")
    settings, errors = varied_settings(estimator), np.asarray(estimator.cv_results_["mean_error"])
    if not settings or not np.isfinite(errors).any():
        return canvas.nothing_to_show(ax, "There were no settings to choose among.")
    if len(settings) == 1:
        ax, x, y = _draw_curve(ax, settings, errors, np.asarray(estimator.cv_results_["standard_error"]))
    else:
        ax, x, y = _draw_grid(ax, settings, errors)
    entries, chosen = {}, estimator.best_index_
    for name, point, style in ("Chosen", chosen, _CHOSEN), ("Lowest", errors.argmin(), _LOWEST):
        if name == "Chosen" or errors[point] < errors[chosen]:
            (entries[name],) = ax.plot(x[point], y[point], linestyle="none", clip_on=False, zorder=3, **style)
    if len(settings) > 1:
        for excess, shade in _SHADES.items():
            entries[f"≤ +{excess:.0%}" if excess < np.inf else "More"] = canvas.key("s", shade, markersize=8)
    canvas.legend(ax, entries)
    return ax


def _draw_curve(
    ax: Axes | None, settings: Settings, errors: Floats, spreads: Floats
) -> tuple[Axes, NDArray[Any], Floats]:
    ((name, values),) = settings.items()
    ax = canvas.canvas(ax, top=0.35)
    levels, x = np.unique(values, return_inverse=True)
    points = [point for point in np.argsort(x) if np.isfinite(errors[point])]
    low, high = errors[points] - spreads[points], errors[points] + spreads[points]
    ax.fill_between(x[points], low, high, color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(x[points], errors[points], color=BLUE, linewidth=1.3)
    ax.set_xticks(*_some_ticks(levels, 10), **text_style())
    canvas.label_axes(ax, name, "Cross-validated error")
    return ax, x, errors


def _draw_grid(ax: Axes | None, settings: Settings, errors: Floats) -> tuple[Axes, Floats, NDArray[Any]]:
    """Put one setting up the side and one along the foot, in a block for each value of any others."""
    (column_name, column_values), *others, (row_name, row_values) = settings.items()
    row_levels, y = np.unique(row_values, return_inverse=True)
    column_levels, column = np.unique(column_values, return_inverse=True)
    blocks, block = np.zeros((1, 0)), np.zeros(len(errors), dtype=int)
    if others:
        blocks, block = np.unique(np.transpose([v for _, v in others]), axis=0, return_inverse=True)
    pitch = len(column_levels) * 1.12
    x = column + pitch * block

    height = np.clip(0.26 * len(row_levels), 0.8, 2.8)
    ax = canvas.canvas(ax, height=height, left=0.8, bottom=0.9 if others else 0.5, top=0.35)
    fitted = np.isfinite(errors)
    corners = np.column_stack([x, y])[fitted, np.newaxis] + _SQUARE
    excess = (errors[fitted] - errors.min()) / (errors.min() or 1)
    shades = np.array(list(_SHADES.values()))[np.searchsorted(list(_SHADES), excess)]
    squares = PolyCollection(corners, facecolors=shades, edgecolors="white", linewidths=0.4)
    squares.set_rasterized(len(shades) > 1000)
    ax.add_collection(squares)
    ax.set(
        xlim=(-0.5, pitch * (len(blocks) - 1) + len(column_levels) - 0.5), ylim=(-0.5, len(row_levels) - 0.5)
    )
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)

    ax.set_yticks(*_some_ticks(row_levels, 12), **text_style())
    widest = max(len(_value(level)) for level in column_levels)
    ticks, labels = _some_ticks(column_levels, max(1, int(70 / (widest + 1) / len(blocks))))
    ax.set_xticks(
        (pitch * np.arange(len(blocks))[:, np.newaxis] + ticks).ravel(), labels * len(blocks), **text_style()
    )
    canvas.label_axes(ax, column_name, row_name)
    if others:
        _label_blocks(ax, [name for name, _ in others], blocks, pitch, len(column_levels))
    return ax, x, y


def _label_blocks(ax: Axes, names: list[str], blocks: NDArray[Any], pitch: float, width: int) -> None:
    """Put each block's values beneath the labels of its columns."""
    ax.set_xlabel(
        f"{ax.get_xlabel()}, in a block for each {' and '.join(names)} (bold)", labelpad=20, **text_style()
    )
    for block in _some_ticks(np.arange(len(blocks)), 12)[0]:
        where = (pitch * block + (width - 1) / 2, -0.5)
        label = ", ".join(map(_value, blocks[block]))
        style = text_style(ha="center", va="top", fontweight="bold", annotation_clip=False)
        ax.annotate(label, where, (0, -18), textcoords="offset points", **style)


def _some_ticks(levels: NDArray[Any], most: int) -> tuple[Ints, list[str]]:
    positions = np.arange(0, len(levels), -(-len(levels) // most))
    return positions, [_value(level) for level in levels[positions]]


def _value(level: str | float) -> str:
    if isinstance(level, str):
        return level
    return f"{level:.0f}" if level >= 10 else f"{level:.2g}"
