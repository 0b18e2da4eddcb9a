"""One simulated response of each family, and the estimators that take it."""

import numpy as np
import pandas as pd
from scipy.special import expit

from sparsemble import linear_model

FAMILIES = ["gaussian", "binomial", "multinomial", "poisson", "gamma", "cox"]


def outcome(family, X, rng, strength=1.0):
    """Return a response that depends on the first three columns."""
    score = strength * (X[:, 0] - 0.7 * X[:, 1] + 0.5 * X[:, 2])
    if family == "cox":
        time, end = rng.exponential(np.exp(-score)), rng.exponential(3, len(X))
        return pd.DataFrame({"event": time < end, "time": np.minimum(time, end).round(1)})
    return {
        "gaussian": lambda: score + rng.normal(size=len(X)),
        "binomial": lambda: np.where(rng.random(len(X)) < expit(2 * score), "ill", "well"),
        "multinomial": lambda: np.array(list("abc"))[
            np.argmax(2 * strength * X[:, :3] + rng.gumbel(size=(len(X), 3)), axis=1)
        ],
        "poisson": lambda: rng.poisson(np.exp(1 + score / 2)),
        "gamma": lambda: rng.gamma(4, np.exp(score / 2)),
    }[family]()


def rows_of(y, rows):
    return y.iloc[rows] if isinstance(y, pd.DataFrame) else y[rows]


def best_split(family, tuned=True, **settings):
    task = {"binomial": "Classifier", "multinomial": "Classifier", "cox": "Survival"}.get(family, "Regressor")
    model = getattr(linear_model, f"BestSplit{task}{'CV' * tuned}")(**settings)
    return model.set_params(
        **{k: v for k, v in [("family", family), ("random_state", 0)] if k in model.get_params()}
    )


def split_net(family, tuned=True, **settings):
    if family in ("binomial", "multinomial"):
        return getattr(linear_model, "SplitLogisticRegression" + "CV" * tuned)(**settings)
    return getattr(linear_model, "SplitElasticNet" + "CV" * tuned)(family=family, **settings)


def response_of(kind, score, rng):
    """Return y and its family's setting. The score is the mean, or a log odds, mean or hazard."""
    n = len(score)
    if kind == "numbers":
        return score + rng.normal(size=n), "auto"
    if kind == "labels":
        return (rng.random(n) < expit(score)).astype(int), "auto"
    if kind == "counts":
        return rng.poisson(np.exp(score)), "poisson"
    if kind == "classes":
        return np.array(list("abc"))[
            np.argmax(np.outer(score, [-1, 0, 1]) + rng.gumbel(size=(n, 3)), 1)
        ], "auto"
    time, end = rng.exponential(np.exp(-score)), rng.exponential(2, n)
    return np.rec.fromarrays([time < end, np.minimum(time, end)], names=["event", "time"]), "auto"


def smooth_spectra(n, n_bands, noise, rng):
    """Return mixtures of broad bands, whose neighbouring columns are nearly the same, and one's amount."""
    bands = 1 / (1 + np.subtract.outer(np.linspace(0, 1, n_bands), np.linspace(0, 1, 80)) ** 2 / 3)
    amounts = rng.normal(size=(n, n_bands))
    return amounts @ bands + noise * rng.normal(size=(n, 80)), amounts[:, 1] + rng.normal(size=n) / 200
