"""Telling the gaps that are values below a detection limit from those that fall at random.

The response has no say. Each column gives two likelihood ratios: whether its gaps lie where correlated
columns predict low values, and whether its values look cut off from below at just its share of gaps. The
prior odds come from the columns that are named like it, so that an assay is judged together.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from sparsemble._design.scaling import MIN_OBSERVED
from sparsemble._typing import Bools, Floats, Ints

KINDS = ("auto", "random", "low")
AUTO, RANDOM, LOW = range(3)

# Scores, codes and genotypes take fewer values than this, and have no detection limit.
_LEAST_VALUES = 8
# These bound the work for each column.
_MOST_ROWS, _MOST_PREDICTORS, _N_QUANTILES = 400, 300, 32
# Gaps that depend on another column can mimic the first ratio, and an odd distribution the second. Neither
# alone overcomes the prior odds of a column that has no others like it.
_MOST_EVIDENCE, _PRIOR_ODDS = 3.0, 0.02
# The columns of a series are more often all of one kind than their shares alone would say.
_LIKENESS = 1.5
# If none of this many columns of a series is low, their prior outweighs the most that another can show.
_SAMPLED = 200
_SHAPE_WEIGHT, _LEAST_SERIES = 3.0, 10
_AFTER_STEM = re.compile(r"[\d_]")


class GapEvidence(NamedTuple):
    """Each column's verdict, and whether each of the two signs of a limit spoke for one."""

    is_low: Bools
    is_predicted_low: Bools
    is_cut_off: Bools


def find_low_gaps(X: Floats, names: Sequence[str]) -> GapEvidence:
    """Judge numeric columns, in rows that all have weight."""
    X = X[:: -(-len(X) // (5 * _MOST_ROWS))]
    counts = len(X) - np.count_nonzero(np.isnan(X), axis=0)
    columns = np.flatnonzero((counts < len(X)) & (counts > 0))
    if len(columns) > 2 * _SAMPLED:
        series = _series([names[j] for j in columns.tolist()])
        each = (columns[series == code] for code in np.unique(series))
        sample = np.concatenate([own[:: len(own) // _SAMPLED or 1] for own in each])
        if 2 * len(sample) < len(columns) and not (found := _judged(X, names, counts, sample)).is_low.any():
            return found
    return _judged(X, names, counts, columns)


def _judged(X: Floats, names: Sequence[str], counts: Ints, columns: Ints) -> GapEvidence:
    """Judge some columns, given every column's number of values."""
    found = GapEvidence(*np.zeros((3, X.shape[1]), dtype=bool))
    ordered = np.sort(X.T[columns], axis=1)
    n_values = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
    is_measured = n_values >= np.minimum(_LEAST_VALUES, counts[columns])
    columns, ordered = columns[is_measured], ordered[is_measured]
    if not (is_judged := counts[columns] >= MIN_OBSERVED).any():
        return found
    ratios = np.zeros((2, len(columns)))
    ratios[0, is_judged] = _position_evidence(X[:: -(-len(X) // _MOST_ROWS)], columns[is_judged])
    ratios[1, is_judged] = _shape_evidence(ordered[is_judged], counts[columns[is_judged]])
    evidence, chances = np.minimum(ratios, _MOST_EVIDENCE).sum(axis=0), np.full(len(columns), 0.5)
    series = _series([names[j] for j in columns])
    for _ in range(30):
        low, rest = (
            np.bincount(series, own)[series] - own for own in np.array([chances, 1 - chances]) * is_judged
        )
        log_odds = _LIKENESS * np.log((low + _PRIOR_ODDS ** (1 / _LIKENESS)) / (rest + 1))
        chances = expit(evidence + np.minimum(log_odds, _MOST_EVIDENCE))
    for marks, own in zip(found, [chances > 0.5, *(ratios > 0)], strict=True):
        marks[columns] = own
    return found


def _series(names: Sequence[str]) -> Ints:
    """Return a code for each long series of names such as protein_1, and 0 for all the other names."""
    stems = [_AFTER_STEM.split(name, 1)[0] for name in names]
    _, codes, sizes = np.unique(stems, return_inverse=True, return_counts=True)
    return np.where(sizes[codes] >= _LEAST_SERIES, codes + 1, 0)


def _position_evidence(X: Floats, columns: Ints) -> Floats:
    """Return the log likelihood ratio of how low the other columns predict each one's gaps to be."""
    n, pool = len(X), np.linspace(0, X.shape[1] - 1, min(X.shape[1], _MOST_PREDICTORS)).astype(np.int64)
    targets, predictors = _bounded_scores(X[:, columns]), _bounded_scores(X[:, pool])
    predicted = np.empty_like(targets)
    # Each half of the rows is predicted from the other, so that chance correlations promise nothing.
    for half in (0, 1):
        first, second = targets[half::2], predictors[half::2]
        links = second.T @ first / np.float32(len(first))
        links[pool[:, np.newaxis] == columns] = 0.0
        links *= np.maximum(links * links - np.float32(4 / len(first)), 0)
        part = predictors[1 - half :: 2] @ links
        part -= part.mean(axis=0)
        predicted[1 - half :: 2] = part / np.maximum(part.std(axis=0), 1e-20)
    gaps = np.isnan(X[:, columns])
    shares = np.clip(gaps.mean(axis=0), 0.5 / n, 1 - 0.5 / n)
    spreads = np.sqrt(shares * (1 - shares))
    lowness = -np.einsum("ij,ij->j", predicted, gaps) / spreads / np.sqrt(n)
    # What the slope among the values that were seen implies for a normal column that is cut at this share.
    limits = ndtri(shares)
    hazards = np.exp(-(limits**2) / 2) / np.sqrt(2 * np.pi) / (1 - shares)
    kept_spreads = np.sqrt((1 + limits * hazards - hazards**2) * (1 - shares))
    correlations = np.clip(np.mean(predicted * targets, axis=0) / kept_spreads, 0, 1)
    expected = np.sqrt(n) * correlations * hazards * (1 - shares) / spreads
    # A real limit is blurred, so the gaps may lie only part of the way down.
    expected, variances = 0.7 * expected, 1 + (0.3 * expected) ** 2
    ratios = np.maximum(lowness, 0) ** 2 - (lowness - expected) ** 2 / variances - np.log(variances)
    return (ratios + np.minimum(lowness, 0).clip(-2) ** 2) / 2


def _bounded_scores(X: Floats) -> Floats:
    """Return columns of mean square 1 in which no cell dominates, with 0 for a gap."""
    seen = ~np.isnan(X)
    counts, cells = np.maximum(seen.sum(axis=0), 1), np.where(seen, X, 0.0)
    cells = (cells - cells.sum(axis=0) / counts) * seen
    cells = np.tanh((cells / np.maximum(2 * np.abs(cells).sum(axis=0) / counts, 1e-300)).astype(np.float32))
    cells = (cells - cells.sum(axis=0) / counts.astype(np.float32)) * seen
    spreads = cells.std(axis=0)
    return cells / np.where(spreads > 1e-4, spreads, np.float32(np.inf))


def _shape_evidence(ordered: Floats, counts: Ints) -> Floats:
    """Compare the quantiles with those of a normal column that is cut off, and of some whole ones."""
    places = np.outer(counts - 1, np.linspace(0, 1, _N_QUANTILES)).round().astype(np.int64)
    values, levels = np.take_along_axis(ordered, places, axis=1), (places + 0.5) / counts[:, np.newaxis]
    shares = 1 - counts[:, np.newaxis] / ordered.shape[1]
    positive = np.where(values[:, :1] > 0, values, 1.0)
    logs, whole, cut = np.log(positive), ndtri(levels), ndtri(shares + (1 - shares) * levels)
    as_cut = np.minimum(_misfit(values, cut), _misfit(logs, cut))
    shapes = [(values, whole), (logs, whole), (np.cbrt(positive), whole), (values, levels)]
    # A skewed column that was centred has no logarithm.
    shapes.append((values, np.where(values[:, :1] > 0, whole, -np.log1p(-levels))))
    as_whole = np.min([_misfit(*shape) for shape in shapes], axis=0)
    # Even the right shape leaves about this much.
    floor = 1 / counts
    return _SHAPE_WEIGHT * np.log((as_whole + floor) / (as_cut + floor))


def _misfit(values: Floats, quantiles: Floats) -> Floats:
    """Return 1 less the squared correlation of each row."""
    a, b = (one - one.mean(axis=1, keepdims=True) for one in (values, quantiles))
    a /= np.maximum(np.abs(a).max(axis=1, keepdims=True), 1e-300)
    products, squares = np.einsum("ij,ij->i", a, b), np.einsum("ij,ij->i", a, a) * np.einsum("ij,ij->i", b, b)
    return 1 - products**2 / np.maximum(squares, 1e-300)
