"""Fit a model whose booster stops early, on rows that it is not trained on."""

from collections.abc import Mapping
from typing import Any

from optuna_reshuffle._fitting.boosters import stopping_booster
from optuna_reshuffle._fitting.boosters.base import Booster
from optuna_reshuffle._fitting.boosters.cutoff import Cutoff
from optuna_reshuffle._fitting.boosters.metrics import native_metric
from optuna_reshuffle._fitting.delivery import Delivery
from optuna_reshuffle._fitting.models import fresh, last_step, library
from optuna_reshuffle._fitting.wrappers import arriving, innermost, out_of_reach, standing_in

Part = tuple[Any, Any, dict[str, Any]]  # X, y and metadata of some rows


def find_booster(model: Any, metadata: Mapping[str, Any], first_format: bool) -> Booster | None:
    """Return the adapter of the model's final booster, if that needs rows to stop on."""
    step = last_step(model) if first_format else innermost(model)
    if library(step) is None:
        return None
    given = Delivery(model, metadata, first_format).routed[-1][0]
    return stopping_booster(step, _unprefixed(given), first_format)


def check_reach(model: Any, metadata: Mapping[str, Any], *, spare: str | None = None) -> None:
    """Refuse a booster that is set to stop where we cannot give it rows, unless from `spare`."""
    for step, holder in out_of_reach(model):
        given = {k: v for k, v in _unprefixed(metadata).items() if k.startswith("eval_")}
        booster = stopping_booster(step, given, first_format=False)
        if booster and not booster.own_share() and library(step) != spare:
            name, outer = type(step).__name__, type(holder).__name__
            raise ValueError(
                f"{name} cannot stop early inside {outer}, which fits it on rows or targets of "
                "its own choosing. Turn early stopping off and tune the number of rounds, or tune "
                f"the {name} alone and put the refitted model into {outer} afterwards."
            )


def fit_stopping(
    model: Any, train: Part, stop: Part, scorer: str | None, first_format: bool, cutoff: Cutoff
) -> tuple[Any, int]:
    """Return the fitted model and its best number of rounds. Stop by `scorer` if possible."""
    (X, y, metadata), (X_stop, y_stop, metadata_stop) = train, stop
    delivery = Delivery(model, metadata, first_format)
    # A wrapper changes the target or the labels, so the booster's metric is not the scorer's.
    scorer = scorer if innermost(model) is last_step(model) else None
    # A Pipeline would hand an eval_set to the booster without preprocessing it.
    with standing_in(model) as (shell, seen):
        delivery.fit(shell, X, y, stopping=True)
        X_stop, y_stop = arriving(shell, X_stop, y_stop)
        keys = {id(value): key for key, value in metadata.items()}
        watched = {
            name: metadata_stop[key]
            for name, value in seen.arguments_.items()
            if (key := keys.get(id(value), name)) in metadata_stop
        }
        unfitted = seen.booster

        def attempt(metric: str | None) -> Booster:
            booster = stopping_booster(fresh(unfitted), dict(seen.arguments_), first_format)
            if booster is None:
                raise ValueError(f"{type(model).__name__}.fit gives its booster an eval_set.")
            arguments, booster.cutoff = watched, cutoff
            if metric and scorer and booster.can_follow():
                arguments = booster.follow(metric, scorer, y_stop, watched)
            booster.fit(seen.X_, seen.y_, X_stop, y_stop, arguments)
            return booster

        booster = attempt(native_metric(scorer, unfitted, seen.y_, y_stop))
        if booster.following and len(set(booster.curve())) == 1 and not cutoff.reached:
            # With small steps or a rare class, no label changes for many rounds. The loss does.
            booster = attempt(None)
        rounds, seen.booster = booster.best_rounds(), booster.model
        if not booster.can_cut_back() and not first_format:
            booster = type(booster)(fresh(unfitted), dict(seen.arguments_), first_format)
            booster.fix_rounds(rounds)
            seen.booster = booster.model.fit(seen.X_, seen.y_, **booster.arguments)
    return seen.booster if shell is seen else model, rounds


def fix_rounds(booster: Booster, rounds: int, metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Make the booster train for `rounds`, and return the metadata without what would stop it."""
    before = dict(booster.arguments)
    booster.fix_rounds(rounds)
    changed = {k: v for k, v in booster.arguments.items() if v is not before.get(k)}
    return {key: changed.get(key.rpartition("__")[2], value) for key, value in metadata.items()}


def _unprefixed(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {key.rpartition("__")[2]: value for key, value in arguments.items()}
