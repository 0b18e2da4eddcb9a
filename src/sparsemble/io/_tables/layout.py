"""Finding the table in a grid: titles above it, its header, and the rows that are no samples."""

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from sparsemble._design.identifiers import has_id_name
from sparsemble._settings import list_names
from sparsemble._text import enumerate_names
from sparsemble._typing import Bools, Floats, Ints
from sparsemble.exceptions import DataError
from sparsemble.io._tables.cells import CellGrid, Cells, RawTable, StrayRowError, texts
from sparsemble.io._tables.numbers import GAPS, is_number, parse

_SAMPLE = 200
_TOTAL = re.compile(r"(grand|column|row|sub)?(totals?|sum)|summe|gesamt|somme|totale")
# These are also names of people, states and elements, so one alone proves nothing.
_SHORT = re.compile(
    r"n|count|sd|sem?|var|%?(cv|rsd)%?|min(imum)?|max(imum)?|range|iqr|mode|missing|skew(ness)?|kurtosis|(25|50|75)%"
)
_STATISTIC = re.compile(
    r"(overall|geo|geometric)?(mean|average|avg|median)|mittelwert|moyenne|promedio|m[eé]dia"
    r"|(std?|standard)(dev|deviation|err|error)[sp]?|std|variance|stabw|standardabweichung"
    rf"|{_TOTAL.pattern}|{_SHORT.pattern}"
)
_LONGEST_LABEL = 24
# Fewer labels than this may all differ and still be the levels of a factor.
_FEW_LABELS = 5
_LAST_ROWS, _FIRST_ROWS, _ROWS_COMPARED, _COLUMNS_COMPARED = 12, 3, 200, 50


def find_table(grid: CellGrid, notes: list[str], *, holds_samples: bool) -> RawTable:
    """Return the named columns of a grid, whose rows are samples or else variables."""
    filled = grid.cells != ""
    rows = _without_comments(grid.cells, np.flatnonzero(filled.any(axis=1)))
    if len(rows) < 2:
        problem = "has a header but no data rows" if len(rows) else "is empty"
        raise DataError(f"The table {problem}. Export it again.")
    start = _find_header(grid, filled, rows)
    header, body = rows[start], rows[start + 1 :]
    # A row of units has a dash where there is none.
    if len(body) > 1 and filled[body[0]].sum() > 1 and set(texts(grid.cells[body[0]])) <= {"", "-"}:
        notes.append(f"Skipped row {grid.rows[body[0]]}, which holds only dashes.")
        body = body[1:]
    if filled[:header].any():
        notes.append(f"Took row {grid.rows[header]} as the header, and skipped the titles above it.")
    if n_empty := (~filled[header : body[-1]].any(axis=1)).sum():
        notes.append(f"Skipped empty rows: {n_empty}.")
    # A summary's label is in the first column, or in that of the last row's label.
    labelling = [texts(grid.cells[body, j]) for j in set(filled[body[[0, -1]]].argmax(axis=1))]
    found = {i for column in labelling for i in labelled_summaries(column, anywhere=holds_samples)}
    if len(summaries := body[sorted(found)]):
        labels = list_names([texts(grid.cells[row, filled[row]])[0] for row in summaries])
        places = enumerate_names([f"row {row}" for row in grid.rows[summaries]])
        notes.append(f"Skipped {places}, labelled as summaries: {labels}.")
        body = np.setdiff1d(body, summaries)

    names = _spread_merged(grid, filled, header)
    has_values = filled[body].any(axis=0)
    if _is_one_short(grid, header, body, has_values):
        names.insert(0, "")
    _refuse_ragged(grid, filled, body, names)
    used = [j for j, name in enumerate(names) if name or has_values[j]]
    if unnamed := [f"column {j + 1}" for j in used[1:] if not names[j]]:
        notes.append(f"The header has no name for {list_names(unnamed)}; --drop leaves a column out.")
    is_block = body[-1] - body[0] + 1 == len(body)
    block = grid.cells[slice(body[0], body[-1] + 1) if is_block else body]
    return RawTable(
        [names[j] or ("" if j == used[0] else f"column {j + 1}") for j in used],
        [block[:, j] for j in used],
        grid.rows[body],
        expects_point=grid.expects_point,
    )


def _without_comments(cells: Cells, rows: Ints) -> Ints:
    """Return the rows, less the leading ones that begin with #. One of those may be the header, and stays."""
    starts = [texts(cells[row, :1])[0] for row in rows[:_SAMPLE]]
    n_marked = next((i for i, start in enumerate(starts) if not start.startswith("#")), 0)
    if not n_marked:
        # QIIME 2 declares the columns' types beneath the header.
        return np.delete(rows, [i for i, start in enumerate(starts) if start.startswith("#q2:")])
    plain = rows[n_marked:]
    pairs = zip(texts(cells[plain[0], :_SAMPLE]), cells[plain[1:_SAMPLE], :_SAMPLE].T, strict=True)
    heads_numbers = any(name not in GAPS and any(map(is_number, texts(below))) for name, below in pairs)
    if has_id_name(starts[n_marked]) or (heads_numbers and _could_be_names(cells, plain)):
        return plain
    named = [i for i in range(n_marked) if re.fullmatch(r"(?i)#(sample|otu|feature|[fi]) ?id", starts[i])]
    # A sample may be called #1.
    comments = [i for i in range(n_marked) if i not in named[-1:] and not starts[i][1:2].isdigit()]
    return np.delete(rows, comments) if named else rows


def _find_header(grid: CellGrid, filled: Bools, rows: Ints) -> int:
    """Return the position among `rows` of the first that is not a title or a line of group names."""
    first_column = filled[rows[len(rows) // 2 :]].any(axis=0).argmax()
    # The first column needs no name.
    counts = filled.sum(axis=1) + ~filled[:, first_column]
    widest = counts[rows[len(rows) // 2 :]].max()
    for start in range(len(rows) - 2):
        this, following = rows[start], rows[start + 1]
        is_sparse = 2 * filled[this].sum() <= widest
        is_outdone = counts[following] > counts[this] or grid.lengths[this] > grid.lengths[following]
        if is_sparse and widest > 2:
            continue
        is_one_short = counts[this] > 2 and grid.lengths[this] + 1 == grid.lengths[following]
        if is_one_short or not (is_outdone or (is_sparse and counts[following] == 1)):
            return start
        if counts[following] > 1 and not _could_be_names(grid.cells, rows[start + 1 :]):
            return start
    return len(rows) - 2


def _could_be_names(cells: Cells, rows: Ints) -> bool:
    """Return whether the first of the rows holds no number, and nothing that recurs beneath it."""
    sample = cells[rows[:_SAMPLE], :_SAMPLE]
    names = texts(sample[0])
    recurs = ((sample[1:] == sample[:1]) & (sample[:1] != "")).any()
    return not recurs and not any(map(is_number, names))


def _spread_merged(grid: CellGrid, filled: Bools, header: int) -> list[str]:
    """Give each cell of the data its merged value, and return the names. A heading across a row is no value.

    Names that need it are completed by the merged names above them, as pandas writes a MultiIndex.
    """
    is_heading = filled.sum(axis=1) == 1
    for row, j in np.argwhere(grid.is_merged):
        if row != header and not is_heading[row]:
            grid.cells[row, j], filled[row, j] = grid.cells[row, j - 1], filled[row, j - 1]
    names = texts(grid.cells[header, : grid.lengths[header]])
    while header and grid.is_merged[header - 1].any() and len({"", *names[1:]}) < len(names):
        header -= 1
        above = texts(grid.cells[header])
        names = [" ".join(dict.fromkeys(filter(None, pair))) for pair in zip(above, names, strict=True)]
    return names


def _is_one_short(grid: CellGrid, header: int, body: Ints, has_values: Bools) -> bool:
    """Return whether the header leaves out the identifiers, as R's write.table does."""
    length = grid.lengths[header]
    if length == len(has_values) or not has_values[length] or (grid.lengths[body] <= length).any():
        return False
    identifiers = texts(grid.cells[body, 0])
    # One column of decimal commas would split in just this way.
    if length == 1 and all(re.fullmatch(r"[+-]?\d+", cell) for cell in texts(grid.cells[body, :2].ravel())):
        raise DataError(
            f"Row {grid.rows[body[0]]} has 2 cells under 1 name. For one column with decimal commas, "
            "add --separator ';'. Otherwise name both columns."
        )
    return len(set(identifiers)) == len(identifiers)


def _refuse_ragged(grid: CellGrid, filled: Bools, body: Ints, names: list[str]) -> None:
    """Refuse a row whose cells may have slipped into the wrong columns."""
    width = max(j for j, name in enumerate(names) if name) + 1
    lengths = grid.lengths[body]
    usual = max(int(np.bincount(lengths).argmax()), len(names))
    overflows = filled[body, len(names) :].any(axis=1)
    # A separator too many can hide behind an empty last cell, unless other rows end the same way.
    is_odd = (lengths < width) | overflows | ((lengths > usual) & filled[body, len(names) - 1])
    if is_odd.any():
        row, length = grid.rows[body[is_odd.argmax()]], lengths[is_odd.argmax()]
        raise StrayRowError(
            f"The header has {len(names)} cells, but row {row} has {length}. Was the file cut short, or is "
            "a separator inside a cell?",
            row,
            "If the cells are divided in the wrong places, give the --separator.",
        )


def refuse_numbers_as_names(table: RawTable) -> None:
    """Refuse a header that is a row of data. Wavelengths and gene numbers are names all the same."""
    pairs = zip(table.names, map(table.cells, range(_SAMPLE)), strict=False)
    names = [name for name, column in pairs if name and any(map(is_number, texts(column[:3])))]
    if not all(map(is_number, names)) or all(name.isdigit() for name in names):
        return
    steps = np.diff([parse(name, "," if parse(name, ".") is None else ".") for name in names])
    if not (len(steps) > 2 and ((steps > 0).all() or (steps < 0).all())):
        raise DataError("The first row holds numbers where the column names should be. Add a header row.")


def labelled_summaries(labels: Sequence[str], *, anywhere: bool) -> list[int]:
    """Return the places of labels such as Total, Mean and SD, in the last run of them or `anywhere`."""
    short = (label for label in set(labels) if len(label) <= _LONGEST_LABEL and not label[-1:].isdigit())
    plain = {label: re.sub(r"[\s.:_()-]", "", label.casefold()) for label in short}
    words = {label: word for label, word in plain.items() if _STATISTIC.fullmatch(word)}
    if not words:
        return []
    others = [label for label in labels if label and label not in words]
    among_identifiers = len(set(others)) == len(others) > _FEW_LABELS
    found: list[int] = []
    runs = groupby(range(len(labels)), lambda i: labels[i] in words)
    for run in (list(group) for is_statistic, group in runs if is_statistic):
        named = {words[labels[i]] for i in run}
        is_last = run[-1] == len(labels) - 1
        if among_identifiers:
            is_summary = (is_last or anywhere) and (len(named) > 1 or not all(map(_SHORT.fullmatch, named)))
        else:
            # "Average" can also be a level of a factor, so it must be new here and come with another.
            is_new = is_last and run[0] > 1 and len(named) == len(run) == sum(map(words.__contains__, labels))
            is_summary = is_new and (len(run) > 1 or any(map(_TOTAL.fullmatch, named)))
        found += run if is_summary else []
    return found


def check_values(table: RawTable, values: Floats, n_outcomes: int, notes: list[str]) -> None:
    """Refuse or report the samples that `values` betray: a row for each column, the outcomes first."""
    if table.n_samples <= _FEW_LABELS or not len(values):
        return
    _refuse_further_header(table, values[n_outcomes:, :_ROWS_COMPARED])
    counted = np.isfinite(values[:, -1]) & (values[:, -1] != 0)
    sums = values[:, :-1].sum(axis=1, where=np.isfinite(values[:, :-1]))
    if counted.sum() > 1 and sums.max() > 2 and np.allclose(sums[counted], values[counted, -1], 1e-3, 0):
        raise table.stray_sample([-1], f"The last sample, {table.where(-1)}, holds the totals of the others.")
    notes += _report_moments(table, values[:: 1 + len(values) // _COLUMNS_COMPARED])


def _refuse_further_header(table: RawTable, values: Floats) -> None:
    """Refuse a leading row that is an axis: in strict order, and evenly spaced or far from all the data."""
    for i in range(_FIRST_ROWS):
        filled = values[np.isfinite(values[:, i])]
        steps = np.diff(filled[:, i])
        if len(steps) < 3 or not ((steps > 0).all() or (steps < 0).all()):
            continue
        data = np.ma.masked_invalid(filled[:, _FIRST_ROWS:])
        is_far = abs(filled[:, i] - data.mean(axis=1)) > 3 * data.ptp(axis=1)
        is_even = np.diff(np.ma.masked_invalid(filled), axis=0).ptp(axis=0) < 1e-6 * abs(steps[0])
        if is_far.filled(False).mean() > 0.75 or (len(steps) > 6 and is_even[i] and is_even.sum() == 1):
            problem = f"The numbers of {table.where(i)} are in order, like a second header."
            raise table.stray_sample([i], problem)


def _report_moments(table: RawTable, values: Floats) -> list[str]:
    """Report a late row that holds means or standard deviations, in whatever language it is labelled.

    A real sample can lie at the mean, so it is kept.
    """
    frame = pd.DataFrame(np.where(np.isinf(values), np.nan, values).T)
    for start in range(max(_FEW_LABELS, len(frame) - _LAST_ROWS), len(frame)):
        means, spreads = frame[:start].mean(), frame[:start].std()
        for name, moments in (("means", means), ("standard deviations", spreads)):
            misses = (frame[start:] - moments).abs() / spreads[spreads > 0]
            for row in misses.index[(misses.max(axis=1) < 0.01) & (misses.count(axis=1) > 2)]:
                problem = f"The sample in {table.where(row)} equals the {name} of those before it."
                return [f"{problem} If it is no sample, leave it out, with any other summaries."]
    return []
