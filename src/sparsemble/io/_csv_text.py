"""CSV that a spreadsheet shows as it was written."""

import re
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_SIGNED_NUMBER = re.compile(r"[+-](?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")


def csv_text(frame: pd.DataFrame) -> str:
    """Return a frame's columns, without its index, as CSV.

    Text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    safe = frame.set_axis([_as_inert(name) for name in frame.columns], axis="columns")
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe.isetitem(j, frame.iloc[:, j].astype(object).map(_as_inert))
    return safe.to_csv(index=False, lineterminator="\n")


def _as_inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # A bare carriage return is written unquoted, and would start a new row.
    text = re.sub(r"\r\n?", "\n", cell)
    return f"'{text}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else text
