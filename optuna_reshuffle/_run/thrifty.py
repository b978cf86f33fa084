"""The default sampler under a time budget."""

import time
from typing import Any

import numpy as np
from numpy.random import Generator
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from optuna_reshuffle._gp.acquisition import log_expected_improvement
from optuna_reshuffle._gp.kernels import Array, squared_distances
from optuna_reshuffle._gp.model import one_blas_thread
from optuna_reshuffle._run.budget import ENOUGH_ROUNDS, Budget, Forecast
from optuna_reshuffle._run.costs import cheap_guess
from optuna_reshuffle._space.encoding import Conditions
from optuna_reshuffle._space.space import untried_branches
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._study.levelling import largest, levelled, share_of
from optuna_reshuffle._study.surrogate import Surrogate
from optuna_reshuffle._tuning.halton import HaltonSampler
from optuna_reshuffle._tuning.proposal import draw_near
from optuna_reshuffle._utils.seeds import Stream, derive

# So many candidates are drawn anywhere, and as many near the best points. More would follow the
# model to its extremes, which few trials cannot justify, and make an ensemble's members alike.
_CANDIDATES = 25
_CENTRES = 3  # Candidates are drawn around this many best points.
_STEP = 0.2  # They typically lie this share of each range away.
_EXPLORING = 5  # So many trials spread out before scores guide the search.
_RELEVANT = 4  # Trials with this many times fewer rows are ignored, as they favour small models.
# The surrogate learns from this many trials, so that it leaves the time to the fits.
_MOST_MODELLED = 150
_SAME = 1e-6  # Points that are closer than this are the same.
# A trial must fit its time even if it costs this many standard deviations more than expected.
_CAUTION = 2.0
# Exploring fades out by this share of the budget, since no later trial could use it.
_SETTLING = 0.6


class ThriftySampler(BaseSampler):
    """Start with a cheap configuration, then propose what promises most within the allowance."""

    def __init__(self, budget: Budget, seed: int) -> None:
        self._budget: Any = budget
        self._seed, self._halton = seed, HaltonSampler(seed=seed)
        self._cheap = dict(budget.problem.space.cheap)

    def __getstate__(self) -> dict[str, Any]:
        """The budget holds the data, and ends with its `fit`. A copy draws Halton points."""
        return vars(self) | {"_budget": None}

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        history = History.of(study)
        ready = self._budget and self._budget.forecast(study) and not self._untried(history)
        return history.informative().space if ready else {}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space or not (forecast := self._budget.forecast(study)):
            return {}
        history = History.of(study)
        rng = np.random.default_rng(derive(self._seed, Stream.PROPOSAL, trial.number))
        with one_blas_thread():
            return self._propose(
                forecast, history.informative(), share_of(history[trial.number]), rng
            )

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """The first trial that has this parameter gets a cheap value."""
        history = History.of(study)
        others = history.where(lambda e: e.number != trial.number and param_name in e.params)
        for name, choice in self._untried(others):
            if name == param_name:
                return choice
        if others:
            return self._halton.sample_independent(study, trial, param_name, param_distribution)
        return cheap_guess(param_name, param_distribution, self._cheap, 0)

    def _untried(self, history: History) -> list[tuple[str, Any]]:
        """A branch's cost is unknown until it is tried, so the cost model would never dare it."""
        return [] if self._cheap else untried_branches([entry.trial for entry in history])

    def _propose(
        self, forecast: Forecast, finished: History, share: float, rng: Generator
    ) -> dict[str, Any]:
        # How long a trial takes is the cost model's business, and says nothing of its score.
        scored = finished.where(lambda entry: not records.out_of_time(entry.trial))
        scored = largest(levelled(scored), _RELEVANT)
        surrogate = Surrogate(scored, space=finished.space, most=_MOST_MODELLED, lazy=True)
        encoding, posterior = surrogate.encoding, surrogate.posterior
        everything = encoding.points([entry.params for entry in finished[-_MOST_MODELLED:]])
        order = np.argsort(-posterior.fitted, kind="stable")
        tried = np.clip(surrogate.points[order], 0, 1)
        tried = tried[~np.isnan(tried).all(axis=1)]
        if not len(tried):
            tried = np.full((1, len(encoding.names)), 0.5)
        points = _candidates(tried[:_CENTRES], encoding.categorical, bool(self._cheap), rng)
        points = Conditions(everything, encoding.categorical).apply(encoding.snap(points))
        x, seconds = encoding.features(points), forecast.costs.seconds(points, share)
        distance = np.sqrt(squared_distances(x, encoding.features(everything)).min(axis=1))
        mean, std = posterior.predict(x)
        spent = (time.monotonic() - self._budget.start) / (
            time.monotonic() + max(forecast.left, 0) - self._budget.start
        )
        early = max(1 - spent / _SETTLING, 0)
        if share > forecast.share and len(finished) >= _EXPLORING:
            # New rows go to the best so far, which also shows what rows are worth.
            merit = mean + 10 * (distance < _SAME)
        elif len(finished) < _EXPLORING and early:
            # The centre, and then points around it that are unlike those tried.
            off_centre = np.sqrt(np.nansum((points - 0.5) ** 2, axis=1))
            # In many dimensions, a few trials do best near the middle of a ready-made space.
            pull = 1.01 if self._cheap and len(encoding.names) > _EXPLORING else 0.3
            merit = np.where(distance < _SAME, -10, distance - pull * off_centre)
            merit[(off_centre < 0.1) & (distance > 0.1)] += 10
        else:
            merit = log_expected_improvement(
                mean, std * (0.5 + 0.5 * early), float(posterior.fitted.max())
            )
            merit -= early / 2 * np.log(seconds + forecast.overhead) + 10 * (distance < _SAME)
        _, allowance, limits = forecast.step
        affordable = seconds * ENOUGH_ROUNDS <= allowance
        if not forecast.can_cut_off:
            most = min(limits.seconds * self._budget.n_folds, limits.deadline - time.monotonic())
            safe = forecast.costs.seconds(points, share, _CAUTION) <= most
            affordable = safe & (seconds <= allowance)
        best = np.where(affordable, merit, -np.inf) if affordable.any() else -seconds
        return encoding.params(points[best.argmax()])


def _candidates(centres: Array, categorical: Any, central: bool, rng: Generator) -> Array:
    """Return the centres, the middle of the space, points anywhere, and points near the centres."""
    anywhere = rng.random((_CANDIDATES, d := centres.shape[1]))
    if central:  # a ready-made range is wide around the values that usually do best
        anywhere = np.where(categorical, anywhere, rng.beta(2, 2, anywhere.shape))
    near = draw_near(centres, categorical, rng, _CANDIDATES, (_STEP, _STEP))
    return np.vstack([np.where(np.isnan(centres), 0.5, centres), np.full(d, 0.5), anywhere, near])
