"""How alike variables are, and clusters of near-duplicates that take turns in the model."""

from collections.abc import Sequence

import numpy as np

from sparsemble._kernels.linear_algebra import COLLINEAR
from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._typing import Bools, Floats, Ints

# A variable or cluster this probable has no evidence left to gather.
_SETTLED = 0.99
# Clusters less probable than this are not worth a reader's time.
_NEGLIGIBLE = 0.1
# A copy this close belongs to the cluster whatever the chains did.
_COPY = 0.9999


class Similarity:
    """How alike variables are: the absolute correlation on the rows where both are observed.

    For factors it is the root mean square of the canonical correlations, over the wider one's columns.
    """

    def __init__(self, design: SelectionDesign, variables: Ints) -> None:
        self._design = design
        self._widths = design.widths[variables]
        self._columns = design.table.columns.take(design.columns_of(variables), axis=0)
        if design.has_gaps:
            self._observed = 1.0 - np.isnan(self._columns)
            self._squares = np.square(np.nan_to_num(self._columns, copy=False))

    def to(self, variable: int) -> Floats:
        """Return the similarity of each of the variables to this one."""
        starts = self._design.table.starts
        own = self._design.table.columns[starts[variable] : starts[variable + 1]].T
        if self._design.has_gaps:
            squared = self._pairwise_squared_correlations(np.nan_to_num(own), 1.0 - np.isnan(own))
        else:
            squared = np.square(self._columns @ own / len(own))
        sums = np.add.reduceat(squared.sum(axis=1), np.cumsum(self._widths) - self._widths)
        return np.sqrt(sums / np.maximum(self._widths, own.shape[1]))

    def _pairwise_squared_correlations(self, own: Floats, observed: Floats) -> Floats:
        counts = self._observed @ observed
        divisors = np.maximum(counts, 1.0)
        sums, own_sums = self._columns @ observed, self._observed @ own
        products = self._columns @ own - sums * own_sums / divisors
        squares = self._squares @ observed - sums**2 / divisors
        own_squares = self._observed @ own**2 - own_sums**2 / divisors
        # A handful of shared rows can correlate perfectly by chance.
        valid = (counts >= 5) & (np.minimum(squares, own_squares) > COLLINEAR * counts)
        return np.divide(products**2, squares * own_squares, out=np.zeros_like(products), where=valid)


def find_clusters(
    design: SelectionDesign, frequencies: Floats, draws: Sequence[Ints], min_correlation: float
) -> tuple[list[Ints], Bools]:
    """Return disjoint clusters, most probable first, and whether each has a member in each draw.

    Members stand in order of frequency. Correlation alone would make one cluster of a whole spectrum,
    so a member must also be a substitute: one drawn mostly when the rest of its cluster is not.
    """
    seen, positions = np.unique(np.concatenate(draws), return_inverse=True)
    presence = np.zeros((len(seen), len(draws)), dtype=bool)
    presence[positions, np.repeat(np.arange(len(draws)), [len(draw) for draw in draws])] = True
    similarity, available = Similarity(design, seen), np.ones(len(seen), dtype=bool)
    found = []
    for seed in np.argsort(-frequencies[seen], kind="stable"):
        if not available[seed]:
            continue
        available[seed] = False
        closeness = similarity.to(seen[seed])
        near = np.flatnonzero(available & (closeness >= min_correlation))
        members, covered = _gather(
            seed, near[np.argsort(-closeness[near], kind="stable")], closeness, presence
        )
        if len(members) > 1 and covered.mean() >= _NEGLIGIBLE:
            available[members] = False
            found.append((seen[members], covered))
    found.sort(key=lambda cluster: -cluster[1].sum())
    clusters = _with_copies(design, [members for members, _ in found])
    clusters = [members[np.argsort(-frequencies[members], kind="stable")] for members in clusters]
    return clusters, np.array([covered for _, covered in found], dtype=bool).reshape(-1, len(draws))


def merge_clusters(frequencies: Floats, clusters: Sequence[Ints], probabilities: Floats) -> Floats:
    """Return the frequencies with each cluster as one: its leader has its probability, and the rest 0."""
    merged = frequencies.copy()
    for members, probability in zip(clusters, probabilities, strict=True):
        merged[members] = 0.0
        merged[members[0]] = probability
    return merged


def _gather(seed: int, candidates: Ints, closeness: Floats, presence: Bools) -> tuple[list[int], Bools]:
    members, covered = [seed], presence[seed].copy()
    for candidate in candidates:
        is_substitute = covered.mean() < _SETTLED and covered[presence[candidate]].mean() < 0.5
        if is_substitute or closeness[candidate] >= _COPY:
            members.append(candidate)
            covered |= presence[candidate]
    return members, covered


def _with_copies(design: SelectionDesign, clusters: list[Ints]) -> list[Ints]:
    if not clusters:
        return clusters
    others = np.setdiff1d(design.free, np.concatenate(clusters))
    similarity, available = Similarity(design, others), np.ones(len(others), dtype=bool)
    extended = []
    for members in clusters:
        copies = available & (similarity.to(members[0]) >= _COPY)
        available &= ~copies
        extended.append(np.concatenate([members, others[copies]]))
    return extended
