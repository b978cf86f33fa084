"""Another import path for `fit.chance_of_flat`."""

from optuna_reshuffle._gp.fit import chance_of_flat

__all__ = ["chance_of_flat"]
