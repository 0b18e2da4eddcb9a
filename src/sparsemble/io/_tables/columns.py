"""Giving each column its type: numbers, booleans, a factor, or none if it is no variable."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from sparsemble._design.file_conventions import FileConventions
from sparsemble._design.identifiers import has_id_name
from sparsemble._design.text_columns import are_dates, are_meant_as_numbers, why_not_a_factor
from sparsemble._settings import list_names
from sparsemble._text import level_label
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables.arranging import has_padded_codes, is_row_counter, is_unnamed
from sparsemble.io._tables.cells import JOINT, NameIndex, RawTable, name_key, texts
from sparsemble.io._tables.layout import check_values
from sparsemble.io._tables.numbers import (
    GAPS,
    GAPS_AMONG_NUMBERS,
    detection_limit,
    find_decimal,
    gap_codes,
    is_number,
    read_numbers,
    without_unit,
)
from sparsemble.io._tables.source import LABEL_ROLES, ReadOptions

Column: TypeAlias = Floats | ExtensionArray

_TRUTH = {"true": True, "false": False}
_LONGEST_QUOTE = 80
_MOST_ANNOTATIONS = 20
_DATE_NAME = re.compile(r"(?i:(?:.*[ _.-])?date(?:[ _.-].*)?)|.*[a-z]Date")
# Days as a spreadsheet counts them, from 1927 to 2064, and as yyyymmdd.
_DATE_RANGES = ((10_000, 60_000), (19_000_101, 21_001_231))
# Whatever their column's name, more than a few whole numbers that all fall in 2000 to 2035 may be such days.
_RECENT_DAYS, _FEW_DATES = (36_526, 49_674), 9
# What HTSeq and STAR count beside the genes.
_UNASSIGNED_READS = re.compile(
    r"(X?__)?(no_feature|too_low_aQual|not_aligned|alignment_not_unique)|X?__ambiguous"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)"
)
_REGION_NAME = re.compile(r"(?i)region|countr|continent")
_REGIONS = {"EU", "EMEA", "APAC", "LATAM"}


class Declarations:
    """What the flags say of columns, by their exact names in either file. Patterns pass over the `spared`."""

    def __init__(self, index: NameIndex, options: ReadOptions, spared: list[str], saved: FileConventions):
        self.decimal = options.decimal
        self.numeric = index.find_all("--numeric", options.numeric, spared)
        self.categorical = index.find_all("--categorical", options.categorical, spared)
        if both := self.numeric & self.categorical:
            raise SettingError(f"--numeric and --categorical both name {min(both)!r}. Keep one.")
        # Columns that are variables even if the file calls them annotations.
        self.included = {index.names[j] for j in index.expand_all(options.always_include)}
        # The spellings of a gap that the user gave for every column now, and not in training.
        self.new_spellings = []
        own = {index.names[j]: gaps for name, gaps in saved.column_gaps.items() for j in index.matches(name)}
        for text in options.na:
            # A column's name may hold =, and so may a spelling such as <=5.
            places = [k for k, mark in enumerate(text) if mark == "=" and re.search(r"[\w*?]", text[:k])]
            if not places:
                self.new_spellings.append(text.strip())
                continue
            place = next((k for k in places if index.matches(text[:k])), places[0])
            for name in sorted(index.find_all("--na", [text[:place]], spared)):
                own[name] = [*own.get(name, ()), text[place + 1 :].strip()]
        self.gap_spellings, self.column_gaps = [*saved.gap_spellings, *self.new_spellings], own


class ColumnReader:
    """Reads the columns of one table, and notes what it guesses."""

    def __init__(
        self,
        table: RawTable,
        declared: Declarations,
        roles: Mapping[str, int],
        measured: Sequence[int],
        notes: list[str],
    ) -> None:
        """Take the decimal mark from the `measured` columns and the outcomes, unless the user gave it."""
        self.table, self.declared, self.roles, self.notes = table, declared, roles, notes
        self._outcomes = [j for role, j in roles.items() if role not in LABEL_ROLES]
        marked = [j for j in sorted({*measured, *self._outcomes}) if not self._is_declared_factor(j)]
        self.decimal = declared.decimal or find_decimal(table, marked)
        if self.decimal == "," and declared.decimal is None:
            notes.append("Read commas as decimal marks; --decimal overrides that.")
        common, own = GAPS.union(declared.gap_spellings), declared.column_gaps
        # What stands for a cell such as ND, as far as training or this table has shown.
        self.limits: dict[str, float] = {}
        self._gaps = [common.union(own[name]) if name in own else common for name in table.names]
        self._remarks: dict[str, list[str]] = defaultdict(list)
        for j in self._outcomes:
            self._spare_outcome(j, common.difference(own.get(table.names[j], ())))

    def _remark(self, sentence: str, column: int) -> None:
        """Note something of a column. Columns with the same sentence share it, in place of its braces."""
        self._remarks[sentence].append(self.table.names[column])

    def report(self) -> None:
        """Add the remarks to the notes."""
        self.notes += [text.replace("{}", list_names(names), 1) for text, names in self._remarks.items()]

    def _spare_outcome(self, j: int, spellings: frozenset[str]) -> None:
        """Keep a code for a gap, given for all columns, from taking what may be true values of an outcome."""
        name, values = self.table.names[j], read_numbers(self.table, j, self.decimal, GAPS)
        others = np.unique((kept := self._numbers(j))[np.isfinite(kept)])
        for spelling, code in gap_codes(spellings, self.decimal).items():
            if code in values and (code == 0 or len(others) < 2 or others[0] < code < others[-1]):
                if spelling in self.declared.new_spellings:
                    raise SettingError(
                        f"A gap spelt {spelling} would take {(values == code).sum():,} values of {name!r}, "
                        f"which may be true. Name the columns in which it is a gap: --na '*={spelling}' for "
                        f"all predictors, and --na {f'{name}={spelling}'!r} as well if it is one there."
                    )
                self._gaps[j] -= {spelling}
                self._remark(f"Kept {spelling} as a value of {{}}, though it is a gap in the predictors.", j)

    def _is_declared_factor(self, j: int) -> bool:
        name, declared = self.table.names[j], self.declared
        return name in declared.categorical or (name in self.table.factors and name not in declared.numeric)

    def _numbers(self, j: int) -> Floats:
        return read_numbers(self.table, j, self.decimal, self._gaps[j])

    def _stays_as_stored(self, j: int) -> bool:
        table = self.table
        is_plain = table.is_compact and table.names[j] not in table.annotations
        return is_plain and not self._is_declared_factor(j) and not gap_codes(self._gaps[j], self.decimal)

    def variables(self, columns: Sequence[int]) -> dict[str, Column]:
        """Return those of the columns that are variables, each with the type that its cells show."""
        table, typed, numbers = self.table, {}, list[Floats]()
        for j in columns:
            name = table.names[j]
            is_asked = name in self.declared.numeric or name in self.declared.categorical
            if name in table.annotations and not is_asked and name not in self.declared.included:
                self._set_aside(j, "it describes the samples")
            elif _UNASSIGNED_READS.fullmatch(name) and not is_asked:
                self._set_aside(j, "it counts reads that belong to no gene")
            elif is_unnamed(table, j) and not is_asked:
                self._set_aside(j, "it has no name")
            elif self._stays_as_stored(j):
                typed[name] = table.columns[j]
            elif (column := self._inferred(j, is_predictor=True)) is not None:
                typed[name] = column
                numbers += [column] if isinstance(column, np.ndarray) else []
        if typed and not (table.is_compact or table.is_long):
            values = np.reshape([*map(self._numbers, self._outcomes), *numbers], (-1, table.n_samples))
            check_values(table, values, len(self._outcomes), self.notes)
        return typed

    def as_in_training(
        self, j: int, levels: Collection[str] | None, limit: float, *, is_needed: bool
    ) -> Column:
        """Return a variable of a model: a factor if it has `levels`, and otherwise numbers."""
        if levels is not None:
            return self.factor(j, levels)
        if self._stays_as_stored(j):
            return self.table.columns[j]
        if not np.isinf(values := self._numbers(j)).any():
            return values
        if (booleans := self._booleans(j)) is not None:
            return booleans.to_numpy(np.float64, na_value=np.nan)
        values = self._with_limits(j, values, limit)
        return self._settled(j, values, is_predictor=False, is_needed=is_needed)

    def role_columns(self, *, has_event: bool) -> dict[str, pd.Series]:
        """Return the column of each role. `has_event` tells whether one was named, in either file."""
        found = {}
        for role, j in self.roles.items():
            name = self.table.names[j]
            if role == "target" and (split := self._censored_times(j, has_event=has_event)) is not None:
                found["target"] = pd.Series(split[0], name=name)
                found["event"] = pd.Series(split[1], name=f"{name} (event)")
                self._remark("Read {} as times, where a + marks one that is censored.", j)
            elif role not in found:
                column = self.factor(j) if role in LABEL_ROLES else self._inferred(j, is_predictor=False)
                if role == "target" and isinstance(column, pd.Categorical):
                    declared = map(level_label, self.table.ordered_levels.get(name, ()))
                    if order := [level for level in dict.fromkeys(declared) if level in column.categories]:
                        column = column.set_categories(order, ordered=True)
                found[role] = pd.Series(column, name=name)
        return found

    def _censored_times(self, j: int, *, has_event: bool) -> tuple[Floats, Floats] | None:
        """Return times and events, if a final + marks censoring, and not a score or a highest class."""
        is_asked = self.roles.get("event") == j
        if self._is_declared_factor(j) or not (is_asked or f"+{JOINT}" in self.table.joined[j] + JOINT):
            return None
        cells = self.table.texts(j)
        stripped = np.array([cell.removesuffix("+").strip() for cell in cells], "T")
        bare = RawTable([""], [stripped], self.table.rows)
        times = read_numbers(bare, 0, self.declared.decimal or find_decimal(bare, [0]), self._gaps[j])
        is_censored = np.array([cell.endswith("+") for cell in cells])
        if np.isinf(times).any() or np.isnan(times[is_censored]).any():
            return None
        if "event" in self.roles and not is_asked:
            statuses = np.array(self.table.texts(self.roles["event"]))
            if not set(statuses[is_censored]).isdisjoint(statuses[~is_censored & ~np.isnan(times)]):
                return None
        elif not has_event and not (times[~is_censored] > times[is_censored].min()).any():
            return None
        return times, np.where(np.isnan(times), np.nan, ~is_censored)

    def _inferred(self, j: int, *, is_predictor: bool) -> Column | None:
        if self._is_declared_factor(j):
            return self._checked_factor(j, is_predictor=is_predictor)
        values, name = self._numbers(j), self.table.names[j]
        is_text = name not in self.declared.numeric
        if is_predictor and np.isinf(values).any() and self._may_have_limit(j, values):
            self.limits[name] = float(values[np.isfinite(values)].min())
            values = self._with_limits(j, values, self.limits[name])
        if not np.isfinite(values).all():
            words = set(texts(self.table.cells(j)[np.isnan(values)])) - self._gaps[j]
            words = {word for word in words if word.casefold() in GAPS_AMONG_NUMBERS}
            if words and is_text and not np.isfinite(values).any():
                # With no number beside it, "None" is a word like any other.
                values[[label is not None for label in self._labels(j)]] = np.inf
            if np.isinf(values).any():
                if is_text and not self._is_meant_as_numbers(j, values):
                    return self._words(j, is_predictor=is_predictor)
                values, is_text = self._settled(j, values, is_predictor=is_predictor), False
            if words:
                self._remark(f"Read {list_names(sorted(words))} as a gap among the numbers of {{}}.", j)
        return self._whole_numbers(j, values) if is_text and is_predictor else values

    def _may_have_limit(self, j: int, values: Floats) -> bool:
        """Return whether a column has numbers and marks of a limit, and is no factor of bands such as <5."""
        strays = set(texts(self.table.columns[j][np.isinf(values)]))
        marks = {cell for cell in strays if detection_limit(cell, self.decimal) is not None}
        has_both = bool(marks and np.isfinite(values).any())
        return has_both and (marks == strays or self._is_meant_as_numbers(j, values))

    def _with_limits(self, j: int, values: Floats, least: float) -> Floats:
        """Return numbers in which <0.05 is 0.05, and a mark such as <LOD is the column's `least`."""
        strays, cells = np.flatnonzero(np.isinf(values)), self.table.texts(j)
        limits = {i: limit for i in strays if (limit := detection_limit(cells[i], self.decimal)) is not None}
        if limits:
            self._remark(
                "Read cells such as <LOD, ND or <0.05 in {} as below a detection limit: as that limit, or "
                "else as the least value measured. If one means 'not done', give it to --na.",
                j,
            )
        values = values.copy()
        values[list(limits)] = [least if np.isnan(limit) else limit for limit in limits.values()]
        return values

    def _is_meant_as_numbers(self, j: int, values: Floats) -> bool:
        observed = list(filter(None, self._labels(j)))
        if are_dates(observed) or (has_id_name(self.table.names[j]) and len(set(observed)) == len(observed)):
            return False
        strays = texts(self.table.columns[j][np.isinf(values)])
        return are_meant_as_numbers(values[np.isfinite(values)].tolist(), strays)

    def _whole_numbers(self, j: int, values: Floats) -> Column | None:
        """Return a column of numbers, unless they are whole and stand for something else."""
        if values[0] % 1 > 0 or (np.floor(values) < values).any():
            return values
        name, seen = self.table.names[j], values[~np.isnan(values)]
        if not len(seen):
            self._remark("No values in {}.", j)
            return values
        is_padded, low, high = has_padded_codes(self.table, j), seen.min(), seen.max()
        is_label = is_padded or has_id_name(name)
        if is_row_counter(self.table, j) or (is_label and len(np.unique(seen)) == len(seen)):
            self._set_aside(j, "it holds identifiers")
            return None
        if _DATE_NAME.fullmatch(name) and any(a <= low and high <= b for a, b in _DATE_RANGES):
            self._set_aside(j, "it holds dates or times")
            return None
        if is_padded:
            self._remark("Read {} as codes, for the leading zeros; --numeric overrides that.", j)
            return self._checked_factor(j, is_predictor=True)
        is_recent = _RECENT_DAYS[0] <= low and high <= _RECENT_DAYS[1]
        if is_recent and len(seen) > _FEW_DATES and not self.table.is_transposed:
            self._remark("Read {} as numbers. If a spreadsheet made them of dates, use --drop.", j)
        elif is_label:
            self._remark("Read {} as numbers. If that names the subjects, give it as --groups.", j)
        return values

    def _words(self, j: int, *, is_predictor: bool) -> Column | None:
        if (booleans := self._booleans(j)) is not None:
            return booleans
        if is_predictor and (reason := why_not_a_factor(list(filter(None, self._labels(j))))):
            self._set_aside(j, f"it {reason}")
            return None
        return self._checked_factor(j, is_predictor=is_predictor)

    def _set_aside(self, j: int, reason: str) -> None:
        self._remark(f"Set aside {{}}: {reason}. --categorical or --numeric keeps a column.", j)

    def _settled(self, j: int, values: Floats, *, is_predictor: bool, is_needed: bool = True) -> Floats:
        """Return a numeric column with its other cells made numbers or gaps, or refuse the first of them."""
        is_forced = self.table.names[j] in self.declared.numeric
        unit, bare = without_unit(self.table.texts(j), values, self.decimal)
        if unit == "%":
            self._remark("Read the percentages in {} as a spreadsheet does: 12.5% is 0.125.", j)
        elif unit and is_forced:
            self._remark(f"Read the numbers in {{}} without their {unit!r}.", j)
        values = bare if unit == "%" or is_forced else values
        if np.isinf(values).any():
            if is_needed and not is_forced:
                raise self._stray_error(j, values, unit.strip("%"), is_predictor=is_predictor)
            self._remark("Made gaps of the cells that are not numbers in {}.", j)
        return np.where(np.isinf(values), np.nan, values)

    def _stray_error(self, j: int, values: Floats, unit: str, *, is_predictor: bool) -> DataError:
        table, strays = self.table, np.flatnonzero(np.isinf(values)).tolist()
        name, cell = table.names[j], table.texts(j)[strays[0]][:_LONGEST_QUOTE]
        gap = f"{name}={cell}" if "=" in cell else cell
        remedies = [f"--na {gap!r} if it means a gap", f"--numeric {name!r} to make every such cell a gap"]
        if unit:
            remedies = [f"--numeric {name!r} to read the numbers without their {unit!r}"]
        elif is_number(cell):
            remedies[0] = f"--decimal if the mark is not {self.decimal!r}"
        elif cell.endswith("+") and not is_predictor:
            remedies = [f"--event {name!r} alone if + marks a censored time", f"--categorical {name!r}"]
        if is_predictor:
            remedies += [
                f"--categorical {name!r} if it is a factor",
                f"--drop {name!r} if it is no predictor",
            ]
        problem = (
            f"{cell!r} at {table.where(strays[0], j)} is not a finite number, in a numeric variable. "
            f"Correct the cell, or add {', or '.join(remedies)}."
        )
        return table.stray_sample(strays[:_MOST_ANNOTATIONS], problem)

    def _labels(self, j: int, levels: Collection[str] = ()) -> list[str | None]:
        """Return a column as text, with None for a gap. Known `levels` are never gaps."""
        gaps = self._gaps[j].difference(levels)
        named = self.table.value_labels.get(self.table.names[j], {})
        return [None if cell in gaps else named.get(cell, cell) for cell in self.table.texts(j)]

    def _booleans(self, j: int) -> ExtensionArray | None:
        labels = self._labels(j)
        if not all(label is None or label.lower() in _TRUTH for label in labels):
            return None
        return pd.array([label and _TRUTH[label.lower()] for label in labels], dtype="boolean")

    def factor(self, j: int, levels: Collection[str] = ()) -> pd.Categorical:
        """Return a column as a factor, with its levels in order of first appearance."""
        labels = self._labels(j, levels or ["NA"] * self._is_na_a_code(j))
        # pandas writes the level 1 as 1.0 once its column has a gap.
        unknown = filter(is_number, set(filter(None, labels)).difference(levels) if levels else ())
        respelt = {label: name_key(label) for label in unknown if name_key(label) in levels}
        labels = [label and respelt.get(label, label) for label in labels]
        return pd.Categorical(labels, list(filter(None, dict.fromkeys(labels))))

    def _is_na_a_code(self, j: int) -> bool:
        """Return whether NA is one of a column's codes, as of North America or Namibia, and no gap."""
        name, cells, declared = self.table.names[j], set(self.table.texts(j)), self.declared
        others = cells - self._gaps[j]
        if "NA" not in cells or "NA" in (*declared.gap_spellings, *declared.column_gaps.get(name, ())):
            return False
        if 2 * sum(bool(re.fullmatch(r"[A-Z]{2,5}", level)) for level in others) <= len(others):
            return False
        # Failing a sign of geography: two-letter codes, but no genotypes, where NA is no other column's gap.
        is_code = bool(_REGION_NAME.search(name) or others & _REGIONS) or (
            len(others) > 2
            and all(re.fullmatch(r"(?![ACGT]{2}|[AB]{2})..", level) for level in others)
            and j not in self.roles.values()
            and self._n_columns_with_na == 1
        )
        if is_code:
            self._remark("Read 'NA' as one of the codes of {}; --na NA makes it a gap.", j)
        else:
            self._remark("Read 'NA' as a gap among the codes of {}. If it is a code too, rename it.", j)
        return is_code

    @cached_property
    def _n_columns_with_na(self) -> int:
        return sum(f"{JOINT}NA{JOINT}" in f"{JOINT}{text}{JOINT}" for text in self.table.joined)

    def _checked_factor(self, j: int, *, is_predictor: bool) -> pd.Categorical:
        levels = (factor := self.factor(j)).categories
        if is_predictor and len(levels) == 1:
            self._remark("Only one value in {}, which can predict nothing.", j)
        if len({name_key(normalize("NFKC", level)).rstrip(".,;") for level in levels}) < len(levels):
            self._remark("Levels of {} that differ only in letter case, spacing or a stop stay apart.", j)
        return factor
