"""A sample sheet: a second table that holds the response, and is joined on the sample identifiers."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from sparsemble._design.identifiers import has_id_name
from sparsemble._settings import list_names
from sparsemble.exceptions import DataError
from sparsemble.io._tables.cells import RawTable, name_key, texts
from sparsemble.io._tables.identifiers import is_row_counter, is_unnamed
from sparsemble.io._tables.options import ReadOptions
from sparsemble.io._tables.training import find_roles, type_roles

# From this many on, unmatched samples that pair up by their numbers are no coincidence.
_FEW_PAIRS = 3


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


def join_sheet(
    table: RawTable, options: ReadOptions, wanted: Mapping[str, str], samples: pd.Index, notes: list[str]
) -> pd.DataFrame:
    """Return the sheet's wanted columns for those of `samples` that it has, under their spelling there.

    Its other rows are never read, so they may hold units, types or comments.
    """
    roles = find_roles(table, options, wanted)
    key = _find_key(table, samples, {j for role, j in roles.items() if role not in ("id", "groups")})
    labels = texts(table.columns[key])
    matched = _match(labels, samples)
    rows = [i for i, label in enumerate(labels) if label in matched]
    if repeated := [label for label, count in Counter(labels).items() if count > 1 and label in matched]:
        raise DataError(f"Several rows share an identifier: {list_names(repeated)}. Keep one row for each.")
    spare = [label for label in labels if label and label not in matched]
    _refuse_renamed(spare, set(samples) - set(matched.values()))
    notes.append(f"Joined on its column {table.names[key] or 'id'!r}.")
    if respelt := [(label, sample) for label, sample in matched.items() if label != sample]:
        notes.append(
            f"Matched identifiers that are spelt in another way ({len(respelt)}), such as {respelt[0][0]!r} "
            f"with {respelt[0][1]!r}."
        )
    if spare:
        notes.append(f"Ignored samples that only the response file has ({len(spare)}): {list_names(spare)}.")
    frame = type_roles(table.keeping_samples(rows), options, roles | {"id": key}, notes)
    return frame.set_axis([matched[labels[i]] for i in rows])


def _match(labels: Sequence[str], samples: Iterable[str]) -> dict[str, str]:
    """Return the sample that each label names: exactly, or as the only one on each side spelt so."""
    known = set(samples) - {""}
    matched = {label: label for label in labels if label in known}
    if len(matched) < len(known):
        ours, theirs = _by_spelling(known), _by_spelling(labels)
        matched |= {label: ours[spelling] for spelling, label in theirs.items() if spelling in ours}
    return matched


def _by_spelling(labels: Iterable[str]) -> dict[tuple[str, ...], str]:
    """Index labels by what survives R and spreadsheets, and leave out those that then look alike.

    R turns punctuation into dots and puts X before a digit. A spreadsheet drops leading zeros.
    """
    spellings = {
        label: tuple(re.findall(r"\d+|[^\W\d_]+|\+", re.sub(r"^x?0*(?=\d)", "", name_key(label))))
        for label in labels
    }
    counts = Counter(spellings.values())
    return {spelling: label for label, spelling in spellings.items() if spelling and counts[spelling] == 1}


def _refuse_renamed(spare: Collection[str], lost: Iterable[str]) -> None:
    """Refuse to drop samples that seem to be in both files, under different names."""

    def numbers(label: str) -> tuple[str, ...]:
        return tuple(digits.lstrip("0") for digits in re.findall(r"\d+", label))

    by_number = {numbers(sample): sample for sample in sorted(lost) if numbers(sample)}
    pairs = {by_number[numbers(label)]: label for label in spare if numbers(label) in by_number}
    if len(pairs) >= max(_FEW_PAIRS, len(spare) / 2):
        sample, label = next(iter(pairs.items()))
        raise DataError(
            f"{len(pairs)} samples seem to have other names in the main table, as {label!r} has {sample!r}. "
            "Give them the same names in both files. If they are other samples, delete their rows here."
        )


def _find_key(table: RawTable, samples: pd.Index, outcomes: set[int]) -> int:
    """Return the column that holds the samples' identifiers. Row numbers can, too, so names decide."""
    known = set(samples) - {""}
    columns = {j: texts(cells) for j, cells in enumerate(table.columns) if j not in outcomes}
    shared = {j: len(known.intersection(labels)) for j, labels in columns.items()}
    if not any(shared.values()):
        shared = {
            j: len(_match(labels, known)) for j, labels in columns.items() if not is_row_counter(table, j)
        }
    most = max(shared.values(), default=0)
    if not most:
        examples = list_names([*samples[:2], *samples[2:][-2:]])
        raise DataError(
            f"No column holds the samples' identifiers, such as {examples}. Add one that spells them in "
            "full, name the right column of the main table with --id, or add --transpose if its rows are "
            "variables."
        )
    same_name = table.matches(str(samples.name))
    merits = {
        j: (j in same_name, has_id_name(table.names[j]), not is_unnamed(table, j))
        for j, count in shared.items()
        if 2 * count > most or (count and j in same_name)
    }
    best = [j for j, merit in merits.items() if merit == max(merits.values())]
    if len({tuple(columns[j]) for j in best}) > 1:
        raise DataError(
            f"The identifiers could be in any of {list_names([table.names[j] for j in best])}. Give the "
            f"right column the name that it has in the main table, {samples.name!r}."
        )
    return best[0]
