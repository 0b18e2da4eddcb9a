"""Which variables matter, and how sure that is."""

from sparsemble.selection._conditioned import ConditionedSubsetSelector
from sparsemble.selection._knockoff import KnockoffSelector
from sparsemble.selection._planning import (
    plan_n_subsets,
    plan_subset_size,
    risk_of_few_draws,
    risk_of_few_rows,
)
from sparsemble.selection._random_subset import RandomSubsetSelector
from sparsemble.selection._single import LassoSelector, StepwiseSelector

__all__ = [
    "ConditionedSubsetSelector",
    "KnockoffSelector",
    "LassoSelector",
    "RandomSubsetSelector",
    "StepwiseSelector",
    "plan_n_subsets",
    "plan_subset_size",
    "risk_of_few_draws",
    "risk_of_few_rows",
]
