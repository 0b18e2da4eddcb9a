"""The rows of each fold, for tuning and for assessment alike."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv

from sparsemble._families import Response
from sparsemble._parallel import task_seeds
from sparsemble._settings import check_integer
from sparsemble._typing import Floats, Ints, RandomState, Splitter
from sparsemble.exceptions import DataError, SettingError

Split = tuple[Ints, Ints]


def make_splits(
    cv: Splitter, response: Response, groups: Any = None, *, random_state: RandomState
) -> list[Split]:
    """Return the training and test rows of each fold, without the rows that have no weight.

    A number of folds gives shuffled folds that keep each group whole and share out the family's strata,
    and fewer of them if there are too few rows, groups or members of a class.
    """
    groups, rows = group_codes(groups, len(response)), np.arange(len(response))
    y = response.values if response.strata is None else response.strata
    if isinstance(cv, Integral) or cv is None:
        n_folds, rows = check_integer("cv", 5 if cv is None else cv, low=2), response.counted
        groups = None if groups is None else pd.factorize(groups[rows])[0]
        cv = _shuffled_folds(n_folds, response.take(rows), groups, task_seeds(random_state, 1)[0])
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


def group_codes(groups: Any, n_rows: int) -> Ints | None:
    """Return the group of each row as a number, counted from 0, if there are groups."""
    if groups is None:
        return None
    labels = np.asarray(groups).ravel()
    if len(labels) != n_rows:
        raise DataError(f"There are {n_rows} rows but {len(labels)} groups. Give one group for each row.")
    codes = pd.factorize(labels)[0]
    if (codes < 0).any():
        raise DataError(f"The group is missing in {(codes < 0).sum()} rows. Fill it in, or drop those rows.")
    return codes


def _shuffled_folds(n_folds: int, response: Response, groups: Ints | None, seed: int) -> Iterable[Split]:
    rows, strata = np.arange(len(response)), response.strata
    n_units = len(rows) if groups is None else int(groups.max()) + 1
    if n_units < 2:
        raise DataError("Cross-validation needs at least 2 groups of rows, and there is 1. Add more data.")
    n_folds = min(n_folds, n_units, response.family.most_folds(response))
    if strata is None:
        splitter = KFold if groups is None else GroupKFold
        return splitter(n_folds, shuffle=True, random_state=seed).split(rows, groups=groups)
    if groups is None and np.unique(strata, return_counts=True)[1].min() >= n_folds:
        return StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(rows, strata)
    folds = _dealt(n_folds, strata, rows if groups is None else groups, np.random.default_rng(seed))
    return [(rows[folds != fold], rows[folds == fold]) for fold in range(n_folds)]


def _dealt(n_folds: int, strata: Floats, groups: Ints, rng: np.random.Generator) -> Ints:
    """Return each row's fold. In random order, each group joins the fold that most lacks its strata.

    scikit-learn's splitters refuse rare strata and, with groups, some versions lose the strata or the seed.
    """
    kinds = np.unique(strata, return_inverse=True)[1]
    shares = np.zeros((groups.max() + 1, kinds.max() + 1))
    np.add.at(shares, (groups, kinds), 1 / np.bincount(kinds)[kinds])
    # A group that holds much of a stratum goes early, while there is room to even it out.
    order = np.argsort(-shares.max(axis=1) * rng.uniform(1, 4, len(shares)))
    held, folds = np.zeros((n_folds, shares.shape[1])), np.empty(len(shares), dtype=np.int64)
    for group in order:
        folds[group] = np.lexsort((held.sum(axis=1), (held @ shares[group]).round(12)))[0]
        held[folds[group]] += shares[group]
    return folds[groups]
