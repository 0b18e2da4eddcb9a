"""The rows that pull hardest on a fit."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from sparsemble._estimator.base import fitted_model
from sparsemble._outcomes import ByRow
from sparsemble._typing import Floats, Ints, TableLike
from sparsemble.evaluation import Assessment
from sparsemble.evaluation._influence import influence_shares, unusual_share
from sparsemble.evaluation._refit import Sample, read_sample
from sparsemble.exceptions import SettingError
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import BLUE, GREY, RED
from sparsemble.report._model_map import check_ensemble
from sparsemble.report._point_labels import label_points

_MOST_NAMED = 5


@canvas.plain_text
def plot_influence(
    estimator: Any,
    X: TableLike,
    y: Any,
    *,
    assessment: Assessment | None = None,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each training row's share of the total influence, and mark those that are unusual.

    Influence is Cook's distance, with the mean of a row's leverages in the single models.

    Parameters
    ----------
    estimator : ensemble
        A fitted or loaded ensemble.
    X : array-like or DataFrame of shape (n_samples, n_features)
        The rows that it was fitted to.
    y : array-like of shape (n_samples,)
        Their response.
    assessment : Assessment, default=None
        What `assess` returned for them. Without it, a row that steers the choice of variables can go unseen.
    sample_weight, exposure, strata : array-like of shape (n_samples,), default=None
        What `fit` was given.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    sample = training_sample(estimator, X, y, sample_weight=sample_weight, exposure=exposure, strata=strata)
    return draw_influence(influence_shares(estimator, sample, assessment), sample.row_labels, ax)


def training_sample(estimator: Any, X: TableLike, y: Any, **by_row: Unpack[ByRow]) -> Sample:
    """Return the rows that an ensemble was fitted to."""
    sample, fitted = read_sample(check_ensemble(estimator), X, y, **by_row), fitted_model(estimator)
    fitted.check_roles(sample.response)
    if not np.array_equal(fitted.outcome.labels, sample.response.outcome.labels):  # type: ignore[arg-type]
        raise SettingError("y has other labels than the model. Give the rows that it was fitted to.")
    return sample


def unusual_rows(shares: Floats) -> Ints:
    """Return the positions of the unusually influential rows, the most influential first."""
    order = np.argsort(-shares, kind="stable")
    return order[shares[order] > unusual_share(len(shares))]


def draw_influence(shares: Floats, labels: pd.Index, ax: Axes | None = None) -> Axes:
    """Draw shares of influence in table order, and name the most unusual rows."""
    ax = canvas.canvas(ax, canvas.HALF_WIDTH, canvas.HALF_WIDTH - 1, left=0.8, top=0.3)
    is_counted = labels.dtype.kind == "i" and labels.name is None
    numbers = labels.to_numpy() if is_counted else np.arange(1, len(shares) + 1)
    unusual, limit = unusual_rows(shares), unusual_share(len(shares))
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
