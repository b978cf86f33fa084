"""Spend a number of seconds: what trials cost, how many rows they get, and which to try."""
