"""The searches that are compared. Each takes a task and a metric, and yields results.

A result names the `search`, the `model` that is handed back, the `fits` and the `test` score.
"""

from functools import partial

from benchmarks.runner import Arm
from benchmarks.small.regret import POOL
from benchmarks.small.task import for_each_metric
from benchmarks.tuning.averages import averages, top_by_posterior
from benchmarks.tuning.baselines import SEARCHES

FITS = 50
SHORTER = (10, 25)
SIZES = (1, 5, 10, 40)  # besides the default


def baseline(task, metric, search, budgets):
    """A shorter search is the beginning of the longest."""
    whole = SEARCHES[search](task, metric, max(budgets))
    for fits in budgets:
        part = whole.first(fits)
        winner = task.refit(part.params[part.scores.mean(axis=1).argmax()])
        for model, out in (("winner", winner), *averages(task, metric, part)):
            yield {"search": search, "model": model, "fits": fits, "test": task.test(out, metric)}


def yardstick(task, metric):
    tried = task.space.sample(POOL, task.seed)
    yield {"tests": [task.test(task.refit(params), metric) for params in tried]}


def result(task, metric, name, model, estimate):
    return {
        "search": "ours",
        "model": name,
        "test": task.test_model(model, metric),
        "reported": estimate.score,
        "std_error": estimate.std_error,
    }


def own_models(task, metric, objective, study, name="ensemble", **size):
    own = objective.ensemble(study, **size)
    counts = {"fits": len(study.trials) + own.n_fits, "members": len(own.members)}
    return result(task, metric, name, own.model, own) | counts


def ensemble(task, metric):
    objective, study = task.objective(metric), task.study("GPEISampler")
    study.optimize(objective, n_trials=FITS)
    yield own_models(task, metric, objective, study)
    test = task.test(top_by_posterior(task, objective, study), metric)
    yield {"search": "ours", "model": "top 40%", "fits": FITS, "test": test}


def variants(task, metric):
    """The same search: stopped earlier, with other sizes, and with one confirmed winner."""
    objective, study = task.objective(metric), task.study("GPEISampler")
    for fits in SHORTER:
        study.optimize(objective, n_trials=fits - len(study.trials))
        yield own_models(task, metric, objective, study)
    study.optimize(objective, n_trials=FITS - len(study.trials))
    for size in SIZES:
        yield own_models(task, metric, objective, study, f"size {size}", size=size)
    choice = objective.select(study, confirm_fits=FITS)
    yield result(task, metric, "winner", objective.refit(choice), choice) | {"fits": 2 * FITS}


def baseline_arm(search, *budgets):
    """It counts as ours, as it averages by the package's rules. Its fits are made only once."""
    return Arm(partial(for_each_metric, baseline, search=search, budgets=budgets), ours=True)


ARMS = {
    "ensemble": Arm(partial(for_each_metric, ensemble), ours=True),
    "random": baseline_arm("5-fold random search", FITS),
    "TPE": baseline_arm("5-fold TPE", FITS),
    "holdout": baseline_arm("fixed holdout", FITS),
    "yardstick": Arm(partial(for_each_metric, yardstick)),
    "variants": Arm(partial(for_each_metric, variants), ours=True),
    "random-long": baseline_arm("5-fold random search", *SHORTER, 3 * FITS, 10 * FITS),
    "TPE-long": baseline_arm("5-fold TPE", 10 * FITS),
    "holdout-long": baseline_arm("fixed holdout", 10 * FITS),
}
