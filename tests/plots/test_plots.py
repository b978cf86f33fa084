import dataclasses
import html
import importlib
import json
import math
import re
import sys
from functools import partial

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import create_trial
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from optuna_reshuffle import HaltonSampler, ReshufflingObjective, select, trial_splits
from optuna_reshuffle.plots import (
    plot_finalists,
    plot_history,
    plot_splits,
    plot_summary,
    plot_surrogate,
    plot_time,
)

DIRECTIONS = pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
SCORE_PLOTS = [plot_summary, plot_history, plot_finalists, plot_surrogate, plot_time]
MARKUP = "<b>a</b> &lt; $x$ %{y}"


def run(objective, n_trials, direction="maximize", **options):
    options.setdefault("pruner", optuna.pruners.NopPruner())
    study = optuna.create_study(direction=direction, sampler=HaltonSampler(seed=0), **options)
    study.optimize(objective, n_trials)
    return study


def trace(figure, name):
    [found] = [t for t in figure.data if t.name and t.name.startswith(name)]
    return found


def notes(figure):
    return html.unescape(figure.layout.title.subtitle.text.replace("<br>", " "))


def bars(figure, heading):
    """The bars of a panel, by the names that follow the amounts in their labels."""
    [i] = [i for i, t in enumerate(figure.data) if t.text and heading in t.text[0]]
    names = [html.unescape(re.sub(r"^\S+( s)? ", "", label)) for label in figure.data[i].text[1:]]
    return dict(zip(names, figure.data[i - 1].x, strict=True))


def bowl(trial, sign=1):
    noise = np.random.default_rng(trial.number).normal(0, 0.02)
    trial.suggest_float("idle", 0, 1)
    return sign * (noise - (trial.suggest_float("x", 0, 1) - 0.3) ** 2)


def split_study(n_rows, n_trials, **options):
    splits = partial(trial_splits, X=np.zeros((n_rows, 1)), **options)
    return run(lambda trial: len(splits(trial)), n_trials), splits


def tree_objective(**options):
    space = {"max_depth": [1, 2, 3, 4], "ccp_alpha": FloatDistribution(1e-3, 0.1, log=True)}
    X, y = load_iris(return_X_y=True)
    return ReshufflingObjective(DecisionTreeClassifier(), space, X, y, **options)


def test_splits_show_exactly_the_validated_rows():
    objective = tree_objective()
    study = run(objective, 6)
    expected = np.zeros((6, 150), dtype=int)
    for trial in study.trials:
        expected[trial.number, objective.splits(trial)[0][1]] = 1
    heatmap, coverage = plot_splits(study, objective).data
    np.testing.assert_array_equal(heatmap.z, expected)
    np.testing.assert_array_equal(coverage.y, expected.sum(axis=0))


def test_a_pruned_trial_covers_only_the_folds_it_scored():
    objective = tree_objective(cv=5)
    study = run(objective, 1, pruner=optuna.pruners.ThresholdPruner(lower=2))
    scored = len(study.trials[0].user_attrs["fold_scores"])
    assert scored < 5
    counts = np.bincount(plot_splits(study, objective).data[0].z[0])
    assert counts.tolist() == [150 - 30 * scored] + [30] * scored


@pytest.mark.parametrize(
    ("cv", "key"),
    [
        ("holdout", ["validated"]),
        (3, ["fold 1", "fold 2", "fold 3"]),
        (10, ["folds 1-2", "folds 3-4", "folds 5-6", "folds 7-8", "folds 9-10"]),
    ],
)
def test_splits_have_a_key_with_one_colour_for_each_entry(cv, key):
    heatmap = plot_splits(*split_study(50, 2, cv=cv)).data[0]
    assert list(heatmap.colorbar.ticktext) == ["not<br>validated", *key]
    assert len({colour for _, colour in heatmap.colorscale}) == len(key) + 1


def test_a_fixed_split_stays_recognisable_when_rows_are_binned():
    figure = plot_splits(*split_study(10_000, 5, reshuffle=False))
    assert len({tuple(line) for line in figure.data[0].z}) == 1
    assert set(trace(figure, "Least to most").y) == {0, 5}
    assert np.mean(trace(figure, "Trials that").y) == pytest.approx(1)
    assert "validated on: 8,000." in notes(figure)


def test_splits_of_a_million_rows_are_small():
    figure = plot_splits(*split_study(1_000_000, 2))
    assert "200 of 1,000,000 rows" in notes(figure)
    assert len(figure.to_json()) < 20_000


def test_thinning_does_not_fall_in_with_rotating_folds():
    study, splits = split_study(50, 200, cv="rotating")
    figure = plot_splits(study, splits)
    assert "40 of 200 trials" in notes(figure)
    assert {int(number) % 5 for number in figure.data[0].y} == set(range(5))
    assert set(figure.data[1].y) == {40}


def test_splits_of_trials_copied_to_another_study():
    study, splits = split_study(50, 3)
    copy = optuna.create_study()
    copy.add_trials(study.trials)
    assert plot_splits(copy, splits) == plot_splits(study, splits)


def test_splits_refuse_what_cannot_be_replayed():
    study, splits = split_study(50, 2)
    with pytest.raises(ValueError, match="cannot be replayed"):
        plot_splits(study, partial(trial_splits, X=np.zeros((60, 1))))
    with pytest.raises(TypeError, match="function from a trial"):
        plot_splits(study, "holdout")
    with pytest.raises(TypeError, match="must return a list"):
        plot_splits(study, lambda trial: 0.5)
    with pytest.raises(ValueError, match="split record"):
        plot_splits(run(bowl, 2), splits)


@DIRECTIONS
def test_history_shows_the_best_value_beside_the_estimate(direction, sign):
    study = run(partial(bowl, sign=sign), 25, direction)
    figure, choice = plot_history(study), select(study)
    best = trace(figure, "Running best")
    assert np.all(sign * np.diff(best.y) >= 0)
    assert (best.x[-1], best.y[-1]) == pytest.approx((24, study.best_value))
    assert trace(figure, "Expected").y == pytest.approx([choice.score] * 2)
    assert trace(figure, "Winner").x == (choice.trial_number,)
    assert f"{choice.optimism:.2g} better" in notes(figure)


@DIRECTIONS
@pytest.mark.parametrize("plot", [plot_history, plot_surrogate])
def test_diverged_trials_do_not_flatten_the_axis(plot, direction, sign):
    def objective(trial):
        value = bowl(trial, sign)
        return {3: -sign * 1e9, 4: math.nan, 5: -sign * math.inf}.get(trial.number, value)

    figure = plot(run(objective, 25, direction))
    low, high = figure.layout.yaxis.range
    assert 0 < high - low < 5
    beyond = trace(figure, "Off the scale")
    assert f"3: {-sign * 1e9:.5g}" in beyond.text
    assert low < beyond.y[0] < high
    assert trace(figure, "Failed").text == ("4: failed",)


def test_finalists_show_the_given_selection():
    objective = tree_objective()
    study = run(objective, 6)
    choice = objective.select(study, confirm_fits=15)
    figure = plot_finalists(study, choice)
    confirmed, searched, star = figure.data
    assert "fresh folds" in confirmed.name
    assert list(confirmed.y) == [f"Trial {f.trial_number}" for f in choice.finalists]
    assert confirmed.x == pytest.approx([f.score for f in choice.finalists])
    assert confirmed.error_x.array == pytest.approx([f.std_error for f in choice.finalists])
    assert searched.x == pytest.approx([f.trial_value for f in choice.finalists])
    assert (star.x, star.y) == ((choice.score,), (f"Trial {choice.trial_number}",))


def test_a_long_study_gives_small_figures_that_say_so():
    rng, study = np.random.default_rng(0), optuna.create_study(direction="maximize")
    space = {"x": FloatDistribution(0, 1)}
    study.add_trials(
        create_trial(params={"x": x}, distributions=space, value=x + rng.normal(0, 0.1))
        for x in rng.random(2000).tolist()
    )
    choice = select(study)
    choice = dataclasses.replace(choice, finalists=choice.finalists * 5)
    figures = plot_history(study, choice), plot_surrogate(study), plot_finalists(study, choice)
    for figure, total in zip(figures, ["of 2,000", "of 2,000", "of 50"], strict=True):
        assert total in notes(figure)
        assert len(figure.to_json()) < 50_000
    assert max(trace(figures[0], "Trial").y) == pytest.approx(study.best_value)


@DIRECTIONS
@pytest.mark.parametrize("acquisition", ["ei", "pi", "ucb"])
def test_surrogate_finds_the_parameter_that_matters_and_its_optimum(direction, sign, acquisition):
    figure = plot_surrogate(run(partial(bowl, sign=sign), 30, direction), acquisition=acquisition)
    assert figure.layout.xaxis.title.text == "x"
    mean, worth = trace(figure, "Mean"), trace(figure, "Acquisition")
    assert mean.x[np.argmax(sign * np.array(mean.y))] == pytest.approx(0.3, abs=0.12)
    assert worth.x[np.argmax(worth.y)] == pytest.approx(0.3, abs=0.15)
    assert max(worth.y) == 1
    low, high = np.reshape(trace(figure, "± 2 SD").y, (2, -1))
    assert np.all((low < mean.y) & (mean.y < high[::-1]))


@pytest.fixture(scope="module")
def mixed():
    def objective(trial):
        value = -abs(trial.suggest_int("depth", 1, 5) - 4) / 4
        trial.suggest_categorical("many", list(range(100, 130)))
        if trial.suggest_categorical("kind", ["linear", None]) is None:
            return value + 3
        return value - abs(math.log10(trial.suggest_float("gamma", 1e-4, 1, log=True)) + 2) / 2

    return run(objective, 60)


def test_surrogate_along_an_integer(mixed):
    mean = trace(plot_surrogate(mixed, "depth"), "Mean")
    assert mean.x == (1, 2, 3, 4, 5)
    assert mean.x[np.argmax(mean.y)] == 4


def test_surrogate_along_a_parent_gives_its_children_their_best_values(mixed):
    figure = plot_surrogate(mixed, "kind")
    assert figure.layout.xaxis.ticktext == ("linear", "None")
    assert trace(figure, "Mean").y == pytest.approx([0, 3], abs=0.3)


def test_surrogate_along_a_parameter_that_the_winner_lacks(mixed):
    assert "gamma" not in mixed.best_params
    figure = plot_surrogate(mixed, "gamma")
    mean = trace(figure, "Mean")
    assert figure.layout.xaxis.type == "log"
    assert math.log10(mean.x[np.argmax(mean.y)]) == pytest.approx(-2, abs=0.5)
    assert max(mean.y) < 0.5
    assert len(trace(figure, "Trial").x) == sum("gamma" in t.params for t in mixed.trials)


def test_surrogate_limits_the_choices_shown(mixed):
    figure = plot_surrogate(mixed, "many")
    assert len(figure.layout.xaxis.ticktext) == len(trace(figure, "Mean").x) == 20
    assert "20 of 30 choices" in notes(figure)


def test_surrogate_checks_its_arguments(mixed):
    with pytest.raises(ValueError, match="Did you mean 'gamma'"):
        plot_surrogate(mixed, "gama")
    with pytest.raises(ValueError, match="acquisition"):
        plot_surrogate(mixed, acquisition="best")
    with pytest.raises(ValueError, match="kernel"):
        plot_surrogate(mixed, kernel="cubic")
    with pytest.raises(ValueError, match="more than one possible value"):
        plot_surrogate(run(lambda trial: trial.suggest_int("k", 1, 1), 2))


@pytest.mark.parametrize("plot", SCORE_PLOTS)
@pytest.mark.parametrize("n_trials", [1, 6])
def test_one_trial_or_equal_scores_still_plot(plot, n_trials):
    figure = plot(run(lambda trial: 0 * trial.suggest_float("x", 0, 1), n_trials))
    assert figure.data or plot is plot_summary
    assert "nan" not in notes(figure)


@pytest.mark.parametrize("plot", SCORE_PLOTS)
def test_unusable_studies_are_refused(plot):
    with pytest.raises(ValueError, match="no complete trial"):
        plot(optuna.create_study())
    with pytest.raises(ValueError, match="one objective"):
        plot(optuna.create_study(directions=["maximize"] * 2))


@pytest.mark.parametrize("plot", [plot_history, plot_finalists])
def test_selection_is_checked(plot):
    study = run(bowl, 2)
    with pytest.raises(TypeError, match="result of select"):
        plot(study, study.best_params)


@pytest.mark.parametrize("plot", SCORE_PLOTS)
def test_markup_stays_text(plot):
    study = run(lambda trial: len(trial.suggest_categorical(MARKUP, [MARKUP, "b"])), 6)
    study.set_metric_names([MARKUP])
    source = json.dumps(json.loads(plot(study).to_json()))
    assert not any(piece in source for piece in ("<b>a", "&lt;", "$", "x$ %{y}"))
    assert MARKUP in html.unescape(source)


def test_missing_plotly_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly.graph_objects", None)
    monkeypatch.delitem(sys.modules, "optuna_reshuffle.plots._drawing")
    with pytest.raises(ImportError, match="'plots' extra"):
        importlib.import_module("optuna_reshuffle.plots._drawing")


def test_a_selection_from_another_study_is_refused():
    studies = [optuna.create_study() for _ in range(2)]
    for shift, study in enumerate(studies):
        study.optimize(
            lambda trial, shift=shift: shift + trial.suggest_float("x", 0, 1), n_trials=2
        )
    with pytest.raises(ValueError, match="another study"):
        plot_history(studies[0], select(studies[1]))
