"""Rules on columns that know the response without predicting it."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import gammaln

from sparsemble._design.identifiers import is_identifier
from sparsemble._typing import Floats, Ints
from sparsemble.checking._examined import Examined, flags, quoted
from sparsemble.checking._finding import Finding

_USELESS = "it would lead the model and make held-out errors tiny, yet be of no use for new rows."
_COPY_CORRELATION = 0.999
# A marker may well part two small classes, so a perfect split must be far beyond luck to be a leak.
_LOG_CHANCE = math.log(1e-9)
_LEAST_ROWS = 10
_SHORTLIST = 20


def identifiers(table: Examined) -> Iterator[Finding]:
    """Find columns that are named like identifiers, and that no other rule accounts for."""
    columns = {name: pd.Series(codes[codes >= 0]) for name, (codes, _) in table.factors.items()}
    names = [
        name
        for name, values in [*zip(table.numbers.names, table.numbers.values, strict=True), *columns.items()]
        if is_identifier(name, values) and (table.groups is not None or pd.Series(values).dropna().is_unique)
    ]
    if names:
        yield Finding(
            rule="identifier",
            problem=f"Named and numbered like identifiers: {quoted(names)}. Where samples were numbered by "
            "their outcome, an identifier leaks the response and becomes the top predictor.",
            remedy="Take identifiers out of X.",
            command_remedy=f"Add {flags('--drop', names)}.",
            columns=tuple(names),
        )


def response_copies(table: Examined) -> Iterator[Finding]:
    """Find columns that are the response again: in other units, recoded, or cut into classes."""
    if table.response is None or table.n_rows < _LEAST_ROWS:
        return
    numbers, are_labels = table.numbers, table.response.family.labels is not None
    names = []
    for outcome in table.outcomes:
        for j in _shortlist(table, outcome, are_labels):
            seen = ~np.isnan(numbers.values[j])
            if not _is_counter(numbers.values[j]) and _is_copy(numbers.values[j, seen], outcome[seen], table):
                names.append(numbers.names[j])
        for name, (codes, _) in table.factors.items():
            if _is_recoding(codes[codes >= 0], outcome[codes >= 0], table):
                names.append(name)
    if names := list(dict.fromkeys(names)):
        yield _leak(
            "response copy",
            names,
            f"{quoted(names)} gives {table.target!r} away almost exactly, which is a likely leak. If it was "
            f"made from the response, or the response from it, {_USELESS}",
        )


def counters(table: Examined) -> Iterator[Finding]:
    """Find columns that only count the rows, in a table whose order follows the response."""
    numbers = table.numbers
    spans = numbers.ranked(numbers.counts - 1) - numbers.ranked(0)
    candidates = (numbers.n_distinct == table.n_rows) & (spans % 1 == 0) & (spans < 2 * table.n_rows)
    names = [
        numbers.names[j]
        for j in np.flatnonzero(candidates).tolist()
        if _is_counter(numbers.values[j])
        and not is_identifier(numbers.names[j], numbers.values[j])
        and any(_follows(numbers.values[j], outcome) for outcome in table.outcomes)
    ]
    # Where every column is a ranking, none is a counter.
    if 0 < len(names) <= 3:
        yield _leak(
            "counter",
            names,
            f"{quoted(names)} numbers the rows in an order that follows {table.target!r}, which is a likely "
            f"leak. If it is only a label, {_USELESS}",
        )


def _leak(rule: str, names: list[str], problem: str) -> Finding:
    return Finding(
        rule=rule,
        problem=problem,
        remedy="Take it out of X.",
        command_remedy=f"Add {flags('--drop', names)}.",
        columns=tuple(names),
    )


def _shortlist(table: Examined, outcome: Floats, are_labels: bool) -> list[int]:
    """Return the columns that follow the response most closely, or any one of its classes."""
    values = table.numbers.values
    centred = values - table.numbers.ranked(table.numbers.counts // 2)[:, np.newaxis]
    if (table.numbers.counts < table.n_rows).any():
        np.nan_to_num(centred, copy=False)
    # Signs see a copy through any change of scale, and values see one that is mostly ties.
    targets = np.equal.outer(outcome, np.unique(outcome)) if are_labels else _ranks(outcome)[:, np.newaxis]
    targets = targets - targets.mean(axis=0)
    signs = np.sign(centred, out=centred)
    squares = np.einsum("ij,ij->i", signs, signs) - signs.sum(axis=1) ** 2 / table.n_rows
    closeness = np.square(signs @ targets).sum(axis=1) / np.maximum(squares, 0.5)
    return sorted(np.argsort(-closeness, kind="stable")[:_SHORTLIST].tolist())


def _is_copy(values: Floats, outcome: Floats, table: Examined) -> bool:
    if len(values) < _LEAST_ROWS or not np.ptp(values) or not np.ptp(outcome):
        return False
    is_varied = min(len(np.unique(values)), len(np.unique(outcome))) >= _LEAST_ROWS
    if is_varied:
        pairs = ((values, outcome), (_ranks(values), _ranks(outcome)))
        return any(abs(_correlation(*pair)) >= _COPY_CORRELATION for pair in pairs)
    return _is_cut(values, outcome, table) or _is_cut(outcome, values, table)


def _is_recoding(codes: Ints, outcome: Floats, table: Examined) -> bool:
    """Return whether a factor's levels are cut from the response, or each belong to one class of it."""
    if len(codes) < _LEAST_ROWS or codes.max() + 1 > max(_LEAST_ROWS, len(np.unique(outcome)) // 10):
        return False
    is_nested = pd.Series(outcome).groupby(codes).nunique().max() == 1
    return _is_cut(outcome, codes, table) or (is_nested and _is_cut(outcome, outcome, table))


def _is_cut(values: Floats, classes: Floats | Ints, table: Examined) -> bool:
    """Return whether each class holds a stretch of the values to itself, and that is beyond luck."""
    ranges = pd.Series(values).groupby(classes).agg(["min", "max", "size"]).sort_values("min").to_numpy()
    if not (ranges[1:, 0] > ranges[:-1, 1]).all():
        return False
    arrangements = gammaln(len(values) + 1) - gammaln(ranges[:, 2] + 1).sum() - gammaln(len(ranges) + 1)
    is_same = len(np.unique(values)) == len(ranges)
    return bool(math.log(len(table.names)) - arrangements < (_LOG_CHANCE / 3 if is_same else _LOG_CHANCE))


def _is_counter(values: Floats) -> bool:
    """Return whether whole numbers, all different, mostly rise by 1 once they are sorted."""
    steps = np.diff(np.sort(values))
    return bool(len(steps) >= _LEAST_ROWS and (steps >= 1).all() and (steps == 1).mean() >= 0.8)


def _follows(values: Floats, outcome: Floats) -> bool:
    """Return whether rows that are neighbours in `values` have like outcomes, or the outcomes drift."""
    ranks = _ranks(outcome)[np.argsort(values)]
    trend, likeness = (
        _correlation(np.arange(len(ranks), dtype=float), ranks),
        _correlation(ranks[1:], ranks[:-1]),
    )
    return max(abs(trend), likeness) * math.sqrt(len(ranks)) > 3


def _ranks(values: Floats) -> Floats:
    return pd.Series(values).rank().to_numpy()


def _correlation(first: Floats, second: Floats) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0
