"""Permutations that cut the response off from the free variables, and keep all else that can be kept."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from sparsemble._design.problem import TrainingData
from sparsemble._solvers.selection.design import SelectionDesign, standardised_rows
from sparsemble._solvers.selection.intercepts import decorrelated
from sparsemble._typing import Ints

# Strata smaller than this, on average, would leave too little to permute.
_LEAST_STRATUM = 4
_N_SHUFFLES = 399


@dataclass(frozen=True)
class Permuter:
    """Moves each response, with its forced variables, to a row of the same stratum.

    Subjects move whole, to a subject with as many rows in each stratum. The response's own strata are
    divided by the forced variables, as far as those repeat. If all do, the test `is_exact`.
    """

    data: TrainingData
    strata: Ints
    subjects: Ints
    # For each subject, a number that it shares with those that it may change places with.
    kinds: Ints
    is_exact: bool

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        """Return the permutations that suit the data."""
        n_rows, is_exact = len(data.X), True
        subjects = np.arange(n_rows) if data.subjects is None else data.subjects
        strata = data.response.stratum_codes
        for variable in data.forced_variables:
            values = np.nan_to_num(data.X[:, data.encoding.owners == variable], nan=np.inf)
            finer = np.unique(np.column_stack([strata, values]), axis=0, return_inverse=True)[1].ravel()
            if _LEAST_STRATUM * (finer.max() + 1) <= n_rows:
                strata = finer
            else:
                is_exact = False
        order = np.lexsort((strata, subjects))
        parts = np.split(strata[order], np.cumsum(np.bincount(subjects))[:-1])
        kinds = pd.factorize(pd.Series([part.tobytes() for part in parts]))[0]
        return cls(data, strata, subjects, kinds, is_exact)

    def sources(self, rng: np.random.Generator) -> Ints:
        """Return the row from which each row takes its response."""
        shuffled = rng.permutation(len(self.kinds))[self.subjects]
        kinds, sources = self.kinds[self.subjects], np.empty(len(self.strata), dtype=np.int64)
        places = np.lexsort((self.strata, self.subjects, kinds))
        sources[places] = np.lexsort((rng.random(len(sources)), self.strata, shuffled, kinds))
        return sources

    def permuted(self, rng: np.random.Generator) -> TrainingData:
        """Return the data under a random permutation."""
        data, sources = self.data, self.sources(rng)
        moves = np.isin(data.encoding.owners, data.forced_variables)
        X = np.where(moves, data.X[sources], data.dense) if moves.any() else data.X
        return replace(data, X=X, response=data.response.permuted(sources))


def largest_correlation_test(design: SelectionDesign) -> float:
    """Return the permutation p-value of the free columns' largest correlation, given the forced ones."""
    design = design.by_row if design.response.is_weighted else design
    table, roots = decorrelated(design).table, np.sqrt(design.response.weights)
    columns, rng = np.nan_to_num(table.columns), np.random.default_rng(0)
    given = np.vstack([np.ones(design.n_rows), columns[design.columns_of(design.forced)]])
    projection = np.linalg.pinv(given * roots) * roots[:, np.newaxis]
    free, y = (
        rows - rows @ projection @ given for rows in (columns[design.columns_of(design.free)], table.y)
    )
    free, y = standardised_rows(free), y * design.response.weights
    largest = [np.abs(rng.permutation(y, axis=1) @ free.T).max() for _ in range(_N_SHUFFLES)]
    return float(1 + np.sum(largest >= np.abs(y @ free.T).max() * (1 - 1e-9))) / (1 + _N_SHUFFLES)
