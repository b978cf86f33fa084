"""One `fit` from a raw table: read it, run trials of several families, and average them."""

import contextlib
import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
from optuna.pruners import NopPruner
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import Bunch, column_or_1d

from optuna_reshuffle._auto.chosen import choose_families
from optuna_reshuffle._auto.interim import InterimEnsembles
from optuna_reshuffle._auto.learner import FAMILY, own_params
from optuna_reshuffle._auto.schedule import Schedule
from optuna_reshuffle._auto.space import FAMILIES, FamilySpace, first_scores
from optuna_reshuffle._averaging.pool import FoldModel, ModelPool
from optuna_reshuffle._ensemble.candidates import EnsembleOptions
from optuna_reshuffle._ensemble.ensemble import Ensemble
from optuna_reshuffle._families.base import Shape
from optuna_reshuffle._families.target import check_same_order, read_target
from optuna_reshuffle._fitting.data import check_rows
from optuna_reshuffle._fitting.positive import with_positive_class
from optuna_reshuffle._fitting.task import OutOfTime
from optuna_reshuffle._leaks.findings import Findings
from optuna_reshuffle._leaks.giveaways import the_target_itself
from optuna_reshuffle._resampling.sources import is_fixed
from optuna_reshuffle._run.budget import Budget, shares_of
from optuna_reshuffle._run.cache import CACHE_BYTES, kept_folds
from optuna_reshuffle._run.costs import seconds_of
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.run import RunOptions
from optuna_reshuffle._run.workers import count_workers
from optuna_reshuffle._session.resuming import Naming
from optuna_reshuffle._session.session import Session
from optuna_reshuffle._session.settings import Settings
from optuna_reshuffle._study import records, study_records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._table.cells import Columns, as_table, names_of
from optuna_reshuffle._table.table import Table, fitted_table, keeps_places, levels_of, notes_of
from optuna_reshuffle._utils.checks import warn
from optuna_reshuffle._utils.silence import restoring_filters

_RESUMING = 0.3  # Fitting a stored study's models again gets this share of the budget.


@restoring_filters()
def fit_table(model: Any, settings: Settings, X: Any, y: Any, groups: Any, weights: Any) -> None:
    """Set the model's fitted attributes."""
    start = time.monotonic()
    check_same_order(X, y=y, sample_weight=weights, groups=groups)
    X = as_table(X, least_rows=2)
    X, name = Columns(X) if names_of(X) else X, getattr(y, "name", None)
    target, y = read_target(X, y, is_classifier(model))
    rows = check_rows(X, y, groups, classifying=is_classifier(model))
    findings = Findings(rows, (settings.group_on, settings.time_on))
    if own := the_target_itself(findings.frame, name):
        raise ValueError(f"The column {own!r} of X is the target itself. Drop it from X.")
    table, matrix = fitted_table(X, findings.unused(settings.cv))
    shape = Shape.of(matrix, levels_of(table), target)
    options = {"keeps_places": keeps_places(table), "weighted": weights is not None}
    families, notes = choose_families(settings.estimators, shape, **options)
    space = FamilySpace(families, shape)
    default = settings.scoring is None or settings.scoring == str(target.scoring)
    scoring = target.scoring if default else with_positive_class(settings.scoring, y)
    problem = _problem(settings, space, scoring, matrix, findings, weights)

    seconds = float(settings.time_budget or math.inf)
    shares = shares_of(None, problem.plan, timed=seconds < math.inf)
    n_workers = count_workers(settings.n_jobs)
    budget = Budget(problem, start, seconds, shares, settings.n_trials, n_workers, 0, 0)
    session = Session(model, settings, budget)
    naming = Naming(type(model).__name__, space.identity, (scoring, settings.seed), {})
    with session.open(naming, NopPruner(), of_winner=False):
        _run_stages(session, space, table, [*notes_of(table), *notes])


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


def _run_stages(session: Session, space: FamilySpace, table: Table, notes: list[str]) -> None:
    model, settings, budget = session.owner, session.settings, session.budget
    if not History.of(session.study):
        _mention_earlier_study(session)
    elif budget.timed:
        _load_models(session)
    interim = InterimEnsembles(budget, settings.ensemble_size, session.workers.run_all)
    schedule = Schedule(budget, space, interim)
    options = RunOptions(schedule.sampler, NopPruner(), settings.n_trials, keep_outputs=True)
    session.run_trials(schedule, options, settings.n_trials)

    history = History.of(session.study)
    # The best trial takes part even if fitting its model again overruns the budget.
    best = max(history.scored(), key=lambda entry: entry.score)
    among = {entry.number for entry in (best, *history.where(interim.can_use))}
    choice = EnsembleOptions(
        among, budget.last_moment, budget.end, last_use=True, diverse=True, table=table
    )
    result = session.build_ensemble(choice, schedule.refits)

    model.giveaway_ = budget.problem.planner.findings.giveaway
    notes = [*notes, *_failures(history), *[interim.advice()] * (model.giveaway_ is None)]
    model.leaderboard_, model.columns_ = _leaderboard(history, result, space), table.columns_
    vars(model).update({name: value for name, value in vars(table).items() if name.endswith("in_")})
    curve = [(point.seconds, result.score + point.gain - interim[-1].gain) for point in interim]
    session.save(_explained(result, notes), curve)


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
    budget, shares = (
        session.budget,
        (study_records.read_ensemble(session.study) or {}).get("shares"),
    )
    members = {share[0] for share in shares or ()}
    pool = ModelPool(budget.problem, session.fit_all(budget.start + _RESUMING * budget.seconds))
    trials = History.of(session.study).where(lambda entry: entry.complete and entry.record)
    with contextlib.suppress(OutOfTime):
        for entry in sorted(trials, key=lambda e: (e.number not in members, -e.score)):
            pool.outputs([FoldModel(entry, fold) for fold in kept_folds(entry.n_folds)])


def _leaderboard(history: History, result: Ensemble, space: FamilySpace) -> Bunch:
    trials, rows = space.by_family(history.informative()), []
    scores = {name: entry.score for name, entry in first_scores(trials).items()}
    for name, own in ((name, own) for name, own in trials.items() if own):
        seconds = sum(seconds_of(entry, entry.n_folds) or 0 for entry in own)
        weight = sum(member.weight for member in result.members if member.family == name)
        rows.append((name, len(own), seconds, scores.get(name, np.nan), float(weight)))
    columns = zip(*sorted(rows, key=lambda row: -row[-1]), strict=True)
    names = "family", "trials", "seconds", "score", "weight"
    return Bunch(**dict(zip(names, map(np.array, columns), strict=True)))


def _failures(history: History) -> list[str]:
    reasons = {e.params.get(FAMILY): records.failure(e.trial) for e in history if e.failed}
    return [f"Trials of {family} failed in {reason}" for family, reason in reasons.items()]


def _explained(result: Ensemble, notes: list[str]) -> Ensemble:
    """Return the result with these notes too, and its members' parameters under plain names."""
    members = tuple(replace(member, params=own_params(member.params)) for member in result.members)
    return replace(result, members=members, notes=(*result.notes, *notes))
