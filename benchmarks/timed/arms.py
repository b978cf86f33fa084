"""The searches that are compared. Each takes a task, seconds and a seed, and returns a model."""

import time
from functools import partial

import optuna
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV, cross_val_score

from benchmarks.tuning.baselines import Draw, suggest
from optuna_reshuffle import ReshufflingSearchCV, default_space

FLAML_METRICS = {"roc_auc": "roc_auc", "neg_log_loss": "log_loss", "r2": "r2"}
ROUNDS = optuna.distributions.IntDistribution(20, 1000, log=True)


def ours(task, seconds, seed, **options):
    options |= {"n_trials": None, "time_budget": seconds, "random_state": seed}
    return ReshufflingSearchCV(task.learner(), "auto", scoring=task.scoring, **options).fit(
        task.X, task.y
    )


def flaml(task, seconds, seed):
    from flaml import AutoML

    kind = "classification" if task.classifying else "regression"
    automl = AutoML(estimator_list=["lgbm"], n_jobs=1, verbose=0, seed=seed)
    automl.fit(task.X, task.y, task=kind, metric=FLAML_METRICS[task.scoring], time_budget=seconds)
    return Labelled(automl, task)


class Labelled:
    """FLAML's model, with the tags that scikit-learn's scorers ask for."""

    def __init__(self, automl, task):
        self.automl, self.__sklearn_tags__ = automl, task.learner().__sklearn_tags__

    def __getattr__(self, name):
        return getattr(self.automl, name)


def peer_space(task):
    """Our ready-made space. These peers have no rows to stop on, so they tune the rounds."""
    space = default_space(task.learner()) | {"n_estimators": ROUNDS}
    del space["early_stopping_round"]
    choice = optuna.distributions.CategoricalDistribution
    return {name: choice(d) if isinstance(d, list) else d for name, d in space.items()}


def tpe(task, seconds, seed):
    """It starts from the untuned learner, as ours does, and starts no trial that seems too late."""
    start, space = time.perf_counter(), peer_space(task)

    def objective(trial):
        params = suggest(trial, [space]) if trial.number else {}
        trial.set_user_attr("params", params)
        cv = task.five_folds(seed)
        return cross_val_score(task.learner(**params), task.X, task.y, cv=cv, scoring=task.scoring)

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    while (spent := time.perf_counter() - start) + spent / max(len(study.trials), 1) < seconds:
        study.optimize(lambda trial: objective(trial).mean(), n_trials=1)
    return task.learner(**study.best_trial.user_attrs["params"]).fit(task.X, task.y)


def halving(task, seconds, seed):
    """It has no time limit, so its candidates are counted out from one fit, which is not timed."""
    draws = {name: Draw(d) for name, d in peer_space(task).items()}
    rounds = 3
    # Each round costs about as much as the last, where a ninth of the candidates fit five folds.
    per_candidate = rounds * 5 * task.typical_fit / 3 ** (rounds - 1)
    count = max(int(seconds / per_candidate), 3)
    options = {"cv": task.five_folds(seed), "scoring": task.scoring, "random_state": seed}
    search = HalvingRandomSearchCV(
        task.learner(),
        draws,
        n_candidates=count,
        min_resources=len(task.y) // 3 ** (rounds - 1),
        return_train_score=False,
        **options,
    )
    return search.fit(task.X, task.y)


def untuned(task, seconds, seed):
    return task.learner().fit(task.X, task.y)


PEERS = {"FLAML": flaml, "TPE": tpe, "halving": halving, "untuned": untuned}
OURS = {"ensemble": partial(ours, ensemble_size=20), "single": ours}
