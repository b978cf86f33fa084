import numpy as np
import optuna
import pytest
from optuna import pruners
from sklearn.linear_model import RidgeClassifier
from sklearn.tree import ExtraTreeClassifier

from optuna_reshuffle import ReshufflingObjective, ReshufflingPruner
from tests.constrained import constrained_study
from tests.helpers import X_SPACE, Bowl, luck, states, tune

BUILT_IN = {
    "default": lambda: None,
    "percentile": lambda: pruners.PercentilePruner(50),
    "halving": lambda: pruners.SuccessiveHalvingPruner(1),
    "hyperband": lambda: pruners.HyperbandPruner(max_resource=6),
    "threshold": lambda: pruners.ThresholdPruner(lower=-0.1),
    "patient": lambda: pruners.PatientPruner(pruners.MedianPruner(), patience=0),
    "ours": ReshufflingPruner,
}


def bowl(**options):
    return ReshufflingObjective(Bowl(), X_SPACE, *luck(scale=0.05), cv=6, **options)


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_pruner_prunes_on_running_means_and_never_after_the_last_fold(name):
    study = tune(bowl(), 20, pruner=BUILT_IN[name](), study_name="s")
    assert set(states(study)) == {"COMPLETE", "PRUNED"}
    for trial in study.trials:
        scores = trial.user_attrs["fold_scores"]
        assert (len(scores) < 6) == (trial.state.name == "PRUNED")
        assert list(trial.intermediate_values.values()) == pytest.approx(
            np.cumsum(scores) / np.arange(1, len(scores) + 1)
        )


def test_wilcoxon_gets_raw_folds_and_a_warning_if_they_are_unpaired():
    study = tune(bowl(reshuffle=False), 8, pruner=pruners.WilcoxonPruner())
    assert "PRUNED" in states(study)
    assert all(
        list(t.intermediate_values.values()) == t.user_attrs["fold_scores"] for t in study.trials
    )
    with pytest.warns(UserWarning, match="reshuffle=False"):
        tune(bowl(), 1, pruner=pruners.WilcoxonPruner())


@pytest.mark.parametrize(
    ("cv", "pruner"), [("holdout", pruners.ThresholdPruner(lower=9)), (3, pruners.NopPruner())]
)
def test_nothing_to_prune(cv, pruner):
    assert set(
        states(tune(ReshufflingObjective(Bowl(), X_SPACE, *luck(), cv=cv), 7, pruner=pruner))
    ) == {"COMPLETE"}


def scripted(table, pruner, direction="maximize"):
    def objective(trial):
        for k in range(5):
            trial.report(table[trial.number, : k + 1].mean(), k)
            if k < 4 and trial.should_prune():
                raise optuna.TrialPruned
        return table[trial.number].mean()

    study = optuna.create_study(direction=direction, pruner=pruner)
    study.optimize(objective, n_trials=len(table))
    return study


@pytest.mark.parametrize(("cv", "most"), [(5, 2), ("repeated_holdout", 4)])
def test_luck_alone_prunes_almost_nothing(binary, cv, most):
    objective = ReshufflingObjective(
        RidgeClassifier(),
        {"alpha": [1.0]},
        *binary,
        cv=cv,
        scoring=lambda m, X, y: np.mean(m.predict(X) == y),
    )
    assert states(tune(objective, 30, pruner=ReshufflingPruner())).count("PRUNED") <= most
    assert states(tune(objective, 30)).count("PRUNED") <= most  # the default pruner, held back
    assert states(tune(objective, 30, pruner=pruners.PercentilePruner(50))).count("PRUNED") >= 8


def test_the_luck_of_an_unstable_learner_is_measured_on_its_repeats(binary):
    objective = ReshufflingObjective(
        ExtraTreeClassifier(),
        {"max_features": [1]},
        *binary,
        cv=5,
        scoring=lambda m, X, y: np.mean(m.predict(X) == y),
    )
    assert states(tune(objective, 30, pruner=ReshufflingPruner())).count("PRUNED") <= 2


def test_reshuffled_partitions_are_pruned_although_folds_differ_more_than_trials():
    objective = ReshufflingObjective(Bowl(), X_SPACE, *luck(scale=1), cv=5)
    study = tune(objective, 40, pruner=ReshufflingPruner())
    assert sum(len(trial.intermediate_values) for trial in study.trials) < 0.75 * 200
    assert study.best_params["x"] == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_hopeless_trial_stops_within_two_folds(sign):
    table = np.random.default_rng(0).normal(size=(31, 5))
    table[30] -= 7
    study = scripted(sign * table, ReshufflingPruner(), "maximize" if sign > 0 else "minimize")
    assert states(study)[30] == "PRUNED"
    assert len(study.trials[30].intermediate_values) <= 2


def test_a_hard_shared_fold_is_not_held_against_a_trial():
    quality = np.r_[0, 0.5, 1, 1.5, 3, -1]
    table = quality[:, None] + [-20, 5, 5, 5, 5] + np.random.default_rng(0).normal(0, 0.1, (6, 5))
    assert states(scripted(table, ReshufflingPruner()))[4:] == ["COMPLETE", "PRUNED"]


def test_noiseless_ties_are_kept():
    assert set(states(scripted(np.full((9, 5), 0.1), ReshufflingPruner()))) == {"COMPLETE"}


def test_infeasible_trials_set_no_bar():
    def outcome(trial):
        x = trial.suggest_float("x", 0, 1)
        for step in range(5):
            trial.report(x + 0.001 * np.random.default_rng([trial.number, step]).normal(), step)
        return x, [x - 0.5]

    def pruned(x):
        trial = optuna.trial.create_trial(
            state=optuna.trial.TrialState.RUNNING, intermediate_values={0: x}
        )
        return ReshufflingPruner().prune(study, trial)

    study = constrained_study(outcome, 20)
    assert not pruned(0.49)
    assert pruned(0.1)
