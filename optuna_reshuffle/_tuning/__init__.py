"""Samplers, the pruner and stopping. Randomness comes from (seed, trial number) alone."""
