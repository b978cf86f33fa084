"""Workers, long searches and time budgets. Run each measure alone, on an idle machine."""

import argparse
import tempfile
import time
import uuid

import numpy as np
import optuna
from optuna.distributions import FloatDistribution
from sklearn.datasets import make_classification
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.naive_bayes import GaussianNB

from benchmarks import runner, store
from optuna_reshuffle import ReshufflingSearchCV

X, Y = np.zeros((500, 1)), np.random.default_rng(0).normal(size=500)
WIDE = FloatDistribution(1e-3, 10, log=True)


class Slow(DummyRegressor):
    def __init__(self, constant=0.0, seconds=0.0, sleep=False):
        super().__init__(strategy="constant", constant=constant)
        self.seconds, self.sleep = seconds, sleep

    def fit(self, X, y):
        end = time.thread_time() + self.seconds
        if self.sleep:
            time.sleep(self.seconds)
        while not self.sleep and time.thread_time() < end:
            pass
        return super().fit(X, y)


def search(model, clock=time.perf_counter, **options):
    options |= {"confirm_fits": 0, "refit": False, "study_name": uuid.uuid4().hex}
    start, space = clock(), {"constant": FloatDistribution(-1, 1)}
    fitted = ReshufflingSearchCV(model, space, random_state=0, **options).fit(X, Y)
    return clock() - start, fitted.study_


def speed_up(args):
    """Two workers against one, for 50 fits that compute for half a second."""
    serial, cold = (search(Slow(seconds=0.5), n_jobs=n_jobs)[0] for n_jobs in (1, 2))
    yield {"1 worker, s": f"{serial:.1f}", "2, with start-up": f"{cold:.1f} ({serial / cold:.2f}x)"}


def busy(args, workers=32):
    """Count the sleeping fits under way, between the second and the last wave of trials."""
    search(Slow(seconds=20, sleep=True), n_jobs=workers, n_trials=workers)  # start the workers
    with tempfile.TemporaryDirectory() as folder:
        storages = {"journal": f"{folder}/journal", "database": args.database}
        for name, seconds in ((n, s) for n in storages if storages[n] for s in (5, 1)):
            model, n_trials = Slow(seconds=seconds, sleep=True), (5 if seconds > 1 else 8) * workers
            study = search(model, n_jobs=workers, n_trials=n_trials, storage=storages[name])[1]
            starts = sorted(trial.datetime_start for trial in study.trials if trial.value)[workers:]
            rate = (len(starts) - workers) / (starts[-workers] - starts[0]).total_seconds()
            yield {"storage": name, "fit, s": seconds, "busy of 32": f"{rate * seconds:.1f}"}


def growth(args):
    """CPU seconds for random trials of a model that takes no time."""
    options = {"clock": time.process_time, "sampler": optuna.samplers.RandomSampler(0)}
    few, many = (search(Slow(), n_trials=count, **options)[0] for count in (500, 5000))
    yield {"500 trials": f"{few:.1f}", "5,000": f"{many:.1f} ({many / few:.1f}x)"}


def slow_accuracy(y, labels):
    time.sleep(0.04)
    return accuracy_score(y, labels)


def overrun(args):
    """Budgets under which choosing an ensemble is dear."""
    rng, classes = np.random.default_rng(0), np.arange(20_000) % 500
    many = rng.normal(size=(500, 10))[classes] + rng.normal(size=(20_000, 10)), classes
    two = make_classification(1000, random_state=0)
    cases = {
        "a scorer of 40 ms": (LogisticRegression(), "C", two, make_scorer(slow_accuracy), 3),
        "500 classes": (GaussianNB(), "var_smoothing", many, None, 8),
    }
    for name, (model, param, data, scoring, budget) in cases.items():
        options = {"scoring": scoring, "time_budget": budget, "n_trials": None, "confirm_fits": 0}
        fitted = ReshufflingSearchCV(
            model, {param: WIDE}, ensemble_size=20, random_state=0, **options
        )
        start = time.perf_counter()
        trials = fitted.fit(*data).trials_
        yield {
            "case": name,
            "budget, s": budget,
            "took": f"{time.perf_counter() - start:.1f}",
            "in trials": f"{sum(trial.duration.total_seconds() for trial in trials):.1f}",
            "trials": len(trials),
        }


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (speed_up, busy, growth, overrun)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--database", help="a URL to measure besides the journal")
    args = parser.parse_args()
    runner.use_one_quiet_thread()
    store.print_table(measures[args.measure](args))
