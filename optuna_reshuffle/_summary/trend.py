"""Whether more time is likely to help."""

from typing import NamedTuple

NEGLIGIBLE = 0.001  # Saving less than this share of the loss is no gain.
_CLEARLY = 2  # A gain counts if it is this many times its noise.


class Trend(NamedTuple):
    """What the later half of a search has brought.

    Attributes:
        saved: The share of the loss that it saved, or None if there were too few trials to tell.
        noise: The standard error of that share.
        cut_short: Whether the members' trials lacked the time for all their rows or rounds.
        ended_early: Whether the search has stopped because nothing helped any more.
    """

    saved: float | None = None
    noise: float = 0.0
    cut_short: bool = False
    ended_early: bool = False

    @property
    def advice(self) -> str:
        if self.ended_early:
            return "More time is unlikely to help, so the search has ended early."
        if self.saved is not None and self.saved > max(_CLEARLY * self.noise, NEGLIGIBLE):
            gain = f"{self.saved:.1%} ± {self.noise:.1%}"
            return f"More time may help: the later half of the trials cut the loss by {gain}."
        if self.cut_short:
            return "More time may help: the budget cut the training of the best models short."
        if self.saved is None:
            return "There are too few trials to tell whether more time would help."
        return (
            "More time is unlikely to help: the later half of the trials gained no more than noise."
        )
