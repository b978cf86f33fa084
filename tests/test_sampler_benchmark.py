"""The wide tasks on which samplers and pruners are compared."""

import numpy as np
import pandas as pd
import pytest
from optuna.distributions import CategoricalDistribution
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score

from benchmarks import store
from benchmarks.samplers import live, peers, tasks
from benchmarks.samplers.functions import Function
from benchmarks.tuning import pruning
from benchmarks.tuning.learners import SPACES
from benchmarks.tuning.regret import SEARCH


def linear(sample, params, train):
    model = LogisticRegression(C=params["C"]).fit(sample.X[train], sample.y[train])
    return model.predict_proba(sample.X)


@pytest.fixture
def task(tmp_path, monkeypatch):
    X, y = make_classification(700, 5, flip_y=0.3, random_state=0)
    pd.DataFrame(X).assign(target=y).to_csv(tmp_path / "toy.csv", index=False)
    monkeypatch.setattr(store, "RESULTS", tmp_path)
    monkeypatch.setattr(store, "quieten", lambda: None)
    monkeypatch.setattr(live, "SPACES", {"linear": (linear, SPACES["elastic_net"], {})})
    monkeypatch.setattr(live, "ANYWHERE", 10)
    monkeypatch.setattr(live, "NEAR_THE_TOP", 2)
    monkeypatch.setattr(tasks, "N_TRIALS", 4)
    return live.Live("toy", tmp_path / "toy.csv", "linear", 0)


def test_a_peer_meets_the_same_splits_as_a_sampler(task, monkeypatch):
    ours = tasks.search("HaltonSampler", task, "roc_auc")
    losses = []

    def replay(_, observe, *args):
        losses.extend(observe(trial.params) for trial in ours.trials)

    monkeypatch.setitem(peers.PEERS, "SMAC3", replay)
    tasks.search("SMAC3", task, "roc_auc")
    assert losses == [-trial.value for trial in ours.trials]


def test_test_and_fold_scores_are_scikit_learns(task):
    params = task.configurations(live.ANYWHERE)[3]
    model, X, y, n = LogisticRegression(C=params["C"]), task.sample.X, task.sample.y, live.ROWS
    test = roc_auc_score(y[n:], model.fit(X[:n], y[:n]).predict_proba(X[n:])[:, 1])
    assert task.yardstick()["roc_auc"][3] == pytest.approx(test)
    cv = StratifiedKFold(5, shuffle=True, random_state=task.seed)
    folds = cross_val_score(model, X[:n], y[:n], scoring="roc_auc", cv=cv)
    assert pruning.fold_scores(task, "shared")["roc_auc"][3] == pytest.approx(folds)


def test_a_run_resumes_and_is_reported(task, tmp_path, monkeypatch, capsys):
    command = f"tasks GPEISampler HaltonSampler --data {tmp_path} --tables toy --seeds"
    for arguments in (f"{command} 1", f"{command} 2", "tasks --tables toy"):
        monkeypatch.setattr("sys.argv", arguments.split())
        tasks.main()
    assert [row["seed"] for row in store.read("wide-GPEISampler")] == [0, 0, 1, 1]
    # Within its start-up trials, ours is Halton.
    assert "| 1.00 (1.00 to 1.00) |" in capsys.readouterr().out


def test_a_peers_choice_keeps_its_type():
    function = Function(None, {"width": CategoricalDistribution([64, 128])}, None)
    assert peers.on_grid(function, {"width": np.int64(128)}) == {"width": 128}


def test_mean_ranks_are_the_plain_ones_where_nothing_is_missing():
    index = pd.MultiIndex.from_product([["a"], ["b"], ["c"], range(9)], names=SEARCH)
    regrets = pd.DataFrame(np.random.default_rng(0).integers(3, size=(9, 4)), index)
    found = [float(shown.split()[0]) for shown in tasks.mean_ranks(regrets).values()]
    assert found == pytest.approx(regrets.rank(axis=1).mean().tolist(), abs=0.006)
