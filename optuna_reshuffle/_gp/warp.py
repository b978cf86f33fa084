"""Another import path for `model.Warp`."""

from optuna_reshuffle._gp.model import Warp

__all__ = ["Warp"]
