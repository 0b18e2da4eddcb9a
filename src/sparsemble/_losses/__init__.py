"""The negative log-likelihoods that the solvers minimise. They are mathematics alone."""

from sparsemble._losses.base import Loss, Objective, Rows, Terms, safe_exp

__all__ = ["Loss", "Objective", "Rows", "Terms", "safe_exp"]
