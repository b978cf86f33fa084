"""Searches that get the same wall time."""
