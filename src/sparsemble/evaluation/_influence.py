"""Which rows pull hardest on a fitted ensemble."""

import numpy as np
from scipy.special import expit

from sparsemble._typing import Floats
from sparsemble.evaluation._refit import Sample
from sparsemble.linear_model._template import EnsembleEstimator

# A row that a model fits exactly would otherwise have influence 0 / 0.
_MOST_LEVERAGE = 0.99


def influence_shares(model: EnsembleEstimator, sample: Sample) -> Floats:
    """Return each row's share of the total of Cook's distance, ``r^2 h / (1 - h)^2``.

    r is the ensemble's Pearson residual, and h the mean over its models of the row's leverage on that
    model's variables. The choice of variables is held fixed, and shrinkage is ignored.
    """
    ensemble = model._ensemble
    columns = ensemble.models.columns
    X = model._imputer.fill(model._read_new_rows(sample.X), columns)
    scores = (X @ ensemble.models.coefs.T + ensemble.models.intercepts) @ ensemble.weights
    fitted = scores if sample.classes is None else expit(scores)
    variances = np.ones(len(X)) if sample.classes is None else np.maximum(fitted * (1 - fitted), 1e-10)

    scaling = model._imputer.scaling
    X = (X - scaling.mean[columns] * model.fit_intercept) * scaling.inverse_scale[columns]
    weighted = np.sqrt(variances)[:, np.newaxis] * np.column_stack([np.ones(len(X)), X])
    leverages = [
        _leverage(weighted[:, np.r_[model.fit_intercept, row != 0]]) for row in ensemble.models.coefs
    ]
    leverage = np.minimum(ensemble.weights @ leverages, _MOST_LEVERAGE)
    residuals = (sample.y - fitted) / (model.response_scale_ or 1.0)
    distances = residuals**2 / variances * leverage / (1 - leverage) ** 2
    is_exact = np.abs(residuals).max() < 1e-8 or distances.sum() == 0
    return np.full(len(X), 1 / len(X)) if is_exact else distances / distances.sum()


def unusual_share(n_rows: int) -> float:
    """Return the share of influence above which a row deserves a look: ten rows' worth, within limits."""
    return float(np.clip(10 / n_rows, 0.02, 0.5))


def _leverage(design: Floats) -> Floats:
    variances, axes = np.linalg.eigh(design.T @ design)
    kept = variances > 1e-10 * variances.max(initial=0)
    return ((design @ axes[:, kept]) ** 2 / variances[kept]).sum(axis=1)
