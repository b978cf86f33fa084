"""Quality and cost of samplers and pruners."""
