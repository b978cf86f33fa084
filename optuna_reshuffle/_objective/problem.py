"""A tuning problem: the objective and the search class are two ways to use one."""

from collections.abc import Mapping
from typing import Any

from optuna import Study
from optuna.trial import BaseTrial, Trial
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from optuna_reshuffle._fitting.averaging import can_average
from optuna_reshuffle._fitting.copies import warn_of_copies
from optuna_reshuffle._fitting.data import check_data, check_rows
from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.fingerprint import fingerprint
from optuna_reshuffle._fitting.models import (
    check_estimator,
    check_names,
    configure,
    fresh,
    last_step,
    settings,
    steps,
)
from optuna_reshuffle._fitting.score_name import score_name
from optuna_reshuffle._fitting.scoring import Scoring
from optuna_reshuffle._objective.cache import ModelCache
from optuna_reshuffle._objective.goals import Goals, neg_predict_time
from optuna_reshuffle._objective.splits import describe
from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._space.ready import VERSIONS, ReadySpace
from optuna_reshuffle._space.space import Space
from optuna_reshuffle._study import formats, records, study_records

_SPACE_VERSION = "space version"


class Problem:
    """Estimator, space, data, scorers and plan, checked once. See `ReshufflingObjective`.

    Attributes:
        identity: What a study remembers, and must not change while it runs.
        goals: Further objectives and constraints.
        cache: The trials' models, for an ensemble.
    """

    def __init__(
        self,
        estimator: Any,
        space: Any,
        X: Any,
        y: Any,
        *,
        cv: Any,
        scoring: Any,
        reshuffle: bool,
        seed: int,
        groups: Any,
        sample_weight: Any,
        fit_params: Mapping[str, Any] | None,
        metric: str | None,
        early_stopping: str,
        cache_bytes: int = 0,
        goals: Goals | None = None,
    ) -> None:
        estimator = check_estimator(estimator)
        if isinstance(space, str) and space == "auto":
            space = ReadySpace(estimator)
        self.space = space if isinstance(space, Space) else Space(space)
        examples = list(self.space.examples())
        for example in examples:
            check_names(estimator, example)
        # A Pipeline whose last step is a placeholder gets its nature from the space.
        chosen_steps = [{k: v for k, v in e.items() if v is not None} for e in examples]
        model = configure(estimator, chosen_steps[0] if chosen_steps else {}, 0)
        if self.space.function and isinstance(model, Pipeline) and not hasattr(model[-1], "fit"):
            raise ValueError(
                "The Pipeline's last step is a placeholder. Put one of the candidate estimators "
                "there, so that it is known whether the task is classification."
            )
        tags = get_tags(model)
        rows = check_rows(
            X,
            y,
            groups,
            classifying=tags.estimator_type == "classifier",
            keep_column=_needs_columns(last_step(model)),
        )
        if y is None and tags.estimator_type == "regressor":
            raise ValueError("This regressor requires y to be passed, but the target y is None.")
        data = check_data(rows, sample_weight, fit_params, pairwise=tags.input_tags.pairwise)
        self.goals = goals or Goals()
        scorers = Scoring(model, scoring, metric, "sample_weight" in data.metadata)
        if neg_predict_time in scorers.scorers.values() and not hasattr(model, "predict"):
            raise TypeError(f"{type(model).__name__} has no predict method to be timed.")
        self.plan = Plan(cv, data.rows, reshuffle=reshuffle, seed=seed)
        self.evaluator = Evaluator(estimator, data, scorers, self.plan, early_stopping)
        for params in chosen_steps:
            self.evaluator.check_metadata(params)
        warn_of_copies(self.plan)
        self.cache = ModelCache(cache_bytes)
        if self.goals.objectives or not can_average(self.evaluator):
            self.cache = ModelCache(0)
        self.identity = describe(self.plan) | {
            "X": fingerprint(data.rows.X),
            "sample_weight": fingerprint(data.metadata.get("sample_weight")),
            "scoring": scorers.description + self.goals.description,
            "estimator": [type(step).__name__ for _, step in steps(estimator)],
            "estimator settings": settings(estimator),
            "early_stopping": early_stopping,
        }
        name = score_name(model) if scorers.scorers[scorers.metric] is None else None
        self._for_display = {study_records.SCORE_NAME: name} if name else {}
        if self.goals.objectives:
            self.identity[study_records.OBJECTIVES] = list(self.goals.objectives)
        if isinstance(space, ReadySpace):
            self.identity[_SPACE_VERSION] = space.version

    def params(self, trial: BaseTrial) -> dict[str, Any]:
        """Return a trial's parameters, with copies of the user's objects."""
        return {name: fresh(value) for name, value in self.space.rebuild(trial).items()}

    def format_of(self, trial: BaseTrial) -> int:
        """Return the format, and so the rules of fitting, under which a trial runs or ran."""
        if isinstance(trial, Trial):
            return self.check_study(trial.study, claim=True)
        return record.format if (record := records.read(trial)) else formats.FORMAT

    def check_study(self, study: Study, *, claim: bool) -> int:
        """Refuse a study of another problem, and return its stored format."""
        if not isinstance(study, Study):
            raise TypeError(f"Expected an optuna.Study, got {type(study).__name__}.")
        self.goals.check_directions(study)
        if isinstance(self.space, ReadySpace) and len(VERSIONS) > 1:
            self._follow_version(study)
        setup = self.identity | self.space.contents() | self._for_display
        return study_records.check_setup(study, setup, claim=claim)

    def _follow_version(self, study: Study) -> None:
        """A study goes on with the ready-made space that it began with."""
        version = (study_records.read_setup(study) or {}).get(_SPACE_VERSION)
        if version != self.identity[_SPACE_VERSION] and version in list(VERSIONS):
            self.space = ReadySpace(self.evaluator.estimator, version)
            self.identity[_SPACE_VERSION] = version


def _needs_columns(model: Any) -> bool:
    """Whether y must have two axes, even with one output. A Pipeline's steps may have no tags."""
    return hasattr(model, "__sklearn_tags__") and not get_tags(model).target_tags.single_output
