"""Statistics of values that may be censored: the Kaplan-Meier curve, its weights, and concordance."""

from dataclasses import replace
from typing import Literal, NamedTuple, Self

import numpy as np

from sparsemble._losses import Rows
from sparsemble._losses.cox import RiskSets, cumulative_sums
from sparsemble._outcomes.base import Predicted, Response
from sparsemble._typing import Bools, Floats, Ints


class LifeTable(NamedTuple):
    """The distinct times of an event, rising, with the weight at risk and the share of it that has one."""

    times: Floats
    at_risk: Floats
    hazards: Floats

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Return the table of events of any cause, with all the strata together."""
        sets = RiskSets(replace(rows, strata=None))
        at_risk = sets.at_risk(sets.weights)
        return cls(sets.times[sets.firsts][::-1], at_risk[::-1], (sets.deaths / at_risk)[::-1])

    def survival(
        self, times: Floats | float, side: Literal["left", "right"] = "right", entries: Floats | None = None
    ) -> Floats:
        """Return the Kaplan-Meier curve at these times, or from the left just before them.

        With `entries` each time has a curve that starts there, even if the whole one has by then reached 0.
        """
        is_last = self.hazards > 1 - 1e-12
        logs = np.append(0, np.cumsum(np.log1p(-np.where(is_last, 0, self.hazards))))
        zeros = np.append(0, np.cumsum(is_last))
        ends = np.searchsorted(self.times, times, side)
        starts = 0 if entries is None else np.searchsorted(self.times, entries, "right")
        return np.exp(logs[ends] - logs[starts]) * (zeros[ends] == zeros[starts])


def event_masses(rows: Rows) -> Floats:
    """Return the step that each row's event makes in the Kaplan-Meier curve, or 0 if it is censored."""
    assert rows.events is not None
    table, masses, failed = LifeTable.of(rows), np.zeros(len(rows)), rows.events * rows.weights > 0
    at_risk = table.at_risk[np.searchsorted(table.times, rows.values[failed])]
    masses[failed] = table.survival(rows.values[failed], "left") * rows.weights[failed] / at_risk
    return masses


def cumulative_incidence(rows: Rows, cause: int) -> tuple[Floats, Floats]:
    """Return the times of a cause, rising, and Aalen and Johansen's risk of it by each.

    With no other cause, that is 1 less the Kaplan-Meier curve.
    """
    own = (rows.events == cause) & (rows.weights > 0)
    times, ties = np.unique(rows.values[own], return_inverse=True)
    return times, np.cumsum(np.bincount(ties, event_masses(rows)[own]), dtype=np.float64)


def censoring_weights(rows: Rows, horizon: float) -> Floats:
    """Return weights by which the rows whose state at the horizon is known stand for those not then seen."""
    masses = event_masses(rows) * (rows.values <= horizon)
    free = rows.weights * (at_risk(rows, horizon) & ((rows.values > horizon) | (rows.events == 0)))
    if free.any():
        masses += free / free.sum() * LifeTable.of(rows).survival(horizon)
    return masses * rows.weights.sum()


def at_risk(rows: Rows, time: float) -> Bools:
    """Return the rows that had entered before a time, and were followed at least until it."""
    return (rows.values >= time) & (rows.entries is None or rows.entries < time)


def concordance(rows: Rows, risks: Floats) -> float:
    """Return Harrell's share of the pairs within a stratum whose first event has the higher risk, or NaN.

    Equal risks count a half. A row censored at the time of an event outlives it.
    """
    sets = RiskSets(rows)
    # The rows of earlier strata rank above all of a row's own, and so are never counted as below it.
    ranks = np.unique(risks[sets.order], return_inverse=True)[1] - sets.strata * len(sets.order)
    ranks = np.unique(ranks, return_inverse=True)[1]
    firsts, own, weights = sets.firsts[sets.tie_of], ranks[sets.events], sets.weights[sets.events]
    lower, no_higher = _weight_below(ranks, sets.weights, firsts, np.array([own, own + 1]))
    later = cumulative_sums(sets.weights, sets.strata)[firsts] - sets.weights[firsts]
    # Where rows enter late, the weight of no pairs is 0 only up to rounding.
    has_pairs = (pairs := later @ weights) > 1e-14 * rows.weights.sum() * weights.sum()
    return float((lower + no_higher) @ weights / 2 / pairs) if has_pairs else np.nan


def within_folds(held_out: Predicted) -> Response:
    """Return the rows with strata that also keep apart those which different models scored."""
    response = held_out.response
    return replace(response, strata=response.stratum_codes * (held_out.folds.max() + 1) + held_out.folds)


def _weight_below(ranks: Ints, weights: Floats, lengths: Ints, limits: Ints) -> Floats:
    """Return the weight of those among the first `lengths` rows whose rank is below `limits`.

    Each bit of a length stands for one block of rows, so all the queries take n log^2 n and not n^2.
    """
    found, stride = np.zeros(limits.shape), len(ranks) + 1
    for bit in range(len(ranks).bit_length()):
        keys = (np.arange(len(ranks)) >> bit) * stride + ranks
        order = np.argsort(keys)
        totals, block = np.append(0.0, np.cumsum(weights[order])), (lengths >> bit) - 1
        ends = np.searchsorted(keys[order], block * stride + limits)
        found += np.where(block % 2 == 0, totals[ends] - totals[np.maximum(block, 0) << bit], 0.0)
    return found
