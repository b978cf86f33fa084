"""Memory grows with the data, however many folds, classes and groups there are."""

import tracemalloc

import numpy as np
import pytest
from optuna.trial import FixedTrial
from sklearn.model_selection import LeaveOneOut

from optuna_reshuffle import trial_splits


def drawn(*data, **options):
    trial = FixedTrial({})
    tracemalloc.start()
    try:
        folds = trial_splits(trial, *data, **options)
        return folds, trial.user_attrs["split_hash"], tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("cv", ["loo", LeaveOneOut()])
def test_leave_one_out(cv):
    rows = np.arange(1200)
    folds, digest, peak = drawn(rows, rows % 2, cv=cv, reshuffle=False)
    assert peak < 2e6  # written out, the folds take 11 MB
    assert (len(folds), digest) == (1200, "52bf2ad72504aa5f")
    np.testing.assert_equal(folds[7], (np.delete(rows, 7), [7]))


def test_many_classes_in_many_groups():
    rows = np.arange(6000)
    _, digest, peak = drawn(rows, (rows % 600).astype(str), cv=3, groups=rows // 3 % 1999)
    assert peak < 3e6  # a table of groups by classes takes 9 MB
    assert digest == "4035568fdb0bb491"
