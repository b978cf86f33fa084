"""Check data, fit and score one fold, refit. Nothing here knows Optuna."""
