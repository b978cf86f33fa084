"""A tuning problem: what is fitted, on which rows, and how it is scored."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from optuna import Study
from optuna.trial import BaseTrial, Trial
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from optuna_reshuffle._fitting.data import check_data, check_rows, fingerprint
from optuna_reshuffle._fitting.delivery import Queries
from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.growers import OWN_EPOCHS
from optuna_reshuffle._fitting.learner import EstimatorLearner
from optuna_reshuffle._fitting.models import (
    check_estimator,
    check_names,
    configure,
    fresh,
    last_step,
    library,
    settings,
    steps,
)
from optuna_reshuffle._fitting.outputs import Sampling
from optuna_reshuffle._fitting.rules import rules_of
from optuna_reshuffle._fitting.scoring import Scoring, neg_predict_time, score_name
from optuna_reshuffle._fitting.task import Learner
from optuna_reshuffle._fitting.wrappers import innermost
from optuna_reshuffle._leaks.findings import Findings
from optuna_reshuffle._leaks.planner import Planner
from optuna_reshuffle._resampling.plan import Plan, Split
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._resampling.together import Together
from optuna_reshuffle._run.cache import Cache
from optuna_reshuffle._run.goals import Goals
from optuna_reshuffle._run.splits import HOLDOUT, describe
from optuna_reshuffle._space.ready import VERSIONS, ReadySpace
from optuna_reshuffle._space.space import Space
from optuna_reshuffle._study import formats, records, study_records
from optuna_reshuffle._utils.checks import check_choice, check_integer
from optuna_reshuffle._utils.labels import label

_SPACE_VERSION = "space version"


class Problem:
    """The arguments of `ReshufflingObjective`, checked once.

    A stored study keeps the format, the splits and the ready-made space that it began with.
    `of_study` returns the variant of the problem that has those.

    Attributes:
        goals: Further objectives and constraints.
        can_average: Whether the models are classifiers or regressors of one target.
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
        cache_bytes: int,
        goals: Goals = Goals(),  # noqa: B008 (it is frozen)
        default_cv: str = HOLDOUT,
        findings: Findings | None = None,
        enable_pruning: bool = False,
        max_iter: int | None = None,
    ) -> None:
        check_choice("early_stopping", early_stopping, ("inner", "validation"))
        epochs = OWN_EPOCHS if max_iter is None else check_integer("max_iter", max_iter, 1)
        if enable_pruning not in (True, False):
            raise ValueError(f"enable_pruning must be True or False, got {enable_pruning!r}.")
        self._epochs = epochs if enable_pruning else None
        self.estimator, self.goals = check_estimator(estimator), goals
        self._auto = isinstance(space, str) and space == "auto"
        self.space = (
            ReadySpace(self.estimator)
            if self._auto
            else space
            if isinstance(space, Space)
            else Space(space)
        )
        examples = self._check_space()
        model = configure(self.estimator, examples[0] if examples else {}, 0)
        if self.space.function and isinstance(model, Pipeline) and not hasattr(model[-1], "fit"):
            raise ValueError(
                "The Pipeline's last step is a placeholder. Put one of the candidate estimators "
                "there, so that it is known whether the task is classification."
            )
        tags = get_tags(model)
        classifying, keep_column = tags.estimator_type == "classifier", _needs_columns(model)
        rows = check_rows(X, y, groups, classifying=classifying, keep_column=keep_column)
        if y is None and tags.estimator_type == "regressor":
            raise ValueError("This regressor requires y to be passed, but the target y is None.")
        self._data = check_data(rows, sample_weight, fit_params, pairwise=tags.input_tags.pairwise)
        self._scoring = Scoring(model, scoring, metric, "sample_weight" in self._data.metadata)
        if neg_predict_time in self._scoring.scorers.values() and not hasattr(model, "predict"):
            raise TypeError(f"{type(model).__name__} has no predict method to be timed.")
        self.planner = Planner(
            cv, default_cv, self._data.rows, reshuffle=reshuffle, seed=seed, findings=findings
        )
        supervised = tags.estimator_type in ("classifier", "regressor")
        self.can_average = supervised and rows.y is not None and rows.y.ndim == 1
        self.cache = Cache(cache_bytes)
        if goals.objectives or not self.can_average:
            self.cache = Cache(0)
        self._identity: dict[str, Any] = {
            "X": fingerprint(self._data.rows.X),
            "sample_weight": fingerprint(self._data.metadata.get("sample_weight")),
            "scoring": self._scoring.description + goals.description,
            "estimator": [type(step).__name__ for _, step in steps(self.estimator)],
            "estimator settings": settings(self.estimator),
            "early_stopping": early_stopping,
        }
        if enable_pruning:
            self._identity["epochs"] = epochs
        if goals.objectives:
            self._identity[study_records.OBJECTIVES] = list(goals.objectives)
        name = score_name(model) if self._scoring.scorer is None else None
        # A study stores these too, but its name does not depend on them.
        self._further: dict[str, Any] = {study_records.SCORE_NAME: name} if name else {}
        self._further["epochs"] = self._epochs  # even None, so that switching it on is noticed
        own = {k: v for k, v in self._data.metadata.items() if k not in ("sample_weight", "groups")}
        self._further["fit_params"] = {key: _summary(value) for key, value in own.items()}
        self._variants: dict[tuple[int, Plan, int | None], Problem] = {}
        self._bind(formats.FORMAT, self.planner.plan(), None)
        for params in examples:
            self.learner.check(params)
        self.planner.warn_of_leaks()

    @property
    def identity(self) -> dict[str, Any]:
        """What a study's name stands for. It is the same for all versions of a ready-made space."""
        return self._splits | self._identity | ({_SPACE_VERSION: 1} if self._auto else {})

    def params(self, trial: BaseTrial) -> dict[str, Any]:
        """Return a trial's parameters, with copies of the user's objects."""
        return {name: fresh(value) for name, value in self.space.rebuild(trial).items()}

    def check(self, params: Any) -> None:
        """Refuse what a space function has returned, if it cannot be meant."""
        if isinstance(params, Mapping):
            check_names(self.estimator, params)
            self.learner.check(params)

    def check_new_trial(self, params: Any) -> None:
        """Refuse a trial that an old study would run with a fault that has since been fixed."""
        self.planner.check_new_trials(self.plan)
        if self._epochs is not None and self.format < formats.STEPS:
            raise ValueError(
                "An earlier release began this study, without enable_pruning. Begin a new study, "
                "with another study_name."
            )
        if isinstance(self.learner, EstimatorLearner) and (fault := self.learner.old_fault(params)):
            raise ValueError(
                f"An earlier release began this study, and there {fault}, so it takes no new "
                "trials. Its trials still replay. Begin a new study, with another study_name."
            )

    def held_out(self, split: Split, fold: int) -> Indices:
        """Return the rows of a fold whose out-of-bag predictions are kept, in order."""
        rows = split.folds[fold][1]
        if self.plan.traits.in_blocks:  # their borders move, so only the rows that stay compare
            rows = self.plan.shared(self.plan.at(split.seed).folds[0][1])
        return self.evaluator.sampling.of(rows)

    def of_trial(self, trial: BaseTrial) -> "Problem":
        """Return the variant under which a trial runs or ran."""
        if isinstance(trial, Trial):
            return self.of_study(trial.study, claim=True)
        record = records.read(trial)
        return self._variant(record.format, record.together, None) if record else self

    def of_study(self, study: Study, *, claim: bool = False) -> "Problem":
        """Return the variant that a study began with, or refuse a study of another problem.

        With `claim`, a new study is marked as this problem's.
        """
        if not isinstance(study, Study):
            raise TypeError(f"Expected an optuna.Study, got {type(study).__name__}.")
        self.goals.check_directions(study)
        problem = self
        if setup := study_records.read_setup(study):
            version = setup.get(_SPACE_VERSION)
            known = version if self._auto and version in VERSIONS else None
            problem = self._variant(setup["format"], study_records.together(setup), known)
        setup = problem.identity | problem.space.contents() | self._further
        if isinstance(problem.space, ReadySpace):
            setup[_SPACE_VERSION] = problem.space.version
        study_records.check_setup(study, setup, claim=claim)
        return problem

    def _check_space(self) -> list[dict[str, Any]]:
        """Return examples of its parameters. They fill in a Pipeline's placeholders."""
        examples = list(self.space.examples())
        for example in examples:
            check_names(self.estimator, example)
        return [{k: v for k, v in example.items() if v is not None} for example in examples]

    def _variant(self, format: int, together: Together | None, version: int | None) -> "Problem":
        plan, own = self.planner.plan(together), getattr(self.space, "version", None)
        if (key := (format, plan, version or own)) == (self.format, self.plan, own):
            return self
        if key not in self._variants:
            variant = copy.copy(self)
            variant._bind(*key)
            self._variants[key] = variant
        return self._variants[key]

    def _bind(self, format: int, plan: Plan, version: int | None) -> None:
        """Set everything that depends on the format, the splits or the version of the space."""
        self.format, self.plan, self._splits, rules = format, plan, describe(plan), rules_of(format)
        self.data, self.scoring = self._data.under(rules), self._scoring.under(rules)
        if self._auto:  # some ranges depend on the folds and the weights
            self.space = ReadySpace(self.estimator, version, plan, self.data.metadata)
        # XGBoost refuses labels with a gap, which a training fold without some class would have.
        gaps = library(innermost(self.estimator)) == "xgboost" and not plan.trains_on_all_classes
        if plan.rare_row is not None and (self.scoring.needs_every_class or gaps):
            raise ValueError(_too_rare(plan, plan.rare_row, gaps))
        if queries := Queries.among(self.data.metadata, plan.rows.n, innermost(self.estimator)):
            plan = queries.kept_whole(plan)
            if rules.keeps_queries_in_order:
                self.data = replace(self.data, query_sizes=queries.sizes)
        on_validation = self._identity["early_stopping"] == "validation"
        self.learner: Learner = self.space.learner(
            self.estimator, self.data, plan
        ) or EstimatorLearner(
            self.estimator,
            self.data,
            self.scoring,
            plan,
            rules,
            on_validation,
            self._auto,
            self._epochs,
        )
        self.evaluator = Evaluator(self.learner, self.data, self.scoring, plan, Sampling(self.data))


def _summary(value: Any) -> Any:
    """Return a fit parameter as a study stores it. Objects may change, so their class is used."""
    if isinstance(value, list | tuple) and not all(map(np.isscalar, value)):
        return list(map(_summary, value))
    if len(getattr(value, "shape", ())) or isinstance(value, list | tuple):
        return fingerprint(value) if np.shape(value)[0] else ""
    return (
        label(value)
        if np.isscalar(value) or isinstance(value, Mapping | None)
        else type(value).__name__
    )


def _needs_columns(model: Any) -> bool:
    """Whether y must have two axes, even with one output. A Pipeline's steps may have no tags."""
    step = last_step(model)
    return hasattr(step, "__sklearn_tags__") and not get_tags(step).target_tags.single_output


def _too_rare(plan: Plan, row: int, for_training: bool) -> str:
    rows = plan.rows
    members = rows.y == rows.y[row]
    where = "" if rows.groups is None else f" in {len(np.unique(rows.groups[members]))} group(s)"
    if rows.n_copies:
        where += ", as copies of a row count as one group"
    need = "The scorer needs every class on both sides of"
    if for_training:
        need = "XGBoost needs every class in"
    return (
        f"{need} every fold, but {plan.description} cannot give that: class "
        f"{rows.y[[row]].tolist()[0]!r} has {members.sum()} row(s){where}. Use fewer folds or a "
        "holdout, or merge or drop the class."
    )
