"""Linear models, on the columns themselves or on a kernel."""

from typing import Any

from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor
from sklearn.pipeline import Pipeline

from optuna_reshuffle._families.base import Family, Shape, log_range
from optuna_reshuffle._families.features import for_distances, pipeline
from optuna_reshuffle._families.steps import Pieces
from optuna_reshuffle._families.target import TWEEDIE

_LANDMARKS = 500  # A kernel is computed against at most this many rows, so that it stays quick.
_MOST_FOR_SPLINES = 3_000_000  # Tables of more values get none, as they take nine times the memory.


def _model(shape: Shape, penalty: float) -> Any:
    if shape.target.loss == TWEEDIE:
        return TweedieRegressor(power=shape.target.level, alpha=penalty / shape.n_rows)
    return shape.target.pick(LogisticRegression(C=1 / penalty), Ridge(penalty))


def _linear(shape: Shape, rounds: int | None, penalty: float, numbers: str) -> Pipeline:
    steps = for_distances(shape, "plain" if numbers == "plain" else "squashed")
    affordable = not shape.sparse and shape.n_rows * shape.n_columns <= _MOST_FOR_SPLINES
    splines = [Pieces()] if numbers == "splines" and affordable else []
    return pipeline(steps + splines, _model(shape, penalty))


def _svm(shape: Shape, rounds: int | None, penalty: float, width: float, numbers: str) -> Pipeline:
    """It has an SVM's kernel, but a loss that gives probabilities, and a bounded cost."""
    landmarks = max(min(_LANDMARKS, shape.n_rows // 2), 1)
    kernel = Nystroem(gamma=1 / (width * shape.n_columns), n_components=landmarks)
    return pipeline([*for_distances(shape, numbers), kernel], _model(shape, penalty))


_LINEAR = {
    "penalty": (log_range(1e-3, 1e3), 3, 3),
    "numbers": (["plain", "squashed", "splines"], "splines", "plain"),
}
_SVM = {
    "penalty": (log_range(1e-4, 10), 0.01, 0.03),
    "width": (log_range(0.2, 50), 2, 10),
    "numbers": (["plain", "squashed"], "squashed", "plain"),
}
FAMILIES = (
    Family.of("linear", _linear, _LINEAR, version=2, turn=0, losses=[TWEEDIE]),
    Family.of("svm", _svm, _SVM, version=2, turn=11, cost=2, by_default=False, losses=[TWEEDIE]),
)
