"""The wide tasks on which samplers and pruners are compared."""

import numpy as np
import pandas as pd
import pytest
from optuna.distributions import CategoricalDistribution
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score

from benchmarks import runner, store
from benchmarks.paper.design import spaces
from benchmarks.samplers import live, pruning, tasks
from benchmarks.small import peers
from benchmarks.small.regret import SEARCH
from benchmarks.spaces import Space


def linear(sample, params, train, rounds):
    model = LogisticRegression(C=params["C"]).fit(sample.X[train], sample.y[train])
    return model.predict_proba(sample.X), None


@pytest.fixture
def task(tmp_path, monkeypatch):
    X, y = make_classification(700, 5, flip_y=0.3, random_state=0)
    pd.DataFrame(X).assign(target=y).to_csv(tmp_path / "toy.csv", index=False)
    monkeypatch.setattr(store, "RESULTS", tmp_path)
    monkeypatch.setattr(runner, "use_one_quiet_thread", lambda: None)
    monkeypatch.setattr(live, "skip_input_checks", lambda: None)
    monkeypatch.setattr(live, "SPACES", {"linear": (linear, Space(spaces(400)["elastic_net"]))})
    monkeypatch.setattr(live, "POOL", 10)
    monkeypatch.setattr(live, "CROSSES", 2)
    monkeypatch.setattr(tasks, "N_TRIALS", 4)
    return live.Live(tmp_path, "toy", "linear", 0)


def test_a_peer_meets_the_same_splits_as_a_sampler(task, monkeypatch):
    ours = tasks.search("HaltonSampler", task, "roc_auc")
    losses = []

    def replay(_, observe, *args):
        losses.extend(observe(trial.params) for trial in ours.trials)

    monkeypatch.setitem(peers.PEERS, "SMAC3", replay)
    tasks.search("SMAC3", task, "roc_auc")
    assert losses == [-trial.value for trial in ours.trials]


def test_test_and_fold_scores_are_scikit_learns(task):
    params = task.configurations()[3]
    model, X, y, n = LogisticRegression(C=params["C"]), task.sample.X, task.sample.y, live.ROWS
    test = roc_auc_score(y[n:], model.fit(X[:n], y[:n]).predict_proba(X[n:])[:, 1])
    yardsticks = list(live.yardstick(task))
    assert yardsticks[0]["tests"][3] == pytest.approx(test)
    cv = StratifiedKFold(5, shuffle=True, random_state=task.seed)
    folds = cross_val_score(model, X[:n], y[:n], scoring="roc_auc", cv=cv)
    assert next(live.cross_validated(task, yardsticks))["folds"][3] == pytest.approx(folds)


def test_a_run_resumes_and_is_reported(task, tmp_path, monkeypatch, capsys):
    command = f"tasks --arms GPEISampler HaltonSampler --data {tmp_path} --tables toy --seeds"
    for arguments in (f"{command} 0", f"{command} 0 1", "tasks --tables toy --report"):
        monkeypatch.setattr("sys.argv", arguments.split())
        tasks.main()
    stored = store.read(f"wide-{runner.code_version()}")
    assert [record["task"]["seed"] for record in stored] == [0, 0, 1, 1]
    # Within its start-up trials, ours is Halton.
    assert "| 1.00 (1.00 to 1.00) |" in capsys.readouterr().out


def test_pruners_replay_the_stored_folds(task, tmp_path, monkeypatch, capsys):
    command = f"pruning --data {tmp_path} --tables toy --seeds 0 --arms MedianPruner-shared"
    for arguments in (command, f"{command} --report"):
        monkeypatch.setattr("sys.argv", arguments.split())
        pruning.main()
    arms = [record["arm"] for record in store.read("wide-peers")]
    assert arms == ["yardstick", "5-fold", "MedianPruner-shared"]
    assert "| shared | `MedianPruner` | 2 |" in capsys.readouterr().out


def test_a_peers_choice_keeps_its_type():
    space = Space({"width": CategoricalDistribution([64, 128])})
    assert peers.on_grid(space, {"width": np.int64(128)}) == {"width": 128}


def test_mean_ranks_are_the_plain_ones_where_nothing_is_missing():
    index = pd.MultiIndex.from_product([["a"], ["b"], ["c"], range(9)], names=SEARCH)
    regrets = pd.DataFrame(np.random.default_rng(0).integers(3, size=(9, 4)), index)
    found = [float(shown.split()[0]) for shown in tasks.mean_ranks(regrets).values()]
    assert found == pytest.approx(regrets.rank(axis=1).mean().tolist(), abs=0.006)
