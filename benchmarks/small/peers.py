"""SMAC3 and HEBO, which minimise `observe(params)`. Each may need an environment of its own."""

import tempfile
from pathlib import Path

from optuna.distributions import CategoricalDistribution, IntDistribution


def run_smac(space, observe, seed, n_trials):
    import ConfigSpace as cs
    from smac import HyperparameterOptimizationFacade, Scenario

    theirs = cs.ConfigurationSpace(seed=seed)
    for name, d in space.distributions.items():
        if isinstance(d, CategoricalDistribution):
            theirs.add(cs.Categorical(name, d.choices))
        else:
            kind = cs.Integer if isinstance(d, IntDistribution) else cs.Float
            theirs.add(kind(name, (d.low, d.high), log=d.log))
    for name, (parent, value) in space.conditions.items():
        theirs.add(cs.EqualsCondition(theirs[name], theirs[parent], value))

    def target(config, seed=0):
        return observe(on_grid(space, dict(config)))

    with tempfile.TemporaryDirectory() as folder:
        # One evaluation per configuration, as in the paper; reruns would use up the 50 trials.
        scenario = Scenario(
            theirs, deterministic=True, n_trials=n_trials, seed=seed, output_directory=Path(folder)
        )
        HyperparameterOptimizationFacade(scenario, target, logging_level=40).optimize()


def run_hebo(space, observe, seed, n_trials, batch=1):
    import numpy as np
    import torch
    from hebo.design_space.design_space import DesignSpace
    from hebo.optimizers.hebo import HEBO
    from pymoo.core.mixed import MixedVariableDuplicateElimination

    MixedVariableDuplicateElimination._do = mark_duplicates
    np.random.seed(seed)  # noqa: NPY002 (HEBO draws from the global generators)
    torch.manual_seed(seed)
    specification = []
    for name, d in space.distributions.items():
        if isinstance(d, CategoricalDistribution):
            specification.append({"name": name, "type": "cat", "categories": list(d.choices)})
        else:
            kinds = ("int", "pow_int") if isinstance(d, IntDistribution) else ("num", "pow")
            specification.append({"name": name, "type": kinds[d.log], "lb": d.low, "ub": d.high})
    optimiser = HEBO(DesignSpace().parse(specification), scramble_seed=seed)
    for done in range(0, n_trials, batch):
        rows = optimiser.suggest(n_suggestions=min(batch, n_trials - done))
        values = [[observe(on_grid(space, row))] for row in rows.to_dict("records")]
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


def on_grid(space, proposal):
    """Keep the active parameters, as plain values inside their ranges and on their steps."""
    params = {}
    for name, d in space.distributions.items():
        if not space.active(name, params):
            continue
        if isinstance(d, CategoricalDistribution):
            params[name] = next(c for c in d.choices if str(c) == str(proposal[name]))
            continue
        value = float(proposal[name])
        if d.step:
            value = d.low + round((value - d.low) / d.step) * d.step
        params[name] = min(max(value, d.low), d.high)
    return params


PEERS = {"SMAC3": run_smac, "HEBO": run_hebo}
