"""What a study stores, how it is read, and a model of its scores."""
