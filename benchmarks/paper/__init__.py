"""The benchmark of Nagler, Schneider, Bischl and Feurer (NeurIPS 2024), at any budget."""
