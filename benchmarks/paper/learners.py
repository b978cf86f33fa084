"""The paper's four learners. Three are those of the tuning benchmark."""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import enet_path

from benchmarks.tuning import learners

MOST_STEPS, TOLERANCE = 30, 1e-6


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


LEARNERS = learners.LEARNERS | {"elastic_net": elastic_net}
