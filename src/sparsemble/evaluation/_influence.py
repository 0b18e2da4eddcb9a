"""Which rows pull hardest on a fitted ensemble."""

from dataclasses import replace

import numpy as np

from sparsemble._estimator.base import fitted_model
from sparsemble._estimator.fitted import FittedModel
from sparsemble._methods import method_of
from sparsemble._typing import Floats
from sparsemble.evaluation._assessment import Assessment, evidence_of
from sparsemble.evaluation._refit import Sample
from sparsemble.exceptions import DataError
from sparsemble.linear_model._base import EnsembleEstimator

# A row that a model fits exactly would otherwise have influence 0 / 0.
_MOST_LEVERAGE = 0.99


def influence_shares(model: EnsembleEstimator, sample: Sample, assessment: Assessment | None) -> Floats:
    """Return each row's share of the total of Cook's distance, ``e^2 h / v``.

    h is the row's leverage, v the curvature of its loss, and e the gradient when it is left out. That comes
    from an assessment of the same scores, which also sees the row's pull on the choice of variables, or else
    from the training gradient over ``1 - h``.
    """
    fitted, response = fitted_model(model), sample.response
    # A row that a robust fit left out pulls on nothing.
    is_used = ~np.isin(np.arange(len(response)), getattr(model, "trimmed_rows_", []))
    X, objective = (
        fitted.used_columns(sample.X),
        replace(response, weights=response.weights * is_used).loss,
    )
    scores = fitted.ensemble.average().scores_of_used(X)
    _, (gradient,), (curvature,) = objective.evaluate(scores)
    curvature = np.maximum(curvature, 1e-10 * objective.unit / len(X))
    # Without the penalty, a row can seem to dominate a direction that the fit has shrunk away.
    ridge = method_of(model).ridge(model, objective.unit)
    leverage = np.minimum(_mean_leverage(fitted, X, curvature, ridge, model.fit_intercept), _MOST_LEVERAGE)
    gradient = gradient / (1 - leverage)
    if assessment is not None:
        if assessment.rows.max() >= len(X) or not np.array_equal(
            response.observed[assessment.rows], assessment.observed
        ):
            raise DataError("The assessment is of other rows than X and y. Pass the same ones to assess.")
        if (evidence := evidence_of(assessment)).first_round.scores.shape[0] == scores.shape[1]:
            scores[0][:, rows := evidence.first_rows] = evidence.first_round.scores
            gradient[:, rows] = objective.evaluate(scores).gradient[0][:, rows]
    residuals = np.linalg.norm(gradient / (fitted.response_scale or 1.0), axis=0) * len(X)
    distances = residuals**2 * leverage / curvature
    is_exact = residuals.max() < 1e-6 or distances.sum() == 0
    return np.full(len(X), 1 / len(X)) if is_exact else distances / distances.sum()


def unusual_share(n_rows: int) -> float:
    """Return the share of influence above which a row deserves a look: ten rows' worth, within limits."""
    return float(np.clip(10 / n_rows, 0.02, 0.5))


def _mean_leverage(
    fitted: FittedModel, X: Floats, curvature: Floats, ridge: float, intercept: bool
) -> Floats:
    """Return the mean over the models of each row's leverage, given the columns that they use."""
    models, scaling = fitted.ensemble.models, fitted.imputer.scaling
    standardised = (X - scaling.mean[models.columns] * intercept) * scaling.inverse_scale[models.columns]
    design = np.sqrt(curvature)[:, np.newaxis] * np.column_stack([np.ones(len(X)), standardised])
    penalties = np.r_[0, np.full(len(models.columns), ridge)]
    supports = (np.r_[intercept, coefs.any(axis=0)] for coefs in models.coefs)
    return fitted.ensemble.weights @ [
        _leverage(design[:, support], penalties[support]) for support in supports
    ]


def _leverage(design: Floats, penalties: Floats) -> Floats:
    if design.shape[1] > len(design):
        # Turning the penalised columns, whose penalties are equal, leaves no more of them than rows.
        n_free = int(np.count_nonzero(penalties < penalties[-1]))
        spreads, turned = np.linalg.eigh(design[:, n_free:] @ design[:, n_free:].T)
        design = np.column_stack([design[:, :n_free], turned * np.sqrt(np.maximum(spreads, 0))])
        penalties = penalties[: design.shape[1]]
    curvatures, axes = np.linalg.eigh(design.T @ design + np.diag(penalties))
    kept = curvatures > 1e-10 * curvatures.max(initial=0)
    return ((design @ axes[:, kept]) ** 2 / curvatures[kept]).sum(axis=1)
