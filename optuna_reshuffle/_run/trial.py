"""One trial: draw its split and its parameters, fit its folds, and record what happened."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

from optuna import Study, TrialPruned
from optuna.pruners import NopPruner
from optuna.trial import BaseTrial, FrozenTrial, Trial, TrialState

from optuna_reshuffle._fitting.task import Fit, FoldResult, OutOfTime, Pruned, Task, median_rounds
from optuna_reshuffle._resampling.plan import Split, Subsample
from optuna_reshuffle._run.cache import kept_folds, trial_key
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.splits import split_of
from optuna_reshuffle._space import finite
from optuna_reshuffle._study import formats, records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._tuning.pruner import report_fold
from optuna_reshuffle._tuning.reports import Reports
from optuna_reshuffle._utils.checks import logger, warn

_MEASURING_TRIALS = 10  # The first trials of one fold also measure the noise of their score.
# A study is given up after this many failures without a success. Where one configuration in five
# works, random draws miss them all 30 times in a row in about one study of 800.
_HOPELESS_AFTER = 30
_HOPELESS_AFTER_ALL_POINTS = 8  # Fewer suffice once every point of a finite space has failed.


class Proposal(NamedTuple):
    params: Any
    split: Split


def propose(problem: Problem, trial: BaseTrial, subsample: Subsample | None = None) -> Proposal:
    """The split is recorded first, so that a sampler can see how many rows the trial gets."""
    split = split_of(trial, problem.plan, problem.format, subsample)
    records.clear_results(trial)
    params = problem.space.suggest(trial)
    if isinstance(trial, Trial):
        problem.check_new_trial(params)
    if problem.space.function:  # a dict was checked on construction
        problem.check(params)
    else:
        records.write_values(trial, params)
    return Proposal(params, split)


def score(
    problem: Problem,
    trial: BaseTrial,
    proposal: Proposal,
    fit: Fit,
    *,
    sign: int = 1,
    keep_outputs: bool = False,
    raises: bool | None = None,
) -> Any:
    """Return the mean score, a tuple of them for several objectives, or NaN if a fit fails.

    The `sign` of a minimising study is -1, and its trials return and report the negated score.
    `raises` says whether a failed fit ends the study. By default, only if nothing else has worked.
    """
    (params, split), start = proposal, time.monotonic()
    results: list[FoldResult] = []
    if sign < 0:
        records.write_negated(trial)
    # A pruner sees one score, and would hold a feasible trial to the infeasible ones'.
    prunable = trial if isinstance(trial, Trial) and not problem.goals else None
    reports = Reports(prunable, sign) if prunable and _in_rounds(problem, prunable, split) else None
    try:
        for k in range(len(split.folds)):
            results.append(_score_fold(problem, trial, proposal, k, fit, keep_outputs, reports))
            if reports and reports.finish(results[0].steps, results[0].score):
                break
            scores, reshuffled = [sign * r.score for r in results], problem.plan.traits.reshuffled
            if prunable and report_fold(prunable, scores, len(split.folds), reshuffled):
                raise TrialPruned(f"After {len(scores)} of {len(split.folds)} folds.")
    except _FitFailed as failed:
        error = failed.args[0]
    except Pruned:
        assert reports is not None
        raise reports.outcome() from None
    except OutOfTime:
        records.write_out_of_time(trial, time.monotonic() - start)
        raise TrialPruned("It took longer than the time budget allows.") from None
    except (KeyboardInterrupt, SystemExit):
        records.write_failure(trial, records.INTERRUPTED)
        raise
    else:
        if problem.goals.least:
            records.write_constraints(trial, problem.goals.shortfalls(results))
        return problem.goals.values(results, sign)
    finally:
        records.write_results(trial, results)
        if rounds := median_rounds([result.rounds for result in results if result.rounds]):
            fixed = problem.learner.without_stopping(params, rounds, results[0].derived)
            records.write_fixed(trial, fixed)
    reason = f"fold {len(results)}: {type(error).__name__}: {error}"
    records.write_failure(trial, reason)
    if raises:
        error.add_note(f"Trial {trial.number} had the parameters {params}.")
        raise error
    if not isinstance(trial, Trial) or (raises is None and _hopeless(trial.study)):
        error.add_note(f"No trial has succeeded. This one had the parameters {params}.")
        raise error
    logger.warning("Trial %d failed in %s", trial.number, reason)
    error.__traceback__ = None  # it leads back to this frame, and would keep the model alive
    return math.nan  # Optuna fails the trial and goes on


def replay(problem: Problem, trial: FrozenTrial, fit: Fit) -> Any:
    """Score a finished trial again, and write nothing."""
    split, record = split_of(trial, problem.plan, problem.format), records.read(trial)
    assert record is not None
    params = problem.space.rebuild(trial)
    results = [
        fit(Task(params, *fold, split.seed, cut_off=record.cut_off_in(k), number=trial.number))
        for k, fold in enumerate(split.folds)
    ]
    pairs = zip(results, [] if problem.scoring.is_timed else record.scores, strict=False)
    if not all(same_score(result.score, stored) for result, stored in pairs):
        warn(
            f"Trial {trial.number} was replayed on the same rows but scored differently. The "
            "features, estimator or scorer differ, or the fit is not deterministic."
        )
    return problem.goals.values(results)


def same_score(now: float, stored: float) -> bool:
    return math.isclose(now, stored, rel_tol=1e-6, abs_tol=1e-9)


class _FitFailed(Exception):
    """Carries a fit's error, to tell it from an error of the pruner or the storage."""


def _in_rounds(problem: Problem, trial: Trial, split: Split) -> bool:
    """Whether the pruner's steps are rounds or epochs. In older studies they are always folds."""
    has_pruner = not isinstance(trial.study.pruner, NopPruner)
    can_score = problem.format >= formats.STEPS and not problem.scoring.is_timed
    return has_pruner and can_score and len(split.folds) == 1


def _score_fold(
    problem: Problem,
    trial: BaseTrial,
    proposal: Proposal,
    k: int,
    fit: Fit,
    keep_outputs: bool,
    reports: Reports | None,
) -> FoldResult:
    (params, split), cache = proposal, problem.cache
    keep = bool(cache.max_bytes) and k in kept_folds(len(split.folds))
    task = Task(
        params,
        *split.folds[k],
        split.seed,
        number=trial.number,
        keep_model=keep,
        predict=problem.held_out(split, k) if keep and keep_outputs else None,
        measure_noise=len(split.folds) == 1 and trial.number < _MEASURING_TRIALS,
        report=reports,
    )
    try:
        problem.goals.check(result := fit(task))
    except (OutOfTime, Pruned, TrialPruned):
        raise
    except Exception as error:
        raise _FitFailed(error) from None
    if keep:
        cache.put((trial_key(trial), k), result)
    return replace(result, fitted=None, outputs=None)


def _hopeless(study: Study) -> bool:
    """Whether the trial that is failing now should raise its error and end the study."""
    history = History.of(study)
    if not history.nothing_worked:
        return False
    # Only this run counts: the cause of an earlier one's failures may have been mended.
    started = history.where(lambda entry: entry.trial.state is not TrialState.WAITING)
    run = next((run for entry in reversed(started) if (run := records.run_of(entry.trial))), "")
    # Failures are quick, so among workers the trials that are still running are the promising ones.
    ours = started.where(
        lambda e: (
            records.run_of(e.trial) == run
            and (e.failed or (run and e.trial.state is TrialState.RUNNING))
        )
    )
    failed = ours.where(lambda entry: entry.failed)
    tried = {finite.point(entry.params, entry.trial.distributions) for entry in failed}
    size = math.prod(finite.size(values) or math.inf for values in failed.space.values())
    needed = (_HOPELESS_AFTER_ALL_POINTS if len(tried) >= size else _HOPELESS_AFTER) - 1
    return len(failed) >= needed and all(entry.failed for entry in ours[:needed])
