"""From what a user passes as y to a `Response`. This is the one place where an outcome is chosen."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sparsemble._outcomes.base import ALL_TASKS, OUTCOMES, Outcome, Response, Task
from sparsemble._outcomes.vectors import as_numbers, as_vector, columns_of, refuse
from sparsemble._settings import check_choice, list_names, spelt, target_roles
from sparsemble._text import level_label
from sparsemble._typing import Floats, Ints
from sparsemble.exceptions import DataError, SettingError

# Sums of whole numbers are exact up to about here.
_MOST_COPIES = 1e12


class ResponseSettings(TypedDict):
    """How an estimator reads y."""

    family: str
    tasks: Collection[Task]
    positive: Any


class ByRow(TypedDict, total=False):
    """The arguments beside y that have a value for each row."""

    groups: ArrayLike | None
    sample_weight: ArrayLike | None
    frequency_weight: ArrayLike | None
    exposure: ArrayLike | None
    strata: ArrayLike | None


def read_response(
    y: Any,
    n_rows: int,
    *,
    family: Any = "auto",
    tasks: Collection[Task] = ALL_TASKS,
    positive: Any = None,
    **by_row: Unpack[ByRow],
) -> Response:
    """Return the response of the named family or, among those for `tasks`, of the one that y suggests.

    A `Response` keeps its outcome, so that a refit on some rows never decides again.
    """
    if isinstance(y, Response):
        if y.outcome.task not in tasks or family not in ("auto", y.outcome.name, y.family):
            raise SettingError(f"The estimator is not set to learn {y.outcome.description}. Choose another.")
        return _grouped(y, by_row.get("groups"))
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    known = [name for name, kind in OUTCOMES.items() if kind.task in tasks and kind.is_offered]
    if (name := check_choice("family", family, ["auto", *known])) == "auto":
        name = max(known, key=lambda name: OUTCOMES[name].claim(y))
    response = _with_columns(replace(OUTCOMES[name].read(y, positive), family=family), y, n_rows, **by_row)
    response.outcome.check(response)
    return response


def read_response_like(
    outcome: Outcome, y: Any, n_rows: int, *, positive: Any = None, **by_row: Unpack[ByRow]
) -> Response:
    """Return the response of new rows, coded as a fitted outcome codes it, even if they teach nothing."""
    if isinstance(y, Response):
        return _grouped(y, by_row.get("groups"))
    return _with_columns(outcome.read_like(y, positive), y, n_rows, **by_row)


def read_exposure(outcome: Outcome, exposure: Any, n_rows: int) -> Floats | None:
    """Return the offset that an exposure adds to each row's score."""
    if exposure is None:
        return None
    if not outcome.takes_exposure:
        takers = [name for name, kind in OUTCOMES.items() if kind.takes_exposure]
        raise SettingError(
            f"{spelt('exposure')} does not apply to {outcome.description}. Leave it out, or set "
            f"{spelt('family')} to one of {list_names(takers)}."
        )
    values = for_each_row(exposure, n_rows, "exposure")
    refuse(values <= 0, values, "The exposure is not above 0", "Correct it, or drop the row.")
    return np.log(values)


def read_codes(given: Any, n_rows: int, one: str, several: str) -> tuple[Ints, list[Any]]:
    """Return each row's group or stratum as a number, counted from 0, and what the numbers stand for."""
    if len(labels := np.asarray(given).ravel()) != n_rows:
        raise DataError(f"There are {n_rows} rows but {len(labels)} {several}. Give one {one} for each row.")
    codes, distinct = pd.factorize(labels)
    if n_missing := np.count_nonzero(codes < 0):
        raise DataError(f"The {one} is missing in {n_missing} rows. Fill it in, or drop those rows.")
    return codes, distinct.tolist()


def read_strata(strata: Any, n_rows: int) -> list[str]:
    """Return each row's stratum as the text by which a model knows it."""
    codes, distinct = read_codes(strata, n_rows, "stratum", "strata")
    labels = [level_label(label) for label in distinct]
    return [labels[code] for code in codes]


def _with_columns(response: Response, y: Any, n_rows: int, **by_row: Unpack[ByRow]) -> Response:
    if len(response) != n_rows:
        raise DataError(f"X has {n_rows} rows but y has {len(response)}. Give one response for each row.")
    exposure, strata = by_row.get("exposure"), by_row.get("strata")
    roles = {} if getattr(y, "name", None) is None or columns_of(y) else {"target": str(y.name)}
    if response.values.ndim > 1 and all(name for name, _ in columns_of(y)):
        roles = target_roles(response.outcome.score_labels)
    for role, given in (("exposure", exposure), ("strata", strata)):
        roles |= {} if given is None else {role: str(getattr(given, "name", None) or role)}
    weights = _read_weights(by_row.get("sample_weight"), by_row.get("frequency_weight"), n_rows)
    response = replace(
        response,
        weights=response.weights * weights,
        offset=read_exposure(response.outcome, exposure, n_rows),
        roles=roles,
    )
    if strata is not None:
        codes, labels = pd.factorize(np.array(read_strata(strata, n_rows), dtype=object))
        response = response.outcome.stratified(replace(response, strata=codes, stratum_labels=tuple(labels)))
    return _grouped(
        replace(response, groups=response.strata if response.is_matched else None), by_row.get("groups")
    )


def _grouped(response: Response, groups: Any) -> Response:
    """Return the response with these groups, of which those that share a matched set become one."""
    if groups is None:
        return response.renumbered()
    codes, _ = read_codes(groups, len(response), "group", "groups")
    if response.is_matched:
        members = sparse.csr_array((np.ones(len(codes)), (codes, response.strata)))
        codes = connected_components(members @ members.T, directed=False)[1][codes]
    return replace(response, groups=codes).renumbered()


def _read_weights(sample_weight: ArrayLike | None, frequency_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Return the number of rows that each stands for. Sample weights only share those out among the rows."""
    copies = _non_negative(frequency_weight, n_rows, "frequency weight")
    remedy = f"Give the number of identical rows or, for relative weights, use {spelt('sample_weight')}."
    refuse(copies % 1 > 0, copies, "The frequency weight is not a whole number", remedy)
    refuse(copies.cumsum() > _MOST_COPIES, copies, f"The rows number over {_MOST_COPIES:g}", remedy)
    if sample_weight is frequency_weight is None:
        return copies
    relative = _non_negative(sample_weight, n_rows, "sample weight") * (copies > 0)
    if (n_counted := np.count_nonzero(relative)) < 2:
        raise DataError(
            f"The weight is zero in {'every row' if n_counted == 0 else 'all rows but 1'}. Give at least two "
            "rows, of every class if there are classes, a weight above 0."
        )
    # Equal weights become exactly 1.
    weights = copies * (relative / relative.max())
    return weights * (copies[relative > 0].sum() / weights.sum())


def _non_negative(given: ArrayLike | None, n_rows: int, what: str) -> Floats:
    weights = np.ones(n_rows) if given is None else for_each_row(given, n_rows, what)
    refuse(weights < 0, weights, f"The {what} is negative", "Give 0 or more.")
    return weights


def for_each_row(given: Any, n_rows: int, what: str) -> Floats:
    """Return a finite number for each row, of which one may stand for all."""
    if (shape := np.asarray(given).shape) not in ((), (n_rows,)):
        raise DataError(f"There are {n_rows} rows, but the {what} has shape {shape}. Give one for each row.")
    return as_numbers(as_vector(given if shape else np.full(n_rows, given), what), what)
