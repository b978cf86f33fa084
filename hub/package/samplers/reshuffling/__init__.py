from optuna_reshuffle import GPEISampler, HaltonSampler, ReshufflingObjective, select, trial_splits

__all__ = ["GPEISampler", "HaltonSampler", "ReshufflingObjective", "select", "trial_splits"]
