"""The table that a command works on: its flags, its loading, and the account of what was read."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from sparsemble.cli._console import say
from sparsemble.cli._findings import check_training_table
from sparsemble.cli._response import as_response
from sparsemble.cli._runtime import Command
from sparsemble.exceptions import DataError

if TYPE_CHECKING:
    import pandas as pd

    from sparsemble._estimator.base import TableEstimator
    from sparsemble._families import Response
    from sparsemble.io._tables.reading import ReadTable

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


class _Parameter(NamedTuple):
    name: str
    declare: Callable[[Command], Command]


def _option(flag: str, metavar: str | None, text: str, **settings: Any) -> _Parameter:
    name = flag.removeprefix("--").replace("-", "_")
    return _Parameter(name, click.option(flag, name, metavar=metavar, help=text, **settings))


_DATA = _Parameter("data", click.argument("data", type=_FILE))
_TRAINING_OPTIONS = [
    _option("--target", "COLUMN", "The response.", required=True),
    _option("--event", "COLUMN", "Makes --target a time: 1 if it ended in the event, 0 if censored."),
    _option(
        "--family",
        "NAME",
        "poisson for counts, gamma for amounts, lognormal to log the target, multinomial for coded classes.",
    ),
    _option("--positive", "LABEL", "Which of two classes the models describe, or which value is the event."),
    _option("--response", "FILE", "A second table that holds the response.", type=_FILE),
    _option("--response-sheet", "NAME", "The sheet of that second table."),
    _option("--groups", "COLUMN", "The subject of each row; no split divides a subject."),
    _option("--categorical", "COLUMNS", "Read as factors.", multiple=True),
]
_EXPOSURE = _option("--exposure", "COLUMN", "The time or size that a count is proportional to.")
_WEIGHT = _option("--sample-weight", "COLUMN", "The weight of each row; whole numbers count copies.")
_BY = _option("--by", "COLUMN", "Also give results for each value of this column.")
_ALLOW_MISSING = _option("--allow-missing-columns", None, "Treat absent variables as gaps.", is_flag=True)
# The flags that name a column for a part other than a predictor's.
_ROLES = ("target", "event", "exposure", "sample-weight", "groups")
_READING_OPTIONS = [
    _option("--numeric", "COLUMNS", "Read as numbers; other cells become gaps.", multiple=True),
    _option("--id", "COLUMN", "The sample identifiers."),
    _option("--drop", "COLUMNS", "Leave out: names, or patterns such as 'qc_*'.", multiple=True),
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
    roles: dict[str, str] = field(default_factory=dict)
    family: str | None = None
    positive: str | None = None
    response: Path | None = None
    response_sheet: str | None = None
    # The column of subgroups, which may be a predictor too.
    by: str | None = None


@dataclass(frozen=True)
class TrainingTable:
    """The rows that have a response. Without identifiers, the unnamed index counts data rows from 1."""

    X: "pd.DataFrame"
    response: "Response"
    groups: "pd.Series | None"
    file_name: str
    notes: list[str]
    # What the check of the table found, for the head of a report.
    cautions: list[str]
    by: "pd.Series | None" = None

    @property
    def target(self) -> str:
        """The name of the response."""
        return self.response.roles["target"]

    @property
    def account(self) -> list[str]:
        """What a report says of where the rows came from, and what was done to them."""
        sentences = [f"The table was read from {self.file_name}.", *self.notes]
        if self.groups is not None:
            n_groups = _count(self.groups.nunique(), "group")
            sentences.append(f"The rows form {n_groups} by {self.groups.name!r}, and no fold divides one.")
        return sentences


def _passes_source(parameters: Sequence[_Parameter]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**options: Any) -> None:
            flags = {parameter.name: options.pop(parameter.name) for parameter in parameters}
            named = {role: flags.pop(role.replace("-", "_"), None) for role in _ROLES}
            roles = {role: name for role, name in named.items() if name is not None}
            rest = {
                name: flags.pop(name, None)
                for name in ("family", "positive", "response", "response_sheet", "by")
            }
            command(source=Source(flags.pop("data"), flags, roles, **rest), **options)

        declared: Command = run
        for parameter in reversed(parameters):
            declared = parameter.declare(declared)
        return declared

    return decorate


training_table = _passes_source([_DATA, *_TRAINING_OPTIONS, *_READING_OPTIONS])
weighted_table = _passes_source([_DATA, *_TRAINING_OPTIONS, _EXPOSURE, _WEIGHT, *_READING_OPTIONS])
any_table = _passes_source(
    [
        _DATA,
        _option("--target", "COLUMN", "The response, if any."),
        *_TRAINING_OPTIONS[1:],
        _EXPOSURE,
        _WEIGHT,
        *_READING_OPTIONS,
    ]
)
assessed_table = _passes_source([_DATA, *_TRAINING_OPTIONS, _EXPOSURE, _WEIGHT, _BY, *_READING_OPTIONS])
new_table = _passes_source([_DATA, _EXPOSURE, _ALLOW_MISSING, *_READING_OPTIONS])
cohort_table = _passes_source(
    [
        _DATA,
        _option("--target", "COLUMN", "The response, if it has another name than in training."),
        _option("--event", "COLUMN", "The event of a censored time, likewise."),
        *(one for one in _TRAINING_OPTIONS if one.name.startswith("response")),
        _option("--groups", "COLUMN", "The subject or site of each row, which the intervals respect."),
        *(_EXPOSURE, _WEIGHT, _BY, _ALLOW_MISSING, *_READING_OPTIONS),
    ]
)


def load_training(source: Source) -> TrainingTable:
    """Read and check the predictors, the response and the groups, and print what was read and found."""
    X, response, groups, notes = read_source(source)
    assert response is not None, "these commands require --target"
    declared = [*source.reading.get("numeric", ()), *source.reading.get("categorical", ())]
    by = None if source.by is None else _read_subgroups(source, source.by, X, groups)
    X, cautions, set_aside = check_training_table(X, response, groups, declared)
    if not len(X.columns):
        raise DataError("The table has no column to predict from. Add one, or check --separator.")
    return TrainingTable(X, response, groups, source.path.name, [*notes, *set_aside], cautions, by)


def _read_subgroups(source: Source, name: str, X: "pd.DataFrame", groups: "pd.Series | None") -> "pd.Series":
    """Return the column of --by. Asking for results by a column never changes the model."""
    from sparsemble.io._tables.cells import NameIndex

    known = X if groups is None else X.assign(**{str(groups.name): groups})
    if len(found := NameIndex(list(known.columns)).matches(name)) == 1:
        return known.iloc[:, found[0]]
    # It was dropped or set aside, or is in the second file.
    drop = [part for value in source.reading["drop"] for part in NameIndex([name]).split([value])]
    reading = source.reading | {"drop": [part for part in drop if not NameIndex([name]).matches(part)]}
    table = _read(replace(source, reading=reading, roles=source.roles | {"by": name}))
    return _complete(_numbered(table.frame), table.roles, [])[table.roles["by"]]


def read_source(source: Source) -> tuple["pd.DataFrame", "Response | None", "pd.Series | None", list[str]]:
    """Return the predictors, the response, the groups and the reader's notes, and print what was read."""
    table = _read(source)
    frame, notes = _complete(_numbered(table.frame), table.roles, table.notes), table.notes
    X = frame.drop(columns=list(table.roles.values()))
    _report(source, X, "predictor", notes, err=False)
    columns = {role: frame[name] for role, name in table.roles.items()}
    response = as_response(columns, source.family, source.positive) if "target" in columns else None
    return X, response, columns.get("groups"), notes


def _read(source: Source) -> "ReadTable":
    from sparsemble.io._tables.options import ReadOptions
    from sparsemble.io._tables.reading import read_training

    options, second = ReadOptions(**source.reading), source.response
    return read_training(
        source.path, options, roles=source.roles, response=second, response_sheet=source.response_sheet
    )


def _complete(frame: "pd.DataFrame", roles: Mapping[str, str], notes: list[str]) -> "pd.DataFrame":
    """Return the rows that have an outcome, an exposure and a weight, as far as those are asked for."""
    from sparsemble.io._tables.training import LABEL_ROLES

    for name in [name for role, name in roles.items() if role not in LABEL_ROLES]:
        if n_lacking := int(frame[name].isna().sum()):
            notes.append(f"Dropped {_count(n_lacking, 'row')} with no {name!r}, of {len(frame):,}.")
            frame = frame[frame[name].notna()]
    if "sample-weight" in roles:
        notes.append(_describe_weights(frame[roles["sample-weight"]]))
    return frame


def load_new_rows(
    source: Source, model: "TableEstimator", *, is_judged: bool = False
) -> tuple["pd.DataFrame", dict[str, "pd.Series"], list[str]]:
    """Return the model's variables, the column of each role and the reader's notes, and print what was read.

    The index holds the identifiers and has their name. Without any it is unnamed, and counts from 1. Rows
    that are to be judged must have an outcome. Otherwise standard output is left free for the predictions.
    """
    from sparsemble.io._tables.options import ReadOptions
    from sparsemble.io._tables.reading import read_new_rows

    roles = source.roles | ({} if source.by is None else {"by": source.by})
    options, second = ReadOptions(**source.reading), source.response
    table = read_new_rows(
        source.path, options, model, roles, response=second, response_sheet=source.response_sheet
    )
    for role in (role for role in roles if role not in table.roles):
        remedy = {"target": "the outcome. Add it", "exposure": "the exposure. Add one, of 1s for rates"}
        raise DataError(
            f"{source.path.name} has no column {roles[role]!r} for {remedy.get(role, f'--{role}. Add it')}, "
            f"or name another with --{role}."
        )
    X = _numbered(table.frame)
    extras = table.extras.reset_index(drop=True)
    if is_judged:
        extras = _complete(extras, roles, table.notes)
        X = X.iloc[extras.index]
    _report(source, X, "predictor", table.notes, err=not is_judged)
    return X, {role: extras.iloc[:, k].set_axis(X.index) for k, role in enumerate(table.roles)}, table.notes


def _numbered(frame: "pd.DataFrame") -> "pd.DataFrame":
    if frame.index.name is None:
        frame.index += 1
    return frame


def _describe_weights(weights: "pd.Series") -> str:
    if weights.dtype.kind != "f" or (weights % 1).any():
        return f"Rows are weighted in proportion to {weights.name!r}."
    return (
        f"{weights.name!r} holds whole numbers, which count copies of a row: {weights.sum():,.0f} in all. "
        "If they are survey weights, divide them by their mean."
    )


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
