"""Fit a model whose booster stops early, on rows that it is not trained on."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from optuna_reshuffle._fitting.boosters import adapter
from optuna_reshuffle._fitting.boosters.base import Arguments, Booster, Ends
from optuna_reshuffle._fitting.boosters.metrics import moves_in_steps, native_metric
from optuna_reshuffle._fitting.data import Part
from optuna_reshuffle._fitting.delivery import Delivery
from optuna_reshuffle._fitting.models import fresh, last_step, library
from optuna_reshuffle._fitting.rules import LATEST, Rules
from optuna_reshuffle._fitting.steps import Cutoff, Progress
from optuna_reshuffle._fitting.task import OutOfTime
from optuna_reshuffle._fitting.wrappers import (
    StandIn,
    arriving,
    innermost,
    out_of_reach,
    put,
    standing_in,
)

Stopped = tuple[Any, int]  # a fitted model and its best number of rounds

_SPACING = 8  # The scorer is slow, so the rounds between its calls grow to 1/8 of those done.
_GROWTH = 3  # If the score still gains, the booster is trained again for this many times as long.


class Criterion(NamedTuple):
    """The search's scorer, as early stopping needs to know it."""

    name: str  # As `scorer_name` gives it.
    weights: Any  # What the scorer gives to the stopping rows, or None.
    score: Callable[[Any, Any], float | None] | None  # Scores a model on the stopping X.
    only_predicts: bool  # Whether the bare booster and preprocessed rows can stand for a Pipeline.
    overrules: bool  # Whether it wins over a metric that the user has set on the booster.


def find_booster(
    model: Any, metadata: Mapping[str, Any], rules: Rules, *, stopped: bool = False
) -> Booster | None:
    """Return the adapter of the model's final booster, if that needs rows to stop on.

    `stopped` says that it did in the trials, although stopping may have been switched off since.
    """
    step = innermost(model) if rules.looks_into_wrappers else last_step(model)
    if library(step) is None:
        return None
    booster = adapter(step, unprefixed(Delivery(model, metadata, rules).routed[-1][0]), rules)
    return booster if booster and (stopped or booster.stops_early()) else None


def check_reach(model: Any, metadata: Mapping[str, Any], *, spare: str | None = None) -> None:
    """Refuse a booster that is set to stop where we cannot give it rows, unless from `spare`."""
    for step, holder in out_of_reach(model):
        given = {k: v for k, v in unprefixed(metadata).items() if k.startswith("eval_")}
        booster = adapter(step, given, LATEST)
        if booster and booster.stops_early() and not booster.own_share() and library(step) != spare:
            name, outer = type(step).__name__, type(holder).__name__
            raise ValueError(
                f"{name} cannot stop early inside {outer}, which fits it on rows or targets of "
                "its own choosing. Turn early stopping off and tune the number of rounds, or tune "
                f"the {name} alone and put the refitted model into {outer} afterwards."
            )


def fit_fixed(
    model: Any,
    train: Part,
    rules: Rules,
    seconds: float,
    stopped: bool = False,
    progress: Progress | None = None,
) -> Any:
    """Fit without early stopping. A booster raises `OutOfTime` if it takes more than `seconds`.

    `stopped` says that this is the refit of a booster that stopped early in its trials.
    """
    X, y, metadata = train
    delivery, cutoff = Delivery(model, metadata, rules), Cutoff(hard=seconds)
    booster = adapter(innermost(model), unprefixed(delivery.routed[-1][0]), rules)
    if not booster or not (cutoff or progress):
        delivery.fit(model, X, y, stopping=stopped)
        return model
    with standing_in(model, progress) as (shell, stand_in):
        delivery.fit(shell, X, y, stopping=stopped)
        booster = adapter(stand_in.booster, dict(stand_in.arguments_), rules)
        assert booster is not None
        booster.train(stand_in.X_, stand_in.y_, cutoff, progress)
    if cutoff.reached and cutoff.reached < booster.round_limit():
        raise OutOfTime
    return model


def fit_stopping(
    model: Any,
    train: Part,
    stop: Part,
    criterion: Criterion,
    rules: Rules,
    cutoff: Cutoff,
    progress: Progress | None = None,
) -> Stopped:
    """Stop by a native metric that equals the scorer, else by the scorer, else by the loss."""
    (X, y, metadata), (X_given, y_given, metadata_stop) = train, stop
    delivery, wrapped = Delivery(model, metadata, rules), innermost(model) is not last_step(model)
    # A Pipeline would hand an eval_set to the booster without preprocessing it. So we first fit
    # the `shell`, which is the model with a stand-in for the booster, and see what reaches that.
    with standing_in(model, progress) as (shell, stand_in):
        delivery.fit(shell, X, y, stopping=True)
        X_stop, y_stop = arriving(shell, X_given, y_given)
        keys = {id(value): key for key, value in metadata.items()}
        watched = {
            name: metadata_stop[key]
            for name, value in stand_in.arguments_.items()
            if (key := keys.get(id(value), name)) in metadata_stop
        }
        trainer = _Trainer(stand_in, (X_stop, y_stop, watched), rules, cutoff, progress)
        booster, metric, stopped = trainer.new(), None, None
        follows = rules.follows_scorer and (criterion.overrules or not booster.has_own_metric())
        other_weights = (
            rules.follows_exactly and watched.get("sample_weight") is not criterion.weights
        )
        # A wrapper changes the target or the labels, so the booster's metric is not the scorer's.
        if follows and booster.is_plain() and not wrapped and not other_weights:
            metric = native_metric(criterion.name, booster.model, stand_in.y_, y_stop, rules)
        if follows and rules.follows_exactly and booster.can_be_led():
            if metric and moves_in_steps(metric):
                stopped = trainer.by_labels(booster, metric, criterion.name)
            elif not metric and (score := criterion.score):
                if criterion.only_predicts and not wrapped:
                    stopped = trainer.by_scorer(lambda cut: score(cut, X_stop))
                else:
                    stopped = trainer.by_scorer(lambda cut: score(put(shell, cut), X_given))
        stand_in.booster, rounds = stopped or trainer.by_library(booster, metric, criterion.name)
    return stand_in.booster if shell is stand_in else model, rounds


class _Trainer:
    """The ways to find the best round of the booster whose place `stand_in` has taken."""

    def __init__(
        self, stand_in: StandIn, stop: Part, rules: Rules, cutoff: Cutoff, progress: Progress | None
    ) -> None:
        self._stand_in, self._stop, self._rules, self._cutoff = stand_in, stop, rules, cutoff
        self._progress = progress

    def new(self) -> Booster:
        booster = adapter(
            fresh(self._stand_in.booster), dict(self._stand_in.arguments_), self._rules
        )
        if booster is None:
            raise ValueError("The model's own fit gives its booster an eval_set.")
        return booster

    def by_library(self, booster: Booster, metric: str | None, scorer: str) -> Stopped:
        """Let the library stop, on this native metric or else on the booster's own."""
        stand_in, cutoff = self._stand_in, self._cutoff
        self._watch(booster, metric, scorer)
        self._fit(booster)
        if booster.following and len(set(booster.curve())) == 1 and not cutoff.reached:
            return self.by_library(self.new(), None, scorer)  # the loss always moves
        rounds = booster.best_rounds()
        if not booster.can_cut_back() and self._rules.trains_again_to_cut_back:
            booster = self.new()
            booster.fix_rounds(rounds)
            booster.fit(stand_in.X_, stand_in.y_, None)
        return booster.model, rounds

    def by_labels(self, booster: Booster, metric: str, scorer: str) -> Stopped:
        """Stop on a native accuracy or error rate, with our own patience."""
        patience, sign = booster.patience(), -1 if "error" in metric else 1
        booster.fix_rounds(booster.round_limit())
        self._watch(booster, metric, scorer)
        self._fit(
            booster,
            lambda done, value: patience.over(done, sign * value) or self._cutoff.after(done),
        )
        return booster.cut_back(patience.best), patience.best

    def by_scorer(self, score: Callable[[Any], float | None]) -> Stopped | None:
        """Score the model cut back to more and more rounds. Return None if none has a score.

        No library can hand a scorer the model while it trains. So it trains ahead, and where the
        score still gains at its last round, it trains again for longer, to the same first rounds.
        """
        booster = self.new()
        patience, limit = booster.patience(), booster.round_limit()
        done = trained = 0
        while done < limit:
            if done == trained:
                if self._cutoff.after(trained):
                    break
                wanted = _GROWTH * max(trained, patience.warm_up) + patience.rounds
                booster, trained = self._train(trained, min(wanted, limit), limit)
            done = min(done + 1 + done // _SPACING, trained)
            found = score(booster.cut_back(done))
            if patience.over(done, math.nan if found is None else found):
                break
        return (booster.cut_back(patience.best), patience.best) if patience.best else None

    def _train(self, least: int, wanted: int, limit: int) -> tuple[Booster, int]:
        """Return a booster and its rounds: `wanted`, or if time is up, more than `least`."""
        booster, cutoff = self.new(), self._cutoff
        booster.fix_rounds(limit)  # not `wanted`, since CatBoost derives settings from it
        self._fit(
            booster,
            lambda done, _: done >= wanted or (done > least and cutoff.after(done)),
        )
        return booster, cutoff.reached or wanted

    def _fit(self, booster: Booster, ends: Ends | None = None) -> None:
        booster.train(self._stand_in.X_, self._stand_in.y_, self._cutoff, self._progress, ends)

    def _watch(self, booster: Booster, metric: str | None, scorer: str) -> None:
        X_stop, y_stop, watched = self._stop
        if metric:
            watched = booster.follow(metric, scorer, y_stop, watched)
        booster.watch(self._stand_in.y_, X_stop, y_stop, watched)


def fix_rounds(booster: Booster, rounds: int, metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Make the booster train for `rounds`, and return the metadata without what would stop it."""
    before = dict(booster.arguments)
    booster.fix_rounds(rounds)
    changed = {k: v for k, v in booster.arguments.items() if v is not before.get(k)}
    return {key: changed.get(key.rpartition("__")[2], value) for key, value in metadata.items()}


def unprefixed(arguments: Mapping[str, Any]) -> Arguments:
    return {key.rpartition("__")[2]: value for key, value in arguments.items()}
