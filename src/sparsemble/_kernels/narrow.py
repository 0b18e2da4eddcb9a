"""Weighted sums of the columns of an int8 or float32 table, read as it is stored.

A cell that is NaN or the `gap_code` counts as its column's fill. The two kernels differ in memory order.
"""

from typing import Any

from sparsemble._kernels.jit import kernel
from sparsemble._typing import Floats


@kernel
def sum_by_column(columns: Any, weights: Floats, gap_code: float, fills: Floats, sums: Floats) -> None:
    """Take a columns x rows array."""
    for j in range(len(columns)):
        column, fill, total = columns[j], fills[j], 0.0
        for i in range(len(column)):
            cell = column[i] * 1.0
            total += weights[i] * (cell if (cell == cell) & (cell != gap_code) else fill)
        sums[j] = total


@kernel
def sum_by_row(rows: Any, weights: Floats, gap_code: float, fills: Floats, sums: Floats) -> None:
    """Take a rows x columns array, and `sums` of 0."""
    for i in range(len(rows)):
        row, weight = rows[i], weights[i]
        for j in range(len(row) if weight else 0):
            cell = row[j] * 1.0
            sums[j] += weight * (cell if (cell == cell) & (cell != gap_code) else fills[j])
