"""Which rows pull hardest on a fitted ensemble."""

from typing import Any

import numpy as np
from scipy.special import expit

from sparsemble._typing import Floats
from sparsemble.evaluation._assess import Assessment
from sparsemble.evaluation._refit import Sample
from sparsemble.exceptions import DataError
from sparsemble.linear_model._base import EnsembleEstimator

# A row that a model fits exactly would otherwise have influence 0 / 0.
_MOST_LEVERAGE = 0.99


def influence_shares(model: EnsembleEstimator, sample: Sample, assessment: Assessment | None) -> Floats:
    """Return each row's share of the total of Cook's distance, ``e^2 h / v``.

    h is the row's leverage, v the variance function, and e its residual when it is left out. That comes
    from the assessment, which also sees the row's pull on the choice of variables, or else from the
    training residual over ``1 - h``.
    """
    ensemble = model._ensemble
    X = model._imputer.fill(model._read_new_rows(sample.X), ensemble.models.columns)
    scores = (X @ ensemble.models.coefs.T + ensemble.models.intercepts) @ ensemble.weights
    fitted = scores if sample.classes is None else expit(scores)
    variances = np.maximum(model._loss.derivatives(sample.y, scores)[1], 1e-10)
    leverage = np.minimum(_mean_leverage(model, X, variances), _MOST_LEVERAGE)
    residuals = (sample.y - fitted) / (1 - leverage)
    if assessment is not None:
        if assessment.rows.max() >= len(X) or (sample.y[assessment.rows] != assessment.observed).any():
            raise DataError("The assessment is of other rows than X and y. Pass the same ones to assess.")
        residuals[assessment.rows] = assessment.residuals
    residuals /= model.response_scale_ or 1.0
    distances = residuals**2 * leverage / variances
    is_exact = np.abs(residuals).max() < 1e-6 or distances.sum() == 0
    return np.full(len(X), 1 / len(X)) if is_exact else distances / distances.sum()


def unusual_share(n_rows: int) -> float:
    """Return the share of influence above which a row deserves a look: ten rows' worth, within limits."""
    return float(np.clip(10 / n_rows, 0.02, 0.5))


def _mean_leverage(model: EnsembleEstimator, X: Floats, variances: Floats) -> Floats:
    """Return the mean over the models of each row's leverage, given the columns that they use."""
    ensemble, scaling = model._ensemble, model._imputer.scaling
    columns = ensemble.models.columns
    standardised = (X - scaling.mean[columns] * model.fit_intercept) * scaling.inverse_scale[columns]
    design = np.sqrt(variances)[:, np.newaxis] * np.column_stack([np.ones(len(X)), standardised])
    penalties = np.r_[0, np.full(len(columns), len(X) * _ridge_penalty(model))]
    supports = (np.r_[model.fit_intercept, coefs != 0] for coefs in ensemble.models.coefs)
    return ensemble.weights @ [_leverage(design[:, support], penalties[support]) for support in supports]


def _ridge_penalty(model: Any) -> float:
    """Return what the fit adds to the curvature of the mean loss in each standardised coefficient.

    Without it, a row can seem to dominate a direction of collinear data that the fit has shrunk away.
    """
    if hasattr(model, "shrinkage_"):
        return model.shrinkage_ * model._loss.curvature_bound
    if hasattr(model, "l1_ratio"):
        return getattr(model, "alpha_", model.alpha) * (1 - model.l1_ratio)
    return 0.0


def _leverage(design: Floats, penalties: Floats) -> Floats:
    curvatures, axes = np.linalg.eigh(design.T @ design + np.diag(penalties))
    kept = curvatures > 1e-10 * curvatures.max(initial=0)
    return ((design @ axes[:, kept]) ** 2 / curvatures[kept]).sum(axis=1)
