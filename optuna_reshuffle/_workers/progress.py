"""The progress bar, and Optuna's log."""

import contextlib
from collections.abc import Callable, Iterator

import optuna
from tqdm.auto import tqdm

from optuna_reshuffle._workers.job import Job


@contextlib.contextmanager
def progress(job: Job, study: optuna.Study) -> Iterator[Callable[[optuna.Study], None]]:
    """Yield a function that shows a study's progress. With workers, another thread calls it."""

    def finished(study: optuna.Study) -> int:
        return sum(t.state.is_finished() for t in job.counted(study.get_trials(deepcopy=False)))

    def show(study: optuna.Study) -> None:
        if job.verbose:
            bar.update(finished(study) - bar.n)

    total = len(job.grid.points) if job.grid and job.grid.fits(job.n_trials) else job.n_trials
    with tqdm(total=total, initial=finished(study), disable=not job.verbose, unit="trial") as bar:
        yield show


@contextlib.contextmanager
def logging_level(verbose: int) -> Iterator[None]:
    """Optuna logs every trial, which a scikit-learn estimator does only on request."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(before if verbose > 1 else max(before, optuna.logging.ERROR))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
