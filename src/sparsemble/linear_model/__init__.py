"""Ensembles of sparse linear models, as scikit-learn estimators."""
