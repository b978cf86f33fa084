"""Where the time went, and the expected score against it."""

import datetime
import math

import numpy as np
import optuna
import pytest
from optuna.trial import create_trial

from optuna_reshuffle import ReshufflingObjective, select
from optuna_reshuffle._study.study_records import TIMES, add_times
from optuna_reshuffle.plots import plot_time
from tests.helpers import X_SPACE, Bowl, luck, tune
from tests.plots.test_plots import DIRECTIONS, bars, notes, trace


def timed(values, starts, direction="maximize", families=("a", "a", "a", "<b>")):
    """A study whose trials took two seconds each, and whose parameters explain nothing."""
    study, rng = optuna.create_study(direction=direction), np.random.default_rng(0)
    space = X_SPACE | {"family": optuna.distributions.CategoricalDistribution(sorted({*families}))}
    for number, (value, start) in enumerate(zip(values, starts, strict=True)):
        params = {"x": rng.random(), "family": families[number % len(families)]}
        trial = create_trial(params=params, distributions=space, value=value)
        trial.datetime_start = datetime.datetime(2024, 1, 1) + datetime.timedelta(seconds=start)
        trial.datetime_complete = trial.datetime_start + datetime.timedelta(seconds=2)
        study.add_trial(trial)
    return study


@DIRECTIONS
def test_luck_does_not_pass_for_progress(direction, sign):
    study = timed(np.random.default_rng(0).normal(size=40), range(0, 80, 2), direction)
    curve = trace(plot_time(study), "Expected")
    assert curve.x == (10, 20, 40, 80)
    assert curve.y[-1] == pytest.approx(select(study).score)
    assert sign * curve.y[-1] < sign * study.best_value / 2


def test_pauses_do_not_count_and_workers_overlap():
    figure = plot_time(timed(range(8), [0, 0, 2, 2, 900, 900, 902, 902]))
    assert trace(figure, "Result").x == (8,)
    assert bars(figure, "by family") == {"a": 12, "<b>": 4}
    assert "<b>" not in figure.data[-1].text[-1]


def test_the_smallest_of_many_families_count_as_one():
    found = bars(plot_time(timed(range(10), range(10), families="abcdefghij")), "by family")
    assert (len(found), found["3 others"]) == (8, 6)


def test_a_stored_curve_and_stages_are_shown():
    study = timed([1, 2], [0, 2])
    add_times(study, {"search": 170, "refit": 30}, [(10, 0.5), (80, 0.7), (160, 0.75)])
    figure = plot_time(study)
    assert trace(figure, "Expected").y == (0.5, 0.7, 0.75)
    assert trace(figure, "Result").x == (200,)
    assert bars(figure, "by stage") == {"search": 170, "refit": 30}
    assert "170.0 s search" in figure.to_json()
    assert "More time may help: the later half of the trials cut the loss by 20.0%" in notes(figure)


def test_a_gain_within_the_noise_is_no_reason_for_more_time():
    study = tune(ReshufflingObjective(Bowl(), X_SPACE, *luck()), 6)
    add_times(study, {"search": 170}, [(10, 0.5), (80, 0.7), (160, 0.70014)])
    assert "More time is unlikely to help" in notes(plot_time(study))


def test_an_objectives_trials_give_the_stages():
    study = tune(ReshufflingObjective(Bowl(), X_SPACE, *luck()), 3)
    stages = bars(plot_time(study), "by stage")
    assert stages["fitting"] == pytest.approx(sum(t.user_attrs["fit_time"] for t in study.trials))
    total = sum(trial.duration.total_seconds() for trial in study.trials)
    assert sum(stages.values()) == pytest.approx(total)


@pytest.mark.parametrize(
    "damaged",
    [
        "text",
        {"stages": []},
        {"stages": [["search", -1]], "curve": []},
        {"stages": [[[], 1]], "curve": []},
        {"stages": [], "curve": [[1]]},
        {"stages": [], "curve": [], "trend": ["<b>", 0, 0, 0]},
        {"stages": [], "curve": [[1, math.inf]]},
    ],
)
def test_damaged_times_are_refused(damaged):
    study = timed([1], [0])
    study.set_user_attr(TIMES, damaged)
    with pytest.raises(ValueError, match="damaged attribute 'reshuffle_times'"):
        plot_time(study)
