"""`Summary`: a result's facts. Printing, notebooks, the dashboard and the report render it."""

from collections.abc import Sequence
from typing import NamedTuple

from optuna_reshuffle._summary.html import html_table
from optuna_reshuffle._summary.scale import Scale
from optuna_reshuffle._summary.text import aligned


class Summary(NamedTuple):
    """What the model is, how good it is, and what it is made of.

    Attributes:
        model: Such as "Ensemble of 5 models".
        notes: Sentences on the result.
        doubts: Those of the notes that make the score doubtful. They are shown first.
        table: A header, and a row for each family, member or finalist. The last column is of words.
    """

    model: str
    scale: Scale
    score: float
    std_error: float
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()

    @property
    def headline(self) -> str:
        return f"{self.model}: expected {self.scale.said(self.score, self.std_error)}"

    @property
    def remarks(self) -> list[str]:
        """The notes that are no doubts."""
        return [note for note in self.notes if note not in self.doubts]

    def text(self) -> str:
        return "\n".join(
            [self.headline, *self.doubts, *aligned(self.table, words=1), *self.remarks]
        )

    def html(self) -> str:
        header, *rows = self.table
        return html_table(self.headline, header, rows, self.remarks, self.doubts)
