"""Functions to minimise, with known minima. Defaults are chosen on DEVELOPMENT alone."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Float
from optuna.distributions import IntDistribution as Int

# Standard deviation of the noise, as a share of the function's own over its space.
NOISE = {"none": 0.0, "moderate": 0.2, "heavy": 0.8}


@dataclass
class Function:
    value: Callable
    space: dict
    minimum: float
    conditions: dict = field(default_factory=dict)  # name -> (parent, the value that enables it)

    def active(self, name, params):
        if name not in self.conditions:
            return True
        parent, value = self.conditions[name]
        return params.get(parent) == value

    def suggest(self, trial):
        params = {}
        for name, d in self.space.items():
            if not self.active(name, params):
                continue
            if isinstance(d, Choice):
                params[name] = trial.suggest_categorical(name, d.choices)
            else:
                suggest = trial.suggest_int if isinstance(d, Int) else trial.suggest_float
                params[name] = suggest(name, d.low, d.high, log=d.log, step=d.step)
        return params

    @cached_property
    def spread(self):
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
        return float(np.std([self.value(self.suggest(study.ask())) for _ in range(1000)]))

    def observe(self, params, noise, seed, number):
        """Every sampler meets the same noise at the same trial number."""
        rng = np.random.default_rng([zlib.crc32(self.value.__name__.encode()), seed, number])
        return self.value(params) + NOISE[noise] * self.spread * rng.standard_normal()

    def regret(self, params):
        return (self.value(params) - self.minimum) / self.spread


def box(dimensions, low, high):
    return {f"x{i}": Float(low, high) for i in range(dimensions)}


def vector(params, dimensions):
    return np.array([params[f"x{i}"] for i in range(dimensions)])


def hartmann(x, widths, centres):
    distance = (np.array(widths) * (x - 1e-4 * np.array(centres)) ** 2).sum(axis=1)
    return float(-np.array([1, 1.2, 3, 3.2]) @ np.exp(-distance))


def hartmann6(p):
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
    return hartmann(vector(p, 6), widths, centres)


def branin(p):
    x, y = p["x0"], p["x1"]
    valley = y - 5.1 * x**2 / (4 * math.pi**2) + 5 * x / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


def mixed_bowl(p):
    """Shaped like a booster's loss: the best rate depends on the depth; one parameter is idle."""
    depth = math.log2(p["depth"] / 4)
    rate = math.log10(p["rate"] / 0.03) + 0.4 * depth
    penalty = {"a": 0.4, "b": 0.0, "c": 0.8, "d": 0.2}[p["kind"]]
    return rate**2 + 0.4 * depth**2 + 3 * (p["share"] - 0.8) ** 2 + penalty


def tree(p):
    """Four leaves; the two under each branch share a parameter."""
    leaf = p["left"] if p["root"] == "left" else p["right"]
    shared = p["r_left"] if p["root"] == "left" else p["r_right"]
    offset = {"a": 0.3, "b": 0.1, "c": 0.0, "d": 0.2}[leaf]
    return (p[f"x_{leaf}"] - 0.3) ** 2 + offset + shared


def levy5(p):
    w = 1 + (vector(p, 5) - 1) / 4
    middle = (w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)
    last = (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)
    return float(np.sin(np.pi * w[0]) ** 2 + middle.sum() + last)


def styblinski_tang3(p):
    x = vector(p, 3)
    return float((x**4 - 16 * x**2 + 5 * x).sum() / 2)


def mixed_hartmann(p):
    widths = [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    gain = {"a": 0.6, "b": 0.85, "c": 1.0}[p["kind"]]
    return gain * hartmann(vector(p, 3), widths, centres) + ((p["count"] - 14) / 14) ** 2


def model_choice(p):
    """The family that is best on average is not the one with the best member."""
    if p["model"] == "linear":
        return 0.35 + 0.03 * (math.log10(p["penalty"]) + 2) ** 2
    if p["model"] == "forest":
        return 0.2 + 0.08 * math.log2(p["leaf"] / 3) ** 2 + (p["features"] - 0.3) ** 2
    c, gamma = math.log10(p["C"]) - 1.5, math.log10(p["gamma"]) + 2.5
    return 1.2 * (1 - math.exp(-((c + gamma) ** 2) / 4 - (c - gamma) ** 2 / 16))


DEVELOPMENT = {
    "hartmann6": Function(hartmann6, box(6, 0, 1), -3.322368),
    "branin": Function(branin, {"x0": Float(-5, 10), "x1": Float(0, 15)}, 0.397887),
    "mixed_bowl": Function(
        mixed_bowl,
        {
            "rate": Float(1e-3, 1, log=True),
            "depth": Int(1, 16, log=True),
            "share": Float(0.2, 1, step=0.05),
            "kind": Choice(list("abcd")),
            "idle": Float(1e-8, 1, log=True),
        },
        0.0,
    ),
    "tree": Function(
        tree,
        {
            "root": Choice(["left", "right"]),
            "left": Choice(["a", "b"]),
            "right": Choice(["c", "d"]),
            "r_left": Float(0, 1),
            "r_right": Float(0, 1),
            **{f"x_{leaf}": Float(-1, 1) for leaf in "abcd"},
        },
        0.0,
        {
            **dict.fromkeys(("left", "r_left"), ("root", "left")),
            **dict.fromkeys(("right", "r_right"), ("root", "right")),
            **{f"x_{leaf}": ("left" if leaf in "ab" else "right", leaf) for leaf in "abcd"},
        },
    ),
}
HELD_OUT = {
    "levy5": Function(levy5, box(5, -10, 5), 0.0),
    "styblinski_tang3": Function(styblinski_tang3, box(3, -5, 5), -39.166166 * 3),
    "mixed_hartmann": Function(
        mixed_hartmann,
        {**box(3, 0, 1), "count": Int(1, 20), "kind": Choice(list("abc"))},
        -3.862780,
    ),
    "model_choice": Function(
        model_choice,
        {
            "model": Choice(["linear", "forest", "kernel"]),
            "penalty": Float(1e-6, 1, log=True),
            "leaf": Int(1, 50, log=True),
            "features": Float(0.05, 1),
            "C": Float(1e-2, 1e3, log=True),
            "gamma": Float(1e-5, 10, log=True),
        },
        0.0,
        {
            "penalty": ("model", "linear"),
            **dict.fromkeys(("leaf", "features"), ("model", "forest")),
            **dict.fromkeys(("C", "gamma"), ("model", "kernel")),
        },
    ),
}
FUNCTIONS = DEVELOPMENT | HELD_OUT
