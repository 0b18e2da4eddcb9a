"""Statistics of values that may be censored: the Kaplan-Meier curve, its weights, and concordance."""

from dataclasses import replace

import numpy as np

from sparsemble._losses import Rows
from sparsemble._losses.cox import RiskSets, cumulative_sums
from sparsemble._outcomes.base import Predicted, Response
from sparsemble._typing import Floats, Ints


def kaplan_meier(events: Floats, times: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the times of the events, rising, and the share that is free of an event after each."""
    sets = RiskSets(Rows(values=times, events=events, weights=weights))
    hazards = (sets.deaths / sets.at_risk(sets.weights))[::-1]
    return sets.times[sets.firsts][::-1], np.cumprod(np.maximum(1 - hazards, 0), dtype=np.float64)


def censoring_weights(events: Floats, times: Floats, weights: Floats, horizon: float) -> Floats:
    """Return weights by which the rows whose state at the horizon is known stand for those censored."""
    # Ranks put an event just before a censoring at the same time, as the risk sets do.
    distinct, ranks = np.unique(np.append(times, horizon), return_inverse=True)
    moments, last = ranks[:-1] + (1 - events) / 2, ranks[-1]
    ends, followed = kaplan_meier(1 - events, moments, weights)
    chances = np.append(1.0, followed)[np.searchsorted(ends, np.minimum(moments, last))]
    is_known = (events == 1) | (times >= distinct[last])
    return np.divide(weights, chances, out=np.zeros(len(times)), where=is_known)


def concordance(rows: Rows, risks: Floats) -> float:
    """Return Harrell's share of the pairs within a stratum whose first event has the higher risk, or NaN.

    Equal risks count a half. A row censored at the time of an event outlives it.
    """
    sets = RiskSets(rows)
    # The rows of earlier strata rank above all of a row's own, and so are never counted as below it.
    ranks = np.unique(risks[sets.order], return_inverse=True)[1] - sets.strata * len(risks)
    ranks = np.unique(ranks, return_inverse=True)[1]
    firsts, own, weights = sets.firsts[sets.tie_of], ranks[sets.events], sets.weights[sets.events]
    lower, no_higher = _weight_below(ranks, sets.weights, firsts, np.array([own, own + 1]))
    later = cumulative_sums(sets.weights, sets.strata)[firsts] - sets.weights[firsts]
    return float((lower + no_higher) @ weights / 2 / pairs) if (pairs := later @ weights) > 0 else np.nan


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
