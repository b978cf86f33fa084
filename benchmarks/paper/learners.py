"""The paper's four learners, for two classes.

XGBoost and CatBoost stop early on the held-out rows, as in the paper, unless `rounds` is given.
"""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import enet_path
from sklearn.neural_network import MLPClassifier

MOST_ROUNDS, PATIENCE = 2000, 20
MOST_STEPS, TOLERANCE = 30, 1e-6


def held_out(sample, train):
    return np.setdiff1d(np.arange(sample.n), train, assume_unique=True)


def xgboost(sample, params, train, rounds):
    import xgboost as xgb

    # 32 bins are plenty for a few hundred rows, and up to four times faster than 256.
    settings = {**params, "objective": "binary:logistic", "nthread": 1, "max_bin": 32}
    other = held_out(sample, train)
    fitted, scored = (xgb.DMatrix(sample.X[r], sample.y[r], nthread=1) for r in (train, other))
    if rounds:
        booster = xgb.train(settings, fitted, rounds)
    else:
        stopping = {"evals": [(scored, "scored")], "early_stopping_rounds": PATIENCE}
        booster = xgb.train(settings, fitted, MOST_ROUNDS, verbose_eval=False, **stopping)
        rounds = booster.best_iteration + 1
    out = booster.inplace_predict(sample.X, iteration_range=(0, rounds))
    return np.column_stack([1 - out, out]), rounds


def catboost(sample, params, train, rounds):
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(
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
    return model.predict_proba(sample.X), model.tree_count_


def mlp(sample, params, train, rounds):
    params, X = dict(params), sample.X.astype(np.float32)
    width, depth = params.pop("width"), params.pop("layers")
    layers = [width // 2**layer for layer in range(depth)]
    model = MLPClassifier(layers, solver="sgd", max_iter=100, random_state=0, **params)
    try:
        return model.fit(X[train], sample.y[train]).predict_proba(X), None
    except ValueError as error:
        if "non-finite parameter weights" not in str(error):
            raise
        return np.full((len(X), 2), 0.5), None  # the network diverged


def elastic_net(sample, params, train, rounds):
    """Solve `LogisticRegression`'s problem by Newton steps, which is far quicker than SAGA."""
    X, y = sample.X[train], sample.y[train]
    alpha, share = 1 / (params["C"] * len(y)), params["l1_ratio"]

    def loss(margin, w):
        penalty = share * np.abs(w).sum() + (1 - share) * w @ w / 2
        return np.mean(np.logaddexp(0, margin) - y * margin) + alpha * penalty

    w, bias = np.zeros(X.shape[1]), np.log(y.mean() / (1 - y.mean()))
    margin = np.full(len(y), bias)
    for _ in range(MOST_STEPS):
        before, (step, shift) = loss(margin, w), newton_step(X, y, margin, w, alpha, share)
        change = X @ step + shift
        for size in 0.5 ** np.arange(10):
            if (after := loss(margin + size * change, w + size * step)) <= before:
                break
        w, bias, margin = w + size * step, bias + size * shift, margin + size * change
        if before - after < TOLERANCE:
            break
    p = expit(sample.X @ w + bias)
    return np.column_stack([1 - p, p]), None


def newton_step(X, y, margin, w, alpha, share):
    """Return the change of weights and bias that is best for the loss's quadratic model."""
    p = expit(margin)
    weights = np.maximum(p * (1 - p), 1e-6)
    centre, shift = weights @ X / weights.sum(), (y - p).sum() / weights.sum()
    root = np.sqrt(weights)
    A = (X - centre) * root[:, None]
    b = A @ w + (y - p) / root - shift * root
    options = {"precompute": A.T @ A, "Xy": A.T @ b, "check_input": False, "max_iter": 100}
    new = enet_path(A, b, l1_ratio=share, alphas=[alpha], coef_init=w.copy(), **options)[1][:, 0]
    return new - w, shift - centre @ (new - w)


LEARNERS = {f.__name__: f for f in (elastic_net, xgboost, catboost, mlp)}
