"""Simulated data with a known truth."""

from sparsemble.datasets._selection_design import make_sparse_regression
from sparsemble.datasets._split_design import make_split_regression

__all__ = ["make_sparse_regression", "make_split_regression"]
