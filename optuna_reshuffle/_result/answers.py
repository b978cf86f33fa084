"""What an ensemble's out-of-bag predictions answer without a fit. See `Ensemble` for each."""

import math
import pickle
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d
from sklearn.utils import Bunch

from optuna_reshuffle._fitting.data import check_data, check_rows, fingerprint, take, with_column
from optuna_reshuffle._fitting.outputs import MARGINS, PROBABILITIES
from optuna_reshuffle._fitting.scoring import Scoring
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._result.combine import Calibration, Part, Recipe
from optuna_reshuffle._result.crossfit import CrossFit
from optuna_reshuffle._result.evidence import Estimate, Evidence, Scorer
from optuna_reshuffle._result.judge import Candidate, Judge, stand_in
from optuna_reshuffle._result.members import out_of_bag
from optuna_reshuffle._result.notes import least_error
from optuna_reshuffle._result.results import with_error
from optuna_reshuffle._study.formats import Versioned
from optuna_reshuffle._utils.checks import check_integer, check_share
from optuna_reshuffle._utils.units import spread

_Z = 1.96  # A 95% interval reaches this many standard errors to each side.
# So many thresholds are tried, and each one's score is averaged with this many around it, so that
# a lucky spike cannot win.
_THRESHOLDS, _SMOOTHING = 100, 7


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


@dataclass(frozen=True, eq=False)
class Basis:
    """All that an ensemble's answers rest on. Members are indexed in the order of their choice.

    Attributes:
        picks: The member that has each place.
        fold_models: Each member as its trial fitted it, and the rows that it held out.
        scoring: The scorer's name, or a pickle of it, or None if it has neither.
        table: The number of rows, and hashes of y and of X.
        n_scored: The score is that of this many members.
        front: A fitted transformer that all members share, or None.
        threshold: Where `predict` tells two classes apart.
        cuts: For each out-of-bag row, the threshold that was chosen without it.
    """

    evidence: Evidence
    estimate: Estimate
    classes: np.ndarray
    picks: list[int]
    parts: dict[int, Part]
    fold_models: dict[int, tuple[Part, Indices]]
    calibration: Calibration | None
    scoring: str | bytes | None
    table: tuple[int, str | None, str | None]
    n_scored: int
    front: Any = None
    threshold: float | None = None
    cuts: Array | None = None

    def plain(self) -> dict[str, Any]:
        """Return the fields without any class of ours, and without members that have no place."""
        return vars(self) | {
            "evidence": vars(self.evidence),
            "estimate": tuple(self.estimate),
            "parts": {i: tuple(self.parts[i]) for i in self.picks},
            "fold_models": {
                i: (tuple(self.fold_models[i][0]), self.fold_models[i][1]) for i in self.picks
            },
            "calibration": self.calibration and vars(self.calibration),
        }

    @classmethod
    def of(cls, plain: dict[str, Any]) -> "Basis":
        own: dict[str, Any] = {
            "evidence": Evidence(**plain["evidence"]),
            "estimate": Estimate(*plain["estimate"]),
            "parts": {i: Part(*part) for i, part in plain["parts"].items()},
            "fold_models": {i: (Part(*p), rows) for i, (p, rows) in plain["fold_models"].items()},
            "calibration": plain["calibration"] and Calibration(**plain["calibration"]),
        }
        return cls(**plain | own)

    @property
    def own_scoring(self) -> Any:
        if self.scoring is None:
            raise ValueError("The ensemble's scorer could not be pickled, and so was not kept.")
        return pickle.loads(self.scoring) if isinstance(self.scoring, bytes) else self.scoring

    def judge(self, scoring: Any) -> Judge:
        """Return the judge of the out-of-bag rows, or say why this scorer cannot have one."""
        evidence, classifying = self.evidence, bool(self.classes.size)
        rows = check_rows(np.empty((len(evidence.y), 0)), evidence.y, None, classifying=classifying)
        data = check_data(rows, evidence.weights, None, pairwise=False)
        model = stand_in(None, evidence.method, evidence.values, self.classes)
        if not isinstance(scoring, str) and not callable(scoring):
            raise TypeError(f"scoring must be one scorer's name or a callable, got {scoring!r}.")
        scorers = Scoring(model, scoring, None, evidence.weights is not None)
        judge = Judge(data, self.classes, scorers, Recipe(evidence.method), cuts=self.cuts)
        if math.isnan(judge.scorer(everything := np.arange(rows.n))(evidence.values)):
            kinds = {PROBABILITIES: "probabilities", MARGINS: "margins", "predict": "numbers"}
            kind, reason = (
                kinds.get(evidence.method, "votes"),
                judge.why_not(everything, evidence.values),
            )
            raise ValueError(
                f"The scorer fails on an ensemble whose out-of-bag predictions are {kind}: {reason}"
            )
        return judge


def evaluate(basis: Basis, scoring: Any) -> Evaluation:
    judge = basis.judge(scoring)
    estimate = basis.estimate
    if judge.scoring.portable() != basis.scoring or basis.scoring is None:
        estimate = _estimate(basis.evidence, judge)
    score, error = estimate.of(basis.n_scored), estimate.std_error
    return Evaluation(score, error, (score - _Z * error, score + _Z * error))


def compare(ours: Basis, theirs: Basis) -> Comparison:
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
        (_among(basis.evidence, at), _at(basis.judge(scoring).scorer, at), basis.n_scored)
        for basis, at in ((ours, own), (theirs, other))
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


def with_threshold(basis: Basis, scoring: Any) -> Basis:
    evidence = basis.evidence
    if len(basis.classes) != 2 or evidence.method not in (PROBABILITIES, MARGINS):
        raise ValueError(
            "A threshold needs a classifier of two classes with probabilities or margins."
        )
    judge = replace(basis, cuts=None).judge(scoring)
    leaning = evidence.values if evidence.method == MARGINS else evidence.values[:, 1]
    ordered = np.unique(leaning.astype(float))
    between = np.concatenate([ordered[:1], (ordered[1:] + ordered[:-1]) / 2])
    thresholds = between[np.unique(np.linspace(0, len(between) - 1, _THRESHOLDS).astype(int))]

    def best(seen: Any) -> float:
        at = np.flatnonzero(seen)
        judges = (replace(judge, cuts=np.full(len(leaning), cut)) for cut in thresholds)
        scores = np.nan_to_num([own.scorer(at)(evidence.values[at]) for own in judges], nan=-1e300)
        if seen.all() and len(thresholds) > 1 and not np.ptp(scores):
            raise ValueError("This scorer ignores the threshold. Pass one of labels, such as 'f1'.")
        width = 1 + 2 * (len(thresholds) * _SMOOTHING // _THRESHOLDS // 2)
        return float(thresholds[uniform_filter1d(scores, width, mode="nearest").argmax()])

    threshold, cuts = best(np.ones(len(leaning), dtype=bool)), np.zeros(len(leaning))
    for block in np.unique(evidence.blocks):
        # In time order, only the past may have a say. The first block keeps the usual threshold.
        seen = evidence.blocks < block if evidence.ordered else evidence.blocks != block
        usual = 0.5 if evidence.method == PROBABILITIES else 0.0
        cuts[evidence.blocks == block] = best(seen) if seen.any() else usual
    judge = replace(judge, cuts=cuts)
    own = {"estimate": _estimate(evidence, judge), "scoring": judge.scoring.portable()}
    return replace(basis, threshold=threshold, cuts=cuts, **own)  # type: ignore[arg-type]


def reach(basis: Basis, coverage: float) -> float:
    """Return the error that this share of new rows stay within, as in conformal prediction."""
    evidence = basis.evidence
    if basis.classes.size or evidence.values.ndim > 1:
        raise ValueError(
            "Intervals need a regressor with one prediction for each row. For a classifier, use "
            "model.predict_proba."
        )
    weights = np.ones(len(evidence.y)) if evidence.weights is None else evidence.weights.clip(0)
    if (level := check_share("coverage", coverage) * (len(weights) + 1) / len(weights)) > 1:
        n = len(weights)
        raise ValueError(f"{n} out-of-bag rows allow a coverage of at most {n / (n + 1):.4f}.")

    def quantile(values: Array) -> float:
        errors = np.abs(evidence.y - values)
        shares = np.cumsum(weights[np.argsort(errors)]) / weights.sum()
        return float(np.sort(errors)[np.argmax(shares >= level - 1e-9)])

    lost = basis.estimate.lost(basis.n_scored)
    return (1 - lost) * quantile(evidence.values) + lost * quantile(evidence.single)


def importances(basis: Basis, X: Any, y: Any, n_repeats: int) -> Bunch:
    check_integer("n_repeats", n_repeats, 1)
    rows, evidence = check_rows(X, y, None, classifying=bool(basis.classes.size)), basis.evidence
    if len(getattr(rows.X, "shape", ())) != 2:
        raise TypeError("importances needs an X with columns: an array or a data frame.")
    if (rows.n, fingerprint(rows.y)) != basis.table[:2]:
        raise ValueError(
            "importances needs the rows of the search in their order, to know which of them each "
            "member has seen. For new rows, use sklearn.inspection.permutation_importance."
        )
    judge, recipe = basis.judge(basis.own_scoring), Recipe(evidence.method)
    held = {i: np.flatnonzero(np.isin(evidence.rows, basis.fold_models[i][1])) for i in basis.picks}
    picks = [i for i in basis.picks if len(held[i])]

    def score(X: Any) -> float:
        X, candidates = basis.front.transform(X) if basis.front else X, {}
        for i in set(picks):
            values = recipe.of(basis.fold_models[i][0], take(X, held[i]), len(basis.classes))
            candidates[i] = Candidate(i, held[i], values)
        scored, values = out_of_bag(candidates, picks)  # type: ignore[arg-type]
        return judge.scorer(scored)(basis.calibration(values) if basis.calibration else values)

    X, at, rng = take(rows.X, evidence.rows), len(evidence.rows), np.random.default_rng(0)
    usual = score(X)
    falls = np.array(
        [
            [usual - score(with_column(X, j, rng.permutation(at))) for _ in range(n_repeats)]
            for j in range(X.shape[1])
        ]
    )
    return Bunch(
        importances_mean=falls.mean(axis=1), importances_std=falls.std(axis=1), importances=falls
    )


def _estimate(evidence: Evidence, judge: Judge) -> Estimate:
    estimate = evidence.estimate(judge.scorer)
    least = least_error(judge.scoring.name, estimate.whole, judge.data.rows)
    return estimate._replace(std_error=float(np.fmax(estimate.std_error, least)))


def _among(evidence: Evidence, at: Indices) -> Evidence:
    names = *CrossFit._fields, "y", "labels", "groups", "weights"
    known = {name: values for name in names if (values := getattr(evidence, name)) is not None}
    return replace(evidence, **{name: values[at] for name, values in known.items()})


def _at(scorer: Scorer, rows: Indices) -> Scorer:
    return lambda at: scorer(rows[at])
