"""The simulation studies and the application of the two talks."""
