"""What a selection returns."""

import math
from dataclasses import dataclass
from typing import Any

from optuna_reshuffle._utils.labels import label

_SHOWN = 10


@dataclass(frozen=True)
class Finalist:
    """A shortlisted configuration.

    Attributes:
        trial_number: The first complete trial with these parameters.
        params: The parameters, ready for `set_params`.
        trial_value: What that trial scored during the search.
        score: What finalists are ranked by: the mean of `fold_scores`, or without confirmation
            the surrogate's mean. Not corrected for the choice among finalists.
        std_error: The error of `score` when comparing finalists. It leaves out the data set's
            sampling noise, which they share.
        fold_scores: The scores on the shared confirmation folds, if any.
        rounds: The boosting rounds that a refit uses, for a model that stops early.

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


@dataclass(frozen=True, repr=False)
class Selection:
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

    @property
    def params(self) -> dict[str, Any]:
        """The winner's parameters, ready for `set_params`."""
        return self.finalists[0].params

    @property
    def trial_number(self) -> int:
        """The winner's trial."""
        return self.finalists[0].trial_number

    def __repr__(self) -> str:
        lines = [
            f"Selected trial {self.trial_number}: score {with_error(self.score, self.std_error)}",
            *(f"  {name} = {_short(value)}" for name, value in self.params.items()),
            luck(self),
            f"Finalists, after {basis(self)}:",
            "  rank  trial  in search  as finalist",
            *(
                f"  {rank:4}  {f.trial_number:5}  {formatted(f.trial_value, f.std_error):>9}  "
                f"{with_error(f.score, f.std_error)}"
                for rank, f in enumerate(self.finalists[:_SHOWN], 1)
            ),
        ]
        if len(self.finalists) > _SHOWN:
            lines.append(f"  and {len(self.finalists) - _SHOWN} more")
        return "\n".join(lines)


def formatted(score: float, error: float) -> str:
    """Format a score with four significant digits, or as many as its error makes meaningful."""
    digits = 4
    if score and error > 0 and math.isfinite(score / error):
        digits = min(max(digits, math.ceil(math.log10(abs(score) / error)) + 1), 12)
    return f"{score:#.{digits}g}"


def with_error(score: float, error: float, sign: str = " +/- ") -> str:
    return formatted(score, error) + ("" if math.isnan(error) else f"{sign}{error:.2g}")


def luck(selection: Selection) -> str:
    verdict = "overstates" if selection.optimism >= 0 else "understates"
    best = formatted(selection.best_value, selection.std_error)
    return f"The best trial value, {best}, {verdict} it by {abs(selection.optimism):.2g}."


def basis(selection: Selection) -> str:
    return f"{selection.n_fits or 'no'} confirmation fits"


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else label(value)
