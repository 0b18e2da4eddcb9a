"""From a table to the standardised matrix that solvers see, and from their models back to its units."""
