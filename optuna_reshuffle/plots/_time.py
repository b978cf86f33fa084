"""Where a search's time went, and what it gained."""

import numpy as np

from optuna_reshuffle._study import study_records
from optuna_reshuffle._study.history import Entry, History
from optuna_reshuffle._summary.trend import Trend
from optuna_reshuffle._utils.units import loss_of
from optuna_reshuffle._winner.ranking import choose
from optuna_reshuffle.plots import _words
from optuna_reshuffle.plots._drawing import BLUE, add_bars, frame, go, line, on_scale, star, text
from optuna_reshuffle.plots._results import Results, Source, largest_parts

_HALVINGS = 4  # The winner is selected again from a half of the trials, a quarter, and so on.
_LEAST_TRIALS = 5  # With fewer trials, luck cannot be told from merit.


def plot_time(study: Source) -> go.Figure:
    """Plot the expected score against time, and the seconds by stage and by family.

    For `ReshufflingClassifier` and `ReshufflingRegressor`, the curve follows the ensemble.
    Otherwise it is what `select` would have estimated from the trials until then.

    Args:
        study: A single-objective study, or a fitted search or estimator.

    Example:
        >>> figure = plot_time(study)
    """
    results = Results.of(study, "plot_time")
    times, result = study_records.read_times(results.study), results.result
    trials = results.history.where(lambda entry: entry.trial.duration is not None)
    stages = times.stages if times else _parts_of_trials(trials)
    families = largest_parts((results.family(e.number, "all trials"), _seconds(e)) for e in trials)
    if (board := results.board) is not None:
        families = largest_parts(zip(board.family.tolist(), board.seconds.tolist(), strict=True))
    if times and times.curve:
        clock, curve, end = "Seconds", times.curve, sum(stages.values())
    else:
        clock, curve, end = "Seconds of trials", _estimates(trials), _busy_seconds(trials)
    x, y = np.reshape(curve, (-1, 2)).T
    followed = "ensemble" if times and times.curve else "winner"
    trend = Trend(*times.trend) if times and times.trend else Trend()
    if not (times and times.trend) and len(earlier := y[x < x.max(initial=0) * 2 / 3]):
        gain, loss = results.history.sign * (y[-1] - earlier[-1]), loss_of(y[-1]) or np.inf
        trend = Trend(gain / loss, float(np.nan_to_num(result.std_error)) / loss)
    notes = [f"The line is the {followed}'s expected score.", trend.advice]
    whose = "the winner" if result is results.winner else "the ensemble"
    figure = frame(
        "Where the time went",
        [*notes, f"The star is {whose}, at {_words.estimate(result, results)}."],
        [line(x, y, "Expected", BLUE, mode="lines+markers"), star(end, result.score, "Result")],
        showlegend=False,
        margin_b=4,
        xaxis={"title": clock, "rangemode": "tozero"},
        yaxis={"domain": [0.52, 1]},
    )
    figure.data[1].error_y.array = [float(np.nan_to_num(result.std_error))]
    on_scale(figure, results.scale)
    add_bars(figure, 2, "Seconds by stage", _labelled(stages), x=[0, 0.42], y=[0, 0.38])
    add_bars(figure, 3, "Seconds by family", _labelled(families), x=[0.48, 1], y=[0, 0.38])
    return figure


def _labelled(parts: dict[str, float]) -> list[tuple[float, str]]:
    return [(seconds, f"{seconds:.1f} s {text(name, 20)}") for name, seconds in parts.items()]


def _seconds(entry: Entry) -> float:
    return entry.trial.duration.total_seconds() if entry.trial.duration else 0.0


def _parts_of_trials(trials: History) -> dict[str, float]:
    """Return the stages of a study that no `fit` has timed."""
    fitting = sum(entry.record.fit_time or 0 for entry in trials if entry.record)
    scoring = sum(entry.record.score_time or 0 for entry in trials if entry.record)
    rest = max(sum(map(_seconds, trials)) - fitting - scoring, 0)
    return {"fitting": fitting, "scoring": scoring, "other": rest} if fitting else {"trials": rest}


def _busy_seconds(trials: History) -> float:
    """Return for how long any trial ran, so that a pause before resuming does not count."""
    starts = [(e.trial.datetime_start.timestamp(), e) for e in trials if e.trial.datetime_start]
    total = until = 0.0
    for start, end in sorted((start, start + _seconds(entry)) for start, entry in starts):
        total, until = total + max(end - max(start, until), 0), max(until, end)
    return total


def _estimates(trials: History) -> list[tuple[float, float]]:
    """Return seconds and the winner's expected score. The running best would show luck as gain."""
    curve = []
    for halvings in range(_HALVINGS, -1, -1):
        first = History(trials[: len(trials) // 2**halvings], trials.sign)
        if np.isfinite(first.scores).sum() >= _LEAST_TRIALS:
            curve.append((_busy_seconds(first), choose(first).score))
    return curve
