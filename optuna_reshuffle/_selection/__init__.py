"""Choose among a study's trials. Nothing here knows scikit-learn."""
