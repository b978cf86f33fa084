"""Argument checks, warnings, seeds and labels, for every layer."""
