"""Wall time and peak memory on a generated table of millions of rows. Run each arm on its own."""

import argparse
import resource
import time

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.runner import use_one_quiet_thread
from optuna_reshuffle import ReshufflingClassifier, ReshufflingSearchCV

COLUMNS, TEST_ROWS = 20, 100_000
ARMS = {"ensemble": {"ensemble_size": 20}, "single": {}, "untuned": None, "families": None}


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, COLUMNS))
    logit = np.zeros(n_rows)
    for j in range(0, COLUMNS - 4, 2):
        logit += np.sin(X[:, j] * X[:, j + 1]) + 0.3 * X[:, j] * (X[:, j + 2] > 0)
    return X, (logit > rng.logistic(size=n_rows)).astype(int)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arm", choices=ARMS)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--seconds", type=float, default=60)
    args = parser.parse_args()
    use_one_quiet_thread()
    model = LGBMClassifier(n_jobs=1, verbose=-1)
    if (options := ARMS[args.arm]) is not None:
        budget = {"n_trials": None, "time_budget": args.seconds, "random_state": 0}
        model = ReshufflingSearchCV(model, "auto", scoring="roc_auc", **budget, **options)
    if args.arm == "families":
        model = ReshufflingClassifier(time_budget=args.seconds, random_state=0)
    (X, y), (X_test, y_test) = table(args.rows, 0), table(TEST_ROWS, 1)
    before, start = peak_megabytes(), time.perf_counter()
    model.fit(X, y)
    seconds, extra = time.perf_counter() - start, peak_megabytes() - before
    print(
        f"{args.arm}: {seconds:.1f} s, {extra:.0f} MB beyond the data's {X.nbytes / 1e6:.0f} MB, "
        f"test AUC {roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]):.4f}"
    )


if __name__ == "__main__":
    main()
