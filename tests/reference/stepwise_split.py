"""Stepwise split by refitting every candidate."""

import numpy as np
from scipy import stats


def residual_squares(X, y, columns):
    design = np.column_stack([np.ones(len(y)), X[:, columns]])
    return ((y - design @ np.linalg.lstsq(design, y)[0]) ** 2).sum()


def stepwise_split(X, y, n_models, admits):
    """`admits` gets a candidate's p-value, partial R^2, and rises in R^2 and adjusted R^2, by name."""
    n, total = len(y), residual_squares(X, y, [])
    models, pool = [[] for _ in range(n_models)], list(range(X.shape[1]))
    while pool:
        bids = []
        for g, model in enumerate(models):
            before, df = residual_squares(X, y, model), n - len(model) - 2
            after, column = min((residual_squares(X, y, [*model, j]), j) for j in pool)
            if df < 1:
                continue
            figures = {
                "p_value": stats.f.sf((before - after) / (after / df), 1, df),
                "partial_r2": 1 - after / before,
                "r2": (before - after) / total,
                "adjusted_r2": (before / (df + 1) - after / df) / (total / (n - 1)),
                "size": len(model),
            }
            if admits(figures):
                bids.append((figures["p_value"], g, column))
        if not bids:
            break
        _, g, column = min(bids)
        models[g].append(column)
        pool.remove(column)
    return models
