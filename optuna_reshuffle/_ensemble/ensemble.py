"""`Ensemble`: an average of the trials' models, and what its out-of-bag predictions can answer."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.model_selection import FixedThresholdClassifier
from sklearn.utils import Bunch

from optuna_reshuffle._averaging.combine import behind, combined
from optuna_reshuffle._averaging.direct import TablePipeline
from optuna_reshuffle._ensemble import answers
from optuna_reshuffle._ensemble.answers import Comparison, Evaluation
from optuna_reshuffle._ensemble.explain import Explanation, explain
from optuna_reshuffle._ensemble.state import EnsembleState
from optuna_reshuffle._ensemble.threshold import THRESHOLD, describe_threshold, with_threshold
from optuna_reshuffle._fitting.positive import positive_class, with_positive_class
from optuna_reshuffle._fitting.weighted import WeightedPipeline
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._study.formats import Versioned
from optuna_reshuffle._summary.html import listed
from optuna_reshuffle._summary.notes import CONSTANT, LUCK, NO_BETTER, REFIT_GAIN
from optuna_reshuffle._summary.scale import Scale
from optuna_reshuffle._summary.summary import Summary
from optuna_reshuffle._summary.text import counted
from optuna_reshuffle._utils.by_value import ByValue
from optuna_reshuffle._utils.checks import check_integer

_SHOWN = 10  # Only so many members are printed.
# Notes that begin like this hold only under the scorer and threshold that they were made for.
_OF_ONE_SCORER = (
    NO_BETTER,
    THRESHOLD,
    CONSTANT,
    LUCK,
    REFIT_GAIN,
    "The score is low",  # as release 0.3.0 wrote it
)
_SIZES = (1, 2, 5, 10, 20, 50, 100)  # `scores_by_size` has these.


@dataclass(frozen=True)
class Member(Versioned):
    """One trial's model in an ensemble.

    Attributes:
        trial_number: The trial that fitted it.
        fold: Which of that trial's folds it was fitted on.
        weight: Its share of the average. The shares add up to 1.
        params: Its parameters, with the real rounds of a booster that stopped early.
        family: The class of the model, or of a Pipeline's last step.
        trial_value: What the trial scored.
        model: The fitted member as its library's own class, behind its preprocessing if it has any.

    Example:
        >>> heaviest = objective.ensemble(study).members[0].model
    """

    trial_number: int
    fold: int
    weight: float
    params: dict[str, Any]
    family: str
    trial_value: float
    model: Any = field(default=None, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        model = ByValue(self.model) if callable(self.model) else self.model
        return super().__getstate__() | {"model": model}


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble(Versioned):
    """A weighted average of models that the trials fitted.

    Its methods need no fit and no objective, also after pickling.

    Attributes:
        model: The fitted average. It loads without this package, and its `fit` trains the members
            again on new rows.
        score: An estimate of its score on new data, from rows that neither trained nor chose the
            members that predict them.
        std_error: The standard error of `score`, including the data set's sampling noise.
        members: The models, heaviest first.
        oob_rows: The positions of the rows behind `score`, in order.
        oob_predictions: Their out-of-bag predictions: numbers, margins, or for each class in
            sorted order a probability or a share of the votes. `shrink` leaves them as they are.
        scores_by_size: `score` for a few sizes up to this one, all from the same rows.
        n_fits: How many fits it took: for models that the cache did not hold, and for refits.
        n_trials: The finished trials that it rests on.
        notes: Sentences on what limits the score.
        doubts: Those of the notes that make the score doubtful.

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
    _basis: EnsembleState | None = None
    doubts: tuple[str, ...] = ()

    def evaluate(self, scoring: Any, *, pos_label: Any = None) -> Evaluation:
        """Estimate the model's score on new data under another scorer.

        Args:
            scoring: A scorer's name, or a callable that needs only the model's predictions.
            pos_label: The positive one of two classes, for a name such as `"f1"`. By default it is
                1 if that is a class, and otherwise the rarer one.

        Example:
            >>> low, high = objective.ensemble(study).evaluate("f1").interval
        """
        state = self._known
        return answers.evaluate(state, with_positive_class(scoring, state.evidence.y, pos_label))

    def compare(self, other: "Ensemble") -> Comparison:
        """Estimate how much better this model scores on new data than another, by its own scorer.

        Args:
            other: An ensemble from the same rows, with any features, learner and splits.

        Example:
            >>> result = objective.ensemble(study)
            >>> low, high = result.compare(result.shrink(1)).interval
        """
        other = getattr(other, "ensemble_", other)
        if not isinstance(other, Ensemble):
            raise TypeError(
                "compare needs the out-of-bag predictions of another Ensemble, got "
                f"{type(other).__name__}. For one model, build an ensemble of size 1."
            )
        return answers.compare(self._known, other._known)

    def with_threshold(self, scoring: Any, *, pos_label: Any = None) -> "Ensemble":
        """Return an ensemble whose `predict` tells two classes apart at the best threshold.

        Its `score` is under this scorer, and from rows that did not choose the threshold.

        Args:
            scoring: A scorer of labels, such as `"f1"`, or one of costs from `make_scorer`.
            pos_label: As for `evaluate`.

        Example:
            >>> labels = objective.ensemble(study).with_threshold("f1").model.predict(X)
        """
        y = self._known.evidence.y
        state = with_threshold(self._known, with_positive_class(scoring, y, pos_label))
        cut = self._with(state, max(self.scores_by_size))
        kept = (note for note in cut.notes if not note.startswith(_OF_ONE_SCORER))
        notes = describe_threshold(state, positive_class(y, pos_label)), *kept
        return replace(cut, notes=notes, doubts=tuple(own for own in cut.doubts if own in notes))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Return a regressor's lower and upper limit for each row, as an array of (rows, 2).

        They are wide where the out-of-bag errors of similar rows were large, may be lopsided, and
        stay within what the target can be.

        Args:
            X: The features.
            coverage: The share of new targets that are to lie within their limits.
        """
        return answers.intervals(self._known, self.model, X, coverage)

    def explain(self, X: Any, reference: Any) -> Explanation:
        """Return each column's part in each row's prediction, as Shapley values.

        A classifier's parts are in its probabilities, or if it has none, in its margins or votes.

        Args:
            X: The rows to explain.
            reference: Typical rows, such as the training rows, of which at most 100 are used.

        Example:
            >>> parts = objective.ensemble(study).explain(X[:2], X[::10]).values
        """
        return explain(
            self.model, X, reference, of_table=bool(self._basis and self._basis.has_table)
        )

    def shrink(self, size: int) -> "Ensemble":
        """Return an ensemble of at most `size` of these members, with its own score.

        Example:
            >>> quick = objective.ensemble(study).shrink(3)
        """
        state, order = self._known, list(dict.fromkeys(self._known.picks))
        if check_integer("size", size, 1) >= len(order):
            return self
        picks = state.picks[: state.picks.index(order[size])]
        return self._with(replace(state, picks=picks, n_scored=size), size)

    def importances(self, X: Any, y: Any, *, n_repeats: int = 5) -> Bunch:
        """Return how much the score falls when each column of X is shuffled.

        Args:
            X: The features that were searched on. Each member predicts only those of the rows
                that it did not train on.
            y: Their target.
            n_repeats: How often each column is shuffled.

        Returns:
            `importances`, `importances_mean` and `importances_std`, as `permutation_importance`
            of scikit-learn has them, and `feature_names`.

        Example:
            >>> by_column = objective.ensemble(study).importances(X, y).importances_mean
        """
        return answers.importances(self._known, X, y, n_repeats)

    @property
    def _known(self) -> EnsembleState:
        if self._basis is None:
            raise ValueError(
                "Release 0.2.0 did not keep what this needs. Build the ensemble again from its "
                "study, or fit the search again."
            )
        return self._basis

    def _with(self, state: EnsembleState, size: int) -> "Ensemble":
        members = dict(zip(weights_of(self._known.picks), self.members, strict=True))
        smaller = assemble(state, members, size, self.n_fits, self.n_trials, self.notes)
        return replace(smaller, doubts=self.doubts)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_basis": self._basis and self._basis.plain()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(
            state | {"_basis": state.get("_basis") and EnsembleState.of(state["_basis"])}
        )

    def _repr_html_(self) -> str:
        return summary_of(self).html()

    def __repr__(self) -> str:
        return summary_of(self).text()


def weights_of(picks: list[int]) -> dict[int, float]:
    """Return each member's share of the places, in the order of `Ensemble.members`."""
    return {i: count / len(picks) for i, count in Counter(picks).most_common()}


def assemble(
    state: EnsembleState,
    members: dict[int, Member],
    size: int,
    n_fits: int,
    n_trials: int,
    notes: tuple[str, ...],
) -> Ensemble:
    """Return the ensemble that a state describes. `members` are indexed as its picks are."""
    weights = weights_of(state.picks)
    evidence, parts = state.evidence, [state.parts[i] for i in weights]
    model = combined(
        evidence.method, state.classes, parts, list(weights.values()), state.calibration
    )
    model = behind(state.front, model, TablePipeline if state.has_table else WeightedPipeline)
    if state.threshold is not None:
        model = FixedThresholdClassifier(
            model, threshold=state.threshold, response_method=evidence.method
        )
        model.estimator_ = model.estimator
        vars(model).update(
            {
                k: getattr(model.estimator, k)
                for k in ("n_features_in_", "feature_names_in_")
                if hasattr(model.estimator, k)
            }
        )
    score = state.estimate.of(state.n_scored)
    smaller = {n: state.estimate.of(n) for n in _SIZES if n < state.n_scored and n < size}
    return Ensemble(
        model,
        score,
        state.estimate.std_error,
        tuple(replace(members[i], weight=weight) for i, weight in weights.items()),
        evidence.rows,
        evidence.values,
        smaller | {size: score},
        n_fits,
        n_trials,
        notes,
        state,
    )


def summary_of(ensemble: Ensemble) -> Summary:
    """Its table has a row for each trial, since the models of its folds share their parameters."""
    trials: dict[int, list[Member]] = {}
    for member in ensemble.members:
        trials.setdefault(member.trial_number, []).append(member)
    weights = {number: round(sum(m.weight for m in own), 9) for number, own in trials.items()}
    table = [["weight", "trial", "models", "model"]]
    for trial in sorted(weights, key=lambda trial: -weights[trial])[:_SHOWN]:
        count, m = len(trials[trial]), trials[trial][0]
        table.append(
            [f"{weights[trial]:.2f}", str(trial), str(count), f"{m.family}: {listed(m.params)}"]
        )
    hidden = [f"{len(trials) - _SHOWN} more trials are not shown."] * (len(trials) > _SHOWN)
    state = ensemble._basis
    metric = state and (state.metric or state.scoring)
    return Summary(
        f"Ensemble of {counted(len(ensemble.members), 'model')}",
        Scale.of(metric) if isinstance(metric, str) else Scale(),
        ensemble.score,
        ensemble.std_error,
        [*hidden, *ensemble.notes],
        ensemble.doubts,
        table,
    )
