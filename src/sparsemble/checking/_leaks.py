"""Rules on columns that know the response without predicting it."""

import math
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import gammaln
from scipy.stats import rankdata
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import scale

from sparsemble._design.identifiers import is_identifier, is_named_as_identifier
from sparsemble._outcomes import Response
from sparsemble._typing import Bools, Floats, Ints
from sparsemble.checking._table import Finding, Table, quoted

_USELESS = "it would lead the model and make held-out errors tiny, yet be of no use for new rows."
_COPY_CORRELATION = 0.999
# A marker may well part two small classes, so a perfect split must be far beyond luck to be a leak.
_LOG_CHANCE = math.log(1e-9)
_LEAST_ROWS = 10
_SHORTLIST = 20
# A spectrum measures a column if it predicts this share of its variance, in rows left out one at a time.
_MEASURED_SHARE = 0.3
_MOST_ROWS, _MOST_WAVELENGTHS, _MOST_CELLS = 500, 200, 500_000
# Two times are the same, but for their units and rounding, if their ratios agree within this share.
_SAME_RATIO = 0.02
# Real records hold a few dates that are out of order.
_CROSSING_SHARE = 0.02


def identifiers(table: Table) -> Iterator[Finding]:
    """Find columns that are named like identifiers, and that no other rule accounts for."""
    names = [name for name, values in table.columns.items() if is_identifier(name, values)]
    if table.groups is None:
        names = [name for name in names if pd.Series(table.columns[name]).dropna().is_unique]
    if names:
        yield table.to_drop(
            "identifier",
            names,
            f"Named and numbered like identifiers: {quoted(names)}. Where samples were numbered by "
            "their outcome, an identifier leaks the response and becomes the top predictor.",
        )


def response_leaks(table: Table) -> Iterator[Finding]:
    """Find columns that come from the response, or are measured with it. Each is named by one rule only."""
    if table.response is None or table.n_rows < _LEAST_ROWS:
        return
    named: set[str] = set()
    for rule in (_copies, _products, _other_endpoints, _other_analytes):
        for finding in rule(table, table.response):
            if not named.issuperset(finding.columns):
                named.update(finding.columns)
                yield finding


def counters(table: Table) -> Iterator[Finding]:
    """Find columns that only count the rows, in a table whose order follows the response."""
    numbers = table.numbers
    spans = numbers.most - numbers.least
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
        yield table.to_drop(
            "counter",
            names,
            f"{quoted(names)} numbers the rows in an order that follows {table.target!r}, which is a likely "
            f"leak. If it is only a label, {_USELESS}",
        )


def _copies(table: Table, response: Response) -> Iterator[Finding]:
    """Find the response again: in other units, recoded, cut into classes, or over its exposure."""
    numbers, offset, names = table.numbers, response.offset, []
    rates = [] if offset is None else list(table.outcomes / np.exp(offset))
    for outcome in [*table.outcomes, *rates]:
        for j in _shortlist(table, outcome, response.outcome.labels is not None):
            seen = ~np.isnan(numbers.values[j])
            if not _is_counter(numbers.values[j]) and _is_copy(numbers.values[j, seen], outcome[seen], table):
                names.append(numbers.names[j])
        for name, (codes, _) in table.factors.items():
            if _is_recoding(codes[codes >= 0], outcome[codes >= 0], table):
                names.append(name)
    if names := list(dict.fromkeys(names)):
        yield table.to_drop(
            "response copy",
            names,
            f"{quoted(names)} gives {table.target!r}{', or its rate,' * len(rates)} away almost exactly, "
            f"which is a likely leak. If it was made from the response, or the response from it, {_USELESS}",
        )


def _products(table: Table, response: Response) -> Iterator[Finding]:
    """Find two columns whose product is the response, as a rate and its exposure give a count."""
    numbers, outcome = table.numbers, table.outcomes[-1]
    rows = np.flatnonzero(outcome > 0)
    if outcome.min() < 0 or len(np.unique(outcome[rows])) < _LEAST_ROWS / 2 or len(rows) < 2 * _LEAST_ROWS:
        return
    columns = np.flatnonzero((numbers.least >= 0) & (2 * numbers.counts > table.n_rows))
    columns = columns[(numbers.n_distinct[columns] >= _LEAST_ROWS) & ~numbers.is_smooth[columns]]
    # Among thousands of columns, a spread of rows keeps the cost bounded.
    rows = rows[:: max(min(len(rows) * len(columns) // _MOST_CELLS, len(rows) // (2 * _LEAST_ROWS)), 1)]
    cells = numbers.values[np.ix_(columns, rows)]
    logs, logged = np.log(np.where(cells > 0, cells, np.nan)), np.log(outcome[rows])
    is_full = 2 * np.isnan(logs).sum(axis=1) < len(rows)
    columns, logs = columns[is_full], logs[is_full]
    alone, limit = np.nanvar(logged - logs, axis=1), (1 - _COPY_CORRELATION**2) * logged.var()
    # Each of the two must be needed, or else one is a copy and the other nearly constant.
    columns, logs, alone = (part[alone > 10 * limit] for part in (columns, logs, alone))
    for first in np.argsort(alone)[:3]:
        left = np.nanvar(logged - logs[first] - logs, axis=1)
        left[first] = np.inf
        if left.min() < limit:
            names = [numbers.names[j] for j in sorted(columns[[first, left.argmin()]])]
            yield table.to_drop(
                "response copy",
                names,
                f"The product of {quoted(names)} gives {table.target!r} away almost exactly, which is a "
                f"likely leak. If one is a rate that was made from the response, {_USELESS}",
                "If the other is an exposure, give it as that instead.",
            )
            return


def _other_endpoints(table: Table, response: Response) -> Iterator[Finding]:
    """Find other times on the clock of a censored time, and the columns that hold their events."""
    if response.outcome.task != "survival":
        return
    numbers, (event, time) = table.numbers, table.outcomes
    crossings = np.minimum((numbers.values > time).sum(axis=1), (numbers.values < time).sum(axis=1))
    overlaps = (numbers.most > time.min()) & (numbers.least < time.max())
    may_be = overlaps & (crossings <= _CROSSING_SHARE * table.n_rows)
    may_be[_shortlist(table, time, False)] = True
    columns = np.flatnonzero(may_be & (numbers.least >= 0) & (numbers.n_distinct >= _LEAST_ROWS))
    others = [j for j in columns.tolist() if _shares_clock(numbers.values[j], time, len(numbers.names))]
    if not others:
        return
    times = [numbers.names[j] for j in others]
    signs = [event > 0, *(numbers.values[j] < time for j in others)]
    n_values = [*numbers.n_distinct, *(len(levels) for _, levels in table.factors.values())]
    two_valued = [name for name, n in zip(table.names, n_values, strict=True) if n == 2]
    statuses = [name for name in two_valued if _is_status(name, times, signs, table)]
    yield table.to_drop(
        "other endpoint",
        [*times, *statuses],
        f"{quoted(times)} keeps to one side of the follow-up time, or often equals it, as another endpoint "
        "or a time of entry does. "
        + f"{quoted(statuses)} looks like its event. " * bool(statuses)
        + "That is a likely leak: such a time bounds the response, and so becomes the top predictor.",
        "If it is a time of entry, give it as --entry or, in Python, as a column 'entry' of y.",
    )


def _other_analytes(table: Table, response: Response) -> Iterator[Finding]:
    """Find columns beside a spectrum that it measures, as it does the reference values of its samples."""
    numbers = table.numbers
    if response.outcome.labels is not None or len(table.outcomes) > 1 or not numbers.in_spectrum.any():
        return
    others = np.flatnonzero(~numbers.in_spectrum & (numbers.n_distinct >= _LEAST_ROWS / 2))
    # Many further columns are a second block of predictors.
    if not 0 < len(others) <= max(_LEAST_ROWS, numbers.in_spectrum.sum() / 10):
        return
    wavelengths = np.flatnonzero(numbers.in_spectrum)
    spectra = pd.DataFrame(numbers.values[wavelengths[:: -(-len(wavelengths) // _MOST_WAVELENGTHS)]].T)
    filled = spectra.fillna(spectra.mean()).fillna(0).to_numpy()
    names = [
        numbers.names[j]
        for j in others.tolist()
        if not is_named_as_identifier(numbers.names[j])
        and not _is_counter(np.unique(numbers.observed(j)))
        and _is_measured(numbers.values[j], table.outcomes[0], filled)
    ]
    if names:
        yield table.to_drop(
            "other analyte",
            names,
            f"The spectrum predicts {quoted(names)}, which looks like a further reference value beside "
            f"{table.target!r}. That is a likely leak: new samples will have only their spectrum.",
            "Keep a column only if it will be known for new samples.",
        )


def _shares_clock(other: Floats, time: Floats, n_tried: int) -> bool:
    """Return whether a column never crosses the time though it could, or often equals it in any units."""
    seen = ~np.isnan(other)
    other, time = other[seen], time[seen]
    for first, second in ((other, time), (time, other)):
        # This many rows would cross if the two columns were paired at random.
        by_chance = np.searchsorted(np.sort(second), first).sum() / len(time)
        is_telling = by_chance > max(0.05 * len(time), math.log(1000 * n_tried))
        if is_telling and np.count_nonzero(first > second) <= min(
            by_chance / 20, _CROSSING_SHARE * len(time)
        ):
            return True
    both, n_equal = (other > 0) & (time > 0), max(len(time) // 5, _LEAST_ROWS)
    ratios = np.log(other[both] / time[both])
    order = np.argsort(ratios)
    widths = ratios[order[n_equal:]] - ratios[order[: max(len(order) - n_equal, 0)]]
    if not len(widths) or widths.min() > _SAME_RATIO:
        return False
    equal = time[both][order[widths.argmin() :][:n_equal]]
    return bool(len(np.unique(equal)) > _LEAST_ROWS / 2 and np.log(equal).std() > 5 * _SAME_RATIO)


def _is_status(name: str, times: list[str], signs: list[Bools], table: Table) -> bool:
    """Return whether a column is named after one of the times, or follows from one of the `signs`."""
    words = _outer_words(name).intersection(word for time in times for word in _outer_words(time))
    if any(sum(word in _outer_words(other) for other in table.names) <= 3 for word in words):
        return True
    seen = ~np.isnan(marks := table.columns[name])
    for sign in signs:
        marked = marks[seen & sign]
        share = np.mean(marks[seen] == marked[0]) if len(marked) and not np.ptp(marked) else 1.0
        if len(marked) * math.log(share) < -math.log(1000 * len(table.names)):
            return True
    return False


def _outer_words(name: str) -> set[str]:
    words = re.findall(r"[^\W_]+", name.lower())
    return {*words[:1], *words[-1:]}


def _is_measured(values: Floats, outcome: Floats, spectra: Floats) -> bool:
    """Return whether the spectra predict a column, from other samples and not from a row's replicates."""
    rows = pd.DataFrame({"value": values, "outcome": outcome}).dropna().drop_duplicates().index.to_numpy()
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    if len(rows) < 2 * _LEAST_ROWS:
        return False
    penalties = spectra.shape[1] * np.logspace(-6, 2, 9)
    ridge = RidgeCV(alphas=penalties).fit(scale(spectra[rows]), values[rows])
    return bool(-ridge.best_score_ < (1 - _MEASURED_SHARE) * values[rows].var())


def _shortlist(table: Table, outcome: Floats, are_labels: bool) -> list[int]:
    """Return the columns, wavelengths aside, that follow the response or one of its classes most closely."""
    # Signs see a copy through any change of scale, and values see one that is mostly ties.
    targets = np.equal.outer(outcome, np.unique(outcome)) if are_labels else np.c_[rankdata(outcome)]
    targets = targets - targets.mean(axis=0)
    signs = np.sign(table.numbers.centred())
    squares = np.einsum("ij,ij->i", signs, signs) - signs.sum(axis=1) ** 2 / table.n_rows
    closeness = np.square(signs @ targets).sum(axis=1) / np.maximum(squares, 0.5)
    # A clean band may follow an analyte exactly, but a copy of the response has no such neighbour.
    order = np.argsort(-closeness, kind="stable")
    return sorted(order[~table.numbers.is_smooth[order]][:_SHORTLIST].tolist())


def _is_copy(values: Floats, outcome: Floats, table: Table) -> bool:
    if len(values) < _LEAST_ROWS or not np.ptp(values) or not np.ptp(outcome):
        return False
    is_varied = min(len(np.unique(values)), len(np.unique(outcome))) >= _LEAST_ROWS
    if is_varied:
        pairs = ((values, outcome), (rankdata(values), rankdata(outcome)))
        return any(abs(_correlation(*pair)) >= _COPY_CORRELATION for pair in pairs)
    return _is_cut(values, outcome, table) or _is_cut(outcome, values, table)


def _is_recoding(codes: Ints, outcome: Floats, table: Table) -> bool:
    """Return whether a factor's levels are cut from the response, or each belong to one class of it."""
    if len(codes) < _LEAST_ROWS or codes.max() + 1 > max(_LEAST_ROWS, len(np.unique(outcome)) // 10):
        return False
    is_nested = pd.Series(outcome).groupby(codes).nunique().max() == 1
    return _is_cut(outcome, codes, table) or (is_nested and _is_cut(outcome, outcome, table))


def _is_cut(values: Floats, classes: Floats | Ints, table: Table) -> bool:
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
    ranks = rankdata(outcome)[np.argsort(values)]
    trend = _correlation(np.arange(len(ranks), dtype=float), ranks)
    return max(abs(trend), _correlation(ranks[1:], ranks[:-1])) * math.sqrt(len(ranks)) > 3


def _correlation(first: Floats, second: Floats) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0
