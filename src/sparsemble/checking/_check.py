"""The list of rules, and the function that runs them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparsemble._estimator.compact import with_nan_for_gaps
from sparsemble._estimator.inputs import as_frame, as_matrix, warn_if_unaligned, with_text_names
from sparsemble._outcomes import read_response
from sparsemble._outcomes.reading import read_codes
from sparsemble._typing import TableLike
from sparsemble.checking import _leaks, _rows, _values
from sparsemble.checking._table import Finding, Table
from sparsemble.exceptions import DataError

_MOST_COMPACT_CELLS = 1 << 23


def _kind_of_response(table: Table) -> Iterator[Finding]:
    """Find that the response may be of another kind than it was read as."""
    if table.response is not None:
        for advice in table.response.outcome.advice(table.response, table.target, table.names):
            # Advice that involves another column is a leak.
            yield Finding(
                rule="kind of response", level="warning" if advice.columns else "note", **vars(advice)
            )


RULES: tuple[Callable[[Table], Iterator[Finding]], ...] = (
    _values.missing_codes,
    _values.zeros_apart,
    _values.gross_cells,
    _rows.repeated_subjects,
    _rows.duplicated_rows,
    _leaks.identifiers,
    _leaks.response_leaks,
    _leaks.counters,
    _values.separation,
    _kind_of_response,
    _values.unused_columns,
)


def check_table(
    X: TableLike,
    y: Any = None,
    *,
    groups: ArrayLike | None = None,
    family: str = "auto",
    exposure: ArrayLike | None = None,
) -> list[Finding]:
    """Look for faults in a table that would make a result wrong without a sign.

    It finds codes for missing values, zeros that stand apart, extreme values, repeated subjects and rows,
    columns that leak the response, separation, a response that may be of another kind, and columns with
    too little in them.
    It changes nothing, and an empty list does not prove that the table is sound.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_samples, n_features)
        The predictors, as an estimator would get them.
    y : array-like, default=None
        The response. Without it, the rules that need one are skipped.
    groups : array-like of shape (n_samples,), default=None
        The subject of each row. Rows of one subject may then be alike.
    family : str, default="auto"
        The kind of response, as an estimator takes it.
    exposure : array-like of shape (n_samples,), default=None
        The exposure of each count, so that a column which holds their ratio is found.

    Returns
    -------
    list of Finding
        Warnings first, and then notes.
    """
    frame = as_frame(X)
    if frame is None:
        frame = pd.DataFrame(as_matrix(X), copy=False).add_prefix("x")
    if not len(frame):
        raise DataError("The table has no rows to check. Add some.")
    warn_if_unaligned(X, y=y, groups=groups, exposure=exposure)
    response = None if y is None else read_response(y, len(frame), family=family, exposure=exposure)
    groups_name = str(groups.name) if isinstance(groups, pd.Series) else ""
    codes = None if groups is None else read_codes(groups, len(frame), "group", "groups")[0]
    table = Table(
        checked := with_nan_for_gaps(_part_to_check(with_text_names(frame))), response, codes, groups_name
    )
    findings = [finding for rule in RULES for finding in rule(table)]
    if checked.shape != frame.shape:
        problem = f"The table is large, so only {checked.shape[1]:,} of its columns are checked for faults."
        findings.append(Finding(rule="size", level="note", problem=problem, remedy="", command_remedy=""))
    return sorted(findings, key=lambda finding: finding.level == "note")


def _part_to_check(X: pd.DataFrame) -> pd.DataFrame:
    """Return the predictors, but only the fullest of a large compact matrix: the rules make them dense."""
    most = _MOST_COMPACT_CELLS // len(X)
    is_sparse = np.array([isinstance(kind, pd.SparseDtype) for kind in X.dtypes], dtype=bool)
    is_compact = is_sparse | np.array([kind in (np.int8, np.float32) for kind in X.dtypes], dtype=bool)
    if is_compact.sum() <= most:
        return X
    # Among equals, columns from all over the table, since neighbours are often alike.
    ranks = np.random.default_rng(0).random(X.shape[1]) - len(X) * is_compact
    ranks[is_sparse] += [X.iloc[:, j].array.npoints for j in np.flatnonzero(is_sparse)]
    return X.iloc[:, np.sort(np.argsort(-ranks)[:most])]
