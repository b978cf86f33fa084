"""Noisy fronts and noisy constraints: every sampler's study goes through the same selection.

Defaults are chosen on DEVELOPMENT alone. All objectives are minimised over the unit cube.
"""

import argparse
import itertools
import math
import time
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import optuna
import pandas as pd

from benchmarks import store
from benchmarks.samplers.functions import NOISE, branin, hartmann6
from benchmarks.samplers.peers import make_sampler
from optuna_reshuffle import select, select_front

N_TRIALS = 40
SAMPLERS = ["GPEISampler", "GPSampler", "TPESampler", "HaltonSampler"]


@dataclass
class Problem:
    """`outcomes` gives the objectives, then the constraints. `best` is a minimum or a volume."""

    outcomes: Callable
    dimensions: int
    best: float
    reference: tuple = ()

    @cached_property
    def sample(self):
        points = np.random.default_rng(0).random((1000, self.dimensions))
        return np.array([self.outcomes(x) for x in points])

    def observe(self, trial, seed):
        """Every sampler meets the same noise at the same trial number."""
        x = [trial.suggest_float(f"x{i}", 0, 1) for i in range(self.dimensions)]
        name = zlib.crc32(self.outcomes.__name__.encode())
        noise = np.random.default_rng([name, seed, trial.number]).normal(0, self.sample.std(axis=0))
        return x, (self.outcomes(np.array(x)) + NOISE["moderate"] * noise).tolist()

    def tell(self, trial, outcomes):
        count = len(self.reference) or 1
        for j, value in enumerate(outcomes[count:]):
            trial.set_constraint(f"c{j}", value)
        return outcomes[:count]

    def study(self, sampler=None):
        directions = ["minimize"] * (len(self.reference) or 1)
        return optuna.create_study(directions=directions, sampler=sampler)

    def regret(self, points):
        """The share of the best volume that is missed, or of a random point's distance from the
        minimum that is left. An infeasible choice counts as a random point.
        """
        true = np.array([self.outcomes(np.array(x)) for x in points])
        if self.reference:
            return 1 - hypervolume(true, self.reference) / self.best
        if (true[0, 1:] > 0).any():
            return 1.0
        return (true[0, 0] - self.best) / (self.sample[:, 0].mean() - self.best)


def hypervolume(points, reference):
    """The volume that the points dominate, by slices along the first objective."""
    points = points[(points < reference).all(axis=1)]
    if len(reference) == 1:
        return reference[0] - points.min(initial=reference[0])
    points = points[np.argsort(points[:, 0])]
    widths = np.diff(points[:, 0], append=reference[0])
    return sum(w * hypervolume(points[: i + 1, 1:], reference[1:]) for i, w in enumerate(widths))


def branin_currin(x):
    a, b = x
    ratio = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
    currin = (1 - math.exp(-1 / (2 * max(b, 1e-9)))) * ratio
    return branin({"x0": 15 * a - 5, "x1": 15 * b}), currin


def zdt1(x):
    g = 1 + 9 * x[1:].mean()
    return x[0], g * (1 - math.sqrt(x[0] / g))


def dtlz2(x):
    radius, (a, b) = 1 + ((x[2:] - 0.5) ** 2).sum(), x[:2] * math.pi / 2
    return radius * np.array([np.cos(a) * np.cos(b), np.cos(a) * np.sin(b), np.sin(a)])


def four_bowls(x):
    """Each objective is the squared distance to one corner of a tetrahedron."""
    corners = 0.5 + 0.25 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    return ((x[:3] - corners) ** 2).sum(axis=1) + ((x[3:] - 0.4) ** 2).sum()


def gramacy(x):
    a, b = x
    wave = 1.5 - a - 2 * b - math.sin(2 * math.pi * (a**2 - 2 * b)) / 2
    return a + b, wave, a**2 + b**2 - 1.5


def branin_in_disk(x):
    a, b = 15 * x[0] - 5, 15 * x[1]
    return branin({"x0": a, "x1": b}), (a - 2.5) ** 2 + (b - 7.5) ** 2 - 50


def hartmann_in_ball(x):
    return hartmann6({f"x{i}": value for i, value in enumerate(x)}), np.linalg.norm(x) - 1


def fonseca(x):
    return [1 - math.exp(-((2 * x - 1 - side / math.sqrt(3)) ** 2).sum()) for side in (1, -1)]


def zdt2(x):
    g = 1 + 9 * x[1:].mean()
    return x[0], g * (1 - (x[0] / g) ** 2)


def two_bowls(x):
    return ((x - 0.3) ** 2).sum() / 0.8, ((x - 0.7) ** 2).sum() / 0.8


def simplex(x):
    """Its front is where all objectives sum to 1. There are two parameters more than it needs."""
    shares = np.cumprod([1, *x[:-2]]) * (1 - np.append(x[:-2], 0))
    return shares * (1 + 2 * ((x[-2:] - 0.35) ** 2).sum())


def inverted_sphere(x):
    a, b = x[:2] * math.pi / 2
    unit = np.array([np.cos(a) * np.cos(b), np.cos(a) * np.sin(b), np.sin(a)])
    return 1 - unit + ((x[2:] - 0.7) ** 2).sum()


def gardner(x):
    a, b = 6 * x
    return math.cos(2 * a) * math.cos(b) + math.sin(a), math.cos(a + b) - 0.5


def bowl_beyond_plane(x):
    return ((x - 0.3) ** 2).sum(), 0.5 - x.mean()


def slope_in_ball(x):
    return x.mean(), np.linalg.norm(x - 0.6) - 0.4


DEVELOPMENT = {
    "fonseca": Problem(fonseca, 3, 0.3421, (1, 1)),
    "zdt2": Problem(zdt2, 3, 1.21 - 2 / 3, (1.1, 1.1)),
    "two_bowls": Problem(two_bowls, 5, 1.21 - 1 / 6, (1.1, 1.1)),
    "simplex3": Problem(simplex, 4, 1.1**3 - 1 / 6, (1.1,) * 3),
    "simplex4": Problem(simplex, 5, 1.1**4 - 1 / 24, (1.1,) * 4),
    "inverted_sphere": Problem(inverted_sphere, 5, math.pi * (1 / 6 + 0.075) + 0.031, (1.1,) * 3),
    "gardner": Problem(gardner, 2, -2),
    "bowl_beyond_plane": Problem(bowl_beyond_plane, 5, 0.2),
    "slope_in_ball": Problem(slope_in_ball, 4, 0.4),
}
REPORTED = {
    "branin_currin": Problem(branin_currin, 2, 59.36, (18, 6)),
    "zdt1": Problem(zdt1, 4, 1.21 - 1 / 3, (1.1, 1.1)),
    "dtlz2": Problem(dtlz2, 5, 1.1**3 - math.pi / 6, (1.1, 1.1, 1.1)),
    "four_bowls": Problem(four_bowls, 5, 0.0487, (0.55,) * 4),  # the volume by Monte Carlo
    "gramacy": Problem(gramacy, 2, 0.5998),
    "branin_in_disk": Problem(branin_in_disk, 2, 0.397887),
    "hartmann_in_ball": Problem(hartmann_in_ball, 6, -3.322368),
}
PROBLEMS = DEVELOPMENT | REPORTED


def run(sampler, name, seed, n_trials=N_TRIALS):
    problem, history = PROBLEMS[name], []

    def objective(trial):
        history.append(problem.observe(trial, seed))
        return problem.tell(trial, history[-1][1])

    study, _ = problem.study(make_sampler(sampler, seed)), problem.sample
    start = time.process_time()
    study.optimize(objective, n_trials=n_trials)
    cpu = time.process_time() - start
    return {"problem": name, "seed": seed, "history": history, "cpu": cpu}


def judge(row):
    """Return the true regret of the denoised choice, and of the one that Optuna reports."""
    problem, history = PROBLEMS[row["problem"]], row["history"]
    study = problem.study()
    for x, outcomes in history:
        study.enqueue_trial({f"x{i}": value for i, value in enumerate(x)})
        trial = study.ask()
        problem.observe(trial, 0)
        study.tell(trial, problem.tell(trial, outcomes))
    with warnings.catch_warnings(action="ignore"):  # that nothing is likely to be feasible
        chosen = select_front(study).points if problem.reference else [select(study)]
    regret = problem.regret([history[choice.trial_number][0] for choice in chosen])
    lucky = [history[trial.number][0] for trial in study.best_trials]
    raw = problem.regret(lucky) if lucky else 1.0
    kind = "front" if problem.reference else "constrained"
    return row | {"kind": kind, "regret": regret, "raw": raw, "infeasible": regret == 1}


def report(samplers):
    rows = [judge(r) | {"sampler": s} for s in samplers for r in store.read(f"fronts-{s}")]
    table = pd.DataFrame(rows).set_index(["kind", "problem", "seed", "sampler"])
    shared = table["regret"].unstack().dropna()  # the seeds that every sampler has run
    table = table[table.index.droplevel("sampler").isin(shared.index)]
    ours, *others = samplers
    for level in ("problem", "kind"):
        store.print_table(
            {level: name, "runs": len(part)}
            | {s: store.with_interval(part[s], ".3f") for s in samplers}
            | {f"ours - {s}": store.with_interval(part[ours] - part[s], "+.3f") for s in others[:1]}
            for name, part in shared.groupby(level, sort=False)
        )
    store.print_table(
        {
            "kind": kind,
            "sampler": sampler,
            "CPU seconds": store.with_interval(part["cpu"], ".2f"),
            "selected": store.with_interval(part["regret"], ".3f"),
            "best_trials": store.with_interval(part["raw"], ".3f"),
            "infeasible": f"{part['infeasible'].sum()} / {(part['raw'] == 1).sum()}"
            if kind == "constrained"
            else "",
        }
        for (kind, sampler), part in table.groupby(["kind", "sampler"])
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samplers", nargs="*", default=SAMPLERS)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--report", action="store_true")
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if args.report:
        return report(args.samplers)
    for sampler in args.samplers:
        run(sampler, "gramacy", 0, n_trials=12)  # imports are not part of the time
        done = {(r["seed"], r["problem"]) for r in store.read(f"fronts-{sampler}")}
        for seed, name in itertools.product(range(args.seeds), REPORTED):
            if (seed, name) not in done:
                store.append(f"fronts-{sampler}", run(sampler, name, seed))


if __name__ == "__main__":
    main()
