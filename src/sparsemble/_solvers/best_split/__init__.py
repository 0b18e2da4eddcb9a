"""Best split selection: the searches, their grid, and the choice of a grid point."""
