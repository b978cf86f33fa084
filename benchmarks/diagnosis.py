"""How often `diagnose` gives the right advice where signal and noise are known.

python -m benchmarks.diagnosis [--seeds 20]
"""

import argparse
from collections import Counter
from typing import NamedTuple

import numpy as np
import optuna
from sklearn.base import BaseEstimator

from optuna_reshuffle import GPEISampler, ReshufflingObjective
from optuna_reshuffle.theory import diagnose

N_ROWS, N_WAVES, MOST_PARAMS = 200, 16, 6
ADVICE = ("reshuffle", "more_folds", "continue", "stop")


def true_score(point):
    """A bowl whose scores have a standard deviation of about 1 in any dimension."""
    return -np.sum((np.asarray(point) - 0.4) ** 2) / (0.094 * np.sqrt(len(point)))


class Bowl(BaseEstimator):
    """Each row adds its own smooth function of the parameters to the true score.

    The columns of X are centred, so the score on all rows is exactly the true one.
    """

    def __init__(self, point=(), frequencies=None):
        self.point, self.frequencies = point, frequencies

    def fit(self, X, y=None):
        return self

    def score(self, X, y=None):
        angles = self.frequencies[:, : len(self.point)] @ self.point
        return true_score(self.point) + X.mean(axis=0) @ np.append(np.sin(angles), np.cos(angles))


class Case(NamedTuple):
    cv: str | None  # None is a hand-written loss with independent noise
    reshuffle: bool
    noise: float  # the standard deviation of a score on a fifth of the rows
    n_params: int
    n_trials: int
    right: str
    guided: bool = False

    @property
    def name(self):
        splits = "hand-written" if self.cv is None else f"{self.cv}, fixed"
        splits = splits.replace("fixed", "reshuffled") if self.reshuffle else splits
        return splits + ", GP sampler" * self.guided


CASES = [
    Case("holdout", False, 1.5, 2, 40, "reshuffle"),
    Case("repeated_holdout", False, 3.0, 2, 40, "reshuffle"),
    Case("holdout", True, 1.5, 2, 40, "more_folds"),
    Case("holdout", True, 1.5, 6, 40, "more_folds"),
    Case("holdout", True, 1.5, 2, 40, "more_folds", guided=True),
    Case("rotating", True, 1.5, 2, 40, "more_folds"),
    Case(None, True, 1.5, 2, 40, "more_folds"),
    Case(None, True, 1.5, 2, 12, "more_folds"),
    Case(None, True, 1.5, 6, 40, "more_folds"),
    Case("holdout", False, 0.05, 1, 40, "stop"),
    Case(None, True, 0.3, 1, 40, "stop"),
    Case("holdout", True, 0.05, 1, 40, "stop"),
    Case("kfold", False, 1.5, 1, 40, "stop"),
    Case(None, True, 0.05, 2, 40, "stop", guided=True),
    Case("holdout", False, 0.05, 6, 20, "continue"),
    Case("holdout", True, 0.05, 6, 20, "continue"),
    Case(None, True, 0.05, 6, 20, "continue"),
    Case(None, True, 0.3, 6, 40, "continue"),
]


def run(case, seed):
    """Return the diagnosis, the true noise share and the regret of the best point tried."""
    rng = np.random.default_rng(seed)
    names = [f"x{i}" for i in range(case.n_params)]

    def suggest(trial):
        return {"point": [trial.suggest_float(name, 0, 1) for name in names]}

    def loss(trial):
        return -true_score(suggest(trial)["point"]) + case.noise * rng.normal()

    objective, sign = loss, -1
    if case.cv:
        X = rng.normal(size=(N_ROWS, 2 * N_WAVES))
        X = (X - X.mean(axis=0)) * case.noise * np.sqrt(N_ROWS / 4 / N_WAVES)
        bowl = Bowl(frequencies=rng.normal(scale=5, size=(N_WAVES, MOST_PARAMS)))
        options = {"cv": case.cv, "reshuffle": case.reshuffle, "seed": seed}
        objective, sign = ReshufflingObjective(bowl, suggest, X, **options), 1
    sampler = (GPEISampler if case.guided else optuna.samplers.RandomSampler)(seed=seed)
    study = optuna.create_study(
        direction="maximize" if case.cv else "minimize",
        sampler=sampler,
        pruner=optuna.pruners.NopPruner(),
    )
    study.optimize(objective, n_trials=case.n_trials)
    truth = np.array([true_score(list(trial.params.values())) for trial in study.trials])
    noise = np.var([sign * trial.value for trial in study.trials] - truth)
    return diagnose(study), noise / (noise + truth.var()), -truth.max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    columns = ["splits", "parameters", "trials", "left to gain", "true share", "estimate"]
    columns += ["in range", *ADVICE]
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for case in CASES:
        found, shares, regrets = zip(*(run(case, seed) for seed in seeds), strict=True)
        counts = Counter(diagnosis.advice for diagnosis in found)
        medians = np.median([regrets, shares, [d.noise_share for d in found]], axis=1)
        cells = [case.name, case.n_params, case.n_trials, *(f"{m:.2f}" for m in medians)]
        ranges = [(d.noise_share_range, s) for d, s in zip(found, shares, strict=True)]
        cells.append(sum(r[0] <= s <= r[1] for r, s in ranges) if all(r for r, _ in ranges) else "")
        cells += [f"**{counts[a]}**" if a == case.right else counts[a] for a in ADVICE]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
