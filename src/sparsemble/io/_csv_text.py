"""CSV that a spreadsheet shows as it was written."""

import re

import pandas as pd

from sparsemble.exceptions import SparsembleError

_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_SIGNED_NUMBER = re.compile(r"[+-](?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
# Other results may rightly be empty, as a factor's own coefficient or an undefined measure is.
_ALWAYS_A_NUMBER = re.compile(r"prediction(_.*)?|probability_.*|risk|frequency|effect|stability")


def csv_text(frame: pd.DataFrame) -> str:
    """Return a frame's columns, without its index, as CSV.

    Text that a spreadsheet would run as a formula gets an apostrophe in front. A gap where a number is due is
    an error.
    """
    safe = frame.set_axis([_as_inert(name) for name in frame.columns], axis="columns")
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe.isetitem(j, frame.iloc[:, j].astype(object).map(_as_inert))
        elif _ALWAYS_A_NUMBER.fullmatch(str(frame.columns[j])) and (gaps := frame.iloc[:, j].isna().sum()):
            raise SparsembleError(
                f"The computation failed: {frame.columns[j]!r} is not a number in {gaps:,} of {len(frame):,} "
                "rows, so nothing was written. Look for extreme cells and for columns that repeat each other."
            )
    return safe.to_csv(index=False, lineterminator="\n")


def _as_inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    # A bare carriage return is written unquoted, and would start a new row.
    text = re.sub(r"\r\n?", "\n", cell)
    return f"'{text}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else text
