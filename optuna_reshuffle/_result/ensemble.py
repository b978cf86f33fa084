"""Average the models that a study's trials fitted."""

import copy
import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import FrozenTrial
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score

from optuna_reshuffle._fitting.data import take
from optuna_reshuffle._fitting.models import last_step
from optuna_reshuffle._fitting.outputs import Outputs, Sampling, outputs_of
from optuna_reshuffle._fitting.scoring import score_name
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._result.averaging import check_averaging
from optuna_reshuffle._result.crossfit import bootstrap_error, cross_fit
from optuna_reshuffle._result.feasible import feasible_trials
from optuna_reshuffle._result.judge import Blend, why_unscored
from optuna_reshuffle._result.members import Candidate, distinct, out_of_bag, pick
from optuna_reshuffle._result.notes import at_least_sampling_error, notes_on
from optuna_reshuffle._result.out_of_bag import FoldModel, Replayer
from optuna_reshuffle._result.results import Ensemble, Member
from optuna_reshuffle._result.select import NO_SPREAD, choose, fitting_the_space
from optuna_reshuffle._result.winner import member_params
from optuna_reshuffle._run.cache import kept_folds
from optuna_reshuffle._run.goals import is_timed
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._study.levelling import levelled, share_of
from optuna_reshuffle._utils.checks import check_integer, warn

# Beyond these, only the best trials are candidates. That bounds time and memory, but a choice on
# all rows makes the score a little optimistic.
_MOST_CANDIDATES = 500
_MOST_VALUES = 25_000_000
# Standard errors below the best trial at which another is clearly worse. With fewer, the trials of
# a fold that happens to be hard would be lost.
_CLEARLY = 4
_NOISE_RESAMPLES = 30  # that line needs no more precision
# From so many validation rows on, clearly worse models are not even tried as complements: they
# seldom help there, and fitting them again is dear.
_MANY_ROWS = 1000
_SHARED_ROWS = 40_000  # predicted in all, where candidates are few: more give a surer score, slowly
# With fewer out-of-bag rows, trials that validated on many more give the better estimate. A higher
# limit prefers it more often, though it is of one model and not of the average.
_FEW_ROWS = 200
_TRIED_ROWS = 200  # to tell what an estimator's own score is: more only take longer


def check_ensemble(problem: Problem, size: int, name: str = "size") -> None:
    """Refuse what cannot be ensembled, as far as can be told without a fit."""
    check_integer(name, size, 1)
    check_averaging(problem.evaluator, what="An ensemble")
    if is_timed(problem.evaluator.scoring):
        raise ValueError(
            "An ensemble is slower than its members, so it cannot serve a study of prediction "
            "time. Use select(study)."
        )


def build_ensemble(
    problem: Problem,
    study: Study,
    size: int,
    n_jobs: int | None,
    among: Collection[int] | None = None,
    *,
    last_use: bool = False,
) -> Ensemble:
    """`among` holds the numbers of the trials that may be members; by default all may.

    With `last_use`, the cache is about to be dropped, and the members are not copied out of it.
    """
    check_ensemble(problem, size)
    problem = problem.of_study(study)
    evaluator = problem.evaluator
    history = History.read(study, "ensemble", allow_constraints=True)
    trials = history.where(lambda e: among is None or e.number in among)
    trials = feasible_trials(history, fitting_the_space(trials.scored(), problem.params))
    pool = _Pool(Replayer(problem, n_jobs))
    models, plausible = pool.candidates(trials)
    blend = pool.blend(models)
    if blend.recipe.caveat:
        warn(blend.recipe.caveat)
    models = [models[i] for i in blend.recipe.members]
    if not any(model.entry in plausible for model in models):  # the recipe left those out
        plausible = {model.entry for model in models}
    outputs = pool.outputs(models)
    candidates = [
        Candidate(model.entry.number, own.rows, values, model.entry in plausible)
        for model, own, values in zip(models, outputs, blend.comparable(outputs), strict=True)
    ]
    picks = pick(
        candidates,
        np.ones(problem.plan.rows.n, dtype=bool),
        size,
        blend,
        problem.plan.traits.in_blocks,
    )
    weights = {models[i]: count / size for i, count in Counter(picks).most_common()}
    # Copies, so that nothing done to the result reaches a cache that is used again.
    fitted = [m if last_use else copy.deepcopy(m) for m in pool.replayer.models(list(weights))]
    # With fewer than two rows per class, scikit-learn would suspect a regression and warn.
    everything, each_class = np.arange(problem.plan.rows.n), pool.sampling.each_class
    X, y, _ = evaluator.data.take(
        np.union1d(everything[: 2 * len(each_class)], each_class), everything
    )
    with config_context(enable_metadata_routing=False):
        recipe = replace(blend.recipe, members=range(len(fitted)))
        model = recipe.build(fitted, pool.outputs(list(weights)), X, y, list(weights.values()))
        if calibration := blend.calibration(*out_of_bag(candidates, picks)):
            model = calibration.build(model, X, y)
    if blend.evaluator.scoring.scorers[evaluator.scoring.metric] is None:
        pool.check_own_score(fitted[0], next(iter(weights)))
    members = tuple(
        Member(
            e.number,
            fold,
            weight,
            member_params(problem, e.trial, fold),
            type(last_step(m)).__name__,
            e.value,
        )
        for ((e, fold), weight), m in zip(weights.items(), fitted, strict=True)
    )
    rows, predictions, score, error, curve = cross_fit(candidates, picks, blend, problem.plan)
    # Margins were centred so that members compare. The model keeps their offsets.
    predictions += np.mean(
        [blend.recipe.values(outputs[i]).mean() - candidates[i].values.mean() for i in picks]
    )
    notes = []
    record = models[0].entry.record
    if record and len(rows) < min(_FEW_ROWS, record.n_folds * record.n_validation / 2):
        single = choose(trials)
        score, error, curve = single.score, single.std_error, {size: single.score}
        notes.append(
            f"The members held out only {len(rows)} rows, so the score is that of the best single "
            "configuration, over all folds."
        )
    elif problem.plan.traits.in_blocks and (single := choose(trials)).score < score:
        # Members were chosen on the neighbours of the rows that score them, which flatters.
        curve = {n: own - score + single.score for n, own in curve.items()}
        score = single.score
    error, share = (
        at_least_sampling_error(problem, score, error),
        max(share_of(e) for e, _ in weights),
    )
    notes = [*notes_on(problem, history, share, score, error), *notes, *[NO_SPREAD] * (error == 0)]
    counts = pool.replayer.n_fits, len(history.informative())
    return Ensemble(model, score, error, members, rows, predictions, curve, *counts, tuple(notes))


class EarlyCheck:
    """A callback that refuses, after the first trial, models or a scorer that suit no average."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._done = problem, False

    def __call__(self, study: Study, trial: FrozenTrial) -> None:
        if not self._done and (entry := Entry(trial, 1)).complete:
            self._done = True
            _Pool(Replayer(self._problem.of_study(study), None)).blend(
                [FoldModel(entry, entry.n_folds - 1)]
            )


class _Pool:
    """Fold models' outputs on the rows that they held out, each computed once and on demand."""

    def __init__(self, replayer: Replayer) -> None:
        self.replayer, self.evaluator = replayer, replayer.evaluator
        self.plan = replayer.problem.plan
        self.sampling = Sampling(self.evaluator.data)
        self._outputs: dict[FoldModel, Outputs] = {}
        self._rows: dict[tuple[str, int], Indices] = {}
        self._lean = True

    def candidates(self, trials: History) -> tuple[list[FoldModel], set[Entry]]:
        """Return the models to choose from, and the trials that are not clearly below the best."""
        ranked = [e for e in levelled(trials) if e.record and e.record.scores]
        ranked.sort(key=lambda entry: -entry.score)
        if not ranked or not (record := ranked[0].record):
            raise ValueError("No complete trial of this study ran through ReshufflingObjective.")
        folds = self._folds(ranked[0])
        n_values = self.sampling.n_values(record.n_validation)
        most = max(min(_MOST_CANDIDATES, _MOST_VALUES // n_values) // len(folds), 1)
        models = [FoldModel(entry, fold) for entry in ranked[:most] for fold in folds]
        if few_rows := record.n_validation < _MANY_ROWS:
            self.outputs(models)  # together, so that workers can share the replays
        # The rows of a block depend on each other, so they cannot show what is clearly worse.
        plausible, noise = {ranked[0]}, math.inf if self.plan.traits.in_blocks else 0.0
        for entry in ranked[1:most]:
            gap = ranked[0].score - entry.score
            if gap > _CLEARLY * noise:
                noise = max(noise, self._noise(FoldModel(entry, folds[0])))
            if gap > _CLEARLY * noise:
                break
            plausible.add(entry)
        models = [m for m in models if few_rows or m.entry in plausible]
        wider = Sampling(self.evaluator.data, _SHARED_ROWS // len(models))
        if wider.n_values(record.n_validation) > n_values:
            self.sampling, self._outputs, self._rows = wider, {}, {}
        return models, plausible

    def outputs(self, models: Sequence[FoldModel]) -> list[Outputs]:
        missing = [model for model in models if model not in self._outputs]
        for key, model in zip(missing, self.replayer.models(missing), strict=True):
            check_averaging(self.evaluator, model, what="An ensemble")
            rows = self._held_out(key)
            X = take(self.evaluator.data.rows.X, rows)
            self._outputs[key] = outputs_of(model, X, rows, self.sampling.classes, lean=self._lean)
        return [self._outputs[model] for model in models]

    def blend(self, models: Sequence[FoldModel]) -> Blend:
        blend = Blend.of(self.evaluator, self.outputs(models))
        if self._lean and (blend is None or blend.recipe.caveat):  # margins may be needed after all
            self._outputs, self._lean = {}, False
            return self.blend(models)
        if blend:
            return blend
        raise ValueError(
            "The scorer cannot score an average: it must use only the model's predict, "
            "predict_proba or decision_function, on the X that it is given. Use a single winner. "
            f"It gave: {why_unscored(self.evaluator, self.outputs(models))}"
        )

    def check_own_score(self, fitted: Any, model: FoldModel) -> None:
        """Where its members' own `score` cannot judge an average, accuracy or R² does."""
        if score_name(fitted):
            return
        rows = self._held_out(model)[:_TRIED_ROWS]
        X, y, _ = self.evaluator.data.take(rows, np.arange(self.plan.rows.n))
        name, usual = ("accuracy", accuracy_score) if is_classifier(fitted) else ("R²", r2_score)
        own = self.evaluator.try_score(fitted, X, y, {}) if len(rows) > 1 else None
        if own is not None and abs(own - usual(y, fitted.predict(X))) > 1e-4:
            warn(
                f"{type(last_step(fitted)).__name__}.score is not {name}, by which the ensemble is "
                "chosen and scored. Pass scoring= to judge trials and ensemble alike."
            )

    def _held_out(self, model: FoldModel) -> Indices:
        """Return the rows to predict. Trials with one split share the cost of drawing it."""
        r = model.entry.record
        in_blocks = self.plan.traits.in_blocks
        key = f"{r.fold_key} {in_blocks or r.n_validation}" if r else "", model.fold
        if key not in self._rows:
            (_, rows), seed = self.replayer.fold(model)
            if in_blocks:  # their borders move, so models compare only on the rows that stay
                rows = self.plan.shared(self.plan.at(seed).folds[0][1])
            self._rows[key] = self.sampling.of(distinct(rows))
        return self._rows[key]

    def _folds(self, entry: Entry) -> Sequence[int]:
        if not self.plan.traits.ordered:
            return kept_folds(entry.n_folds)
        # The models of earlier folds have missed the latest rows, and would only dilute the last.
        folds = self.plan.for_trial(entry.number).folds
        return [max(range(len(folds)), key=lambda k: (folds[k][0].max(), len(folds[k][0])))]

    def _noise(self, model: FoldModel) -> float:
        """Return the standard error of a trial's score, or infinity if its rows cannot tell."""
        blend, [outputs], record = self.blend([model]), self.outputs([model]), model.entry.record
        values = blend.recipe.values(outputs)
        error = bootstrap_error(outputs.rows, values, blend, self.plan.rows, _NOISE_RESAMPLES)
        if math.isnan(error) or record is None:
            return math.inf
        return error * math.sqrt(len(outputs.rows) / record.n_validation / record.n_folds)
