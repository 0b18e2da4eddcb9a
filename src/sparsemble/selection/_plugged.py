"""Any scikit-learn selector, or a function, as the procedure applied to each subset."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from sparsemble._kernels.instances import gather_instance, imputed_instance
from sparsemble._solvers.selection.knockoffs import per_variable
from sparsemble._solvers.selection.rules import Instances
from sparsemble._typing import Bools
from sparsemble.exceptions import SettingError


@dataclass(frozen=True)
class PluggedRule:
    """Gives the procedure standardised, complete columns, the forced ones first, and `y` as it came."""

    procedure: Any
    y: NDArray[Any]
    description = "a selector of our own"
    min_variables = 1

    def rows_needed(self, n_judged: int, n_forced: int) -> int:
        """Return the fewest rows on which that many columns can be judged."""
        return n_forced + 3

    def apply(self, instances: Instances, rng: np.random.Generator) -> tuple[Bools, Bools]:
        """Return which subsets could be fitted and, for each of those, which variables are selected."""
        fitted, selected = (
            np.zeros(len(instances.columns), dtype=bool),
            np.zeros(instances.columns.shape, bool),
        )
        for index, columns in enumerate(instances.columns):
            try:
                selected[index], fitted[index] = self.select(instances, columns, rng), True
            except SettingError:
                raise
            except ValueError:
                # The usual complaint about too few rows or a singular matrix.
                continue
        return fitted, per_variable(
            np.logical_or, selected[fitted, instances.n_forced :], instances.bounds[fitted]
        )

    def select(self, instances: Instances, columns: np.ndarray, rng: np.random.Generator) -> Bools:
        """Return the columns that the procedure selects in one instance."""
        table = instances.table
        instance = (
            imputed_instance(table, columns, rng) if instances.impute else gather_instance(table, columns)
        )
        complete = ~np.isnan(instance).any(axis=1)
        X, y = instance[complete, 1 : 1 + len(columns)], self.y[complete]
        if len(y) < self.rows_needed(len(columns), instances.n_forced):
            raise ValueError(f"The subset has {len(y)} complete rows.")
        if not hasattr(self.procedure, "get_support"):
            return _as_mask(self.procedure(X, y), len(columns))
        selector = clone(self.procedure)
        unseeded = [name for name, value in selector.get_params().items() if _is_open_seed(name, value)]
        selector.set_params(**{name: int(rng.integers(2**31)) for name in unseeded})
        return selector.fit(X, y).get_support()


def _is_open_seed(name: str, value: Any) -> bool:
    return name.rpartition("__")[2] == "random_state" and value is None


def _as_mask(answer: Any, width: int) -> Bools:
    values = np.asarray(answer)
    if values.dtype == bool and values.shape == (width,):
        return values
    is_positions = values.ndim == 1 and (not len(values) or values.dtype.kind in "iu")
    if not is_positions or len(np.unique(values)) < len(values) or not np.isin(values, range(width)).all():
        raise SettingError(
            f"The selector returned {answer!r} for {width} columns. Have it return a boolean for each "
            "column, or the distinct positions of those that it selects."
        )
    return np.isin(np.arange(width), values)
