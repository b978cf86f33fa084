"""Search spaces, in the forms that scikit-learn, Optuna and the other optimisers need."""

import math
from dataclasses import dataclass, field

from optuna.distributions import CategoricalDistribution, IntDistribution
from sklearn.model_selection import ParameterSampler


class Draw:
    """An Optuna distribution with the `rvs` method that scikit-learn samples from."""

    def __init__(self, distribution):
        self.distribution = distribution

    def rvs(self, random_state):
        d = self.distribution
        if isinstance(d, CategoricalDistribution):
            return d.choices[random_state.randint(len(d.choices))]
        pad = 0.5 if isinstance(d, IntDistribution) else 0
        low, high, u = d.low - pad, d.high + pad, random_state.uniform()
        value = low * math.pow(high / low, u) if d.log else low + u * (high - low)
        return round(value) if pad else value


@dataclass
class Space:
    distributions: dict
    conditions: dict = field(default_factory=dict)  # name -> (parent, the value that enables it)
    declared: dict | list | None = None  # what `of` was given

    @classmethod
    def of(cls, declared):
        """Take a dict of distributions, or a list of them that each name their one "family"."""
        if isinstance(declared, dict):
            return cls(declared, {}, declared)
        families = {branch["family"].choices[0]: branch for branch in declared}
        distributions, conditions = {"family": CategoricalDistribution(list(families))}, {}
        for family, branch in families.items():
            own = {name: d for name, d in branch.items() if name != "family"}
            distributions |= own
            conditions |= dict.fromkeys(own, ("family", family))
        return cls(distributions, conditions, declared)

    def active(self, name, params):
        if name not in self.conditions:
            return True
        parent, value = self.conditions[name]
        return params.get(parent) == value

    def suggest(self, trial):
        params = {}
        for name, d in self.distributions.items():
            if not self.active(name, params):
                continue
            if isinstance(d, CategoricalDistribution):
                params[name] = trial.suggest_categorical(name, d.choices)
            else:
                draw = trial.suggest_int if isinstance(d, IntDistribution) else trial.suggest_float
                params[name] = draw(name, d.low, d.high, log=d.log)
        return params

    def sample(self, count, seed):
        """Return the configurations that `RandomizedSearchCV` would try."""
        branches = self.declared if isinstance(self.declared, list) else [self.declared]
        draws = [{name: Draw(d) for name, d in branch.items()} for branch in branches]
        return list(ParameterSampler(draws, count, random_state=seed))
