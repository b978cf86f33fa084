"""From finished trials to a result: one winner, an average of finalists, or an ensemble."""
