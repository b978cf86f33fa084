"""One `fit` from a raw table: read it, and set up its problem, its clock and its study."""

import contextlib
import math
import numbers
import os
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from optuna import Study
from optuna.pruners import NopPruner
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import column_or_1d
from threadpoolctl import threadpool_limits

from optuna_reshuffle._auto.chosen import choose_families
from optuna_reshuffle._auto.monotone import read_monotone
from optuna_reshuffle._auto.space import FAMILIES, FamilySpace
from optuna_reshuffle._auto.stages import Stages
from optuna_reshuffle._averaging.pool import FoldModel, ModelPool
from optuna_reshuffle._families.base import Shape
from optuna_reshuffle._families.reading import check_same_order, read_target
from optuna_reshuffle._fitting.data import check_rows
from optuna_reshuffle._fitting.positive import with_positive_class
from optuna_reshuffle._fitting.task import OutOfTime
from optuna_reshuffle._leaks.findings import Findings
from optuna_reshuffle._leaks.giveaways import the_target_itself
from optuna_reshuffle._resampling.sources import is_fixed
from optuna_reshuffle._run.budget import Budget, shares_of
from optuna_reshuffle._run.cache import CACHE_BYTES, Cache, kept_folds
from optuna_reshuffle._run.cores import count_workers, free_cores
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._session.password import without_password
from optuna_reshuffle._session.resuming import Naming
from optuna_reshuffle._session.session import Session
from optuna_reshuffle._session.settings import Settings
from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._table.cells import Columns, as_table, names_of
from optuna_reshuffle._table.table import fitted_table, keeps_places, levels_of, notes_of
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.shared import Shared
from optuna_reshuffle._utils.silence import restoring_filters

_RESUMING = 0.3  # Fitting a stored study's models again gets this share of the budget.
_ROUNDING = 1e-4  # A smaller relative gap between two scores is no change.
# A fit has one thread, as the workers share the cores. BLAS has one limit for the whole process.
_one_blas_thread = Shared(partial(threadpool_limits, 1, "blas"))


class Earlier(NamedTuple):
    """What a `fit` leaves for a warm start, beside its study. `name` stands for its problem."""

    seed: int
    name: str
    cache: Cache | None = None


@restoring_filters()
def fit_table(model: Any, settings: Settings, X: Any, y: Any, groups: Any, weights: Any) -> None:
    """Set the model's fitted attributes."""
    start = time.monotonic()
    check_same_order(X, y=y, sample_weight=weights, groups=groups)
    X = as_table(X, least_rows=2)
    X, name = Columns.of_frame(X) if names_of(X) else X, getattr(y, "name", None)
    target, y = read_target(X, y, is_classifier(model))
    rows = check_rows(X, y, groups, classifying=is_classifier(model))
    findings = Findings(rows, (settings.group_on, settings.time_on))
    if own := the_target_itself(findings.frame, name):
        raise ValueError(f"The column {own!r} of X is the target itself. Drop it from X.")
    table, matrix = fitted_table(X, findings.unused(settings.cv))
    default = settings.scoring is None or settings.scoring == str(target.scoring)
    scoring = target.scoring if default else with_positive_class(settings.scoring, y)
    target = target if default else target.following(scoring, matrix, y)
    monotone = read_monotone(settings.monotone, table, target)
    shape = Shape.of(
        matrix, levels_of(table), target.for_monotone() if monotone else target, monotone
    )
    options = {"keeps_places": keeps_places(table), "weighted": weights is not None}
    families, notes = choose_families(settings.estimators, shape, **options)
    space = FamilySpace(families, shape)

    warm = settings.warm_start and "_earlier" in vars(model)
    earlier = Earlier(*model._earlier) if warm else None
    if earlier and not isinstance(settings.random_state, numbers.Integral):
        settings.seed = earlier.seed
    problem = _problem(settings, space, scoring, matrix, findings, weights)
    naming = Naming(type(model).__name__, space.identity, (scoring, settings.seed), {})
    where = (
        without_password(str(settings.storage))
        if isinstance(settings.storage, str | os.PathLike)
        else settings.storage is None
    )
    name = f"{naming.name(problem)} {settings.study_name} {where}"
    if earlier and earlier.name == name and earlier.cache:
        problem.cache = earlier.cache
    if earlier and (earlier.name != name or _scores_differently(problem, model.study_)):
        warn(
            "The table or the settings have changed since the last fit, so warm_start begins anew."
        )
        earlier, problem.cache = None, Cache(CACHE_BYTES)

    study, budget = model.study_ if earlier else None, _budget(settings, problem, start)
    session = Session(model, settings, budget, earlier=study, joining=True)
    with (
        _keeping_result(model) if earlier else contextlib.nullcontext(),
        _one_blas_thread,
        threadpool_limits(1, "openmp"),
        session.open(naming, NopPruner(), of_winner=False),
    ):
        model._earlier = Earlier(
            settings.seed, name, problem.cache if settings.warm_start else None
        )
        if not History.of(session.study):
            _mention_earlier_study(session)
        elif budget.timed and not (earlier and earlier.cache):
            _load_models(session)
        Stages(session, space, table, [*notes_of(table), *notes]).run()


def _scores_differently(problem: Problem, study: Study) -> bool:
    """A scorer of the user's own may read a global, say, and so change without a trace."""
    scored = History.of(study).where(lambda entry: entry.complete and entry.record)
    if problem.scoring.name or not scored:
        return False
    best = FoldModel(max(scored, key=lambda entry: entry.score), 0)
    task, cached = (
        ModelPool(problem, partial(map, problem.evaluator)).task(best),
        problem.cache.models.get(best.key),
    )
    assert best.entry.record is not None
    assert task.validation is not None
    rows = problem.data.take(task.validation)
    now = problem.scoring.score(cached.model, *rows) if cached else problem.evaluator(task).score
    return not math.isclose(now, best.entry.record.scores[0], rel_tol=_ROUNDING)


@contextlib.contextmanager
def _keeping_result(model: Any) -> Iterator[None]:
    """If a warm start ends without a result, the earlier one stays."""
    before = dict(vars(model))
    try:
        yield
    finally:
        if "best_estimator_" not in vars(model):
            vars(model).update(before)


def _budget(settings: Settings, problem: Problem, start: float) -> Budget:
    seconds = float(settings.time_budget or math.inf)
    shares = shares_of(None, problem.plan, timed=seconds < math.inf)
    if settings.n_jobs is None and seconds < math.inf:
        settings.n_jobs = free_cores(problem.plan.rows.X.data.nbytes)
    n_workers = count_workers(settings.n_jobs)
    return Budget(problem, start, seconds, shares, settings.n_trials, n_workers, 0, 0)


def _problem(
    settings: Settings, space: FamilySpace, scoring: Any, X: Any, findings: Findings, weights: Any
) -> Problem:
    y, groups = findings.frame.rows.y, findings.frame.rows.group_values
    if weights is not None:
        weights = np.asarray(weights, dtype=float)
        weights = column_or_1d(weights) if weights.ndim else np.full(len(y), weights)
        if weights.min() < 0 or not weights.any():
            raise ValueError("A sample weight is negative, or every weight is zero.")
    return Problem(
        space.shape.target.pick(DummyClassifier(), DummyRegressor()),  # it only names the task
        space,
        X,
        y,
        cv=settings.cv,
        default_cv="rotating",
        scoring=scoring,
        reshuffle=not is_fixed(settings.cv),
        seed=settings.seed,
        groups=groups,
        sample_weight=weights,
        fit_params=None,
        metric=None,
        early_stopping="inner",
        cache_bytes=CACHE_BYTES,
        findings=findings,
    )


def _mention_earlier_study(session: Session) -> None:
    """Say so if the storage has a study of this target whose families have changed since."""
    if session.storage is None or session.settings.study_name:
        return
    now = study_records.read_setup(session.study) or {}
    for other in session.storage.get_all_studies():
        setup = other.user_attrs.get(study_records.SETUP)
        ours = other.study_name.startswith(f"{type(session.owner).__name__}-")
        if (
            ours
            and isinstance(setup, dict)
            and setup.get("y") == now["y"]
            and FAMILIES not in setup
        ):
            return warn(
                f"Study {other.study_name!r} is from release 0.3.0, whose trials cannot be "
                f"replayed. It stays as it is, and {session.study.study_name!r} begins beside it."
            )


def _load_models(session: Session) -> None:
    """Fit a resumed study's models again, the stored ensemble's first, until time is up."""
    budget = session.budget
    shares = (study_records.read_ensemble(session.study) or {}).get("shares")
    members = {share[0] for share in shares or ()}
    pool = ModelPool(budget.problem, session.fit_all(budget.start + _RESUMING * budget.seconds))
    trials = History.of(session.study).where(lambda entry: entry.complete and entry.record)
    with contextlib.suppress(OutOfTime):
        for entry in sorted(trials, key=lambda e: (e.number not in members, -e.score)):
            pool.outputs([FoldModel(entry, fold) for fold in kept_folds(entry.n_folds)])
