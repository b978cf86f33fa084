"""Check an ensemble itself against the constraints that its members were chosen for."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from optuna_reshuffle._ensemble.ensemble import Ensemble
from optuna_reshuffle._fitting.scoring import neg_predict_time
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._study.constraints import LIKELY
from optuna_reshuffle._summary.text import percent
from optuna_reshuffle._utils.checks import warn


def within_constraints(problem: Problem, ensemble: Ensemble) -> Ensemble:
    """Halve the ensemble until it is likely to meet them. If it never is, warn of the likeliest."""
    tried = []
    while problem.goals.least:
        chances = {name: _chance(problem, ensemble, name) for name in problem.goals.least}
        doubtful = min(chances, key=chances.__getitem__)
        if chances[doubtful] >= LIKELY:
            break
        tried.append((chances[doubtful], doubtful, ensemble))
        if len(ensemble.members) == 1:
            chance, name, ensemble = max(tried, key=lambda own: own[0])
            note = (
                f"The ensemble has only a {percent(chance)} chance of meeting the constraint on "
                f"{name}. Use select(study) for one model that was checked."
            )
            warn(note)
            return replace(ensemble, notes=(note, *ensemble.notes))
        ensemble = ensemble.shrink(len(ensemble.members) // 2)
    return ensemble


def _chance(problem: Problem, ensemble: Ensemble, name: str) -> float:
    scoring, least = problem.scoring, problem.goals.least[name]

    def entry(model: Any, X: Any, y: Any, **weights: Any) -> Any:
        return scoring.scores(model, X, y, weights)[name]

    scorer: Any = scoring.scorers.get(name) or entry
    if scorer is neg_predict_time:
        X = problem.data.take(ensemble.oob_rows, np.arange(problem.plan.rows.n))[0]
        return float(neg_predict_time(ensemble.model, X) >= least)
    try:
        found = ensemble.evaluate(scorer)
    except ValueError:  # the scorer looks inside the model, so nothing shows that it is met
        return 0.0
    return float(ndtr((found.score - least) / max(np.nan_to_num(found.std_error), 1e-12)))
