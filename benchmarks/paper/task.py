"""One learner on one subsample. Searches that ask for the same fit share it."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit

from benchmarks.paper.learners import LEARNERS
from benchmarks.tuning.metrics import roc_auc

FOLDS = 5


class Task:
    """Also serves as the `cell` of `benchmarks.tuning.cell.Classifier`."""

    def __init__(self, sample, learner, space, seed):
        self.sample, self.learner, self.seed = sample, learner, seed
        self.space, self.branches = space, [space]
        self.rows, self.y = np.arange(sample.n), sample.y[: sample.n]
        self.every_row = np.arange(len(sample.y))[:, None]
        self.tuning = replace(sample, X=sample.X[: sample.n], y=self.y)
        self.fitted, self.rounds = {}, defaultdict(list)
        self.split = cache(self._split)

    def __deepcopy__(self, memo):
        return self

    def _split(self, scheme, draw):
        """Return five folds: a partition for "cv", else independent holdouts of a fifth."""
        seed = int(np.random.SeedSequence([self.seed, draw, scheme == "cv"]).generate_state(1)[0])
        if scheme == "cv":
            splitter = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
        else:
            splitter = StratifiedShuffleSplit(FOLDS, test_size=1 / FOLDS, random_state=seed)
        return [(np.sort(train), held) for train, held in splitter.split(self.rows, self.y)]

    def score(self, params, fold):
        """Return the validation AUC and the boosting rounds. Test rows are out of reach."""
        out, rounds = self._fit(self.tuning, params, fold[0], None)
        return roc_auc(out[fold[1]], self.y[fold[1]]), rounds

    def test(self, out):
        return roc_auc(out[self.sample.n :], self.sample.y[self.sample.n :])

    def refit(self, params, rounds):
        """Fit on all tuning rows, for the median of the folds' rounds."""
        median = round(float(np.median(rounds))) if any(rounds) else None
        return self._fit(self.sample, params, self.rows, median)[0]

    def fit(self, params, train):
        """Return the outputs on tuning and test rows, for a search that keeps its models."""
        rounds = self.rounds[repr(sorted(params.items()))]
        if len(train) == self.sample.n:
            return self.refit(params, rounds)
        out, best = self._fit(self.sample, params, np.sort(train), None)
        rounds.append(best)
        return out

    def _fit(self, sample, params, train, rounds):
        key = (len(sample.y), repr(sorted(params.items())), hash(train.tobytes()), rounds)
        if key not in self.fitted:
            try:
                self.fitted[key] = LEARNERS[self.learner](sample, params, train, rounds)
            except ValueError as error:
                if "non-finite parameter weights" not in str(error):
                    raise
                self.fitted[key] = np.full((len(sample.y), 2), 0.5), None  # a network diverged
        return self.fitted[key]
