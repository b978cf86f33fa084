"""What the figures say: of a search, of real values, of lost trials, and of each other."""

import copy
import html
import math
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import optuna
import pytest
from optuna.trial import create_trial
from scipy.stats import expon, loguniform
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from optuna_reshuffle import (
    HaltonSampler,
    ReshufflingObjective,
    ReshufflingSearchCV,
    select,
    select_front,
)
from optuna_reshuffle._ensemble.stored import load_ensemble, save_ensemble
from optuna_reshuffle.plots import (
    plot_ensemble,
    plot_finalists,
    plot_front,
    plot_gain,
    plot_history,
    plot_importances,
    plot_splits,
    plot_summary,
    plot_surrogate,
    plot_time,
)
from tests.helpers import X_SPACE, Bowl, luck, tune
from tests.plots.test_plots import MARKUP, bars, bowl, notes, run, trace

X, y = load_iris(return_X_y=True)
PIPELINE = Pipeline([("clf", SVC())])
FAMILIES = [
    {"clf": [SVC()], "clf__C": expon(scale=100)},
    {"clf": [DecisionTreeClassifier()], "clf__ccp_alpha": loguniform(1e-3, 0.3)},
]


def answer(figure):
    return notes(figure).replace("\xa0", " ")


def parameters(figure):
    listed = figure.layout.title.subtitle.text.rpartition("</b>")[2].replace("<br>", " ")
    return html.unescape(listed).replace("\xa0", " ").strip()


@pytest.fixture(scope="module")
def search():
    options = {"n_trials": 14, "confirm_fits": 20, "sampler": HaltonSampler(seed=0)}
    search = ReshufflingSearchCV(PIPELINE, FAMILIES, baseline=True, ensemble_size=5, **options)
    return search.set_params(random_state=0).fit(X, y)


@pytest.mark.parametrize(
    "plot",
    [
        plot_summary,
        plot_history,
        plot_finalists,
        plot_surrogate,
        plot_importances,
        plot_gain,
        plot_ensemble,
        plot_time,
    ],
)
def test_a_search_and_its_study_show_the_same(plot, search):
    figure = plot(search)
    assert figure == plot(search.study_)
    assert "accuracy" in figure.to_json()
    assert not re.search(r"space_index|~expon|clf\[\d|nconfirmed", figure.to_json())


def test_a_search_shows_its_own_winner_and_splits(search):
    assert trace(plot_history(search), "Winner").x == (search.selection_.trial_number,)
    objective = ReshufflingObjective(PIPELINE, FAMILIES, X, y, cv="rotating")
    assert plot_splits(search, (X, y)) == plot_splits(search.study_, objective)
    with pytest.raises(TypeError, match="with a search"):
        plot_splits(search.study_, (X, y))
    with pytest.raises(NotFittedError):
        plot_history(ReshufflingSearchCV(PIPELINE, FAMILIES))
    with pytest.raises(TypeError, match="Expected a Study"):
        plot_history(objective)


def test_the_splits_of_a_search_that_kept_copies_together():
    X_twice, y_twice = np.tile(X[::3], (2, 1)), np.tile(y[::3], 2)
    search = ReshufflingSearchCV(SVC(), {}, n_trials=1, confirm_fits=0, random_state=0)
    [row] = plot_splits(search.fit(X_twice, y_twice), (X_twice, y_twice)).data[0].z
    assert any(row)
    assert row[:50] == row[50:]


def test_trials_store_the_real_values_that_their_parameters_hide(search):
    for trial, params in zip(search.study_.trials, search.cv_results_["params"], strict=True):
        stored = {k: v for k, v in trial.user_attrs.items() if k.startswith("param_")}
        expected = {"param_clf": repr(params["clf"])}
        assert stored == expected | {f"param_{k}": v for k, v in params.items() if k == "clf__C"}


def test_the_surrogates_axes_show_real_values_and_families(search):
    axis = plot_surrogate(search, "clf__C").layout.xaxis
    assert axis.title.text.startswith("clf__C (SVC)")
    assert len(axis.tickvals) > 2
    real = expon(scale=100).ppf(axis.tickvals)
    assert list(map(float, axis.ticktext)) == pytest.approx(real, rel=1e-3)
    axis = plot_surrogate(search, "family").layout.xaxis
    assert (axis.title.text, axis.ticktext) == ("family", ("SVC", "DecisionTreeClassifier"))


def test_a_selection_by_the_surrogate_shows_real_values_or_names_the_quantile():
    study = tune(ReshufflingObjective(SVC(), {"C": expon(scale=100)}, X, y), 5)
    [quantile] = select(study).params.values()
    assert parameters(plot_summary(study)) == f"C = {expon(scale=100).ppf(quantile):.4g}"
    trials, released = study.trials, optuna.create_study(direction="maximize")
    for trial in trials:
        del trial.user_attrs["param_C"]
    released.add_trials(trials)
    assert (
        parameters(plot_summary(released)) == f"quantile of C in expon(scale=100) = {quantile:.4g}"
    )
    assert plot_surrogate(released).layout.xaxis.title.text == "Quantile of C"


def test_families_without_estimators_are_named_by_their_own_choices():
    space = [{"kernel": ["linear"]}, {"kernel": ["rbf", "poly"]}, {"C": [1, 2]}]
    figure = plot_surrogate(tune(ReshufflingObjective(SVC(), space, X, y), 9), "family")
    assert figure.layout.xaxis.ticktext == ("linear", "rbf / poly", "space 2")


@pytest.mark.parametrize(
    ("model", "scoring", "name"),
    [
        (KNeighborsClassifier(), None, "accuracy"),
        (SVC(), "f1_macro", "f1_macro"),
        (Bowl(), None, "score"),
    ],
)
def test_the_metric_is_named_where_it_is_known(model, scoring, name):
    study = tune(ReshufflingObjective(model, {}, X, y, scoring=scoring), 1)
    assert plot_history(study).layout.yaxis.title.text == name


def test_a_single_fold_stores_no_standard_error_but_still_informs_the_selection():
    study = tune(ReshufflingObjective(Bowl(), X_SPACE, *luck()), 3)
    assert not any("score_std_error" in trial.user_attrs for trial in study.trials)
    assert select(study).std_error > 0


def test_pruned_and_failed_trials_are_marked_and_counted():
    objective = ReshufflingObjective(
        SVC(), {"C": [1, 1e-4, -1], "gamma": ["auto"]}, X, y * (y > 1), cv=3
    )
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.ThresholdPruner(0.8))
    for C in (1, 1e-4, -1, 1, 1e-4):
        study.enqueue_trial({"C": C})
    study.optimize(objective, 5)
    figure = plot_history(study)
    assert (trace(figure, "Pruned").x, trace(figure, "Failed").x) == ((1, 4), (2,))
    partial = np.mean(study.trials[1].user_attrs["fold_scores"])
    assert trace(figure, "Pruned").text[0].startswith(f"1: pruned at {partial:.5g}")
    assert "InvalidParameterError" in trace(figure, "Failed").text[0]
    for shown in (figure, plot_summary(study)):
        assert "2 complete, 2 pruned, 1 failed" in notes(shown)


def test_trials_on_a_subsample_are_marked():
    search = ReshufflingSearchCV(Bowl(), X_SPACE, n_trials=2, confirm_fits=0, subsample=0.5)
    assert trace(plot_history(search.fit(*luck(1000))), "On a subsample").x == (0, 1)


def test_the_surrogate_and_the_finalists_mark_the_same_winner_and_score(search):
    selection = search.selection_
    figure = plot_surrogate(search, "family")
    star, mean = trace(figure, "Winner"), trace(figure, "Mean")
    assert star.y == trace(plot_finalists(search), "Winner").x == (selection.score,)
    assert star.x == (search.study_.trials[selection.trial_number].params["space_index"],)
    told = float(re.search(r"The mean there, ([\d.]+),", notes(figure))[1])
    assert told == pytest.approx(mean.y[int(star.x[0])], abs=selection.std_error / 8)


def test_the_answer_sets_the_winner_against_the_best_trial():
    objective = ReshufflingObjective(Bowl(), X_SPACE, *luck())
    study = tune(objective, 11)
    study.add_trial(create_trial(params={"x": 0.5}, distributions=X_SPACE, value=0.15))  # lucky
    choice = objective.select(study, confirm_fits=20)
    assert choice.trial_number != study.best_trial.number
    said = answer(plot_summary(study, choice))
    assert said.startswith(f"Use trial {choice.trial_number} (expected score {choice.score:.2f} ±")
    assert f"“Best Trial”, {study.best_trial.number}, merely" in said
    assert "No trial is likely" in answer(
        plot_summary(
            study, replace(choice, finalists=(replace(choice.finalists[0], chance_feasible=0.1),))
        )
    )
    study.optimize(lambda trial: 5 + trial.suggest_float("x", 0, 1), 1)
    assert "“Best Trial”, 12, came later" in answer(plot_summary(study, choice))


@pytest.mark.parametrize("plot", [plot_summary, plot_history, plot_finalists, plot_surrogate])
def test_an_unconfirmed_result_says_so(plot):
    figure = plot(run(bowl, 5))
    assert figure.layout.title.text.endswith("(unconfirmed)")
    assert "Unconfirmed: estimated after 5 trials." in notes(figure)


def test_a_given_ensemble_is_recommended_unless_it_is_clearly_worse(search):
    level = replace(search.ensemble_, score=search.selection_.score)
    assert answer(plot_summary(search.study_, ensemble=level)).startswith("Use the ensemble")
    worse = replace(level, score=0.5)
    assert answer(plot_summary(search.study_, ensemble=worse)).startswith("Use trial")


def test_every_figure_speaks_of_the_recommended_result_and_its_notes(search):
    study = optuna.create_study(direction="maximize")
    study.add_trials(search.study_.trials)
    save_ensemble(study, replace(search.ensemble_, score=1.25, notes=("No better than <b>0.7",)))
    assert "No better than &#60;b&#62;0.7" in plot_summary(study).layout.title.subtitle.text
    assert "unconfirmed" not in plot_summary(study).layout.title.text
    assert "The star is the ensemble, at 1.25" in notes(plot_time(study))
    assert set(trace(plot_history(study), "Expected").y) == {1.25}


def test_a_search_names_its_ensemble_even_where_others_scored_better(search):
    behind, selection = copy.copy(search), search.selection_
    behind.ensemble_ = replace(search.ensemble_, score=0.5)
    harm = replace(selection.gain, untuned=2, interval=(-1.2, -0.8))
    behind.selection_ = replace(selection, gain=harm)
    said = answer(plot_summary(behind))
    assert said.startswith(f"Use the ensemble of {len(search.ensemble_.members)} model")
    assert re.search(rf"Alone, trial {selection.trial_number} \(.*\) scored better", said)
    assert re.search(
        r"Tuning did harm: .* \(95%: -1.2 to -0.8\) from the untuned accuracy 2.0", said
    )


def test_a_search_names_its_average_of_finalists():
    options = {"n_trials": 5, "confirm_fits": 0, "top_k": 3, "random_state": 0}
    search = ReshufflingSearchCV(Bowl(), X_SPACE, **options).fit(*luck())
    for source in (search, search.study_):
        assert answer(plot_summary(source)).startswith("Use the average of 3 finalists.")
    search.study_.add_trial(search.trials_[0])  # a selection from more trials replaces it
    assert answer(plot_summary(search.study_)).startswith("Unconfirmed: use trial")
    search.study_.set_user_attr("reshuffle_model", {"format": 3, "kind": ["<b>"]})
    with pytest.raises(ValueError, match="damaged description"):
        plot_summary(search.study_)


def test_a_search_names_the_choice_of_its_refit_function():
    def worst(results):
        return int(np.argmin(results["mean_test_score"]))

    options = {"n_trials": 5, "confirm_fits": 0, "refit": worst, "random_state": 0}
    search = ReshufflingSearchCV(Bowl(), X_SPACE, **options).fit(*luck(scale=0.01))
    for figure in map(plot_summary, (search, search.study_)):
        assert answer(figure).startswith(f"Use trial {search.best_trial_.number}, which your refit")
        assert parameters(figure) == f"x = {search.best_params_['x']:.4g}"


@pytest.mark.parametrize("count", [3, 40, 300])
def test_the_summary_shows_every_parameter_in_full(count):
    names = [f"a_step__with_a_long_name__{i}" for i in range(count)]
    figure = plot_summary(run(lambda t: sum(t.suggest_int(name, 0, 9) for name in names), 1))
    assert re.findall(r"(\w+) = \d", parameters(figure)) == names
    caption = figure.layout.title.subtitle
    assert 1.3 * caption.font.size * caption.text.count("<br>") < (figure.layout.height or 450) - 40
    assert (figure.layout.height is None) == (count <= 40)


@pytest.mark.parametrize("size", [170, 17_000, 1_700_000])
def test_numbers_near_everyday_sizes_have_no_exponent(size):
    space = {"x": expon(size, size / 10)}
    objective = ReshufflingObjective(
        Bowl(), space, *luck(), scoring=lambda m, X, y: m.x + size * y[0]
    )
    study = tune(objective, 6)
    choice = objective.select(study, confirm_fits=10, baseline=True)
    for plot in (plot_summary, plot_history, plot_finalists, plot_gain, plot_surrogate):
        assert not re.search(r"\de\+\d", str(plot(study, selection=choice).to_dict()))
    assert float(parameters(plot_summary(study, choice))[4:]) == pytest.approx(
        choice.params["x"], 1e-3
    )


def test_the_ensembles_figure_shows_its_weights_families_and_scores(search):
    figure, members = plot_ensemble(search), search.ensemble_.members
    weights = {f"#{m.trial_number} {m.family}"[:12]: m.weight for m in members}
    assert {name[:12]: w for name, w in bars(figure, "Weight").items()} == pytest.approx(weights)
    first, *_ = members
    members = [
        replace(
            first, trial_number=t.number, trial_value=t.value, family=f"f{t.number % 2}", weight=0.2
        )
        for t in search.trials_[:5]
    ]
    mixed = plot_ensemble(search, replace(search.ensemble_, members=members))
    assert bars(mixed, "Share") == pytest.approx({"f0": 0.6, "f1": 0.4})
    curve = trace(figure, "Score")
    assert dict(zip(curve.x, curve.y, strict=True)) == pytest.approx(
        search.ensemble_.scores_by_size
    )


def test_a_stored_ensemble_keeps_its_count_and_can_be_discarded(search):
    study = optuna.create_study(direction="maximize")
    study.add_trials(search.study_.trials)
    save_ensemble(study, replace(search.ensemble_, std_error=math.nan))
    study.add_trial(study.trials[0])
    save_ensemble(study, replace(search.ensemble_, std_error=math.nan))
    assert "after 14 trials; 1 more came later" in notes(plot_ensemble(study))
    save_ensemble(study, None)
    with pytest.raises(ValueError, match="no ensemble"):
        plot_ensemble(study)
    with pytest.raises(ValueError, match="another study"):
        plot_ensemble(run(bowl, 2), search.ensemble_)
    study.set_user_attr("reshuffle_ensemble", {"format": 2, "score": []})
    with pytest.raises(ValueError, match="damaged stored ensemble"):
        load_ensemble(study)


def test_the_gain_is_drawn_fold_by_fold(search):
    figure, selection = plot_gain(search), search.selection_
    untuned, tuned = (trace(figure, "One fold").y[start::3] for start in (0, 1))
    assert untuned == pytest.approx(selection.gain.fold_scores)
    assert tuned == pytest.approx(selection.finalists[0].fold_scores)
    [gain], [reach] = trace(figure, "Gain").y, trace(figure, "Gain").error_y.array
    assert (gain - reach, gain + reach) == pytest.approx(selection.gain.interval)
    with pytest.raises(ValueError, match="baseline=True"):
        plot_gain(run(bowl, 2))


def test_importances_go_by_real_names_and_are_not_drawn_for_noise():
    space = [{"x": expon(scale=0.3)}, {"x": [0.3]}]
    figure = plot_importances(tune(ReshufflingObjective(Bowl(), space, *luck(scale=0.01)), 25))
    assert set(figure.layout.yaxis.ticktext) == {"x (space 0)", "family"}
    figure = plot_importances(run(bowl, 20))
    assert figure.layout.yaxis.ticktext == ("x", "idle")
    assert figure.data[0].x == pytest.approx([1, 0], abs=0.1)
    figure = plot_importances(run(lambda trial: 0 * bowl(trial), 10))
    assert not figure.data
    assert "noise alone" in notes(figure)


def test_the_front_is_drawn_beside_optunas_best_trials():
    def objective(trial):
        x, noise = (
            trial.suggest_float("x", 0, 1),
            np.random.default_rng(trial.number).normal(0, 0.05, 2),
        )
        return x + noise[0], 1e9 if trial.number == 3 else x**2 + noise[1]

    study = optuna.create_study(directions=["maximize", "minimize"], sampler=HaltonSampler(seed=0))
    study.optimize(objective, 20)
    front = select_front(study)
    figure = plot_front(study, front, objectives=(1, 0))
    drawn = trace(figure, "Front")
    np.testing.assert_allclose(np.c_[drawn.y, drawn.x], [p.values for p in front.points])
    assert set(trace(figure, "“Best").text) == {str(t.number) for t in study.best_trials}
    table = ElementTree.fromstring(front._repr_html_()).findall("table/tbody/tr")
    assert [int(table[i][0].text) for i in (0, -1)] == [
        front.points[i].trial_number for i in (0, -1)
    ]
    assert figure.layout.xaxis.range[1] < 5
    assert "1 lie beyond the axes" in notes(figure)
    with pytest.raises(ValueError, match="two positions"):
        plot_front(study, front, objectives=(0, 2))
    with pytest.raises(ValueError, match="another study"):
        plot_front(optuna.create_study(directions=study.directions), front)


def test_a_notebook_shows_tables_in_which_markup_stays_text(search):
    winner, *others = search.selection_.finalists
    marked = replace(winner, params={MARKUP: MARKUP})
    selection = replace(search.selection_, finalists=(marked, *others), metric=MARKUP)
    page = ElementTree.fromstring(selection._repr_html_())
    assert f"trial {winner.trial_number}: expected {MARKUP}" in page.find("p/b").text
    assert len(page.findall("table/tbody/tr")) == len(selection.finalists)
    assert page.findall("table/tbody/tr/td")[1].text == str(winner.trial_number)
    assert page.find("table/tbody/tr")[-1].text == f"{MARKUP}={MARKUP!r}"
    page = ElementTree.fromstring(search.ensemble_._repr_html_())
    weights = {int(row[1].text): float(row[0].text) for row in page.findall("table/tbody/tr")}
    assert weights == pytest.approx({m.trial_number: m.weight for m in search.ensemble_.members})
