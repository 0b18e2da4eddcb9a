"""The conditional likelihood of matched sets: the chance of each set's cases, given how many it has."""

import math

import numpy as np
from scipy.special import expit, logit

from sparsemble._losses.base import Loss, Rows, Terms
from sparsemble._typing import Bools, Floats

_MAX_BISECTIONS = 100


class ConditionalLogisticLoss(Loss):
    """Exact for any numbers of cases and controls. The rows of a set share one weight.

    Let each row be a case independently, with log odds of its score plus any level for its set. A set's loss
    is then its logistic loss plus the log of the chance of its number of cases. That chance is one term of a
    Poisson binomial distribution, which a discrete Fourier transform gives with no loop over the rows.

    A row's curvature is its variance, times n / (n - 1) for a set of n. That is exact for pairs and for equal
    scores, and never less than half of what would bound the Hessian.
    """

    is_diagonal, has_intercept, compares_rows = False, False, True

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows)
        # Only the sets that have both a case and a control say anything.
        order = np.argsort(rows.stratum_codes, kind="stable")
        self._order = order[informative_rows(rows)[order]]
        _, self._starts, self._set_of, self._sizes = np.unique(
            rows.stratum_codes[self._order], return_index=True, return_inverse=True, return_counts=True
        )
        self._is_case, self._shares = rows.values[self._order], rows.shares[self._order]
        self._n_cases = self._by_set(self._is_case)
        self._inflation = (self._sizes / (self._sizes - 1))[self._set_of]
        case_shares = (self._n_cases / self._sizes)[self._set_of]
        self.unit = float(case_shares * (1 - case_shares) * self._inflation @ self._shares) or 0.5 / rows.size
        # By Hoeffding's inequality, counts further from the mean than the second bound are lost in rounding.
        # The number is odd so that no factor of the transform is 0.
        largest = int(self._sizes.max(initial=0))
        self._n_frequencies = min(largest + 1, math.ceil(4.5 * math.sqrt(largest)) + 1) | 1

    def evaluate(self, scores: Floats) -> Terms:
        losses, chances = self._losses_and_chances(scores[..., 0, :])
        gradient, curvature = np.zeros((2, *scores[..., 0, :].shape))
        gradient[..., self._order] = (chances - self._is_case) * self._shares
        curvature[..., self._order] = chances * (1 - chances) * self._inflation * self._shares
        return Terms(losses @ self._shares[self._starts], gradient[..., np.newaxis, :], curvature)

    def errors(self, scores: Floats) -> Floats:
        """Share each set's log loss evenly among its rows."""
        errors, flat = np.zeros(scores[..., 0, :].shape), scores[..., 0, :]
        errors[..., self._order] = (self._losses_and_chances(np.nan_to_num(flat))[0] / self._sizes)[
            ..., self._set_of
        ]
        return np.where(np.isnan(flat), np.nan, errors)

    def _losses_and_chances(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return each set's loss, and each row's chance of being one of its cases."""
        logits = self._levelled(scores[..., self._order])
        independent = expit(logits)
        # The terms of frequency 0, and then each other with its complex conjugate.
        totals, chances = np.ones((*logits.shape[:-1], len(self._sizes))), independent.copy()
        for angle in 2 * np.pi * np.arange(1, self._n_frequencies // 2 + 1) / self._n_frequencies:
            turned = independent * np.exp(1j * angle)
            factors = 1 - independent + turned
            terms = (
                2 * np.multiply.reduceat(factors, self._starts, axis=-1) * np.exp(-1j * angle * self._n_cases)
            )
            totals += terms.real
            chances += (terms[..., self._set_of] * turned / factors).real
        logistic = self._by_set(np.logaddexp(0, logits * (1 - 2 * self._is_case)))
        losses = np.maximum(logistic + np.log(totals / self._n_frequencies), 0)
        return losses, np.clip(chances / totals[..., self._set_of], 0, 1)

    def _levelled(self, scores: Floats) -> Floats:
        """Return the scores plus a level at which each set expects its own number of cases, to within 1/4.

        The chance of that number is then far above rounding error.
        """
        even = logit(self._n_cases / self._sizes)
        low, high = (even - end.reduceat(scores, self._starts, axis=-1) for end in (np.maximum, np.minimum))
        for _ in range(_MAX_BISECTIONS):
            middle = (low + high) / 2
            excess = self._by_set(expit(logits := scores + middle[..., self._set_of])) - self._n_cases
            if not (np.abs(excess) > 0.25).any():
                break
            low, high = np.where(excess < -0.25, middle, low), np.where(excess > 0.25, middle, high)
        return logits

    def _by_set(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts, axis=-1)


def informative_rows(rows: Rows) -> Bools:
    """Mark the rows that have weight, in the sets in which those are not all cases or all controls."""
    sets, counts = rows.stratum_codes, rows.weights > 0
    n_cases, n_controls = (np.bincount(sets, counts & (rows.values == code)) for code in (1, 0))
    return counts & ((n_cases > 0) & (n_controls > 0))[sets]
