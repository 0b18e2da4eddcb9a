"""The kinds of response."""
