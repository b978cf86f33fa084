import copy
import json
import pickle

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import FixedTrial
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer, roc_auc_score, silhouette_score
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from optuna_reshuffle import (
    GPEISampler,
    HaltonSampler,
    ReshufflingObjective,
    make_splitter,
    trial_splits,
)
from tests.helpers import C_SPACE, X_SPACE, Bowl, luck, python, states, tune


def logistic(data, **options):
    return ReshufflingObjective(LogisticRegression(), C_SPACE, *data, **options)


@pytest.mark.parametrize("cv", ["holdout", 3, "rotating", "repeated_holdout"])
@pytest.mark.parametrize("scoring", [None, "neg_log_loss", make_scorer(roc_auc_score)])
def test_scores_agree_with_cross_validate(binary, cv, scoring):
    objective = logistic(binary, cv=cv, scoring=scoring)
    for trial in tune(objective, 2).trials:
        oracle = cross_validate(
            LogisticRegression(**trial.params), *binary, cv=objective.splits(trial), scoring=scoring
        )["test_score"]
        assert trial.user_attrs["fold_scores"] == pytest.approx(oracle)
        assert trial.value == pytest.approx(oracle.mean())
        json.dumps(trial.user_attrs, allow_nan=False)


def test_several_metrics_are_recorded_and_one_is_optimised(binary):
    objective = logistic(binary, cv=3, scoring=["accuracy", "roc_auc"], metric="roc_auc")
    [trial] = tune(objective, 1).trials
    oracle = cross_validate(
        LogisticRegression(**trial.params),
        *binary,
        cv=objective.splits(trial),
        scoring=["accuracy", "roc_auc"],
    )
    assert trial.value == pytest.approx(oracle["test_roc_auc"].mean())
    assert trial.user_attrs["fold_scores_accuracy"] == pytest.approx(oracle["test_accuracy"])


@pytest.mark.parametrize(
    "scoring",
    [None, lambda model, X: silhouette_score(X, model.predict(X)), lambda m, X, y: m.score(X)],
)
def test_no_y(binary, scoring):
    objective = ReshufflingObjective(KMeans(), {"n_clusters": [2, 3]}, binary[0], scoring=scoring)
    study = tune(objective, 3)
    assert states(study) == ["COMPLETE"] * 3
    assert len(objective.refit(objective.select(study, confirm_fits=4)).labels_) == 120


def test_several_outputs(regression):
    X, y = regression[0], np.column_stack([regression[1], regression[1] ** 2])
    objective = ReshufflingObjective(Ridge(), {"alpha": [1.0]}, X, y)
    [trial] = tune(objective, 1).trials
    assert trial.value == pytest.approx(
        cross_validate(Ridge(), X, y, cv=objective.splits(trial))["test_score"][0]
    )


def test_precomputed_kernel(binary):
    X, y = binary
    kernel = ReshufflingObjective(SVC(kernel="precomputed"), C_SPACE, X @ X.T, y, scoring="roc_auc")
    linear = ReshufflingObjective(SVC(kernel="linear"), C_SPACE, X, y, scoring="roc_auc")
    assert kernel(FixedTrial({"C": 0.1})) == pytest.approx(linear(FixedTrial({"C": 0.1})))


def forest_objective():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 4)), rng.integers(2, size=80)
    space = {"max_features": [1, 1.0, "sqrt"], "class_weight": [None, {0: 1, 1: 2}]}
    return ReshufflingObjective(
        RandomForestClassifier(3), space, X, y, scoring="neg_brier_score", cv=2
    )


def test_a_new_process_replays_an_unseeded_forest(sqlite):
    study = tune(forest_objective(), 3, storage=sqlite, study_name="s")
    code = f"""
import json, optuna
from tests.objective.test_objective import forest_objective
objective, trials = forest_objective(), optuna.load_study(study_name="s", storage={sqlite!r}).trials
print(json.dumps([(objective(t), objective.splits(t)[0][1].tolist()) for t in trials]))"""
    expected = [[t.value, forest_objective().splits(t)[0][1].tolist()] for t in study.trials]
    assert json.loads(python("-c", code).communicate()[0]) == expected


def test_replay_and_select_write_nothing(binary):
    def space(trial):
        trial.set_user_attr("visits", trial.user_attrs.get("visits", 0) + 1)
        return {"C": trial.suggest_float("C", 0.1, 1)}

    objective = ReshufflingObjective(LogisticRegression(), space, *binary)
    study = tune(objective, 2)
    before, state = (
        copy.deepcopy((study.trials, study.user_attrs)),
        pickle.dumps(objective._problem.plan),
    )
    for trial in study.get_trials(deepcopy=False):
        assert objective(trial) == trial.value
        objective.refit(trial)
    objective.select(study, confirm_fits=4)
    assert (study.trials, study.user_attrs) == before
    assert pickle.dumps(objective._problem.plan) == state


def test_the_hash_tells_when_replay_is_impossible(binary):
    X, y = binary
    [trial] = tune(logistic(binary), 1).trials
    with pytest.raises(ValueError, match="cannot be replayed.*rows"):
        logistic((X[1:], y[1:])).splits(trial)
    with pytest.raises(ValueError, match="cannot be replayed.*holdout"):
        logistic(binary, cv=3)(trial)
    assert logistic(binary, seed=99)(trial) == trial.value


def test_ask_and_tell_and_a_pinned_seed(binary):
    objective, study = logistic(binary), optuna.create_study(direction="maximize")
    first = study.ask()
    before = objective.splits(first)
    study.tell(first, objective(first))
    study.enqueue_trial(first.params, user_attrs={"split_seed": first.user_attrs["split_seed"]})
    study.optimize(objective, n_trials=2)
    np.testing.assert_equal([objective.splits(t) for t in study.trials[:2]], [before, before])
    assert study.trials[0].value == study.trials[1].value
    assert study.trials[2].user_attrs["split_hash"] != first.user_attrs["split_hash"]
    study.enqueue_trial({}, user_attrs={"split_seed": "7"})
    with pytest.raises(ValueError, match="split_seed"):
        study.optimize(objective, n_trials=1)


@pytest.mark.parametrize("cv", [3, "rotating"])
def test_a_retry_describes_the_split_that_it_used(cv):
    X, y = luck()
    objective = ReshufflingObjective(Bowl(), X_SPACE, X, y, cv=cv)
    study = tune(objective, 1)
    stale = study.trials[0].user_attrs | {
        "fold_scores": [9.0],
        "failure": "old",
        "split_hash": "old",
    }
    study.enqueue_trial({"x": 0.3}, user_attrs=stale)
    study.optimize(objective, n_trials=1)
    retry = study.trials[1]
    assert retry.user_attrs["fold_scores"] == pytest.approx(
        [y[v].mean() for _, v in objective.splits(retry)]
    )
    assert not retry.user_attrs["failure"]


def test_the_record_is_stored_before_anything_can_go_wrong(binary):
    study = optuna.create_study(direction="maximize")
    objective = ReshufflingObjective(LogisticRegression(), lambda trial: 1 / 0, *binary)
    with pytest.raises(ZeroDivisionError):
        study.optimize(objective, n_trials=1)
    assert type(study.trials[0].user_attrs["split_seed"]) is int
    assert len(objective.splits(study.trials[0])[0][1]) == 24


@pytest.mark.parametrize("sampler", ["TPESampler", "RandomSampler", "QMCSampler", "NSGAIISampler"])
def test_optunas_samplers_in_threads(binary, sampler):
    objective = logistic(binary)
    study = optuna.create_study(direction="maximize", sampler=getattr(optuna.samplers, sampler)())
    study.optimize(objective, n_trials=1)
    study.optimize(objective, n_trials=5, n_jobs=2)
    assert [objective(t) for t in study.trials] == [t.value for t in study.trials]
    assert len({t.user_attrs["split_seed"] for t in study.trials}) == 6


def test_trial_splits_matches_the_objective(binary):
    objective = logistic(binary, cv=3, seed=4)
    seen = []
    manual = tune(
        lambda trial: len(seen.append(trial_splits(trial, *binary, cv=3, seed=4)) or ""), 3
    )
    for ours, theirs, folds in zip(tune(objective, 3).trials, manual.trials, seen, strict=True):
        assert theirs.user_attrs.items() <= ours.user_attrs.items()
        np.testing.assert_equal(objective.splits(ours), folds)
        np.testing.assert_equal(trial_splits(theirs, *binary, cv=3), folds)


@pytest.mark.parametrize("sampler", [HaltonSampler, GPEISampler])
def test_a_restart_gives_the_same_trials(sqlite, sampler):
    def run(n_trials, **options):
        objective = ReshufflingObjective(Bowl(), X_SPACE, *luck())
        study = tune(objective, n_trials, sampler=sampler(seed=1), **options)
        return [(t.params, t.value, t.user_attrs["split_seed"]) for t in study.trials]

    stored = {"storage": sqlite, "study_name": "s", "load_if_exists": True}
    run(3, **stored), run(9, **stored)
    assert run(3, **stored) == run(15)


def test_a_failed_fold_fails_its_trial_and_the_study_goes_on(binary):
    folds = [(np.arange(40), np.arange(40, 60)), (np.arange(10), np.arange(60, 80))]
    objective = ReshufflingObjective(
        KNeighborsClassifier(), {"n_neighbors": [3, 25]}, *binary, cv=folds, reshuffle=False
    )
    for trial in tune(objective, 20, pruner=optuna.pruners.NopPruner()).trials:
        assert (trial.state.name == "FAIL") == (trial.params["n_neighbors"] == 25)
        if trial.state.name == "FAIL":
            assert trial.value is None
            assert "fold 1: ValueError: Expected n_neighbors" in trial.user_attrs["failure"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"n_neighbors": [500]}}, "Expected n_neighbors"),
        ({"space": {"p": [1]}, "scoring": lambda *_: np.nan}, "is nan"),
    ],
)
def test_the_cause_is_raised_early_if_nothing_works(binary, options, message):
    objective = ReshufflingObjective(KNeighborsClassifier(), X=binary[0], y=binary[1], **options)
    study = optuna.create_study(direction="maximize")
    with pytest.raises(ValueError, match=message):
        study.optimize(objective, n_trials=100)
    assert states(study) == ["FAIL"] * 8
    with pytest.raises(ValueError, match=f"no complete trial.*{message}"):
        objective.select(study)


def with_rare_class(binary, count):
    y = np.array(["no", "yes"], dtype=object)[binary[1]]
    y[:count] = "rare"
    return binary[0], y


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr"])
@pytest.mark.parametrize(
    ("count", "cv"), [(1, "holdout"), (2, "kfold"), (2, "rotating"), (2, "loo")]
)
def test_a_class_too_rare_for_the_scorer_is_refused(binary, scoring, count, cv):
    with pytest.raises(ValueError, match=f"class 'rare' has {count} row"):
        logistic(with_rare_class(binary, count), scoring=scoring, cv=cv)


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (1, {"scoring": "accuracy"}),
        (2, {"scoring": "neg_log_loss"}),
        (2, {"scoring": "roc_auc_ovr", "cv": make_splitter("holdout", stratify=False)}),
        (4, {"scoring": "neg_log_loss", "groups": np.arange(120) // 2}),
    ],
)
def test_a_rare_class_never_fails_by_luck(binary, count, options):
    objective = logistic(with_rare_class(binary, count), **options)
    study = tune(objective, 15)
    assert set(states(study)) == {"COMPLETE"}
    assert np.isfinite(objective.select(study, confirm_fits=10).score)


def test_several_directions_need_several_scores(binary):
    with pytest.raises(ValueError, match="list of names as metric"):
        optuna.create_study(directions=["maximize"] * 2).optimize(logistic(binary), n_trials=3)


@pytest.mark.parametrize("what", ["X", "y", "scoring", "scheme", "sample_weight", "groups"])
def test_resuming_with_something_else_is_refused(binary, sqlite, what):
    X, y = binary
    study = tune(logistic(binary), 1, storage=sqlite)
    changed = X.copy()
    changed[77, 3] += 1e-9
    other = {
        "X": lambda: logistic((changed, y)),
        "y": lambda: logistic((X, 1 - y)),
        "scoring": lambda: logistic(binary, scoring="f1"),
        "scheme": lambda: logistic(binary, reshuffle=False),
        "sample_weight": lambda: logistic(binary, sample_weight=1 + y),
        "groups": lambda: logistic(binary, groups=np.arange(120)),
    }[what]()
    with pytest.raises(ValueError, match=f"What differs: {what} "):
        study.optimize(other, n_trials=1)
    with pytest.raises(ValueError, match=f"What differs: {what} "):
        other.select(study)


def test_a_fixed_split_must_keep_its_seed(binary):
    study = tune(logistic(binary, reshuffle=False), 1)
    with pytest.raises(ValueError, match="fixed split"):
        study.optimize(logistic(binary, reshuffle=False, seed=1), n_trials=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"space": {"CC": [1]}}, "no parameter 'CC'. Did you mean 'C'"),
        ({"space": {"C": 1.0}}, r"write \[1.0\]"),
        ({"space": {"C": []}}, "no choices"),
        ({"space": []}, "empty"),
        ({"scoring": "rocauc"}, "Did you mean 'roc_auc'"),
        ({"scoring": roc_auc_score}, "make_scorer"),
        ({"scoring": ["f1", "accuracy"]}, "metric="),
        ({"cv": "holdut"}, "Did you mean 'holdout'"),
        ({"cv": 0.2}, "cv must be"),
        ({"y": np.zeros(5)}, "120 rows but y has 5"),
        ({"y": [np.nan] + [0, 1] * 59 + [1]}, "NaN.*row 0"),
        ({"y": ["a", None] * 60}, "missing values, first in row 1"),
        ({"y": None}, "requires y"),
        ({"X": np.zeros((0, 3)), "y": []}, "no rows"),
        ({"X": {"a": [1]}}, "X must be"),
        ({"sample_weight": np.ones(5)}, "sample_weight has 5"),
        ({"fit_params": {"weight": 1}}, "does not accept weight"),
        ({"groups": np.zeros(120)}, "n_groups=1"),
        ({"seed": -1}, "seed must be"),
        ({"early_stopping": "valid"}, "Did you mean 'validation'"),
        ({"estimator": LogisticRegression}, "pass an instance"),
        ({"estimator": object()}, "BaseEstimator"),
    ],
)
def test_bad_input_is_refused_before_any_fit(binary, change, message):
    arguments = {
        "estimator": LogisticRegression(),
        "space": C_SPACE,
        "X": binary[0],
        "y": binary[1],
    }
    with pytest.raises((TypeError, ValueError), match=message):
        ReshufflingObjective(**arguments | change)


def test_the_measured_error_matches_the_true_sampling_error():
    X, y = luck(1000, scale=1)
    space = {"x": FloatDistribution(0, 1)}
    studies = [tune(ReshufflingObjective(Bowl(), space, X, y, seed=s), 10) for s in range(15)]
    errors = [t.user_attrs["fold_half_gap"] for study in studies for t in study.trials]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(1 / np.sqrt(200), rel=0.2)


def test_a_replay_that_scores_differently_warns(binary):
    [trial] = tune(logistic(binary), 1).trials
    with pytest.warns(UserWarning, match="scored differently"):
        logistic((binary[0][::-1], binary[1]))(trial)
