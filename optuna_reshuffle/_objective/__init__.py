"""What a trial runs: `ReshufflingObjective` and `trial_splits`."""
