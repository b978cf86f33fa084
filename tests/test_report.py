"""One story in print, in notebooks, in the dashboard and in the report."""

import html
import re
from functools import partial

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.storages import InMemoryStorage
from scipy.stats import loguniform
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer, mean_pinball_loss

from optuna_reshuffle import (
    ReshufflingClassifier,
    ReshufflingObjective,
    ReshufflingSearchCV,
    report,
)
from optuna_reshuffle._summary.scale import Scale
from optuna_reshuffle._summary.text import with_error
from optuna_reshuffle._utils.labels import label
from optuna_reshuffle.dashboard import publish
from optuna_reshuffle.plots import plot_history, plot_time
from tests.helpers import tune
from tests.plots.test_plots import notes, trace
from tests.table.quick import quick
from tests.test_dashboard import answer, figures

RNG, N = np.random.default_rng(0), 600
MARKUP = "</script><img src=x onerror=alert(1)> <b>$x$"
X = pd.DataFrame(
    {
        "size": RNG.normal(100, 20, N).round(7),
        MARKUP: RNG.choice(["north", "<i>south</i>"], N),
        "built": pd.Timestamp("1990-01-01") + pd.to_timedelta(RNG.integers(9000, size=N), "D"),
        "mail": [f"user{k}@example.org" for k in range(N)],
    }
)
PRICES = 3000 * X["size"] + 80_000 * (X[MARKUP] == "north") + 4000 * (X.built.dt.year - 1990)
PRICES = (PRICES + RNG.normal(0, 30_000, N)).to_numpy()
ALPHA = {"alpha": loguniform(0.01, 1000)}


@pytest.mark.parametrize(
    ("metric", "score", "error", "words"),
    [
        ("neg_mean_squared_error", -2.524e4, 1900, "RMSE 159 ± 6"),
        ("neg_mean_squared_error", -5.405e9, 6.9e8, "RMSE 74,000 ± 5,000"),
        ("neg_mean_absolute_error", -0.1234, 0.0123, "MAE 0.123 ± 0.012"),
        ("neg_log_loss", -0.0, 0, "log loss 0.000"),
        ("roc_auc", 0.91234, np.nan, "AUC 0.9123"),
        ("f1_macro", -0.001, 0.05, "f1_macro 0.00 ± 0.05"),
        (
            label(make_scorer(mean_pinball_loss, greater_is_better=False, alpha=0.9)),
            *(-3.21, 0.5, "mean pinball loss 3.2 ± 0.5"),
        ),
        (
            label(make_scorer(partial(mean_pinball_loss, alpha=0.9), greater_is_better=False)),
            *(-3.21, 0.5, "mean pinball loss 3.2 ± 0.5"),
        ),
        (label(make_scorer(lambda y, p: 0, greater_is_better=False)), -3.21, 0.5, "loss 3.2 ± 0.5"),
        (label(make_scorer(partial(lambda y, p: 0))), -3.21, 0.5, "score -3.2 ± 0.5"),
        (label(lambda model, X, y: 0), 3.21, 0.5, "score 3.2 ± 0.5"),
        (label(partial(max, make_scorer(min, greater_is_better=False))), 3.2, 0.5, "max 3.2 ± 0.5"),
        (label(make_scorer(partial(Ridge().score))), 3.21, 0.5, "score 3.2 ± 0.5"),
        ("<b>hits", 3.21, 0.5, "<b>hits 3.2 ± 0.5"),
    ],
)
def test_scores_are_said_as_users_say_them(metric, score, error, words):
    assert Scale.of(metric).said(score, error) == words


@given(st.floats(-1e30, 1e30), st.floats(1e-6, 10))
def test_rounding_hides_less_than_the_error(value, share):
    if (error := abs(value) * share) > 1e-30:
        shown, doubt = map(float, with_error(value, error).replace(",", "").split(" ± "))
        assert abs(shown - value) < 0.15 * error
        assert doubt == pytest.approx(error, rel=0.15)


@pytest.fixture(scope="module")
def houses():
    storage = InMemoryStorage()
    return quick(n_trials=6, storage=storage, time_on=None).fit(X, PRICES)


def words(page):
    return html.unescape(re.sub(r"<script.*?</script>|<.*?>", " ", page, flags=re.DOTALL))


def test_every_view_has_the_same_numbers(houses, tmp_path):
    publish(houses.study_, param="family")
    report(houses, tmp_path / "report.html")
    (headline, _, *rows), drawn = str(houses).splitlines(), figures(houses.storage)
    score = re.fullmatch(
        r"ReshufflingRegressor of \d models?: expected (RMSE [\d,]+ ± .+)", headline
    )
    assert float(score[1].split()[1].replace(",", "")) == pytest.approx(
        (-houses.best_score_) ** 0.5, rel=0.02
    )
    views = [repr(houses.ensemble_), houses._repr_mimebundle_()["text/html"], answer(houses.study_)]
    for view in *views, words((tmp_path / "report.html").read_text("utf-8")):
        assert score[1] in view.replace("\xa0", " ")
    for weight, trials, seconds, best, family in map(str.split, rows[:2]):
        assert re.search(
            f"{weight} {family}: {trials} trials?, {seconds} s, {best}", drawn["families"]
        )
        assert f"{seconds} s {family}" in drawn["time"]
    everything = "".join(drawn.values())
    assert not re.search(r"inner|nconfirmed|neg_mean|\de\+\d", everything)
    assert trace(plot_history(houses), "Expected").y[0] == pytest.approx(
        (-houses.best_score_) ** 0.5
    )


def test_what_makes_the_score_doubtful_comes_first():
    with pytest.warns(UserWarning, match="gives the target away"):
        model = quick(time_on=None).fit(X.assign(tax=PRICES / 10), PRICES)
    assert "'tax' alone nearly gives" in str(model).splitlines()[1]
    options = {"n_trials": 3, "confirm_fits": 0, "random_state": 0}
    noise = ReshufflingSearchCV(Ridge(), ALPHA, **options).fit(X[["size"]], RNG.normal(size=N))
    assert "no better than a constant" in repr(noise.selection_).splitlines()[1]


def test_a_published_parameter_stays():
    space = ALPHA | {"tol": loguniform(1e-5, 1e-3)}
    study = optuna.create_study(storage=(storage := InMemoryStorage()), direction="maximize")
    study.optimize(ReshufflingObjective(Ridge(), space, X[["size"]] / 100, PRICES), 10)
    for name in space:
        publish(study, param=name)
        before = figures(storage)["surrogate"]
        publish(study)
        assert figures(storage)["surrogate"] == before


def test_the_dashboard_says_whether_tuning_helped():
    options = {"n_trials": 4, "confirm_fits": 10, "baseline": True, "storage": InMemoryStorage()}
    search = ReshufflingSearchCV(Ridge(1e9), ALPHA, scoring="neg_mean_squared_error", **options)
    publish(search.fit(X[["size"]], PRICES))
    [verdict] = [line for line in repr(search.selection_).splitlines() if "Tuning" in line]
    assert re.match(r"Tuning helped: -\d+ \(95%: -\d+ to -\d+\) from the untuned RMSE", verdict)
    assert verdict in answer(search.study_)


def test_a_resumed_fit_shows_its_whole_history():
    model = quick(n_trials=4, storage=InMemoryStorage(), time_on=None)
    first = plot_time(model.fit(X, PRICES))
    second = plot_time(model.set_params(n_trials=6).fit(X, PRICES))
    before, after = trace(first, "Expected"), trace(second, "Expected")
    assert (after.x[: len(before.x)], after.y[: len(before.y)]) == (before.x, before.y)
    assert trace(first, "Result").x[0] < after.x[-1] <= trace(second, "Result").x[0]


@pytest.mark.parametrize("seed", range(3))
def test_more_time_is_not_advised_where_there_is_nothing_to_gain(seed):
    rng, options = np.random.default_rng(seed), {"n_trials": 24, "random_state": seed}
    rows, y = rng.normal(size=(300, 3)), rng.integers(2, size=300)
    model = quick(ReshufflingClassifier, ["linear"], **options).fit(rows, y)
    search = ReshufflingSearchCV(LogisticRegression(), {"C": ALPHA["alpha"]}, **options)
    for said in str(model), notes(plot_time(model)), notes(plot_time(search.fit(rows, y))):
        assert "More time is unlikely to help" in said


def opened(page, path, scheme):
    """Show the file, and return the errors and the requests that it caused."""
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: errors.append(dialog) or dialog.dismiss())
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto(path.as_uri())
    page.locator(".figure").last.locator(".gtitle").wait_for()
    return errors, requests


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_report_in_a_narrow_browser(houses, page, tmp_path, scheme):
    model, y, own = houses, PRICES, ["Residuals", "90% intervals"]
    if scheme == "dark":
        y, own = (
            np.where(PRICES > 4e5, MARKUP, "cheap"),
            ["Calibration", "The threshold's trade-off"],
        )
        model = quick(ReshufflingClassifier, n_trials=6, time_on=None).fit(X, y)
    report(model, path := tmp_path / "report.html", X, y)
    assert opened(page, path, scheme) == ([], [path.as_uri()])
    titles = page.locator(".gtitle").all_text_contents()
    assert {"Importance", "size", MARKUP, "built", "The families", *own} <= set(titles)
    shown = page.locator("body").inner_text()
    for expected in MARKUP, "A constant prediction has", "600 rows", "identifiers", "scikit-learn":
        assert expected in shown
    assert page.locator("img, b, i").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    colour = page.locator(".xtick text").first.evaluate("tick => getComputedStyle(tick).fill")
    assert colour == ("rgb(255, 255, 255)" if scheme == "dark" else "rgb(0, 0, 0)")
    source = path.read_text("utf-8")
    assert "example.org" not in source
    assert not any(str(size) in source for size in X["size"][:50])


def test_a_report_takes_whatever_publish_takes(tmp_path):
    path, rows = tmp_path / "report.html", X[["size"]].to_numpy()
    objective = ReshufflingObjective(Ridge(), ALPHA, rows, PRICES)
    study, front = tune(objective, 5), optuna.create_study(directions=["maximize"] * 2)
    front.optimize(lambda trial: (x := trial.suggest_float("x", 0, 1), -x), 5)
    search = ReshufflingSearchCV(Ridge(), ALPHA, n_trials=3, confirm_fits=10, random_state=0)
    for arguments, options, expected in [
        ((study, path), {}, "Parameters of trial"),
        ((study, path, rows, PRICES), {"ensemble": objective.ensemble(study)}, "columns matter"),
        ((search.fit(rows, PRICES), path, rows, PRICES), {}, "A constant prediction has R² 0.000"),
        ((search, path), {}, "The estimator is Ridge."),
        ((search, path), {}, "Importances are shown only"),
        ((front, path), {}, "Choose from the front"),
    ]:
        report(*arguments, **options)
        assert expected in words(path.read_text("utf-8"))


def test_a_report_of_the_wrong_rows_is_refused(houses, tmp_path):
    with pytest.raises(ValueError, match="both X and y"):
        report(houses, tmp_path / "report.html", X)
    with pytest.raises(ValueError, match="rows of the search"):
        report(houses, tmp_path / "report.html", X[:100], PRICES[:100])
    with pytest.raises(ValueError, match="rows of the search"):
        report(houses, tmp_path / "report.html", X[::-1].reset_index(drop=True), PRICES)
    with pytest.raises(TypeError, match="Expected a Study"):
        report(Ridge().fit([[0], [1]], [0, 1]), tmp_path / "report.html")
    assert not list(tmp_path.iterdir())


def test_a_report_quotes_no_cell(tmp_path):
    rows = X[["size"]].astype(object).assign(day="03/04/2021", kind=["Secret", "secret", "b"] * 200)
    rows.loc[5, "size"] = 'ask "Jane" O\'Doe'
    model = quick(time_on=None).fit(rows, PRICES)
    assert all(cell in str(model) for cell in ("Jane", "03/04", "Secret"))
    report(model, path := tmp_path / "report.html")
    assert "1 of 600 cells" in (shown := words(path.read_text("utf-8")))
    assert not re.search("Jane|Doe|03/04|ecret", shown)


@pytest.mark.parametrize("cells", [["No", "Yes"], [False, True], ["no", *map(str, range(1, 100))]])
def test_a_report_shows_yes_and_no_as_words_and_amounts_as_numbers(tmp_path, cells):
    places = np.arange(len(X)) % len(cells)
    rows = X[["size"]].assign(garden=np.array(cells)[places])
    prices = PRICES + 9 * PRICES.std() * places / len(cells)
    report(quick().fit(rows, prices), path := tmp_path / "report.html", rows, prices)
    assert '"text": "garden' in (page := path.read_text("utf-8"))
    assert ('"x": ["no", "yes"]' in page) == (len(cells) == 2)


def test_a_score_of_zero_is_not_called_far_better():
    options = {"n_trials": 2, "confirm_fits": 0, "scoring": "f1", "random_state": 0}
    search = ReshufflingSearchCV(LogisticRegression(), {"C": loguniform(1e-9, 1e-8)}, **options)
    [doubt] = search.fit(X[["size"]] / 100, np.arange(N) % 4 == 0).selection_.doubts
    assert "no better than a constant" in doubt
    assert "far better" not in doubt


def test_a_threshold_drops_the_notes_on_the_earlier_score():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(150, 20))
    model = quick(ReshufflingClassifier, [(LogisticRegression(), {})], n_trials=15)
    ensemble = model.fit(rows, rows.sum(axis=1) > 0).ensemble_
    for words in "from the final refit", "A constant prediction":
        assert words in repr(ensemble)
        assert words not in repr(ensemble.with_threshold("balanced_accuracy"))
