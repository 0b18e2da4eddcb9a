"""From the columns that flags name to the response that the estimators take."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from sparsemble._text import count
from sparsemble.exceptions import DataError, SettingError

if TYPE_CHECKING:
    import pandas as pd

    from sparsemble._families import Response


def as_response(columns: Mapping[str, "pd.Series"], family: str | None, positive: str | None) -> "Response":
    """Return the response, given the complete column of each role."""
    import pandas as pd

    from sparsemble._families import ALL_TASKS, read_response

    target = columns["target"]
    if len(target) < 2:
        raise DataError(
            f"{target.name!r} has a value in {count(len(target), 'row')}, too few to learn from. Add rows."
        )
    y = _plainest(target)
    if "event" in columns:
        y = pd.DataFrame({"event": _plainest(columns["event"]), "time": target})
    try:
        response = read_response(
            y,
            len(y),
            family=family or "auto",
            tasks=["survival"] if "event" in columns else ALL_TASKS,
            positive=positive,
            sample_weight=columns.get("sample-weight"),
            exposure=columns.get("exposure"),
        )
    except SettingError as error:
        raise SettingError(
            re.sub(r"^(family|positive|exposure)\b|(?<=set )family", r"--\g<0>", str(error))
        ) from None
    except DataError as error:
        named = ", ".join(f"--{role} {column.name!r}" for role, column in columns.items() if role != "groups")
        # Rows with gaps have gone, so a position must become the row's own name or number again.
        message = re.sub(r"(?<=in data row )\d+", lambda row: str(y.index[int(row[0]) - 1]), str(error))
        raise DataError(f"{named}: {message}") from None
    names = {role: str(columns[role].name) for role in ("target", "event") if role in columns}
    return replace(response, roles={**response.roles, **names})


def _plainest(values: "pd.Series") -> "pd.Series":
    """Return a column in the plainest type that holds it, so that a label of 1 is not shown as 1.0."""
    if values.dtype.kind != "f":
        return values.astype(bool if values.dtype.kind == "b" else object)
    return values.astype(int) if (values % 1 == 0).all() and values.abs().max() < 2**53 else values
