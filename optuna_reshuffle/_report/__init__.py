"""One HTML page on a result, for a reviewer."""
