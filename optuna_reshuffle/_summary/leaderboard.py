"""What each family of a table's study has cost, and what it has brought."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from optuna_reshuffle._run.costs import seconds_of
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._summary.scale import Scale

FAMILY = "family"  # The parameter in which a table's trial names its family.


def first_scores(trials: Iterable[Entry]) -> dict[str, Entry]:
    """Return each family's best trial on the first split, which they all share."""
    scored = [entry for entry in trials if entry.complete and entry.record]
    first = min(scored, key=lambda entry: entry.number).record if scored else None
    shared = [e for e in scored if e.record and first and e.record.fold_key == first.fold_key]
    return {entry.params[FAMILY]: entry for entry in sorted(shared, key=lambda entry: entry.score)}


def leaderboard(history: History, members: Iterable[Any]) -> Bunch:
    """Return its columns, the heaviest family first. A member has a `family` and a `weight`."""
    trials, members, rows = history.informative(), list(members), []
    scores = {name: entry.score for name, entry in first_scores(trials).items()}
    for name in dict.fromkeys(entry.params[FAMILY] for entry in trials if FAMILY in entry.params):
        own = trials.where(lambda entry, name=name: entry.params.get(FAMILY) == name)  # type: ignore[misc]
        seconds = sum(seconds_of(entry, entry.n_folds) or 0 for entry in own)
        weight = math.fsum(member.weight for member in members if member.family == name)
        rows.append((name, len(own), seconds, scores.get(name, np.nan), weight))
    columns = zip(*sorted(rows, key=lambda row: -round(row[-1], 9)), strict=True)
    names = "family", "trials", "seconds", "score", "weight"
    return Bunch(**dict(zip(names, map(np.array, columns), strict=True)))


def as_table(board: Bunch, scale: Scale) -> list[list[str]]:
    """Return a header and a row for each family."""
    rows = [
        [f"{weight:.0%}", str(trials), f"{seconds:.1f}", scale.number(score), str(name)]
        for name, trials, seconds, score, weight in zip(*board.values(), strict=True)
    ]
    return [["weight", "trials", "seconds", f"{scale.name} on one split", "family"], *rows]
