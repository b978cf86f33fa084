"""Whole searches on real tables."""
