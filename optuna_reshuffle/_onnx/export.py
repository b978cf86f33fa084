"""Put a table's columns and its model into one graph, check that, and write it."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from sklearn.base import is_classifier

from optuna_reshuffle._averaging.direct import TablePipeline, is_average
from optuna_reshuffle._onnx.converted import TracedWalk
from optuna_reshuffle._onnx.tracing import OPSETS, Graph, Traced
from optuna_reshuffle._table.cells import Cells
from optuna_reshuffle._table.column import Column, Measure, as_float32
from optuna_reshuffle._table.table import is_sparse, used_columns
from optuna_reshuffle._utils.silence import silenced

_IR_VERSION = 9  # The oldest file format that has our operators.
_CHECKED_ROWS = 500  # The file is tried on this many made-up rows.
_CLOSE = 0.002  # An answer agrees if it is within this share of the predictions' spread.
_AGREEING = 0.99  # This share must. In single precision, a few rows take another branch of a tree.


def write_onnx(model: Any, path: str | os.PathLike[str]) -> None:
    if not isinstance(model, TablePipeline):
        raise ValueError("Release 0.3.0 fitted this model. To export it, fit it again.")
    (_, table), (_, average) = model.steps
    if not is_average(average):
        raise ValueError("ONNX needs members with probabilities. Fit again without the others.")
    if is_sparse(table):
        raise ValueError(
            "ONNX needs named or dense columns, but this model was fitted on sparse X."
        )
    columns, rng = used_columns(table), np.random.default_rng(0)
    rows = {column.name: column.made_up(rng, _CHECKED_ROWS) for column in columns}
    if "" in rows:
        raise ValueError("ONNX needs a name for each column, but one has none. Fit again with one.")
    file = _model(columns, rows, average)
    onnx.checker.check_model(content := file.SerializeToString())
    _check(content, columns, rows, average)
    Path(path).write_bytes(content)


def _model(columns: list[Column], rows: dict[str, Any], average: Any) -> Any:
    graph = Graph(_free("_", rows, is_prefix=True))
    inputs = [graph.input(name, values.dtype) for name, values in rows.items()]
    for column, declared in zip(columns, graph.inputs, strict=True):
        declared.doc_string = ", ".join(filter(None, [column.kind, column.format]))
    answer = TracedWalk().answer(average, _matrix(columns, inputs))
    results = {"prediction": answer}
    if is_classifier(average):
        best = graph.node("ArgMax", [answer], np.zeros(2, np.int64), axis=1, keepdims=0)
        labels = average.classes_
        labels = labels.astype(object) if labels.dtype.kind == "U" else labels
        results = {
            "label": graph.node("Gather", [labels, best], labels[best.example]),
            "probabilities": answer,
        }
    outputs = []
    for name, result in results.items():
        graph.nodes.append(helper.make_node("Identity", [result.name], [name := _free(name, rows)]))
        outputs.append(Traced(graph, name, result.example).declared())
    if is_classifier(average):
        outputs[-1].doc_string = json.dumps(average.classes_.tolist())
    return helper.make_model(
        helper.make_graph(graph.nodes, "table", graph.inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="optuna_reshuffle",
    )


def _matrix(columns: list[Column], inputs: list[Any]) -> Any:
    """Return the table's matrix for the file's inputs."""
    features = [
        own for c, values in zip(columns, inputs, strict=True) for own in c.exported(values)
    ]
    matrix = np.concatenate([feature.reshape(-1, 1) for feature in features], axis=1)
    return as_float32(np.where(np.abs(matrix) < np.inf, matrix, np.nan))


def _free(name: str, taken: Any, is_prefix: bool = False) -> str:
    """Return a name that no column has."""
    while any(own.startswith(name) if is_prefix else own == name for own in taken):
        name += "_"
    return name


def _features(column: Column, values: Any) -> list[Any]:
    """Read them as `predict` would. A measure's plain numbers are what its parser gives."""
    if isinstance(column, Measure) and values.dtype != object:
        return column.features(values)
    return column.transform(Cells(column.name, values))


def _check(content: bytes, columns: list[Column], rows: dict[str, Any], average: Any) -> None:
    """Compare with the members' own methods, which share no code with the converters."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3  # which logs only errors
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    predict = average.predict_proba if is_classifier(average) else average.predict
    with silenced():  # some levels are new on purpose
        features = [own for column in columns for own in _features(column, rows[column.name])]
    found, expected = session.run(None, rows)[-1], predict(as_float32(np.column_stack(features)))
    allowed = _CLOSE * np.ptp(expected) + 1e-6 * np.abs(expected)
    agrees = (np.abs(found - expected) <= allowed).reshape(len(found), -1).all(axis=1)
    if agrees.mean() < _AGREEING:
        raise RuntimeError(
            f"The ONNX model differs from predict on {(~agrees).sum()} of {len(agrees)} made-up "
            "rows, so no file was written. A converter may not suit this version of its library, "
            "or a setting of your own estimator."
        )
