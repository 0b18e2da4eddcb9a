"""Sparse, diverse, readable ensembles and variable selection for many variables and few rows."""

import lazy_loader

# The names in __init__.pyi load on first use, so that `--help` imports neither Numba nor scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
