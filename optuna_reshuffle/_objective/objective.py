"""The objective that users pass to `study.optimize`."""

import math
from collections.abc import Mapping
from typing import Any

from optuna import Study, TrialPruned
from optuna.study import StudyDirection
from optuna.trial import BaseTrial, FrozenTrial, Trial
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from optuna_reshuffle._fitting.data import check_data, check_rows
from optuna_reshuffle._fitting.evaluator import Evaluator, FoldResult, median_rounds
from optuna_reshuffle._fitting.fingerprint import fingerprint
from optuna_reshuffle._fitting.models import (
    check_estimator,
    check_names,
    configure,
    settings,
    steps,
)
from optuna_reshuffle._fitting.recipe import average, check_averaging
from optuna_reshuffle._fitting.scoring import Scoring
from optuna_reshuffle._objective.splits import copied, describe, split_of
from optuna_reshuffle._resampling.plan import Plan, Split
from optuna_reshuffle._resampling.schemes import Fold
from optuna_reshuffle._selection.confirm import Confirmation
from optuna_reshuffle._selection.results import Finalist, Selection
from optuna_reshuffle._selection.select import choose
from optuna_reshuffle._space.space import Space
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._tuning.pruner import report_fold
from optuna_reshuffle._utils.checks import check_integer, logger, warn

_MEASURING_TRIALS = 10  # how many single-fold trials also measure their score's noise
_HOPELESS_AFTER = 8  # failures in a study in which nothing has worked


class ReshufflingObjective:
    """Score an estimator on a fresh, seeded, replayable split in every trial.

    Calling it with a trial returns the mean validation score. Higher is better, so the study must
    maximise. Calling it with a finished trial replays that trial and writes nothing.

    With several folds it reports to the study's pruner after each. On reshuffled folds,
    `MedianPruner`, Optuna's default, is overruled where split luck could explain the gap.

    Args:
        estimator: Any scikit-learn-compatible estimator or Pipeline. It is copied, never changed.
        space: A dict of Optuna distributions, SciPy distributions or lists of any objects; a
            list of such dicts; or a function `trial -> params`.
        X: The features: an array, data frame, sparse matrix or list.
        y: The target, if there is one.
        cv: A name from `list_splitters()`, a `make_splitter` result, a number of folds, a
            scikit-learn splitter (a copy is reseeded) or a list of index pairs.
        scoring: A scorer's name, a callable `(model, X, y)`, or a list or dict of several.
            None uses the estimator's `score`.
        reshuffle: False gives every trial the same splits.
        seed: The root of all split seeds, and of every `random_state` that is None.
        groups: One label per row; no group is ever on both sides of a built-in scheme.
        sample_weight: One weight per row, for fitting, early stopping, scoring and refitting.
        fit_params: Further arguments of `fit`. Those with one entry per row are sliced.
        metric: Which of several scorers to optimise. All are recorded.
        early_stopping: Where XGBoost, LightGBM and CatBoost stop, if they are set to: on an
            `"inner"` fifth of the training fold, or on the `"validation"` fold, which trains on
            more rows but makes the score optimistic.
    """

    def __init__(
        self,
        estimator: Any,
        space: Any,
        X: Any,
        y: Any = None,
        *,
        cv: Any = "holdout",
        scoring: Any = None,
        reshuffle: bool = True,
        seed: int = 0,
        groups: Any = None,
        sample_weight: Any = None,
        fit_params: Mapping[str, Any] | None = None,
        metric: str | None = None,
        early_stopping: str = "inner",
    ) -> None:
        estimator = check_estimator(estimator)
        self._space = space if isinstance(space, Space) else Space(space)
        examples = list(self._space.examples())
        for example in examples:
            check_names(estimator, example)
        # A Pipeline whose last step is a placeholder gets its nature from the space.
        chosen_steps = [{k: v for k, v in e.items() if v is not None} for e in examples]
        model = configure(estimator, chosen_steps[0] if chosen_steps else {}, 0)
        if isinstance(model, Pipeline) and not hasattr(model[-1], "fit"):
            raise ValueError(
                "The Pipeline's last step is a placeholder. Put one of the candidate estimators "
                "there, so that it is known whether the task is classification."
            )
        tags = get_tags(model)
        rows = check_rows(X, y, groups, classifying=tags.estimator_type == "classifier")
        if y is None and tags.estimator_type == "regressor":
            raise ValueError("This regressor requires y to be passed, but the target y is None.")
        data = check_data(rows, sample_weight, fit_params, pairwise=tags.input_tags.pairwise)
        scorers = Scoring(model, scoring, metric, "sample_weight" in data.metadata)
        self._plan = Plan(cv, data.rows, reshuffle=reshuffle, seed=seed)
        self._evaluator = Evaluator(estimator, data, scorers, self._plan, early_stopping)
        for params in chosen_steps:
            self._evaluator.check_metadata(params)
        self._setup = describe(self._plan) | {
            "X": fingerprint(data.rows.X),
            "sample_weight": fingerprint(data.metadata.get("sample_weight")),
            "scoring": scorers.description,
            "estimator": [type(step).__name__ for _, step in steps(estimator)],
            "estimator settings": settings(estimator),
            "early_stopping": early_stopping,
        }

    def __call__(self, trial: BaseTrial) -> float:
        if isinstance(trial, FrozenTrial):
            return self._replay(trial)
        if isinstance(trial, Trial):
            self._check_study(trial.study, claim=True)
        records.clear_results(trial)
        split = split_of(trial, self._plan)
        results: list[FoldResult] = []
        try:
            return self._run(trial, split, results)
        except (KeyboardInterrupt, SystemExit):
            records.write_failure(trial, records.INTERRUPTED)
            raise
        finally:
            records.write_results(trial, results)

    def splits(self, trial: BaseTrial) -> list[Fold]:
        """Return the `(train, validation)` row positions of a running or finished trial.

        Raises:
            ValueError: If the stored seed no longer gives the stored hash of the indices.
        """
        return copied(split_of(trial, self._plan))

    def select(
        self, study: Study, *, confirm_fits: int = 50, n_jobs: int | None = None
    ) -> Selection:
        """Pick the winner and estimate its score without the luck of having been picked.

        A surrogate of the score shortlists finalists, which then meet on fresh, shared folds.
        The result is deterministic, and the study is not changed.

        Args:
            study: A study of this objective, with at least one complete trial.
            confirm_fits: The most fits to spend. With 0, the surrogate decides alone.
            n_jobs: How many of those fits joblib runs at once.
        """
        self._check_study(study, claim=False)
        confirmation = Confirmation(
            self._evaluator, check_integer("confirm_fits", confirm_fits, 0), n_jobs
        )
        return choose(History.read(study, "select"), self._space.rebuild, confirmation)

    def refit(self, choice: Selection | Finalist | BaseTrial, *, top_k: int = 1) -> Any:
        """Fit on all rows, and return a model that needs nothing of this package to load.

        A booster that stops early trains for the median of its best rounds over its folds.

        Args:
            choice: The result of `select`, one of its finalists, or any trial.
            top_k: Average this many finalists, or all if there are fewer: the winner, and those
                that scored best together with it. See `Selection.ensemble_order`. An average of
                margins, as of SVCs, cannot be cloned and fitted again.
        """
        check_integer("top_k", top_k, 1)
        if isinstance(choice, Selection):
            place = {number: i for i, number in enumerate(choice.ensemble_order)}
            winner, *others = choice.finalists
            others.sort(key=lambda f: place.get(f.trial_number, len(place)))
            chosen = [(f.params, f.rounds) for f in (winner, *others)][:top_k]
        elif top_k > 1:
            raise ValueError("top_k > 1 needs finalists: pass the result of select(study).")
        elif isinstance(choice, Finalist):
            chosen = [(choice.params, choice.rounds)]
        elif isinstance(choice, BaseTrial):
            record = records.read(choice)
            chosen = [(self._space.rebuild(choice), median_rounds(record.rounds if record else []))]
        else:
            raise TypeError(
                f"refit takes the result of select(), a finalist or a trial, got {choice!r}."
            )
        if top_k == 1:
            return self._evaluator.refit(*chosen[0])
        check_averaging(self._evaluator)
        return average(chosen, self._evaluator)

    def _check_study(self, study: Study, *, claim: bool) -> None:
        if not isinstance(study, Study):
            raise TypeError(f"Expected an optuna.Study, got {type(study).__name__}.")
        if study.directions != [StudyDirection.MAXIMIZE]:
            raise ValueError(
                "ReshufflingObjective returns one score for which higher is better, as in "
                'scikit-learn. Use optuna.create_study(direction="maximize").'
            )
        records.check_setup(study, self._setup, claim=claim)

    def _run(self, trial: BaseTrial, split: Split, results: list[FoldResult]) -> float:
        params = self._space.suggest(trial)
        if self._space.function:  # a dict was checked on construction
            check_names(self._evaluator.estimator, params)
            self._evaluator.check_metadata(params)
        measure = len(split.folds) == 1 and trial.number < _MEASURING_TRIALS
        scores = []
        for fold in split.folds:
            try:
                results.append(
                    self._evaluator.score(params, fold, split.seed, measure_noise=measure)
                )
            except Exception as error:
                reason = f"fold {len(results)}: {type(error).__name__}: {error}"
                records.write_failure(trial, reason)
                if not isinstance(trial, Trial) or _hopeless(trial.study):
                    error.add_note(f"No trial has succeeded. This one had the parameters {params}.")
                    raise
                logger.warning("Trial %d failed in %s", trial.number, reason)
                return math.nan  # Optuna fails the trial and goes on
            scores.append(results[-1].score)
            if isinstance(trial, Trial) and report_fold(
                trial, scores, len(split.folds), self._plan.traits.reshuffled
            ):
                raise TrialPruned(f"After {len(scores)} of {len(split.folds)} folds.")
        return math.fsum(scores) / len(scores)

    def _replay(self, trial: FrozenTrial) -> float:
        split, params = split_of(trial, self._plan), self._space.rebuild(trial)
        scores = [self._evaluator.score(params, fold, split.seed).score for fold in split.folds]
        stored = record.scores if (record := records.read(trial)) else []
        if not all(
            math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-9)
            for a, b in zip(scores, stored, strict=False)
        ):
            warn(
                f"Trial {trial.number} was replayed on the same rows but scored differently. The "
                "features, estimator or scorer differ, or the fit is not deterministic."
            )
        return math.fsum(scores) / len(scores)


def _hopeless(study: Study) -> bool:
    history = History.read(study, "ReshufflingObjective", allow_constraints=True)
    return history.nothing_worked and sum(e.failed for e in history) + 1 >= _HOPELESS_AFTER
