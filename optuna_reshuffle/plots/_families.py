"""The leaderboard of a table's families."""

from optuna_reshuffle._summary.text import counted
from optuna_reshuffle.plots._drawing import add_bars, frame, go, text
from optuna_reshuffle.plots._results import Results


def plot_families(results: Results) -> go.Figure:
    if results.board is None:
        raise ValueError("The study has a winner of its own now, and so no leaderboard.")
    metric, rows = results.metric, results.summary.table[1:]
    labels = [
        f"{text(f'{weight} {name}', 30)}: {counted(int(trials), 'trial')}, {seconds} s, {score}"
        for weight, trials, seconds, score, name in rows
    ]
    notes = [f"A family's {metric} is its best on the first split, which all of them share."]
    figure = frame("The families", notes, [], showlegend=False, margin={"l": 2, "b": 4})
    bars = list(zip(results.board.weight.tolist(), labels, strict=True))
    add_bars(figure, 2, text(f"Weight, trials, seconds and {metric}"), bars, x=[0, 1], y=[0, 1])
    return figure
