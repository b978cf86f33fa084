"""The stages of one `fit`: trials, confirmation and the model, within a time budget or without."""

import contextlib
import time
from dataclasses import replace
from functools import partial
from typing import Any

from joblib import effective_n_jobs
from optuna import Study
from optuna.samplers import BaseSampler
from optuna.trial import Trial

from optuna_reshuffle._resampling.plan import Subsample
from optuna_reshuffle._result.ensemble import build_ensemble
from optuna_reshuffle._result.results import Ensemble, Selection
from optuna_reshuffle._result.timely import ensemble_cost, timely_refit
from optuna_reshuffle._result.winner import refit, select_winner
from optuna_reshuffle._run.budget import Outlook, Pace, Step, n_overdue, scheduled, shares_of, timed
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.thrifty import ThriftySampler
from optuna_reshuffle._run.trial import run_trial
from optuna_reshuffle._study.history import History
from optuna_reshuffle._tuning.gpei import GPEISampler
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.deadline import OutOfTime, stragglers

_TOLERANCE = 1.1  # times the budget, beyond which users are told
_GRACE_SECONDS = 0.2  # for an interrupted fit to end, before users are told that it runs on


class Stages:
    """`search` supplies the settings, and is not kept, since workers get a copy of this."""

    def __init__(self, search: Any, problem: Problem, start: float) -> None:
        self.problem, self.pace = problem, None
        self._n_trials, self._n_jobs = search.n_trials, search.n_jobs
        self._confirm_fits, self._baseline = search.confirm_fits, search.baseline
        self._exhaustive = search.exhaustive
        self._top_k, self._size = search.top_k, search.ensemble_size
        self._requested, plan = search.subsample is not None, problem.plan
        growing = search.time_budget is not None and not search.exhaustive
        self._shares, self._seed = shares_of(search.subsample, plan, timed=growing), search.seed
        if search.exhaustive and search.subsample == "auto":
            raise ValueError(
                "The points of param_grid must all get the same number of rows. Give subsample as "
                "a number, or pass the grid as space."
            )
        # A grid is tried in full, however many of its first points fail.
        raises = True if search.error_score == "raise" else False if search.exhaustive else None
        self._run = partial(run_trial, train_scores=search.return_train_score, raises=raises)
        self._older = {thread.ident for thread in stragglers()}
        if search.time_budget is not None:
            self.pace = Pace(
                start,
                float(search.time_budget),
                self._shares,
                dict(problem.space.cheap),
                search.n_trials,
                plan.folds_per_trial,
                all_rows=plan.rows.n / plan.fold_sizes[0],
                confirm_fits=search.confirm_fits if plan.traits.varies or search.baseline else 0,
                n_refits=search.top_k if search.refit else 0,
                ensemble=ensemble_cost(problem, self._size) if self._size else None,
                workers=effective_n_jobs(search.n_jobs),
            )

    @property
    def shares(self) -> list[float]:
        """The shares of a fold's rows that this search's trials may train on."""
        return self._shares

    @property
    def subsamples(self) -> bool:
        return min(self._shares) < 1

    def sampler(self, seed: int) -> BaseSampler:
        return ThriftySampler(self.pace, seed) if self.pace else GPEISampler(seed=seed)

    def check(self, study: Study) -> None:
        """A study goes on in its stored format, and the first has no subsamples."""
        if self.subsamples and self.problem.of_study(study).format == 1:
            if self._requested:
                raise ValueError(
                    f"Study {study.study_name!r} was begun by release 0.1.0, which cannot replay "
                    "subsamples. Use a new study_name, or leave subsample out."
                )
            self._shares = [1.0]
            self.pace = self.pace and replace(self.pace, shares=self._shares)

    def trial(self, trial: Any) -> Any:
        if not isinstance(trial, Trial) or not (self.pace or self.subsamples):
            return self._run(self.problem, trial)
        step = Step(scheduled(self._shares, trial.number, self._n_trials))
        sampler = trial.study.sampler
        if self.pace:
            step = self.pace.step(history := History.read(trial.study, "ReshufflingSearchCV"))
            # Until a trial has finished in time, a user's sampler gets only the first guess.
            if n_overdue(history) and not timed(history) and not self._exhaustive:
                trial.study.sampler = self.sampler(self._seed)
        plan = self.problem.plan
        subsample = Subsample.of(plan, step.share, trial.number) if self.subsamples else None
        try:
            return self._run(self.problem, trial, subsample, step.limits)
        finally:
            trial.study.sampler = sampler

    def select(self, study: Study) -> Selection:
        choose = partial(
            select_winner,
            self.problem,
            study,
            n_jobs=self._n_jobs,
            store=True,
            for_averaging=self._top_k > 1,
        )
        if not (outlook := self._outlook(study)):
            return choose(self._confirm_fits, baseline=self._baseline)
        deadline = outlook.pace.end - outlook.for_model
        with contextlib.suppress(OutOfTime):
            if fits := outlook.confirm_fits(deadline - time.time()):
                return choose(fits, baseline=self._baseline, deadline=deadline)
        if self._baseline:
            warn("time_budget left no time to compare the winner with the untuned estimator.")
        return choose(0)

    def ensemble(self, study: Study) -> Ensemble:
        among = None
        if outlook := self._outlook(study):
            among = outlook.members(self.problem.cache.holds)
        return build_ensemble(self.problem, study, self._size, self._n_jobs, among, last_use=True)

    def refit(self, study: Study, selection: Selection) -> tuple[Any, Selection]:
        """Return the model, and the selection with the boosting rounds that were fitted."""
        if outlook := self._outlook(study):
            return timely_refit(
                self.problem.of_study(study), outlook, study, selection, self._top_k
            )
        return refit(self.problem, selection, self._top_k), selection

    def account(self) -> None:
        """Say where the budget was not kept."""
        if not self.pace:
            return
        if (spent := time.time() - self.pace.start) > _TOLERANCE * self.pace.seconds:
            warn(
                f"The search took {spent:.3g} s, more than time_budget={self.pace.seconds:g}: "
                "there was no result sooner. Allow more time, or offer cheaper configurations."
            )
        running = [thread for thread in stragglers() if thread.ident not in self._older]
        for thread in running[:1]:
            thread.join(min(_GRACE_SECONDS, 0.01 * self.pace.seconds))
        if any(thread.is_alive() for thread in running):
            warn(
                "A fit that ran out of time cannot be interrupted, and runs on in the background "
                "until it returns. With trial_timeout, trials run in a process that ends with fit."
            )

    def _outlook(self, study: Study) -> Outlook | None:
        if self.pace and timed(history := History.read(study, "ReshufflingSearchCV")):
            return Outlook(self.pace, history)
        return None
