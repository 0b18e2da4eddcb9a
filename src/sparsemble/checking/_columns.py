"""Rules on columns that hold too little to learn from."""

from collections.abc import Iterator

import numpy as np

from sparsemble._design.identifiers import may_name_subjects
from sparsemble._design.uninformative import is_almost_empty, is_round_off
from sparsemble._text import count, enumerate_names
from sparsemble._typing import Ints
from sparsemble.checking._examined import Examined, flags, quoted
from sparsemble.checking._finding import Finding

_MOST_INDICATORS = 100


def almost_empty(table: Examined) -> Iterator[Finding]:
    """Find columns with so few values that no fit will use them."""
    counts = np.array([*table.numbers.counts, *((codes >= 0).sum() for codes, _ in table.factors.values())])
    barred = np.flatnonzero(is_almost_empty(counts, table.n_rows) & (counts > 0))
    if len(barred):
        every_name = table.names
        names = [every_name[j] for j in barred]
        yield _unused(
            "almost empty",
            names,
            f"Almost empty, with at most {count(counts[barred].max(), 'value')}: {quoted(names)}. Such a "
            "column can fit its few rows by chance, so no model uses it.",
        )


def round_off(table: Examined) -> Iterator[Finding]:
    """Find columns that are constant but for rounding error."""
    numbers = table.numbers
    least, most = numbers.ranked(0), numbers.ranked(numbers.counts - 1)
    narrow = np.flatnonzero((most > least) & (most - least < 1e-5 * np.abs(most)))
    if names := [numbers.names[j] for j in narrow.tolist() if is_round_off(numbers.observed(j))]:
        yield _unused(
            "round-off",
            names,
            f"Constant but for rounding error: {quoted(names)}. Scaled up, that error would swing the "
            "predictions, so no model uses it. If the differences are real, subtract the common level.",
        )


def separation(table: Examined) -> Iterator[Finding]:
    """Find levels of a factor, or of a 0/1 column, whose effect the response leaves without a bound."""
    if (response := table.response) is None:
        return
    found = [
        (name, f"{name} = {label} ({count(len(rows), 'row')}, {lack})", rows)
        for name, label, rows in _levels(table)
        if 1 < len(rows) < table.n_rows and (lack := response.family.lack(response.take(rows)))
    ]
    if found:
        names = list(dict.fromkeys(name for name, _, _ in found))
        yield Finding(
            rule="separation",
            problem=f"Separation in {enumerate_names([level for _, level, _ in found], 3)}. The data sets no "
            "bound on such a level's effect, so its size reflects the penalty, however few rows it rests on.",
            remedy="Merge the level with another, or drop the column.",
            command_remedy=f"Merge the level with another, or add {flags('--drop', names, 3)}.",
            columns=tuple(names),
            rows=table.labels(np.unique(np.concatenate([rows for _, _, rows in found]))),
        )


def _levels(table: Examined) -> Iterator[tuple[str, str, Ints]]:
    """Return the name, label and rows of each level."""
    numbers = table.numbers
    for name, (codes, labels) in table.factors.items():
        if 2 * len(labels) <= table.n_rows and not may_name_subjects(name, codes):
            yield from ((name, label, np.flatnonzero(codes == code)) for code, label in enumerate(labels))
    indicators = np.flatnonzero((numbers.n_distinct == 2) & (numbers.ranked(numbers.counts - 1) == 1))
    # Among markers by the hundred, rare ones that fall on one side are the rule and no news.
    for j in indicators.tolist() if len(indicators) <= _MOST_INDICATORS else []:
        for value in numbers.observed(j)[[0, -1]]:
            yield numbers.names[j], f"{value:g}", np.flatnonzero(numbers.values[j] == value)


def _unused(rule: str, names: list[str], problem: str) -> Finding:
    return Finding(
        rule=rule,
        level="note",
        problem=problem,
        remedy="Take it out of X to silence this.",
        command_remedy=f"{flags('--drop', names, 3)} silences this.",
        columns=tuple(names),
    )
