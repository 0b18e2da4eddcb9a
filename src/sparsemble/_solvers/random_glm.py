"""Random GLM: forward selection on bootstrap samples and random subsets of the columns."""

from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from sparsemble._design.ensemble import LinearModels
from sparsemble._design.problem import Problem
from sparsemble._solvers.forward import ForwardModel, ForwardSearch, with_fixed_columns
from sparsemble._typing import Bools, Floats, Ints

# What AIC charges for one more variable.
_AIC_PRICE = 2.0


@dataclass(frozen=True)
class Bag:
    """One model, and the rows that it never saw."""

    columns: Ints
    coefs: Floats
    intercept: float
    left_out: Bools


def default_subset_size(n_columns: int) -> int:
    """Return how many columns a bag draws: all of a few, and a fifth of many."""
    share = 1.0 if n_columns <= 10 else 1.0276 - 0.00276 * n_columns if n_columns <= 300 else 0.2
    return round(n_columns * share)


def fit_bag(problem: Problem, units: Ints, subset_size: int | None, n_candidates: int, seed: int) -> Bag:
    """Resample the `units` (each row's group), draw and screen columns, and select among them by AIC."""
    rng = np.random.default_rng(seed)
    n_units, n_fixed = units.max() + 1, 1 + len(problem.forced)
    copies = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)[units]
    rows = np.repeat(np.arange(len(units)), copies)
    free = np.delete(np.arange(problem.X.shape[1]), problem.forced)
    drawn = rng.permutation(free)[: subset_size or default_subset_size(len(free))]

    X, response = with_fixed_columns(problem, rows, drawn), problem.response.take(rows)
    roots = np.sqrt(response.weights)
    fixed_model = ForwardModel(X * roots[:, np.newaxis], response.values * roots, range(n_fixed))
    screened = np.argsort(-fixed_model.gains()[n_fixed:], kind="stable")[:n_candidates]
    search = ForwardSearch(X[:, [*range(n_fixed), *(n_fixed + screened)]], response, n_fixed)
    # Repeated rows add no freedom, so it is the distinct ones that a model could saturate.
    room = max(round(problem.response.weights[copies > 0].sum()) - fixed_model.rank - 1, 0)
    steps = takewhile(lambda step: step[1] > _AIC_PRICE, islice(search.steps(), room))
    coefs = search.fit(column for column, _ in steps)
    return Bag(np.concatenate([problem.forced, drawn[screened]]), coefs[1:], coefs[0], copies == 0)


def gather(bags: list[Bag]) -> LinearModels:
    """Return the bags' models side by side."""
    columns = np.unique(np.concatenate([bag.columns for bag in bags]))
    coefs = np.zeros((len(bags), len(columns)))
    for row, bag in zip(coefs, bags, strict=True):
        row[np.searchsorted(columns, bag.columns)] = bag.coefs
    return LinearModels.from_dense(coefs, np.array([bag.intercept for bag in bags]), columns)


def out_of_bag_scores(X: Floats, models: LinearModels, bags: list[Bag]) -> Floats:
    """Return each row's mean scores from the models that never saw it, or NaN if all did."""
    left_out = np.array([bag.left_out for bag in bags])[:, np.newaxis]
    counts = left_out.sum(axis=0)
    return (models.scores(X) * left_out).sum(axis=0) / np.where(counts, counts, np.nan)
