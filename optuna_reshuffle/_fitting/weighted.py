"""The Pipeline of a table's models."""

from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable

from optuna_reshuffle._fitting.data import take
from optuna_reshuffle._fitting.models import steps


class WeightedPipeline(Pipeline):
    """A Pipeline whose `fit` takes `sample_weight` for its last step, with or without routing."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        if sample_weight is not None:
            # Rows without weight are left out, as encoders would learn from them otherwise.
            weights = np.asarray(sample_weight, dtype=float)
            X, y, weights = indexable(X, np.asarray(y), weights)
            if len(rows := np.flatnonzero(weights)) < len(weights):
                X, y, weights = take(X, rows), y[rows], weights[rows]
            *_, (prefix, _) = steps(self)
            params[f"{prefix}sample_weight"] = weights / weights.mean()  # as penalties assume
        with config_context(enable_metadata_routing=False):
            super().fit(X, y, **params)
        return self
