"""The rules of fitting that differ between stored formats. A study keeps those it began with."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Rules:
    """The defaults are the rules of new studies."""

    # Since format 2.
    seeds_every_part: bool = True  # Seed all parts, not only parameters named `random_state`.
    uses_own_fit: bool = True  # Call a Pipeline's `fit`, instead of fitting step by step.
    keeps_queries_in_order: bool = True  # Keep a ranker's rows sorted by query.
    looks_into_wrappers: bool = True  # Find boosters that stop early inside wrappers.
    reads_every_switch: bool = True  # Read all parameters that turn early stopping on or off.
    caps_stopping_rows: bool = True  # Limit the stopping rows of large tables.
    weighs_stopping_classes: bool = True  # Apply LightGBM's `class_weight` to the stopping rows.
    trains_again_to_cut_back: bool = True  # Retrain a booster that cannot drop its last rounds.
    follows_scorer: bool = True  # Stop early by a native metric that resembles the scorer.
    keeps_containers: bool = True  # Pass y and the weights as given, not as arrays.
    sorts_classes: bool = True  # Show scorers a model's classes in sorted order.
    # Since format 3.
    weighs_own_score: bool = True  # Replace CatBoost's `score` by scikit-learn's, to use weights.
    follows_exactly: bool = True  # Stop by a native metric that equals the scorer, or the scorer.
    keeps_best_when_cut_off: bool = True  # Keep LightGBM's best round instead of its last.


LATEST = Rules()
_SECOND = replace(
    LATEST, weighs_own_score=False, follows_exactly=False, keeps_best_when_cut_off=False
)
_FIRST = Rules(**dict.fromkeys(vars(LATEST), False))


def rules_of(format: int) -> Rules:
    return {1: _FIRST, 2: _SECOND}.get(format, LATEST)
