"""Load pickles of release 0.1.0, which name modules and internals that no longer exist.

Each old module path leads to this one module, which finds a name's present home.
"""

import sys
import types
import warnings
from pkgutil import resolve_name
from typing import Any

from sklearn import config_context
from sklearn.metrics import get_scorer_names

from optuna_reshuffle._objective.objective import ReshufflingObjective
from optuna_reshuffle._resampling import sources

_OLD_MODULES = """choice objective pruner selection space splits
    evaluation evaluation.data evaluation.evaluator evaluation.scoring
    resampling resampling.plan resampling.registry resampling.schemes resampling.sources
    samplers samplers.gpei samplers.halton samplers.stopping search search.estimator
    theory.diagnosis theory.regret theory.simulation theory.variance"""
_HOMES = ("", "._resampling.schemes", "._resampling.registry", "._space.space", ".theory")
# The objective's old parts are only read, to build it again from its arguments.
_PARTS = {n: type(n, (), {}) for n in ("Data", "Evaluator", "Plan", "Rows", "Scoring", "Source")}
_DRAWS = dict.fromkeys(("_draw_copy", "_draw_scheme", "_given"), id)  # never called


class _OldObjective(ReshufflingObjective):
    def __setstate__(self, state: dict[str, Any]) -> None:
        old, plan = state["_evaluator"], state["_plan"]
        scorers, rows = dict(old.scoring.scorers), old.data.rows
        if old.scoring.description in get_scorer_names():
            scorers[old.scoring.metric] = old.scoring.description
        self.__class__ = ReshufflingObjective  # type: ignore[assignment]
        with config_context(**old._config), warnings.catch_warnings(action="ignore"):
            ReshufflingObjective.__init__(
                self,
                old.estimator,
                state["_space"],
                rows.X,
                rows.y,
                cv=plan._source.draw.args[0],
                scoring=scorers if old.scoring.several else scorers["score"],
                reshuffle=plan.reshuffled,
                seed=plan.seed,
                groups=rows.group_values,
                fit_params=old.data.metadata,
                metric=old.scoring.metric if old.scoring.several else None,
                early_stopping=state["_setup"]["early_stopping"],
            )


def _find(name: str) -> Any:
    if found := (_PARTS | _DRAWS | {"ReshufflingObjective": _OldObjective}).get(name):
        return found
    for home in () if name.startswith("__") else _HOMES:
        if hasattr(module := resolve_name(__package__ + home), name):
            return getattr(module, name)
    raise AttributeError(name)


vars(sources)["_draw_scheme"] = id  # pickles of release 0.2.0 name it; it is never called
_module = types.ModuleType(__name__)
_module.__dict__.update(__getattr__=_find, __path__=[])
sys.modules.update({f"{__package__}.{old}": _module for old in _OLD_MODULES.split()})
