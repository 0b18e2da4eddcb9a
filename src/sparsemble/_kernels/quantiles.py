"""Where each cell lies among the knots of its column."""

from sparsemble._kernels.jit import kernel
from sparsemble._typing import Floats

# So many columns' knots stay in the processor's cache while the rows pass.
_BLOCK = 256


@kernel
def add_ramps(X: Floats, middles: Floats, slopes: Floats, totals: Floats) -> None:
    """Add to `totals` a ramp from -1/2 to 1/2 for each row of `middles`. A gap stays a gap."""
    for first in range(0, X.shape[1], _BLOCK):
        last = first + _BLOCK
        for i in range(len(X)):
            row, total = X[i, first:last], totals[i, first:last]
            for k in range(len(middles)):
                middle, slope = middles[k, first:last], slopes[k, first:last]
                for j in range(len(row)):
                    height = (row[j] - middle[j]) * slope[j]
                    height = 0.5 if height > 0.5 else height
                    total[j] += -0.5 if height < -0.5 else height
