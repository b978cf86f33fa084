"""An array that writes down as ONNX nodes whatever NumPy does to it.

Our columns, steps and models thus export themselves by running as they always do. Each `Traced`
carries a real example, from which NumPy itself tells the type and the shape of every result.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import helper, numpy_helper

from optuna_reshuffle._families.added import rows_for
from optuna_reshuffle._table.column import looked_up

ML = "ai.onnx.ml"
OPSETS = {"": 20, ML: 4}
_ROWS = 2  # An example has this many rows. A file takes any number.
_OPERATORS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "matmul": "MatMul"},
    **{"negative": "Neg", "absolute": "Abs", "sign": "Sign", "floor": "Floor", "sqrt": "Sqrt"},
    **{"exp": "Exp", "log": "Log", "tanh": "Tanh", "expit": "Sigmoid", "isnan": "IsNaN"},
    **{"minimum": "Min", "maximum": "Max", "equal": "Equal", "less": "Less"},
    "greater_equal": "GreaterOrEqual",
}


class Graph:
    """The nodes so far. The names of all that it makes up begin with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.inputs, self.nodes, self.constants = list[Any](), list[Any](), list[Any]()
        self._names = (f"{prefix}{number}" for number in itertools.count())
        self._known: dict[Any, str] = {}  # Equal constants are stored once.

    def name(self) -> str:
        return next(self._names)

    def input(self, name: str, dtype: Any) -> "Traced":
        """Add an input of one value for each row."""
        traced = Traced(self, name, np.zeros(_ROWS, dtype))
        self.inputs.append(traced.declared())
        return traced

    def node(self, operator: str, inputs: Sequence[Any], example: Any, **options: Any) -> "Traced":
        """Add a node whose result is like `example`. Inputs that are not traced are constants."""
        names = [own.name if isinstance(own, Traced) else self._constant(own) for own in inputs]
        self.nodes.append(helper.make_node(operator, names, [name := self.name()], **options))
        return Traced(self, name, np.asarray(example))

    def _constant(self, values: Any) -> str:
        values = np.asarray(values)
        if (key := (values.dtype, values.shape, values.tobytes())) not in self._known:
            self._known[key] = self.name()
            self.constants.append(numpy_helper.from_array(values, self._known[key]))
        return self._known[key]


class Traced(NDArrayOperatorsMixin):
    """It takes only the operations that our own code uses. Its first axis is the rows."""

    def __init__(self, graph: Graph, name: str, example: Any) -> None:
        self.graph, self.name, self.example = graph, name, example
        self.dtype, self.ndim, self.shape = example.dtype, example.ndim, example.shape

    def declared(self) -> Any:
        """Return its description as an input or an output."""
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, kind, ["rows", *self.shape[1:]])

    def astype(self, dtype: Any) -> "Traced":
        if np.dtype(dtype) == self.dtype:
            return self
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.graph.node("Cast", [self], np.zeros(self.shape, dtype), to=kind)

    def reshape(self, *shape: int) -> "Traced":
        return self.graph.node("Reshape", [self, shape], self.example.reshape(shape))

    def clip(self, least: Any, most: Any) -> Any:
        return np.minimum(np.maximum(cast(Any, self), least), most)

    def dot(self, other: Any) -> Any:
        return self @ other

    def __getitem__(self, key: tuple[slice, Any]) -> "Traced":
        """Take some columns of all rows."""
        return _take(self, np.arange(self.shape[1])[key[1]], axis=1)

    def __deepcopy__(self, memo: Any) -> "Traced":
        return self

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc.__name__ == "logit":
            return np.log(self / (1 - self))
        if ufunc.__name__ not in _OPERATORS or method != "__call__":
            return NotImplemented
        with np.errstate(all="ignore"):
            example = ufunc(*map(_example, inputs))
        result = self.graph.node(_OPERATORS[ufunc.__name__], _alike(inputs), example)
        return result.astype(options["out"][0].dtype) if "out" in options else result

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function not in _FUNCTIONS:
            return NotImplemented
        return _FUNCTIONS[function](*args, **options)


def _example(values: Any) -> Any:
    return values.example if isinstance(values, Traced) else values


def _graph(*values: Any) -> Graph:
    return next(own.graph for own in values if isinstance(own, Traced))


def _alike(inputs: Sequence[Any]) -> list[Any]:
    """Bring them to the one type in which NumPy would compute."""
    dtype = np.result_type(*map(_example, inputs))
    return [(own if isinstance(own, Traced) else np.asarray(own)).astype(dtype) for own in inputs]


def _take(values: Any, places: Any, axis: int = 0) -> Traced:
    example = np.take(_example(values), _example(places), axis=axis, mode="clip")
    return _graph(values, places).node("Gather", [values, places], example, axis=axis)


def _where(condition: Traced, *choices: Any) -> Traced:
    example = np.where(condition.example, *map(_example, choices))
    return condition.graph.node("Where", [condition, *_alike(choices)], example)


def _concatenate(parts: Sequence[Traced], axis: int) -> Traced:
    example = np.concatenate([part.example for part in parts], axis=axis)
    filled = [part for part in _alike(parts) if part.shape[axis]]
    return (
        filled[0] if len(filled) == 1 else _graph(*parts).node("Concat", filled, example, axis=axis)
    )


def _reduction(operator: str) -> Any:
    def reduced(values: Traced, axis: int, keepdims: bool = False) -> Traced:
        example = values.example.sum(axis=axis, keepdims=keepdims)
        return values.graph.node(operator, [values, [axis]], example, keepdims=int(keepdims))

    return reduced


def _interpolated(values: Traced, knots: Any, heights: Any) -> Any:
    """Find each value's piece by halving, since ONNX has no search in sorted numbers."""
    within, place = values.clip(knots[0], knots[-1]), values * 0
    place = np.where(np.isnan(place), 0.0, place)
    for power in reversed(range(len(knots).bit_length())):
        further = np.minimum(place + 2**power, len(knots) - 2)
        place = np.where(within >= _take(knots, further.astype(np.int64)), further, place)
    starts, bases, slopes = (
        _take(own, place.astype(np.int64))
        for own in (knots, heights * 1.0, np.diff(heights) / np.diff(knots))
    )
    return bases + (within - starts) * slopes


_FUNCTIONS: dict[Any, Any] = {
    np.take: _take,
    np.where: _where,
    np.concatenate: _concatenate,
    np.clip: lambda values, least, most, out=None: values.clip(least, most),
    np.sum: _reduction("ReduceSum"),
    np.max: _reduction("ReduceMax"),
    np.interp: _interpolated,
}


@rows_for.register
def _rows_for(wanted: Traced, keys: Any, rows: Any) -> Traced:
    arrays = {"keys": keys, "values": np.arange(len(keys)), "default": np.array([len(keys)])}
    options = {f"{name}_tensor": numpy_helper.from_array(own) for name, own in arrays.items()}
    example = np.zeros(wanted.shape, np.int64)
    return _take(rows, wanted.graph.node("LabelEncoder", [wanted], example, domain=ML, **options))


@looked_up.register
def _looked_up(values: Traced, numbers: Mapping[Any, float]) -> Traced:
    keys = np.array([*numbers], values.dtype)
    return _rows_for(values, keys, np.array([*numbers.values(), np.nan]))
