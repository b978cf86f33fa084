"""Tune on a fresh, seeded, replayable split in every Optuna trial."""

from optuna_reshuffle import _pickled  # noqa: F401
from optuna_reshuffle._auto.estimators import ReshufflingClassifier, ReshufflingRegressor
from optuna_reshuffle._ensemble.answers import Comparison, Evaluation
from optuna_reshuffle._ensemble.ensemble import Ensemble, Member
from optuna_reshuffle._ensemble.explain import Explanation
from optuna_reshuffle._migrations import answer_to_old_paths as _answer_to_old_paths
from optuna_reshuffle._objective.handwritten import select
from optuna_reshuffle._objective.loop import LoopModel
from optuna_reshuffle._objective.objective import ReshufflingObjective
from optuna_reshuffle._report.report import report
from optuna_reshuffle._resampling.registry import list_splitters, make_splitter, register_splitter
from optuna_reshuffle._run.splits import trial_splits
from optuna_reshuffle._search.estimator import ReshufflingSearchCV
from optuna_reshuffle._space.ready import default_space
from optuna_reshuffle._study.importance import GPImportanceEvaluator
from optuna_reshuffle._table.table import Table
from optuna_reshuffle._tuning.convergence import ConvergenceCallback
from optuna_reshuffle._tuning.gpei import GPEISampler
from optuna_reshuffle._tuning.halton import HaltonSampler
from optuna_reshuffle._tuning.pruner import ReshufflingPruner
from optuna_reshuffle._winner.front import Front, FrontPoint, select_front
from optuna_reshuffle._winner.result import Finalist, Gain, Selection

__version__ = "0.4.0"

__all__ = [
    "Comparison",
    "ConvergenceCallback",
    "Ensemble",
    "Evaluation",
    "Explanation",
    "Finalist",
    "Front",
    "FrontPoint",
    "GPEISampler",
    "GPImportanceEvaluator",
    "Gain",
    "HaltonSampler",
    "LoopModel",
    "Member",
    "ReshufflingClassifier",
    "ReshufflingObjective",
    "ReshufflingPruner",
    "ReshufflingRegressor",
    "ReshufflingSearchCV",
    "Selection",
    "Table",
    "default_space",
    "list_splitters",
    "make_splitter",
    "register_splitter",
    "report",
    "select",
    "select_front",
    "trial_splits",
]

# Pickles name the public path, so that they outlast any move of the private modules.
for _name in __all__:
    globals()[_name].__module__ = __name__
_answer_to_old_paths()
