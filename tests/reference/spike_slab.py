"""Posterior inclusion probabilities by enumerating every model, and integrating over the slab."""

from itertools import product

import numpy as np
from scipy.special import betaln, logsumexp


def whitened(block):
    left, singular, _ = np.linalg.svd(block - block.mean(axis=0), full_matrices=False)
    return left[:, singular > 1e-8] * np.sqrt(len(block))


def log_evidence(X, y):
    n = len(y)
    slabs = np.geomspace(10, 1e7, 600)
    left, singular, _ = np.linalg.svd(X, full_matrices=False)
    inflation = 1 + np.outer(slabs / n, singular**2)
    rss = y @ y - (1 - 1 / inflation) @ (left.T @ y) ** 2
    terms = -0.5 * (np.log(inflation).sum(axis=1) + (n - 1) * np.log(rss) + np.log(slabs))
    return logsumexp(terms, b=np.r_[0.5, np.ones(len(slabs) - 2), 0.5])


def posterior(blocks, y, forced=()):
    """Return every subset of the blocks of columns, as rows of booleans, and the probability of each."""
    p, blocks = len(blocks), [whitened(block) for block in blocks]
    fixed = [np.empty((len(y), 0)), *map(whitened, forced)]
    models = np.array(list(product([False, True], repeat=p)))
    logs = np.array(
        [
            log_evidence(np.hstack(fixed + [blocks[j] for j in np.flatnonzero(model)]), y - y.mean())
            + betaln(1 + model.sum(), 2 * p - model.sum())
            for model in models
        ]
    )
    return models, np.exp(logs - logsumexp(logs))
