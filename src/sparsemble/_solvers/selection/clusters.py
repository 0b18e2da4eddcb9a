"""Clusters of near-duplicate variables that take turns in the model, and so split their evidence."""

from collections.abc import Sequence

import numpy as np

from sparsemble._solvers.selection.design import SelectionDesign
from sparsemble._solvers.selection.similarity import Similarity
from sparsemble._typing import Bools, Floats, Ints

# A variable or cluster this probable has no evidence left to gather.
_SETTLED = 0.99
# Clusters less probable than this are not worth a reader's time.
_NEGLIGIBLE = 0.1
# A copy this close belongs to the cluster whatever the chains did.
_COPY = 0.9999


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


def as_wholes(frequencies: Floats, clusters: Sequence[Ints], probabilities: Floats) -> Floats:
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
