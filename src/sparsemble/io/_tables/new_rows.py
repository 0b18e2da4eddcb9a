"""Holding a later file to a model's training file: the same variables, counting the same alleles."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sparsemble._design.file_conventions import FileConventions
from sparsemble._design.grids import Grid, interpolated, refuse_other_grid
from sparsemble._design.matrix import MISSING_GENOTYPE
from sparsemble._estimator.base import TableEstimator, fitted_model
from sparsemble._estimator.compact import missing_cells
from sparsemble._settings import list_names
from sparsemble._text import level_label
from sparsemble.exceptions import DataError
from sparsemble.io._tables.arranging import refuse_repeated_name
from sparsemble.io._tables.cells import RawTable, name_key
from sparsemble.io._tables.columns import Column, ColumnReader

# PLINK's mark for an allele that was never seen.
UNKNOWN_ALLELE = "0"
_OTHER_STRAND = {"A": "T", "C": "G", "G": "C", "T": "A"}

# A column of the table, and whether it counts the other allele.
Match = tuple[int, bool]


class ModelInputs:
    """What a fitted model needs of a table, and what its training file meant."""

    def __init__(self, estimator: TableEstimator, interpolates: bool) -> None:
        fitted = fitted_model(estimator)
        inputs, treatment = fitted.encoding.inputs, fitted.encoding.treatment
        self.names, self.target = inputs.names, fitted.roles.get("target")
        self.levels = {self.names[j]: levels for j, levels in inputs.levels.items()}
        self.needed = dict.fromkeys(self.names[j] for j in fitted.needed_variables)
        # A row need have no arm yet, to be told its benefit.
        self._optional = None if treatment is None else self.names[treatment]
        self.conventions, terms = FileConventions.of(estimator), fitted.column_names
        lowest = {
            terms[j]: low
            for j, low in zip(fitted.ensemble.models.columns, fitted.training.lowest, strict=True)
        }
        self._limits = lowest | estimator.detection_limits_ | self.conventions.marked_limits
        self._interpolates, self._has_spectrum = interpolates, fitted.spectrum is not None
        self._is_named = "feature_names_in_" in vars(estimator)

    def match(self, table: RawTable, *, may_lack: bool) -> dict[str, Match]:
        """Return the match of each variable that the table has."""
        variants = self._match_variants(table)
        if (unlike := [name for name in self.needed if not variants.get(name, True)]) and not may_lack:
            raise DataError(
                f"The table has other alleles than the model for {list_names(unlike)}. Bring both to one "
                "strand and build. To treat these variants as gaps, add --allow-missing-columns."
            )
        found, spellings = {}, Counter(map(name_key, self.names))
        for name in self.names:
            columns = table.index.matches(name)
            if spellings[name_key(name)] > 1:
                columns = [j for j in columns if table.names[j] == level_label(name)]
            match = variants.get(name, (columns[0], False) if columns else None)
            if match is not None and self.levels.get(name) != ():
                refuse_repeated_name(table, columns)
                found[name] = match
        made = set(Grid.of(self.names).names if self._interpolates else ())
        if made:
            found = {name: match for name, match in found.items() if name not in made}
            found |= {name: (table.names.index(name), False) for name in Grid.of(table.names).names}
        absent = [
            name for name in self.needed if not (name in found or name in made or name == self._optional)
        ]
        if absent and self._has_spectrum:
            refuse_other_grid(self.names, table.names, "add --interpolate")
        if absent and not (may_lack and found):
            other_way = (
                "To treat them as gaps, add --allow-missing-columns."
                if found
                else "If the variables are in rows, add --transpose, or --long SAMPLE,VARIABLE,VALUE."
            )
            raise DataError(
                f"The model uses columns that the table lacks: {list_names(absent, most=100)}. Add them; "
                f"their cells may be empty where nothing was measured. {other_way}"
            )
        return found

    def _match_variants(self, table: RawTable) -> dict[str, Match | None]:
        """Return the match of each variant that the table has, or None if it has other alleles there."""
        ours, theirs = self.conventions.other_alleles, table.other_alleles
        columns = defaultdict(list)
        for j, name in enumerate(table.names if ours or theirs else ()):
            columns[name.rpartition("_")[0]].append(j)
        # A/T and C/G read alike on both strands, so beside them a change of strand cannot be followed.
        may_change_strand = all(_OTHER_STRAND.get(name[-1:]) != ours.get(name, "") for name in self.needed)
        matches: dict[str, Match | None] = {}
        for name in self.names:
            variant, wanted = name.rpartition("_")[0], _alleles(name, ours)
            known = [j for j in columns[variant] if variant and (name in ours or table.names[j] in theirs)]
            readings = [(j, _alleles(table.names[j], theirs)) for j in known]
            if may_change_strand and UNKNOWN_ALLELE not in wanted:
                readings += [(j, [_OTHER_STRAND.get(allele, "") for allele in pair]) for j, pair in readings]
            same = [(j, False) for j, pair in readings if _agree(wanted, pair)]
            swapped = [(j, True) for j, pair in readings if _agree(wanted, pair[::-1])]
            if known:
                matches[name] = min(same + swapped, key=lambda one: table.names[one[0]] != name, default=None)
        return matches

    def frame(self, reader: ColumnReader, matches: Mapping[str, Match], index: pd.Index) -> pd.DataFrame:
        """Return the variables as they were read in training, so one row reads as it would among many."""
        variables: dict[str, Column] = {}
        for name, (j, is_swapped) in matches.items():
            limit = self._limits.get(name, np.inf)
            column = reader.as_in_training(
                j, self.levels.get(name), limit, is_needed=name in self.needed or self._interpolates
            )
            if is_swapped and isinstance(column, pd.Categorical):
                column = column.rename_categories({"0": "2", "2": "0"})
            elif is_swapped:
                column = np.where(column == MISSING_GENOTYPE, column, 2 - column)
            variables[name] = column
        if n_swapped := sum(is_swapped for _, is_swapped in matches.values()):
            reader.notes.append(f"Recoded the variants that count the other allele: {n_swapped:,}.")
        if self._interpolates:
            variables = {
                name: one.array for name, one in interpolated(pd.DataFrame(variables), self.names).items()
            }
            reader.notes.append("Interpolated the spectra to the model's wavelengths.")
            if lacking := [
                name for name in Grid.of(self.names).names if name in self.needed and name not in variables
            ]:
                raise DataError(
                    f"The spectra do not reach the model's {list_names(lacking)}. Fit it on their range, "
                    f"with --transform range:LOW-HIGH."
                )
        absent = [name for name in self.needed if name not in variables]
        variables |= {name: np.full(len(index), np.nan) for name in absent}
        if self.needed and len(
            blank := index[np.all([missing_cells(variables[v]) for v in self.needed], axis=0)]
        ):
            first = f"row {blank[0]}" if index.name is None else repr(blank[0])
            reader.notes.append(
                f"Samples with no value in any variable that the model uses: {len(blank):,}, the first being "
                f"{first}. Their predictions rest on imputation alone."
            )
        frame = FileConventions(absent_columns=absent).frame(variables, index)
        if self._is_named:
            return frame
        # A model fitted on an array takes its columns by position.
        return frame.reindex(columns=self.names).set_axis(range(len(self.names)), axis="columns")


def _alleles(name: str, others: Mapping[str, str]) -> list[str]:
    return [name.rpartition("_")[2], others.get(name, UNKNOWN_ALLELE)]


def _agree(first: Sequence[str], second: Sequence[str]) -> bool:
    known = [a == b for a, b in zip(first, second, strict=True) if UNKNOWN_ALLELE not in (a, b)]
    return bool(known) and all(known)
