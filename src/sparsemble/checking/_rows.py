"""Rules on rows that are not independent: repeated subjects, duplicates and replicates."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import f as f_distribution
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize

from sparsemble._design.identifiers import FEW_SUBJECTS, has_id_name, may_name_subjects
from sparsemble._text import count, enumerate_names
from sparsemble._typing import Bools, Floats, Ints
from sparsemble.checking._table import Finding, Table, flag

_TOO_GOOD = (
    "a fold then tests on what it was trained on, so held-out errors are too small and noise is selected."
)
_CHANCE = 1e-3
# Replicates are sought among this many rows and columns, so that the cost stays bounded.
_MOST_ROWS, _MOST_COLUMNS = 1500, 300
_MOST_REPLICATES = 10


def repeated_subjects(table: Table) -> Iterator[Finding]:
    """Find replicates and identifiers that repeat, and name the one column that keeps them together."""
    views = _distances(table)
    nearest = [distances.argmin(axis=1) for distances in views]
    rows, partners = _replicates(table, views)
    if table.groups is not None:
        is_split = table.groups[rows] != table.groups[partners]
        rows, partners = rows[is_split], partners[is_split]
    has_replicates = len(rows) > min(table.n_rows, _MOST_ROWS) / 3
    subjects = {} if table.groups is not None else dict(_subject_columns(table, nearest))
    # Best is a column that keeps the replicates together, then a subject's name, then like responses.
    evidence = {
        name: (
            agreement if has_replicates and (agreement := _agreement(codes, rows, partners)) > 0.5 else 0.0,
            _is_subject_name(name),
            _are_alike_within(codes, table.outcomes),
        )
        for name, codes in subjects.items()
    }
    ranked = sorted(subjects, key=evidence.__getitem__, reverse=True)
    if ranked and (any(evidence[ranked[0]]) or not has_replicates):
        name = _outermost({name: subjects[name] for name in ranked})
        yield Finding(
            rule="repeated subjects",
            problem=f"{name!r} looks like an identifier of {count(subjects[name].max() + 1, 'subject')} in "
            f"{count(table.n_rows, 'row')}. If a subject's rows are split, {_TOO_GOOD}",
            remedy="Take it out of X, and pass it as groups.",
            command_remedy=f"Add {flag('--groups', name)}.",
            columns=(name,),
        )
    elif has_replicates and not any(duplicated_rows(table)):
        apart = "" if table.groups is None else " The groups do not keep them together."
        yield Finding(
            rule="replicates",
            problem=f"{count(len(rows), 'row')} each have a near copy, as repeated measurements of one "
            f"subject do.{apart} If they are split, {_TOO_GOOD}",
            remedy="Pass each row's subject as groups, or average the replicates.",
            command_remedy="Name each row's subject in a column, and give it as --groups.",
            rows=table.labels(rows),
        )


def duplicated_rows(table: Table) -> Iterator[Finding]:
    """Find rows that agree in every predictor and in the response, beyond what chance would give."""
    numbers = table.numbers
    columns = [j for j, name in enumerate(numbers.names) if not has_id_name(name)]
    # Copies may differ in a factor that only names the rows.
    factors = [one for name, (one, _) in table.factors.items() if _repeats(one) and not has_id_name(name)]
    # A few columns tell most rows apart, and the rest are read only for the rows that they do not.
    cells = np.vstack([table.outcomes, *factors, numbers.values[columns[:_MOST_COLUMNS]]])
    kinds = _kinds(cells)
    rows = np.flatnonzero(np.bincount(kinds)[kinds] > 1)
    if not len(rows) or _chance_pairs(cells) > _CHANCE:
        return
    kinds = _kinds(np.vstack([cells[:, rows], numbers.values[:, rows][columns[_MOST_COLUMNS:]]]))
    subjects = rows if table.groups is None else table.groups[rows]
    is_split = pd.Series(subjects).groupby(kinds).transform("nunique").to_numpy() > 1
    if is_split.any():
        sets = pd.Series(rows[is_split]).groupby(kinds[is_split]).agg(list).tolist()
        shown = [" = ".join(map(repr, table.labels(members[:4]))) for members in sets]
        copies = ",".join(map(str, table.labels(sorted(row for members in sets for row in members[1:]))))
        # Rows with no identifiers are labelled by their numbers in the file.
        removal = f"Add {flag('--skip-rows', copies)}" if table.index.name is None else "Delete the copies"
        yield Finding(
            rule="duplicated rows",
            problem=f"Some rows repeat another in every column: {enumerate_names(shown, 3)}. If copies are "
            f"split, {_TOO_GOOD}",
            remedy="Drop the copies, or give them one value in groups.",
            command_remedy=f"{removal}, or give the copies of a row one value of --groups.",
            rows=table.labels(rows[is_split]),
        )


def _distances(table: Table) -> list[Floats]:
    """Return the distances between the first rows: by ranks, and for spectra with their scatter removed."""
    numbers = table.numbers
    is_varied = (numbers.n_distinct > 2) & (2 * numbers.counts > table.n_rows)
    if is_varied.sum() < _MOST_REPLICATES or table.n_rows < 2 * _MOST_REPLICATES:
        return []

    def some(columns: Bools) -> pd.DataFrame:
        step = -(-np.count_nonzero(columns) // _MOST_COLUMNS)
        return pd.DataFrame(numbers.values[np.flatnonzero(columns)[::step], :_MOST_ROWS].T)

    views = [some(is_varied).rank(pct=True).fillna(0.5).to_numpy()]
    if (is_varied & numbers.in_spectrum).any():
        # It is slow to import, and few tables need it.
        from scipy.signal import detrend

        # Each filling of the cup shifts, tilts and scales a spectrum, often by more than samples differ.
        spectra = some(is_varied & numbers.in_spectrum).interpolate(axis=1, limit_direction="both").fillna(0)
        flat = detrend(spectra.to_numpy(), axis=1)
        views += [flat, normalize(flat)]
    distances = [euclidean_distances(view) for view in views]
    for matrix in distances:
        np.fill_diagonal(matrix, np.inf)
    return distances


def _replicates(table: Table, views: list[Floats]) -> tuple[Ints, Ints]:
    """Return the rows that have a replicate, in the view that shows most, and one replicate of each."""
    found = [(np.arange(0), np.arange(0))]
    samples = _tied_responses(table)
    for view, distances in enumerate(views):
        nearest, ordered = distances.argmin(axis=1), np.sort(distances, axis=1)[:, : _MOST_REPLICATES + 1]
        slack = 1e-5 * np.median(ordered[:, -1])
        rows = np.flatnonzero((3 * ordered[:, :-1] + slack < ordered[:, 1:]).any(axis=1))
        # Mixtures of two parts lie on a line, where nearly half seem close by chance unless they are ranked.
        if view == 0 or len(rows) > 0.8 * len(nearest):
            found.append((rows, nearest[rows]))
        # Noisier replicates show by sharing their reference value with their nearest neighbour.
        if samples is not None and _agreement(samples, np.arange(len(nearest)), nearest) > 0.2:
            tied = np.where(np.equal.outer(*[samples[: len(nearest)]] * 2), distances, np.inf)
            rows = np.flatnonzero(np.isfinite(tied).any(axis=1))
            found.append((rows, tied.argmin(axis=1)[rows]))
    return max(found, key=lambda pairs: len(pairs[0]))


def _tied_responses(table: Table) -> Ints | None:
    """Return a code for each value of the response, if they repeat too evenly for that to be rounding."""
    if table.response is None:
        return None
    codes = _kinds(table.outcomes)
    sizes = np.bincount(codes)
    usual = np.bincount(sizes).argmax()
    is_even = (
        len(sizes) > FEW_SUBJECTS and 1 < usual <= _MOST_REPLICATES and np.mean(sizes % usual == 0) > 0.75
    )
    return codes if is_even else None


def _agreement(codes: Ints, rows: Ints, partners: Ints) -> float:
    """Return the share of rows whose partner has their code, less the share that chance would give."""
    sizes = np.bincount(codes[codes >= 0])
    by_chance = sizes @ (sizes - 1) / (len(codes) * (len(codes) - 1))
    return float(np.mean((codes[rows] == codes[partners]) & (codes[rows] >= 0)) - by_chance)


def _subject_columns(table: Table, nearest: list[Ints]) -> Iterator[tuple[str, Ints]]:
    """Return the columns that repeat and may name subjects: first by their names, and then by the data."""
    if table.index.has_duplicates and table.index.name is not None:
        yield str(table.index.name), pd.factorize(table.index)[0]
    numbers = table.numbers
    spans = numbers.most - numbers.least
    # Subjects are numbered 1, 2, 3 with few numbers left out, as a measurement is not.
    is_numbering = (spans % 1 == 0) & (spans < 1.2 * numbers.n_distinct) & (numbers.n_distinct > FEW_SUBJECTS)
    unnamed = {}
    for name, values, may_number in zip(numbers.names, numbers.values, is_numbering, strict=True):
        if may_name_subjects(name, values):
            if _repeats(codes := pd.factorize(values)[0]):
                yield name, codes
        elif may_number and not np.nansum(values % 1) and is_numbering.sum() <= _MOST_REPLICATES:
            unnamed[name] = pd.factorize(values)[0]
    for name, (codes, _) in table.factors.items():
        if not may_name_subjects(name, pd.Series(codes[codes >= 0])):
            unnamed[name] = codes
        elif _repeats(codes):
            yield name, codes
    for name in sorted(unnamed, key=lambda name: -unnamed[name].max()):
        codes = unnamed[name]
        if max(FEW_SUBJECTS, table.n_rows / _MOST_REPLICATES - 1) < codes.max() + 1 <= table.n_rows / 2 and (
            any(_agreement(codes, np.arange(len(rows)), rows) > 0.5 for rows in nearest)
            or _are_alike_within(codes, table.outcomes, only_equal=name not in table.factors)
        ):
            yield name, codes


def _outermost(subjects: dict[str, Ints]) -> str:
    """Return the first column, or a later one that holds it whole, as a patient does several samples."""
    chosen = next(iter(subjects))
    for name, codes in subjects.items():
        if _is_subject_name(name) and pd.Series(codes).groupby(subjects[chosen]).nunique().max() == 1:
            chosen = name
    return chosen


def _is_subject_name(name: str) -> bool:
    """Return whether a name is a word for a subject. Unlike "scan_id", such a one counts with few values."""
    return may_name_subjects(name, np.arange(FEW_SUBJECTS))


def _repeats(codes: Ints) -> bool:
    return bool(codes.max() + 1 < np.count_nonzero(codes >= 0))


def _are_alike_within(codes: Ints, outcomes: Floats, *, only_equal: bool = False) -> bool:
    """Return whether small levels account for most of the response, or all, and for more than chance."""
    seen, n_levels = codes >= 0, codes.max() + 1
    if not len(outcomes) or not n_levels < seen.sum() <= _MOST_REPLICATES * n_levels:
        return False
    values = pd.Series(outcomes[-1, seen]).rank()
    within = (values - values.groupby(codes[seen]).transform("mean")).pow(2).sum()
    if only_equal and within > 0:
        return False
    between, degrees = values.var(ddof=0) * len(values) - within, (n_levels - 1, len(values) - n_levels)
    return bool(between > within * max(f_distribution.isf(_CHANCE, *degrees) * degrees[0] / degrees[1], 3))


def _kinds(cells: Floats) -> Ints:
    """Return a code for each row of a columns x rows matrix, which is the same where all its cells are."""
    # Adding 0 makes one value of the two zeros.
    rows = np.where(np.isnan(cells), np.inf, cells + 0.0).T
    return pd.factorize(pd.Series([row.tobytes() for row in rows]))[0]


def _chance_pairs(cells: Floats) -> float:
    """Return how many pairs of rows would agree by chance, from how often they agree in half the columns."""
    distinct = cells[:, np.unique(_kinds(cells), return_index=True)[1]]
    n_pairs = max(distinct.shape[1] * (distinct.shape[1] - 1), 1)
    agreeing = 1.0
    for half in (distinct[::2], distinct[1::2]):
        sizes = np.bincount(_kinds(half))
        agreeing *= float(sizes @ (sizes - 1)) / n_pairs
    return float(agreeing * n_pairs / 2)
