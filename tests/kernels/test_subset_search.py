import itertools

import numpy as np
import pytest
from reference import subset_search as reference

from sparsemble._kernels.subset_search import exchange_members, grow_models

CASES = pytest.mark.parametrize(
    ("seed", "sharing", "shrinkage"), [(0, 1, 0.0), (1, 2, 0.0), (2, 1, 0.05), (3, 2, 2.0), (4, 3, 1e-5)]
)


def problem(seed, n=25, p=17):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    return reference.standardise(X, X[:, :6] @ rng.normal(size=6) + rng.normal(size=n))


def grown(X, y, sizes, sharing, shrinkage, n_models=3):
    members = np.full((len(sizes), n_models, sizes[-1]), -1)
    coefs = np.zeros((len(sizes), n_models, 1, sizes[-1]))
    grow_models(
        X.T @ X / len(y), y[np.newaxis] @ X / len(y), shrinkage, sharing, np.array(sizes), members, coefs
    )
    return members, coefs


def assert_models(X, y, members, coefs, expected, shrinkage):
    for own, own_coefs, model in zip(members, coefs[:, 0], expected, strict=True):
        assert own[own >= 0].tolist() == model
        np.testing.assert_allclose(own_coefs[own >= 0], reference.ridge(X, y, model, shrinkage)[0])
        assert not own_coefs[own < 0].any()


@CASES
def test_growth_agrees_with_refitting_every_candidate(seed, sharing, shrinkage):
    X, y = problem(seed)
    sizes = [1, 3, 7]
    for size, members, coefs in zip(sizes, *grown(X, y, sizes, sharing, shrinkage), strict=True):
        assert_models(X, y, members, coefs, reference.grow(X, y, 3, size, sharing, shrinkage), shrinkage)


@CASES
def test_exchanges_agree_with_refitting_every_candidate(seed, sharing, shrinkage):
    X, y = problem(seed)
    members = np.random.default_rng(seed).permutation(17)[:15].reshape(3, 5)
    expected = reference.exchange(X, y, members.tolist(), sharing, shrinkage)
    gram, starts, coefs = X.T @ X / len(y), np.tile(X.T @ y / len(y), (3, 1, 1)), np.zeros((3, 1, 5))
    assert exchange_members(gram, starts, shrinkage, sharing, members, coefs)
    assert_models(X, y, members, coefs, expected, shrinkage)
    assert not exchange_members(gram, starts, shrinkage, sharing, members, coefs)


def test_the_first_of_tied_columns_wins_and_its_copies_stay_out():
    X, y = problem(0, p=6)
    X = np.column_stack([X, X * (1 + 1e-15), np.zeros(len(y))])
    members, _ = grown(X, y, [9], sharing=1, shrinkage=0.0, n_models=1)
    assert sorted(members[0, 0]) == [-1, -1, -1, 0, 1, 2, 3, 4, 5]


def test_several_responses_share_the_members_that_serve_them_best_together(rng):
    X, _ = problem(5)
    Y = X[:, :8] @ rng.normal(size=(8, 3)) + rng.normal(size=(25, 3))
    gram, starts = X.T @ X / 25, Y.T @ X / 25

    def left(members):
        return np.linalg.lstsq(X[:, members], Y)[1].sum()

    members, coefs, expected = np.full((1, 1, 4), -1), np.zeros((1, 1, 3, 4)), []
    grow_models(gram, starts, 0.0, 1, np.array([4]), members, coefs)
    for _ in range(4):
        expected.append(min(set(range(17)) - set(expected), key=lambda j: left([*expected, j])))
    assert members.ravel().tolist() == expected

    members = np.array([[13, 14, 15, 16]])
    assert exchange_members(gram, starts[np.newaxis], 0.0, 1, members, coefs[0])
    np.testing.assert_allclose(coefs[0, 0], np.linalg.lstsq(X[:, members[0]], Y)[0].T)
    for place, outsider in itertools.product(range(4), set(range(17)) - set(members[0])):
        assert left([*np.delete(members[0], place), outsider]) >= left(members[0])
