"""Tune on a fresh, seeded, replayable split in every Optuna trial."""

from optuna_reshuffle.choice import Finalist, Selection
from optuna_reshuffle.objective import ReshufflingObjective
from optuna_reshuffle.pruner import ReshufflingPruner
from optuna_reshuffle.resampling.registry import list_splitters, make_splitter, register_splitter
from optuna_reshuffle.samplers.gpei import GPEISampler
from optuna_reshuffle.samplers.halton import HaltonSampler
from optuna_reshuffle.samplers.stopping import ConvergenceCallback
from optuna_reshuffle.search.estimator import ReshufflingSearchCV
from optuna_reshuffle.selection import select
from optuna_reshuffle.splits import trial_splits

__version__ = "0.1.0"

__all__ = [
    "ConvergenceCallback",
    "Finalist",
    "GPEISampler",
    "HaltonSampler",
    "ReshufflingObjective",
    "ReshufflingPruner",
    "ReshufflingSearchCV",
    "Selection",
    "list_splitters",
    "make_splitter",
    "register_splitter",
    "select",
    "trial_splits",
]
