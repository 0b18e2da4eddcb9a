"""The errors of several methods, over the resamples and against the variables that they use."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullLocator

from sparsemble._methods import BASELINE
from sparsemble._typing import Floats
from sparsemble.evaluation import Comparison
from sparsemble.evaluation._compare import outcome_of
from sparsemble.exceptions import SettingError
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import BLUE, CUT_OFF, INK, PALE, SKY
from sparsemble.report._point_labels import label_points


def check_comparison(comparison: Any) -> Comparison:
    """Return a result of `compare`."""
    if not isinstance(comparison, Comparison):
        raise SettingError(
            f"comparison is a {type(comparison).__name__}; give what sparsemble.compare returns."
        )
    return comparison


@canvas.plain_text
def plot_comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw each method's error on every fold and over all of them, the best method first.

    Parameters
    ----------
    comparison : Comparison
        What `compare` returned.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    table = check_comparison(comparison).table.dropna(subset="error")
    folds = comparison.errors[table["method"]].to_numpy()
    ax = canvas.named_rows(ax, table["method"].tolist(), row_height=0.27)
    rows = np.arange(len(table))
    ax.grid(axis="y", color=PALE, linewidth=0.6)
    # A fold has the same height within every row.
    offsets = np.linspace(-0.22, 0.22, len(folds) + 2)[1:-1, np.newaxis]
    canvas.dots(ax, folds.ravel(), (rows + offsets).ravel(), SKY)
    entries = {
        "One fold": canvas.key("o", SKY, markersize=4),
        "All folds": ax.plot(table["error"], rows, "|", color=INK, markersize=13, markeredgewidth=2)[0],
        f"Predicting {outcome_of(comparison).baseline_name}": ax.axvline(
            _baseline_error(comparison), **CUT_OFF
        ),
    }
    canvas.legend(ax, entries)
    scale = _fit_scale(ax, "x", folds)
    canvas.label_axes(ax, f"Held-out {outcome_of(comparison).error_name}{scale}")
    return ax


@canvas.plain_text
def plot_tradeoff(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw each method's error against the mean number of variables that it uses.

    The mean, and estimators that are not sparsemble's own and so report no variables, are left out.

    Parameters
    ----------
    comparison : Comparison
        What `compare` returned.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    table = check_comparison(comparison).table.dropna(subset=["error", "variables"])
    table = table[table["method"] != BASELINE]
    if table.empty:
        return canvas.nothing_to_show(ax, "No method reports the variables that it uses.")
    labels, x, y = table["method"].map(canvas.short), table["variables"].to_numpy(), table["error"].to_numpy()
    ax = canvas.canvas(ax, height=3, left=0.8)
    ax.margins(0.1)
    ax.plot(x, y, "o", color=BLUE, markeredgecolor="white", markersize=7, zorder=3)
    scales = _fit_scale(ax, "x", x), _fit_scale(ax, "y", y)
    error = f"Held-out {outcome_of(comparison).error_name}"
    canvas.label_axes(ax, f"Variables used{scales[0]}", error + scales[1])
    label_points(ax, labels.tolist(), np.column_stack([x, y]))
    return ax


def _baseline_error(comparison: Comparison) -> float:
    return float(comparison.table.set_index("method").loc[BASELINE, "error"])


def _fit_scale(ax: Axes, which: str, values: Floats) -> str:
    """Make an axis logarithmic if its values span a wide range, and return what its label must add."""
    low, high = values.min(), values.max()
    if low <= 0 or high < 5 * low:
        return ""
    ax.set(**{f"{which}scale": "log"})
    axis: Axis = getattr(ax, f"{which}axis")
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")
    return " (log scale)"
