"""Wall time of the two search classes themselves, on a real XGBoost and with no cache."""

import argparse
import time

from sklearn.model_selection import RandomizedSearchCV
from xgboost import XGBClassifier

from benchmarks import store
from benchmarks.tuning import tables
from benchmarks.tuning.baselines import Draw
from benchmarks.tuning.learners import SPACES
from optuna_reshuffle import ReshufflingSearchCV


def compare(name, source):
    sample = tables.subsample(source, 500, 0)
    # A fixed number of rounds, since RandomizedSearchCV cannot stop on its folds.
    model, space = XGBClassifier(n_estimators=100, max_bin=32, n_jobs=1), SPACES["xgboost"]
    shared = {"scoring": "roc_auc", "random_state": 0}
    searches = {
        "RandomizedSearchCV, 500 fits, s": RandomizedSearchCV(
            model, {k: Draw(d) for k, d in space.items()}, n_iter=100, **shared
        ),
        "ours, 100 fits, s": ReshufflingSearchCV(model, space, **shared),
    }
    row = {"table": name}
    for label, search in searches.items():
        start = time.perf_counter()
        search.fit(sample.X[:500], sample.y[:500])
        row[label] = round(time.perf_counter() - start, 1)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--tables", nargs="+", required=True, help="tables with two classes")
    args = parser.parse_args()
    sources = tables.find(args.data, [])
    store.print_table(compare(name, sources[name]) for name in args.tables)
