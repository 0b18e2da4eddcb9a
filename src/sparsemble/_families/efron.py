"""Cox's partial likelihood, with Efron's treatment of ties."""

from dataclasses import dataclass

import numpy as np

from sparsemble._families.censoring import RiskSets
from sparsemble._families.objective import Objective, Terms, safe_exp
from sparsemble._typing import Floats

# An event of weight w is w tied events. Past this mean weight they are taken in batches, to bound the work.
_MOST_COPIES = 20


class Efron:
    """The d events of a tie leave its risk set in d even steps, each of which has a denominator."""

    def __init__(self, sets: RiskSets) -> None:
        self.sets = sets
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
        self._first_tie = np.searchsorted(sets.lasts, np.arange(len(sets.order)))
        self.places = np.argsort(sets.order)

    def tie_losses(self, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each tie's loss, at least 0, with the ordered rows' hazards and the steps' denominators."""
        sets = self.sets
        ordered = scores[..., sets.order] - scores.mean(axis=-1, keepdims=True)
        hazards = sets.weights * safe_exp(ordered)
        denominators = sets.at_risk(hazards)[..., self._tie] - self._gone * sets.tied(hazards)[..., self._tie]
        logs = self._by_tie(self._step_weights * np.log(denominators))
        # The same bounds as on the hazards, or a wild score would seem to gain without end.
        gains = sets.tied(sets.weights * np.minimum(ordered, 300.0))
        return logs - gains - self._saturated, hazards, denominators

    def expected_events(self, hazards: Floats, denominators: Floats) -> Floats:
        """Return each ordered row's hazard, summed over the steps at which it is at risk."""
        sets, rates = self.sets, self._step_weights / denominators
        totals = np.zeros((*hazards.shape[:-1], len(self._starts) + 1))
        totals[..., -2::-1] = np.cumsum(self._by_tie(rates)[..., ::-1], axis=-1)
        exposure = totals[..., self._first_tie]
        exposure[..., sets.events] -= self._by_tie(rates * self._gone)[..., sets.tie_of]
        return hazards * exposure

    def _by_tie(self, values: Floats) -> Floats:
        is_untied = len(self._starts) == len(self._tie)
        return values if is_untied else np.add.reduceat(values, self._starts, axis=-1)


@dataclass(frozen=True, kw_only=True, eq=False)
class PartialLikelihood(Objective):
    """A row's curvature is its expected number of events, which bounds the Hessian from above."""

    efron: Efron

    def evaluate(self, scores: Floats) -> Terms:
        sets, total = self.efron.sets, self.efron.sets.weights.sum()
        losses, hazards, denominators = self.efron.tie_losses(scores[..., 0, :])
        curvature = self.efron.expected_events(hazards, denominators)[..., self.efron.places] / total
        observed = np.zeros(len(sets.order))
        observed[sets.order[sets.events]] = sets.weights[sets.events] / total
        return Terms(losses.sum(axis=-1) / total, (curvature - observed)[..., np.newaxis, :], curvature)
