"""A response kept in a second table, and joined on the sample identifiers."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from sparsemble._settings import list_names
from sparsemble.exceptions import DataError
from sparsemble.io._tables.cells import RawTable, name_key, texts
from sparsemble.io._tables.identifiers import has_id_name, is_unnamed
from sparsemble.io._tables.options import ReadOptions
from sparsemble.io._tables.source import open_table
from sparsemble.io._tables.training import find_roles, type_roles


def divide_options(
    options: ReadOptions, second_names: Iterable[str], sheet: str | int | None
) -> tuple[ReadOptions, ReadOptions]:
    """Return the options of the main table, and those of a second that holds the columns named."""
    keys = set(map(name_key, second_names))
    second = ReadOptions(
        categorical=[name for name in options.categorical if name_key(name) in keys],
        numeric=[name for name in options.numeric if name_key(name) in keys],
        na=options.na,
        sheet=sheet,
        encoding=options.encoding,
        decimal=options.decimal,
    )
    main = replace(
        options,
        categorical=[name for name in options.categorical if name not in second.categorical],
        numeric=[name for name in options.numeric if name not in second.numeric],
    )
    return main, second


def read_response(
    path: Path, options: ReadOptions, wanted: Mapping[str, str], samples: pd.Index, notes: list[str]
) -> pd.DataFrame:
    """Return the wanted columns of the second table, indexed by its identifiers."""
    own_notes: list[str] = []
    table = open_table(path, options, own_notes)
    roles = find_roles(table, options, wanted)
    roles["id"] = _find_key(table, samples, {j for role, j in roles.items() if role not in ("id", "groups")})
    frame = type_roles(table, options, roles, own_notes)
    notes += [f"{path.name}: {note}" for note in own_notes]
    notes.append(f"Joined {path.name} on its column {frame.index.name!r}.")
    return frame


def _find_key(table: RawTable, samples: pd.Index, outcomes: set[int]) -> int:
    """Return the column that holds the samples' identifiers. Row numbers can, too, so names decide."""
    known = set(samples) - {""}
    shared = {
        j: len(known.intersection(texts(cells))) for j, cells in enumerate(table.columns) if j not in outcomes
    }
    most = max(shared.values(), default=0)
    if not most:
        raise DataError(
            f"No column holds the samples' identifiers, such as {list_names(samples[:3])}. Add one, "
            "name the right column of the main table with --id, or add --transpose if its rows are variables."
        )
    same_name = table.matches(str(samples.name))
    merits = {
        j: (j in same_name, has_id_name(table.names[j]), not is_unnamed(table, j))
        for j, count in shared.items()
        if 2 * count > most or (count and j in same_name)
    }
    best = [j for j, merit in merits.items() if merit == max(merits.values())]
    if len({tuple(texts(table.columns[j])) for j in best}) > 1:
        raise DataError(
            f"The identifiers could be in any of {list_names([table.names[j] for j in best])}. Give the "
            f"right column the name that it has in the main table, {samples.name!r}."
        )
    return best[0]


def join(frame: pd.DataFrame, second: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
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
