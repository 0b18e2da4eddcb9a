"""Variable selection on many random subsets of the variables."""
