"""Which rows a study's splits keep on one side. It is stored as a list of words."""

from collections.abc import Sequence
from dataclasses import dataclass

_FLAGS = {
    "copies": "copies",
    "near_copies": "near copies",
    "made_up": "made-up rows",
    "neighbours": "neighbours",
}
_ENTITIES, _TIME = "entities by ", "time by "  # A column's name follows each.


@dataclass(frozen=True)
class Together:
    """What a plan keeps together, beyond the groups that the user has given.

    Attributes:
        made_up: Rows from SMOTE stay with the rows that they were made from.
        neighbours: Contiguous blocks stay together.
        entities: The column whose values stay together, or None.
        time: The column by which training rows come first, "" for the rows' own order, or None.
    """

    copies: bool = False
    near_copies: bool = False
    made_up: bool = False
    neighbours: bool = False
    entities: str | None = None
    time: str | None = None

    @classmethod
    def of(cls, words: Sequence[str]) -> "Together":
        """Raise a ValueError unless these are the `words` of one."""
        entities, time = (
            next((word.removeprefix(start) for word in words if word.startswith(start)), None)
            for start in (_ENTITIES, _TIME)
        )
        together = cls(*(word in words for word in _FLAGS.values()), entities, time)  # type: ignore[call-arg, arg-type]
        if together.words() != sorted(words):
            raise ValueError(f"{words!r} are no kinds of rows.")
        return together

    def words(self) -> list[str]:
        words = [word for name, word in _FLAGS.items() if getattr(self, name)]
        named = (_ENTITIES, self.entities), (_TIME, self.time)
        return sorted(words + [start + name for start, name in named if name is not None])

    def beyond(self, other: "Together") -> str:
        """Name what this keeps together and the other does not, or return ""."""
        names = [
            word for name, word in _FLAGS.items() if getattr(self, name) > getattr(other, name)
        ]
        if self.entities and not other.entities:
            names.append(f"the rows of one {self.entities!r}")
        if self.time is not None and other.time is None:
            names.append("the rows without regard to time")
        return " and ".join(names)
