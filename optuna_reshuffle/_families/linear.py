"""Linear models, on the columns themselves or on a kernel."""

from typing import Any

from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline

from optuna_reshuffle._families.base import Family, Shape, log_range
from optuna_reshuffle._families.features import for_distances

_LANDMARKS = 500  # A kernel is computed against at most this many rows, so that it stays quick.


def _model(shape: Shape, penalty: float) -> Any:
    return shape.target.pick(LogisticRegression(C=1 / penalty), Ridge(penalty))


def _linear(shape: Shape, rounds: int | None, penalty: float, numbers: str) -> Pipeline:
    return for_distances(shape, _model(shape, penalty), numbers)


def _svm(shape: Shape, rounds: int | None, penalty: float, width: float, numbers: str) -> Pipeline:
    """It has an SVM's kernel, but a loss that gives probabilities, and a bounded cost."""
    landmarks = max(min(_LANDMARKS, shape.n_rows // 2), 1)
    kernel = Nystroem(gamma=1 / (width * shape.n_columns), n_components=landmarks)
    return for_distances(shape, _model(shape, penalty), numbers, [("kernel", kernel)])


_LINEAR = {
    "penalty": (log_range(1e-3, 1e3), 1, 3),
    "numbers": (["plain", "squashed", "splines"], "splines", "plain"),
}
_SVM = {
    "penalty": (log_range(1e-4, 10), 0.01, 0.03),
    "width": (log_range(0.2, 50), 2, 10),
    "numbers": (["plain", "squashed"], "squashed", "plain"),
}
FAMILIES = (
    Family.of("linear", _linear, _LINEAR, version=1, turn=0),
    Family.of("svm", _svm, _SVM, version=1, turn=8, cost=2),
)
