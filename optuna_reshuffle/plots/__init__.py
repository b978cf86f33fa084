"""Plotly figures of a study's splits, scores, finalists and surrogate. Needs the `plots` extra."""

from optuna_reshuffle.plots._scores import plot_finalists, plot_history
from optuna_reshuffle.plots._splits import plot_splits
from optuna_reshuffle.plots._surrogate import plot_surrogate

__all__ = ["plot_finalists", "plot_history", "plot_splits", "plot_surrogate"]
