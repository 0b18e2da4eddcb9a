"""Posterior inclusion probabilities by enumerating every model, and integrating over the slab."""

from itertools import product

import numpy as np
from scipy.special import betaln, log_ndtr, logsumexp


def whitened(block):
    left, singular, _ = np.linalg.svd(block - block.mean(axis=0), full_matrices=False)
    return left[:, singular > 1e-8] * np.sqrt(len(block))


def log_evidence(X, y):
    y = y.reshape(len(y), -1)
    n, k = y.shape
    slabs = np.geomspace(10, 1e10, 900)
    left, singular, _ = np.linalg.svd(X, full_matrices=False)
    inflation = 1 + np.outer(slabs / n, singular**2)
    rss = np.sum(y**2) - (1 - 1 / inflation) @ np.sum((left.T @ y) ** 2, axis=1)
    terms = -0.5 * (k * np.log(inflation).sum(axis=1) + k * (n - 1) * np.log(rss) + np.log(slabs))
    return logsumexp(terms, b=np.r_[0.5, np.ones(len(slabs) - 2), 0.5])


def posterior(blocks, y, forced=()):
    """Return every subset of the blocks of columns, as rows of booleans, and the probability of each."""
    p, blocks = len(blocks), [whitened(block) for block in blocks]
    fixed = [np.empty((len(y), 0)), *map(whitened, forced)]
    models = np.array(list(product([False, True], repeat=p)))
    logs = np.array(
        [
            log_evidence(np.hstack(fixed + [blocks[j] for j in np.flatnonzero(model)]), y - y.mean(axis=0))
            + betaln(1 + model.sum(), 2 * p - model.sum())
            for model in models
        ]
    )
    return models, np.exp(logs - logsumexp(logs))


def inclusion(log_evidence_of, p):
    """Return each of p variables' probability, given the log evidence of a model as a row of booleans."""
    models = np.array(list(product([False, True], repeat=p)))
    logs = np.array(
        [log_evidence_of(model) + betaln(1 + model.sum(), 2 * p - model.sum()) for model in models]
    )
    return np.exp(logs - logsumexp(logs)) @ models


def slab_prior(top, count):
    slabs = np.geomspace(10, top, count)
    weights = slabs**-0.5 * np.r_[0.5, np.ones(count - 2), 0.5]
    return slabs, weights / weights.sum()


def probit_inclusion(X, y):
    """Sum the probit likelihood over a grid of the intercept and the coefficients."""
    (n, p), grid = X.shape, np.linspace(-4, 4, 41)
    X, (slabs, weights) = (X - X.mean(axis=0)) / X.std(axis=0), slab_prior(max(n, 40), 30)

    def log_evidence_of(model):
        points = np.array(list(product(grid, repeat=1 + model.sum())))
        likelihoods = log_ndtr((2 * y - 1) * (points[:, :1] + points[:, 1:] @ X[:, model].T)).sum(axis=1)
        squares, variances = np.sum(points[:, 1:] ** 2, axis=1, keepdims=True), slabs / n
        cells = (
            np.exp(-squares / variances / 2)
            * (np.ptp(grid[:2]) / np.sqrt(2 * np.pi * variances)) ** model.sum()
        )
        return logsumexp(likelihoods, b=cells @ weights)

    return inclusion(log_evidence_of, p)


def mixed_inclusion(X, y, subjects, levels):
    """Return the probabilities of X's columns, then of a factor, from the rows' whole covariance matrix."""
    (n, p), ratios = X.shape, np.geomspace(1e-3, 1e4, 24)
    prior = ratios / (1 + ratios) ** 2 / np.sum(ratios / (1 + ratios) ** 2)
    rows = np.column_stack([np.ones(n), (X - X.mean(axis=0)) / X.std(axis=0), y])
    slabs, weights = slab_prior(1e10, 90)

    def log_evidence_of(model):
        factor_ratios, factor_prior = (ratios, prior) if model[-1] else (np.zeros(1), np.ones(1))
        pairs = np.array(list(product(ratios, factor_ratios)))
        covariances = np.eye(n) + np.tensordot(pairs, [c == c[:, None] for c in (subjects, levels)], 1)
        used, size = rows[:, np.r_[True, model[:-1], True]], model[:-1].sum()
        ridges = np.multiply.outer(n / slabs, np.diag(np.r_[0, np.ones(size), 0]))
        moments = (used.T @ np.linalg.solve(covariances, used))[:, None] + ridges
        whole, head = np.linalg.slogdet(moments)[1], np.linalg.slogdet(moments[..., :-1, :-1])[1]
        log_dets = np.linalg.slogdet(covariances)[1][:, None] + head + size * np.log(slabs / n)
        cells = np.outer(np.outer(prior, factor_prior), weights)
        return logsumexp(-0.5 * (log_dets + (n - 1) * (whole - head)), b=cells)

    return inclusion(log_evidence_of, p + 1)
