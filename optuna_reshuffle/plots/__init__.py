"""Plotly figures of a study or a fitted search. Needs the `plots` extra."""

from optuna_reshuffle.plots._ensemble import plot_ensemble
from optuna_reshuffle.plots._front import plot_front
from optuna_reshuffle.plots._scores import plot_finalists, plot_gain, plot_history
from optuna_reshuffle.plots._splits import plot_splits
from optuna_reshuffle.plots._summary import plot_summary
from optuna_reshuffle.plots._surrogate import plot_importances, plot_surrogate
from optuna_reshuffle.plots._time import plot_time

__all__ = [
    "plot_ensemble",
    "plot_finalists",
    "plot_front",
    "plot_gain",
    "plot_history",
    "plot_importances",
    "plot_splits",
    "plot_summary",
    "plot_surrogate",
    "plot_time",
]
