"""Simulated data with a known truth."""

from sparsemble.datasets._split_design import make_split_regression

__all__ = ["make_split_regression"]
