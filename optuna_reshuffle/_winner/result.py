"""What a selection returns, and how it prints."""

import math
from dataclasses import dataclass, field
from typing import Any

from optuna_reshuffle._study.constraints import LIKELY
from optuna_reshuffle._study.formats import Versioned
from optuna_reshuffle._summary.html import listed
from optuna_reshuffle._summary.scale import Scale
from optuna_reshuffle._summary.summary import Summary
from optuna_reshuffle._summary.text import percent, with_error
from optuna_reshuffle._utils.units import in_full, number

_SHOWN = 10  # At most this many finalists are printed.


@dataclass(frozen=True)
class Finalist(Versioned):
    """A shortlisted configuration.

    Attributes:
        trial_number: The first complete trial with these parameters.
        params: The parameters, ready for `set_params`. For a booster that stopped early they hold
            the refit's rounds and seed, and switch stopping off.
        trial_value: What that trial scored during the search.
        score: What finalists are ranked by: the mean of `fold_scores`, or without confirmation
            the surrogate's mean. Not corrected for the choice among finalists.
        std_error: The error of `score` when comparing finalists. It leaves out the data set's
            sampling noise, which they share.
        fold_scores: The scores on the shared confirmation folds, if any. Where confirmation ended
            early the winner has more of them, and every `score` allows for their difficulty.
        rounds: The boosting rounds that a refit uses, for a model that stops early.
        family: The class of the model, or of a Pipeline's last step. None for a hand-written
            objective.
        metrics: With several scorers, the mean of each over `fold_scores`' folds, or else over the
            trial's.
        chance_feasible: The chance that it meets all constraints, or None if there are none.

    Example:
        >>> runner_up = objective.refit(select(study).finalists[1])
    """

    trial_number: int
    params: dict[str, Any]
    trial_value: float
    score: float
    std_error: float
    fold_scores: tuple[float, ...] = ()
    rounds: int | None = None
    family: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    chance_feasible: float | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"metrics": {}} | state)  # release 0.1.0 pickled none


@dataclass(frozen=True)
class Gain(Versioned):
    """Whether tuning helped: the winner against the untuned estimator, on the same folds.

    Attributes:
        untuned: The untuned estimator's mean score.
        fold_scores: Its scores, in the order of the winner's.
        difference: How much better the winner's corrected score is. Negative if it is worse.
        std_error: The standard error of the paired difference. NaN on a single fold.
        interval: A 95% interval for the difference, from Student's t.

    Example:
        >>> low, high = objective.select(study, confirm_fits=20, baseline=True).gain.interval
    """

    untuned: float
    fold_scores: tuple[float, ...]
    difference: float
    std_error: float
    interval: tuple[float, float]

    def __str__(self) -> str:
        return verdict(self, Scale())


@dataclass(frozen=True, repr=False)
class Selection(Versioned):
    """The winner of a study, and an estimate of its score on new data.

    Attributes:
        finalists: The shortlist, best first.
        score: The winner's expected score, corrected for having been selected.
        std_error: Its standard error, including the data set's own sampling noise where the
            trials recorded their splits. NaN if nothing reveals the noise.
        best_value: The study's best, and luckiest, trial value.
        optimism: How much better `best_value` is than `score`.
        n_fits: The fits that confirmation spent.
        ensemble_order: The finalists' trial numbers, in the order in which `refit(top_k=...)`
            takes them: the winner, then whichever improves the average most. If empty, as
            without confirmation or where no average can be scored, they are taken by rank.
        gain: The comparison with the untuned estimator, if `baseline` asked for it.
        notes: Sentences on what limits the score, or where a better configuration may lie.
        metric: The name of the score.
        n_trials: The finished trials that the selection rests on.
        doubts: Those of the notes that make the score doubtful.

    Example:
        >>> model = SVC(**objective.select(study, confirm_fits=10).params).fit(X, y)
    """

    finalists: tuple[Finalist, ...]
    score: float
    std_error: float
    best_value: float
    optimism: float
    n_fits: int
    ensemble_order: tuple[int, ...] = ()
    gain: Gain | None = None
    notes: tuple[str, ...] = ()
    metric: str = "score"
    n_trials: int = 0
    doubts: tuple[str, ...] = ()

    @property
    def params(self) -> dict[str, Any]:
        """The winner's parameters, ready for `set_params`."""
        return self.finalists[0].params

    @property
    def trial_number(self) -> int:
        """The winner's trial."""
        return self.finalists[0].trial_number

    @property
    def feasible(self) -> bool:
        """Whether the winner is likely to meet the constraints. False only if nothing is."""
        chance = self.finalists[0].chance_feasible
        return chance is None or chance >= LIKELY

    def __repr__(self) -> str:
        return summary_of(self).text()

    def _repr_html_(self) -> str:
        return summary_of(self).html()


def summary_of(selection: Selection) -> Summary:
    scale, (header, *rows) = Scale.of(selection.metric), finalist_table(selection)
    params = (listed(finalist.params) for finalist in selection.finalists)
    hidden = len(selection.finalists) - len(rows)
    luck = abs(scale.change(selection.score, selection.optimism))
    notes = [
        f"These are the finalists after {selection.n_fits or 'no'} confirmation fits"
        + f"; {hidden} more are not shown" * bool(hidden)
        + ".",
        f"The best trial's value is {'better' if selection.optimism >= 0 else 'worse'} than the "
        f"expected one by {number(luck, 2)}.",
        *([verdict(selection.gain, scale)] if selection.gain else []),
    ]
    state = "" if selection.finalists[0].fold_scores else " (unconfirmed)"
    return Summary(
        f"Selected trial {selection.trial_number}{state}",
        scale,
        selection.score,
        selection.std_error,
        [*notes, *selection.notes],
        selection.doubts,
        [[*header, "parameters"], *([*row, own] for row, own in zip(rows, params, strict=False))],
    )


def verdict(gain: Gain, scale: Scale) -> str:
    """Say whether tuning helped, and by how much it moved the shown value."""
    outcome = "helped" if gain.interval[0] > 0 else "made no clear difference"
    outcome = "did harm" if gain.interval[1] < 0 else outcome
    moves = (scale.change(gain.untuned, own) for own in (gain.difference, *gain.interval))
    change, low, high = (in_full(f"{own:+.2g}") for own in (next(moves), *sorted(moves)))
    reach = (
        "one fold gives no interval" if math.isnan(gain.interval[0]) else f"95%: {low} to {high}"
    )
    untuned = f"{scale.name} {scale.number(gain.untuned, gain.std_error)}"
    return f"Tuning {outcome}: {change} ({reach}) from the untuned {untuned}."


def finalist_table(selection: Selection) -> list[list[str]]:
    """Return a header and the first finalists. Families show only where they differ."""
    shown = selection.finalists[:_SHOWN]
    columns = {
        "rank": [str(rank) for rank in range(1, len(shown) + 1)],
        "trial": [str(f.trial_number) for f in shown],
        "family": [str(f.family) for f in shown],
        "behind the winner": [
            "",
            *(_behind(f, shown[0], Scale.of(selection.metric)) for f in shown[1:]),
        ],
    }
    if len(set(columns["family"])) == 1:
        del columns["family"]
    if shown[0].chance_feasible is not None:
        columns["feasible"] = [percent(f.chance_feasible or 0) for f in shown]
    others = [name for name in shown[0].metrics if name != selection.metric]
    rows = [[f"{f.metrics.get(name, math.nan):#.4g}" for name in others] for f in shown]
    cells = zip(zip(*columns.values(), strict=True), rows, strict=True)
    return [[*columns, *others], *([*left, *right] for left, right in cells)]


def _behind(finalist: Finalist, winner: Finalist, scale: Scale) -> str:
    """Return the gap to the winner. Raw scores could be mistaken for the corrected one."""
    error = scale.error(winner.score, math.hypot(finalist.std_error, winner.std_error))
    gap = abs(scale.change(winner.score, finalist.score - winner.score))
    return (
        with_error(gap, error) if error > 1e-12 * abs(scale.value(winner.score)) else number(gap, 2)
    )
