"""Show a study's result and figures in optuna-dashboard. Needs the `dashboard` extra."""

try:
    import optuna_dashboard  # noqa: F401
    import plotly  # noqa: F401
except ImportError as error:
    raise ImportError(
        "optuna_reshuffle.dashboard needs optuna-dashboard and Plotly: "
        "install the 'dashboard' extra."
    ) from error

from optuna_reshuffle.dashboard._publish import publish

__all__ = ["publish"]
