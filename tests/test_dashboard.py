import html
import importlib
import json
import math
import pickle
import re
import socket
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial

import optuna
import pytest
from optuna.storages import InMemoryStorage
from optuna_dashboard import get_note, save_note, save_plotly_graph_object
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from optuna_reshuffle import (
    HaltonSampler,
    ReshufflingClassifier,
    ReshufflingObjective,
    ReshufflingRegressor,
    ReshufflingSearchCV,
    select,
)
from optuna_reshuffle._summary.text import formatted, with_error
from optuna_reshuffle.dashboard import _note, _publish, publish
from optuna_reshuffle.plots import plot_history
from tests.helpers import X_SPACE, Bowl, luck

NAME = "<b>n</b> **m** $x$ %{y}"
LABELS = ["<i>a</i> `c` | &lt;", "[l](/x) ![i](/x) \\"]


def new_study(storage=None, direction="maximize", **options):
    return optuna.create_study(
        storage=storage, direction=direction, sampler=HaltonSampler(seed=0), **options
    )


def line(trial):
    return trial.suggest_float("x", 0, 1)


def stored(storage):
    [study] = storage.get_all_studies()
    return study.system_attrs


def figures(storage):
    """Each figure's text, put together from its pieces. A garbled one is no JSON."""
    pieces = {}
    for key, piece in stored(storage).items():
        if found := re.fullmatch(r"dashboard:plot_data:optuna-reshuffle-(\w+):(\d+)", key):
            pieces.setdefault(found[1], {})[int(found[2])] = piece
    whole = {name: json.loads("".join(p[i] for i in sorted(p))) for name, p in pieces.items()}
    texts = {name: json.dumps(figure, ensure_ascii=False) for name, figure in whole.items()}
    return {name: html.unescape(text.replace("<br>", " ")) for name, text in texts.items()}


def answer(study):
    return study.user_attrs["reshuffle_answer"]


def tree_objective(**options):
    def space(trial):
        entropy = trial.suggest_categorical(NAME, LABELS) == LABELS[0]
        alpha = trial.suggest_float("alpha", 1e-3, 0.5, log=True)
        return {"criterion": "entropy" if entropy else "gini", "ccp_alpha": alpha}

    X, y = load_iris(return_X_y=True)
    return ReshufflingObjective(DecisionTreeClassifier(), space, X, y, **options)


@pytest.fixture
def updates(monkeypatch):
    """The number of trials at each update, with the drawing left out."""
    counts = []
    monkeypatch.setattr(_publish, "_update", lambda s, draw, live: counts.append(len(s.trials)))
    return counts


def test_publishing_again_replaces_and_fits_nothing(monkeypatch):
    storage, objective = InMemoryStorage(), tree_objective()
    study = new_study(storage)
    study.optimize(objective, 6)
    choice = objective.select(study, confirm_fits=10)
    monkeypatch.delattr(DecisionTreeClassifier, "fit")
    publish(study, splits=objective, note=True)
    assert "Unconfirmed: estimated after 6 trials" in get_note(study)
    assert set(figures(storage)) == {"summary", "history", "time", "splits"}
    publish(study, selection=choice, splits=objective, note=True)
    note = get_note(study)
    assert note.count("Parameters of trial") == 1
    assert f"Parameters of trial {choice.trial_number}\n" in note
    assert with_error(choice.score, choice.std_error) in note.replace("\xa0", " ")
    assert "nconfirmed" not in note + answer(study) + "".join(figures(storage).values())
    assert set(figures(storage)) == {"summary", "history", "time", "splits", "finalists"}
    before = stored(storage)
    publish(study, note=True)
    assert stored(storage) == before  # not even the note's version


def test_the_note_is_written_only_when_asked():
    """The dashboard refuses to save an edit if the note's version has changed meanwhile."""
    study = new_study(storage := InMemoryStorage())
    study.optimize(line, 10, callbacks=[publish, partial(publish, note=True)])
    publish(study)
    assert "dashboard:note_ver" not in stored(storage)
    assert "Unconfirmed: estimated after 10 trials" in figures(storage)["summary"]


def test_no_figure_passes_for_newer_than_it_is():
    study, objective = new_study(storage := InMemoryStorage()), tree_objective()
    study.optimize(objective, 4)
    publish(study, splits=objective, param="alpha")
    study.optimize(objective, 2)
    publish(study)
    assert "drawn after trial 3, and shows no later one" in figures(storage)["splits"]
    assert "after 6 trials" in figures(storage)["surrogate"]


def test_the_figures_of_an_earlier_release_are_redrawn_or_blanked():
    study, names = new_study(storage := InMemoryStorage()), ["finalists", "importances", "gain"]
    study.optimize(line, 4)
    for name in names:
        old = plot_history(study).update_layout(title_text="3. Old")
        save_plotly_graph_object(study, old, graph_object_id=f"optuna-reshuffle-{name}")
    study.set_user_attr("reshuffle_dashboard", " ".join(["0123abcd", *names]))
    publish(study)
    assert "3. Old" not in "".join(figures(storage).values())
    assert "Finalists, best first" in figures(storage)["finalists"]
    for name in names[1:]:
        assert f"Call plot_{name} " in figures(storage)[name]


def test_confirmed_results_stay_while_the_study_goes_on():
    study = new_study(storage := InMemoryStorage())
    objective = tree_objective()
    study.optimize(objective, 6)
    choice = objective.select(study, confirm_fits=20, baseline=True)
    publish(study, selection=choice, ensemble=objective.ensemble(study, size=3), note=True)
    note = get_note(study)
    study.optimize(objective, 4, callbacks=[publish])
    assert get_note(study) == note
    assert "after 6 trials" in note
    for name, figure in figures(storage).items():
        assert name == "time" or "after 6 trials; 4 more came later" in figure
    assert f"trial {choice.trial_number}, expected" in figures(storage)["summary"]

    publish(study, selection=objective.select(study, confirm_fits=10))
    assert answer(study).startswith("Use trial")  # the ensemble is of fewer trials


def test_publishing_a_stored_selection_leaves_it_reusable(monkeypatch):
    objective, study = ReshufflingObjective(Bowl(), X_SPACE, *luck()), new_study()
    study.optimize(objective, 4)
    choice = objective.select(study, confirm_fits=10, store=True)
    publish(study, selection=choice)
    monkeypatch.delattr(Bowl, "fit")
    assert objective.select(study, confirm_fits=10, store=True) == choice


def test_another_studys_result_is_refused_before_it_is_stored():
    objective, study, other = tree_objective(), new_study(), new_study()
    study.optimize(line, 3)
    other.optimize(objective, 3)
    choice, ensemble = objective.select(other, confirm_fits=6), objective.ensemble(other, size=2)
    for given in ({"selection": choice}, {"ensemble": ensemble}):
        with pytest.raises(ValueError, match="another study"):
            publish(study, **given)
    assert study.user_attrs == {}


def bowl_search(**options):
    return ReshufflingSearchCV(
        Bowl(), X_SPACE, n_trials=6, confirm_fits=10, random_state=0, **options
    )


@pytest.mark.parametrize("given", ["storage", "study"])
def test_a_search_is_followed_live_and_publishes_its_result_at_the_end(given):
    storage, live = InMemoryStorage(), []
    options = {given: storage if given == "storage" else new_study(storage)}
    callbacks = [publish, lambda study, trial: live.append(figures(storage).get("summary"))]
    search = bowl_search(callbacks=callbacks, **options).fit(*luck())
    assert len(live) == 6
    assert "Unconfirmed: estimated after 5 trials" in live[-1]
    assert answer(search.study_).startswith(f"Use trial {search.best_trial_.number} ")
    at_the_end = figures(storage)
    assert f"x\xa0=\xa0{search.best_params_['x']:.4g}" in at_the_end["summary"]
    assert "s confirmation" in at_the_end["time"]
    assert get_note(search.study_) == ""
    publish(search.study_)
    assert figures(storage) == at_the_end


def test_a_partial_of_publish_also_gets_the_result():
    options = {"storage": InMemoryStorage(), "ensemble_size": 3, "scoring": "r2"}
    search = bowl_search(callbacks=[partial(publish, note=True)], **options).fit(*luck())
    assert "**Use the ensemble" in get_note(search.study_)
    shown = formatted(search.ensemble_.score, search.ensemble_.std_error)
    assert f"R² is {shown}" in figures(options["storage"])["ensemble"]


def test_a_search_that_no_dashboard_can_reach_is_refused(tmp_path):
    with pytest.warns(UserWarning, match="search itself is whole.*storage="):
        in_memory = bowl_search(callbacks=[publish]).fit(*luck())
    on_disk = bowl_search(storage=tmp_path / "study.log").fit(*luck())
    publish(on_disk)
    for search in (in_memory, pickle.loads(pickle.dumps(on_disk))):
        with pytest.raises(ValueError, match="storage="):
            publish(search)


@pytest.mark.parametrize("estimator", [ReshufflingClassifier, ReshufflingRegressor])
def test_an_estimator_for_tables_is_published_without_a_surrogate(estimator, monkeypatch):
    X, y = load_iris(return_X_y=True)
    options = {"n_trials": 6, "time_budget": None, "ensemble_size": 3, "random_state": 0}
    model = estimator(["linear", "svm"], storage=(storage := InMemoryStorage()), **options).fit(
        X, y
    )
    monkeypatch.delattr("optuna_reshuffle._study.surrogate.Surrogate.__init__")
    publish(model.study_)
    from_study = figures(storage)
    assert set(from_study) == {"summary", "history", "time", "ensemble", "families"}
    publish(model, splits=(X, y), note=True)
    assert from_study.items() < figures(storage).items()
    assert answer(model.study_).startswith("Use the ensemble")
    expected = str(model).splitlines()[0].partition(": ")[2]
    assert expected in answer(model.study_).replace("\xa0", " ")
    assert all(f"s {name}" in from_study["time"] for name in ("linear", "svm", "search", "refit"))
    assert (
        f"{model.leaderboard_.weight[0]:.0%} {model.leaderboard_.family[0]}"
        in from_study["ensemble"]
    )
    assert "nconfirmed" not in "".join(from_study.values())


def test_several_objectives_show_their_front():
    storage = InMemoryStorage()
    options = {"directions": ["maximize", "minimize"], "sampler": HaltonSampler(seed=0)}
    study = optuna.create_study(storage=storage, **options)
    study.optimize(lambda trial: [line(trial)] * 2, 5, callbacks=[publish])
    assert "front of 5 configurations" in figures(storage)["front"]
    publish(study, note=True)
    assert get_note(study).count("` x ` = ") == 5
    with pytest.raises(ValueError, match="several objectives"):
        publish(study, param="x")


def test_the_users_note_survives_on_both_sides():
    study = new_study(direction="minimize")
    study.optimize(line, 3)
    save_note(study, r"Before \1")
    publish(study, note=True)
    save_note(study, get_note(study) + "After")
    study.optimize(line, 3)
    publish(study, note=True)
    note = get_note(study)
    assert note.startswith("Before \\1\n\n")
    assert note.endswith("\nAfter")
    assert re.findall(r"Trials: (\d+) complete", note) == ["6"]
    assert f"Unconfirmed: use trial {select(study).trial_number} " in note


def test_the_users_note_survives_a_deleted_end_marker():
    study = new_study()
    study.optimize(line, 3)
    publish(study, note=True)
    edited = get_note(study).rpartition("[//]")[0] + "Mine"
    save_note(study, edited)
    publish(study, note=True)
    publish(study, note=True)
    assert get_note(study).startswith(edited)
    assert get_note(study).count("Parameters of trial") == 2


def test_a_label_cannot_end_the_section():
    study = new_study()
    study.optimize(lambda t: len(t.suggest_categorical("k", [f"\n{_note._END}\n# x"])), 1)
    publish(study, note=True)
    note = get_note(study)
    publish(study, note=True)
    assert get_note(study) == note
    assert "\n# x" not in note


def test_the_callback_updates_ever_more_rarely(updates):
    new_study().optimize(lambda trial: 0, 260, callbacks=[publish])
    assert updates == [5, *range(10, 101, 10), 150, 200, 250]


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_the_callback_waits_for_a_score(bad):
    study = new_study(storage := InMemoryStorage())
    study.optimize(lambda trial: bad, 5, callbacks=[publish])
    assert not figures(storage)
    with pytest.raises(ValueError, match="no complete trial"):
        publish(study)
    study.optimize(line, 5, callbacks=[publish])
    assert re.search("Trials: (10 complete|5 complete, 5 failed)", figures(storage)["history"])


def test_the_callback_works_in_threads():
    study = new_study(storage := InMemoryStorage())
    study.optimize(line, 20, n_jobs=3, callbacks=[publish])
    assert answer(study) in figures(storage)["summary"]


def test_an_update_that_another_writer_overlaps_is_written_again(monkeypatch):
    study = new_study(storage := InMemoryStorage())
    study.optimize(line, 3)
    write, others = _publish._write, ["other"]

    def overlapped(study, page):
        write(study, page)
        if others:
            study.set_user_attr("reshuffle_dashboard", others.pop())
            storage.set_study_system_attr(0, "dashboard:plot_data:optuna-reshuffle-history:1", "?")

    monkeypatch.setattr(_publish, "_write", overlapped)
    publish(study)
    assert "3 complete" in figures(storage)["history"]
    monkeypatch.setattr(_publish, "_ATTEMPTS", 2)
    others += ["other"] * 2
    with pytest.warns(UserWarning, match="Publish it again"):
        publish(study)


def test_a_failed_update_does_not_end_the_search():
    study = new_study()
    with pytest.warns(UserWarning, match="not updated after trial 4.*typo"):
        study.optimize(line, 6, callbacks=[lambda s, t: publish(s, t, param="typo")])
    assert len(study.trials) == 6


def test_misuse_is_refused_at_once():
    study = new_study()
    with pytest.raises(TypeError, match="result of select"):
        study.optimize(line, 5, callbacks=[lambda s, t: publish(s, t, selection={})])
    assert len(study.trials) == 1
    with pytest.raises(TypeError, match="splits=..."):
        publish(new_study(), tree_objective())


def test_missing_dashboard_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna_dashboard", None)
    monkeypatch.delitem(sys.modules, "optuna_reshuffle.dashboard")
    with pytest.raises(ImportError, match="'dashboard' extra"):
        importlib.import_module("optuna_reshuffle.dashboard")


@pytest.fixture
def served(tmp_path):
    """A study, and its address on a running optuna-dashboard."""
    storage = f"sqlite:///{tmp_path / 'study.db'}"
    study = new_study(storage, study_name=NAME)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    code = f"from optuna_dashboard import run_server; run_server({storage!r}, '127.0.0.1', {port})"
    log = tmp_path / "server.log"
    with (
        log.open("w") as output,
        subprocess.Popen([sys.executable, "-uc", code], stdout=output, stderr=output) as process,
    ):
        try:
            deadline = time.monotonic() + 90
            while "Listening" not in log.read_text():
                if process.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"optuna-dashboard did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield study, f"http://127.0.0.1:{port}/dashboard/studies/1"
        finally:
            process.terminate()


def test_the_real_dashboard(page, served):
    study, url = served
    objective = tree_objective(cv=3)
    study.optimize(objective, 8)
    save_note(study, "My own remark")
    study.set_metric_names([NAME])
    choice = objective.select(study, confirm_fits=18, baseline=True)
    # Every awkward label at once, not just the winner's.
    labels = {str(i): label for i, label in enumerate([*LABELS, url])}
    winner = replace(
        choice.finalists[0],
        params=choice.params | labels | {f"step__parameter_{i}": 170.0 for i in range(30)},
    )
    choice = replace(choice, finalists=(winner, *choice.finalists[1:]))
    ensemble = objective.ensemble(study, size=3)
    publish(study, selection=choice, ensemble=ensemble, splits=objective, param=NAME, note=True)

    page.emulate_media(color_scheme="dark")
    page.goto(f"{url}/note")
    note = page.get_by_role("heading", name="Parameters of trial").locator("..")
    shown = note.inner_text()
    assert all(text in shown for text in ["My own remark", NAME, *LABELS, url])
    assert "[//]" not in shown
    assert note.locator("li :not(code)").count() == 0

    page.locator("a[href$='/studies/1']").first.click()
    kinds = "summary", "splits", "history", "time", "finalists", "surrogate", "ensemble"
    cards = {
        kind: page.locator(f"[id='user-defined-plot:optuna-reshuffle-{kind}']") for kind in kinds
    }
    for kind in kinds[2:]:
        cards[kind].locator(".point").first.wait_for()
    cards["splits"].locator(".hm image").wait_for()
    summary = cards["summary"].locator(".gtitle-subtitle")
    assert "".join(LABELS[0].split()) in "".join(summary.text_content().split())  # it may wrap
    colour = summary.locator("tspan").last.evaluate("words => getComputedStyle(words).fill")
    assert colour == "rgb(255, 255, 255)"
    for card in cards.values():  # No text is clipped, although the window is narrow.
        room = card.bounding_box()
        for words in card.locator(".gtitle, .gtitle-subtitle, .textpoint, .legend").all():
            box = words.bounding_box()
            assert box["x"] + box["width"] <= room["x"] + room["width"] + 1, words.text_content()
            assert box["y"] + box["height"] <= room["y"] + room["height"] + 1
    assert page.get_by_role("cell", name=answer(study)).is_visible()
    assert cards["surrogate"].locator(".xtitle").text_content() == NAME
    assert cards["surrogate"].locator(".xtick").all_text_contents() == LABELS
    cards["finalists"].locator(".point").first.hover(force=True)
    hover = cards["finalists"].locator(".hovertext").text_content()
    assert all(f"{i} = {label}" in hover for i, label in enumerate(LABELS))

    # Which page has the table depends on the dashboard's version.
    page.locator("a[href$='/smartSelection'], a[href$='/trialTable']").first.click()
    page.locator("thead th", has_text="split_seed").wait_for()
    headers = page.locator("thead th").all_inner_texts()

    def column(key):
        [index] = [i for i, header in enumerate(headers) if key in header.split()]
        cells = page.locator(f"tbody td:nth-child({index + 1})")
        return page.locator("thead th").nth(index), cells

    first = study.trials[0].user_attrs
    assert column("split_scheme")[1].first.inner_text() == first["split_scheme"]
    assert column("fold_scores")[1].first.inner_text() == str(first["fold_scores"])
    for key in ("split_seed", "n_validation", "fold_min"):
        header, cells = column(key)
        header.get_by_role("button").first.click()
        values = [float(text) for text in cells.all_inner_texts()]
        expected = sorted(trial.user_attrs[key] for trial in study.trials)
        assert values in (expected, expected[::-1])
