"""Mark the notes that are to be read first."""

from collections.abc import Iterable
from typing import Any


class Doubt(str):
    """A note that makes a score doubtful. It is stored and pickled as a plain string."""

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def doubts_among(notes: Iterable[str]) -> tuple[str, ...]:
    return tuple(str(note) for note in notes if isinstance(note, Doubt))
