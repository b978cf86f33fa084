"""A Gaussian process on arrays. Nothing here knows Optuna or scikit-learn.

Symbols: n observations, m query points, d parameters, D feature columns (a categorical parameter
takes one per choice). Larger y is better.
"""
