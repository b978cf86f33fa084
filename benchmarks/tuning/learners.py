"""The learners and their spaces.

A learner is a function (sample, params, train, other, rounds) -> (outputs on `other`, rounds).
Boosters stop early on `other`, as in the paper, unless `rounds` is given.
"""

import numpy as np
from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Float
from optuna.distributions import IntDistribution as Int
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC, SVR

MOST_ROUNDS, PATIENCE = 2000, 20


def outputs(model, sample, X):
    return model.predict_proba(X) if sample.n_classes else model.predict(X)


def xgboost(sample, params, train, other, rounds):
    import xgboost as xgb

    task = {
        0: {"objective": "reg:squarederror"},
        2: {"objective": "binary:logistic"},
    }.get(sample.n_classes, {"objective": "multi:softprob", "num_class": sample.n_classes})
    # 32 bins are plenty for a few hundred rows, and up to four times faster than 256.
    settings = {**params, **task, "nthread": 1, "max_bin": 32}
    fitted, scored = (xgb.DMatrix(sample.X[r], sample.y[r], nthread=1) for r in (train, other))
    if rounds:
        booster = xgb.train(settings, fitted, rounds)
    else:
        stopping = {"evals": [(scored, "scored")], "early_stopping_rounds": PATIENCE}
        booster = xgb.train(settings, fitted, MOST_ROUNDS, verbose_eval=False, **stopping)
        rounds = booster.best_iteration + 1
    out = booster.predict(scored, iteration_range=(0, rounds))
    return (np.column_stack([1 - out, out]) if sample.n_classes == 2 else out), rounds


def catboost(sample, params, train, other, rounds):
    from catboost import CatBoostClassifier, CatBoostRegressor

    model = (CatBoostClassifier if sample.n_classes else CatBoostRegressor)(
        iterations=rounds or MOST_ROUNDS,
        border_count=32,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
        **params,
    )
    stopping = {"eval_set": (sample.X[other], sample.y[other]), "early_stopping_rounds": PATIENCE}
    model.fit(sample.X[train], sample.y[train], **({} if rounds else stopping))
    return outputs(model, sample, sample.X[other]), model.tree_count_


def elastic_net(sample, params, train, other, rounds):
    if sample.n_classes:
        model = LogisticRegression(solver="saga", tol=1e-3, random_state=0, **params)
    else:
        model = ElasticNet(alpha=1 / (params["C"] * len(train)), l1_ratio=params["l1_ratio"])
    model.fit(sample.X[train], sample.y[train])
    return outputs(model, sample, sample.X[other]), None


def svm(sample, params, train, other, rounds):
    # The same model as kernel="rbf"; BLAS computes the kernel several times faster than libsvm.
    inner, outer = (
        rbf_kernel(sample.X[rows], sample.X[train], params["gamma"]) for rows in (train, other)
    )
    model = (SVC if sample.n_classes else SVR)(kernel="precomputed", C=params["C"])
    model.fit(inner, sample.y[train])
    return (model.decision_function if sample.n_classes else model.predict)(outer), None


def mlp(sample, params, train, other, rounds):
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
    return outputs(model, sample, sample.X[other].astype(np.float32)), None


LEARNERS = {f.__name__: f for f in (svm, elastic_net, xgboost, catboost, mlp)}
SPACES = {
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
