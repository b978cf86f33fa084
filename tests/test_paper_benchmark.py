"""The reproduction of the paper: its searches against scikit-learn's, and its statistics."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from packaging.version import Version
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

from benchmarks import runner, store
from benchmarks.paper import design, ours, report, run, searches
from benchmarks.paper.learners import LEARNERS, elastic_net
from benchmarks.small.peers import PEERS
from benchmarks.small.sample import Sample
from benchmarks.small.task import Task
from benchmarks.spaces import Space

N = 100
X, y = make_classification(200, 6, flip_y=0.3, random_state=0)


def model(**params):
    return LogisticRegression(C=params.get("C", 1.0))


@pytest.fixture
def fits(monkeypatch):
    """Put in a quick learner, and list the training rows and the rounds of its fits."""
    calls = []

    def learner(sample, params, train, rounds):
        calls.append((train, rounds))
        fitted = model(**params).fit(sample.X[train], sample.y[train])
        return fitted.predict_proba(sample.X), rounds or int(train.sum())

    monkeypatch.setitem(LEARNERS, "elastic_net", learner)
    return calls


@pytest.fixture
def task(fits, monkeypatch):
    monkeypatch.setitem(design.EFFORT, "elastic_net", {N: (3, 1)})
    space = Space.of(design.spaces(N)["elastic_net"])
    return Task(Sample(X, y, N, 2), "elastic_net", LEARNERS["elastic_net"], space, seed=0)


def with_trials(search, task, n_trials, *needed):
    design.EFFORT["elastic_net"][N] = (n_trials, 1)
    return search(task, *needed)


@pytest.mark.parametrize(
    ("arm", "replicate", "scheme", "folds"),
    [
        ("5-fold CV", 0, "cv", slice(5)),
        ("holdout", 3, "cv", slice(3, 4)),
        ("5-fold holdout", 0, "holdout", slice(5)),
    ],
)
def test_a_fixed_search_is_scikit_learns(task, arm, replicate, scheme, folds):
    group = searches.partitions if scheme == "cv" else searches.repeats
    found = with_trials(group, task, 3 if scheme == "cv" else 12)[f"random, {arm}, fixed"][
        replicate
    ]
    grid = {"C": [params["C"] for params in task.space.sample(3, task.seed)]}
    search = GridSearchCV(
        model(), grid, scoring="roc_auc", cv=searches.draw_split(task, scheme, 0)[folds]
    )
    search.fit(X[:N], y[:N])
    assert found["scores"] == pytest.approx(search.cv_results_["mean_test_score"])
    assert found["test"] == pytest.approx(roc_auc_score(y[N:], search.predict_proba(X[N:])[:, 1]))


def test_holdouts_cost_no_fold_and_only_reshuffling_draws_new_ones(task, fits):
    searches.partitions(task)
    folds = [train.tobytes() for train, _ in fits if len(train) < N]
    assert len(folds) == 2 * 3 * 5
    assert len(set(folds)) == 5 + 3 * 5


def test_the_winner_is_refitted_for_the_median_of_its_own_rounds(task, fits):
    found = searches.search(task, searches.random_search(task, 3), "cv", range(5), "reshuffled")
    own = searches.draw_split(task, "cv", 1 + int(np.argmax(found["scores"])))
    [rounds] = [rounds for train, rounds in fits if len(train) == N]
    assert rounds == np.median([train.sum() for train, _ in own])


def test_an_early_result_is_that_of_a_shorter_search(task):
    long, short = (with_trials(searches.partitions, task, count) for count in (12, 3))
    for arm, runs in long.items():
        assert [run["early"] for run in runs] == [run["test"] for run in short[arm]]


@pytest.mark.filterwarnings("ignore:Objective did not converge")  # within one Newton step
@pytest.mark.parametrize(("C", "l1_ratio"), [(0.05, 0.1), (0.2, 0.9), (10, 0.5)])
def test_the_quick_elastic_net_is_scikit_learns(C, l1_ratio):
    params = {"C": C, "l1_ratio": l1_ratio}
    named = {"penalty": "elasticnet"} if Version(sklearn.__version__) < Version("1.8") else {}
    saga = LogisticRegression(solver="saga", tol=1e-7, max_iter=100_000, **params, **named)
    out, _ = elastic_net(Sample(X, y, N, 2), params, np.arange(N), None)
    assert out == pytest.approx(saga.fit(X[:N], y[:N]).predict_proba(X), abs=2e-3)


def test_a_peer_minimises(task, monkeypatch):
    losses = []
    monkeypatch.setitem(PEERS, "SMAC3", lambda _, observe, *a: losses.append(observe({"C": 1.0})))
    arms = searches.peer("SMAC3", task)
    assert losses == pytest.approx([-runs[0]["scores"][0] for runs in arms.values()], abs=1e-6)


def test_the_diagnosis_sees_the_fits_of_the_stored_search(task, fits):
    stored = with_trials(searches.partitions, task, 40)
    fits.clear()
    found = ours.diagnoses(task, [{"found": stored}])
    assert len(fits) <= 10
    assert {train.tobytes() for train, _ in fits} == {
        searches.draw_split(task, "cv", 0)[0][0].tobytes()
    }
    assert [d["advice"] for d in found.values()] == ["reshuffle", "more_folds"]


def test_a_run_resumes_and_is_reported(fits, tmp_path, monkeypatch, capsys):
    features, target = make_classification(600, 4, flip_y=0.3, random_state=0)
    pd.DataFrame(features).assign(target=target).to_csv(tmp_path / "toy.csv", index=False)
    monkeypatch.setattr(store, "RESULTS", tmp_path)
    monkeypatch.setattr(runner, "use_one_quiet_thread", lambda: None)
    monkeypatch.setattr(run, "skip_input_checks", lambda: None)
    monkeypatch.setitem(design.EFFORT["elastic_net"], 500, (3, 2))
    command = f"run --data {tmp_path} --tables toy --learners elastic_net --sizes 500"
    for seeds in ("0", "0 1 2"):
        arguments = f"{command} --arms partitions ours diagnosis --seeds {seeds}"
        monkeypatch.setattr("sys.argv", arguments.split())
        run.main()
    rows = run.BENCHMARK.rows()
    assert sorted(row["seed"] for row in rows) == [0, 0, 0, 1, 1, 1]
    assert sum(row["fits"] for row in rows) == len(fits)

    monkeypatch.setattr("sys.argv", f"{command} --report".split())
    run.main()
    test = {(arm, r["seed"]): runs[0]["test"] for r in rows for arm, runs in r["found"].items()}
    gain = 100 * np.mean([test["our ensemble", seed] - test[report.CV, seed] for seed in (0, 1)])
    assert f"| our ensemble | {gain:+.2f} ±" in capsys.readouterr().out


def test_a_seed_counts_only_once_all_tables_have_it():
    where = {"arm": "ours", "learner": "mlp", "n": 500}
    rows = [where | {"seed": seed, "table": t} for seed, t in [(0, "a"), (0, "b"), (1, "a")]]
    assert report.balanced(rows).seed.tolist() == [0, 0]


def test_the_interval_is_that_of_a_paired_t_test():
    a, b = np.random.default_rng(0).normal(size=(2, 7))
    mean, width = report.interval(pd.Series([*(a - b), np.nan]))
    assert (mean - width, mean + width) == pytest.approx(
        stats.ttest_rel(a, b).confidence_interval()
    )


def test_learners_count_alike_as_in_welchs_test():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=20), rng.normal(3, 2, size=5)
    index = pd.MultiIndex.from_arrays([["a"] * 20 + ["b"] * 5, [500] * 25], names=["learner", "n"])
    mean, width = report.interval(pd.Series([*a, *b], index))
    welch = stats.ttest_ind(a, -b, equal_var=False).confidence_interval()
    assert (2 * (mean - width), 2 * (mean + width)) == pytest.approx(welch)


@pytest.mark.parametrize(
    ("mean", "spread", "said"), [(0, 0.1, "holds"), (-1, 0.1, "behind"), (0, 5, "too wide to say")]
)
def test_a_wide_interval_is_no_match(mean, spread, said):
    assert report.verdict(pd.Series(mean + spread * np.linspace(-1, 1, 9))) == said


@pytest.mark.parametrize("splits", searches.SPLITS)
def test_the_measured_noise_share_is_the_true_one(splits):
    rng = np.random.default_rng(0)
    signal = rng.normal(scale=2, size=5000)
    arms = {
        arm: [{"scores": signal + rng.normal(size=5000)} for _ in range(5)]
        for arm in (report.FIXED, report.RESHUFFLED)
    }
    assert report.noise_share(arms, splits) == pytest.approx(1 / 5, abs=0.01)
