"""Rows that are not samples: summaries, known by their labels or their values, and further header rows."""

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from sparsemble._typing import Floats
from sparsemble.io._tables.cells import RawTable

_TOTAL = re.compile(r"(grand|column|row|sub)?(totals?|sum)|summe|gesamt|somme|totale")
_CENTRE = re.compile(
    r"(overall|geo|geometric)?(mean|average|avg|median)|mittelwert|moyenne|promedio|m[eé]dia"
)
_SPREAD = re.compile(r"(std?|standard)(dev|deviation|err|error)[sp]?|std|variance|stabw|standardabweichung")
# These are also names of people, states and elements, so one alone proves nothing.
_SHORT = re.compile(
    r"n|count|sd|sem?|var|%?(cv|rsd)%?|min(imum)?|max(imum)?|range|iqr|mode|missing|skew(ness)?|kurtosis|(25|50|75)%"
)
_LONGEST_LABEL = 24
# Fewer labels than this may all differ and still be the levels of a factor.
_FEW_LABELS = 5
_LAST_ROWS, _FIRST_ROWS, _ROWS_COMPARED, _COLUMNS_COMPARED = 12, 3, 200, 50


def labelled_summaries(labels: Sequence[str], *, anywhere: bool) -> list[int]:
    """Return the places of labels such as Total, Mean and SD, in the last run of them or `anywhere`."""
    words = {
        label: word
        for label in set(labels)
        if len(label) <= _LONGEST_LABEL and not label[-1:].isdigit()
        for word in [re.sub(r"[\s.:_()-]", "", label.casefold())]
        if any(kind.fullmatch(word) for kind in (_TOTAL, _CENTRE, _SPREAD, _SHORT))
    }
    if not words:
        return []
    others = [label for label in labels if label and label not in words]
    among_identifiers = len(set(others)) == len(others) > _FEW_LABELS
    found: list[int] = []
    for is_statistic, group in groupby(range(len(labels)), lambda i: labels[i] in words):
        if not is_statistic:
            continue
        run = list(group)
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
    if table.n_samples > _FEW_LABELS and len(values):
        _refuse_further_header(table, values[n_outcomes:, :_ROWS_COMPARED])
        _refuse_totals(table, values)
        _report_moments(table, values[:: 1 + len(values) // _COLUMNS_COMPARED], notes)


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
            raise table.stray_sample(
                [i], f"The numbers of {table.where(i)} are in order, like a second header."
            )


def _refuse_totals(table: RawTable, values: Floats) -> None:
    counted = np.isfinite(values[:, -1]) & (values[:, -1] != 0)
    sums = values[:, :-1].sum(axis=1, where=np.isfinite(values[:, :-1]))
    if counted.sum() > 1 and sums.max() > 2 and np.allclose(sums[counted], values[counted, -1], 1e-3, 0):
        raise table.stray_sample([-1], f"The last sample, {table.where(-1)}, holds the totals of the others.")


def _report_moments(table: RawTable, values: Floats, notes: list[str]) -> None:
    """Report a late row that holds means or standard deviations, in whatever language it is labelled.

    A real sample can lie at the mean, so it is kept.
    """
    first = max(_FEW_LABELS, table.n_samples - _LAST_ROWS)
    values = values[np.isfinite(values[:, :first]).sum(axis=1) > 2]
    seen = np.isfinite(values)
    with np.errstate(all="ignore"):
        centre = values[:, :first].mean(axis=1, where=seen[:, :first], keepdims=True)
        deviations = np.where(seen, values - centre, 0)
        # Each column of these describes the rows before one of the late rows.
        n, total, squares = (
            part.cumsum(axis=1)[:, first - 1 : -1] for part in (seen, deviations, deviations**2)
        )
        spread = np.sqrt((squares - total**2 / n) / (n - 1))
        for i in range(first, table.n_samples):
            usable, before = seen[:, i] & (spread[:, 0] > 0), slice(i - first + 1)
            for name, moment in (("means", centre + total / n), ("standard deviations", spread)):
                misses = abs(values[usable, i, None] - moment[usable, before]) / spread[usable, before]
                if usable.sum() > 2 and (misses < 0.01).all(axis=0).any():
                    notes.append(
                        f"The sample in {table.where(i)} equals the {name} of those before it. If it is "
                        "no sample, leave it out, with any other summaries."
                    )
                    return
