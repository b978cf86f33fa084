"""When a study in which nothing has worked is given up."""

from optuna import Study

from optuna_reshuffle._study.history import History

_HOPELESS_AFTER = 8  # failures before any success: fewer report a bug sooner, more try harder


def hopeless(study: Study) -> bool:
    """Whether the trial that is failing now should raise its error and end the study."""
    history = History.read(study, "ReshufflingObjective", allow_constraints=True)
    return history.nothing_worked and sum(e.failed for e in history) + 1 >= _HOPELESS_AFTER
