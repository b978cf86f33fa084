"""The rules of fitting that differ between stored formats. A study keeps those it began with."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Rules:
    """The defaults are the rules of new studies."""

    # Since format 2.
    seeds_every_part: bool = True  # not only parameters named `random_state`
    uses_own_fit: bool = True  # of a Pipeline, instead of fitting its steps one by one
    keeps_queries_in_order: bool = True  # for rankers
    looks_into_wrappers: bool = True  # for boosters that stop early
    reads_every_switch: bool = True  # that turns early stopping on or off
    caps_stopping_rows: bool = True  # on large tables
    weighs_stopping_classes: bool = True  # by LightGBM's `class_weight`
    trains_again_to_cut_back: bool = True  # a booster that cannot drop its last rounds
    follows_scorer: bool = True  # in early stopping, by a native metric that resembles it
    keeps_containers: bool = True  # of y and the weights, instead of making arrays of them
    sorts_classes: bool = True  # for scorers, where a model has them in another order
    # Since format 3.
    weighs_own_score: bool = True  # of CatBoost, by scikit-learn's equal of it
    follows_exactly: bool = True  # by a native metric that equals the scorer, or by the scorer
    keeps_best_when_cut_off: bool = True  # LightGBM's best round instead of its last


LATEST = Rules()
_SECOND = replace(
    LATEST, weighs_own_score=False, follows_exactly=False, keeps_best_when_cut_off=False
)
_FIRST = Rules(**dict.fromkeys(vars(LATEST), False))


def rules_of(format: int) -> Rules:
    return {1: _FIRST, 2: _SECOND}.get(format, LATEST)
