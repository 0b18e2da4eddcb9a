"""Holding a later file to a model's training file: the same variables, counting the same alleles."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from sparsemble._design.file_conventions import FileConventions
from sparsemble._design.text_columns import level_label
from sparsemble._settings import list_names
from sparsemble.exceptions import DataError
from sparsemble.io._tables.arranging import refuse_repeated_name
from sparsemble.io._tables.cells import RawTable, name_key
from sparsemble.io._tables.columns import Column, ColumnReader

# PLINK's mark for an allele that was never seen.
UNKNOWN_ALLELE = "0"
_OTHER_STRAND = {"A": "T", "C": "G", "G": "C", "T": "A"}


@dataclass(frozen=True)
class ModelInputs:
    """A model's variables, the levels of its factors, the variables that it needs, and its outcome's name."""

    names: Sequence[str]
    levels: Mapping[str, Collection[str]]
    needed: Collection[str]
    target: str | None
    conventions: FileConventions
    # A model fitted on an array takes its columns by position.
    is_named: bool


def match_variables(table: RawTable, model: ModelInputs, *, may_lack: bool) -> dict[str, tuple[int, bool]]:
    """Return the table's column for each variable that it has, and whether it counts the other allele."""
    variants = _match_variants(table, model, may_lack=may_lack)
    found, spellings = {}, Counter(map(name_key, model.names))
    for name in model.names:
        columns = table.index.matches(name)
        if spellings[name_key(name)] > 1:
            columns = [j for j in columns if table.names[j] == level_label(name)]
        match = variants.get(name, (columns[0], False) if columns else None)
        if match is not None and model.levels.get(name) != ():
            refuse_repeated_name(table, columns)
            found[name] = match
    if (absent := [name for name in model.needed if name not in found]) and not (may_lack and found):
        other_way = (
            "To treat them as gaps, add --allow-missing-columns."
            if found
            else "If the variables are in rows, add --transpose, or --long SAMPLE,VARIABLE,VALUE."
        )
        raise DataError(
            f"The model uses columns that the table lacks: {list_names(absent, most=100)}. Add them; their "
            f"cells may be empty where nothing was measured. {other_way}"
        )
    return found


def _match_variants(
    table: RawTable, model: ModelInputs, *, may_lack: bool
) -> dict[str, tuple[int, bool] | None]:
    """Return the match of each variant that the table has, or None if it has other alleles there."""
    ours, theirs = model.conventions.other_alleles, table.other_alleles
    columns = defaultdict(list)
    for j, name in enumerate(table.names if ours or theirs else ()):
        columns[name.rpartition("_")[0]].append(j)
    # A/T and C/G read alike on both strands, so beside them a change of strand cannot be followed.
    may_change_strand = not any(_OTHER_STRAND.get(name[-1:]) == ours.get(name, "") for name in model.needed)
    matches: dict[str, tuple[int, bool] | None] = {}
    for name in model.names:
        variant, wanted = name.rpartition("_")[0], _alleles(name, ours)
        for j in (
            j for j in columns.get(variant, ()) if variant and (name in ours or table.names[j] in theirs)
        ):
            readings = [given := _alleles(table.names[j], theirs)]
            if may_change_strand and {*wanted, *given} <= _OTHER_STRAND.keys():
                readings.append([_OTHER_STRAND[allele] for allele in given])
            matches.setdefault(name, None)
            for reading in reversed(readings):
                if _agree(wanted, reading) or (_agree(wanted, reading[::-1]) and not matches[name]):
                    matches[name] = j, not _agree(wanted, reading)
    if (unlike := [name for name in model.needed if matches.get(name, True) is None]) and not may_lack:
        raise DataError(
            f"The table has other alleles than the model for {list_names(unlike)}. Bring both to one strand "
            "and build. To treat these variants as gaps, add --allow-missing-columns."
        )
    return matches


def _alleles(name: str, others: Mapping[str, str]) -> list[str]:
    return [name.rpartition("_")[2], others.get(name, UNKNOWN_ALLELE)]


def _agree(first: Sequence[str], second: Sequence[str]) -> bool:
    known = [a == b for a, b in zip(first, second, strict=True) if UNKNOWN_ALLELE not in (a, b)]
    return bool(known) and all(known)


def read_variables(
    reader: ColumnReader, model: ModelInputs, matches: Mapping[str, tuple[int, bool]]
) -> dict[str, Column]:
    """Return the matched variables as they were read in training, so one row reads as it would among many."""
    variables, needed = {}, set(model.needed)
    for name, (j, is_swapped) in matches.items():
        column = reader.as_in_training(j, model.levels.get(name), is_needed=name in needed)
        if is_swapped and isinstance(column, pd.Categorical):
            column = column.rename_categories({"0": "2", "2": "0"})
        elif is_swapped:
            column = 2 - column
        variables[name] = column
    if n_swapped := sum(is_swapped for _, is_swapped in matches.values()):
        reader.notes.append(
            f"Recoded the variants that count the other allele than in training: {n_swapped:,}."
        )
    return variables
