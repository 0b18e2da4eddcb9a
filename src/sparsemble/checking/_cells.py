"""Rules on single cells: codes for missing values, and gross errors."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from sparsemble._text import count, enumerate_names
from sparsemble._typing import Bools, Floats
from sparsemble.checking._examined import Examined, Numbers, flags, quoted
from sparsemble.checking._finding import Finding

_RUNS = [digit * length for digit in "789" for length in range(2, 10)]
_NINES = [f"{'9' * length}{end}" for length in range(1, 9) for end in ("7", "8", ".9", ".99", ".999")]
_MAGNITUDES = np.array([*_RUNS, *_NINES, "9", "32767", "32768", "65535", "2147483647", "2147483648"], float)
# In single precision, so that -999.9 is found in a file of either kind.
_CODES = np.concatenate([_MAGNITUDES, -_MAGNITUDES, [-1, -7, -8]]).astype(np.float32)
_FILL_VALUE = 1e20
# Below this, a positive code could well be a measurement, so it must occur twice.
_PLAIN_CODE = 777

# A gross cell is this many ranges of the rest of its column beyond them.
_GROSS_RANGES = 3
_LEAST_DISTINCT = 8
_MANY_COLUMNS = 200
# The range of a normal sample, in interquartile ranges, stays below this up to thousands of rows.
_NORMAL_RANGE = 5


def missing_codes(table: Examined) -> Iterator[Finding]:
    """Find values such as -999 that stand apart from the rest of their column."""
    places: dict[str, list[tuple[str, Bools]]] = defaultdict(list)
    for numbers in table.measured:
        for value, columns in _coded_columns(numbers).items():
            typed = f"{value:.10g}" if value % 1 == 0 and abs(value) < 1e10 else f"{value:.7g}"
            places[typed] += [(numbers.names[j], numbers.values[j] == value) for j in columns]
    for code, found in places.items():
        names, cells = [name for name, _ in found], np.array([rows for _, rows in found])
        yield Finding(
            rule="missing code",
            problem=f"{code} stands apart from the other values of {quoted(names)}, in "
            f"{count(int(cells.sum()), 'cell')}, and looks like a code for a missing value. Taken as a "
            "number, it can hide a real effect or make a false one.",
            remedy=f"If it is one, replace it by NaN, or read the file with na=[{code!r}].",
            command_remedy=f"If it is one, add {flags('--na', [code])}.",
            columns=tuple(names),
            rows=table.labels(np.flatnonzero(cells.any(axis=0))),
        )


def gross_cells(table: Examined) -> Iterator[Finding]:
    """Find cells that lie far beyond all the rest of their column, and are not codes."""
    cells = [
        (numbers.names[j], row, numbers.values[j, row])
        for numbers in table.measured
        for j, row in _gross_places(numbers)
    ]
    if cells:
        shown = [f"{value:.7g} in {table.name_rows([row])} of {name!r}" for name, row, value in cells[:100]]
        yield Finding(
            rule="gross cell",
            problem=f"Far beyond the rest of the column: {enumerate_names(shown + [''] * len(cells[100:]))}. "
            "One wrong cell can hide a variable's effect, or decide it.",
            remedy="Correct it, replace it by NaN, or fit with robust=True.",
            command_remedy=f"Correct it, make it a gap as by --na {cells[0][2]:.15g}, or fit with --robust.",
            columns=tuple(dict.fromkeys(name for name, _, _ in cells)),
            rows=table.labels(sorted({row for _, row, _ in cells})),
        )


def _is_code(values: Floats) -> Bools:
    return np.isin(np.clip(values, -_FILL_VALUE, _FILL_VALUE).astype(np.float32), _CODES) | (
        np.abs(values) >= _FILL_VALUE
    )


def _coded_columns(numbers: Numbers) -> dict[float, list[int]]:
    """Return the columns in which each code stands apart."""
    least, most = numbers.ranked(0), numbers.ranked(numbers.counts - 1)
    found = defaultdict(list)
    for j in np.flatnonzero((_is_code(least) | _is_code(most)) & (numbers.n_distinct > 2)).tolist():
        for code in _codes_apart(numbers.observed(j)):
            found[code].append(j)
    # Among thousands of sparse counts some end at 9 by chance, and then more end at 6 or 10.
    return {
        code: columns
        for code, columns in found.items()
        if not 0 < code < _PLAIN_CODE
        or len(columns) > np.count_nonzero((np.abs(most - code) <= 0.35 * code) & ~_is_code(most)) / 4
    }


def _codes_apart(ordered: Floats) -> list[float]:
    distinct, repeats = np.unique(ordered, return_counts=True)
    is_code = _is_code(distinct)
    rest = distinct[~is_code]
    if len(rest) < 2:
        return []
    beyond, width = np.maximum(rest[0] - distinct, distinct - rest[-1]), rest[-1] - rest[0]
    # A skewed column reaches far upwards by itself.
    is_far = (beyond > 2 * width) & ((repeats > 1) | (np.abs(distinct) >= _PLAIN_CODE) | (distinct < -1))
    is_far |= (beyond > width / 4) & (repeats > 1) & (np.abs(distinct) > 90) & (len(rest) >= _LEAST_DISTINCT)
    # A column that is never negative otherwise needs no distance. But -1, 0, 1 and 2 make a fair scale.
    is_lone_sign = (rest[0] >= 0) & (distinct < 0) & ((distinct < -1) | (len(rest) >= _LEAST_DISTINCT))
    is_lone_sign &= (distinct < -1) | (repeats > 1) & ((rest[0] > 0) | (rest % 1 != 0).any())
    return distinct[is_code & (is_far | is_lone_sign)].tolist()


def _gross_places(numbers: Numbers) -> Iterator[tuple[int, int]]:
    """Return the column and row of cells far beyond the rest, if they are among the outer twentieth."""
    counts, coded = numbers.counts, _coded_columns(numbers)
    outer = np.maximum(counts // 20, np.minimum(counts // 8, 3))
    low, high = numbers.ranked(outer), numbers.ranked(counts - 1 - outer)
    reach = np.maximum(low - numbers.ranked(0), numbers.ranked(counts - 1) - high)
    judged = np.flatnonzero((numbers.n_distinct >= _LEAST_DISTINCT) & (high > low))
    reaches = reach[judged] / (high - low)[judged]
    # Among many columns, and among those whose tails are long by nature, some will reach far by chance.
    ranges = max(_GROSS_RANGES, 1.5 * np.log10(len(judged) + 1))
    if len(judged) >= _MANY_COLUMNS:
        ranges *= np.clip(np.quantile(reaches, 0.98), 1, 3)
    for j in judged[reaches > ranges].tolist():
        values = numbers.observed(j)
        values = values[~np.isin(values, [code for code, columns in coded.items() if j in columns])]
        if len(values) > 2 * outer[j]:
            gross = [*_beyond(values, outer[j], ranges), *-_beyond(-values[::-1], outer[j], ranges)]
            yield from ((j, row) for row in np.flatnonzero(np.isin(numbers.values[j], gross)).tolist())


def _beyond(ordered: Floats, outer: int, ranges: float) -> Floats:
    """Return those of the `outer` largest values that a wide empty stretch parts from the rest."""
    quartiles = ordered[[len(ordered) // 4, -1 - len(ordered) // 4]]
    if (spread := quartiles[1] - quartiles[0]) > 0:
        for first in range(len(ordered) - outer, len(ordered)):
            width = ordered[first - 1] - ordered[outer]
            # The longer the tail is already, the less a further leap says.
            tail = max(2 * (ordered[first - 1] - ordered[len(ordered) // 2]) / (_NORMAL_RANGE * spread), 1)
            if ordered[first] - ordered[first - 1] > ranges * width * tail**2:
                return ordered[first:]
    return ordered[:0]
