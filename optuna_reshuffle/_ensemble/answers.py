"""What an ensemble's out-of-bag predictions answer without a fit. See `Ensemble` for each."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from optuna_reshuffle._averaging.combine import Recipe
from optuna_reshuffle._averaging.direct import predicted
from optuna_reshuffle._averaging.members import out_of_bag
from optuna_reshuffle._averaging.scorer import AverageScorer, Candidate
from optuna_reshuffle._ensemble.crossfit import CrossFit
from optuna_reshuffle._ensemble.explain import column_names
from optuna_reshuffle._ensemble.intervals import limits
from optuna_reshuffle._ensemble.score import Evidence, ScoreBySize, Scorer
from optuna_reshuffle._ensemble.state import EnsembleState
from optuna_reshuffle._fitting.data import check_rows, fingerprint, take, with_column
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._study.formats import Versioned
from optuna_reshuffle._summary.sampling_error import least_error
from optuna_reshuffle._summary.text import with_error
from optuna_reshuffle._table.table import matrix_of
from optuna_reshuffle._utils.checks import check_integer
from optuna_reshuffle._utils.units import spread

_Z = 1.96  # A 95% interval reaches this many standard errors to each side.


@dataclass(frozen=True)
class Evaluation(Versioned):
    """What `Ensemble.evaluate` returns.

    Attributes:
        score: The model's expected score on new data.
        std_error: Its standard error.
        interval: A 95% interval for it.

    Example:
        >>> print(objective.ensemble(study).evaluate("balanced_accuracy"))  # doctest: +ELLIPSIS
        0...
    """

    score: float
    std_error: float
    interval: tuple[float, float]

    def __str__(self) -> str:
        return with_error(self.score, self.std_error)


@dataclass(frozen=True)
class Comparison(Versioned):
    """What `Ensemble.compare` returns.

    Attributes:
        difference: How much better this model is expected to score. Negative if it is worse.
        std_error: Its standard error.
        interval: A 95% interval for it.

    Example:
        >>> result = objective.ensemble(study)
        >>> result.compare(result).difference
        0.0
    """

    difference: float
    std_error: float
    interval: tuple[float, float]


_CLEARLY = 3  # A score is clearly worse than another beyond this many standard errors.
_OTHER_ROWS = (
    "Importances need the rows of the search in their order, to know which of them each member "
    "has seen. For new rows, use sklearn.inspection.permutation_importance."
)


def evaluate(state: EnsembleState, scoring: Any) -> Evaluation:
    scorer = state.scorer(scoring)
    estimate = state.estimate
    if scorer.scoring.portable() != state.scoring or state.scoring is None:
        estimate = estimate_under(state.evidence, scorer)
    score, error = estimate.of(state.n_scored), estimate.std_error
    return Evaluation(score, error, (score - _Z * error, score + _Z * error))


def compare(ours: EnsembleState, theirs: EnsembleState) -> Comparison:
    (n, y, X), (their_n, their_y, their_X) = ours.table, theirs.table
    # The same y shows the same rows, whatever the features. But a y that is sorted by class
    # would be the same for other rows too, so there X must match.
    is_sorted = np.count_nonzero(ours.evidence.y[1:] != ours.evidence.y[:-1]) < len(ours.classes)
    rows, own, other = np.intersect1d(ours.evidence.rows, theirs.evidence.rows, return_indices=True)
    if (n, y) != (their_n, their_y) or (is_sorted and their_X != X) or len(rows) < 2:
        raise ValueError(
            "The two ensembles are from other rows, or have held out none in common. Build both "
            "from the same rows in the same order."
        )
    scoring = ours.own_scoring
    sides = [
        (_among(state.evidence, at), _at(state.scorer(scoring).on, at), state.n_scored)
        for state, at in ((ours, own), (theirs, other))
    ]
    (first, score_first, _), (second, score_second, _) = sides
    estimates = [evidence.estimate(scorer) for evidence, scorer, _ in sides]
    difference = estimates[0].of(ours.n_scored) - estimates[1].of(theirs.n_scored)
    paired = first.bootstrap(
        lambda at: score_first(at)(first.values[at]) - score_second(at)(second.values[at])
    )
    by_fold = (
        first.fold_scores(score_first, first.values),
        first.fold_scores(score_second, second.values),
    )
    if len(by_fold[0]) == len(by_fold[1]):
        paired = np.fmax(paired, spread(by_fold[0] - by_fold[1]) / math.sqrt(len(by_fold[0])))
    # Each score holds an estimated gain from averaging. Half of their difference counts as error.
    added = [
        estimate.of(size) - evidence.mean(evidence.fold_scores(scorer, evidence.values))
        for estimate, (evidence, scorer, size) in zip(estimates, sides, strict=True)
    ]
    error = math.hypot(paired, (added[0] - added[1]) / 2)
    return Comparison(difference, error, (difference - _Z * error, difference + _Z * error))


def intervals(state: EnsembleState, model: Any, X: Any, coverage: float) -> Array:
    if state.classes.size or state.evidence.values.ndim > 1:
        raise ValueError(
            "Intervals need a regressor with one prediction for each row. For a classifier, use "
            "model.predict_proba."
        )
    if state.has_table:
        X = matrix_of(model[0], X)
    centres = (
        predicted(model[-1], X) if state.has_table else np.ravel(model.predict(X)).astype(float)
    )
    lost = state.estimate.lost(state.n_scored)
    widths = state.error_sizes.of(X, centres) if state.error_sizes else 1
    return limits(state.evidence, state.error_sizes, centres, widths, coverage, lost)


def importances(state: EnsembleState, X: Any, y: Any, n_repeats: int) -> Bunch:
    check_integer("n_repeats", n_repeats, 1)
    rows, evidence = check_rows(X, y, None, classifying=bool(state.classes.size)), state.evidence
    if len(getattr(rows.X, "shape", ())) != 2:
        raise TypeError("importances needs an X with columns: an array or a data frame.")

    def is_same_X() -> bool:
        return (
            fingerprint(state.front.transform(rows.X) if state.front else rows.X) == state.table[2]
        )

    same_rows = (rows.n, fingerprint(rows.y)) == state.table[:2]
    if not same_rows and state.front and rows.y.dtype.kind in "OU":  # numbers written as text
        same_rows = is_same_X()
    if not same_rows:
        raise ValueError(_OTHER_ROWS)
    scorer, recipe = state.scorer(state.own_scoring), Recipe(evidence.method)
    held = {i: np.flatnonzero(np.isin(evidence.rows, own)) for i, (_, own) in state.voters.items()}
    picks = [i for i in state.picks if len(held.get(i, ()))] or [*held]

    def score(X: Any) -> float:
        X, candidates = state.front.transform(X) if state.front else X, {}
        for i in set(picks):
            values = recipe.of(state.fold_models[i][0], take(X, held[i]), len(state.classes))
            candidates[i] = Candidate(i, held[i], values)
        scored, values = out_of_bag(candidates, picks)  # type: ignore[arg-type]
        return scorer.on(scored)(state.calibration(values) if state.calibration else values)

    X, at, rng = take(rows.X, evidence.rows), len(evidence.rows), np.random.default_rng(0)
    usual = score(X)
    # The same X can hash differently, as in another dtype. So it must also predict badly.
    if usual < state.estimate.of(1) - _CLEARLY * state.estimate.std_error and not is_same_X():
        raise ValueError(_OTHER_ROWS)
    falls = np.array(
        [
            [usual - score(with_column(X, j, rng.permutation(at))) for _ in range(n_repeats)]
            for j in range(X.shape[1])
        ]
    )
    return Bunch(
        importances_mean=falls.mean(axis=1),
        importances_std=falls.std(axis=1),
        importances=falls,
        feature_names=column_names(X),
    )


def estimate_under(evidence: Evidence, scorer: AverageScorer) -> ScoreBySize:
    evidence = evidence.without_zeros() if scorer.scoring.name == "neg_log_loss" else evidence
    estimate = evidence.estimate(scorer.on)
    least = least_error(scorer.scoring.name, estimate.whole, scorer.data.rows)
    return estimate._replace(std_error=float(np.fmax(estimate.std_error, least)))


def _among(evidence: Evidence, at: Indices) -> Evidence:
    names = *CrossFit._fields, "y", "labels", "groups", "weights"
    known = {name: values for name in names if (values := getattr(evidence, name)) is not None}
    return replace(evidence, **{name: values[at] for name, values in known.items()})


def _at(scorer: Scorer, rows: Indices) -> Scorer:
    return lambda at: scorer(rows[at])
