"""The published tables, regenerated."""
