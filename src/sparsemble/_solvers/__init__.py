"""The algorithms, on standardised arrays and free of the estimator interface."""
