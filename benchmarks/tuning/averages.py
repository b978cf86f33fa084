"""Averages of a baseline's own fold models, with the same means as `objective.ensemble` has.

Every rule takes at most SIZE models. Margins are scaled, and probabilities recalibrated, alike.
No public name takes bare predictions, so this is the one benchmark module to use private ones.
"""

from functools import partial

import numpy as np

from benchmarks.small.metrics import METRICS
from optuna_reshuffle._averaging.combine import Calibration
from optuna_reshuffle._averaging.members import out_of_bag, pick
from optuna_reshuffle._averaging.scorer import Candidate
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.surrogate import Surrogate

SIZE = 20
FORWARD_STEPS = 2  # per configuration that there is room for: repeats make weights


class AverageScorer:
    def __init__(self, y, metric):
        self.y, self.metric = y, metric

    def on(self, rows):
        return partial(METRICS[self.metric], y=self.y[rows])


def best(search, candidates, scorer, size):
    """All fold models of the best configurations."""
    n_folds = len(search.folds)
    return np.argsort(-search.scores.mean(axis=1).repeat(n_folds), kind="stable")[:size].tolist()


def forward(search, candidates, scorer):
    """Forward selection of configurations, with replacement, on all out-of-fold predictions."""
    n_folds = len(search.folds)
    score, room = scorer.on(np.concatenate([rows for _, rows in search.folds])), SIZE // n_folds
    own = np.arange(len(candidates)).reshape(-1, n_folds)
    pooled = [np.concatenate([candidates[i].values for i in models]) for models in own]
    chosen = []
    for step in range(1, FORWARD_STEPS * room + 1):
        total = sum(pooled[c] for c in chosen)
        allowed = range(len(pooled)) if len(set(chosen)) < room else sorted(set(chosen))
        chosen.append(max(allowed, key=lambda c: score((total + pooled[c]) / step)))
    return own[chosen].ravel().tolist()


def by_fold(search, candidates, scorer):
    """The rule of `objective.ensemble`."""
    return pick(candidates, np.ones(len(scorer.y), dtype=bool), SIZE, scorer)


RULES = {
    "best 5": partial(best, size=5),
    "best 10": partial(best, size=10),
    "best 20": partial(best, size=SIZE),
    "forward": forward,
    "by fold": by_fold,
}


def comparable(task, out, held_out):
    """Bring margins to one unit."""
    if task.learner == "svm" and task.sample.n_classes:
        return (out - out[held_out].mean(axis=0)) / (out[held_out].std() or 1)
    return out


def averages(task, metric, search):
    """Yield each rule's name and its outputs on every row."""
    outputs, candidates, scorer = [], [], AverageScorer(task.y, metric)
    for number, models in enumerate(search.outputs):
        for out, (_, rows) in zip(models, search.folds, strict=True):
            outputs.append(comparable(task, out, rows))
            candidates.append(Candidate(number, rows, outputs[-1][rows]))
    for name, rule in RULES.items():
        picks = rule(search, candidates, scorer)
        out = np.mean([outputs[i] for i in picks], axis=0)
        if metric == "log_loss":
            rows, values = out_of_bag(candidates, picks)
            out = Calibration.fit(values, task.y[rows], None)(out)
        yield name, out


def top_by_posterior(task, objective, study):
    """Average our search's best 40% by posterior mean with equal weights, as a simpler rule."""
    trials, outs = study.trials, []
    means = Surrogate(History.read(study, "ablation")).predict([t.params for t in trials])[0]
    for i in np.argsort(-means, kind="stable")[: round(0.4 * len(trials))]:
        [(train, rows)] = objective.splits(trials[i])
        outs.append(comparable(task, task.fit(objective._problem.params(trials[i]), train), rows))
    return np.mean(outs, axis=0)
