"""Rules on rows that are not independent: repeated subjects, duplicates and replicates."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import f as f_distribution
from sklearn.metrics import euclidean_distances

from sparsemble._design.identifiers import FEW_SUBJECTS, has_id_name, may_name_subjects
from sparsemble._text import count, enumerate_names
from sparsemble._typing import Floats, Ints
from sparsemble.checking._examined import Examined, factorise, flags
from sparsemble.checking._finding import Finding

_TOO_GOOD = (
    "a fold then tests on what it was trained on, so held-out errors are too small and noise is selected."
)
_CHANCE = 1e-3
# Replicates are sought among this many rows and columns, so that the cost stays bounded.
_MOST_ROWS, _MOST_COLUMNS = 1500, 300
_MOST_REPLICATES = 10


def repeated_subjects(table: Examined) -> Iterator[Finding]:
    """Find identifiers that repeat, by their name or by many small levels whose responses are alike."""
    if table.groups is None:
        for name, codes in _subject_columns(table):
            yield Finding(
                rule="repeated subjects",
                problem=f"{name!r} looks like an identifier of {count(codes.max() + 1, 'subject')} in "
                f"{count(table.n_rows, 'row')}. If a subject's rows are split, {_TOO_GOOD}",
                remedy="Take it out of X, and pass it as groups.",
                command_remedy=f"Add {flags('--groups', [name])}.",
                columns=(name,),
            )


def duplicated_rows(table: Examined) -> Iterator[Finding]:
    """Find rows that agree in every predictor and in the response, beyond what chance would give."""
    numbers = table.numbers
    columns = [j for j, name in enumerate(numbers.names) if not has_id_name(name)]
    factors = [codes for name, (codes, _) in table.factors.items() if not _is_label(name, codes)]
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
        yield Finding(
            rule="duplicated rows",
            problem=f"Some rows repeat another in every column: {enumerate_names(shown, 3)}. If copies are "
            f"split, {_TOO_GOOD}",
            remedy="Drop the copies, or give them one value in groups.",
            command_remedy="Leave the copies out with --skip-rows, or give them one value of --groups.",
            rows=table.labels(rows[is_split]),
        )


def replicates(table: Examined) -> Iterator[Finding]:
    """Find that many rows come in tight little clusters, though no column names their subjects."""
    numbers = table.numbers
    columns = np.flatnonzero((numbers.n_distinct > 2) & (2 * numbers.counts > table.n_rows))
    is_named = table.groups is not None or any(_subject_columns(table))
    if is_named or len(columns) < _MOST_REPLICATES or table.n_rows < 2 * _MOST_REPLICATES:
        return
    cells = numbers.values[columns[:: -(-len(columns) // _MOST_COLUMNS)], :_MOST_ROWS]
    ranks = pd.DataFrame(cells.T).rank(pct=True).fillna(0.5).to_numpy()
    distances = np.sort(euclidean_distances(ranks), axis=1)[:, 1 : _MOST_REPLICATES + 2]
    is_tight = (3 * distances[:, :-1] + 1e-5 < distances[:, 1:]).any(axis=1)
    if is_tight.mean() > 1 / 3 and not any(duplicated_rows(table)):
        yield Finding(
            rule="replicates",
            problem=f"{count(int(is_tight.sum()), 'row')} each lie far nearer to a few others than to the "
            f"rest, as repeated measurements of one subject do. If they are split, {_TOO_GOOD}",
            remedy="Pass each row's subject as groups, or average the replicates.",
            command_remedy="Name each row's subject in a column, and give it as --groups.",
            rows=table.labels(np.flatnonzero(is_tight)),
        )


def _subject_columns(table: Examined) -> Iterator[tuple[str, Ints]]:
    if table.index.has_duplicates and table.index.name is not None:
        yield str(table.index.name), factorise(table.index)[0]
    for name, values in zip(table.numbers.names, table.numbers.values, strict=True):
        if may_name_subjects(name, values):
            codes = factorise(pd.Series(values))[0]
            if _repeats(codes):
                yield name, codes
    for name, (codes, labels) in table.factors.items():
        if _repeats(codes) and (
            may_name_subjects(name, pd.Series(codes[codes >= 0]))
            or (FEW_SUBJECTS < len(labels) <= table.n_rows / 2 and _are_alike_within(codes, table.outcomes))
        ):
            yield name, codes


def _repeats(codes: Ints) -> bool:
    return bool(codes.max() + 1 < np.count_nonzero(codes >= 0))


def _are_alike_within(codes: Ints, outcomes: Floats) -> bool:
    """Return whether small levels account for most of the response, and for more than chance would."""
    seen, n_levels = codes >= 0, codes.max() + 1
    if not len(outcomes) or not n_levels < seen.sum() <= _MOST_REPLICATES * n_levels:
        return False
    values = pd.Series(outcomes[-1, seen]).rank()
    within = (values - values.groupby(codes[seen]).transform("mean")).pow(2).sum()
    between, degrees = values.var(ddof=0) * len(values) - within, (n_levels - 1, len(values) - n_levels)
    return bool(between > within * max(f_distribution.isf(_CHANCE, *degrees) * degrees[0] / degrees[1], 3))


def _is_label(name: str, codes: Ints) -> bool:
    """Return whether a factor only names the rows, so that copies may differ in it."""
    return has_id_name(name) or not _repeats(codes)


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
