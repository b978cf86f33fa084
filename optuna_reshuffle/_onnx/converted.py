"""Other libraries' models, as their own converters write them."""

import copy
import itertools
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxmltools
import skl2onnx
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from optuna_reshuffle._averaging.direct import Walk, formula
from optuna_reshuffle._families.margins import MarginModel
from optuna_reshuffle._fitting.models import library
from optuna_reshuffle._onnx.tracing import ML, OPSETS, Traced

_LARGEST = 3e38  # This still fits into `float32`.


class TracedWalk(Walk):
    """A pass through a model that leaves its ONNX nodes behind."""

    def learner(self, model: Any, X: Any) -> Any:
        if isinstance(model, MarginModel):
            return model.answer(model.margins(X).astype(float))
        if call := formula(model):
            return call(model, X)
        values = _inlined(model, X, len(model.classes_) if is_classifier(model) else 1)
        values = values if is_classifier(model) else values.reshape(-1)
        return np.exp(values) if _lacks_link(model) else values

    def other_step(self, step: Any, X: Any) -> Any:
        if step is None or isinstance(step, str):
            return X
        return _inlined(step, X, step.transform(np.zeros(X.shape, np.float32)).shape[1])


def _inlined(model: Any, X: Traced, width: int) -> Traced:
    """Add the nodes of a model to the graph of X, and return their last output."""
    try:
        own = _converted(model, X.shape[1])
    except Exception as error:  # each converter has errors of its own
        raise ValueError(
            f"The member {type(model).__name__} cannot be converted to ONNX. Register a converter "
            "for it with skl2onnx, or fit again without it in estimators."
        ) from error
    graph, given = X.graph, X.astype(np.float32)
    own = onnx.compose.add_prefix_graph(own.graph, f"{graph.name()}_")
    output = own.output[-1].name
    graph.nodes.append(onnx.helper.make_node("Identity", [given.name], [own.input[0].name]))
    for node in own.node:
        if node.op_type == "ZipMap":  # CatBoost's, which turns the probabilities into dicts
            output = node.input[0]
        else:
            graph.nodes.append(node)
    graph.constants.extend(own.initializer)
    return Traced(graph, output, np.zeros((X.shape[0], width), np.float32))


def _converted(model: Any, n_columns: int) -> Any:
    types = [("X", FloatTensorType([None, n_columns]))]
    if library(model) == "xgboost":
        return onnxmltools.convert_xgboost(model, initial_types=types)
    if library(model) == "lightgbm":
        booster = type(model.booster_)(model_str=_convertible(model.booster_.model_to_string()))
        return onnxmltools.convert_lightgbm(booster, initial_types=types, zipmap=False)
    if library(model) == "catboost":
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(str(file := Path(folder, "model.onnx")), format="onnx")
            return onnx.load(file)
    if isinstance(model, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        model = copy.deepcopy(model)
        for tree in itertools.chain(*model._predictors):  # skl2onnx reads them there too
            tree.nodes["num_threshold"] = _below(tree.nodes["num_threshold"])
    options = {"zipmap": False} if is_classifier(model) else None
    example = np.zeros((1, n_columns), np.float32)
    return skl2onnx.to_onnx(model, example, options=options, target_opset=OPSETS | {ML: 3})


def _below(thresholds: Any) -> Any:
    """Round down to `float32`. Converters round to the nearest, which a column can also hold."""
    exact = thresholds.clip(-_LARGEST, _LARGEST)
    nearest = exact.astype(np.float32)
    return np.where(nearest > exact, np.nextafter(nearest, -np.inf), nearest)


def _convertible(text: str) -> str:
    """Rewrite a LightGBM model so that it predicts the same, and its converter is exact.

    The converter refuses the objective "mape", which predicts as any regression does.
    """

    def rounded_down(line: re.Match[str]) -> str:
        return " ".join(map(repr, _below(np.array(line[0].split(), dtype=float)).tolist()))

    text = re.sub(r"(?<=\nthreshold=).+", rounded_down, text)
    text = re.sub(r"\ntree_sizes=.*", "", text)  # the trees' lengths, which have just changed
    return re.sub(r"(objective(=|: ))mape", r"\1regression", text)


def _lacks_link(model: Any) -> bool:
    """Whether its converter gives the logarithm of the prediction."""
    if library(model) == "catboost":
        return str(model.get_params().get("loss_function")).startswith(("Tweedie", "Poisson"))
    return isinstance(model, HistGradientBoostingRegressor) and model.loss in ("poisson", "gamma")
