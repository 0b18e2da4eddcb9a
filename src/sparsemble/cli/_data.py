"""The table that a command works on: its flags, its loading, and the account of what was read."""

import functools
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsemble._settings import target_roles, targets
from sparsemble._text import count, enumerate_names, level_label
from sparsemble.cli._console import say
from sparsemble.cli._findings import check_training_table
from sparsemble.cli._response import Coding, as_response
from sparsemble.cli._runtime import Command
from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables.source import LABEL_ROLES, ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from sparsemble._estimator.base import TableEstimator
    from sparsemble._outcomes import Response
    from sparsemble._typing import Bools
    from sparsemble.io._tables.reading import ReadTable

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_MOST_SKIPPED = 1_000_000
# From this share on, the rows of one status lack their times by design and not by accident.
_NEARLY_ALL = 0.8
_RARE = 0.05
_FOLLOW_UP_NAME = re.compile(r"(?i)follow|contact|alive|censor")


def _row_numbers(_context: click.Context, _option: click.Parameter, values: Sequence[str]) -> list[int]:
    rows: list[int] = []
    for part in ",".join(values).split(",") if values else []:
        first, _, last = part.strip().partition("-")
        last = last or first
        if not (first.isdecimal() and last.isdecimal() and 0 <= int(last) - int(first) < _MOST_SKIPPED):
            raise click.BadParameter(f"{part!r} is not a row number or a range. Write, say, 1-3,20.")
        rows += range(int(first), int(last) + 1)
    return rows


# A parameter's name, and the decorator that declares it.
_Parameter = tuple[str, Callable[[Command], Command]]


def _option(flag: str, metavar: str | None, text: str, **settings: Any) -> _Parameter:
    name = flag.removeprefix("--").replace("-", "_")
    return name, click.option(flag, name, metavar=metavar, help=text, **settings)


# The flags that name a column for a part other than a predictor's.
_ROLES = {
    "target": "The response. Repeat it for several numeric outcomes.",
    "event": "Makes --target a time: 1 if it ended in the event, 0 if censored.",
    "censor-time": "The time of the censored rows, if --target is empty for them.",
    "entry": "The time from which a row was at risk, on the clock of --target.",
    "exposure": "The time or size that a count is proportional to.",
    "sample-weight": "The relative weight of each row, as in a survey.",
    "frequency-weight": "The number of identical rows that each row stands for.",
    "groups": "The subject of each row; no split divides a subject.",
    "strata": "The matched set, or for --event the stratum, of each row.",
    "by": "Also give results for each value of this column.",
}


def _role(flag: str, text: str | None = None, *, required: bool = False) -> _Parameter:
    return _option(f"--{flag}", "COLUMN", text or _ROLES[flag], required=required, multiple=flag == "target")


_SHEET_OPTIONS = [
    _option("--response", "FILE", "A second table that holds the response.", type=_FILE),
    _option("--response-sheet", "NAME", "The sheet of that second table."),
    _option("--join-by-order", None, "Both tables list the samples in one order.", is_flag=True),
]
_TRAINING_OPTIONS = [
    _role("event"),
    _role("censor-time"),
    _role("entry"),
    _option("--cause", "VALUE", "The event to report, where the others of --event compete with it."),
    _option("--censored", "VALUE", "With --cause, a code of censored times. May be repeated.", multiple=True),
    _option(
        "--family",
        "NAME",
        "poisson for counts, gamma for amounts, lognormal to log the target, multinomial for coded classes, "
        "ordinal for ordered ones.",
    ),
    _option("--levels", "LABELS", "Ordered classes from lowest to highest, as in mild,severe,fatal."),
    _option("--positive", "LABEL", "Which of two classes the models describe, or which value is the event."),
    *_SHEET_OPTIONS,
    _role("groups"),
    _role("strata"),
    _option("--categorical", "COLUMNS", "Read as factors.", multiple=True),
]
_TARGET = _role("target", required=True)
_EXPOSURE, _BY = _role("exposure"), _role("by")
_WEIGHTS = [_role("sample-weight"), _role("frequency-weight")]
_ALLOW_MISSING = _option("--allow-missing-columns", None, "Treat absent variables as gaps.", is_flag=True)
_INTERPOLATE = _option("--interpolate", None, "Move spectra to the model's wavelengths.", is_flag=True)
_READING_OPTIONS = [
    _option("--numeric", "COLUMNS", "Read as numbers; other cells become gaps.", multiple=True),
    _option("--id", "COLUMN", "The sample identifiers."),
    _option("--drop", "COLUMNS", "Leave out: names, or patterns such as 'qc_*'.", multiple=True),
    _option("--na", "[COLUMNS=]TEXT", "One more spelling of a gap. May be repeated.", multiple=True),
    _option("--sheet", "NAME", "The sheet of a workbook, by name or number."),
    _option("--layer", "NAME", "The layer of an AnnData file."),
    _option("--transpose", None, "The file has variables in rows.", is_flag=True),
    _option("--long", "COLUMNS", "A row for each value: name the sample, variable and value.", multiple=True),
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
    coding: Coding = field(default_factory=Coding)


@dataclass(frozen=True)
class TrainingTable:
    """The rows that have a response. Without identifiers, the unnamed index has the file's row numbers."""

    X: "pd.DataFrame"
    response: "Response"
    groups: "pd.Series | None"
    file_name: str
    notes: list[str]
    # What the check of the table found that puts the result in doubt, for the head of a report.
    cautions: list[str]
    by: "pd.Series | None" = None

    @property
    def target(self) -> str:
        """The name of the response."""
        return enumerate_names(targets(self.response.roles))

    @property
    def grouped(self) -> "Response":
        """The response with its groups."""
        from sparsemble._outcomes import read_response

        return read_response(self.response, len(self.X), groups=self.groups)

    @property
    def account(self) -> list[str]:
        """What a report says of where the rows came from, and what was done to them."""
        sentences = [f"The table was read from {self.file_name}.", *self.notes]
        if self.groups is not None:
            n_groups = count(self.groups.nunique(), "group")
            sentences.append(f"The rows form {n_groups} by {self.groups.name!r}, and no fold divides one.")
        return sentences


def _passes_source(*own: _Parameter) -> Callable[[Command], Command]:
    parameters = [("data", click.argument("data", type=_FILE)), *own, *_READING_OPTIONS]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**options: Any) -> None:
            flags = {name: options.pop(name) for name, _ in parameters}
            roles = target_roles(list(dict.fromkeys(flags.pop("target", ()))))
            named = {role: flags.pop(role.replace("-", "_"), None) for role in _ROLES}
            roles |= {role: name for role, name in named.items() if name is not None}
            coding = Coding(**{name: flags.pop(name) for name in vars(Coding()) if name in flags})
            # A covariate may be a column that the reader would set aside.
            flags["always_include"] = options.get("always_include", ())
            command(source=Source(flags.pop("data"), flags, roles, coding), **options)

        declared: Command = run
        for _, declare in reversed(parameters):
            declared = declare(declared)
        return declared

    return decorate


_WEIGHTED_OPTIONS = [*_TRAINING_OPTIONS, _EXPOSURE, *_WEIGHTS]
weighted_table = _passes_source(_TARGET, *_WEIGHTED_OPTIONS)
any_table = _passes_source(_role("target", "The response, if any."), *_WEIGHTED_OPTIONS)
assessed_table = _passes_source(_TARGET, *_WEIGHTED_OPTIONS, _BY)
_STRATA = _role("strata", "The strata or matched sets, if they have another name than in training.")
_ENTRY = _role("entry", "A time at which each row is free of events, from which its risk counts.")
new_table = _passes_source(_EXPOSURE, _STRATA, _ENTRY, _ALLOW_MISSING, _INTERPOLATE)
cohort_table = _passes_source(
    _role("target", "The response, if it has another name than in training."),
    _role("event", "The event of a censored time, likewise."),
    _role("censor-time"),
    _role("entry"),
    _option("--positive", "LABEL", "The event's code, if not as in training."),
    *_SHEET_OPTIONS,
    _role("groups", "The subject or site of each row, which the intervals respect."),
    *(_EXPOSURE, _STRATA, *_WEIGHTS, _BY, _ALLOW_MISSING, _INTERPOLATE),
)


def load_training(source: Source) -> TrainingTable:
    """Read and check the predictors, the response and the groups, and print what was read and found."""
    from sparsemble._estimator.compact import with_nan_for_gaps

    X, columns, notes = load_rows(source)
    response = as_response(columns, source.coding)
    groups, by = columns.get("groups"), columns.get("by")
    if by is not None and by.name in X.columns:
        by = with_nan_for_gaps(X[[by.name]])[by.name]
    declared = [*source.reading.get("numeric", ()), *source.reading.get("categorical", ())]
    X, cautions, remarks = check_training_table(X, response, groups, declared)
    if not len(X.columns):
        raise DataError("The table has no column to predict from. Add one, or check --separator.")
    return TrainingTable(X, response, groups, source.path.name, [*notes, *remarks], cautions, by)


def load_rows(
    source: Source, model: "TableEstimator | None" = None, *, is_judged: bool = True
) -> tuple["pd.DataFrame", dict[str, "pd.Series"], list[str]]:
    """Return the variables, the column of each role and the reader's notes, and print what was read.

    The index holds the identifiers and has their name. Without any it is unnamed, and holds the file's row
    numbers. Rows that are to be judged must have an outcome. Otherwise standard output is left free for the
    predictions.
    """
    from sparsemble.io._tables.reading import read

    names = source.roles
    table = read(source.path, ReadOptions(**source.reading), names, model)
    for flag in (flag for flag in names if flag not in table.roles):
        remedy = {"target": "the outcome. Add it", "exposure": "the exposure. Add one, of 1s for rates"}
        raise DataError(
            f"{source.path.name} has no column {names[flag]!r} for {remedy.get(flag, f'--{flag}. Add it')}, "
            f"or name another with --{flag}."
        )
    X, columns = table.variables, table.roles
    if is_judged:
        X, columns = _complete(X, _with_all_times(table), table.notes)
    _report(source, X, table.notes, err=not is_judged)
    return X, columns, table.notes


def _with_all_times(table: "ReadTable") -> dict[str, "pd.Series"]:
    """Return the roles, with the times of a status that has none in --target taken from --censor-time."""
    columns = dict(table.roles)
    second = columns.pop("censor-time", None)
    if not {"target", "event"} <= columns.keys():
        if second is not None:
            raise SettingError("--censor-time needs the status of each row. Name its column with --event.")
        return columns
    times, status = columns["target"], columns["event"]
    if second is not None and times.dtype.kind == second.dtype.kind == "f":
        is_filled = _without_times(times, status)
        columns["target"] = times = times.mask(is_filled, second.to_numpy())
        table.notes.append(f"Took the time of {count(is_filled.sum(), 'row')} from {second.name!r}.")
    lacking = _without_times(times, status)
    # A lone row, or a rare code such as "unknown" beside two that have times, is an ordinary gap.
    if lacking.sum() > 1 and (status[times.notna()].nunique() < 2 or lacking.sum() > _RARE * len(times)):
        taken = {column.name for column in table.roles.values()}
        likely = [name for name in table.header if _FOLLOW_UP_NAME.search(name) and name not in taken]
        raise DataError(
            f"{times.name!r} is empty in {lacking.sum():,} rows, all or nearly all of those whose "
            f"{status.name!r} is {level_label(status[lacking].iloc[0])!r}. A fit to the other rows alone "
            "would be wrong. Name the column that holds their time of last follow-up: "
            f"--censor-time {repr(likely[0]) if len(likely) == 1 else 'COLUMN'}."
        )
    return columns


def _without_times(times: "pd.Series", status: "pd.Series") -> "Bools":
    """Return the rows that have no time, like nearly all others of their status."""
    shares = times.isna().groupby(status.to_numpy()).mean()
    return (times.isna() & status.isin(shares.index[shares >= _NEARLY_ALL])).to_numpy(bool)


def _complete(
    X: "pd.DataFrame", columns: dict[str, "pd.Series"], notes: list[str]
) -> tuple["pd.DataFrame", dict[str, "pd.Series"]]:
    """Return the rows that have an outcome, an exposure and a weight, as far as those are asked for."""
    for flag in [flag for flag in _ROLES if flag in columns and flag not in LABEL_ROLES]:
        own = targets(columns) if flag == "target" else [columns[flag]]
        if not (kept := functools.reduce(operator.or_, (one.notna().to_numpy() for one in own))).all():
            lacking, names = count((~kept).sum(), "row"), " or ".join(repr(one.name) for one in own)
            notes.append(f"Dropped {lacking} with no {names}, of {len(X):,}.")
            X, columns = X[kept], {role: column[kept] for role, column in columns.items()}
    if (weights := columns.get("sample-weight")) is not None:
        notes.append(f"Rows are weighted in proportion to {weights.name!r}.")
    if (copies := columns.get("frequency-weight")) is not None and copies.dtype.kind == "f":
        notes.append(f"{copies.name!r} counts identical rows: {copies.sum():,.0f} in all.")
    return X, columns


def _report(source: Source, X: "pd.DataFrame", notes: list[str], *, err: bool) -> None:
    from sparsemble._estimator.compact import missing_shares

    n_factors = sum(dtype.kind == "O" for dtype in X.dtypes.tolist())
    share = missing_shares(X).mean() if X.size else 0.0
    gaps = "no gaps" if share == 0 else "under 0.1% gaps" if share < 0.001 else f"{share:.1%} gaps"
    columns = count(X.shape[1], "predictor") + (f" ({n_factors:,} categorical)" if n_factors else "")
    say(f"{source.path.name}: {count(len(X), 'row')}, {columns}, {gaps}", label="Data", err=err)
    for note in notes:
        say(note, label=" ", err=err)
