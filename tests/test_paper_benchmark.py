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

from benchmarks import store
from benchmarks.paper import design, ours, report, run, searches
from benchmarks.paper.learners import LEARNERS, elastic_net
from benchmarks.paper.task import Task
from benchmarks.tuning.baselines import configurations
from benchmarks.tuning.learners import SPACES
from benchmarks.tuning.tables import Sample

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
def task(fits):
    return Task(Sample(X, y, N, 2), "elastic_net", SPACES["elastic_net"], seed=0)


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
    found = group(task, 3)[f"random, {arm}, fixed"][replicate]
    grid = {"C": [params["C"] for params in configurations(task, 3)]}
    search = GridSearchCV(model(), grid, scoring="roc_auc", cv=task.split(scheme, 0)[folds])
    search.fit(X[:N], y[:N])
    assert found["scores"] == pytest.approx(search.cv_results_["mean_test_score"])
    assert found["test"] == pytest.approx(roc_auc_score(y[N:], search.predict_proba(X[N:])[:, 1]))


def test_holdouts_cost_no_fold_and_only_reshuffling_draws_new_ones(task, fits):
    searches.partitions(task, 3)
    folds = [train.tobytes() for train, _ in fits if len(train) < N]
    assert len(folds) == 2 * 3 * 5
    assert len(set(folds)) == 5 + 3 * 5


def test_the_winner_is_refitted_for_the_median_of_its_own_rounds(task, fits):
    found = searches.search(task, searches.random_search(task, 3), "cv", range(5), "reshuffled")
    own = task.split("cv", 1 + int(np.argmax(found["scores"])))
    [rounds] = [rounds for train, rounds in fits if len(train) == N]
    assert rounds == np.median([train.sum() for train, _ in own])


def test_an_early_result_is_that_of_a_shorter_search(task):
    long, short = searches.partitions(task, 12), searches.partitions(task, 3)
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
    from benchmarks.samplers.peers import PEERS

    losses = []
    monkeypatch.setitem(PEERS, "SMAC3", lambda _, observe, *a: losses.append(observe({"C": 1.0})))
    arms = searches.peer("SMAC3", task, 1)
    assert losses == pytest.approx([-runs[0]["scores"][0] for runs in arms.values()], abs=1e-6)


def test_the_diagnosis_sees_the_fits_of_the_stored_search(task, fits):
    stored = searches.partitions(task, 40)
    fits.clear()
    found = ours.diagnoses(task, 40, stored)
    assert len(fits) <= 10
    assert {train.tobytes() for train, _ in fits} == {task.split("cv", 0)[0][0].tobytes()}
    assert [d["advice"] for d in found.values()] == ["reshuffle", "more_folds"]


def test_a_run_resumes_and_is_reported(fits, tmp_path, monkeypatch, capsys):
    features, target = make_classification(600, 4, flip_y=0.3, random_state=0)
    pd.DataFrame(features).assign(target=target).to_csv(tmp_path / "toy.csv", index=False)
    monkeypatch.setattr(store, "RESULTS", tmp_path)
    monkeypatch.setattr(store, "quieten", lambda: None)
    monkeypatch.setitem(design.LEAN["elastic_net"], 500, (3, 2, 0.01))
    command = f"run --data {tmp_path} --tables toy --learners elastic_net --sizes 500"
    for seeds in (1, 2):
        arguments = f"{command} --groups partitions ours diagnosis --seeds {seeds}"
        monkeypatch.setattr("sys.argv", arguments.split())
        run.main()
    rows = store.read("paper-lean")
    assert [row["seed"] for row in rows] == [0, 0, 0, 1, 1, 1]
    assert sum(row["fits"] for row in rows) == len(fits)

    monkeypatch.setattr("sys.argv", ["report"])
    report.main()
    test = {(arm, r["seed"]): runs[0]["test"] for r in rows for arm, runs in r["arms"].items()}
    gain = 100 * np.mean([test["our ensemble", seed] - test[report.CV, seed] for seed in (0, 1)])
    assert f"| our ensemble | {gain:+.2f} ±" in capsys.readouterr().out


def test_shards_split_the_jobs_and_each_starts_a_task_with_its_partitions():
    blocks = design.blocks(["ours", "repeats", "partitions"])
    shards = [list(design.jobs(blocks, design.TABLES, shard, 3)) for shard in range(3)]
    assert sorted(job for jobs in shards for job in jobs) == sorted(
        design.jobs(blocks, design.TABLES)
    )
    for jobs in shards:
        first = {(block[1:], table): block.group for block, table in reversed(jobs)}
        assert set(first.values()) == {"partitions"}


def test_unfinished_blocks_and_old_versions_are_left_out():
    where = {"group": "ours", "learner": "mlp", "n": 500}
    stored = [(2, "a", "old"), (2, "b", "old"), (0, "a", "new"), (0, "b", "new"), (1, "a", "new")]
    rows = [where | {"seed": s, "table": t, "version": v} for s, t, v in stored]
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
