"""From a seed and a trial number to row indices. Nothing here knows Optuna."""
