"""The algorithms of ensemble variable selection."""
