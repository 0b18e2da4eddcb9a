"""How often the intervals of `validate` and `assess` cover, and how often noise is called a gain.

Run it as ``python -m benchmarks.evidence external|subjects|folds|noise|compare RUNS [FAMILY ...]``.
"""

import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measuring import method, outcome
from sparsemble import assess, compare, validate
from sparsemble.evaluation._evidence import round_values

OUTCOMES = ["gaussian", "lognormal", "poisson", "gamma", "binomial", "multinomial", "cox"]
N_ROWS, N_VARIABLES, N_POPULATION = 100, 40, 40_000
# A small grid, so that thousands of tuned fits take minutes.
GRID = {"n_models": 2, "model_size": [2, 6], "max_sharing": 2, "shrinkage": [0.1, 3.0], "cv": 3}


def draw(family: str, n: int, rng: np.random.Generator, per_subject: int = 1) -> tuple[Any, Any, Any]:
    """Return rows, their response and their subjects, who share part of their predictors and their noise."""
    subjects, share = np.arange(n) // per_subject, 0.5 * (per_subject > 1)
    own, common = rng.normal(size=(2, n, N_VARIABLES + 1))
    Z = np.sqrt(1 - share) * own + np.sqrt(share) * common[subjects]
    score = Z[:, :4].sum(axis=1) / 2 + share * common[subjects, -1]
    return Z[:, :-1], outcome(family, score, rng), subjects if per_subject > 1 else None


def estimator(family: str, y: Any, **settings: Any) -> Any:
    """Return the tuned best split ensemble of the family."""
    return method("best-split", family, y).set_params(**GRID, **settings)


def cuts(family: str) -> dict[str, float]:
    """Return a fixed horizon, so that every cohort estimates the same thing."""
    return {"horizon": 0.5} if family == "cox" else {}


def truth(model: Any, family: str, population: tuple[Any, Any, Any]) -> pd.Series:
    """Return the model's measures in a population."""
    evidence = validate(model, *population[:2], **cuts(family))._evidence
    return round_values(evidence.rounds, evidence.predicted).iloc[0]


def covers(metrics: pd.DataFrame, true: pd.Series) -> pd.Series:
    """Return whether each interval holds the true value."""
    table = metrics.set_index("metric").reindex(true.index).dropna(subset="lower")
    return true[table.index].between(table["lower"], table["upper"])


def external(family: str, runs: int, per_subject: int = 1) -> pd.Series:
    """Return the coverage of one model's true measures, over cohorts of 100 rows or of 40 subjects."""
    rng = np.random.default_rng(0)
    X, y, _ = draw(family, N_ROWS, rng)
    model = estimator(family, y, random_state=0).fit(X, y)
    true = truth(model, family, draw(family, 5 * N_POPULATION, rng, per_subject))
    cohorts = (
        draw(family, N_ROWS if per_subject == 1 else 40 * per_subject, rng, per_subject) for _ in range(runs)
    )
    found = (validate(model, X, y, groups=groups, **cuts(family)).metrics for X, y, groups in cohorts)
    return pd.DataFrame([covers(metrics, true) for metrics in found]).astype(float).mean()


def folds(family: str, runs: int) -> pd.Series:
    """Return how often cross-validation covers the measures of the model fitted to all the rows."""
    rng, covered = np.random.default_rng(1), []
    population = draw(family, N_POPULATION // 4, rng)
    for seed in range(runs):
        X, y, _ = draw(family, N_ROWS, rng)
        model = estimator(family, y, random_state=seed).fit(X, y)
        metrics = assess(model, X, y, n_repeats=None, random_state=seed, **cuts(family)).metrics
        covered.append(covers(metrics, truth(model, family, population)))
    return pd.DataFrame(covered).astype(float).mean()


def noise(family: str, runs: int) -> pd.Series:
    """Return how often a gain is claimed for variables that are noise, or that only tell four sites apart."""
    rng, claims, sites = np.random.default_rng(2), [], np.arange(N_ROWS) % 4
    for seed in range(runs):
        X, claim = rng.normal(size=(N_ROWS, N_VARIABLES)), {}
        for covariate, site in [(0, 0), (1, 0), (0, 1), (1, 1)]:
            levels = site * rng.normal(size=4)[sites]
            y = outcome(family, covariate * X[:, 0] + levels, rng)
            model = estimator(family, y, always_include=[0] if covariate else None, random_state=seed)
            shifted = X + np.outer(levels, np.arange(N_VARIABLES) > 0)
            found = assess(model, shifted, y, groups=sites if site else None, random_state=seed)
            name = " and ".join(["covariate"] * covariate + ["sites"] * site) or "plain"
            claim[name] = found.beats_covariates if covariate else found.beats_baseline
        claims.append(claim)
    return pd.DataFrame(claims).mean()


def any_method(family: str, runs: int) -> pd.Series:
    """Return how often any of several methods is said to beat the mean, on noise."""
    rng, methods = np.random.default_rng(3), ["best-split", "stepwise", "lasso", "ridge", "pls"]
    tables = (
        compare(
            X, outcome(family, np.zeros(60), rng), family=family, methods=methods, n_repeats=1, random_state=0
        ).table
        for X in rng.normal(size=(runs, 60, N_VARIABLES))
    )
    return pd.Series({"any of five": np.mean([table["beats_mean"].any() for table in tables])})


STUDIES = {
    "external": external,
    "subjects": lambda family, runs: external(family, runs, per_subject=4),
    "folds": folds,
    "noise": noise,
    "compare": any_method,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    study, runs, *families = sys.argv[1:]
    for family in families or OUTCOMES:
        shares = STUDIES[study](family, int(runs))
        print(family, *(f"{name} {share:.3f}" for name, share in shares.items()), sep="; ", flush=True)
