"""A tuning problem: the objective and the search class are two ways to use one."""

import copy
import warnings
from collections.abc import Mapping
from typing import Any

from optuna import Study
from optuna.trial import BaseTrial, Trial
from sklearn import config_context
from sklearn.metrics import get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from optuna_reshuffle._fitting.data import check_data, check_rows, fingerprint
from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.models import (
    check_estimator,
    check_names,
    configure,
    fresh,
    last_step,
    settings,
    steps,
)
from optuna_reshuffle._fitting.planner import Planner
from optuna_reshuffle._fitting.scoring import Scoring, score_name
from optuna_reshuffle._resampling.registry import Splitter, Together
from optuna_reshuffle._result.averaging import can_average
from optuna_reshuffle._run.cache import ModelCache
from optuna_reshuffle._run.goals import Goals, neg_predict_time
from optuna_reshuffle._run.splits import HOLDOUT, describe
from optuna_reshuffle._space.ready import VERSIONS, ReadySpace
from optuna_reshuffle._space.space import Space
from optuna_reshuffle._study import formats, records, study_records
from optuna_reshuffle._utils.checks import warn

_SPACE_VERSION = "space version"


class Problem:
    """Estimator, space, data, scorers and plan, checked once. See `ReshufflingObjective`.

    Attributes:
        format: The stored format, whose rules of fitting it follows.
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
        default_cv: str = HOLDOUT,
    ) -> None:
        estimator = check_estimator(estimator)
        if auto := isinstance(space, str) and space == "auto":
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
        self.planner = Planner(cv, default_cv, data.rows, reshuffle=reshuffle, seed=seed)
        self.plan, self.format = self.planner.plan(), formats.FORMAT
        if auto:  # some ranges depend on the folds and the weights
            self.space = space = ReadySpace(estimator, None, self.plan, data.metadata)
        self.evaluator = Evaluator(
            estimator,
            data,
            scorers,
            self.plan,
            early_stopping,
            ready_made=isinstance(space, ReadySpace),
        )
        for params in chosen_steps:
            self.evaluator.check_metadata(params)
        self.planner.warn_if_copies_are_parted()
        self.cache = ModelCache(cache_bytes)
        if self.goals.objectives or not can_average(self.evaluator):
            self.cache = ModelCache(0)
        self._splits = describe(self.plan)
        self._fitting: dict[str, Any] = {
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
            self._fitting[study_records.OBJECTIVES] = list(self.goals.objectives)

    @property
    def identity(self) -> dict[str, Any]:
        """What a study remembers, and must not change while it runs."""
        ready = {_SPACE_VERSION: self.space.version} if isinstance(self.space, ReadySpace) else {}
        return self._splits | self._fitting | ready

    @property
    def identity_for_names(self) -> dict[str, Any]:
        """The same for all versions of a ready-made space, so that a stored study is found."""
        return self.identity | ({_SPACE_VERSION: 1} if isinstance(self.space, ReadySpace) else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "planner" in state:
            vars(self).update(state)
            return
        # Release 0.2.0 pickled other parts, so the problem is built again from its arguments.
        old, plan = state["evaluator"], state["plan"]
        scorers, rows, source = dict(old.scoring.scorers), old.data.rows, plan._source
        if old.scoring.description in get_scorer_names():
            scorers[old.scoring.metric] = old.scoring.description
        named = old.scoring.several and not old.scoring.returns_dict
        with config_context(**old._config), warnings.catch_warnings(action="ignore"):
            Problem.__init__(
                self,
                old.estimator,
                state["space"],
                rows.X,
                rows.target,
                cv=source.draw.args[0] if isinstance(source.draw.args[0], Splitter) else source,
                scoring=scorers if named else scorers[old.scoring.metric],
                reshuffle=plan.traits.reshuffled,
                seed=plan.seed,
                groups=rows.group_values,
                sample_weight=None,
                fit_params=old.data.metadata,
                metric=old.scoring.metric if old.scoring.several else None,
                early_stopping=state["identity"]["early_stopping"],
                cache_bytes=state["cache"].max_bytes,
                goals=state["goals"],
            )

    def params(self, trial: BaseTrial) -> dict[str, Any]:
        """Return a trial's parameters, with copies of the user's objects."""
        return {name: fresh(value) for name, value in self.space.rebuild(trial).items()}

    def of_trial(self, trial: BaseTrial) -> "Problem":
        """Return the problem with the rules and splits under which a trial runs or ran."""
        if isinstance(trial, Trial):
            return self.of_study(trial.study, claim=True)
        record = records.read(trial)
        return self._under(record.format, record.traits.together) if record else self

    def of_study(self, study: Study, *, claim: bool = False) -> "Problem":
        """Return the problem as a study began it, or refuse a study of another problem.

        With `claim`, a new study is marked as this problem's.
        """
        if not isinstance(study, Study):
            raise TypeError(f"Expected an optuna.Study, got {type(study).__name__}.")
        self.goals.check_directions(study)
        problem = self
        if setup := study_records.read_setup(study):
            self._follow_version(setup.get(_SPACE_VERSION))
            problem = self._under(setup["format"], study_records.together(setup))
        setup = problem.identity | self.space.contents() | self._for_display
        study_records.check_setup(study, setup, claim=claim)
        for leak in self.planner.leaks(problem.plan) if claim else ():
            warn(leak)
        return problem

    def _under(self, format: int, together: Together | None) -> "Problem":
        plan = self.planner.plan(together)
        if format == self.format and plan is self.plan:
            return self
        twin = copy.copy(self)
        twin.format, twin.evaluator = format, self.evaluator.in_format(format)
        if plan is not self.plan:
            twin.plan, twin._splits, twin.evaluator = plan, describe(plan), twin.evaluator.on(plan)
        return twin

    def _follow_version(self, version: Any) -> None:
        """A study goes on with the ready-made space that it began with."""
        ready = isinstance(self.space, ReadySpace) and version in list(VERSIONS)
        if ready and version != self.identity[_SPACE_VERSION]:
            evaluator = self.evaluator
            self.space = ReadySpace(
                evaluator.estimator, version, self.plan, evaluator.data.metadata
            )


def _needs_columns(model: Any) -> bool:
    """Whether y must have two axes, even with one output. A Pipeline's steps may have no tags."""
    return hasattr(model, "__sklearn_tags__") and not get_tags(model).target_tags.single_output
