"""Scorers take a classifier's columns for the sorted classes. CatBoost's need not be."""

import functools
from typing import Any

import numpy as np

_BY_CLASS = ("predict_proba", "predict_log_proba", "decision_function")


def with_sorted_classes(model: Any) -> Any:
    """Return the model itself, or a view of it if its `classes_` are out of order."""
    classes = getattr(model, "classes_", None)
    if classes is None or not all(map(np.isscalar, classes)):  # several outputs have a list each
        return model
    try:
        order = np.argsort(classes, kind="stable")
    except TypeError:  # labels that have no order
        return model
    return model if np.all(np.diff(order) > 0) else _SortedView(model, order)


class _SortedView:
    """Passes for the model in every way but the order of classes and of their columns."""

    def __init__(self, model: Any, order: np.ndarray) -> None:
        self._model, self._order = model, order
        self.classes_ = np.asarray(model.classes_)[order]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._model)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return with_sorted_classes, (self._model,)

    def __getitem__(self, step: Any) -> Any:
        return self._model[step]

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._model, name)
        if name not in _BY_CLASS:
            return found

        @functools.wraps(found)  # scorers go by the method's name
        def reordered(*args: Any, **kwargs: Any) -> Any:
            values = np.asarray(found(*args, **kwargs))
            # A single margin speaks for the last of two classes, which have changed places.
            return -values if values.ndim == 1 else values[:, self._order]

        return reordered
