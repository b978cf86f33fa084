"""The private classes that users' pickles hold.

Pickles name them by this module, so that their own modules are free to move.
"""

from optuna_reshuffle._auto.sampler import FamilySampler
from optuna_reshuffle._families.encoder import PartedTargetEncoder
from optuna_reshuffle._fitting.weighted import WeightedPipeline
from optuna_reshuffle._run.grid import InOrder
from optuna_reshuffle._run.thrifty import ThriftySampler

for _class in FamilySampler, InOrder, PartedTargetEncoder, ThriftySampler, WeightedPipeline:
    _class.__module__ = __name__
