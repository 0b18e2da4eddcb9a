"""What the ensembles and the selectors share: reading tables, splitting rows, predicting."""
