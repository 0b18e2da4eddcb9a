"""A sample sheet: a second table that holds the response, and is joined on the sample identifiers."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from sparsemble._design.identifiers import has_id_name
from sparsemble._settings import list_names
from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables.arranging import is_row_counter, is_unnamed, sample_index
from sparsemble.io._tables.cells import RawTable, name_key
from sparsemble.io._tables.source import LABEL_ROLES

# From this many on, unmatched samples that pair up by their numbers are no coincidence.
_FEW_PAIRS = 3


def join(
    table: RawTable,
    identifier: int | None,
    sheet: RawTable,
    roles: Mapping[str, int],
    by_order: bool,
    notes: list[str],
) -> tuple[RawTable, RawTable]:
    """Return the table and the sheet with the samples that both have, in the table's order.

    The sheet's other rows are never read, so they may hold units, types or comments.
    """
    if not roles:
        raise SettingError(
            "--response takes a second file, and --target a column that only the second file has. "
            "If both files have the column, leave out --response, or the main table's copy with --drop."
        )
    samples = sample_index(table, identifier)
    if by_order:
        _check_order(samples, sheet)
        notes.append("Joined by the order of the rows.")
        return table, sheet
    ours, theirs = _family_keys(table), _family_keys(sheet)
    if ours and theirs and any(len({iid for _, iid in keys}) < len(keys) for keys in (ours, theirs)):
        samples, labels = pd.Index(map(" / ".join, ours)), list(map(" / ".join, theirs))
        notes.append("Joined on its columns 'FID' and 'IID'.")
    elif samples.name is None:
        raise DataError(
            "The main table has no sample identifiers to join on. If both files list the samples in the "
            "same order, add --join-by-order. Otherwise name the column of identifiers with --id."
        )
    else:
        outcomes = {j for role, j in roles.items() if role not in LABEL_ROLES}
        labels = sheet.texts(key := _find_key(sheet, samples, outcomes))
        notes.append(f"Joined on its column {sheet.names[key] or 'id'!r}.")
    matched = _match(labels, samples)
    if not matched:
        raise DataError("No row has the FID and IID of a sample. Spell them as the main table does.")
    if repeated := [label for label, count in Counter(labels).items() if count > 1 and label in matched]:
        raise DataError(f"Several rows share an identifier: {list_names(repeated)}. Keep one row for each.")
    rows = {matched[label]: i for i, label in enumerate(labels) if label in matched}
    spare = [label for label in labels if label and label not in matched]
    _refuse_renamed(spare, lost := [sample for sample in samples if sample not in rows])
    if respelt := [(label, sample) for label, sample in matched.items() if label != sample]:
        notes.append(
            f"Matched identifiers that are spelt in another way ({len(respelt)}), such as {respelt[0][0]!r} "
            f"with {respelt[0][1]!r}."
        )
    if spare:
        notes.append(f"Ignored samples that only the response file has ({len(spare)}): {list_names(spare)}.")
    if lost:
        notes.append(f"Left out what the response file lacks ({len(lost)}): {list_names(lost)}.")
    kept = np.flatnonzero(samples.isin(rows))
    return table.keeping_samples(kept), sheet.keeping_samples(np.array([rows[one] for one in samples[kept]]))


def _check_order(samples: pd.Index, sheet: RawTable) -> None:
    if len(samples) != sheet.n_samples:
        raise DataError(
            f"It has {sheet.n_samples:,} rows for {len(samples):,} samples, so their order cannot pair them. "
            "Give it one row for each sample that is read, with NA where there is no value."
        )
    for labels in map(sheet.texts, range(len(sheet.names))):
        if labels != list(samples) and set(labels) == set(samples):
            raise DataError("It names the samples, in another order. Leave out --join-by-order.")


def _family_keys(table: RawTable) -> list[tuple[str, str]]:
    """Return each sample's family and its name in the family, if the table has PLINK's columns for them."""
    found = [*table.index.matches("FID"), *table.index.matches("#FID"), *table.index.matches("IID")]
    return list(zip(table.texts(found[0]), table.texts(found[1]), strict=True)) if len(found) == 2 else []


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


def _find_key(table: RawTable, samples: pd.Index, outcomes: Collection[int]) -> int:
    """Return the column that holds the samples' identifiers. Row numbers can, too, so names decide."""
    known = set(samples) - {""}
    columns = {j: table.texts(j) for j in range(len(table.names)) if j not in outcomes}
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
            "full, name the right column of the main table with --id, add --transpose if its rows are "
            "variables, or add --join-by-order if both files list the samples in the same order."
        )
    same_name = table.index.matches(str(samples.name))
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
