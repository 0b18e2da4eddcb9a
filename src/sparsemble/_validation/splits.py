"""The rows of each fold, for tuning and for assessment alike."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold, check_cv

from sparsemble._parallel import task_seeds
from sparsemble._settings import check_integer
from sparsemble._typing import RandomState, Splitter
from sparsemble._validation.folds import Split
from sparsemble.exceptions import DataError, SettingError


def make_splits(
    cv: Splitter, y: NDArray[Any], groups: Any = None, *, stratify: bool, random_state: RandomState
) -> list[Split]:
    """Return the training and test rows of each fold.

    A number of folds gives shuffled folds that keep each group whole, and fewer of them if there are
    too few rows, groups or members of a class.
    """
    if groups is not None:
        groups = group_codes(groups, len(y))
    if isinstance(cv, Integral) or cv is None:
        n_folds = check_integer("cv", 5 if cv is None else cv, low=2)
        cv = _shuffled_splitter(n_folds, y, groups, stratify, task_seeds(random_state, 1)[0])
    rows = np.arange(len(y))
    try:
        pairs = check_cv(cv).split(rows[:, np.newaxis], y, groups)
        splits = [(rows[train], rows[test]) for train, test in pairs]
    except (ValueError, IndexError) as error:
        raise SettingError(f"cv cannot split these {len(y)} rows: {error}") from None
    splits = [(train, test) for train, test in splits if len(test)]
    if not splits or not all(len(train) for train, _ in splits):
        raise SettingError("cv gave no fold, or a fold with no training rows. Give a number of folds.")
    return splits


def group_codes(groups: Any, n_rows: int) -> NDArray[Any]:
    """Return the group of each row as a number, counted from 0."""
    labels = np.asarray(groups).ravel()
    if len(labels) != n_rows:
        raise DataError(f"There are {n_rows} rows but {len(labels)} groups. Give one group for each row.")
    codes = pd.factorize(labels)[0]
    if (codes < 0).any():
        raise DataError(f"The group is missing in {(codes < 0).sum()} rows. Fill it in, or drop those rows.")
    return codes


def _shuffled_splitter(n_folds: int, y: NDArray[Any], groups: Any, stratify: bool, seed: int) -> Splitter:
    n_units = len(y) if groups is None else groups.max() + 1
    if n_units < 2:
        raise DataError("Cross-validation needs at least 2 groups of rows, and there is 1. Add more data.")
    rarest = pd.Series(y).value_counts().min() if stratify else 0
    if rarest >= 2:
        splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
        n_folds = min(n_folds, rarest)
    else:
        splitter = KFold if groups is None else GroupKFold
    return splitter(int(min(n_folds, n_units)), shuffle=True, random_state=seed)
