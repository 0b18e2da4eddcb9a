"""Which rows are unlike those of training: in words, and as a plot of Q against T²."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._estimator.fitted import FittedModel
from sparsemble._typing import Floats, TableLike
from sparsemble.evaluation._refit import check_type
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import CUT_OFF, HALF_WIDTH, RED
from sparsemble.report._page import Plot, Section

_MOST_NAMED, _LEAST_SHOWN = 5, 1e-3


@canvas.plain_text
def plot_unusual(estimator: TableEstimator, X: TableLike, *, ax: Axes | None = None) -> Axes:
    """Draw each row's Q against its Hotelling's T², as multiples of the limits of `is_unusual`.

    Parameters
    ----------
    estimator : estimator
        A fitted or loaded panel, ensemble or selector.
    X : array-like or DataFrame of shape (n_samples, n_features)
        The rows to judge. The furthest of those beyond a limit are named by a frame's index.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    fitted = fitted_model(check_type("estimator", estimator, TableEstimator, "one of sparsemble's own"))
    return _draw(fitted.distances(X), getattr(X, "index", None), ax)


def _draw(distances: Floats, labels: pd.Index | None, ax: Axes | None = None) -> Axes:
    ax, points = (
        canvas.canvas(ax, HALF_WIDTH, HALF_WIDTH - 1, left=0.8, top=0.3),
        np.log10(distances.clip(_LEAST_SHOWN))[:, ::-1],
    )
    is_unusual = (points > 0).any(axis=1)
    canvas.dots(ax, points[~is_unusual, 0], points[~is_unusual, 1])
    canvas.dots(ax, points[is_unusual, 0], points[is_unusual, 1], RED)
    ax.axhline(0, **CUT_OFF)
    ax.axvline(0, **CUT_OFF)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(lambda power, _: f"{10**power:.2g}")
    furthest = np.argsort(-points.max(axis=1), kind="stable")[: min(is_unusual.sum(), _MOST_NAMED)]
    names = furthest + 1 if labels is None else labels[furthest]
    canvas.label_points(ax, [canvas.short(name, 16) for name in names], points[furthest])
    canvas.label_axes(ax, "T² over its limit", "Q over its limit")
    return ax


def unusual_section(fitted: FittedModel, X: TableLike | None) -> Section:
    """Return the plot for a page, if there are rows and the model can judge them."""
    if X is None or fitted.usual is None:
        return Section("", [])
    distances = fitted.distances(X)
    caption = (
        "T² is a row's distance within the principal components of the training rows, and Q its distance "
        f"from them. Beyond a dashed line a row is unusual: here {(distances > 1).any(axis=1).sum():,} of "
        f"{len(distances):,}. About 1 in 20 or fewer are, of rows from the training source."
    )
    return Section(
        "Unusual samples",
        [[Plot("Q against T²", caption, partial(_draw, distances, getattr(X, "index", None)))]],
    )
