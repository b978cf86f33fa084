"""The learners and their spaces.

A learner is a function (sample, params, train, rounds) -> (outputs on every row, rounds).
XGBoost and CatBoost stop early on the held-out rows, as in the paper, unless `rounds` is given.
"""

import zlib

import numpy as np
from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Float
from optuna.distributions import IntDistribution as Int
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR

MOST_ROUNDS, PATIENCE = 2000, 20


def outputs(model, sample, X):
    return model.predict_proba(X) if sample.n_classes else model.predict(X)


def held_out(sample, train):
    return np.setdiff1d(np.arange(sample.n), train, assume_unique=True)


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
    return outputs(model.fit(sample.X[train], sample.y[train]), sample, sample.X), None


def xgboost(sample, params, train, rounds):
    import xgboost as xgb

    task = {
        0: {"objective": "reg:squarederror"},
        2: {"objective": "binary:logistic"},
    }.get(sample.n_classes, {"objective": "multi:softprob", "num_class": sample.n_classes})
    # 32 bins are plenty for a few hundred rows, and up to four times faster than 256.
    settings = {**params, **task, "nthread": 1, "max_bin": 32}
    other = held_out(sample, train)
    fitted, scored = (xgb.DMatrix(sample.X[r], sample.y[r], nthread=1) for r in (train, other))
    if rounds:
        booster = xgb.train(settings, fitted, rounds)
    else:
        stopping = {"evals": [(scored, "scored")], "early_stopping_rounds": PATIENCE}
        booster = xgb.train(settings, fitted, MOST_ROUNDS, verbose_eval=False, **stopping)
        rounds = booster.best_iteration + 1
    out = booster.inplace_predict(sample.X, iteration_range=(0, rounds))
    return (np.column_stack([1 - out, out]) if sample.n_classes == 2 else out), rounds


def catboost(sample, params, train, rounds):
    from catboost import CatBoostClassifier, CatBoostRegressor

    model = (CatBoostClassifier if sample.n_classes else CatBoostRegressor)(
        iterations=rounds or MOST_ROUNDS,
        border_count=32,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
        **params,
    )
    other = held_out(sample, train)
    stopping = {"eval_set": (sample.X[other], sample.y[other]), "early_stopping_rounds": PATIENCE}
    model.fit(sample.X[train], sample.y[train], **({} if rounds else stopping))
    return outputs(model, sample, sample.X), model.tree_count_


def elastic_net(sample, params, train, rounds):
    if sample.n_classes:
        model = LogisticRegression(solver="saga", tol=1e-3, random_state=0, **params)
    else:
        model = ElasticNet(alpha=1 / (params["C"] * len(train)), l1_ratio=params["l1_ratio"])
    model.fit(sample.X[train], sample.y[train])
    return outputs(model, sample, sample.X), None


def svm(sample, params, train, rounds):
    # The same model as kernel="rbf"; BLAS computes the kernel several times faster than libsvm.
    kernel = rbf_kernel(sample.X, sample.X[train], params["gamma"])
    model = (SVC if sample.n_classes else SVR)(kernel="precomputed", C=params["C"])
    model.fit(kernel[train], sample.y[train])
    if sample.n_classes > 2:
        return model.decision_function(kernel), None
    return kernel[:, model.support_] @ model.dual_coef_[0] + model.intercept_[0], None


def mlp(sample, params, train, rounds):
    params = dict(params)
    width, depth = params.pop("width"), params.pop("layers")
    model = (MLPClassifier if sample.n_classes else MLPRegressor)(
        [width // 2**layer for layer in range(depth)],
        solver="sgd",
        max_iter=100,
        random_state=0,
        **params,
    )
    model.fit(sample.X[train].astype(np.float32), sample.y[train])
    return outputs(model, sample, sample.X.astype(np.float32)), None


LEARNERS = {f.__name__: f for f in (lightgbm, svm, mixed, elastic_net, xgboost, catboost, mlp)}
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
    "elastic_net": {"C": Float(1e-6, 1e4, log=True), "l1_ratio": Float(0, 1)},
    "xgboost": {
        "max_depth": Int(2, 12, log=True),
        "alpha": Float(1e-8, 1, log=True),
        "lambda": Float(1e-8, 1, log=True),
        "eta": Float(0.01, 0.3, log=True),
    },
    "catboost": {
        "learning_rate": Float(0.01, 0.3, log=True),
        "depth": Int(2, 12, log=True),
        "l2_leaf_reg": Float(0.5, 30, log=True),
    },
    "mlp": {
        "layers": Int(1, 5),
        "width": Choice([64, 128, 256, 512]),
        "learning_rate_init": Float(1e-4, 0.1, log=True),
        "batch_size": Int(16, 256, log=True),
        "momentum": Float(0.1, 0.99),
        "alpha": Float(1e-6, 0.1, log=True),
    },
}
