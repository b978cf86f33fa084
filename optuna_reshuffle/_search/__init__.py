"""The whole search as one scikit-learn estimator."""
