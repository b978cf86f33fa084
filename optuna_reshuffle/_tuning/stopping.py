"""Pickles of release 0.2.0 look for the callback in this module."""

from optuna_reshuffle._tuning.convergence import ConvergenceCallback

__all__ = ["ConvergenceCallback"]
