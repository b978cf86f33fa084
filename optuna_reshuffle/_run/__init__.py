"""Run trials: the problem, its study, the workers that fit folds, and the time budget."""
