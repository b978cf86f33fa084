"""Find what would let a model look up its validation rows, and plan splits against it."""
