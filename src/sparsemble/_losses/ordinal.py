"""Proportional odds: ``P(y <= k) = expit(c_k - score)``, with the cut points c profiled out."""

import numpy as np
from scipy.special import expit, logit

from sparsemble._losses.base import Loss, Rows, Terms
from sparsemble._typing import Floats

_MAX_STEPS, _MAX_HALVINGS = 50, 40
# A Newton step that promises less than this is the last, and leaves about its square.
_TOLERANCE = 1e-8
_SAFE = 0.25
# Keeps a step finite where the scores separate two levels.
_LEAST_CURVATURE = 1e-10


class ProportionalOddsLoss(Loss):
    """Each evaluation takes the cut points that are best for its scores, so a solver never sees them.

    The gradient is then exact, and the curvature, which is that at fixed cut points, bounds the Hessian from
    above. Only the levels that have weight in these rows have cut points between them.
    """

    is_diagonal, has_intercept = False, False

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows)
        present = np.unique(rows.values[rows.counted])
        self._levels = np.minimum(np.searchsorted(present, rows.values), len(present) - 1)
        self._by_level = (self._levels[:, np.newaxis] == np.arange(len(present))) * rows.shares[:, np.newaxis]
        self._shares = self._by_level.sum(axis=0)
        self.unit = max(float(1 - np.sum(self._shares**3)) / 3, 0.5 / rows.size)

    def evaluate(self, scores: Floats) -> Terms:
        flat, shares = scores[:, 0], self.rows.shares
        cuts = self.cut_points(flat)
        above, below = self._tails(cuts, flat)
        gradient, curvature = above - below, above * (1 - above) + below * (1 - below)
        return Terms(self._losses(cuts, flat) @ shares, gradient[:, np.newaxis] * shares, curvature * shares)

    def errors(self, scores: Floats) -> Floats:
        flat = scores.reshape(-1, len(self.rows))
        finite = np.nan_to_num(flat)
        errors = np.where(np.isnan(flat), np.nan, self._losses(self.cut_points(finite), finite))
        return errors.reshape(scores[..., 0, :].shape)

    def cut_points(self, scores: Floats) -> Floats:
        """Return the fits x (levels - 1) cut points of greatest likelihood, for scores of fits x rows."""
        means = scores @ self.rows.shares
        variances = (scores - means[:, np.newaxis]) ** 2 @ self.rows.shares
        # The quantiles of the score plus logistic noise, whose variance is pi^2 / 3, were that sum logistic.
        spreads = np.sqrt(1 + 3 * variances / np.pi**2)
        cuts = means[:, np.newaxis] + np.outer(spreads, logit(np.cumsum(self._shares)[:-1]))
        live = np.arange(len(scores) if cuts.size else 0)
        for _ in range(_MAX_STEPS):
            if not len(live):
                break
            steps, gains = self._newton_steps(cuts[live], scores[live])
            # A short step that promises little cannot overshoot, nor close the narrowest level.
            is_safe = (gains < _SAFE * self._shares.min()) & (np.abs(steps).max(axis=1) < _SAFE)
            if len(bold := np.flatnonzero(~is_safe)):
                steps[bold] = self._shortened(cuts[live[bold]], scores[live[bold]], steps[bold])
            cuts[live] -= steps
            live = live[(gains > _TOLERANCE) & steps.any(axis=1)]
        return cuts

    def _shortened(self, cuts: Floats, scores: Floats, steps: Floats) -> Floats:
        """Return the longest half, quarter and so on of each step that gains, or else no step."""
        before, trying = self._losses(cuts, scores) @ self.rows.shares, np.arange(len(steps))
        for _ in range(_MAX_HALVINGS):
            after = self._losses(cuts[trying] - steps[trying], scores[trying]) @ self.rows.shares
            if not len(trying := trying[~(after < before[trying])]):
                break
            steps[trying] /= 2
        steps[trying] = 0.0
        return steps

    def _losses(self, cuts: Floats, scores: Floats) -> Floats:
        """Return ``-log(expit(upper - score) - expit(lower - score))``, in three terms that cannot overflow.

        It is infinite where cut points are out of order.
        """
        edges = _with_ends(cuts)
        with np.errstate(divide="ignore"):
            widths = np.log(-np.expm1(-np.maximum(np.diff(edges), 0)))
        upper, lower = edges[:, self._levels + 1], edges[:, self._levels]
        losses = np.logaddexp(0, scores - upper) + np.logaddexp(0, lower - scores) - widths[:, self._levels]
        return np.where(self.rows.weights > 0, losses, 0.0)

    def _tails(self, cuts: Floats, scores: Floats) -> tuple[Floats, Floats]:
        """Return each row's probabilities of a higher level than its own, and of a lower one."""
        edges = _with_ends(cuts)
        return expit(scores - edges[:, self._levels + 1]), expit(edges[:, self._levels] - scores)

    def _newton_steps(self, cuts: Floats, scores: Floats) -> tuple[Floats, Floats]:
        """Return each fit's step in the cut points, and twice the gain that it promises."""
        above, below = self._tails(cuts, scores)
        # Each level's rows push its two cut points apart, with these first and second derivatives.
        widths = np.diff(_with_ends(cuts))
        odds = np.exp(-widths) / -np.expm1(-widths)
        first, second = self._shares * odds, self._shares * odds * (1 + odds)
        gradient = (below @ self._by_level + first)[:, 1:] - (above @ self._by_level + first)[:, :-1]
        of_upper, of_lower = ((tail * (1 - tail)) @ self._by_level + second for tail in (above, below))
        hessian, k = np.zeros((*cuts.shape, cuts.shape[1])), np.arange(cuts.shape[1])
        hessian[:, k, k] = of_upper[:, :-1] + of_lower[:, 1:] + _LEAST_CURVATURE
        hessian[:, k[1:], k[:-1]] = hessian[:, k[:-1], k[1:]] = -second[:, 1:-1]
        steps = np.linalg.solve(hessian, gradient[..., np.newaxis])[..., 0]
        return steps, np.sum(steps * gradient, axis=1)


def _with_ends(cuts: Floats) -> Floats:
    ends = np.full((len(cuts), 1), np.inf)
    return np.hstack([-ends, cuts, ends])
