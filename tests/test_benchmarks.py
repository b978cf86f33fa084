"""The benchmarks' own parts, on which every published figure rests."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer

from benchmarks import runner, store, tables
from benchmarks.small import metrics, regret
from benchmarks.small.sample import subsample


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": rng.normal(size=200).round(3),
            "rooms": rng.choice(["1", "2", "3+"], 200),
            "target": rng.choice(["None", "yes"], 200),
        }
    )


@pytest.mark.parametrize(
    "options",
    [
        {"sep": ";"},
        {"index": True},
        {"sep": "\t"},
        {"encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"header": ["Size", "Rooms ", " Target"]},
    ],
)
def test_usual_forms_of_a_file_read_alike(table, tmp_path, options):
    table.to_csv(tmp_path / "t.csv", **{"index": False, **options})
    X, y = tables.load(tmp_path, "t")
    pd.testing.assert_frame_equal(X.assign(target=y), table)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.to_csv(index=False, sep=";", decimal=","), "'size' holds numbers"),
        (lambda t: t.to_csv(index=False) + "#DIV/0!,1,yes\n", "but also '#DIV/0!'"),
        (lambda t: t.to_csv(index=False) + "inf,1,yes\n", "but also 'inf'"),
        (lambda t: t.to_csv(index=False) + "0.5,1,\n", "1 rows have no target"),
        (lambda t: t.to_csv(index=False) + "0.5,1,maybe\n", "'maybe' is too rare"),
        (lambda t: t.to_csv(index=False, header=False), "first line must name"),
        (lambda t: t[:50].to_csv(index=False), "has 50 rows"),
        (lambda t: t.to_csv(index=False, header=["a", "A", "target"]), "each once"),
        (lambda t: t.to_csv(index=False, header=["a", "target", "target"]), "each once"),
        (lambda t: t.assign(size=[np.inf, 1] * 100).to_csv(), "but also 'inf'"),
        (lambda t: t.assign(target=["yes", "yes "] * 100).to_csv(), "target that varies"),
        (lambda t: "", "Cannot read"),
    ],
)
def test_a_doubtful_file_is_refused(table, tmp_path, spoil, message):
    (tmp_path / "t.csv").write_text(spoil(table))
    with pytest.raises(SystemExit, match=message):
        subsample(tmp_path, "t", 100, 0)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("roc_auc", "roc_auc_ovr"),
        ("log_loss", "neg_log_loss"),
        ("squared_error", "neg_mean_squared_error"),
    ],
)
def test_the_quick_metrics_are_scikit_learns(n_classes, ours, theirs):
    X, y = load_digits(n_class=n_classes, return_X_y=True)
    X = X[:, 2:5] / 16
    model = (Ridge() if ours == "squared_error" else LogisticRegression()).fit(X, y)
    assert metrics.Scorer(ours)(model, X, y) == pytest.approx(get_scorer(theirs)(model, X, y))


def by_search(values):
    """`values` maps (table, metric, seed) to a number."""
    index = [(table, "svm", metric, seed) for table, metric, seed in values]
    return pd.Series(values.values(), pd.MultiIndex.from_tuples(index, names=regret.SEARCH))


def test_regret_is_measured_from_the_best_in_units_of_the_median():
    pools = [("a", 0, [0.5, 0.7, 0.8]), ("a", 1, [0.2, 0.6, 0.9]), ("b", 0, [-90, -30, -20])]
    sticks = regret.yardsticks(
        {"table": table, "learner": "svm", "seed": seed, "metric": "m"}
        | {"arm": "yardstick", "tests": test}
        for table, seed, test in pools
    )
    test = by_search(
        {("a", "m", 0): 0.7, ("a", "m", 1): 0.95, ("a", "m", 2): 0.4, ("b", "m", 0): -25}
    )
    # The unit of a is the mean of 0.1 and 0.3. Its third subsample has no best score.
    assert regret.regret(test, sticks).tolist() == pytest.approx([0.5, -0.25, 0.5])
    assert regret.in_units(test, sticks).tolist() == pytest.approx([3.5, 4.75, 2, -2.5])


def test_searches_on_one_subsample_count_once():
    gains = np.random.default_rng(0).normal(size=8)
    twice = by_search({("a", m, seed): gain for seed, gain in enumerate(gains) for m in "xy"})
    mean, margin = regret.mean_and_margin(twice)
    expected = stats.ttest_1samp(gains, 0).confidence_interval()
    assert (mean - margin, mean + margin) == pytest.approx(expected)
    assert regret.ratio(twice.abs() / 2, twice.abs()) == pytest.approx((0.5, 0.5, 0.5))
    ratio, low, high = regret.ratio(twice + 5, twice * 0 + 5)
    assert low < ratio == pytest.approx(1 + mean / 5)
    assert high - low == pytest.approx(2 * 1.96 * gains.std() / np.sqrt(8) / 5, rel=0.15)


def test_a_table_as_openml_gives_it(table, monkeypatch):
    table = table.astype({"rooms": "category", "target": "category"})
    table.loc[:3, ["size", "rooms"]] = np.nan
    y = table.pop("target").cat.add_categories("unused")
    monkeypatch.setattr(tables, "fetch_openml", lambda **options: (table, y))
    sample = subsample(None, "openml0", 100, 0)
    assert (len(sample.X), sample.n_classes) == (200, 2)
    assert np.isfinite(sample.X).all()


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """A benchmark whose arms list their calls."""
    monkeypatch.setattr(store, "RESULTS", tmp_path)
    monkeypatch.setattr(runner, "code_version", lambda: "old")
    calls = []

    def peer(seed):
        calls.append(("peer", seed))
        yield {"test": seed}

    def ours(seed, peer_rows):
        calls.append(("ours", seed))
        yield {"test": peer_rows[0]["test"] + 1, "version": runner.code_version()}

    arms = {"peer": runner.Arm(peer), "ours": runner.Arm(ours, ours=True, needs=("peer",))}
    return runner.Benchmark("toy", lambda folder, seed: seed, arms), calls


def test_only_our_arms_run_again_for_new_code(toy, monkeypatch):
    benchmark, calls = toy
    for version in ("old", "old", "new"):
        monkeypatch.setattr(runner, "code_version", lambda version=version: version)
        benchmark.run(runner.grid(seed=[3]), ["ours", "peer"])
    assert calls == [("peer", 3), ("ours", 3), ("ours", 3)]
    peer, ours = {"seed": 3, "arm": "peer", "test": 3}, {"seed": 3, "arm": "ours", "test": 4}
    assert benchmark.rows() == [peer, ours | {"version": "new"}]
    assert benchmark.rows("old") == [peer, ours | {"version": "old"}]
    with pytest.raises(SystemExit, match=r"among \['new', 'old'\]"):
        benchmark.rows("other")


@pytest.mark.parametrize("lost", [1, 3, 20])
def test_a_half_written_result_is_computed_again(toy, tmp_path, lost):
    benchmark, calls = toy
    benchmark.run(runner.grid(seed=[0, 1]), ["peer"])
    path = tmp_path / "toy-peers.jsonl"
    path.write_bytes(path.read_bytes()[:-lost])
    benchmark.run(runner.grid(seed=[0, 1]), ["peer"])
    assert [seed for _, seed in calls] == [0, 1, 1]
    assert [row["test"] for row in benchmark.rows()] == [0, 1]


def test_a_peer_runs_without_the_package_or_optuna(tmp_path):
    script = f"""
import pathlib, sys
sys.modules.update(optuna=None, optuna_reshuffle=None)
from benchmarks import runner, store
store.RESULTS = pathlib.Path({str(tmp_path)!r})
arms = dict(peer=runner.Arm(lambda task: [dict(test=1)]), ours=runner.Arm(None, ours=True))
benchmark = runner.Benchmark("toy", lambda folder, seed: seed, arms)
benchmark.main(benchmark.parser("", [0]).parse_args(), runner.grid(seed=[0]), None)
"""
    command = [sys.executable, "-c", script, "--arms", "peer"]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[1])
    assert (tmp_path / "toy-peers.jsonl").exists()


def test_halvings_fits_stop_when_their_time_is_up():
    pytest.importorskip("lightgbm")
    from lightgbm import LGBMRegressor

    from benchmarks.timed.arms import LEAST_ROUNDS, stop_at

    X, y = load_digits(n_class=2, return_X_y=True)
    for deadline, rounds in ((0, LEAST_ROUNDS), (np.inf, 50)):
        model = LGBMRegressor(n_estimators=50, learning_rate=0.01, n_jobs=1, verbose=-1)
        assert model.fit(X, y, callbacks=[stop_at(deadline)]).n_iter_ == rounds


def test_a_baselines_fits_are_made_once_for_all_versions(table, tmp_path, monkeypatch):
    from benchmarks.tuning import run, task

    table.to_csv(tmp_path / "t.csv", index=False)
    monkeypatch.setattr(store, "RESULTS", tmp_path)
    monkeypatch.setattr(task, "ROWS", 100)
    found = []
    for version in ("old", "new"):
        monkeypatch.setattr(runner, "code_version", lambda version=version: version)
        run.BENCHMARK.run(runner.grid(table=["t"], learner=["svm"], seed=[0]), ["random"], tmp_path)
        found.append(run.BENCHMARK.rows())
        monkeypatch.setitem(task.LEARNERS, "svm", None)  # a further fit would fail
    assert found[0] == found[1] != []
