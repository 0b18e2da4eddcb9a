"""What the ensembles and the selectors share: reading tables, the fitted record, and its summary."""
