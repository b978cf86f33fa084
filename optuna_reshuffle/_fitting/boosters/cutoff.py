"""End a booster's training when its time is up, and keep the rounds that it has."""

import math
import time

_LEAST_ROUNDS = 35  # whatever the time: more than a usual patience, so that a flat start shows


class Cutoff:
    """At a `time.time()`, or, to replay that, after so many rounds.

    Attributes:
        reached: The rounds after which training was cut off, if it was.
    """

    def __init__(self, deadline: float = math.inf, rounds: int | None = None) -> None:
        self._deadline, self._rounds = deadline, rounds
        self.reached: int | None = None

    def __bool__(self) -> bool:
        return self._deadline < math.inf or bool(self._rounds)

    def after(self, done: int) -> bool:
        """Return whether to stop after this many rounds."""
        if done == self._rounds or (done >= _LEAST_ROUNDS and time.time() >= self._deadline):
            self.reached = done
        return self.reached is not None
