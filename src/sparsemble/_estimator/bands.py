"""A model's channels, gathered into bands. Neighbours say the same, so one alone means little."""

import numpy as np
import pandas as pd

from sparsemble._design.spectra import Spectrum
from sparsemble._typing import Floats

# A band ends where the smoothed weights fall below this share of its own peak.
_EDGE = 0.1
_LEAST_SHARE, _MOST_BANDS = 0.02, 20


def bands_table(spectrum: Spectrum, names: list[str], weights: Floats) -> pd.DataFrame:
    """Return stretches about each peak of the channels' weights, the heaviest first.

    The columns are `first`, `last`, the `peak` channel, the number of `channels`, and their summed `weight`.
    """
    half = max(round(spectrum.peak_width), 1)
    smooth = np.convolve(weights, np.bartlett(2 * half + 3)[1:-1])[half:-half]
    is_free = smooth > 0
    rows: list[tuple[object, ...]] = []
    while is_free.any() and len(rows) < _MOST_BANDS:
        first = last = top = int(np.argmax(smooth * is_free))
        while (
            first and is_free[first - 1] and _EDGE * smooth[top] < smooth[first - 1] <= smooth[first] * 1.05
        ):
            first -= 1
        while (
            last + 1 < len(smooth)
            and is_free[last + 1]
            and _EDGE * smooth[top] < smooth[last + 1] <= smooth[last] * 1.05
        ):
            last += 1
        is_free[first : last + 1], own = False, weights[first : last + 1]
        if own.sum() > _LEAST_SHARE * weights.sum():
            ends = (names[spectrum.columns[j]] for j in (first, last, first + int(own.argmax())))
            rows.append((*ends, len(own), float(own.sum())))
    table = pd.DataFrame(rows, columns=["first", "last", "peak", "channels", "weight"])
    return table.sort_values("weight", ascending=False, kind="stable", ignore_index=True)
