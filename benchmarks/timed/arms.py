"""The searches that are compared. Each takes a task, seconds and a seed, and returns a model."""

import time
from functools import partial

import optuna
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV, train_test_split

from benchmarks.tuning.baselines import Draw
from optuna_reshuffle import ReshufflingSearchCV, default_space
from optuna_reshuffle._fitting.boosters.base import Cutoff
from optuna_reshuffle._fitting.boosters.lgbm import CutOffCallback

FLAML_METRICS = {"roc_auc": "roc_auc", "neg_log_loss": "log_loss", "r2": "r2"}
LIGHTGBM_METRICS = {"roc_auc": "auc", "neg_log_loss": "multi_logloss", "r2": "l2"}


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


def tpe(task, seconds, seed):
    """On fixed folds and all rows, but with our clock, early stopping and choice of the winner."""
    sampler, pruner = optuna.samplers.TPESampler(seed=seed), optuna.pruners.NopPruner()
    options = {"cv": 5, "reshuffle": False, "subsample": 1.0, "confirm_fits": 0}
    return ours(task, seconds, seed, sampler=sampler, pruner=pruner, **options)


class Stopping(MetaEstimatorMixin, BaseEstimator):
    """A learner that stops early on an inner fifth, or when its time is up, as in our trials."""

    def __init__(self, learner, metric, seconds_per_row):
        self.learner, self.metric, self.seconds_per_row = learner, metric, seconds_per_row

    def __sklearn_tags__(self):
        return self.learner.__sklearn_tags__()

    def fit(self, X, y):
        cutoff = Cutoff(time.time() + self.seconds_per_row * len(y))
        X, X_stop, y, y_stop = train_test_split(
            X, y, test_size=min(len(y) // 5, 5000), random_state=0
        )
        model = clone(self.learner).set_params(metric=self.metric)
        self.model_ = model.fit(
            X, y, eval_set=[(X_stop, y_stop)], callbacks=[CutOffCallback(cutoff)]
        )
        self.classes_ = getattr(model, "classes_", None)
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


def halving(task, seconds, seed):
    """It has no time limit, so its candidates are counted out from one fit, which is not timed."""
    space = default_space(task.learner())
    draws = {f"learner__{k}": d if isinstance(d, list) else Draw(d) for k, d in space.items()}
    # Three rounds of equal cost. In the last, each candidate trains five times on 80% of the rows.
    per_finalist = 3 * 5 * 0.8
    finalists = max(round((seconds / task.typical_fit - 1) / per_finalist), 1)
    per_fit = 0.6 * seconds / (per_finalist * finalists + 1)
    # The rest of the time goes to preparing data and to scoring.
    learner = Stopping(task.learner(), LIGHTGBM_METRICS[task.scoring], per_fit / len(task.y))
    search = HalvingRandomSearchCV(
        learner,
        draws,
        n_candidates=9 * finalists,
        min_resources=len(task.y) // 9,
        cv=task.five_folds(seed),
        scoring=task.scoring,
        random_state=seed,
        return_train_score=False,
    )
    return search.fit(task.X, task.y)


def untuned(task, seconds, seed):
    return task.learner().fit(task.X, task.y)


PEERS = {"FLAML": flaml, "TPE": tpe, "halving": halving, "untuned": untuned}
OURS = {"ensemble": partial(ours, ensemble_size=20), "single": ours}
