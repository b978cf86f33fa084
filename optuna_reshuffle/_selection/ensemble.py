"""What `ReshufflingObjective.ensemble` returns."""

from dataclasses import dataclass
from typing import Any

from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._utils.labels import label

_SHOWN = 10  # members in print


@dataclass(frozen=True)
class Member:
    """One trial's model in an ensemble.

    Attributes:
        trial_number: The trial that fitted it.
        fold: Which of that trial's folds it was fitted on.
        weight: Its share of the average. The shares add up to 1.
        params: Its parameters, with the real rounds of a booster that stopped early.
        family: The class of the model, or of a Pipeline's last step.
        trial_value: What the trial scored.

    Example:
        >>> heaviest = objective.ensemble(study).members[0]
    """

    trial_number: int
    fold: int
    weight: float
    params: dict[str, Any]
    family: str
    trial_value: float


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """A weighted average of models that the trials fitted.

    Attributes:
        model: The fitted average. It loads without this package.
        score: An estimate of its score on new data. Each row is predicted by members that neither
            trained on it nor were chosen on it. Those are fewer than all, so it errs low.
        std_error: The standard error of `score`, including the data set's sampling noise.
        members: The models, heaviest first.
        oob_rows: The positions of the rows behind `score`, in order.
        oob_predictions: Their out-of-bag predictions: numbers, margins, or for each class in
            sorted order a probability or a share of the votes.
        scores_by_size: `score` for a few sizes up to this one. Until every fold has a member,
            these rest on fewer rows.
        n_fits: How many models had to be fitted again, because the cache did not hold them.
        n_trials: The finished trials that it rests on.
        notes: Sentences on what limits the score.

    Example:
        >>> result = objective.ensemble(study)
        >>> predictions = result.model.predict(X)
    """

    model: Any
    score: float
    std_error: float
    members: tuple[Member, ...]
    oob_rows: Indices
    oob_predictions: Array
    scores_by_size: dict[int, float]
    n_fits: int
    n_trials: int = 0
    notes: tuple[str, ...] = ()

    def _repr_html_(self) -> str:
        from optuna_reshuffle._selection.notebook import ensemble_html  # it imports this module

        return ensemble_html(self)

    def __repr__(self) -> str:
        lines = [
            f"Ensemble of {len(self.members)} models: score {self.score:.4g} "
            f"+/- {self.std_error:.2g} (standard error), {self.n_fits} further fits",
            "weight  trial  fold  model",
        ]
        for m in self.members[:_SHOWN]:
            params = ", ".join(
                f"{name}={f'{value:.3g}' if isinstance(value, float) else label(value)}"
                for name, value in m.params.items()
            )
            lines.append(f"{m.weight:6.2f} {m.trial_number:6d} {m.fold:5d}  {m.family}({params})")
        if len(self.members) > _SHOWN:
            lines.append(f"and {len(self.members) - _SHOWN} more")
        return "\n".join([*lines, *self.notes])
