"""From what a user passes as y to a `Response`. This is the one place where a family is chosen."""

from collections.abc import Collection
from typing import Any

import numpy as np

from sparsemble._families.base import ALL_TASKS, FAMILIES, Family, Response, Task
from sparsemble._families.vectors import as_numbers, as_vector, refuse
from sparsemble._settings import check_choice, list_names
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError, SettingError

# Sums of whole numbers are exact up to about here.
_MOST_COPIES = 1e12


def read_response(
    y: Any,
    n_rows: int,
    *,
    family: Any = "auto",
    tasks: Collection[Task] = ALL_TASKS,
    positive: Any = None,
    sample_weight: Any = None,
    exposure: Any = None,
    check: bool = True,
) -> Response:
    """Return the response of the named family or, among those for `tasks`, of the one that y suggests.

    A `Response` is returned as it is, so that a refit on some rows never decides again. `check` asks
    that the rows be fit to learn from.
    """
    if isinstance(y, Response):
        if y.family.task not in tasks or family not in ("auto", y.family.name):
            raise SettingError(
                f"The estimator is not set to learn {y.family.words.response}. Choose another."
            )
        return y
    if y is None:
        raise DataError("This estimator requires y to be passed, but the target y is None.")
    known = [name for name, kind in FAMILIES.items() if kind.task in tasks and kind.is_offered]
    if check_choice("family", family, ["auto", *known]) == "auto":
        family = max(known, key=lambda name: FAMILIES[name].claim(y))
    response = _with_rows(*FAMILIES[family].read(y, positive), y, n_rows, sample_weight, exposure)
    if check:
        response.family.check(response)
    return response


def read_response_like(
    family: Family,
    y: Any,
    n_rows: int,
    *,
    positive: Any = None,
    sample_weight: Any = None,
    exposure: Any = None,
) -> Response:
    """Return the response of new rows, coded as a fitted family codes it, even if they teach nothing."""
    if isinstance(y, Response):
        return y
    judge, values = family.read_like(y) if positive is None else family.read_recoded(y, positive)
    return _with_rows(judge, values, y, n_rows, sample_weight, exposure)


def _with_rows(
    chosen: Family, values: Floats, y: Any, n_rows: int, sample_weight: Any, exposure: Any
) -> Response:
    if len(values) != n_rows:
        raise DataError(f"X has {n_rows} rows but y has {len(values)}. Give one response for each row.")
    weights = np.ones(n_rows) if sample_weight is None else _read_weights(sample_weight, n_rows)
    roles = {} if getattr(y, "name", None) is None or hasattr(y, "columns") else {"target": str(y.name)}
    if exposure is not None:
        roles["exposure"] = str(getattr(exposure, "name", None) or "exposure")
    return Response(chosen, values, weights, read_exposure(chosen, exposure, n_rows), roles)


def read_exposure(family: Family, exposure: Any, n_rows: int) -> Floats | None:
    """Return the offset that an exposure adds to each row's score."""
    if exposure is None:
        return None
    if not family.takes_exposure:
        takers = [name for name, kind in FAMILIES.items() if kind.takes_exposure]
        raise SettingError(
            f"exposure does not apply to {family.words.response}. Leave it out, or set family to one of "
            f"{list_names(takers)}."
        )
    values = _for_each_row(exposure, n_rows, "exposure")
    refuse(values <= 0, values, "The exposure is not above 0", "Correct it, or drop the row.")
    return np.log(values)


def _read_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Return whole numbers as they are, since they count rows. Any others are relative, and average 1."""
    weights = _for_each_row(sample_weight, n_rows, "sample weight")
    refuse(weights < 0, weights, "The sample weight is negative", "Give 0 or more.")
    if (n_counted := np.count_nonzero(weights)) < 2:
        raise DataError(
            f"The sample weight is zero in {'every row' if n_counted == 0 else 'all rows but 1'}. Give at "
            "least two rows, of every class if there are classes, a weight above 0."
        )
    counts_rows = (weights % 1 == 0).all() and weights.sum() <= _MOST_COPIES
    return weights if counts_rows else weights / weights.sum() * n_counted


def _for_each_row(given: Any, n_rows: int, what: str) -> Floats:
    if (shape := np.asarray(given).shape) not in ((), (n_rows,)):
        raise DataError(f"There are {n_rows} rows, but the {what} has shape {shape}. Give one for each row.")
    return as_numbers(as_vector(given if shape else np.full(n_rows, given), what), what)
