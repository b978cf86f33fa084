"""From a raw table to an ensemble of several families: the two ready-made estimators."""
