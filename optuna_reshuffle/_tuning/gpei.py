"""Bayesian optimisation for noisy scores."""

import operator
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from optuna_reshuffle._gp.acquisition import ACQUISITIONS
from optuna_reshuffle._gp.fit import HOPEFUL
from optuna_reshuffle._gp.kernels import KERNELS
from optuna_reshuffle._gp.model import one_blas_thread
from optuna_reshuffle._space.space import untried_branches
from optuna_reshuffle._study.formats import Versioned
from optuna_reshuffle._study.history import Entry, History, signs
from optuna_reshuffle._study.surrogate import MOST_MODELLED, Surrogate
from optuna_reshuffle._tuning.halton import HaltonSampler
from optuna_reshuffle._tuning.proposal import propose
from optuna_reshuffle._tuning.tradeoffs import MOST_OBJECTIVES, Tradeoffs
from optuna_reshuffle._utils.checks import check_choice, check_integer, warn
from optuna_reshuffle._utils.seeds import Stream, derive, root_seed

_RECENT = 6  # Look for a changing range in only this many trials, so that old edits do not count.
# Gains below this many standard deviations of noise are not sought, or the search would spend its
# budget on the first decent region.
_RESOLUTION = 1.0


class _Snapshot:
    """A study's trials at one moment, with what each step of a proposal needs of them."""

    def __init__(self, history: History) -> None:
        self.history, self.finished = history, history.informative()
        self.space, self.constrained = self.finished.space, self.finished.constrained

    @cached_property
    def untried(self) -> list[tuple[str, Any]]:
        return untried_branches([entry.trial for entry in self.history])


class GPEISampler(Versioned, BaseSampler):
    """Gaussian-process search that expects noise.

    It learns the noise, helped by what `ReshufflingObjective` measures, and seeks improvement
    over the best posterior mean instead of the luckiest score. It models conditional parameters
    and keeps away from running, failed and pruned trials. It takes up to four objectives, and
    constraints from `trial.set_constraint`; all may be noisy.

    Args:
        seed: With the trial number and the history, this fixes each proposal. None draws one.
        n_startup_trials: How many Halton points come before the model is used.
        kernel: `"matern52"`, `"rbf"` or `"exponential"`.
        acquisition: Expected improvement `"ei"`, probability of improvement `"pi"`, or the
            confidence bound `"ucb"`, two standard deviations on the hopeful side. Several
            objectives and constraints need `"ei"`.
        constraints_func: For Optuna 4, which lacks `trial.set_constraint`: a function from a
            finished trial to a list of values, none of which is above zero if it is feasible.
        kernel_draws: Average the acquisition over this many posterior draws of the kernel's
            parameters, instead of using the likeliest ones. It is slower, and needs one objective
            and no constraints.

    Example:
        >>> study = optuna.create_study(direction="maximize", sampler=GPEISampler(seed=0))
    """

    # These defaults serve pickles that lack the attributes.
    _recorder: BaseSampler | None = None
    _kernel_draws = 0
    _snapshot: _Snapshot | None = None  # This cache saves time and changes no proposal.

    def __init__(
        self,
        *,
        seed: int | None = None,
        n_startup_trials: int = 10,
        kernel: str = "matern52",
        acquisition: str = "ei",
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
        kernel_draws: int = 0,
    ) -> None:
        check_choice("kernel", kernel, KERNELS)
        check_choice("acquisition", acquisition, ACQUISITIONS)
        self._seed = root_seed(seed)
        self._n_startup_trials = check_integer("n_startup_trials", n_startup_trials, 0)
        self._kernel, self._acquisition = kernel, acquisition
        self._kernel_draws = check_integer("kernel_draws", kernel_draws, 0)
        self._halton = HaltonSampler(seed=self._seed)
        if constraints_func is not None:
            if not callable(constraints_func):
                raise TypeError(f"constraints_func must be a function, got {constraints_func!r}.")
            # Only Optuna's own samplers can store the values where `study.best_trial` looks.
            self._recorder = TPESampler(constraints_func=partial(_as_floats, constraints_func))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_snapshot": None}

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        self._snapshot = snapshot = _take_snapshot(study, self._snapshot)
        self._check(study, snapshot.constrained)
        _check_ranges(snapshot.finished[-_RECENT:])
        ready = self._ready(snapshot.finished) and not snapshot.untried
        return dict(snapshot.space) if ready else {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        # Optuna before 4.6 infers the space in `ask`, so trials may have ended since.
        snapshot = _take_snapshot(study, self._snapshot)
        history, finished = snapshot.history, snapshot.finished
        if not self._ready(finished):
            return self._halton.sample_relative(study, trial, search_space)
        rng = np.random.default_rng(derive(self._seed, Stream.PROPOSAL, trial.number))
        running = _running(history, trial.number)
        # An earlier running trial without parameters is probably being proposed at this moment.
        racing = any(other.number < trial.number and not other.params for other in running)
        with one_blas_thread():
            if len(study.directions) > 1 or snapshot.constrained:
                pending = [other.params for other in running if other.params]
                options = {"space": search_space, "kernel": self._kernel, "prior": HOPEFUL}
                models = Tradeoffs(finished, signs(study), pending, **options)
                return models.encoding.params(models.propose(rng, racing=racing)[0])
            surrogate = Surrogate(
                finished,
                space=search_space,
                kernel=self._kernel,
                prior=HOPEFUL,
                most=MOST_MODELLED,
                lazy=True,
            )
            taken = surrogate.encoding.points([other.params for other in running if other.params])
            point, _ = propose(
                surrogate,
                ACQUISITIONS[self._acquisition],
                rng,
                taken,
                racing=racing,
                resolution=0 if self._acquisition == "ucb" else _RESOLUTION,
                draws=self._kernel_draws,
            )
        return surrogate.encoding.params(point)

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        if (snapshot := self._snapshot) and self._ready(snapshot.finished):
            for name, choice in snapshot.untried:  # The model cannot rate an untried branch.
                if name == param_name:
                    return choice
        return self._halton.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        if self._recorder is not None:
            self._recorder.after_trial(study, trial, state, values)

    def _check(self, study: Study, constrained: bool) -> None:
        if (count := len(study.directions)) > MOST_OBJECTIVES:
            raise ValueError(
                f"GPEISampler supports up to {MOST_OBJECTIVES} objectives, but the study has "
                f"{count}. Make some of them constraints, or use HaltonSampler."
            )
        if self._acquisition != "ei" and (count > 1 or constrained):
            raise ValueError(
                'Several objectives and constraints need acquisition="ei", got '
                f"{self._acquisition!r}."
            )
        if self._kernel_draws and (count > 1 or constrained):
            raise ValueError(
                f"Several objectives and constraints need kernel_draws=0, got {self._kernel_draws}."
            )

    def _ready(self, finished: History) -> bool:
        enough = len(finished) >= max(self._n_startup_trials, 2)
        return enough and any(entry.complete for entry in finished)


def _as_floats(function: Callable[[FrozenTrial], Any], trial: FrozenTrial) -> list[float]:
    values = function(trial)
    if np.ndim(values) != 1:
        raise TypeError(f"constraints_func must return a list of numbers, got {values!r}.")
    return [float(value) for value in values]


def _check_ranges(recent: Sequence[Entry]) -> None:
    """Warn if a range changed twice in these trials. A single change is taken for an edit."""
    if len(recent) < 2 or recent[-1].trial.distributions == recent[-2].trial.distributions:
        return
    latest: dict[str, BaseDistribution] = {}
    changed = set()
    for entry in recent:
        for name, distribution in entry.trial.distributions.items():
            if latest.setdefault(name, distribution) != distribution:
                if name in changed:
                    warn(
                        f"The range of {name!r} differs from trial to trial, but GPEISampler "
                        "models only the latest. Use one name for each range, or suggest a share "
                        "in [0, 1] and scale it."
                    )
                    return
                latest[name] = distribution
                changed.add(name)


def _running(history: History, current: int) -> History:
    """Return the other running trials, except those so old that their worker must have died."""
    open_ = [e for e in history if not e.complete and e.number != current]
    running = History((e for e in open_ if e.trial.state is TrialState.RUNNING), history.sign)
    return running.where(lambda e: current - e.number <= 10 + 4 * len(running))


def _take_snapshot(study: Study, last: _Snapshot | None) -> _Snapshot:
    """Reuse what `last` has parsed. Storages return the same object for an unchanged trial."""
    sign, trials = signs(study)[0], study.get_trials(deepcopy=False)
    entries: list[Entry] = last.history if last and last.history.sign == sign else []
    unchanged = all(map(operator.is_, trials, [entry.trial for entry in entries]))
    if last and unchanged and len(trials) == len(entries):
        return last
    done = {id(entry.trial): entry for entry in entries if entry.complete or entry.pruned}
    return _Snapshot(History([done.get(id(trial)) or Entry(trial, sign) for trial in trials], sign))
