"""How good a fit is, and how sure: held-out error, comparison, stability and intervals."""
