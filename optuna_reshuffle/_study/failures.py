"""When a study in which nothing has worked is given up."""

import math

from optuna import Study
from optuna.trial import TrialState

from optuna_reshuffle._space import finite
from optuna_reshuffle._study import marks
from optuna_reshuffle._study.history import History

# Failures before any success: fewer report a bug sooner, more try harder. Where one configuration
# in five works, random draws miss them all 30 times in a row in about one study of 800.
_HOPELESS_AFTER = 30
_HOPELESS_AFTER_ALL_POINTS = 8  # the same, once every point of a finite space has failed


def hopeless(study: Study) -> bool:
    """Whether the trial that is failing now should raise its error and end the study."""
    history = History.first(study)
    if not history.nothing_worked:
        return False
    # Only this run counts: the cause of an earlier one's failures may have been mended.
    started = history.where(lambda entry: entry.trial.state is not TrialState.WAITING)
    run = next((run for entry in reversed(started) if (run := marks.run_of(entry.trial))), "")
    # Failures are quick, so among workers the trials that are still running are the promising ones.
    ours = started.where(
        lambda e: (
            marks.run_of(e.trial) == run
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
