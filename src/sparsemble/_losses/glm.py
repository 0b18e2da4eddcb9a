"""The losses of generalised linear models, which are weighted means of a term for each row."""

from abc import abstractmethod

import numpy as np
from scipy.special import xlogy

from sparsemble._losses.base import Loss, Rows, Terms, safe_exp
from sparsemble._typing import Floats


class RowLoss(Loss):
    """A loss whose rows are independent."""

    @abstractmethod
    def row_terms(self, scores: Floats) -> Terms:
        """Return each row's own loss, gradient and curvature, for scores that hold the offset."""

    def evaluate(self, scores: Floats) -> Terms:
        losses, gradient, curvature = self.row_terms(self.rows.with_offset(scores))
        return Terms(losses @ self.rows.shares, gradient * self.rows.shares, curvature * self.rows.shares)

    def errors(self, scores: Floats) -> Floats:
        return self.row_terms(self.rows.with_offset(scores)).value


class DevianceLoss(RowLoss):
    """Half a deviance, whose dispersion is not known and is profiled out of the likelihood."""

    def errors(self, scores: Floats) -> Floats:
        return np.maximum(2 * super().errors(scores), 0.0)

    def log_likelihood(self, mean_errors: Floats) -> Floats:
        return -np.log(mean_errors + 1e-300) / 2


class SquaredLoss(DevianceLoss):
    """``(y - score)^2 / 2``."""

    is_quadratic = is_bounded = True

    def row_terms(self, scores: Floats) -> Terms:
        gradient = scores - self.rows.values
        losses = gradient[..., 0, :] ** 2 / 2
        return Terms(losses, gradient, np.ones_like(losses))

    def errors(self, scores: Floats) -> Floats:
        # Tuning asks this of every grid point, and the other terms would triple its cost.
        return (self.rows.with_offset(scores)[..., 0, :] - self.rows.values) ** 2

    def null_scores(self) -> Floats:
        # The second term takes the rounding error out of the first.
        mean = self.rows.values @ self.rows.shares
        return np.array([mean + (self.rows.values - mean) @ self.rows.shares])


class SeveralSquaresLoss(DevianceLoss):
    """The sum of ``((y - score) / scale)^2 / 2`` over the outcomes that a row has. Values are rows x K."""

    def __init__(self, rows: Rows, scales: Floats) -> None:
        super().__init__(rows)
        self._precisions = ~np.isnan(rows.values.T) / scales[:, np.newaxis] ** 2
        self._values, self.n_scores = np.nan_to_num(rows.values.T), len(scales)
        self.is_diagonal = not np.ptp(self._precisions)

    def row_terms(self, scores: Floats) -> Terms:
        gradient = (scores - self._values) * self._precisions
        losses = np.einsum("...ki,...ki->...i", gradient, scores - self._values) / 2
        return Terms(losses, gradient, np.zeros_like(losses) + self._precisions.max(axis=0))

    def errors(self, scores: Floats) -> Floats:
        return super().errors(scores) / self.n_scores

    def null_scores(self) -> Floats:
        weights = (self._precisions > 0) * self.rows.shares
        return np.sum(weights * self._values, axis=1) / np.maximum(weights.sum(axis=1), 1e-300)


class PoissonLoss(DevianceLoss):
    """``mean - y - y log(mean / y)``, where the score is the logarithm of the mean."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows)
        # The mean count. Half a count keeps the score finite in a fold that has none.
        self.unit = float(rows.values @ rows.shares) or 0.5 / rows.size
        self._saturated = xlogy(rows.values, rows.values) - rows.values

    def row_terms(self, scores: Floats) -> Terms:
        means = safe_exp(scores)
        return Terms(self._losses(scores, means), means - self.rows.values, means[..., 0, :])

    def errors(self, scores: Floats) -> Floats:
        # Tuning asks this of every grid point and slope, so it makes no gradient and few copies.
        scores = self.rows.with_offset(scores)
        losses = self._losses(scores, safe_exp(scores))
        losses *= 2
        return np.maximum(losses, 0.0, out=losses)

    def _losses(self, scores: Floats, means: Floats) -> Floats:
        losses = scores * -self.rows.values
        losses += means
        losses += self._saturated
        return losses[..., 0, :]

    def null_scores(self) -> Floats:
        return np.log([self.unit / (exposure(self.rows) @ self.rows.shares)])


class GammaLoss(DevianceLoss):
    """``y / mean - 1 - log(y / mean)``, where the score is the logarithm of the mean."""

    def row_terms(self, scores: Floats) -> Terms:
        log_ratios = np.log(self.rows.values) - scores
        ratios = safe_exp(log_ratios)
        return Terms((ratios - 1 - log_ratios)[..., 0, :], 1 - ratios, ratios[..., 0, :])

    def null_scores(self) -> Floats:
        return np.log([self.rows.values / exposure(self.rows) @ self.rows.shares])


class LogisticLoss(RowLoss):
    """``log(1 + exp(score)) - y score``, for y of 0 or 1."""

    unit, is_bounded = 0.25, True

    def row_terms(self, scores: Floats) -> Terms:
        # One exponential serves all three, and cannot overflow.
        odds = np.exp(-np.abs(scores))
        likelier = 1 / (1 + odds)
        losses = np.log1p(odds) + np.maximum(scores, 0) - self.rows.values * scores
        gradient = np.copysign(likelier - 0.5, scores) + (0.5 - self.rows.values)
        return Terms(losses[..., 0, :], gradient, (odds * likelier * likelier)[..., 0, :])

    def null_scores(self) -> Floats:
        return np.diff(np.log(class_shares(self.rows, 2)))


class SoftmaxLoss(RowLoss):
    """``log(sum(exp(scores)))`` less the score of the row's class. The scores sum to 0."""

    is_diagonal = False

    def __init__(self, rows: Rows, n_classes: int) -> None:
        super().__init__(rows)
        self.n_scores, self.unit = n_classes, 1 / n_classes

    def row_terms(self, scores: Floats) -> Terms:
        indicators = (np.arange(self.n_scores)[:, np.newaxis] == self.rows.values) * 1.0
        shifted = scores - scores.max(axis=-2, keepdims=True)
        gradient = np.exp(shifted)
        totals = gradient.sum(axis=-2)
        largest = 1 / totals
        gradient *= largest[..., np.newaxis, :]
        gradient -= indicators
        # Both bound the largest eigenvalue of a row's Hessian, diag(p) - pp'.
        curvature = largest * np.minimum(2 * (1 - largest), 1)
        return Terms(np.log(totals) - np.einsum("...ki,ki->...i", shifted, indicators), gradient, curvature)

    def null_scores(self) -> Floats:
        logs = np.log(class_shares(self.rows, self.n_scores))
        return logs - logs.mean()


def exposure(rows: Rows) -> Floats:
    """Return each row's mean at a score of 0, under a logarithmic link."""
    return safe_exp(rows.with_offset(np.zeros(len(rows))))


def class_shares(rows: Rows, n_classes: int) -> Floats:
    """Return each class's share. Half a row keeps the scores finite in a fold that lacks a class."""
    shares = np.bincount(rows.values.astype(np.int64), rows.shares, n_classes)
    shares = np.where(shares > 0, shares, 0.5 / max(rows.size - 0.5, 0.5))
    return shares / shares.sum()
