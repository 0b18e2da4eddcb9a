import numpy as np
import pytest
from sklearn.model_selection import LeaveOneGroupOut

from sparsemble._outcomes import read_response
from sparsemble._validation.splits import make_splits
from sparsemble.exceptions import DataError, SettingError

Y = np.repeat([0.0, 1.0], [20, 10])
SUBJECTS = np.array([f"s{i // 2}" for i in range(30)])


def held_out(cv, y=Y, groups=None, *, stratify=False, seed=0):
    splits = make_splits(
        cv,
        read_response(y, len(y), family="multinomial" if stratify else "gaussian", groups=groups),
        random_state=seed,
    )
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(len(y)))
    return [list(test) for _, test in splits]


@pytest.mark.parametrize("groups", [None, SUBJECTS], ids=["rows", "subjects"])
@pytest.mark.parametrize("stratify", [False, True])
def test_folds_partition_the_rows_and_follow_the_seed(groups, stratify):
    folds = held_out(5, groups=groups, stratify=stratify)
    assert len(folds) == 5
    assert sorted(np.concatenate(folds)) == list(range(30))
    assert folds == held_out(5, groups=groups, stratify=stratify)
    assert folds != held_out(5, groups=groups, stratify=stratify, seed=1)
    if stratify:
        assert [Y[fold].sum() for fold in folds] == [2] * 5
    if groups is not None:
        assert sum(len(set(groups[fold])) for fold in folds) == 15


def test_there_are_no_more_folds_than_rows_groups_or_members_of_a_class():
    assert len(held_out(5, np.arange(3.0))) == 3
    assert len(held_out(5, groups=np.arange(30) % 2)) == 2
    assert len(held_out(5, np.repeat([0.0, 1.0], [27, 3]), stratify=True)) == 3
    assert len(held_out(5, np.repeat([0.0, 1.0], [29, 1]), stratify=True)) == 5


def test_splitters_indices_and_masks_are_taken_as_given():
    assert held_out(LeaveOneGroupOut(), groups=SUBJECTS) == [[i, i + 1] for i in range(0, 30, 2)]
    assert held_out([(range(2, 30), [0, 1])]) == [[0, 1]]
    assert held_out([(Y == 0, Y == 1)]) == [list(range(20, 30))]


@pytest.mark.parametrize("cv", [1, True, 2.5, "five", [], [([], [0])], [([0], [99])], LeaveOneGroupOut()])
def test_an_impossible_cv_is_refused(cv):
    with pytest.raises(SettingError, match="cv"):
        held_out(cv)


@pytest.mark.parametrize(
    ("groups", "message"),
    [([1, 2], "30 rows but 2 groups"), ([None, *range(29)], "missing in 1"), ([1] * 30, "at least 2 groups")],
)
def test_impossible_groups_are_refused(groups, message):
    with pytest.raises(DataError, match=message):
        held_out(5, groups=groups)


def test_unequal_groups_share_out_rare_cases_and_still_follow_the_seed():
    groups = np.repeat(np.arange(20), np.arange(1, 21))
    y = np.isin(groups, [2, 5, 9, 12, 17]) * 1.0
    partitions = set()
    for seed in range(20):
        folds = held_out(5, y, groups, stratify=True, seed=seed)
        assert all(0 < y[fold].mean() < 1 for fold in folds)
        partitions.add(frozenset(map(tuple, folds)))
    assert len(partitions) > 15


def test_a_rare_class_among_several_costs_no_folds_and_is_never_held_out_whole():
    y = np.repeat([0.0, 1.0, 2.0], [15, 13, 2])
    folds = held_out(5, y, stratify=True)
    assert sorted((y[fold] == 2).sum() for fold in folds) == [0, 0, 0, 1, 1]
