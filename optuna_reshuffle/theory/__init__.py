"""When reshuffling helps: the results of Nagler et al. (2024), and a diagnosis of a study."""

from optuna_reshuffle.theory._diagnosis import Diagnosis, diagnose
from optuna_reshuffle.theory._regret import (
    RegretBound,
    random_trials_needed,
    regret_bound,
    simulate_regret,
)
from optuna_reshuffle.theory._variance import (
    VarianceFactors,
    measure_variance_factors,
    variance_factors,
)

__all__ = [
    "Diagnosis",
    "RegretBound",
    "VarianceFactors",
    "diagnose",
    "measure_variance_factors",
    "random_trials_needed",
    "regret_bound",
    "simulate_regret",
    "variance_factors",
]

for _name in __all__:  # pickles name the public path
    globals()[_name].__module__ = __name__
