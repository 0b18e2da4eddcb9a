"""Rules on the values of a column: codes, zeros and gross errors, and too little to learn from."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sparsemble._design.identifiers import may_name_subjects
from sparsemble._design.scaling import is_almost_empty, is_round_off
from sparsemble._text import count, enumerate_names
from sparsemble._typing import Bools, Floats, Ints
from sparsemble.checking._table import Finding, NumericColumns, Table, flag, quoted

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
_MOST_GAPS = 5
# The range of a normal sample, in interquartile ranges, stays below this up to thousands of rows.
_NORMAL_RANGE = 5
_MOST_INDICATORS = 100
_ONLY_SILENCES = "That only silences this note."


def missing_codes(table: Table) -> Iterator[Finding]:
    """Find values such as -999 that stand apart from the rest of their column."""
    places: dict[str, list[tuple[str, Bools]]] = defaultdict(list)
    for numbers in table.measured:
        for value, columns in _coded_columns(numbers).items():
            typed = f"{value:.10g}" if value % 1 == 0 and abs(value) < 1e10 else f"{value:.7g}"
            places[typed] += [(numbers.names[j], numbers.values[j] == value) for j in columns]
    for code, found in places.items():
        names, cells = [name for name, _ in found], np.array([rows for _, rows in found])
        spelling = _gap_spelling(table, code, names)
        yield Finding(
            rule="missing code",
            problem=f"{code} stands apart from the other values of {quoted(names)}, in "
            f"{count(int(cells.sum()), 'cell')}, and looks like a code for a missing value. Taken as a "
            "number, it can hide a real effect or make a false one.",
            remedy=f"If it is one, replace it by NaN, or read the file with na=[{spelling!r}].",
            command_remedy=f"If it is one, add {flag('--na', spelling)}.",
            columns=tuple(names),
            rows=table.labels(np.flatnonzero(cells.any(axis=0))),
        )


def zeros_apart(table: Table) -> Iterator[Finding]:
    """Find predictors in which 0 stands for no measurement, as among logged intensities."""
    numbers = table.numbers
    if not (is_apart := _has_zeros_apart(numbers)).any():
        return
    names, cells = [numbers.names[j] for j in np.flatnonzero(is_apart)], numbers.values[is_apart]
    # A pattern may take in the measurements of the same kind that happen to have no zero.
    least, most = numbers.least, numbers.most
    is_alike = (least > 0) & (least < np.nanmax(cells)) & (most > cells[cells > 0].min())
    is_alike &= numbers.n_distinct >= _LEAST_DISTINCT
    columns = table.select(names, (numbers.names[j] for j in np.flatnonzero(is_alike)))
    ranks, gaps = f"{columns}=quantile", f"{columns}=0"
    low, absent = "If it means too low to detect, keep it lowest: fit with", "Only if it means not measured,"
    yield Finding(
        rule="zeros",
        problem=f"0 lies far below the other values of {quoted(names)}, in "
        f"{count(int((cells == 0).sum()), 'cell')}. Taken as a number, it swamps the differences "
        "among the measured values.",
        remedy=f"{low} transforms=[{ranks!r}]. {absent} replace it by NaN in those columns.",
        command_remedy=f"{low} {flag('--transform', ranks)}. {absent} add {flag('--na', gaps)}.",
        columns=tuple(names),
        rows=table.labels(np.flatnonzero((cells == 0).any(axis=0))),
    )


def gross_cells(table: Table) -> Iterator[Finding]:
    """Find cells that lie far beyond all the rest of their column, and that no other rule accounts for."""
    cells, gaps = [], defaultdict(list)
    has_zeros = _has_zeros_apart(table.numbers)
    for numbers in table.measured:
        for j, row in _gross_places(numbers):
            name, value, is_predictor = numbers.names[j], numbers.values[j, row], numbers is table.numbers
            if not (is_predictor and value == 0 and has_zeros[j]):
                cells.append((name, row, value))
                if is_predictor:
                    gaps[f"{value:.15g}"].append(name)
    if not cells:
        return
    shown = [f"{value:.7g} in {table.name_rows([row])} of {name!r}" for name, row, value in cells[:100]]
    flags = [flag("--na", f"{table.select(list(dict.fromkeys(gaps[text])))}={text}") for text in gaps]
    # Only what the message shows can be judged by its reader, and so made a gap.
    blank = f", make it a gap with {' '.join(flags)}," if 0 < len(flags) <= _MOST_GAPS else ""
    yield Finding(
        rule="gross cell",
        problem=f"Far beyond the rest of the column: {enumerate_names(shown + [''] * len(cells[100:]))}. "
        "One wrong cell can hide a variable's effect, or decide it.",
        remedy=f"Correct it{', replace it by NaN,' * bool(gaps)} or fit with robust=True.",
        command_remedy=f"Correct it{blank} or fit with --robust.",
        columns=tuple(dict.fromkeys(name for name, _, _ in cells)),
        rows=table.labels(sorted({row for _, row, _ in cells})),
    )


def unused_columns(table: Table) -> Iterator[Finding]:
    """Find columns that no fit will use, since they have few values or vary only by rounding error."""
    numbers = table.numbers
    counts = np.array([*numbers.counts, *((codes >= 0).sum() for codes, _ in table.factors.values())])
    if len(barred := np.flatnonzero(is_almost_empty(counts, table.n_rows) & (counts > 0))):
        names = [table.names[j] for j in barred]
        problem = (
            f"Almost empty, with at most {count(counts[barred].max(), 'value')}: {quoted(names)}. Such a "
            "column can fit its few rows by chance, so no model uses it."
        )
        yield replace(table.to_drop("almost empty", names, problem, _ONLY_SILENCES), level="note")
    spans = numbers.most - numbers.least
    narrow = np.flatnonzero((spans > 0) & (spans < 1e-5 * np.abs(numbers.most)))
    if names := [numbers.names[j] for j in narrow.tolist() if is_round_off(numbers.observed(j))]:
        problem = (
            f"Constant but for rounding error: {quoted(names)}. Scaled up, that error would swing the "
            "predictions, so no model uses it. If the differences are real, subtract the common level."
        )
        yield replace(table.to_drop("round-off", names, problem, _ONLY_SILENCES), level="note")


def separation(table: Table) -> Iterator[Finding]:
    """Find levels of a factor, or of a 0/1 column, whose effect the response leaves without a bound."""
    if (response := table.response) is None:
        return
    found = [
        (name, f"{name} = {label} ({count(len(rows), 'row')}, {lack})", rows)
        for name, label, rows in _levels(table)
        if 1 < len(rows) < table.n_rows and (lack := response.outcome.lack(response.take(rows)))
    ]
    if found:
        names = list(dict.fromkeys(name for name, _, _ in found))
        problem = (
            f"Separation in {enumerate_names([level for _, level, _ in found], 3)}. The data sets no bound "
            "on such a level's effect, so its size reflects the penalty, however few rows it rests on."
        )
        finding = table.to_drop("separation", names, problem, "Or merge the level with another.")
        yield replace(finding, rows=table.labels(np.unique(np.concatenate([rows for _, _, rows in found]))))


def _gap_spelling(table: Table, code: str, names: list[str]) -> str:
    """Return the code, which is limited to these columns if it may be a true value in another."""
    value, numbers = float(code), table.numbers
    holders = {
        part.names[j]
        for part in table.measured
        for j in np.flatnonzero(np.isclose(part.values, value, rtol=1e-7).any(axis=1))
    }
    holders |= {name for name, (_, labels) in table.factors.items() if code in map(str, labels)}
    if not -1 <= value < _PLAIN_CODE and holders <= set(names):
        return code
    return f"{table.select(names, set(numbers.names) - holders)}={code}"


def _has_zeros_apart(numbers: NumericColumns) -> Bools:
    """Return whether each column's zeros lie further below its other values than those spread."""
    has_zeros = (numbers.least == 0) & (numbers.n_distinct > _LEAST_DISTINCT)
    least = numbers.ranked(np.count_nonzero(numbers.values == 0, axis=1))
    is_apart = has_zeros & (2 * least > numbers.most)
    # Where zeros are ordinary values in most columns, as among descriptors, they are in these too.
    return is_apart if 2 * is_apart.sum() >= has_zeros.sum() else np.zeros_like(is_apart)


def _is_code(values: Floats) -> Bools:
    return np.isin(np.clip(values, -_FILL_VALUE, _FILL_VALUE).astype(np.float32), _CODES) | (
        np.abs(values) >= _FILL_VALUE
    )


def _coded_columns(numbers: NumericColumns) -> dict[float, list[int]]:
    """Return the columns in which each code stands apart."""
    least, most = numbers.least, numbers.most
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


def _gross_places(numbers: NumericColumns) -> Iterator[tuple[int, int]]:
    """Return the column and row of cells far beyond the rest, if they are among the outer twentieth."""
    counts, coded = numbers.counts, _coded_columns(numbers)
    outer = np.maximum(counts // 20, np.minimum(counts // 8, 3))
    low, high = numbers.ranked(outer), numbers.ranked(counts - 1 - outer)
    reach = np.maximum(low - numbers.least, numbers.most - high)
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


def _levels(table: Table) -> Iterator[tuple[str, object, Ints]]:
    """Return the name, label and rows of each level."""
    numbers = table.numbers
    for name, (codes, labels) in table.factors.items():
        if 2 * len(labels) <= table.n_rows and not may_name_subjects(name, codes):
            yield from ((name, label, np.flatnonzero(codes == code)) for code, label in enumerate(labels))
    indicators = np.flatnonzero((numbers.n_distinct == 2) & (numbers.most == 1))
    # Among markers by the hundred, rare ones that fall on one side are the rule and no news.
    for j in indicators.tolist() if len(indicators) <= _MOST_INDICATORS else []:
        for value in numbers.observed(j)[[0, -1]]:
            yield numbers.names[j], f"{value:g}", np.flatnonzero(numbers.values[j] == value)
