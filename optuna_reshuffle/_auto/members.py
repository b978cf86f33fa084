"""Keep only those members of a table's ensemble that earn their time and their megabytes."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence

from optuna_reshuffle._averaging.pool import FoldModel
from optuna_reshuffle._families.base import Family
from optuna_reshuffle._run.cache import Cache
from optuna_reshuffle._summary.leaderboard import FAMILY

_MEMBERS_PER_PLACE = 0.3  # A family with 10 of the ensemble's 20 places keeps 3 members.
_MICROSECONDS = 12  # Any member may take this long to predict a row.
# A member with all the weight may take this much longer, and one with half of it a quarter as much.
_MICROSECONDS_AT_FULL_WEIGHT = 2000
_MOST_MEGABYTES = 18  # Members join, heaviest first, only while all of them stay within this.


def worthwhile(
    families: Mapping[str, Family], cache: Cache, picks: Sequence[int], models: Sequence[FoldModel]
) -> list[int]:
    """Return the places that stay, each with the index of its model."""
    names = [model.entry.params[FAMILY] for model in models]
    picks, kept, total = _merged(_without_twins(picks, models), names), set[int](), 0.0
    for i, count in Counter(picks).most_common():
        megabytes = cache.models.size(models[i].key) / 1e6
        allowed = _MICROSECONDS + _MICROSECONDS_AT_FULL_WEIGHT * (count / len(picks)) ** 2
        quick = megabytes * families[names[i]].slowness <= allowed
        if not kept or (quick and total + megabytes <= _MOST_MEGABYTES):
            kept.add(i)
            total += megabytes
    return [i for i in picks if i in kept]


def _without_twins(picks: Sequence[int], models: Sequence[FoldModel]) -> list[int]:
    """Without rounds, the same parameters give the same model on all rows, whatever their fold."""
    firsts: dict[object, int] = {}
    entries = (models[i].entry for i in picks)
    keys = (
        i if e.record and e.record.rounds else e.configuration
        for i, e in zip(picks, entries, strict=True)
    )
    return [firsts.setdefault(key, i) for key, i in zip(keys, picks, strict=True)]


def _merged(picks: Sequence[int], names: Sequence[str]) -> list[int]:
    """Within each family, hand the places of the members with the fewest to those with the most.

    Once they are refitted on all rows, a family's members are much alike.
    """
    counts, heirs = Counter(picks), dict[int, int]()
    for name in set(names):
        own = [i for i, _ in counts.most_common() if names[i] == name]
        n_kept = math.ceil(sum(counts[i] for i in own) * _MEMBERS_PER_PLACE)
        heirs.update(zip(own, itertools.cycle(own[:n_kept]), strict=False))
    return [heirs[i] for i in picks]
