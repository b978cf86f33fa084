"""Three wide spaces of real learners. Each learner maps (sample, params, train) to its outputs."""

import numpy as np
from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Float
from optuna.distributions import IntDistribution as Int
from sklearn.decomposition import PCA
from sklearn.feature_selection import f_classif, f_regression
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, SVR

from benchmarks.tuning import learners

MOST_ITERATIONS = 20_000  # of libsvm, which a large C with a linear kernel would keep busy


def lightgbm(sample, params, train):
    return learners.lightgbm(sample, params, train, None)[0]


def families(sample, params, train):
    if params["family"] != "boosting":
        return learners.mixed(sample, params, train, None)[0]
    return lightgbm(sample, {k: v for k, v in params.items() if k != "family"}, train)


def svm(sample, params, train):
    X, y = sample.X, sample.y[train]
    if params["squash"] == "yes":
        X = np.tanh(X)
    if params["reduce"] == "pca":
        count = max(round(params["components"] * X.shape[1]), 1)
        X = PCA(count, svd_solver="covariance_eigh").fit(X[train]).transform(X)
    elif params["reduce"] == "select":
        merit = np.nan_to_num((f_classif if sample.n_classes else f_regression)(X[train], y)[0])
        X = X[:, np.argsort(-merit)[: max(round(params["kept"] * X.shape[1]), 1)]]
    options = {name: params[name] for name in ("gamma", "degree", "coef0") if name in params}
    kernel = pairwise_kernels(X, X[train], params["kernel"], **options)
    model = (SVC if sample.n_classes else SVR)(
        kernel="precomputed", C=params["C"], max_iter=MOST_ITERATIONS
    ).fit(kernel[train], y)
    return kernel[:, model.support_] @ model.dual_coef_[0] + model.intercept_[0]


_BOOSTING = learners.SPACES["lightgbm"]
_OTHERS = {
    name: (branch["family"].choices[0], distribution)
    for branch in learners.SPACES["mixed"]
    for name, distribution in branch.items()
    if name != "family"
}
# name -> (learner, distributions, conditions)
SPACES = {
    "lightgbm": (lightgbm, _BOOSTING, {}),
    "families": (
        families,
        {"family": Choice(["linear", "neighbours", "forest", "boosting"])}
        | {name: distribution for name, (_, distribution) in _OTHERS.items()}
        | _BOOSTING,
        {name: ("family", family) for name, (family, _) in _OTHERS.items()}
        | dict.fromkeys(_BOOSTING, ("family", "boosting")),
    ),
    "svm": (
        svm,
        {
            "squash": Choice(["no", "yes"]),
            "reduce": Choice(["none", "pca", "select"]),
            "components": Float(0.1, 1),
            "kept": Float(0.1, 1),
            "C": Float(1e-2, 1e3, log=True),
            "kernel": Choice(["linear", "rbf", "poly"]),
            "gamma": Float(1e-4, 10, log=True),
            "degree": Int(2, 4),
            "coef0": Float(0.1, 10, log=True),
        },
        {
            "components": ("reduce", "pca"),
            "kept": ("reduce", "select"),
            "gamma": ("kernel", "rbf"),
            **dict.fromkeys(("degree", "coef0"), ("kernel", "poly")),
        },
    ),
}
