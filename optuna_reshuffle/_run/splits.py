"""The split of a trial: drawn and recorded while it runs, replayed afterwards."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from optuna.trial import BaseTrial, FrozenTrial, Trial

from optuna_reshuffle._fitting.data import check_rows, fingerprint
from optuna_reshuffle._leaks.planner import Planner
from optuna_reshuffle._resampling.folds import Folds
from optuna_reshuffle._resampling.plan import Plan, Split, Subsample
from optuna_reshuffle._resampling.schemes import Fold
from optuna_reshuffle._study import formats, records, study_records

HOLDOUT = "holdout"  # the default scheme in users' own studies, as in Nagler et al.
# More folds than this are built on access, or leave-one-out would fill the memory.
_LONGEST_LIST = 1000


def trial_splits(
    trial: BaseTrial,
    X: Any,
    y: Any = None,
    *,
    cv: Any = None,
    reshuffle: bool = True,
    seed: int = 0,
    groups: Any = None,
) -> Sequence[Fold]:
    """Draw and record a trial's splits, for an objective with its own training loop.

    A finished trial is replayed, and nothing is written. Splits are stratified if y looks like
    class labels: text, booleans, or whole numbers with at most sqrt(n) different values. To
    decide that yourself, pass `cv=make_splitter(..., stratify=...)`. The attribute names of the
    stored format, such as `fold_scores` and `fit_time`, are reserved.

    Args:
        trial: The running trial, or a stored one.
        X: The features, in which copies, entities and time are looked for.
        y: The target.
        cv: The scheme, as for `ReshufflingObjective`.
        reshuffle: False gives every trial the same splits.
        seed: The root of all split seeds.
        groups: One label per row; no group is ever on both sides.

    Returns:
        The `(train, validation)` row positions of each fold, as a list. Over 1,000 folds of
        leave-one-out or of your own come as a sequence that builds each on access.

    Example:
        >>> [(train, validation)] = trial_splits(optuna.create_study().ask(), X, y)
    """
    rows = check_rows(X, y, groups, classifying=None)
    planner, format = Planner(cv, HOLDOUT, rows, reshuffle=reshuffle, seed=seed), formats.FORMAT
    if isinstance(trial, Trial):
        setup = study_records.read_setup(trial.study)
        plan = planner.plan(study_records.together(setup))
        format = study_records.check_setup(trial.study, describe(plan), claim=True)
        if setup is None:
            planner.warn_of_leaks()
        elif format < formats.FORMAT:
            planner.check_new_trials(plan)
    else:
        plan = planner.plan(record.together if (record := records.read(trial)) else None)
    return copied(split_of(trial, plan, format))


def copied(split: Split) -> Sequence[Fold]:
    """Fixed folds are shared between trials, so users get their own to shuffle or change."""
    if isinstance(split.folds, Folds) and len(split.folds) > _LONGEST_LIST:
        return split.folds
    return [(train.copy(), validation.copy()) for train, validation in split.folds]


def describe(plan: Plan) -> dict[str, Any]:
    """Return what must stay the same for the splits of one study to be comparable."""
    rows = plan.rows
    setup: dict[str, Any] = {
        "rows": rows.n,
        "y": fingerprint(rows.y),
        "groups": fingerprint(rows.groups),
        "scheme": plan.description,
    }
    # An explicit cv="contiguous" is stored as keeping neighbours together too.
    blocks = plan.traits.in_blocks and not plan.traits.ordered
    if words := replace(plan.together, neighbours=blocks).words():
        setup[study_records.TOGETHER] = words
    if not plan.traits.reshuffled:
        setup["fixed split (from cv and seed)"] = plan.for_trial(0).hash
    return setup


def split_of(
    trial: BaseTrial, plan: Plan, format: int, subsample: Subsample | None = None
) -> Split:
    """Return the rows that a trial uses. A retry keeps the subsample that it inherits."""
    if isinstance(trial, FrozenTrial):
        return _replay(trial, plan)
    pin = records.pinned(trial)
    split = plan.for_trial(trial.number) if pin is None else plan.at(pin)
    record = records.read(trial)
    if record is None or (record.seed, record.hash) != (split.seed, split.hash):
        return records.write_split(trial, split, plan, format, subsample)
    return record.subsample.apply(split, plan.rows) if record.subsample else split


def _replay(trial: FrozenTrial, plan: Plan) -> Split:
    record = records.read(trial)
    if record is None:
        raise ValueError(
            f"Trial {trial.number} has no split record: it did not run through "
            "ReshufflingObjective or trial_splits, or it has not started."
        )
    split = plan.at(record.seed)
    if split.hash != record.hash:
        cause = "the rows, their order, the labels, the groups or the splitter's code differ"
        if record.scheme != plan.description:
            cause = f"it used {record.scheme!r}, not {plan.description!r}"
        raise ValueError(
            f"Trial {trial.number} cannot be replayed: its seed now gives indices with hash "
            f"{split.hash}, not {record.hash}, because {cause}."
        )
    if record.subsample:
        split = record.subsample.apply(split, plan.rows)
        if split.hash != record.subsample_hash:
            raise ValueError(
                f"Trial {trial.number} cannot be replayed: its subsample now has other rows, "
                "because the labels or the groups differ."
            )
    return split
