"""Optuna samplers. Their randomness comes from (seed, trial number) and nothing else."""
