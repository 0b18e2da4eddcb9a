"""Cox's partial likelihood, with Efron's treatment of ties, and the risk sets that it is made of."""

import numpy as np

from sparsemble._losses.base import Loss, Rows, Terms, safe_exp
from sparsemble._typing import Floats, Ints

# An event of weight w is w tied events. Past this mean weight they are taken in batches, to bound the work.
_MOST_COPIES = 20
_ROUNDING = 1e-15


class RiskSets:
    """Rows by stratum and falling time, so that those at risk at an event come before the end of its tie.

    Within a time the censored rows come first, since they are still at risk at it. A row that enters late
    stands twice: at its exit, and with the opposite weight at its entry, where it so drops out of the sums.
    """

    def __init__(self, rows: Rows) -> None:
        assert rows.events is not None
        late = np.arange(0 if rows.entries is None else len(rows))
        sources, times = (
            np.r_[: len(rows), late],
            np.r_[rows.values, [] if rows.entries is None else rows.entries],
        )
        weights, strata = np.r_[rows.weights, -rows.weights[late]], rows.stratum_codes[sources]
        failed = (rows.events[sources] > 0) & (weights > 0)
        order = np.lexsort((failed, -times, strata))
        self.order, self.weights = sources[order], weights[order]
        self.times, self.strata = times[order], strata[order]
        # Where each row stands at its exit, and then at any entry.
        self.places = np.argsort(order).reshape(-1, max(len(rows), 1))
        # The places of the events and, for each distinct time of an event, where its tie begins and ends.
        self.events = np.flatnonzero(failed[order])
        begins = np.diff([self.times[self.events], self.strata[self.events]], prepend=-np.inf).any(axis=0)
        self.ties, self.tie_of = np.flatnonzero(begins), np.cumsum(begins) - 1
        self.tie_rows = np.bincount(self.tie_of)
        self.firsts = self.events[self.ties]
        self.lasts = self.firsts + self.tie_rows - 1
        self.deaths = self.tied(self.weights)

    def at_risk(self, values: Floats) -> Floats:
        """Return the sums of ordered, weighted values over the rows at risk at each tie."""
        sums = cumulative_sums(values, self.strata)[..., self.lasts]
        if len(self.places) == 1:
            return sums
        # Rows that enter later cancel only up to rounding, which must not pass for an emptier risk set.
        rounding = _ROUNDING * cumulative_sums(np.abs(values), self.strata)[..., self.lasts]
        return np.maximum(sums, self.tied(values)) + rounding

    def tied(self, values: Floats) -> Floats:
        """Return the sums of ordered values over the events of each tie."""
        return np.add.reduceat(values[..., self.events], self.ties, axis=-1)

    def up_to(self, by_tie: Floats) -> Floats:
        """Return, for each tie, the sum over those of its stratum that come no later in time."""
        return cumulative_sums(by_tie[..., ::-1], self.strata[self.firsts][::-1])[..., ::-1]

    def baseline_hazard(self, scores: Floats, deaths: Floats) -> tuple[Ints, Floats, Floats]:
        """Return each tie's stratum, time and Breslow's cumulative hazard at a score of 0, by rising time.

        The scores, the ties' deaths and the hazard may have a first axis for the causes.
        """
        hazard = self.up_to(deaths / self.at_risk(self.weights * safe_exp(scores[..., self.order])))
        return self.strata[self.firsts][::-1], self.times[self.firsts][::-1], hazard[..., ::-1]


def cumulative_sums(values: Floats, runs: Ints) -> Floats:
    """Return cumulative sums along the last axis that start again with each run of sorted codes.

    They are made by doubling. Differences of one long sum would lose a run of small values to rounding.
    """
    if not len(runs) or runs[0] == runs[-1]:
        return np.cumsum(values, axis=-1)
    sums, step = values.copy(), 1
    while (is_same := runs[step:] == runs[:-step]).any():
        sums[..., step:] += np.where(is_same, sums[..., :-step], 0.0)
        step *= 2
    return sums


class CoxLoss(Loss):
    """The d events of a tie leave its risk set in d even steps, each of which has a denominator.

    A row's curvature is its expected number of events, which bounds the Hessian from above.
    """

    is_diagonal, has_intercept, compares_rows = False, False, True

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows)
        self.sets = sets = RiskSets(rows)
        self.unit = float(sets.deaths.sum() / rows.weights.sum()) or 0.5 / rows.size
        counts = sets.tie_rows
        if not (sets.weights % 1).any():
            batch = max(sets.deaths.sum() / (_MOST_COPIES * len(sets.events) or 1), 1)
            counts = np.ceil(sets.deaths / batch).astype(np.int64)
        self._starts = np.cumsum(counts) - counts
        self._tie = np.repeat(np.arange(len(counts)), counts)
        self._gone = (np.arange(counts.sum()) - self._starts[self._tie]) / counts[self._tie]
        self._step_weights = (sets.deaths / counts)[self._tie]
        # The least that a tie's loss can be, which its events reach if all others at risk have no hazard.
        self._saturated = self._by_tie(self._step_weights * np.log(sets.deaths[self._tie] * (1 - self._gone)))
        # The last tie at which each row is at risk, or one past the end if there is none.
        self._last_tie = np.searchsorted(sets.lasts, np.arange(len(sets.order)))
        self._last_tie[np.append(sets.strata[sets.firsts], -1)[self._last_tie] != sets.strata] = len(counts)

    def evaluate(self, scores: Floats) -> Terms:
        sets, total = self.sets, self.rows.weights.sum()
        losses, hazards, denominators = self._tie_losses(scores[..., 0, :])
        expected = self._expected_events(hazards, denominators)
        curvature = np.maximum(sum(expected[..., places] for places in sets.places), 0) / total
        observed = np.zeros(len(self.rows))
        observed[sets.order[sets.events]] = sets.weights[sets.events] / total
        return Terms(losses.sum(axis=-1) / total, (curvature - observed)[..., np.newaxis, :], curvature)

    def errors(self, scores: Floats) -> Floats:
        """Share each tie's deviance among its events. A censored row counts in their risk sets alone."""
        sets, errors = self.sets, np.zeros(scores[..., 0, :].shape)
        deviances = 2 * np.maximum(self._tie_losses(scores[..., 0, :])[0], 0) / sets.deaths
        errors[..., sets.order[sets.events]] = deviances[..., sets.tie_of]
        return np.where(np.isnan(scores[..., 0, :]), np.nan, errors)

    def log_likelihood(self, mean_errors: Floats) -> Floats:
        return -mean_errors / 2

    def _tie_losses(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each tie's loss, at least 0, with the ordered rows' hazards and the steps' denominators."""
        sets = self.sets
        ordered = scores[..., sets.order] - scores.mean(axis=-1, keepdims=True)
        hazards = sets.weights * safe_exp(ordered)
        denominators = sets.at_risk(hazards)[..., self._tie] - self._gone * sets.tied(hazards)[..., self._tie]
        logs = self._by_tie(self._step_weights * np.log(denominators))
        # The same bounds as on the hazards, or a wild score would seem to gain without end.
        gains = sets.tied(sets.weights * np.minimum(ordered, 300.0))
        return logs - gains - self._saturated, hazards, denominators

    def _expected_events(self, hazards: Floats, denominators: Floats) -> Floats:
        """Return each ordered row's hazard, summed over the steps at which it is at risk."""
        sets, rates = self.sets, self._step_weights / denominators
        totals = np.zeros((*hazards.shape[:-1], len(self._starts) + 1))
        totals[..., :-1] = sets.up_to(self._by_tie(rates))
        exposure = totals[..., self._last_tie]
        exposure[..., sets.events] -= self._by_tie(rates * self._gone)[..., sets.tie_of]
        return hazards * exposure

    def _by_tie(self, values: Floats) -> Floats:
        is_untied = len(self._starts) == len(self._tie)
        return values if is_untied else np.add.reduceat(values, self._starts, axis=-1)
