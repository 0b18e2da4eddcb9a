"""What a user may say about a file, and the limits on its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sparsemble._settings import check_choice, check_integer
from sparsemble.exceptions import DataError, SettingError

MAX_COLUMNS = 1_000_000
MAX_ROWS = 20_000_000
MAX_CELLS = 500_000_000
MAX_BYTES = 8_000_000_000
MAX_LINE_BYTES = 100_000_000


@dataclass(frozen=True)
class Role:
    """A column that a flag names for a part other than a predictor's."""

    flag: str
    name: str
    # Labels, even if they look like numbers.
    holds_labels: bool = False
    # Naming the column does not change whether it is a predictor.
    may_predict: bool = False


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_table`, which are also the flags of the commands."""

    id: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    na: Sequence[str] = ()
    sheet: str | int | None = None
    layer: str | None = None
    transpose: bool = False
    long: Sequence[str] = ()
    skip_rows: Sequence[int] = ()
    rename_duplicates: bool = False
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    response: Path | None = None
    response_sheet: str | int | None = None
    join_by_order: bool = False
    # For the commands alone.
    always_include: Sequence[str] = ()
    allow_missing_columns: bool = False

    def __post_init__(self) -> None:
        for row in self.skip_rows:
            check_integer("skip_rows", row)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise SettingError(f"separator is {self.separator!r}; give one character, 'tab' or 'space'.")
        if self.long and self.transpose:
            raise SettingError("--long and --transpose each turn the table. Give one of them.")
        if self.response is None and (self.response_sheet is not None or self.join_by_order):
            raise SettingError("--response-sheet and --join-by-order need a second file, in --response.")

    @property
    def delimiter(self) -> str | None:
        """The character that `separator` names. A space stands for any run of whitespace."""
        return self.separator and {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator, self.separator)


def check_limit(count: int, limit: int, unit: str) -> None:
    """Refuse a file that is past a limit."""
    if count > limit:
        raise DataError(
            f"The table has more than {limit:,} {unit}, which is the limit. Keep fewer rows or columns."
        )


def check_shape(n_rows: int, n_columns: int) -> None:
    """Refuse a table with too many rows, columns or cells."""
    check_limit(n_rows, MAX_ROWS, "rows")
    check_limit(n_columns, MAX_COLUMNS, "columns")
    check_limit(n_rows * n_columns, MAX_CELLS, "cells")
