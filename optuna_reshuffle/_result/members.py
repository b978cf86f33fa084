"""Choose an ensemble's members from what they predicted on their held-out rows.

Models that held out the same rows form a panel. Every panel gets its share of the places, so that
the members have trained on different rows. A panel's first places go to its best trials, which is
safe, and the others to whichever model improves the panel's average most (Caruana et al., 2004).
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.schemes import Indices


class Judge(Protocol):
    """What the choice needs to know of the scorer."""

    def scorer(self, rows: Indices) -> Callable[[Array], float]:
        """Return a function from predictions for these rows to their score, or to NaN."""

    def calibration(self, rows: Indices, values: Array) -> Any:
        """Return a function that improves such predictions, or None."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """One fold's model. If it is not `plausible`, its trial scored clearly below the best."""

    trial: int
    rows: Indices
    values: Array
    plausible: bool = True


def distinct(rows: Indices) -> Indices:
    """Return the rows in order, each once. On many rows `np.unique` is far slower, as it hashes."""
    rows = np.sort(rows)
    return np.asarray(rows[np.diff(rows, prepend=-1) > 0])


def panels_of(candidates: Sequence[Candidate]) -> list[list[int]]:
    panels: dict[bytes, list[int]] = {}
    for i, candidate in enumerate(candidates):
        panels.setdefault(candidate.rows.tobytes(), []).append(i)
    return list(panels.values())


def pick(
    candidates: Sequence[Candidate],
    seen: NDArray[np.bool_],
    size: int,
    judge: Judge,
    uneven: bool = False,
) -> list[int]:
    """Return `size` candidates, with repeats, judging by the rows that may be `seen` alone.

    With `uneven`, some panels' rows are much harder than others', so panels are not ranked.
    """
    panels = panels_of(candidates)
    masks = [seen[candidates[panel[0]].rows] for panel in panels]
    scorers = [
        judge.scorer(candidates[panel[0]].rows[mask]) if mask.any() else lambda values: math.nan
        for panel, mask in zip(panels, masks, strict=True)
    ]
    values: dict[int, Array] = {}
    fold_scores: dict[int, list[float]] = {}
    for panel, mask, score in zip(panels, masks, scorers, strict=True):
        for i in panel:
            values[i] = candidates[i].values[mask]
            fold_scores.setdefault(candidates[i].trial, []).append(score(values[i]))
    means = {trial: _mean(scores) for trial, scores in fold_scores.items()}

    def merit(i: int) -> tuple[bool, float, int]:
        """Ties go to the later trial, of which the sampler knew more."""
        return candidates[i].plausible, means[candidates[i].trial], candidates[i].trial

    for panel in panels:
        panel.sort(key=merit, reverse=True)
    if uneven:  # the last rows first, as they are the nearest to new data
        order = sorted(range(len(panels)), key=lambda p: -candidates[panels[p][0]].rows[-1])
    else:
        order = sorted(range(len(panels)), key=lambda p: merit(panels[p][0]), reverse=True)
        # Where each model has a panel to itself, only the better half of the trials gets a place.
        order = order[: math.ceil(len(means) / 2) * max(map(len, fold_scores.values()))]
    places = _deal({p: len(panels[p]) for p in order if merit(panels[p][0])[0]}, size)
    chosen = {}
    for p, count in Counter(places).items():
        # Half of its places, but never beyond its best quarter, which would dilute the best.
        n_safe = min(math.ceil(count / 2), math.ceil(len(panels[p]) / 4))
        safe = [i for i in panels[p][:n_safe] if candidates[i].plausible]
        chosen[p] = iter(_extended(safe, panels[p], count, values, scorers[p]))
    return [next(chosen[p]) for p in places]


def out_of_bag(candidates: Sequence[Candidate], picks: Sequence[int]) -> tuple[Indices, Array]:
    """Return the rows that some member held out, and the average of those members on each."""
    rows = distinct(np.concatenate([candidates[i].rows for i in picks]))
    total = np.zeros((len(rows), *candidates[picks[0]].values.shape[1:]))
    weight = np.zeros(len(rows))
    for i, count in Counter(picks).items():
        at = np.searchsorted(rows, candidates[i].rows)
        total[at] += count * candidates[i].values
        weight[at] += count
    return rows, (total.T / weight).T.astype(np.result_type(*(candidates[i].values for i in picks)))


def _mean(scores: list[float]) -> float:
    known = [score for score in scores if not math.isnan(score)]
    return math.fsum(known) / len(known) if known else -math.inf


def _deal(sizes: dict[int, int], n_places: int) -> list[int]:
    """Give places to panels in proportion to their sizes, and in their order where those tie."""
    won, places = dict.fromkeys(sizes, 0), []
    for _ in range(n_places):
        places.append(max(sizes, key=lambda p: sizes[p] / (won[p] + 1)))
        won[places[-1]] += 1
    return places


def _extended(
    chosen: list[int],
    panel: list[int],
    count: int,
    values: dict[int, Array],
    score: Callable[[Array], float],
) -> list[int]:
    """Forward selection with replacement. Ties go to the front of the panel."""
    chosen = list(chosen)
    while len(chosen) < count and len(panel) > 1:
        total = sum(values[i] for i in chosen)
        scores = [_mean([score((total + values[i]) / (len(chosen) + 1))]) for i in panel]
        chosen.append(panel[int(np.argmax(scores))])
    return chosen + panel[:1] * (count - len(chosen))
