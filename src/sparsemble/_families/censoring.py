"""Statistics of censored times: risk sets, the Kaplan-Meier curve and concordance."""

import numpy as np

from sparsemble._typing import Floats, Ints


class RiskSets:
    """Rows in order of falling time, so that those at risk at an event come before the end of its tie.

    Within a time the censored rows come first, since they are still at risk at it.
    """

    def __init__(self, events: Floats, times: Floats, weights: Floats) -> None:
        failed = (events > 0) & (weights > 0)
        self.order = np.lexsort((failed, -times))
        self.weights, self.times = weights[self.order], times[self.order]
        # The places of the events and, for each distinct time of an event, where its tie begins and ends.
        self.events = np.flatnonzero(failed[self.order])
        _, self.ties, self.tie_of, self.tie_rows = np.unique(
            -self.times[self.events], return_index=True, return_inverse=True, return_counts=True
        )
        self.firsts = self.events[self.ties]
        self.lasts = self.firsts + self.tie_rows - 1
        self.deaths = self.tied(self.weights)

    def at_risk(self, values: Floats) -> Floats:
        """Return the sums of ordered values over the rows at risk at each tie."""
        return np.cumsum(values, axis=-1)[..., self.lasts]

    def tied(self, values: Floats) -> Floats:
        """Return the sums of ordered values over the events of each tie."""
        return np.add.reduceat(values[..., self.events], self.ties, axis=-1)


def kaplan_meier(events: Floats, times: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the times of the events, rising, and the share that is free of an event after each."""
    sets = RiskSets(events, times, weights)
    hazards = (sets.deaths / sets.at_risk(sets.weights))[::-1]
    return sets.times[sets.firsts][::-1], np.cumprod(np.maximum(1 - hazards, 0), dtype=np.float64)


def concordant_pairs(events: Floats, times: Floats, weights: Floats, risks: Floats) -> tuple[float, float]:
    """Return the weight of the pairs whose first event has the higher risk, and of all that have a first.

    Equal risks count a half. A row censored at the time of an event outlives it, as in Harrell's index.
    """
    sets = RiskSets(events, times, weights)
    ranks = np.unique(risks[sets.order], return_inverse=True)[1]
    n_later, own = sets.firsts[sets.tie_of], ranks[sets.events]
    lower, no_higher = _weight_below(ranks, sets.weights, n_later, np.array([own, own + 1]))
    later = np.append(0.0, np.cumsum(sets.weights))[n_later]
    return float((lower + no_higher) @ sets.weights[sets.events] / 2), float(
        later @ sets.weights[sets.events]
    )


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
