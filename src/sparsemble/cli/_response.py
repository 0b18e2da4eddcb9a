"""From the columns that flags name, and the flags that say how to read them, to a response."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sparsemble._settings import list_names, targets
from sparsemble._text import count
from sparsemble.cli._runtime import naming_rows
from sparsemble.exceptions import DataError, SettingError

if TYPE_CHECKING:
    import pandas as pd

    from sparsemble._outcomes import Outcome, Response


@dataclass(frozen=True)
class Coding:
    """The flags that say what the values of a response mean."""

    family: str | None = None
    positive: str | None = None
    levels: str | None = None
    cause: str | None = None
    censored: Sequence[str] = ()


def as_response(
    columns: Mapping[str, "pd.Series"], coding: Coding, fitted: "Outcome | None" = None
) -> "Response":
    """Return the response, given each role's complete column and, for new rows, the fitted outcome."""
    import pandas as pd

    from sparsemble._outcomes import ALL_TASKS, ByRow, read_response, read_response_like
    from sparsemble._outcomes.event_coding import censored_times

    target, positive = columns["target"], coding.positive
    if len(target) < 2:
        raise DataError(
            f"{target.name!r} has a value in {count(len(target), 'row')}, which is too few. Add rows."
        )
    y = _plainest(target) if coding.levels is None else _ordered(_plainest(target), coding.levels)
    if len(several := targets(columns)) > 1:
        if "event" in columns or coding.levels:
            raise SettingError("Several outcomes must all be plain numbers. Give --target once.")
        y = pd.concat(several, axis="columns")
    censored = [tuple(coding.censored)] * len(y) if coding.censored else None
    further = {"entry": columns.get("entry"), "cause": coding.cause, "censored": censored}
    if "event" in columns:
        y = censored_times(target, _plainest(columns["event"]), **further)
    elif given := [flag for flag, value in further.items() if value is not None]:
        raise SettingError(f"--{given[0]} needs a censored time. Name the column of its event with --event.")
    by_row = ByRow(
        sample_weight=columns.get("sample-weight"),
        frequency_weight=columns.get("frequency-weight"),
        exposure=columns.get("exposure"),
        strata=columns.get("strata"),
    )
    try:
        with naming_rows(y.index):
            if fitted is not None:
                response = read_response_like(fitted, y, len(y), positive=positive, **by_row)
            else:
                tasks = ALL_TASKS if len(several) == 1 else ("regression",)
                tasks = ("survival",) if "event" in columns else tasks
                response = read_response(
                    y, len(y), family=coding.family or "auto", tasks=tasks, positive=positive, **by_row
                )
    except DataError as error:
        named = [f"--{role} {one.name!r}" for role, one in columns.items() if role not in ("groups", "by")]
        raise error.within(f"{', '.join(named)}:") from None
    names = {role: str(columns[role].name) for role in ("target", "event", "entry") if role in columns}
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
