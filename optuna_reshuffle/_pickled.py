"""The private classes that users' pickles hold.

Pickles name them by this module, so that their own modules are free to move.
"""

from optuna_reshuffle._auto.sampler import FamilySampler
from optuna_reshuffle._averaging.direct import TablePipeline
from optuna_reshuffle._families.added import Crosses, MeanTargets, Pairs
from optuna_reshuffle._families.amounts import TargetScale
from optuna_reshuffle._families.kernel import KernelClassifier, KernelRegressor
from optuna_reshuffle._families.network import NetworkClassifier, NetworkRegressor
from optuna_reshuffle._families.steps import Filled, Pieces, Scaled
from optuna_reshuffle._fitting.weighted import WeightedPipeline
from optuna_reshuffle._run.grid import InOrder
from optuna_reshuffle._run.thrifty import ThriftySampler

_SAMPLERS = FamilySampler, InOrder, ThriftySampler
_STEPS = Crosses, Filled, MeanTargets, Pairs, Pieces, Scaled, TargetScale
_MODELS = KernelClassifier, KernelRegressor, NetworkClassifier, NetworkRegressor
for _class in *_SAMPLERS, *_STEPS, *_MODELS, TablePipeline, WeightedPipeline:
    _class.__module__ = __name__
