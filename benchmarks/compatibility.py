"""Run scikit-learn's own tests of its searches, with `ReshufflingSearchCV` in their place.

    python -m benchmarks.compatibility [--fixed-folds] [pytest's arguments, such as -k NAME]

The tests are read from the installed package. Only the name of the class changes, and with
`--fixed-folds` also the defaults in `FIXED_FOLDS`.
"""

import argparse
import functools
import os
import sys
import tempfile

import numpy as np
import pytest
import sklearn
from sklearn import model_selection

from optuna_reshuffle import ReshufflingSearchCV

# These switch off what the package adds: reshuffling, one fit per trial, and confirmation.
FIXED_FOLDS = {"cv": 5, "reshuffle": False, "confirm_fits": 0, "random_state": 0}


class Renamed(ReshufflingSearchCV):
    """Counts its instances, since some tests in the file are not about a search at all."""

    made = 0

    def __new__(cls, *args, **kwargs):
        Renamed.made += 1
        return super().__new__(cls)


class OnFixedFolds(Renamed):
    __init__ = functools.partialmethod(ReshufflingSearchCV.__init__, **FIXED_FOLDS)


class Tally:
    def __init__(self):
        self.passed, self.unrelated, self.skipped, self.failed = 0, 0, 0, 0

    def pytest_runtest_setup(self):
        np.random.seed(0)  # noqa: NPY002, as some tests draw their data from the global state
        Renamed.made = 0

    def pytest_runtest_logreport(self, report):
        if report.skipped:
            self.skipped += 1
        elif report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            reason = " ".join(str(crash.message if crash else report.longrepr).split())
            self.failed += 1
            name = report.nodeid.partition("::")[2]
            print(f"\nFAILED {name}: {reason[:200]}", file=sys.__stdout__, flush=True)
        elif report.when == "call":
            self.passed += bool(Renamed.made)
            self.unrelated += not Renamed.made


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fixed-folds", action="store_true", help=f"default to {FIXED_FOLDS}")
    options, for_pytest = parser.parse_known_args()
    search = OnFixedFolds if options.fixed_folds else Renamed
    model_selection.GridSearchCV = model_selection.RandomizedSearchCV = search
    tests = os.path.join(os.path.dirname(model_selection.__file__), "tests", "test_search.py")
    tally = Tally()
    with tempfile.TemporaryDirectory() as root:  # away from this project's settings for pytest
        alone = ["-c", os.devnull, "--rootdir", root, "--noconftest", "-p", "no:cacheprovider"]
        quiet = ["-qq", "--tb=line", "--no-summary"]
        code = pytest.main(
            [tests, *alone, *([] if "-v" in for_pytest else quiet), *for_pytest], [tally]
        )
    if code not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise SystemExit(code)
    total = tally.passed + tally.failed
    print(
        f"\nscikit-learn {sklearn.__version__}: {tally.passed} of {total} "
        f"passed. Not counted: {tally.unrelated} that build no search, and {tally.skipped} skipped."
    )


if __name__ == "__main__":
    main()
