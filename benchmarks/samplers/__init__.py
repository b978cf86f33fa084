"""Quality and cost of samplers on test functions."""
