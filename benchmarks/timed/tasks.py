"""Whole tables, split once into rows to tune on and rows to test on."""

import time
from dataclasses import dataclass

import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split

from benchmarks import tables

MOST_TEST_ROWS, MOST_CATEGORIES = 50_000, 200


@dataclass
class Task:
    X: pd.DataFrame
    X_test: pd.DataFrame
    y: pd.Series
    y_test: pd.Series
    scoring: str
    seed: int
    seconds: int
    typical_fit: float = 0.0

    @property
    def classifying(self):
        return self.scoring != "r2"

    def learner(self, **params):
        kind = LGBMClassifier if self.classifying else LGBMRegressor
        return kind(n_jobs=1, verbose=-1, **params)

    def five_folds(self):
        splitter = StratifiedKFold if self.classifying else KFold
        return splitter(5, shuffle=True, random_state=self.seed)

    def time_typical_fit(self):
        """Measure a fit of average cost in the ready-made space."""
        start = time.perf_counter()
        self.learner(n_estimators=150, num_leaves=45).fit(self.X, self.y)
        self.typical_fit = time.perf_counter() - start

    def test(self, model):
        return get_scorer(self.scoring)(model, self.X_test, self.y_test)


def load(folder, table, seed, seconds):
    X, y = tables.load(folder, table)
    X = tables.without_long_text(X, MOST_CATEGORIES)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    scoring = "r2"
    if not tables.is_regression(y):
        scoring = "roc_auc" if y.nunique() == 2 else "neg_log_loss"
        y = pd.Series(pd.factorize(y, sort=True)[0])
    parts = train_test_split(
        X,
        y,
        test_size=min(len(y) // 4, MOST_TEST_ROWS),
        stratify=None if scoring == "r2" else y,
        random_state=seed,
    )
    return Task(*parts, scoring, seed, seconds)
