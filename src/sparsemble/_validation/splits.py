"""The rows of each fold, for tuning and for assessment alike."""

from collections.abc import Iterable
from numbers import Integral

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv

from sparsemble._outcomes import Response
from sparsemble._parallel import task_seeds
from sparsemble._settings import check_integer
from sparsemble._typing import Floats, Ints, RandomState, Splitter
from sparsemble.exceptions import DataError, SettingError

Split = tuple[Ints, Ints]


def make_splits(cv: Splitter, response: Response, *, random_state: RandomState) -> list[Split]:
    """Return the training and test rows of each fold, without the rows that have no weight.

    A number of folds gives shuffled folds that keep each group whole and share out classes and events,
    and fewer of them if there are too few rows, groups or members of a class.
    """
    groups, rows = response.groups, np.arange(len(response))
    y = response.values if response.stratify is None else response.stratify
    if isinstance(cv, Integral) or cv is None:
        n_folds, rows = check_integer("cv", 5 if cv is None else cv, low=2), response.counted
        cv = _shuffled_folds(n_folds, response.take(rows).renumbered(), task_seeds(random_state, 1)[0])
    try:
        pairs = check_cv(cv).split(rows[:, np.newaxis], y, groups)
        chosen = [(rows[train], rows[test]) for train, test in pairs]
    except (ValueError, IndexError) as error:
        raise SettingError(f"cv cannot split these {len(response)} rows: {error}") from None
    counts = response.weights > 0
    splits = [(train[counts[train]], test[counts[test]]) for train, test in chosen if counts[test].any()]
    if not splits or not all(len(train) for train, _ in splits):
        raise SettingError("cv gave no fold, or a fold with no training rows. Give a number of folds.")
    return splits


def _shuffled_folds(n_folds: int, response: Response, seed: int) -> Iterable[Split]:
    rows, labels, groups = np.arange(len(response)), response.stratify, response.groups
    n_units = len(rows) if groups is None else int(groups.max()) + 1
    if n_units < 2:
        raise DataError("Cross-validation needs at least 2 groups of rows, and there is 1. Add more data.")
    n_folds = min(n_folds, n_units, response.outcome.most_folds(response))
    if labels is None:
        splitter = KFold if groups is None else GroupKFold
        return splitter(n_folds, shuffle=True, random_state=seed).split(rows, groups=groups)
    if groups is None and np.unique(labels, return_counts=True)[1].min() >= n_folds:
        return StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(rows, labels)
    folds = _dealt(n_folds, labels, response.units, np.random.default_rng(seed))
    return [(rows[folds != fold], rows[folds == fold]) for fold in range(n_folds)]


def _dealt(n_folds: int, labels: Floats, groups: Ints, rng: np.random.Generator) -> Ints:
    """Return each row's fold. In random order, each group joins the fold that most lacks its labels.

    scikit-learn's splitters refuse rare labels and, with groups, some versions lose the labels or the seed.
    """
    kinds = np.unique(labels, return_inverse=True)[1]
    shares = np.zeros((groups.max() + 1, kinds.max() + 1))
    np.add.at(shares, (groups, kinds), 1 / np.bincount(kinds)[kinds])
    # A group that holds much of a label goes early, while there is room to even it out.
    order = np.argsort(-shares.max(axis=1) * rng.uniform(1, 4, len(shares)))
    held, folds = np.zeros((n_folds, shares.shape[1])), np.empty(len(shares), dtype=np.int64)
    for group in order:
        folds[group] = np.lexsort((held.sum(axis=1), (held @ shares[group]).round(12)))[0]
        held[folds[group]] += shares[group]
    return folds[groups]
