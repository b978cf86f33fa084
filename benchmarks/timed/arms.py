"""The searches that are compared. Each takes a task, and returns a fitted model."""

import time
from functools import partial

import optuna
from lightgbm.callback import EarlyStopException
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV, train_test_split

from benchmarks.runner import Arm, fit_and_test
from benchmarks.spaces import Draw

FLAML_METRICS = {"roc_auc": "roc_auc", "neg_log_loss": "log_loss", "r2": "r2"}
LIGHTGBM_METRICS = {"roc_auc": "auc", "neg_log_loss": "multi_logloss", "r2": "l2"}
LEAST_ROUNDS = 35  # that halving's fits get, however late they are


def ours(task, **options):
    from optuna_reshuffle import ReshufflingSearchCV

    options |= {"n_trials": None, "time_budget": task.seconds, "random_state": task.seed}
    search = ReshufflingSearchCV(task.learner(), "auto", scoring=task.scoring, **options)
    return search.fit(task.X, task.y)


def flaml(task):
    from flaml import AutoML

    kind = "classification" if task.classifying else "regression"
    automl = AutoML(estimator_list=["lgbm"], n_jobs=1, verbose=0, seed=task.seed)
    metric = FLAML_METRICS[task.scoring]
    automl.fit(task.X, task.y, task=kind, metric=metric, time_budget=task.seconds)
    return Labelled(automl, task)


class Labelled:
    """FLAML's model, with the tags that scikit-learn's scorers ask for."""

    def __init__(self, automl, task):
        self.automl, self.__sklearn_tags__ = automl, task.learner().__sklearn_tags__

    def __getattr__(self, name):
        return getattr(self.automl, name)


def tpe(task):
    """On fixed folds and all rows, but with our clock, early stopping and choice of the winner."""
    sampler, pruner = optuna.samplers.TPESampler(seed=task.seed), optuna.pruners.NopPruner()
    options = {"cv": 5, "reshuffle": False, "subsample": 1.0, "confirm_fits": 0}
    return ours(task, sampler=sampler, pruner=pruner, **options)


def stop_at(deadline):
    """Return a LightGBM callback that ends the training at this `time.time()`."""

    def callback(env):
        if env.iteration + 1 >= LEAST_ROUNDS and time.time() >= deadline:
            raise EarlyStopException(env.iteration, env.evaluation_result_list)

    callback.order = 100  # after early stopping, which knows the best round
    return callback


class Stopping(MetaEstimatorMixin, BaseEstimator):
    """A learner that stops early on an inner fifth, or when its time is up, as in our trials."""

    def __init__(self, learner, metric, seconds_per_row):
        self.learner, self.metric, self.seconds_per_row = learner, metric, seconds_per_row

    def __sklearn_tags__(self):
        return self.learner.__sklearn_tags__()

    def fit(self, X, y):
        callback = stop_at(time.time() + self.seconds_per_row * len(y))
        X, X_stop, y, y_stop = train_test_split(
            X, y, test_size=min(len(y) // 5, 5000), random_state=0
        )
        model = clone(self.learner).set_params(metric=self.metric)
        self.model_ = model.fit(X, y, eval_set=[(X_stop, y_stop)], callbacks=[callback])
        self.classes_ = getattr(model, "classes_", None)
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


def halving(task):
    """It has no time limit, so its candidates are counted out from one fit, which is not timed."""
    from optuna_reshuffle import default_space

    space = default_space(task.learner())
    draws = {f"learner__{k}": d if isinstance(d, list) else Draw(d) for k, d in space.items()}
    # Three rounds of equal cost. In the last, each candidate trains five times on 80% of the rows.
    per_finalist = 3 * 5 * 0.8
    finalists = max(round((task.seconds / task.typical_fit - 1) / per_finalist), 1)
    per_fit = 0.6 * task.seconds / (per_finalist * finalists + 1)
    # The rest of the time goes to preparing data and to scoring.
    learner = Stopping(task.learner(), LIGHTGBM_METRICS[task.scoring], per_fit / len(task.y))
    search = HalvingRandomSearchCV(
        learner,
        draws,
        n_candidates=9 * finalists,
        min_resources=len(task.y) // 9,
        cv=task.five_folds(),
        scoring=task.scoring,
        random_state=task.seed,
        return_train_score=False,
    )
    return search.fit(task.X, task.y)


def untuned(task):
    return task.learner().fit(task.X, task.y)


def with_package(fit, task, **options):
    """Run a search that uses the package, whose import is no part of the search's time."""
    import optuna_reshuffle  # noqa: F401

    return fit_and_test(fit, task, **options)


def our_arm(task, **options):
    def describe(search):
        return {"reported": search.best_score_, "trials": len(search.study_.trials)}

    return with_package(partial(ours, **options), task, describe=describe)


def halving_arm(task):
    task.time_typical_fit()
    return with_package(halving, task)


ARMS = {
    "ensemble": Arm(partial(our_arm, ensemble_size=20), ours=True),
    "single": Arm(our_arm, ours=True),
    "FLAML": Arm(partial(fit_and_test, flaml)),
    "TPE": Arm(partial(with_package, tpe)),
    "halving": Arm(halving_arm),
    "untuned": Arm(partial(fit_and_test, untuned)),
}
