"""Stop on a score that may stay level for many rounds, as accuracy and F1 do."""

import math


class Patience:
    """Ends training after `rounds` without a gain, counted from `warm_up` at the earliest.

    Few labels change in the first rounds, so a plain patience often ends with a model of one
    round. For the same reason, the latest of equally good rounds is the best.

    Attributes:
        best: The best number of rounds so far, or 0 if no round had a score.
    """

    def __init__(self, rounds: int, warm_up: int) -> None:
        self.rounds, self.warm_up, self.best = rounds, warm_up, 0
        self._score, self._gained = -math.inf, 0

    def over(self, done: int, score: float) -> bool:
        """Take the score of `done` rounds, where higher is better. Return whether to stop."""
        if score >= self._score:
            self.best = done
        if score > self._score:
            self._score, self._gained = score, done
        return done >= max(self._gained, self.warm_up) + self.rounds
