"""The ready-made spaces, before `adapt` fits them to the data. docs/spaces.md credits the sources.

Each function gets an estimator's parameters, and returns the ranges that apply to it as configured.
Stored studies depend on these ranges and their order. To change one, add a version to
`ready.VERSIONS`, and keep the old range in a patch like `version1`.
"""

import math
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from optuna.distributions import FloatDistribution, IntDistribution


class Range(NamedTuple):
    values: Any
    cheap: Any = None  # a value that makes a fit fast, if the parameter drives the cost


Params: TypeAlias = Mapping[str, Any]
Ranges: TypeAlias = dict[str, Range]
Family: TypeAlias = Callable[[Params], Ranges]


def _log(low: float, high: float, cheap: float | None = None) -> Range:
    return Range(FloatDistribution(low, high, log=True), cheap)


def _count(low: int, high: int, cheap: int | None = None) -> Range:
    return Range(IntDistribution(low, high, log=True), cheap)


def _share(low: float, cheap: float | None = None) -> Range:
    return Range(FloatDistribution(low, 1.0), cheap)


_RATE = _log(0.03, 0.4, cheap=0.3)  # Lower rates would need thousands of rounds to gain a little.
_LEAVES = _count(4, 512, cheap=24)  # The upper end is for tables of millions of rows.
_PENALTY = _log(1e-3, 100)
MOST_ROUNDS = Range([2000])  # This limit bounds the time of a fit that never stops early.
PATIENCE = Range([30])  # A booster stops after this many rounds without a gain.
ROUNDS = _count(20, 500, cheap=20)  # Boosters that cannot stop early search their rounds instead.
# A positive value for any of these parameters switches a booster's early stopping on.
_SWITCHES = """early_stopping_rounds early_stopping_round early_stopping n_iter_no_change
    od_wait od_pval use_best_model eval_fraction"""


def _given(params: Params, names: str) -> list[str]:
    return [name for name in names.split() if params.get(name) is not None]


def _alias(params: Params, names: str) -> str:
    """Return the one of these names for a setting that the user has chosen, else the first."""
    return (_given(params, names) or names.split())[0]


def _more_iterations(params: Params, default: int, limit: int) -> Ranges:
    """Raise `max_iter` unless the user has set it, since weak penalties converge slowly."""
    return {"max_iter": Range([limit])} if params.get("max_iter") == default else {}


def _has_stopping_callback(params: Params) -> bool:
    """Whether XGBoost's early-stopping callback is set. Stored studies did not count subclasses."""
    module = sys.modules.get("xgboost.callback")  # Without XGBoost loaded, there can be none.
    return module is not None and module.EarlyStopping in map(type, params.get("callbacks") or ())


def _set_to_stop(params: Params) -> bool:
    """Whether the user has switched a booster's early stopping on."""
    if params.get("od_type") == "Iter" or _has_stopping_callback(params):
        return True
    return any((params.get(name) or 0) > 0 for name in _SWITCHES.split())


def xgboost_has_patience(params: Params) -> bool:
    return params.get("early_stopping_rounds") is not None or _has_stopping_callback(params)


def _xgboost(params: Params) -> Ranges:
    ranges = {
        _alias(params, "learning_rate eta"): _RATE,
        _alias(params, "reg_alpha alpha"): _log(1e-3, 10),
        _alias(params, "reg_lambda lambda"): _PENALTY,
    }
    if params.get("booster") != "gblinear":
        ranges |= _xgboost_trees(params) | {"colsample_bytree": _share(0.4, cheap=0.6)}
    can_stop = params.get("booster") not in ("dart", "gblinear")
    dropout = params.get("rate_drop") or params.get("one_drop")  # It rescales the earlier trees.
    add_patience = can_stop and not dropout and not xgboost_has_patience(params)
    if params.get("n_estimators") is None:
        stops = add_patience or (can_stop and _set_to_stop(params))
        ranges["n_estimators"] = MOST_ROUNDS if stops else ROUNDS
    if add_patience:
        ranges["early_stopping_rounds"] = PATIENCE
    return _with_any_depth(ranges, params)


def _xgboost_trees(params: Params) -> Ranges:
    ranges = {"min_child_weight": _log(0.01, 100), "subsample": _share(0.6)}
    if params.get("grow_policy") == "lossguide":
        return ranges | {"max_leaves": _LEAVES}
    return ranges | {"max_depth": _count(2, 12, cheap=3)}


def _xgboost_forest(params: Params) -> Ranges:
    ranges = _xgboost_trees(params) | {"colsample_bynode": _log(0.1, 1, cheap=0.2)}
    return _with_any_depth(ranges, params)


def _with_any_depth(ranges: Ranges, params: Params) -> Ranges:
    """Lift XGBoost's default depth of 6 where leaves are searched, since it allows only 64."""
    limited = "max_leaves" in ranges and params.get("max_depth") is None
    return ranges | ({"max_depth": Range([0])} if limited else {})


def lightgbm_kind(params: Params) -> object:
    return params.get(_alias(params, "boosting boost boosting_type"))


def _lightgbm(params: Params) -> Ranges:
    def name(usual: str, aliases: str) -> str:
        # The first alias is LightGBM's own name, which overrules any other that is set.
        return aliases.split()[0] if _given(params, aliases) else usual

    leaf = "min_data_in_leaf min_data_per_leaf min_data min_samples_leaf"
    ranges = {
        "num_leaves": _LEAVES,
        "max_cat_to_onehot": _count(4, 256),
        name("min_child_samples", leaf): _count(2, 128),
        name("colsample_bytree", "feature_fraction sub_feature"): _share(0.4, cheap=0.6),
        name("reg_alpha", "lambda_l1 l1_regularization"): _log(1e-3, 10),
        name("reg_lambda", "lambda_l2 lambda l2_regularization"): _PENALTY,
    }
    kind = lightgbm_kind(params)
    if kind not in ("rf", "random_forest"):
        ranges["learning_rate"] = _RATE
        if "goss" not in (kind, params.get("data_sample_strategy")):
            ranges[name("subsample", "bagging_fraction sub_row bagging")] = _share(0.7)
            if not params.get(frequency := name("subsample_freq", "bagging_freq")):
                ranges[frequency] = Range([1])
        ranges |= _lightgbm_rounds(params, can_stop=kind != "dart")
    if callable(params.get("objective")):  # LightGBM then fails if it filters out every column.
        ranges["feature_pre_filter"] = Range([False])
    return ranges


def _lightgbm_rounds(params: Params, can_stop: bool) -> Ranges:
    patience = "early_stopping_round early_stopping_rounds early_stopping n_iter_no_change"
    rounds = """num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds nrounds
        num_boost_round max_iter"""
    ranges = {}
    add_patience = can_stop and not _given(params, patience)
    if params.get("n_estimators") == 100 and not _given(params, rounds):
        stops = add_patience or (can_stop and _set_to_stop(params))
        ranges["n_estimators"] = MOST_ROUNDS if stops else ROUNDS
    if add_patience:
        ranges["early_stopping_round"] = PATIENCE
    return ranges


def _catboost(params: Params) -> Ranges:
    # Its symmetric trees are weaker than other boosters', so its rates start higher.
    ranges = {
        _alias(params, "learning_rate eta"): _log(0.05, 0.4, cheap=0.3),
        _alias(params, "depth max_depth"): Range(IntDistribution(4, 10), 4),
        _alias(params, "l2_leaf_reg reg_lambda"): _log(0.3, 30),
    }
    if params.get("task_type") != "GPU":
        ranges[_alias(params, "rsm colsample_bylevel")] = _share(0.4, cheap=0.6)
    if params.get("cat_features") is not None:
        ranges["max_ctr_complexity"] = Range(IntDistribution(1, 4), 1)
    add_patience = not _given(params, "early_stopping_rounds od_wait od_pval od_type")
    if not _given(params, "iterations n_estimators num_boost_round num_trees"):
        ranges["iterations"] = MOST_ROUNDS if add_patience or _set_to_stop(params) else ROUNDS
    if add_patience:
        ranges["early_stopping_rounds"] = PATIENCE
    return ranges


def _histogram_boosting(params: Params) -> Ranges:
    ranges = {
        "learning_rate": _RATE,
        "max_leaf_nodes": _LEAVES,
        "min_samples_leaf": _count(2, 128),
        "max_features": _share(0.4),
        "l2_regularization": _PENALTY,
    }
    stopping = params.get("early_stopping")
    if params.get("max_iter") == 100:
        ranges["max_iter"] = MOST_ROUNDS if stopping and stopping != "auto" else ROUNDS
    if stopping == "auto":
        # Its own stopping follows the loss, on rows drawn without regard to groups or rare classes.
        ranges["early_stopping"] = Range([False])
    return ranges


def _forest(params: Params) -> Ranges:
    ranges = {"max_features": _log(0.1, 1, cheap=0.2), "min_samples_leaf": _count(1, 80, cheap=40)}
    if params.get("bootstrap"):
        ranges["max_samples"] = _share(0.3, cheap=0.3)
    if params.get("criterion") in ("gini", "entropy", "log_loss"):
        ranges["criterion"] = Range(["gini", "entropy"])
    return ranges


def _svm(params: Params) -> Ranges:
    # A larger C, above all with a kernel that is not bounded, can take a solver hours.
    kernel = params.get("kernel")
    ranges = {
        "C": _log(0.03, 1000, cheap=1.0) if kernel == "rbf" else _log(1e-3, 30, cheap=0.1),
        "nu": Range(FloatDistribution(0.05, 0.7)),
        "epsilon": _log(1e-3, 1),
    }
    if kernel in ("rbf", "poly", "sigmoid"):
        ranges["gamma"] = _log(1e-4, 8 if kernel == "rbf" else 1, cheap=0.01)
    if kernel in ("poly", "sigmoid"):
        ranges["coef0"] = Range(FloatDistribution(-1, 1))
    if kernel == "poly":
        ranges["degree"] = Range(IntDistribution(2, 4), 2)
    return ranges


def _linear_svm(params: Params) -> Ranges:
    return _svm(params) | _more_iterations(params, 1000, 100_000)


def _logistic(params: Params) -> Ranges:
    # From scikit-learn 1.8 on, C and l1_ratio say what `penalty` used to.
    penalty = params.get("penalty", "")
    if penalty is None or params.get("C", math.inf) == math.inf:
        return {}
    ranges = {"C": _log(1e-4, 1e4, cheap=0.01)} | _more_iterations(params, 100, 5000)
    mixed = penalty not in ("l1", "l2") and 0 < (params.get("l1_ratio") or 0) < 1
    return ranges | ({"l1_ratio": _share(0)} if mixed or penalty == "elasticnet" else {})


def _ridge(params: Params) -> Ranges:
    return {"alpha": _log(1e-4, 1e4)}


def _elastic_net(params: Params) -> Ranges:
    ranges = {"alpha": _log(1e-4, 100, cheap=1.0), "l1_ratio": _share(0.05)}
    return ranges | _more_iterations(params, 1000, 10_000)


def _sgd(params: Params) -> Ranges:
    ranges = {"alpha": _log(1e-7, 0.1, cheap=0.01)}
    return ranges | ({"l1_ratio": _share(0)} if params.get("penalty") == "elasticnet" else {})


def _neighbours(params: Params) -> Ranges:
    ranges = {"n_neighbors": _count(1, 50, cheap=5), "weights": Range(["uniform", "distance"])}
    has_p = params.get("metric") == "minkowski" and "p" not in (params.get("metric_params") or ())
    return ranges | ({"p": Range([1, 2], 2)} if has_p else {})


def _mlp(params: Params) -> Ranges:
    shapes = [(width,) * depth for depth in (1, 2, 3) for width in (32, 96, 256)]
    ranges = {
        "hidden_layer_sizes": Range(shapes, (32,)),
        "activation": Range(["relu", "tanh"], "relu"),
        "alpha": _log(1e-5, 1),
    }
    if params.get("solver") != "lbfgs":
        ranges["learning_rate_init"] = _log(3e-4, 0.03, cheap=0.01)
    return ranges | _more_iterations(params, 200, 2000)


def _declared(family: Family, params: Params) -> Ranges:
    """Unlike a booster, a scikit-learn estimator takes only the parameters that it lists."""
    return {name: found for name, found in family(params).items() if name in params}


_SCIKIT_LEARN: dict[str, Family] = {
    "HistGradientBoostingClassifier HistGradientBoostingRegressor": _histogram_boosting,
    "RandomForestClassifier RandomForestRegressor": _forest,
    "ExtraTreesClassifier ExtraTreesRegressor": _forest,
    "SVC SVR NuSVC NuSVR": _svm,
    "LinearSVC LinearSVR": _linear_svm,
    "LogisticRegression": _logistic,
    "Ridge RidgeClassifier PoissonRegressor GammaRegressor TweedieRegressor": _ridge,
    "ElasticNet": _elastic_net,  # Lasso and the multi-task models derive from it
    "SGDClassifier SGDRegressor": _sgd,
    "KNeighborsClassifier KNeighborsRegressor": _neighbours,
    "MLPClassifier MLPRegressor": _mlp,
}

# Families are found by a class's package and name, so that no booster has to be imported.
FAMILIES: dict[tuple[str, str], Family] = {
    ("xgboost", "XGBModel"): _xgboost,
    ("xgboost", "XGBRFClassifier"): _xgboost_forest,
    ("xgboost", "XGBRFRegressor"): _xgboost_forest,
    ("lightgbm", "LGBMModel"): _lightgbm,
    ("catboost", "CatBoost"): _catboost,
    **{
        ("sklearn", name): partial(_declared, family)
        for names, family in _SCIKIT_LEARN.items()
        for name in names.split()
    },
}
