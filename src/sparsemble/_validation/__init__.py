"""Holding rows out: splits, folds, standard errors and conformal intervals."""
