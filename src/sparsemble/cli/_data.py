"""The table that a command works on: its flags, its loading, and the account of what was read."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsemble.cli._console import say
from sparsemble.cli._runtime import Command
from sparsemble.exceptions import DataError

if TYPE_CHECKING:
    import pandas as pd

    from sparsemble._estimator.base import TableEstimator

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_MOST_SKIPPED = 1_000_000


def _row_numbers(_context: click.Context, _option: click.Parameter, values: Sequence[str]) -> list[int]:
    rows: list[int] = []
    for part in ",".join(values).split(",") if values else []:
        first, _, last = part.strip().partition("-")
        last = last or first
        if not (first.isdecimal() and last.isdecimal() and 0 <= int(last) - int(first) < _MOST_SKIPPED):
            raise click.BadParameter(f"{part!r} is not a row number or a range. Write, say, 1-3,20.")
        rows += range(int(first), int(last) + 1)
    return rows


def _option(flag: str, metavar: str | None, text: str, **settings: Any) -> click.Option:
    return click.Option([flag], metavar=metavar, help=text, **settings)


_DATA = click.Argument(["data"], type=_FILE)
_TRAINING_OPTIONS = [
    _option("--target", "COLUMN", "The response.", required=True),
    _option("--response", "FILE", "A second table that holds the response.", type=_FILE),
    _option("--response-sheet", "NAME", "The sheet of that second table."),
    _option("--groups", "COLUMN", "The subject of each row; no split divides a subject."),
    _option("--categorical", "COLUMNS", "Read as factors.", multiple=True),
]
_READING_OPTIONS = [
    _option("--numeric", "COLUMNS", "Read as numbers; other cells become gaps.", multiple=True),
    _option("--id", "COLUMN", "The sample identifiers."),
    _option("--drop", "COLUMNS", "Leave out. Repeat it, or separate with commas.", multiple=True),
    _option("--na", "TEXT", "One more spelling of a gap. May be repeated.", multiple=True),
    _option("--sheet", "NAME", "The sheet of a workbook, by name or number."),
    _option("--transpose", None, "The file has variables in rows.", is_flag=True),
    _option("--skip-rows", "ROWS", "Rows to ignore, as in 1-3,20.", multiple=True, callback=_row_numbers),
    _option("--rename-duplicates", None, "Number repeated column names.", is_flag=True),
    _option("--encoding", "NAME", "The text encoding, such as cp1251."),
    _option("--separator", "CHAR", "One character, 'tab' or 'space'."),
    _option("--decimal", "CHAR", "The decimal mark: . or ,"),
]


@dataclass(frozen=True)
class Source:
    """A file, and what the flags say about it."""

    path: Path
    reading: dict[str, Any]
    target: str | None = None
    groups: str | None = None
    response: Path | None = None
    response_sheet: str | None = None


@dataclass(frozen=True)
class TrainingTable:
    """The rows that have a response. Without identifiers, the unnamed index counts data rows from 1."""

    X: "pd.DataFrame"
    y: "pd.Series"
    is_binary: bool
    groups: "pd.Series | None"
    file_name: str
    notes: list[str]

    @property
    def account(self) -> list[str]:
        """What a report says of where the rows came from, and what was done to them."""
        sentences = [f"The table was read from {self.file_name}.", *self.notes]
        if self.groups is not None:
            n_groups = _count(self.groups.nunique(), "group")
            sentences.append(f"The rows form {n_groups} by {self.groups.name!r}, and no fold divides one.")
        return sentences


def _passes_source(parameters: Sequence[click.Parameter]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**options: Any) -> None:
            flags = {str(parameter.name): options.pop(str(parameter.name)) for parameter in parameters}
            roles = {
                name: flags.pop(name, None) for name in ("target", "groups", "response", "response_sheet")
            }
            command(source=Source(flags.pop("data"), flags, **roles), **options)

        # Where click's own decorators collect a command's parameters, last first.
        vars(run)["__click_params__"] = [*getattr(command, "__click_params__", []), *reversed(parameters)]
        return run

    return decorate


training_table = _passes_source([_DATA, *_TRAINING_OPTIONS, *_READING_OPTIONS])
new_table = _passes_source([_DATA, *_READING_OPTIONS])


def load_training(source: Source) -> TrainingTable:
    """Read the predictors, the response and the groups, and print what was read."""
    from sparsemble.io._tables.options import ReadOptions
    from sparsemble.io._tables.reading import read_training

    options = ReadOptions(**source.reading)
    table = read_training(
        source.path,
        options,
        roles={role: name for role in ("target", "groups") if (name := getattr(source, role)) is not None},
        response=source.response,
        response_sheet=source.response_sheet,
    )
    frame, notes = _numbered(table.frame), table.notes
    target, grouping = table.roles["target"], table.roles.get("groups")
    if n_lacking := int(frame[target].isna().sum()):
        notes.append(f"Dropped {_count(n_lacking, 'row')} with no {target!r}, of {len(frame):,}.")
        frame = frame[frame[target].notna()]
    y = _as_response(frame[target])
    groups = None if grouping is None else frame[grouping]
    X = frame.drop(columns=[name for name in (target, grouping) if name is not None])
    _report(source, X, "predictor", notes, err=False)
    if not len(X.columns):
        raise DataError("The table has no column to predict from. Add one, or check --separator.")
    return TrainingTable(X, y, y.nunique() == 2, groups, source.path.name, notes)


def load_new_rows(source: Source, model: "TableEstimator") -> "pd.DataFrame":
    """Read the model's variables, and print what was read on standard error.

    The index holds the identifiers and has their name. Without any it is unnamed, and counts from 1.
    """
    from sparsemble.io._tables.options import ReadOptions
    from sparsemble.io._tables.reading import read_new_rows

    table = read_new_rows(source.path, ReadOptions(**source.reading), model)
    _report(source, table.frame, "predictor", table.notes, err=True)
    return _numbered(table.frame)


def _numbered(frame: "pd.DataFrame") -> "pd.DataFrame":
    if frame.index.name is None:
        frame.index += 1
    return frame


def _as_response(y: "pd.Series") -> "pd.Series":
    """Return numbers, or two labels in the plainest type that holds them."""
    from sparsemble._settings import list_names

    if len(y) < 2:
        raise DataError(
            f"{y.name!r} has a value in {_count(len(y), 'row')}, too few to learn from. Add rows."
        )
    if y.dtype.kind == "b":
        return y.astype(bool)
    if y.dtype.kind == "f":
        is_coded = y.nunique() == 2 and (y % 1 == 0).all() and y.abs().max() < 2**53
        return y.astype(int) if is_coded else y
    if y.nunique() != 2:
        raise DataError(
            f"{y.name!r} has {_count(y.nunique(), 'class', 'classes')}: {list_names(y.unique())}. The "
            "response must be numeric or have two classes. Recode it, or make a gap of a label with --na."
        )
    return y.astype(object)


def _report(source: Source, X: "pd.DataFrame", noun: str, notes: list[str], *, err: bool) -> None:
    n_factors = sum(dtype.kind == "O" for dtype in X.dtypes.tolist())
    share = X.isna().to_numpy().mean() if X.size else 0.0
    gaps = "no gaps" if share == 0 else "under 0.1% gaps" if share < 0.001 else f"{share:.1%} gaps"
    columns = _count(X.shape[1], noun) + (f" ({n_factors:,} categorical)" if n_factors else "")
    say(f"{source.path.name}: {_count(len(X), 'row')}, {columns}, {gaps}", label="Data", err=err)
    for note in notes:
        say(note, label=" ", err=err)


def _count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
