import html
import importlib
import json
import math
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace

import optuna
import pytest
from optuna.storages import InMemoryStorage, RDBStorage
from optuna_dashboard import get_note, save_note
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from optuna_reshuffle import HaltonSampler, ReshufflingObjective, ReshufflingSearchCV, select
from optuna_reshuffle.dashboard import _note, _publish, publish
from optuna_reshuffle.dashboard._publish import ORDER
from tests.helpers import ROOT, X_SPACE, Bowl, luck
from tests.workers.conftest import postgres, server  # noqa: F401
from tests.workers.scripts import exit_code, fit, start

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
    publish(study, splits=objective)
    assert "Unconfirmed: estimated after 6 trials" in get_note(study)
    publish(study, selection=choice, splits=objective)
    note = get_note(study)
    assert note.count("Selected trial") == 1
    assert f"Selected trial {choice.trial_number}\n" in note
    assert f"{choice.score:#.4g}" in note
    assert "nconfirmed" not in note + answer(study) + "".join(figures(storage).values())
    assert set(figures(storage)) == set(ORDER) - {"gain", "ensemble"}
    before = stored(storage)
    publish(study)
    assert stored(storage) == before  # not even the note's version


def test_a_running_study_writes_to_the_note_once():
    study = new_study(storage := InMemoryStorage())
    study.optimize(line, 5, callbacks=[publish])
    assert "figure 1" in get_note(study)
    save_note(study, "Only mine")
    version = stored(storage)["dashboard:note_ver"]
    study.optimize(line, 5, callbacks=[publish])
    assert (get_note(study), stored(storage)["dashboard:note_ver"]) == ("Only mine", version)
    assert "Unconfirmed: estimated after 10 trials" in figures(storage)["summary"]


def test_confirmed_results_stay_while_the_study_goes_on():
    study = new_study(storage := InMemoryStorage())
    objective = tree_objective()
    study.optimize(objective, 6)
    choice = objective.select(study, confirm_fits=20, baseline=True)
    publish(study, selection=choice, ensemble=objective.ensemble(study, size=3))
    note = get_note(study)
    study.optimize(objective, 4, callbacks=[publish])
    assert get_note(study) == note
    assert "after 6 trials" in note
    for name, figure in figures(storage).items():
        assert name == "importances" or "after 6 trials; 4 more came later" in figure
    assert f"Trial {choice.trial_number}, expected" in figures(storage)["summary"]

    publish(study, selection=objective.select(study, confirm_fits=10))
    assert "No longer applies" in figures(storage)["gain"]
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


def test_a_search_is_followed_live_and_then_shows_its_own_result():
    options = {"n_trials": 6, "confirm_fits": 10, "ensemble_size": 3, "callbacks": [publish]}
    storage, tree = InMemoryStorage(), DecisionTreeClassifier()
    search = ReshufflingSearchCV(tree, {"max_depth": range(1, 9)}, storage=storage, **options)
    search.fit(*load_iris(return_X_y=True))
    assert "Unconfirmed: estimated after 5 trials" in figures(storage)["summary"]
    publish(search.study_)
    from_study = figures(storage), get_note(search.study_)
    publish(search)
    assert (figures(storage), get_note(search.study_)) == from_study
    assert f"Selected trial {search.selection_.trial_number}\n" in from_study[1]
    assert f"{search.ensemble_.score:#.4g}" in from_study[0]["ensemble"]


def test_several_objectives_show_their_front():
    storage = InMemoryStorage()
    options = {"directions": ["maximize", "minimize"], "sampler": HaltonSampler(seed=0)}
    study = optuna.create_study(storage=storage, **options)
    study.optimize(lambda trial: [line(trial)] * 2, 5, callbacks=[publish])
    assert "front of 5 configurations" in figures(storage)["front"]
    publish(study)
    assert get_note(study).count("` x=") == 5
    with pytest.raises(ValueError, match="several objectives"):
        publish(study, param="x")


def test_the_users_note_survives_on_both_sides():
    study = new_study(direction="minimize")
    study.optimize(line, 3)
    save_note(study, r"Before \1")
    publish(study)
    save_note(study, get_note(study) + "After")
    study.optimize(line, 3)
    publish(study)
    note = get_note(study)
    assert note.startswith("Before \\1\n\n")
    assert note.endswith("\nAfter")
    assert re.findall(r"Trials: (\d+) complete", note) == ["6"]
    assert f"Selected trial {select(study).trial_number} (unconfirmed)\n" in note


def test_the_users_note_survives_a_deleted_end_marker():
    study = new_study()
    study.optimize(line, 3)
    publish(study)
    edited = get_note(study).rpartition("[//]")[0] + "Mine"
    save_note(study, edited)
    publish(study)
    publish(study)
    assert get_note(study).startswith(edited)
    assert get_note(study).count("Selected trial") == 2


def test_a_label_cannot_end_the_section():
    study = new_study()
    study.optimize(lambda t: len(t.suggest_categorical("k", [f"\n{_note._END}\n# x"])), 1)
    publish(study)
    note = get_note(study)
    publish(study)
    assert get_note(study) == note
    assert "\n# x" not in note


def test_the_callback_updates_ever_more_rarely(updates):
    new_study().optimize(lambda trial: 0, 260, callbacks=[publish])
    assert updates == [5, *range(10, 101, 10), 150, 200, 250]


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_the_callback_waits_for_a_score(bad):
    study = new_study(storage := InMemoryStorage())
    study.optimize(lambda trial: bad, 5, callbacks=[publish])
    assert get_note(study) == ""
    with pytest.raises(ValueError, match="no complete trial"):
        publish(study)
    study.optimize(line, 5, callbacks=[publish])
    assert re.search("Trials: (10 complete|5 complete, 5 failed)", figures(storage)["history"])


def test_the_callback_works_in_threads():
    study = new_study(storage := InMemoryStorage())
    study.optimize(line, 20, n_jobs=3, callbacks=[publish])
    assert answer(study) in figures(storage)["summary"]
    assert stored(storage)["dashboard:note_ver"] == 1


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


def publish_together(study, trial):
    """Once both workers have finished a trial, each writes figures of another length at once."""
    if trial.number < 2:
        while sum(t.state.is_finished() for t in study.trials) < 2:
            time.sleep(0.01)
        publish(study, param=("x", "y")[trial.number])


def plane(trial):
    return {"x": trial.suggest_float("x", 0, 1) * trial.suggest_int("y", 1, 3)}


def test_processes_publish_to_postgresql_at_once(postgres):  # noqa: F811
    options = {"n_trials": 10, "confirm_fits": 6, "callbacks": [publish_together, publish]}
    search = ReshufflingSearchCV(Bowl(), plane, storage=postgres, study_name="s", **options)
    assert list(map(exit_code, [start(fit, search), start(fit, search)])) == [0, 0]
    assert len({trial.user_attrs["worker"] for trial in fit(search).trials_}) == 2
    storage = RDBStorage(postgres)
    assert all("nconfirmed" in figures(storage)[name] for name in ("summary", "surrogate"))
    publish(search)
    assert f"trial {search.selection_.trial_number} " in answer(search.study_)
    assert answer(search.study_) in figures(storage)["summary"]
    assert get_note(search.study_).count("Selected trial") == 1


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
def page():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("There is no chromium on PATH.")
    from playwright.sync_api import sync_playwright

    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-gpu",
        "--disable-quic",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": 1440, "height": 1000})
        page.set_default_timeout(120_000)
        yield page
        browser.close()


@pytest.fixture
def served(tmp_path):
    """A study, and its address on a running optuna-dashboard."""
    storage = f"sqlite:///{tmp_path / 'study.db'}"
    study = new_study(storage, study_name=NAME)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    code = f"from optuna_dashboard import run_server; run_server({storage!r}, '127.0.0.1', {port})"
    log, manual = tmp_path / "server.log", (ROOT / "docs/dashboard.md").read_text("utf-8")
    env = os.environ | dict(re.findall(r"(PYTHONHASHSEED)=(\d+)", manual))
    with (
        log.open("w") as output,
        subprocess.Popen(
            [sys.executable, "-uc", code], stdout=output, stderr=output, env=env
        ) as process,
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
    winner = replace(choice.finalists[0], params=choice.params | labels)
    choice = replace(choice, finalists=(winner, *choice.finalists[1:]))
    ensemble = objective.ensemble(study, size=3)
    publish(study, selection=choice, ensemble=ensemble, splits=objective, param=NAME)

    page.emulate_media(color_scheme="dark")
    page.goto(f"{url}/note")
    note = page.get_by_role("heading", name="Selected trial").locator("..")
    shown = note.inner_text()
    assert all(text in shown for text in ["My own remark", NAME, *LABELS, url])
    assert "[//]" not in shown
    assert note.locator("li :not(code)").count() == 0
    assert note.locator("table").last.locator("tbody tr").count() == len(choice.finalists)

    page.locator("a[href$='/studies/1']").first.click()
    cards = {
        kind: page.locator(f"[id='user-defined-plot:optuna-reshuffle-{kind}']") for kind in ORDER
    }
    for kind in set(ORDER) - {"summary", "splits", "importances"}:
        cards[kind].locator(".point").first.wait_for()
    cards["splits"].locator(".hm image").wait_for()
    cards["importances"].locator(".gtitle").wait_for()
    assert LABELS[0] in cards["summary"].locator(".cell-text").all_text_contents()
    titles = page.locator("[id^='user-defined-plot'] .gtitle")
    assert [title[0] for title in titles.all_text_contents()] == list("12345678")
    colour = titles.first.locator("tspan").evaluate("words => getComputedStyle(words).fill")
    assert colour == "rgb(255, 255, 255)"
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
