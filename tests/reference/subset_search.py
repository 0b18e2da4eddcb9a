"""Best split searches written the slow and obvious way: every candidate model is refitted."""

from itertools import combinations

import numpy as np


def standardise(X, y):
    return (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std()


def ridge(X, y, members, shrinkage):
    """Return the coefficients and the objective of one model."""
    part = X[:, list(members)]
    coefs = np.linalg.solve(part.T @ part / len(y) + shrinkage * np.eye(len(members)), part.T @ y / len(y))
    return coefs, np.mean((y - part @ coefs) ** 2) + shrinkage * coefs @ coefs


def open_columns(models, g, sharing, p):
    return [j for j in range(p) if j not in models[g] and sum(j in model for model in models) < sharing]


def grow(X, y, n_models, size, sharing, shrinkage):
    models = [[] for _ in range(n_models)]
    for step in range(size):
        for g in range(n_models)[:: -1 if step % 2 else 1]:
            if candidates := open_columns(models, g, sharing, X.shape[1]):
                models[g].append(min(candidates, key=lambda j: ridge(X, y, [*models[g], j], shrinkage)[1]))
    return models


def neighbours(models, g, sharing, p):
    """Yield every model that one exchange makes of model g."""
    for leaver in models[g]:
        for newcomer in open_columns(models, g, sharing, p):
            yield [*(j for j in models[g] if j != leaver), newcomer]


def exchange(X, y, models, sharing, shrinkage):
    models = [list(model) for model in models]
    while True:
        before = list(models)
        for g in range(len(models)):
            rivals = [models[g], *neighbours(models, g, sharing, X.shape[1])]
            models[g] = min(rivals, key=lambda members: ridge(X, y, members, shrinkage)[1])
        if models == before:
            return models


def exhaustive_objective(X, y, size, disjoint_pair):
    """Return the least objective of one model, or of two that share nothing."""
    fits = {frozenset(s): ridge(X, y, s, 0)[1] for s in combinations(range(X.shape[1]), size)}
    if not disjoint_pair:
        return min(fits.values())
    return min(fits[a] + fits[b] for a, b in combinations(fits, 2) if not a & b)


def gradient_step(X, y, coefs, g, size, sharing):
    """Return model g after one step of the published projected subset gradient descent."""
    moved = coefs[g] + X.T @ (y - X @ coefs[g]) / np.linalg.norm(X, 2) ** 2
    moved[np.count_nonzero(np.delete(coefs, g, axis=0), axis=0) >= sharing] = 0
    moved[np.argsort(-np.abs(moved))[size:]] = 0
    return moved
