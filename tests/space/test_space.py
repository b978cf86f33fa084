import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.distributions import FloatDistribution, IntDistribution
from scipy import stats
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterSampler
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from optuna_reshuffle import GPEISampler, ReshufflingObjective
from optuna_reshuffle._space.space import Space
from tests.helpers import states, tune


def sample(space, n=1):
    space, drawn = Space(space), []
    study = tune(lambda trial: len(drawn.append(space.suggest(trial)) or ""), n)
    assert [repr(space.rebuild(trial)) for trial in study.trials] == list(map(repr, drawn))
    return study.trials, drawn


def test_scipy_distributions_become_optunas():
    [trial], _ = sample(
        {"u": stats.uniform(2, 3), "l": stats.loguniform(0.1, 10), "r": stats.randint(1, 5)}
    )
    assert trial.distributions == {
        "u": FloatDistribution(2, 5),
        "l": FloatDistribution(0.1, 10, log=True),
        "r": IntDistribution(1, 4),
    }


def test_other_scipy_distributions_keep_their_shape():
    _, drawn = sample({"e": stats.expon(scale=10), "p": stats.poisson(3)}, 64)
    assert stats.kstest([d["e"] for d in drawn], stats.expon(scale=10).cdf).pvalue > 0.9
    assert {type(d["p"]) for d in drawn} == {int}


def test_any_objects_get_distinct_stable_labels():
    values = [
        1,
        1.0,
        True,
        (1, 2),
        "(1, 2)",
        np.int64(4),
        np.mean,
        lambda: 0,
        lambda: 1,
        {"b", "a"},
        SVC(C=2),
    ]
    trials, drawn = sample({"v": values}, 32)
    assert trials[0].distributions["v"].choices == (
        1,
        "1.0",
        "True",
        "(1, 2) #2",
        "(1, 2)",
        4,
        "mean",
        "<lambda>",
        "<lambda> #2",
        "{'a', 'b'}",
        "SVC(C=2)",
    )
    assert {repr(d["v"]) for d in drawn} == {
        repr(4 if isinstance(v, np.integer) else v) for v in values
    }


def branches(trial):
    if trial.suggest_categorical("kind", ["svm", "tree"]) == "svm":
        return {"model": SVC(), "model__C": trial.suggest_float("C", 0.1, 10, log=True)}
    return {"model": DecisionTreeClassifier(), "model__max_depth": trial.suggest_int("depth", 1, 4)}


LISTED = [
    {"model": [SVC(), SVC(kernel="linear")], "model__C": stats.loguniform(0.1, 10)},
    {
        "model": [LogisticRegression()],
        "model__C": [0.1, 1],
        "scale": ["passthrough", StandardScaler()],
    },
]


@pytest.mark.parametrize("space", [LISTED, branches])
def test_conditional_spaces_resume_select_and_refit(binary, sqlite, space):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", SVC())])
    before = repr((pipeline, LISTED[0]["model"], LISTED[1]))
    for _ in range(2):
        objective = ReshufflingObjective(pipeline, space, *binary)
        sampler = GPEISampler(seed=0, n_startup_trials=4)
        study = tune(
            objective, 4, sampler=sampler, storage=sqlite, study_name="s", load_if_exists=True
        )
    assert states(study) == ["COMPLETE"] * 8
    choice = objective.select(optuna.load_study(study_name="s", storage=sqlite), confirm_fits=10)
    by_hand = (
        clone(pipeline).set_params(**choice.params).set_params(model__random_state=0).fit(*binary)
    )
    np.testing.assert_array_equal(
        objective.refit(choice).predict(binary[0]), by_hand.predict(binary[0])
    )
    assert repr((pipeline, LISTED[0]["model"], LISTED[1])) == before
    assert not any(hasattr(model, "classes_") for d in LISTED for model in d["model"])


def test_names_are_checked_against_each_chosen_step(binary):
    pipeline = Pipeline([("model", SVC())])
    space = {"model": [SVC(), DecisionTreeClassifier()], "model__gamma": [1]}
    with pytest.raises(ValueError, match="no parameter 'model__gamma'"):
        ReshufflingObjective(pipeline, space, *binary)
    with pytest.raises(ValueError, match="Did you mean 'model__gamma'"):
        tune(ReshufflingObjective(pipeline, lambda trial: {"model__gama": 1}, *binary), 1)


def test_a_placeholder_step_takes_its_nature_from_the_space(binary):
    objective = ReshufflingObjective(
        Pipeline([("model", "passthrough")]), {"model": [SVC()]}, *binary
    )
    assert "stratified" in tune(objective, 1).trials[0].user_attrs["split_scheme"]


class Even:
    def rvs(self, random_state):
        return 2 * random_state.randint(4)


def test_anything_with_rvs_is_a_distribution():
    assert {params["n"] for params in sample({"n": Even()}, 16)[1]} == {0, 2, 4, 6}


def listed(*values):
    return stats.rv_discrete(values=(values, [0.3, 0.3, 0.4]))


@pytest.mark.parametrize(
    "values",
    [
        listed(0.25, 0.5, 1.5),
        listed(0.25, 0.5, 1.0)(),
        listed(1, 2, 30),
        listed(1, 2, 30)(loc=0.5),
        stats.rv_discrete(name="randint", values=([1, 9], [0.5, 0.5]))(),
        pd.Series([3, 4]),
        pd.Index(["a", "b"]),
    ],
)
def test_the_same_values_as_parameter_sampler(values):
    oracle = ParameterSampler({"v": values, "other": stats.norm()}, 50, random_state=0)
    assert {repr(d["v"]) for d in sample({"v": values}, 16)[1]} == {
        repr(np.asarray(d["v"]).item()) for d in oracle
    }


@pytest.mark.parametrize("values", [stats.norm, stats.rv_histogram(([1, 3], [0, 1, 2]))])
def test_distributions_need_not_be_frozen(values):
    assert stats.kstest([d["v"] for d in sample({"v": values}, 32)[1]], values.cdf).pvalue > 0.9


def test_a_huge_range_is_not_written_out():
    [trial], _ = sample({"v": range(0, 10**10 + 1, 5)})
    assert trial.distributions["v"] == IntDistribution(0, 10**10, step=5)


class UpTo:
    def __init__(self, high):
        self.high = high

    def rvs(self, random_state):
        return random_state.uniform(0.1, self.high)


@pytest.mark.parametrize(
    ("make", "stored_name"),
    [
        (lambda high: listed(1, 2, high)(), "C~Distribution()"),
        (
            lambda high: stats.rv_histogram(([1, 3], [1, 2, high]), density=True)(),
            "C~Distribution()",
        ),
        (UpTo, f"C~<{__name__}.UpTo object>"),
    ],
)
def test_distributions_of_one_name_are_not_read_as_one_another(binary, make, stored_name):
    def objective(high):
        return ReshufflingObjective(SVC(), {"C": make(high)}, *binary)

    study = tune(objective(3), 1)
    study.optimize(objective(3), n_trials=1)
    assert list(study.trials[1].params) == [stored_name]
    with pytest.raises(ValueError, match="What differs: distribution of C"):
        objective(300).select(study)
