"""How often an evaluator crowns a parameter: on pure noise, and when one really matters."""

import argparse
import itertools

import numpy as np
import optuna
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

from benchmarks import store
from optuna_reshuffle import GPImportanceEvaluator, HaltonSampler

DIMENSIONS, N_TRIALS = 6, 50
CROWN = 2 / DIMENSIONS  # twice an equal share
EVALUATORS = (GPImportanceEvaluator, PedAnovaImportanceEvaluator)


def study_of(effect, seed):
    """The first parameter is a bowl whose standard deviation is `effect` times the noise's."""
    rng = np.random.default_rng(seed)

    def objective(trial):
        first, *_ = (trial.suggest_float(f"x{i}", 0, 1) for i in range(DIMENSIONS))
        return effect * (first - 0.3) ** 2 / 0.1374 + rng.normal()

    study = optuna.create_study(sampler=HaltonSampler(seed=seed))
    study.optimize(objective, n_trials=N_TRIALS)
    return study


def crowned(study, evaluator):
    name, share = next(iter(get_param_importances(study, evaluator=evaluator()).items()))
    return name if share > CROWN else None


def rows(seeds):
    for effect in (0, 0.5, 1):
        studies = [study_of(effect, seed) for seed in range(seeds)]
        for evaluator in EVALUATORS:
            names = list(map(crowned, studies, itertools.repeat(evaluator)))
            right, none = names.count("x0") if effect else 0, names.count(None)
            counts = {"the right one": right, "an idle one": seeds - right - none, "none": none}
            yield {"effect / noise": effect, "evaluator": f"`{evaluator.__name__}`"} | counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    store.print_table(rows(parser.parse_args().seeds))
