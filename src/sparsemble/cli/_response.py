"""From the columns that flags name to the response that the estimators take."""

import csv
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from sparsemble._settings import list_names
from sparsemble._text import count
from sparsemble.cli._runtime import naming_rows
from sparsemble.exceptions import DataError, SettingError

if TYPE_CHECKING:
    import pandas as pd

    from sparsemble._outcomes import Outcome, Response


def as_response(
    columns: Mapping[str, "pd.Series"],
    family: "str | Outcome | None",
    positive: str | None = None,
    levels: str | None = None,
) -> "Response":
    """Return the response, given each role's complete column, and a family's name or a fitted outcome."""
    import pandas as pd

    from sparsemble._outcomes import ALL_TASKS, ByRow, Outcome, read_response, read_response_like

    target = columns["target"]
    if len(target) < 2:
        raise DataError(
            f"{target.name!r} has a value in {count(len(target), 'row')}, which is too few. Add rows."
        )
    y = _plainest(target) if levels is None else _ordered(_plainest(target), levels)
    if "event" in columns:
        y = pd.DataFrame({columns["event"].name: _plainest(columns["event"]), "time": target})
    by_row = ByRow(
        sample_weight=columns.get("sample-weight"),
        exposure=columns.get("exposure"),
        strata=columns.get("strata"),
    )
    try:
        with naming_rows(y.index):
            if isinstance(family, Outcome):
                response = read_response_like(family, y, len(y), positive=positive, **by_row)
            else:
                tasks = ("survival",) if "event" in columns else ALL_TASKS
                response = read_response(
                    y, len(y), family=family or "auto", tasks=tasks, positive=positive, **by_row
                )
    except DataError as error:
        named = [
            f"--{role} {column.name!r}" for role, column in columns.items() if role not in ("groups", "by")
        ]
        raise error.within(f"{', '.join(named)}:") from None
    names = {role: str(columns[role].name) for role in ("target", "event") if role in columns}
    return replace(response, roles={**response.roles, **names})


def _ordered(values: "pd.Series", levels: str) -> "pd.Series":
    """Return a column as classes in the order that --levels gives. It may list some that no row has."""
    import pandas as pd

    from sparsemble._outcomes.vectors import match_label

    labels, (typed,) = values.drop_duplicates().to_numpy(), csv.reader([levels], skipinitialspace=True)
    places = [place for name in typed if (place := match_label(name, labels)) is not None]
    if sorted(places) != list(range(len(labels))):
        raise SettingError(
            f"--levels is {levels!r}, and {values.name!r} has the classes {list_names(labels, 20)}. List "
            "each once, from the lowest to the highest. Put one that holds a comma in double quotes."
        )
    return values.astype(object).astype(pd.CategoricalDtype(labels[places], ordered=True))


def _plainest(values: "pd.Series") -> "pd.Series":
    """Return a column in the plainest type that holds it, so that a label of 1 is not shown as 1.0."""
    if values.dtype == "category":
        return values
    if values.dtype.kind != "f":
        return values.astype(bool if values.dtype.kind == "b" else object)
    return values.astype(int) if (values % 1 == 0).all() and values.abs().max() < 2**53 else values
