"""Choose an ensemble's members from what they predicted on their held-out rows.

Models that held out the same rows form a panel. Every panel gets its share of the places, so that
the members have trained on different rows. A panel's first places go to its best trials, which is
safe, and the others to whichever model improves the panel's average most (Caruana et al., 2004).
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from optuna_reshuffle._averaging.scorer import AverageScorer, Candidate
from optuna_reshuffle._fitting.outputs import distinct
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.schemes import Indices


def panels_of(candidates: Sequence[Candidate]) -> list[list[int]]:
    panels: dict[bytes, list[int]] = {}
    for i, candidate in enumerate(candidates):
        panels.setdefault(candidate.rows.tobytes(), []).append(i)
    return list(panels.values())


def pick(
    candidates: Sequence[Candidate],
    seen: NDArray[np.bool_],
    size: int,
    scorer: AverageScorer,
    in_blocks: bool = False,
) -> list[int]:
    """Return `size` candidates, with repeats, judging by the rows that may be `seen` alone."""
    panels = panels_of(candidates)
    masks = [seen[candidates[panel[0]].rows] for panel in panels]
    scorers = [
        scorer.on(candidates[panel[0]].rows[mask]) if mask.any() else lambda values: math.nan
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
    if in_blocks:  # their scores do not compare, so the latest rows come first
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
        chosen[p] = iter(
            forward_selection(safe, panels[p], count, partial(_score_of_mean, values, scorers[p]))
        )
    return [next(chosen[p]) for p in places]


def pick_by_rank(candidates: Sequence[Candidate]) -> list[int]:
    """Return the better half of each panel, without a scorer. The candidates come best first."""
    return [i for panel in panels_of(candidates) for i in panel[: math.ceil(len(panel) / 2)]]


def forward_selection(
    chosen: Sequence[int],
    pool: Sequence[int],
    count: int,
    score: Callable[[Sequence[int]], float],
    *,
    repeat: bool = True,
) -> list[int]:
    """Add whichever model improves the score most, up to `count`. Ties go to the pool's front."""
    chosen = list(chosen)
    while len(chosen) < count:
        left = [i for i in pool if repeat or i not in chosen]
        scores = [_mean([score([*chosen, i])]) for i in left] if len(left) > 1 else [0]
        chosen.append(left[int(np.argmax(scores))])
    return chosen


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


def _score_of_mean(
    values: dict[int, Array], score: Callable[[Array], float], members: Sequence[int]
) -> float:
    return score(np.mean([values[i] for i in members], axis=0))
