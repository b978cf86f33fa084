"""Read the pickles of earlier releases, which name modules and classes that no longer exist.

Each old module path leads to `_find`. It returns the present home of a public name, and for an
internal class a bare stand-in. Those are only read, to recover the arguments that users gave.
"""

import sys
import types
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Any

from sklearn.metrics import get_scorer_names

from optuna_reshuffle._fitting.scoring import neg_predict_time, standard_name
from optuna_reshuffle._study.formats import check_format

# The modules that pickles name, and their parents, which a pickle needs if it is the first import.
_OLD_MODULES = """choice objective pruner selection space splits
    evaluation evaluation.data evaluation.evaluator evaluation.scoring
    resampling resampling.plan resampling.registry resampling.schemes resampling.sources
    samplers samplers.gpei samplers.halton samplers.stopping search search.estimator
    theory.diagnosis theory.regret theory.simulation theory._simulation theory.variance
    _budget _budget.pace _budget.sampler _fitting.class_order _fitting.evaluator _fitting.queries
    _objective.cache _objective.goals _objective.problem _objective.splits _resampling.sources
    _resampling.traits _search.order _selection _selection.ensemble _selection.front
    _selection.results _tuning.stopping _workers _workers.portable _workers.storage"""
_HOMES = """. ._resampling.schemes ._resampling.registry ._space.space ._fitting.scoring
    ._session.holder .theory"""
_INTERNALS = """Data Evaluator Goals InOrder ModelCache Pace Plan Problem Queries Rows Scoring
    Source ThriftySampler EnsembleCost _draw_copy _draw_scheme _given"""
_SEARCH_DEFAULTS: dict[str, Any] = {  # Of the arguments that release 0.1.0 did not have.
    **dict.fromkeys(
        ["ensemble_size", "time_budget", "subsample", "trial_timeout", "callbacks", "study"]
    ),
    **dict.fromkeys(("param_grid", "param_distributions", "n_iter")),
    **{"baseline": False, "catch": (), "error_score": float("nan")},
    **{"return_train_score": False, "pre_dispatch": "2*n_jobs"},
}


class _Internal:
    """Stands in for any internal object, whatever it was built with."""

    def __new__(cls, *arguments: Any) -> "_Internal":
        self = super().__new__(cls)
        vars(self)["arguments"] = arguments
        return self


class _Folds:
    """A splitter that release 0.2.0 kept only as its name and its folds."""

    def __init__(self, source: Any) -> None:
        self.name, self.folds = source.name, list(source.draw.args[0])
        if source.shuffles:
            self.random_state = 0

    def split(self, *data: Any) -> Iterator[Any]:
        return iter(self.folds)

    def __repr__(self) -> str:
        return str(self.name)


def objective_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a `ReshufflingObjective` in the present format."""
    if "format" in state:
        check_format("This pickle", state["format"])
        return state
    if problem := state.get("_problem"):  # release 0.2.0
        old, plan, space, goals = problem.evaluator, problem.plan, problem.space, problem.goals
        cv = plan._source.draw.args[0]
        arguments = {
            "cv": _Folds(plan._source) if type(cv).__name__ == "Folds" else cv,
            "y": old.data.rows.target,
            "reshuffle": plan.traits.reshuffled,
            "early_stopping": vars(problem)["identity"]["early_stopping"],
            "cache_bytes": problem.cache.arguments[0],
            "constraints": goals.least or None,
        }
    else:
        old, plan, space, goals = state["_evaluator"], state["_plan"], state["_space"], None
        arguments = {
            "cv": plan._source.draw.args[0],
            "y": old.data.rows.y,
            "reshuffle": plan.reshuffled,
            "early_stopping": state["_setup"]["early_stopping"],
        }
    arguments |= {
        "estimator": old.estimator,
        "space": "auto" if hasattr(space, "version") else space,
        "X": old.data.rows.X,
        "seed": plan.seed,
        "groups": old.data.rows.group_values,
        "fit_params": old.data.metadata,
        **_scoring_arguments(old.scoring, list(goals.objectives) if goals else []),
    }
    return {"arguments": arguments, "config": old._config}


def search_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a `ReshufflingSearchCV` in the present format."""
    if "format" in state:
        check_format("This pickle", state["format"])
        return {name: value for name, value in state.items() if name != "format"}
    state = _SEARCH_DEFAULTS | state
    if state["n_trials"] == 50 and (state["n_iter"] or state["param_grid"]) is not None:
        state["n_trials"] = "auto"  # 50 was the default
    if "study_" in state and isinstance(state["study_"].sampler, _Internal):
        state["study_"].sampler = resolve_name(f"{__package__}:GPEISampler")(seed=0)
    return state


def _scoring_arguments(scoring: Any, objectives: list[str]) -> dict[str, Any]:
    named = getattr(scoring, "_standard", ())  # the scorers that were given by their names
    scorers = {
        key: "neg_predict_time" if scorer is neg_predict_time else scorer
        for key, scorer in scoring.scorers.items()
    }
    scorers |= {key: standard_name(scorers[key]) or scorers[key] for key in named}
    if scoring.description in get_scorer_names():
        scorers[scoring.metric] = scoring.description
    alone = getattr(scoring, "returns_dict", False) or not scoring.several
    metric = objectives or (scoring.metric if scoring.several else None)
    return {"scoring": scorers[scoring.metric] if alone else scorers, "metric": metric}


def _find(name: str) -> Any:
    if name in _INTERNALS.split():
        return _Internal
    for home in () if name.startswith("__") else _HOMES.split():
        if hasattr(module := resolve_name(f"{__package__}{home}".rstrip(".")), name):
            return getattr(module, name)
    raise AttributeError(name)


def answer_to_old_paths() -> None:
    """Call this once all modules are imported, since some old paths are still in use."""
    for old in _OLD_MODULES.split():
        path = f"{__package__}.{old}"
        module = sys.modules.setdefault(path, types.ModuleType(path))
        vars(module)["__getattr__"] = _find
