"""Recognising a spectrum in a table, the order of its wavelengths, and the width of its peaks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsemble._design.scaling import standardise
from sparsemble._typing import Floats, Ints

_NEIGHBOUR_CORRELATION = 0.9
# Wavelengths share a unit, as a run of related descriptors does not.
_SPREAD_RATIO = 1.5
_LEAST_RUN = 10
_LEAST_COLUMNS = 20
# Linked genotypes and repeated indicators are as alike as wavelengths, but take few values.
_LEAST_VALUES = 8
# The last number of a name, other than the power in a unit such as cm-1, and the text on each side of it.
_NUMBERED = re.compile(r"(.*?)(-?\d+(?:[.,]\d+)?)(\D*(?:cm\D{1,2}1\W?)?)")
_LEAST_SERIES, _GLANCED = 5, 32
# A window that went on growing with the columns would make the work quadratic.
_WIDEST_WINDOW = 101


def numbered_series(names: Sequence[str]) -> dict[tuple[str, str], dict[int, float]]:
    """Return the number at each position of the names, under the text before and after it."""
    series: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for j, name in enumerate(names):
        if match := _NUMBERED.fullmatch(name):
            series[match[1], match[3]][j] = float(match[2].replace(",", "."))
    return series


def wavelength_order(names: Sequence[str]) -> Ints:
    """Return the positions of the names, with each series such as nm900, nm902... in numeric order."""
    order = np.arange(len(names))
    for numbers in numbered_series(names).values():
        places, values = np.array(list(numbers)), np.array(list(numbers.values()))
        if len(places) >= _LEAST_SERIES and _is_out_of_order(values, [names[j] for j in places]):
            order[places] = places[np.argsort(values, kind="stable")]
    return order


def _is_out_of_order(values: Floats, names: list[str]) -> bool:
    """Return whether numbers neither rise nor fall, and are not the overlapping ranges of a few detectors."""
    n_turns = min(np.count_nonzero(np.diff(values) > 0), np.count_nonzero(np.diff(values) < 0))
    overlap = np.count_nonzero(np.abs(np.diff(np.argsort(values, kind="stable"))) > 1) > n_turns
    are_ranges = overlap and n_turns * _LEAST_RUN < len(values) and sorted(names) not in (names, names[::-1])
    return bool(n_turns and not are_ranges)


def find_spectrum(X: Floats, weights: Floats) -> Ints:
    """Return the stretch of columns in which most are nearly the same as the next, or none.

    It runs from the first long run of such columns to the last, so that it leaves out other variables before
    and after it, and takes in noisy bands within. The rows all have some weight.
    """
    Z, scaling = standardise(X, weights=weights)
    observed = ~np.isnan(X)
    np.nan_to_num(Z, copy=False)
    pairs = np.sort([scaling.scale[:-1], scaling.scale[1:]], axis=0)
    # Each pair of neighbours is judged on the rows that have both.
    left, right = Z[:, :-1] * observed[:, 1:], Z[:, 1:] * observed[:, :-1]
    lengths = np.sqrt((weights @ left**2) * (weights @ right**2))
    correlations = weights @ (left * right) / np.where(lengths > 0, lengths, np.inf)
    links = np.flatnonzero((correlations >= _NEIGHBOUR_CORRELATION) & (pairs[1] < _SPREAD_RATIO * pairs[0]))
    n_values = 1 + np.count_nonzero(np.diff(np.sort(X[:, links], axis=0), axis=0) > 0, axis=0)
    links = links[n_values >= _LEAST_VALUES]
    starts = links[:-_LEAST_RUN][links[_LEAST_RUN:] - links[:-_LEAST_RUN] == _LEAST_RUN]
    columns = np.arange(starts[0], starts[-1] + _LEAST_RUN + 2) if len(starts) else starts
    is_spectrum = len(columns) >= _LEAST_COLUMNS and np.isin(columns, links).mean() > 0.5
    return columns if is_spectrum else columns[:0]


def bridged(X: Floats) -> Floats:
    """Return rows with a straight line across each run of gaps. An empty row becomes zeros."""
    whole, places = np.nan_to_num(X), np.arange(X.shape[1])
    for row, gaps in zip(whole, np.isnan(X), strict=True):
        if gaps.any() and not gaps.all():
            row[gaps] = np.interp(places[gaps], places[~gaps], row[~gaps])
    return whole


def axis_of(names: Sequence[str]) -> tuple[Ints, Floats, str]:
    """Return the places, numbers and text of the longest series of names that differ in one number."""
    (before, after), numbers = max(
        numbered_series(names).items(), key=lambda one: len(one[1]), default=(("", ""), {})
    )
    positions = np.array(list(numbers.values()))
    # In band-900 the dash is no sign.
    positions = np.abs(positions) if before and (positions <= 0).all() else positions
    return np.array(list(numbers), dtype=np.int64), positions, f"{before} {after}".strip(" _.-")


def peak_width(X: Floats) -> float:
    """Return the standard deviation, in channels, of a Gaussian peak as sharp as those of the mean spectrum.

    That is about where the autocorrelation of its curvature first falls to 0. It is taken between two halves
    of the rows, whose noise is independent.
    """
    means = (standardise(X[half::2])[1].mean for half in (0, 1))
    first, second = (np.convolve(mean, [2, -1, -2, -1, 2], "valid") for mean in means)
    products = np.fft.irfft(
        np.real(
            np.fft.rfft(first - first.mean(), 2 * len(first))
            * np.fft.rfft(second - second.mean(), 2 * len(first)).conj()
        )
    )
    lag = int(np.argmax(products <= 0))
    return float(lag - products[lag] / (products[lag] - products[lag - 1])) if lag else 1.0


def window_for(width: float, n_columns: int, *, is_wide: bool) -> int:
    """Return a filter's window: about a peak's width at half its height, or at its foot, but never tiny."""
    wanted = max(5 * width, 19) if is_wide else max(2.5 * width, 9)
    return max(int(min(wanted, n_columns / 4, _WIDEST_WINDOW)) | 1, 5)


def _may_hold_spectrum(X: Floats) -> bool:
    """Rule out most tables from a few rows: no stretch of their columns is mostly like its neighbours."""
    steps, spans = (np.fmax.reduce(one) - np.fmin.reduce(one) for one in (np.diff(X), X))
    narrower = np.minimum(spans[1:], spans[:-1])
    is_alike = ~(steps > 0.5 * narrower) & (narrower != 0)
    starts = np.flatnonzero(np.convolve(is_alike, np.ones(_LEAST_RUN), "valid") == _LEAST_RUN)
    return len(starts) > 0 and is_alike[starts[0] : starts[-1] + _LEAST_RUN].mean() > 0.45


@dataclass(frozen=True)
class Spectrum:
    """The columns of a spectrum in the order of their wavelengths, its mean, and its `peak_width`."""

    columns: Ints
    mean: Floats
    peak_width: float

    def __post_init__(self) -> None:
        if (
            self.columns.ndim != 1
            or self.mean.shape != self.columns.shape
            or not 0 < self.peak_width <= 2 * len(self.mean)
        ):
            raise ValueError("a spectrum should have a mean for each column, and a width")

    @classmethod
    def find(cls, X: Floats, weights: Floats, names: Sequence[str]) -> Self | None:
        """Return the spectrum among the columns, if there is one. The rows all have some weight."""
        if X.shape[1] < _LEAST_COLUMNS or len(X) < 4 or not _may_hold_spectrum(X[:: -(-len(X) // _GLANCED)]):
            return None
        order = wavelength_order(names)
        if not len(columns := order[find_spectrum(X.take(order, axis=1), weights)]):
            return None
        own = X.take(columns, axis=1)
        return cls(columns, standardise(own, weights=weights)[1].mean, peak_width(own))
