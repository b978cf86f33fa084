"""The user's search space, and Optuna's distributions as the unit cube."""
