"""Pickles find every public name where an earlier release defined it."""

import io
import pickle

import pytest

import optuna_reshuffle
from optuna_reshuffle import theory

HOMES = {
    # Release 0.1.0
    "choice": "Finalist Selection",
    "objective": "ReshufflingObjective",
    "pruner": "ReshufflingPruner",
    "resampling.registry": "list_splitters make_splitter register_splitter",
    "samplers.gpei": "GPEISampler",
    "samplers.halton": "HaltonSampler",
    "samplers.stopping": "ConvergenceCallback",
    "search.estimator": "ReshufflingSearchCV",
    "selection": "select",
    "splits": "trial_splits",
    "theory.diagnosis": "Diagnosis diagnose",
    "theory.regret": "RegretBound random_trials_needed regret_bound",
    "theory.simulation": "simulate_regret",
    "theory.variance": "VarianceFactors measure_variance_factors variance_factors",
    # Release 0.2.0
    "_objective.handwritten": "select",
    "_objective.objective": "ReshufflingObjective",
    "_objective.splits": "trial_splits",
    "_resampling.registry": "list_splitters make_splitter register_splitter",
    "_search.estimator": "ReshufflingSearchCV",
    "_selection.ensemble": "Ensemble Member",
    "_selection.front": "Front FrontPoint select_front",
    "_selection.results": "Finalist Gain Selection",
    "_space.ready": "default_space",
    "_study.importance": "GPImportanceEvaluator",
    "_tuning.gpei": "GPEISampler",
    "_tuning.halton": "HaltonSampler",
    "_tuning.pruner": "ReshufflingPruner",
    "_tuning.stopping": "ConvergenceCallback",
    "theory._diagnosis": "Diagnosis diagnose",
    "theory._regret": "RegretBound random_trials_needed regret_bound",
    "theory._simulation": "simulate_regret",
    "theory._variance": "VarianceFactors measure_variance_factors variance_factors",
}


# joblib builds on the unpickler that is written in Python.
@pytest.mark.parametrize("unpickler", [pickle.Unpickler, pickle._Unpickler], ids=["C", "Python"])
def test_public_names_are_found_at_their_old_paths(unpickler):
    find = unpickler(io.BytesIO()).find_class
    for module, names in HOMES.items():
        public = theory if module.startswith("theory") else optuna_reshuffle
        for name in names.split():
            assert find(f"optuna_reshuffle.{module}", name) is getattr(public, name)
