"""A formula as whole points for each variable, and the risk of each total."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from sparsemble._typing import Floats
from sparsemble.exceptions import SettingError
from sparsemble.export._formula import Column, Formula, Term

# The variable with the widest effect spans this many points over its training range, or as many more as it
# takes for all the rounding together to move the score by the last figure.
_LEAST_POINTS, _MOST_POINTS, _ROUNDING = 20, 100, 0.25
# A variable's points are off by at most this much: a half, and a little for the rounded ends of the bands.
_MOST_ERROR = 0.51


class _Band(NamedTuple):
    """A level, a gap, or the values from `low` to below `high`; and what it adds to the score."""

    level: str
    low: float
    high: float
    score: float


def points_tables(formula: Formula) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the points of each variable's levels or bands, and each total's risks with their rounding."""
    fitted, by_variable = formula.fitted, defaultdict(list)
    if len(formula.intercepts) > 1 or not (formula.labels or formula.horizons):
        raise SettingError(
            "A points table is for the risk of two or ordered classes, or of one event at a --horizon, and "
            f"this is {fitted.outcome.description}."
        )
    steps = {step for term in formula.terms for step, _ in formula.columns[term.column].steps}
    if steps & {"times", "quantile", "transfer"} or not formula.terms:
        raise SettingError("A points table needs variables, and takes no quantiles, transfer or modifiers.")
    for term in formula.terms:
        by_variable[formula.columns[term.column].variable].append(term)
    # The first terms are the used columns, in order.
    ends = zip(formula.terms, fitted.training.lowest, fitted.training.highest, strict=False)
    ranges = {term.column: (low, high) for term, low, high in ends}
    widest = max(
        np.ptp(_added([t for t in formula.terms if t.column == j], np.linspace(*ranges[j]))) for j in ranges
    )
    unit = (
        float(
            np.clip(_ROUNDING / _MOST_ERROR / len(by_variable), widest / _MOST_POINTS, widest / _LEAST_POINTS)
        )
        or 1.0
    )

    rows, base, most = [], formula.intercepts[0], 0
    for name, terms in by_variable.items():
        column = formula.columns[terms[0].column]
        bands = list(
            _levels(formula, terms)
            if column.levels
            else _bands(formula, terms, ranges[terms[0].column], unit)
        )
        points = np.round(np.array([band.score for band in bands]) / unit).astype(np.int64)
        rows += [
            (name, *band[:3], own) for band, own in zip(bands, (points - points.min()).tolist(), strict=True)
        ]
        base, most = base + unit * points.min(), most + int(np.ptp(points))
    totals, error = np.arange(most + 1), _MOST_ERROR * len(by_variable)
    middle, *shifted = (_risks(formula, base + unit * (totals + shift)) for shift in (0, -error, error))
    risks = {"total": totals, "rounding": error}
    for name, own in middle.items():
        near = [own, *(one[name] for one in shifted)]
        risks |= {name: own, f"{name}_lowest": np.min(near, axis=0), f"{name}_highest": np.max(near, axis=0)}
    return pd.DataFrame(rows, columns=["variable", "level", "from", "below", "points"]), pd.DataFrame(risks)


def _risks(formula: Formula, scores: Floats) -> dict[str, Floats]:
    outcome, scores = formula.fitted.outcome, scores[np.newaxis]
    if formula.labels:
        columns = outcome.prediction_columns(scores)
        return {name: values for name, values in columns.items() if name.startswith("probability_")}
    return outcome.risk_columns(scores, np.array(formula.horizons))


def _added(terms: list[Term], values: Floats) -> Floats:
    return np.sum([one.coefs[0] * (np.clip(values, one.low, one.high) - one.knot) for one in terms], axis=0)


def _gap(formula: Formula, terms: list[Term]) -> _Band:
    """Return the band of a gap at the mean, which is exact only if no other column speaks for it."""
    columns = {one.column: formula.columns[one.column] for one in terms}
    is_exact = not any(any(one.loadings) for one in columns.values()) and all(
        pair[0] not in columns for pair in formula.pairs
    )
    score = sum(_added([one], np.array(columns[one.column].mean)) for one in terms)
    return _Band("(missing)" if is_exact else "(missing; approximate)", math.nan, math.nan, float(score))


def _levels(formula: Formula, terms: list[Term]) -> Iterator[_Band]:
    for level in formula.columns[terms[0].column].levels:
        score = sum(
            _added([one], np.array(formula.columns[one.column].level == level) * 1.0) for one in terms
        )
        yield _Band(level, math.nan, math.nan, float(score))
    yield _gap(formula, terms)


def _bands(formula: Formula, terms: list[Term], seen: tuple[float, float], unit: float) -> Iterator[_Band]:
    """Yield the stretches, up to one training range beyond it, in which the points round to one number."""
    column, (low, high) = formula.columns[terms[0].column], (2 * seen[0] - seen[1], 2 * seen[1] - seen[0])
    forward, back = _transformation(column)
    is_flat_beyond = math.isfinite(terms[0].low)
    for step, learnt in column.steps[-1:]:
        if step == "clip":
            (low, high), is_flat_beyond = learnt, True
    corners = np.unique(np.clip([low, high, *(one.low for one in terms)], low, high))
    edges = [low, high]
    for (a, b), heights in zip(pairwise(corners), pairwise(_added(terms, corners) / unit), strict=True):
        crossings = np.arange(math.floor(min(heights) - 0.5) + 1, math.ceil(max(heights) - 0.5)) + 0.5
        edges += list(a + (b - a) * (crossings - heights[0]) / ((heights[1] - heights[0]) or 1))
    edges = sorted(edges)
    raw = back(np.array(edges))
    widths = np.minimum(np.diff(raw, prepend=-np.inf), np.diff(raw, append=np.inf))
    digits = np.ceil(-np.log10(np.maximum(widths, 1e-300) / 100)).astype(np.int64)
    shown = [round(float(edge), int(places)) for edge, places in zip(raw, digits, strict=True)]
    if is_flat_beyond:
        shown[0], shown[-1] = -math.inf, math.inf
    for (a, b), ends in zip(pairwise(edges), pairwise(shown), strict=True):
        yield _Band("", *ends, float(_added(terms, np.array((a + b) / 2))))
    learnt_by_step = dict(column.steps)
    if "log" in learnt_by_step:
        yield _Band("0", math.nan, math.nan, float(_added(terms, forward(0.0))))
    if "detection limit" in learnt_by_step:
        yield _Band(
            "(missing)",
            math.nan,
            math.nan,
            float(_added(terms, forward(learnt_by_step["detection limit"][0]))),
        )
    else:
        yield _gap(formula, terms)


def _transformation(column: Column) -> tuple[Callable[[float], Floats], Callable[[Floats], Floats]]:
    """Return what takes a value through the column's steps, and what takes values back."""

    def forward(value: float) -> Floats:
        for step, learnt in column.steps:
            value = math.log(value or learnt[0]) if step == "log" else value
            value = min(max(value, learnt[0]), learnt[1]) if step == "clip" else value
        return np.array(value)

    def back(values: Floats) -> Floats:
        for _ in (step for step, _ in column.steps if step == "log"):
            values = np.exp(values)
        return values

    return forward, back
