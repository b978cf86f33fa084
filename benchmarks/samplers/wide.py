"""Three wide spaces of real learners. A learner is a function as in `small/learners.py`."""

import numpy as np
from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Float
from optuna.distributions import IntDistribution as Int
from sklearn.decomposition import PCA
from sklearn.feature_selection import f_classif, f_regression
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, SVR

from benchmarks.small import learners
from benchmarks.spaces import Space

MOST_ITERATIONS = 20_000  # of libsvm, which a large C with a linear kernel would keep busy


def families(sample, params, train, rounds):
    if params["family"] != "boosting":
        return learners.mixed(sample, params, train, rounds)
    params = {name: value for name, value in params.items() if name != "family"}
    return learners.lightgbm(sample, params, train, rounds)


def svm(sample, params, train, rounds):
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
    return kernel[:, model.support_] @ model.dual_coef_[0] + model.intercept_[0], None


BOOSTING = learners.SPACES["lightgbm"]
FAMILIES = Space.of([*learners.SPACES["mixed"], {"family": Choice(["boosting"])} | BOOSTING])
SVM = {
    "squash": Choice(["no", "yes"]),
    "reduce": Choice(["none", "pca", "select"]),
    "components": Float(0.1, 1),
    "kept": Float(0.1, 1),
    "C": Float(1e-2, 1e3, log=True),
    "kernel": Choice(["linear", "rbf", "poly"]),
    "gamma": Float(1e-4, 10, log=True),
    "degree": Int(2, 4),
    "coef0": Float(0.1, 10, log=True),
}
SVM_CONDITIONS = {
    "components": ("reduce", "pca"),
    "kept": ("reduce", "select"),
    "gamma": ("kernel", "rbf"),
    **dict.fromkeys(("degree", "coef0"), ("kernel", "poly")),
}
SPACES = {
    "lightgbm": (learners.lightgbm, Space(BOOSTING)),
    "families": (families, Space(FAMILIES.distributions, FAMILIES.conditions)),
    "svm": (svm, Space(SVM, SVM_CONDITIONS)),
}
