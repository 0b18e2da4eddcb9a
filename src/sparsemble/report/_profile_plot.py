"""Results along the axis of ordered columns, such as the wavelengths of a spectrum."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sparsemble._design.spectra import axis_of, wavelength_order
from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._estimator.fitted import over_scores
from sparsemble._text import enumerate_names
from sparsemble._typing import Floats, Ints
from sparsemble.evaluation._refit import check_type
from sparsemble.exceptions import SettingError
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import BLUE, CUT_OFF, GREY, PALE, RED
from sparsemble.report._page import Block, Plot
from sparsemble.selection._frequencies import FrequencySelector

_FEWEST_COLUMNS, _MOST_BANDS = 20, 6
_NEIGHBOUR_CORRELATION = 0.9


def _is_ordered(model: TableEstimator) -> bool:
    """Return whether the columns look like points on an axis: by their names, or by being smooth."""
    if fitted_model(model).spectrum is not None:
        return True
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
    encoding = fitted_model(model).encoding.inputs
    numeric = np.flatnonzero(encoding.is_numeric)
    names = np.array(encoding.names, dtype=object)[encoding.owners[numeric]]
    order = wavelength_order(names.tolist())
    places, positions, text = axis_of(names[order].tolist())
    steps = np.diff(positions)
    if 2 * len(places) > len(numeric) and ((steps > 0).all() or (steps < 0).all()):
        return numeric[order[places]], positions, text or "Position"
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
    fitted = fitted_model(estimator)
    means, names = fitted.imputer.mean.copy(), np.array(fitted.encoding.column_names)[columns]
    if fitted.spectrum is not None:
        means[fitted.spectrum.columns] = fitted.spectrum.mean
    for band in estimator.bands().head(_MOST_BANDS).itertuples():
        if len(ends := x[np.isin(names, [band.first, band.last])]):
            entries["Bands"] = ax.axvspan(ends.min(), ends.max(), color=PALE, zorder=-1)
    means = means[columns]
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
    x = places[fitted_model(model).encoding.inputs.owners].astype(np.float64)
    columns = np.argsort(x, kind="stable")
    columns = columns[np.isfinite(x[columns])]
    return columns, x[columns], "Position"


def _draw_frequencies(ax: Axes, selector: FrequencySelector, variables: Ints, x: Floats) -> dict[str, Artist]:
    frequencies, selected = selector.selection_frequencies_[variables], selector._selected()[variables]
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


def describe_bands(model: TableEstimator) -> list[str]:
    """Return the leading bands, if the table holds a spectrum."""
    if (bands := model.bands().head(_MOST_BANDS)).empty:
        return []
    if isinstance(model, FrequencySelector):
        form, meaning = ".2f", "the number of its channels that are expected to matter"
    else:
        form, meaning = ".0%", "its share of the effects"
    listed = [f"{one.first} to {one.last} ({one.weight:{form}})" for one in bands.itertuples()]
    return [f"The leading bands, each with {meaning}: {enumerate_names(listed, _MOST_BANDS)}."]
