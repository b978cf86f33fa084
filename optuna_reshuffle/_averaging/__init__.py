"""Averages of fitted models, which both a winner's finalists and an ensemble use."""
