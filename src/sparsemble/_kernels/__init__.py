"""Compiled loops over plain arrays. Only this package imports Numba."""
