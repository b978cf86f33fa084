"""The families of models: how each is built, what it searches, and where it starts.

The boosters start near the tuned defaults of pytabkit (Holzmüller et al., 2024) and AutoGluon's
portfolio, and range as in TabArena (Erickson et al., 2025), at the higher rates that seconds allow.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from operator import methodcaller
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn import ensemble
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    OneHotEncoder,
    OrdinalEncoder,
    QuantileTransformer,
    RobustScaler,
    SplineTransformer,
    StandardScaler,
    TargetEncoder,
)

from optuna_reshuffle._auto.stepwise import EPOCHS, ROUNDS, TREES
from optuna_reshuffle._auto.table import Shape

RATE = "learning_rate"
_MOST_ROUNDS, _MOST_EPOCHS, _TREES = 3000, 300, 100
_LIGHTGBM_ROUNDS = 700  # It gets fewer, since it predicts many times more slowly than the others.
_PAIRS = 60  # So many combinations of two columns are added.
_ONE_HOT = 20  # Only the commonest so many levels of a category get a column of their own.
_ROWS_PER_LEVEL, _BINS = 50, 255  # Trees need so many rows of a level, and a bin for it.
_TARGET_CLASSES = 10  # With more classes, target encoding would add too many columns.
_MOST_FOR_SPLINES = 3_000_000  # Tables of more values get none, as they take nine times the memory.
_FEW_VALUES = 5000  # Only beyond so many values is single precision's speed worth its rounding.
_LANDMARKS = 500  # A kernel is computed against at most this many rows, so that it stays quick.

_log, _count = partial(FloatDistribution, log=True), partial(IntDistribution, log=True)
_SHARE = FloatDistribution(0.2, 1)


@dataclass(frozen=True)
class Family:
    """A kind of model.

    Attributes:
        build: From the table's shape, a number of rounds or None, and parameters to a Pipeline.
        starts: The first configurations to try: a flexible one, and a smooth one.
        cost: Its seconds for a million values and outputs of the table, on a usual core. It serves
            only to skip what cannot finish.
        built_in: Whether it is one of ours, which all end when their time is up.
        library: What must be installed for it, beyond scikit-learn.
        steps: What one of scikit-learn's models grows by, if it is fitted in steps.
        suits: Whether it has anything to offer for a table of this shape. By default it has.
    """

    build: Callable[..., Pipeline]
    space: Any
    starts: Sequence[Mapping[str, Any]] = ()
    cost: float = 0.0
    built_in: bool = False
    library: str | None = None
    steps: str | None = None
    suits: Callable[[Shape], object] = bool

    @property
    def boosts(self) -> bool:
        """Whether it is one of our boosters, whose rate we may raise to save time."""
        return self.built_in and RATE in self.space

    @property
    def installed(self) -> bool:
        return not self.library or bool(find_spec(self.library))


def for_trees(shape: Shape, model: Any, *, impute: bool = False, added: Any = None) -> Pipeline:
    """Trees get categories as codes, and those with many levels also as their mean targets.

    `added` is a function from the shape to further entries for a `ColumnTransformer`.
    """
    steps, more = [], _target_encoded(shape, _too_fine(shape)) + (added(shape) if added else [])
    if more:
        steps.append(("encode", ColumnTransformer([("all", "passthrough", slice(0, None)), *more])))
    if impute:
        steps.append(("impute", SimpleImputer(add_indicator=True, keep_empty_features=True)))
    return Pipeline([*steps, ("model", model)])


def pairs(shape: Shape) -> list[Any]:
    """Sums and differences of two columns, which a tree could only approach in steps.

    They are taken on a scale that is nearly logarithmic, and so also stand for products and ratios.
    """
    columns = list(range(len(shape.levels), shape.n_columns))[:_PAIRS]
    if len(columns) < 2 or shape.sparse:
        return []
    scale = SimpleImputer(keep_empty_features=True), StandardScaler(with_mean=False)
    squash = FunctionTransformer(np.arcsinh), StandardScaler()
    mix = _mix(len(columns), (-1, 1), _PAIRS, np.float32)
    return [("pairs", make_pipeline(*scale, *squash, mix), columns)]


def crosses(shape: Shape) -> list[Any]:
    """The mean target for each combination of two discrete columns' values."""
    columns = list(shape.discrete)[:_PAIRS]
    if len(columns) < 2 or not _has_target_encoding(shape):
        return []
    unknown = {"handle_unknown": "use_encoded_value", "unknown_value": -1}
    codes = OrdinalEncoder(encoded_missing_value=-2, **unknown)
    # The factor exceeds the range of the codes, so that each combination gets a number of its own.
    mix = _mix(len(columns), (shape.n_rows + 2,), _PAIRS // shape.n_outputs, np.float64)
    return [("crosses", make_pipeline(codes, mix, _target_encoder(shape)), columns)]


def _mix(n_columns: int, factors: Sequence[int], count: int, dtype: Any) -> FunctionTransformer:
    """Return a step whose outputs each add a multiple of one random column to another."""
    every = list(itertools.product(itertools.combinations(range(n_columns), 2), factors))
    chosen = np.random.default_rng(0).permutation(len(every))[:count]
    matrix = np.zeros((n_columns, len(chosen)), dtype=dtype)
    for place, ((first, second), factor) in enumerate(every[i] for i in chosen):
        matrix[[first, second], place] = 1, factor
    return FunctionTransformer(methodcaller("dot", matrix))


def for_distances(shape: Shape, model: Any, numbers: str = "squashed") -> Pipeline:
    """Other models get one column for each level, no missing values, and numbers of one scale.

    `numbers` are "plain", or "squashed" to tame outliers, or squashed and joined by "splines" of
    their ranks, with which a model can give each part of a column's range its own effect.
    """
    impute = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    if shape.sparse:
        return Pipeline([("encode", make_pipeline(impute, MaxAbsScaler())), ("model", model)])
    squash = [] if numbers == "plain" else [RobustScaler(), FunctionTransformer(np.arcsinh)]
    last = StandardScaler()
    if numbers == "splines" and shape.n_rows * shape.n_columns <= _MOST_FOR_SPLINES:
        ranks = QuantileTransformer(n_quantiles=min(100, shape.n_rows // 2))
        last = make_union(last, make_pipeline(ranks, SplineTransformer(n_knots=8, degree=1)))
    options = {"handle_unknown": "infrequent_if_exist", "sparse_output": False, "dtype": np.float32}
    count = len(shape.levels)
    rest: Any = slice(count, None) if shape.n_columns > count else []
    parts = [
        ("levels", OneHotEncoder(max_categories=_ONE_HOT, **options), list(range(count))),
        ("numbers", make_pipeline(impute, *squash, last), rest),
    ]
    for name, encoder, columns in _target_encoded(shape, _ONE_HOT):
        parts.append((name, make_pipeline(encoder, StandardScaler()), columns))
    dtype = np.float32 if shape.n_rows * shape.n_columns > _FEW_VALUES else np.float64
    floats = FunctionTransformer(np.asarray, kw_args={"dtype": dtype})
    return Pipeline([("encode", ColumnTransformer(parts)), ("floats", floats), ("model", model)])


def _too_fine(shape: Shape) -> float:
    """Return how many levels trees learn from their codes alone, and better than from means."""
    return min(max(shape.n_rows / _ROWS_PER_LEVEL, _ONE_HOT), _BINS)


def _target_encoded(shape: Shape, most_levels: float) -> list[Any]:
    columns = [j for j, count in enumerate(shape.levels) if count > most_levels]
    usable = columns and _has_target_encoding(shape)
    return [("targets", _target_encoder(shape), columns)] if usable else []


def _has_target_encoding(shape: Shape) -> bool:
    return shape.n_classes <= _TARGET_CLASSES and shape.n_rows >= 100


def _target_encoder(shape: Shape) -> TargetEncoder:
    return TargetEncoder(target_type="multiclass" if shape.n_classes > 2 else "continuous")


def _patience(rounds: int | None, params: Mapping[str, Any]) -> int | None:
    """A lower rate moves less in a round, and so needs more patience."""
    return None if rounds else math.ceil(10 + 1.5 / params[RATE])


def _lightgbm(shape: Shape, rounds: int | None, added: Any = None, **params: Any) -> Pipeline:
    from lightgbm import LGBMClassifier, LGBMRegressor

    fixed: dict[str, Any] = {
        "n_jobs": 1,
        "verbose": -1,
        "subsample_freq": 1,
    }
    fixed |= {"early_stopping_round": _patience(rounds, params) or 0, "force_col_wise": True}
    kind = LGBMClassifier if shape.n_classes else LGBMRegressor
    model = kind(n_estimators=rounds or _LIGHTGBM_ROUNDS, **fixed, **params)
    return for_trees(shape, model, added=added)


def _xgboost(shape: Shape, rounds: int | None, **params: Any) -> Pipeline:
    from xgboost import XGBClassifier, XGBRegressor

    fixed: dict[str, Any] = {
        "n_jobs": 1,
        "subsample": 0.7,
        "early_stopping_rounds": _patience(rounds, params),
    }
    kind = XGBClassifier if shape.n_classes else XGBRegressor
    return for_trees(shape, kind(n_estimators=rounds or _MOST_ROUNDS, **fixed, **params))


def _catboost(shape: Shape, rounds: int | None, **params: Any) -> Pipeline:
    from catboost import CatBoostClassifier, CatBoostRegressor

    fixed: dict[str, Any] = {
        "thread_count": 1,
        "verbose": 0,
        "allow_writing_files": False,
        "random_seed": 0,
    }
    fixed |= {"early_stopping_rounds": _patience(rounds, params), "leaf_estimation_iterations": 1}
    # On few rows or many classes, nearly all its time would go to the bins.
    fixed["border_count"] = int(np.clip(shape.n_rows / 20 / shape.n_outputs, 32, 254))
    kind = CatBoostClassifier if shape.n_classes else CatBoostRegressor
    return for_trees(shape, kind(iterations=rounds or _MOST_ROUNDS, **fixed, **params))


def _histogram(shape: Shape, rounds: int | None, **params: Any) -> Pipeline:
    kind = ensemble.HistGradientBoostingRegressor
    if shape.n_classes:
        kind = ensemble.HistGradientBoostingClassifier
    model = kind(max_iter=rounds or _MOST_ROUNDS, early_stopping=False, **params)
    return for_trees(shape, model, impute=True)


def _forest(shape: Shape, rounds: int | None, splits: str, **params: Any) -> Pipeline:
    name = "ExtraTrees" if splits == "random" else "RandomForest"
    kind = getattr(ensemble, name + ("Classifier" if shape.n_classes else "Regressor"))
    if splits == "best":
        params["max_samples"] = 0.6
    if shape.n_classes:
        params["criterion"] = "entropy"
    return for_trees(shape, kind(rounds or _TREES, **params), impute=True)


def _linear_model(shape: Shape, penalty: float) -> Any:
    return LogisticRegression(C=1 / penalty) if shape.n_classes else Ridge(penalty)


def _linear(shape: Shape, rounds: int | None, penalty: float, numbers: str) -> Pipeline:
    return for_distances(shape, _linear_model(shape, penalty), numbers)


def _svm(shape: Shape, rounds: int | None, penalty: float, width: float, numbers: str) -> Pipeline:
    """It has an SVM's kernel, but a loss that gives probabilities, and a bounded cost."""
    model = for_distances(shape, _linear_model(shape, penalty), numbers)
    landmarks = max(min(_LANDMARKS, shape.n_rows // 2), 1)
    kernel = Nystroem(gamma=1 / (width * shape.n_columns), n_components=landmarks)
    model.steps.insert(-1, ("kernel", kernel))
    return model


def _mlp(
    shape: Shape, rounds: int | None, width: int, depth: int, numbers: str, **params: Any
) -> Pipeline:
    batch = int(np.clip(shape.n_rows // 50, 32, 256))
    params |= {"hidden_layer_sizes": (width,) * depth, "max_iter": rounds or _MOST_EPOCHS}
    params["batch_size"] = batch if shape.n_rows > 100 else "auto"
    if shape.n_classes:
        return for_distances(shape, MLPClassifier(**params), numbers)
    scaled = TransformedTargetRegressor(MLPRegressor(**params), transformer=StandardScaler())
    return for_distances(shape, scaled, numbers)


def families(classifying: bool) -> dict[str, Family]:
    """Return all families, whether their libraries are installed or not, in the order to try."""
    rate, leaves, leaf = _log(0.02, 0.3), _count(2, 500), _count(1, 300)
    many_leaves, small_leaf = (50, 10) if classifying else (100, 5)
    # For each parameter: its range, its flexible start, and its smooth start.
    lightgbm = {
        RATE: (rate, 0.1, 0.07),
        "num_leaves": (leaves, many_leaves, 14),
        "min_child_samples": (leaf, small_leaf, 5),
        "colsample_bytree": (_SHARE, 0.7, 0.35),
        "reg_lambda": (_log(0.01, 100), 0.1, 1),
        "subsample": (FloatDistribution(0.5, 1), 0.8, 1),
    }
    extra_trees = lightgbm | {RATE: (rate, 0.08, 0.05), "colsample_bytree": (_SHARE, 0.6, 0.5)}
    histogram = {
        RATE: (rate, 0.1, 0.06),
        "max_leaf_nodes": (leaves, many_leaves, 8),
        "min_samples_leaf": (leaf, small_leaf, 20),
        "max_features": (_SHARE, 0.5, 0.3),
    }
    xgboost = {
        RATE: (rate, 0.06, 0.06),
        "max_depth": (_count(1, 12), 7, 4),
        "min_child_weight": (_log(0.1, 100), 1, 1),
        "colsample_bylevel": (_SHARE, 0.5, 0.5),
    }
    catboost = {
        RATE: (rate, 0.1, 0.08),
        "depth": (IntDistribution(3, 9), 7, 5),
        "l2_leaf_reg": (_log(0.3, 30), 3, 3),
    }
    mlp = {
        "width": (_count(16, 256), 128, 64),
        "depth": (IntDistribution(1, 3), 2, 1),
        "alpha": (_log(1e-4, 3), 0.01, 0.3),
        "learning_rate_init": (_log(5e-4, 0.01), 0.004, 0.003),
        "numbers": (["squashed", "splines"], "squashed" if classifying else "splines", "splines"),
    }
    forest = {
        "splits": (["random", "best"], "random", "best"),
        "max_features": (_log(0.1, 1), 0.7, 0.2),
        "min_samples_split": (_count(3, 100), 3, 10),
    }
    linear = {
        "penalty": (_log(1e-3, 1e3), 1, 3),
        "numbers": (["plain", "squashed", "splines"], "splines", "plain"),
    }
    svm = {
        "penalty": (_log(1e-4, 10), 0.01, 0.03),
        "width": (_log(0.2, 50), 2, 10),
        "numbers": (["plain", "squashed"], "squashed", "plain"),
    }
    return {
        "linear": _ours(_linear, linear),
        "lightgbm": _ours(_lightgbm, lightgbm, library="lightgbm"),
        "hist_gradient_boosting": _ours(
            _histogram, histogram, steps=ROUNDS, suits=lambda shape: not shape.sparse
        ),
        "mlp": _ours(_mlp, mlp, cost=0.5, steps=EPOCHS),
        "lightgbm_crosses": _with_features(crosses, lightgbm),
        "lightgbm_pairs": _with_features(pairs, lightgbm),
        "forest": _ours(_forest, forest, cost=3, steps=TREES),
        "catboost": _ours(_catboost, catboost, cost=0.5, library="catboost"),
        "svm": _ours(_svm, svm, cost=2),
        "xgboost": _ours(_xgboost, xgboost, library="xgboost"),
        "lightgbm_extra_trees": _ours(
            partial(_lightgbm, extra_trees=True), extra_trees, library="lightgbm"
        ),
    }


def _with_features(added: Callable[[Shape], list[Any]], table: Mapping[str, Any]) -> Family:
    return _ours(partial(_lightgbm, added=added), table, cost=1, library="lightgbm", suits=added)


def _ours(build: Callable[..., Pipeline], table: Mapping[str, Any], **fields: Any) -> Family:
    space, *starts = ({name: row[k] for name, row in table.items()} for k in range(3))
    return Family(build, space, starts, built_in=True, **fields)
