"""Noisy fronts and noisy constraints: every sampler's study goes through the same selection.

All objectives are minimised over the unit cube.
"""

import math
import time
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import optuna
import pandas as pd

from benchmarks import runner, store
from benchmarks.small.task import make_sampler
from optuna_reshuffle import select, select_front

N_TRIALS = 40
NOISE = 0.2  # times each outcome's standard deviation over the space
SAMPLERS = ["GPEISampler", "GPSampler", "TPESampler", "HaltonSampler"]
OUR_SAMPLERS = ("GPEISampler", "HaltonSampler")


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
        return x, (self.outcomes(np.array(x)) + NOISE * noise).tolist()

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


def branin(x, y):
    valley = y - 5.1 * x**2 / (4 * math.pi**2) + 5 * x / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


def branin_currin(x):
    a, b = x
    ratio = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
    currin = (1 - math.exp(-1 / (2 * max(b, 1e-9)))) * ratio
    return branin(15 * a - 5, 15 * b), currin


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
    return branin(a, b), (a - 2.5) ** 2 + (b - 7.5) ** 2 - 50


def hartmann_in_ball(x):
    widths = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    distance = (np.array(widths) * (x - 1e-4 * np.array(centres)) ** 2).sum(axis=1)
    return float(-np.array([1, 1.2, 3, 3.2]) @ np.exp(-distance)), np.linalg.norm(x) - 1


PROBLEMS = {
    "branin_currin": Problem(branin_currin, 2, 59.36, (18, 6)),
    "zdt1": Problem(zdt1, 4, 1.21 - 1 / 3, (1.1, 1.1)),
    "dtlz2": Problem(dtlz2, 5, 1.1**3 - math.pi / 6, (1.1, 1.1, 1.1)),
    "four_bowls": Problem(four_bowls, 5, 0.0487, (0.55,) * 4),  # the volume by Monte Carlo
    "gramacy": Problem(gramacy, 2, 0.5998),
    "branin_in_disk": Problem(branin_in_disk, 2, 0.397887),
    "hartmann_in_ball": Problem(hartmann_in_ball, 6, -3.322368),
}


def search(sampler, name, seed, n_trials=N_TRIALS):
    problem, history = PROBLEMS[name], []

    def objective(trial):
        history.append(problem.observe(trial, seed))
        return problem.tell(trial, history[-1][1])

    study, _ = problem.study(make_sampler(sampler, seed)), problem.sample
    start = time.process_time()
    study.optimize(objective, n_trials=n_trials)
    return {"history": history, "cpu": time.process_time() - start}


def run(sampler, key):
    search(sampler, "gramacy", 0, n_trials=12)  # imports are not part of the time
    yield search(sampler, key["problem"], key["seed"])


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


def report(rows):
    samplers = [name for name in SAMPLERS if any(row["arm"] == name for row in rows)]
    rows = [judge(row) | {"sampler": row["arm"]} for row in rows]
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
    arms = {name: runner.Arm(partial(run, name), ours=name in OUR_SAMPLERS) for name in SAMPLERS}
    benchmark = runner.Benchmark("fronts", lambda folder, **key: key, arms)
    args = benchmark.parser(__doc__, range(8)).parse_args()
    benchmark.main(args, runner.grid(seed=args.seeds, problem=PROBLEMS), report)


if __name__ == "__main__":
    main()
