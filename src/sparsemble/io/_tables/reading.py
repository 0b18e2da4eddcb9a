"""The whole of reading, in order, for the commands and for `read_table` alike."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sparsemble._base.estimator import TableEstimator
from sparsemble._settings import list_names
from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables.cells import RawTable, texts
from sparsemble.io._tables.new_rows import type_columns_like
from sparsemble.io._tables.options import ReadOptions
from sparsemble.io._tables.source import open_table, transposed, with_unique_names
from sparsemble.io._tables.training import type_columns


@dataclass(frozen=True)
class Table:
    """A frame, the file's own names for its target and groups, and a sentence for each guess made."""

    frame: pd.DataFrame
    notes: list[str]
    target: str | None = None
    groups: str | None = None


def read_training(
    path: Path,
    options: ReadOptions,
    *,
    target: str | None = None,
    groups: str | None = None,
    response: Path | None = None,
) -> Table:
    """Read a table on its own evidence. The target, and the groups, may be in a `response` file."""
    notes: list[str] = []
    wanted = {role: name for role, name in (("target", target), ("groups", groups)) if name is not None}
    with _naming(path):
        table = with_unique_names(_variables(path, options, notes), options, notes)
        elsewhere = {}
        if response is not None:
            elsewhere = {role: name for role, name in wanted.items() if not table.matches(name)}
            if "target" not in elsewhere:
                raise SettingError(
                    "--response needs --target, naming a column that only the response file has. "
                    "If both files have it, leave out --response, or this file's column with --drop."
                )
        roles = _find_roles(table, options, {r: name for r, name in wanted.items() if r not in elsewhere})
        frame = type_columns(table, options, roles, notes)
    names = {role: table.names[j] for role, j in roles.items()}
    if response is not None:
        if frame.index.name is None:
            raise DataError(f"{path.name} has no sample identifiers to join on. Name their column with --id.")
        with _naming(response):
            second = _read_response(response, options, elsewhere, frame.index, notes)
            frame = _join(frame, second, notes)
        names |= dict(zip(elsewhere, second.columns, strict=True))
    return Table(frame, notes, names.get("target"), names.get("groups"))


def read_new_rows(path: Path, options: ReadOptions, model: TableEstimator) -> Table:
    """Read the variables of a fitted model."""
    notes: list[str] = []
    with _naming(path):
        table = _variables(path, options, notes)
        identifier = _find_roles(table, options, {}).get("id")
        return Table(type_columns_like(model, table, options, identifier, notes), notes)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Put the file's name before any complaint about it."""
    try:
        yield
    except (DataError, SettingError) as error:
        raise type(error)(f"{path.name}: {error}") from None


def _variables(path: Path, options: ReadOptions, notes: list[str]) -> RawTable:
    """Return the file's variables as columns, less those that the user drops."""
    table, drop = open_table(path, options, notes), list(options.drop)
    if options.transpose:
        # Before the turn, --drop may name a sample or a column of annotations, and --id the gene names.
        early = [name for name in drop if all(map(table.matches, name.split(","))) or table.matches(name)]
        table, drop = _without(table, early, notes), [name for name in drop if name not in early]
        table = transposed(table, 0 if options.id is None else table.find("--id", options.id))
    return _without(table, drop, notes)


def _without(table: RawTable, names: list[str], notes: list[str]) -> RawTable:
    if not (dropped := table.find_all("--drop", names)):
        return table
    notes.append(f"Dropped {list_names([table.names[j] for j in sorted(dropped)])}, as asked.")
    return table.keeping([j for j in range(len(table.names)) if j not in dropped])


def _find_roles(table: RawTable, options: ReadOptions, wanted: Mapping[str, str]) -> dict[str, int]:
    roles = {role: table.find(f"--{role}", name) for role, name in wanted.items()}
    if options.id is not None and not table.is_transposed:
        roles["id"] = table.find("--id", options.id)
    for other in ("id", "groups"):
        if "target" in roles and roles["target"] == roles.get(other):
            raise SettingError(f"--target and --{other} name the same column. Give each its own.")
    return roles


def _read_response(
    path: Path, options: ReadOptions, wanted: Mapping[str, str], samples: pd.Index, notes: list[str]
) -> pd.DataFrame:
    """Return the wanted columns, indexed by whichever column holds the most of the samples' identifiers."""
    options = ReadOptions(na=options.na, encoding=options.encoding, decimal=options.decimal)
    own_notes: list[str] = []
    table = open_table(path, options, own_notes)
    roles = _find_roles(table, options, wanted)
    known = set(samples) - {""}
    shared = {j: len(known.intersection(texts(cells))) for j, cells in enumerate(table.columns)}
    del shared[roles["target"]]
    same_name = [j for j in table.matches(str(samples.name)) if shared.get(j)]
    key = max(same_name or shared, key=shared.__getitem__, default=None)
    if key is None or not shared[key]:
        raise DataError(
            f"No column holds the samples' identifiers, such as {list_names(samples[:3])}. Add one, or "
            "name the right column of the main table with --id."
        )
    roles["id"] = key
    columns = sorted(set(roles.values()))
    table = table.keeping(columns)
    roles = {role: columns.index(j) for role, j in roles.items()}
    frame = type_columns(table, options, roles, own_notes)
    notes += [f"{path.name}: {note}" for note in own_notes]
    notes.append(f"Joined {path.name} on its column {frame.index.name!r}.")
    return frame[[table.names[roles[role]] for role in wanted]]


def _join(frame: pd.DataFrame, second: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return the samples that both tables have, in the order of the first."""
    second = second[second.index != ""]
    if second.index.has_duplicates:
        repeated = list_names(second.index[second.index.duplicated()].unique())
        raise DataError(f"Several rows share an identifier: {repeated}. Keep one row for each sample.")
    is_matched = frame.index.isin(second.index)
    if len(lost := frame.index[~is_matched]):
        notes.append(f"Dropped samples that the response file lacks ({len(lost)}): {list_names(lost)}.")
    if len(spare := second.index[~second.index.isin(frame.index)]):
        notes.append(f"Ignored samples that only the response file has ({len(spare)}): {list_names(spare)}.")
    frame = frame[is_matched]
    return pd.concat([frame, second.loc[frame.index].set_axis(frame.index)], axis="columns")
