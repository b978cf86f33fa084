"""Run a study's trials, in this process or in many."""
