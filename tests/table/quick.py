"""Shortcuts for the tests of tables."""

import numpy as np
import pandas as pd
import polars as pl

from optuna_reshuffle import ReshufflingRegressor

N = 300


def quick(kind=ReshufflingRegressor, families=("lightgbm", "linear"), **options):
    options = {"time_budget": None, "n_trials": len(families), "random_state": 0} | options
    return kind(list(families), **options)


def frame(library, **columns):
    """Return a frame of pandas or polars. None is a missing value."""
    columns = {name: list(values) for name, values in columns.items()}
    return pd.DataFrame(columns) if library == "pandas" else pl.DataFrame(columns, strict=False)


def with_slips(values, slip, every=10**6):
    return [slip if row % every == 7 else value for row, value in enumerate(values)]


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)
