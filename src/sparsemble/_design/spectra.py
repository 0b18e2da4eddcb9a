"""Recognising a spectrum among a table's columns, and the order of its wavelengths."""

import re
from collections import defaultdict
from collections.abc import Sequence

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
_LEAST_SERIES = 5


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
