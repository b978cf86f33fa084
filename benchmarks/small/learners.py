"""The learners and their spaces.

A learner is a function (sample, params, train, rounds) -> (outputs on every row, rounds).
`rounds` is None unless the learner stops early, as only the paper's boosters do.
"""

import zlib

import numpy as np
from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Float
from optuna.distributions import IntDistribution as Int
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC, SVR


def seed_of(params, train):
    """Every fit has its own randomness, as with `random_state=None`, yet can be repeated."""
    return zlib.crc32(repr(sorted(params.items())).encode() + train.tobytes()) >> 1


def lightgbm(sample, params, train, rounds):
    import lightgbm as lgb

    task = {0: {"objective": "l2"}, 2: {"objective": "binary"}}.get(
        sample.n_classes, {"objective": "multiclass", "num_class": sample.n_classes}
    )
    fixed = {"num_threads": 1, "verbose": -1, "max_bin": 32, "force_col_wise": True}
    settings = params | task | fixed | {"subsample_freq": 1, "seed": seed_of(params, train)}
    data = lgb.Dataset(sample.X[train], sample.y[train])
    booster = lgb.train(settings, data, settings.pop("n_estimators"), keep_training_booster=True)
    out = booster.predict(sample.X, num_threads=1)
    return (np.column_stack([1 - out, out]) if sample.n_classes == 2 else out), None


def mixed(sample, params, train, rounds):
    classes, options = sample.n_classes, {k: v for k, v in params.items() if k != "family"}
    if params["family"] == "linear":
        model = LogisticRegression(tol=1e-3, **options) if classes else Ridge(1 / params["C"])
    elif params["family"] == "neighbours":
        model = (KNeighborsClassifier if classes else KNeighborsRegressor)(
            algorithm="brute", **options
        )
    else:
        model = (ExtraTreesClassifier if classes else ExtraTreesRegressor)(
            30, random_state=seed_of(params, train), **options
        )
    model.fit(sample.X[train], sample.y[train])
    return (model.predict_proba if classes else model.predict)(sample.X), None


def svm(sample, params, train, rounds):
    # The same model as kernel="rbf"; BLAS computes the kernel several times faster than libsvm.
    kernel = rbf_kernel(sample.X, sample.X[train], params["gamma"])
    model = (SVC if sample.n_classes else SVR)(kernel="precomputed", C=params["C"])
    model.fit(kernel[train], sample.y[train])
    if sample.n_classes > 2:
        return model.decision_function(kernel), None
    return kernel[:, model.support_] @ model.dual_coef_[0] + model.intercept_[0], None


SPACES = {
    "lightgbm": {
        "n_estimators": Int(20, 200, log=True),
        "learning_rate": Float(0.01, 0.3, log=True),
        "num_leaves": Int(2, 32, log=True),
        "min_child_samples": Int(2, 60, log=True),
        "subsample": Float(0.5, 1),
        "colsample_bytree": Float(0.3, 1),
        "reg_lambda": Float(1e-3, 30, log=True),
    },
    "mixed": [
        {"family": Choice(["linear"]), "C": Float(1e-3, 100, log=True)},
        {
            "family": Choice(["neighbours"]),
            "n_neighbors": Int(3, 100, log=True),
            "weights": Choice(["uniform", "distance"]),
        },
        {
            "family": Choice(["forest"]),
            "min_samples_leaf": Int(1, 30, log=True),
            "max_features": Float(0.1, 1),
        },
    ],
    "svm": {"C": Float(1e-2, 1e3, log=True), "gamma": Float(1e-4, 10, log=True)},
}
