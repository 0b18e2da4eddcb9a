"""Grambsch and Therneau's test of proportional hazards, from Schoenfeld's residuals."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from sparsemble._losses import Rows, safe_exp
from sparsemble._losses.cox import RiskSets
from sparsemble._typing import Floats

_N_PERIODS, _LEAST_EVENTS = 5, 10


@dataclass(frozen=True)
class SchoenfeldResiduals:
    """At each time of an event, rising: the terms x times residuals, with information and variance."""

    times: Floats
    # The share of the events that came before, with half of the time's own.
    ranks: Floats
    residuals: Floats
    information: Floats
    variances: Floats

    @classmethod
    def of(cls, rows: Rows, scores: Floats, terms: Floats) -> Self:
        """Return the residuals of terms x rows values, where the rows have these log relative hazards."""
        sets = RiskSets(rows)
        values = (terms - (terms @ rows.shares)[:, np.newaxis])[:, sets.order]
        hazards = sets.weights * safe_exp(scores - scores @ rows.shares)[sets.order]
        totals = sets.at_risk(hazards)
        # `at_risk` takes values of one sign.
        lowest = values.min(axis=1, keepdims=True)
        means = sets.at_risk(hazards * (values - lowest)) / totals + lowest
        spreads = np.maximum(sets.at_risk(hazards * values**2) / totals - means**2, 0)
        order = np.argsort(times := sets.times[sets.firsts], kind="stable")
        deaths = sets.deaths[order]
        return cls(
            times[order],
            (np.cumsum(deaths) - deaths / 2) / deaths.sum(),
            (sets.tied(sets.weights * values) - sets.deaths * means)[:, order],
            (sets.deaths * spreads)[:, order],
            (sets.tied(sets.weights**2) * spreads)[:, order],
        )

    def test(self) -> tuple[Floats, Floats]:
        """Return each term's change in coefficient from the first event to the last, and its p-value."""
        centres = self.information @ self.ranks / np.maximum(self.information.sum(axis=1), 1e-300)
        ranks = self.ranks - centres[:, np.newaxis]
        score = np.sum(ranks * self.residuals, axis=1)
        information, variance = (np.sum(ranks**2 * one, axis=1) for one in (self.information, self.variances))
        is_known = information > 1e-9 * self.information.sum(axis=1) + 1e-300
        information, variance = (np.where(is_known, one, np.nan) for one in (information, variance))
        return score / information, 2 * ndtr(-np.abs(score) / np.sqrt(variance))

    def by_period(self, term: int) -> tuple[Floats, Floats, Floats]:
        """Return some periods' middle times, and how far the coefficient is from its average, with errors."""
        n_periods = int(np.clip(len(self.times) // _LEAST_EVENTS, 2, _N_PERIODS))
        periods = np.unique((self.ranks * n_periods).astype(np.int64), return_inverse=True)[1]
        residuals, information, variances = (
            np.bincount(periods, one[term]) for one in (self.residuals, self.information, self.variances)
        )
        kept = information > 0
        times = np.array([np.median(self.times[periods == period]) for period in np.flatnonzero(kept)])
        excess = residuals[kept] / information[kept] - residuals.sum() / information.sum()
        return times, excess, np.sqrt(variances[kept]) / information[kept]
