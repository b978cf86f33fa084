"""One call of `fit`, which is the same for the search and the table estimators."""
