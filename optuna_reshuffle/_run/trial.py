"""Run one trial, or replay a finished one."""

import math
import time
from dataclasses import replace
from typing import Any

from optuna import Study, TrialPruned
from optuna.trial import BaseTrial, FrozenTrial, Trial, TrialState

from optuna_reshuffle._fitting.evaluator import Evaluator
from optuna_reshuffle._fitting.models import check_names
from optuna_reshuffle._fitting.task import FoldResult, median_rounds
from optuna_reshuffle._resampling.plan import Split, Subsample
from optuna_reshuffle._run.cache import kept_folds, trial_key
from optuna_reshuffle._run.goals import is_timed
from optuna_reshuffle._run.problem import Problem
from optuna_reshuffle._run.splits import split_of
from optuna_reshuffle._space import finite
from optuna_reshuffle._study import records
from optuna_reshuffle._study.history import History
from optuna_reshuffle._tuning.pruner import report_fold
from optuna_reshuffle._utils.checks import logger, warn
from optuna_reshuffle._utils.deadline import Limits, OutOfTime

_MEASURING_TRIALS = 10  # single-fold trials that also measure their noise, for two more scorings
# Failures before any success: fewer report a bug sooner, more try harder. Where one configuration
# in five works, random draws miss them all 30 times in a row in about one study of 800.
_HOPELESS_AFTER = 30
_HOPELESS_AFTER_ALL_POINTS = 8  # the same, once every point of a finite space has failed


def run_trial(
    problem: Problem,
    trial: BaseTrial,
    subsample: Subsample | None = None,
    limits: Limits | None = None,
    *,
    train_scores: bool = False,
    raises: bool | None = None,
) -> Any:
    """Return the mean score, or a tuple of them for several objectives.

    `raises` says whether a failed fit ends the study. By default, only if nothing else has worked.
    """
    problem = problem.of_trial(trial)
    split, evaluator = split_of(trial, problem.plan, problem.format, subsample), problem.evaluator
    if isinstance(trial, FrozenTrial):
        return problem.goals.values(_replay(evaluator, problem.space.rebuild(trial), trial, split))
    records.clear_results(trial)
    results: list[FoldResult] = []
    start = time.time()
    try:
        evaluator = evaluator.until(limits) if limits else evaluator
        params = problem.space.suggest(trial)
        return _run(problem, evaluator, trial, params, split, results, train_scores, raises)
    except OutOfTime:
        records.write_out_of_time(trial, time.time() - start)
        raise TrialPruned("It took longer than the time budget allows.") from None
    except (KeyboardInterrupt, SystemExit):
        records.write_failure(trial, records.INTERRUPTED)
        raise
    finally:
        records.write_results(trial, results)
        if rounds := median_rounds([result.rounds for result in results if result.rounds]):
            records.write_fixed(trial, evaluator.fixed_settings(params, rounds, results[0].derived))


def _run(
    problem: Problem,
    evaluator: Evaluator,
    trial: BaseTrial,
    params: dict[str, Any],
    split: Split,
    results: list[FoldResult],
    train_scores: bool,
    raises: bool | None,
) -> Any:
    if problem.space.function:  # a dict was checked on construction
        check_names(evaluator.estimator, params)
        evaluator.check_metadata(params)
    else:
        records.write_values(trial, params)
    measure = len(split.folds) == 1 and trial.number < _MEASURING_TRIALS
    scores, key = [], trial_key(trial) if problem.cache.max_bytes else None
    kept = kept_folds(len(split.folds)) if key else []
    for k, fold in enumerate(split.folds):
        keep = k in kept
        try:
            result = evaluator.score(
                params,
                fold,
                split.seed,
                measure_noise=measure,
                keep_model=keep,
                train_scores=train_scores,
            )
            problem.goals.check(result)
        except OutOfTime:
            raise
        except Exception as error:
            reason = f"fold {len(results)}: {type(error).__name__}: {error}"
            records.write_failure(trial, reason)
            if raises:
                error.add_note(f"Trial {trial.number} had the parameters {params}.")
                raise
            if not isinstance(trial, Trial) or (raises is None and hopeless(trial.study)):
                error.add_note(f"No trial has succeeded. This one had the parameters {params}.")
                raise
            logger.warning("Trial %d failed in %s", trial.number, reason)
            return math.nan  # Optuna fails the trial and goes on
        if keep:
            problem.cache.put((key, k), result.fitted, result.score)
        results.append(replace(result, fitted=None))
        scores.append(result.score)
        # A pruner sees one score, and would hold a feasible trial to the infeasible ones'.
        if (
            isinstance(trial, Trial)
            and not problem.goals
            and report_fold(trial, scores, len(split.folds), problem.plan.traits.reshuffled)
        ):
            raise TrialPruned(f"After {len(scores)} of {len(split.folds)} folds.")
    if problem.goals.least:
        records.write_constraints(trial, problem.goals.shortfalls(results))
    return problem.goals.values(results)


def _replay(
    evaluator: Evaluator, params: dict[str, Any], trial: FrozenTrial, split: Split
) -> list[FoldResult]:
    record = records.read(trial)
    results = [
        evaluator.score(params, fold, split.seed, cut_off=record and record.cut_off_in(k))
        for k, fold in enumerate(split.folds)
    ]
    scores = [] if is_timed(evaluator.scoring) else [result.score for result in results]
    stored = record.scores if record else []
    if not all(
        math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-9) for a, b in zip(scores, stored, strict=False)
    ):
        warn(
            f"Trial {trial.number} was replayed on the same rows but scored differently. The "
            "features, estimator or scorer differ, or the fit is not deterministic."
        )
    return results


def hopeless(study: Study) -> bool:
    """Whether the trial that is failing now should raise its error and end the study."""
    history = History.first(study)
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
    size = math.prod(
        finite.size(distribution) or math.inf for distribution in failed.space.values()
    )
    needed = (_HOPELESS_AFTER_ALL_POINTS if len(tried) >= size else _HOPELESS_AFTER) - 1
    return len(failed) >= needed and all(entry.failed for entry in ours[:needed])
