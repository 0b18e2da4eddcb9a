"""Held-out predictions against what was observed."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import betaincinv
from sklearn.metrics import auc, roc_curve

from sparsemble.evaluation import Assessment
from sparsemble.exceptions import SettingError
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import BLUE, GREY, HALF_WIDTH, as_typed


def plot_predictions(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw held-out predictions of a numeric response against the observations.

    Parameters
    ----------
    assessment : Assessment
        What `assess` returned for a regressor.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    _check(assessment, binary=False)
    ax = _square(ax)
    canvas.dots(ax, assessment.predictions, assessment.observed)
    ends = [*ax.get_xlim(), *ax.get_ylim()]
    _diagonal(ax, min(ends), max(ends))
    canvas.label_axes(ax, "Predicted when held out", "Observed")
    return ax


def plot_roc(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw the ROC curve of the held-out probabilities, pooled over the folds.

    Parameters
    ----------
    assessment : Assessment
        What `assess` returned for a classifier.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    _check(assessment, binary=True)
    if np.ptp(assessment.observed) == 0:
        return canvas.nothing_to_show(ax, "The held-out rows are all of one class.")
    ax = _unit_square(ax, "False positive rate", "True positive rate")
    false, true, _ = roc_curve(assessment.observed, assessment.predictions)
    ax.plot(false, true, color=BLUE, linewidth=1.6)
    ax.text(0.98, 0.04, f"Area under the curve: {auc(false, true):.2f}", ha="right", **as_typed())
    return ax


def plot_calibration(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw the observed share of the second class against its held-out probability.

    Rows are sorted by probability into 2 to 10 bins of equal size. A bar is a bin's 95% Jeffreys interval.

    Parameters
    ----------
    assessment : Assessment
        What `assess` returned for a classifier.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    _check(assessment, binary=True)
    ax = _unit_square(ax, "Predicted probability", "Observed share")
    predicted = assessment.predictions
    n_bins = int(np.clip(len(predicted) // 12, 2, 10))
    edges = np.quantile(predicted, np.arange(1, n_bins) / n_bins)
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    sizes, events = np.bincount(bins), np.bincount(bins, assessment.observed)
    centres = np.bincount(bins, predicted) / sizes
    low, high = betaincinv(events + 0.5, sizes - events + 0.5, [[0.025], [0.975]])
    ax.vlines(centres, np.where(events == 0, 0, low), np.where(events == sizes, 1, high), color=canvas.SKY)
    ax.plot(centres, events / sizes, "o-", color=BLUE, linewidth=1, markersize=4.5)
    return ax


def _check(assessment: Assessment, *, binary: bool) -> None:
    if not isinstance(assessment, Assessment):
        raise SettingError(
            f"assessment is a {type(assessment).__name__}; give what sparsemble.assess(model, X, y) returns."
        )
    if binary and assessment.classes is None:
        raise SettingError("This plot is for two classes. For a numeric response, use plot_predictions.")
    if not binary and assessment.classes is not None:
        raise SettingError("This plot is for a numeric response. Use plot_roc or plot_calibration.")


def _square(ax: Axes | None) -> Axes:
    return canvas.canvas(ax, HALF_WIDTH, HALF_WIDTH - 1, left=0.8)


def _unit_square(ax: Axes | None, x: str, y: str) -> Axes:
    ax = _square(ax)
    canvas.share_axis(ax.xaxis)
    canvas.share_axis(ax.yaxis)
    _diagonal(ax, -0.02, 1.02)
    canvas.label_axes(ax, x, y)
    return ax


def _diagonal(ax: Axes, low: float, high: float) -> None:
    ax.plot([low, high], [low, high], color=GREY, linewidth=0.8, linestyle="--", zorder=1)
    ax.set(xlim=(low, high), ylim=(low, high))
