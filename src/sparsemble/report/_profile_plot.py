"""Results along the axis of ordered columns, such as the wavelengths of a spectrum."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sparsemble._design.spectra import numbered_series, wavelength_order
from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._estimator.fitted import over_scores
from sparsemble._typing import Floats, Ints
from sparsemble.evaluation._refit import check_type
from sparsemble.exceptions import SettingError
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import BLUE, CUT_OFF, GREY, RED
from sparsemble.report._page import Block, Plot
from sparsemble.selection._frequencies import FrequencySelector

_FEWEST_COLUMNS = 20
_NEIGHBOUR_CORRELATION = 0.9


def _is_ordered(model: TableEstimator) -> bool:
    """Return whether the columns look like points on an axis: by their names, or by being smooth."""
    columns, positions, _ = _axis(model)
    if len(columns) < _FEWEST_COLUMNS:
        return False
    steps = np.abs(np.diff(positions))
    # Genes are numbered 1, 2, 3 as well, so only names that do more than count are a sign.
    if steps.max() < 1.5 * steps.min() and not (positions[0] <= 1 and (steps == 1).all()):
        return True
    loadings = fitted_model(model).imputer.loadings[columns]
    return bool(np.median((loadings[1:] * loadings[:-1]).sum(axis=1)) >= _NEIGHBOUR_CORRELATION)


def _axis(model: TableEstimator) -> tuple[Ints, Floats, str]:
    """Return the largest run of columns whose names differ in one number, those numbers, and a label."""
    encoding = fitted_model(model).encoding
    numeric = np.flatnonzero(encoding.is_numeric)
    names = np.array(encoding.names, dtype=object)[encoding.owners[numeric]]
    order = wavelength_order(names.tolist())
    series = numbered_series(names[order].tolist()).items()
    (before, after), numbers = max(series, key=lambda one: len(one[1]), default=(("", ""), {}))
    positions = np.array(list(numbers.values()))
    # In band-900 the dash is no sign.
    positions = np.abs(positions) if before and (positions <= 0).all() else positions
    steps = np.diff(positions)
    if 2 * len(numbers) > len(numeric) and ((steps > 0).all() or (steps < 0).all()):
        return numeric[order[list(numbers)]], positions, f"{before} {after}".strip(" _.-") or "Position"
    return numeric, (numeric + 1).astype(np.float64), "Column"


@canvas.plain_text
def plot_profile(
    estimator: TableEstimator, *, positions: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Draw selection frequencies, or else standardised effects, along ordered columns.

    The columns' means are traced behind, with no scale: for spectra, the mean spectrum.

    Parameters
    ----------
    estimator : selector or ensemble
        A fitted or loaded estimator.
    positions : array-like of shape (n_features,), default=None
        The place of each variable on the axis; NaN leaves one out. By default the numbers in names such as
        ``nm900``, and otherwise the order of the columns.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    check_is_fitted(check_type("estimator", estimator, TableEstimator, "one of sparsemble's own"))
    columns, x, label = _axis(estimator) if positions is None else _given_axis(estimator, positions)
    if not len(columns):
        return canvas.nothing_to_show(ax, "No numeric variable has a place on the axis.")
    ax = canvas.canvas(ax, top=0.35)
    if isinstance(estimator, FrequencySelector):
        entries = _draw_frequencies(ax, estimator, fitted_model(estimator).encoding.owners[columns], x)
    else:
        entries = _draw_effects(ax, estimator, columns, x)
    means = fitted_model(estimator).imputer.scaling.mean[columns]
    heights = 0.05 + 0.9 * (means - means.min()) / (np.ptp(means) or 1)
    style: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "alpha": 0.6, "zorder": 0}
    (entries["Column means"],) = ax.plot(x, heights, transform=ax.get_xaxis_transform(), **style)
    canvas.legend(ax, entries)
    ax.locator_params(axis="x", nbins=9)
    ax.set_xlabel(canvas.short(label), **canvas.text_style())
    return ax


def _given_axis(model: TableEstimator, positions: ArrayLike) -> tuple[Ints, Floats, str]:
    places = np.asarray(positions)
    if places.shape != (model.n_features_in_,) or places.dtype.kind not in "iuf":
        raise SettingError(f"positions must be {model.n_features_in_:,} numbers, one for each variable.")
    x = places[fitted_model(model).encoding.owners].astype(np.float64)
    columns = np.argsort(x, kind="stable")
    columns = columns[np.isfinite(x[columns])]
    return columns, x[columns], "Position"


def _draw_frequencies(ax: Axes, selector: FrequencySelector, variables: Ints, x: Floats) -> dict[str, Artist]:
    frequencies, selected = selector.selection_frequencies_[variables], selector.get_support()[variables]
    ax.plot(x, frequencies, color=BLUE, linewidth=1, rasterized=len(x) > 5000)
    canvas.dots(ax, x[selected], frequencies[selected])
    canvas.share_axis(ax.yaxis)
    ax.set_ylim(-0.03, 1.03)
    canvas.label_axes(ax, y="Selection frequency")
    threshold = ax.axhline(selector.threshold_, **CUT_OFF)
    return {"Selected": canvas.key("o", markersize=4), "Threshold": threshold}


def _draw_effects(ax: Axes, model: TableEstimator, columns: Ints, x: Floats) -> dict[str, Artist]:
    effects = over_scores(fitted_model(model).averaged_effects)[columns]
    used = np.flatnonzero(effects)
    colors = np.where(effects[used] > 0, BLUE, RED).tolist()
    ax.vlines(x[used], 0, effects[used], colors=colors, linewidth=1.3, rasterized=len(used) > 1000)
    ax.axhline(0, color=GREY, linewidth=0.6)
    canvas.label_axes(ax, y="Effect of one standard deviation")
    return {}


def profile_blocks(model: TableEstimator) -> list[Block]:
    """Return the profile for a page, if the columns look ordered."""
    if not _is_ordered(model):
        return []
    caption = (
        "The columns look ordered, as the wavelengths of a spectrum are. Neighbours carry much the same "
        "information, so read regions and not single columns. The grey trace of their means has no scale."
    )
    return [Plot("Profile", caption, partial(plot_profile, model))]
