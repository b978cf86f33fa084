"""Each optimiser behind one call. Imports are local: some need an environment of their own."""

import tempfile
from functools import partial
from pathlib import Path

import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution


def make_sampler(name, seed):
    if name in ("GPEISampler", "HaltonSampler"):
        import optuna_reshuffle

        return getattr(optuna_reshuffle, name)(seed=seed)
    return getattr(optuna.samplers, name)(seed=seed)


def run_optuna(name, function, observe, seed, n_trials):
    study = optuna.create_study(sampler=make_sampler(name, seed))
    study.optimize(lambda trial: observe(function.suggest(trial)), n_trials=n_trials)


def run_smac(function, observe, seed, n_trials):
    import ConfigSpace as cs
    from smac import HyperparameterOptimizationFacade, Scenario

    space = cs.ConfigurationSpace(seed=seed)
    for name, d in function.space.items():
        if isinstance(d, CategoricalDistribution):
            space.add(cs.Categorical(name, d.choices))
        else:
            kind = cs.Integer if isinstance(d, IntDistribution) else cs.Float
            space.add(kind(name, (d.low, d.high), log=d.log))
    for name, (parent, value) in function.conditions.items():
        space.add(cs.EqualsCondition(space[name], space[parent], value))

    def target(config, seed=0):
        return observe(on_grid(function, dict(config)))

    with tempfile.TemporaryDirectory() as folder:
        # One evaluation per configuration, as in the paper; reruns would use up the 50 trials.
        scenario = Scenario(
            space, deterministic=True, n_trials=n_trials, seed=seed, output_directory=Path(folder)
        )
        HyperparameterOptimizationFacade(scenario, target, logging_level=40).optimize()


def run_hebo(function, observe, seed, n_trials, batch=1):
    import numpy as np
    import torch
    from hebo.design_space.design_space import DesignSpace
    from hebo.optimizers.hebo import HEBO
    from pymoo.core.mixed import MixedVariableDuplicateElimination

    MixedVariableDuplicateElimination._do = mark_duplicates
    np.random.seed(seed)  # noqa: NPY002 (HEBO draws from the global generators)
    torch.manual_seed(seed)
    specification = []
    for name, d in function.space.items():
        if isinstance(d, CategoricalDistribution):
            specification.append({"name": name, "type": "cat", "categories": list(d.choices)})
        else:
            kinds = ("int", "pow_int") if isinstance(d, IntDistribution) else ("num", "pow")
            specification.append({"name": name, "type": kinds[d.log], "lb": d.low, "ub": d.high})
    optimiser = HEBO(DesignSpace().parse(specification), scramble_seed=seed)
    for done in range(0, n_trials, batch):
        rows = optimiser.suggest(n_suggestions=min(batch, n_trials - done))
        values = [[observe(on_grid(function, row))] for row in rows.to_dict("records")]
        optimiser.observe(rows, np.array(values))


def mark_duplicates(_, points, others, marks):
    """What pymoo finds by comparing all pairs, in linear time."""
    seen = set() if others is None else {frozenset(other.X.items()) for other in others}
    for i in reversed(range(len(points))):
        key = frozenset(points[i].X.items())
        marks[i] = key in seen
        if others is None:
            seen.add(key)
    return marks


def on_grid(function, proposal):
    """Keep the active parameters, as plain values inside their ranges and on their steps."""
    params = {}
    for name, d in function.space.items():
        if not function.active(name, params):
            continue
        if isinstance(d, CategoricalDistribution):
            params[name] = next(c for c in d.choices if str(c) == str(proposal[name]))
            continue
        value = float(proposal[name])
        if d.step:
            value = d.low + round((value - d.low) / d.step) * d.step
        params[name] = min(max(value, d.low), d.high)
    return params


OPTUNA = ["GPEISampler", "GPSampler", "TPESampler", "RandomSampler", "HaltonSampler"]
PEERS = {name: partial(run_optuna, name) for name in OPTUNA} | {"SMAC3": run_smac, "HEBO": run_hebo}
