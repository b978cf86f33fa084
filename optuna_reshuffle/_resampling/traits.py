"""The nature of a scheme. Built-in schemes declare theirs; any other shows it by its folds."""

from dataclasses import dataclass
from typing import TypeAlias

# The kinds of rows that splits keep on one side. Studies store these words.
COPIES, NEIGHBOURS = "copies", "neighbours"
Together: TypeAlias = frozenset[str]


@dataclass(frozen=True)
class Traits:
    """Trials store the names of the true fields, so these names must not change."""

    varies: bool = False  # another seed gives other folds
    reshuffled: bool = False  # and the seed changes from trial to trial
    partition: bool = False  # the folds of one seed validate on every row equally often
    in_turns: bool = False  # a trial scores only one of those folds, and the next trial the next
    ordered: bool = False  # all training rows come before the validation rows
    in_blocks: bool = False  # validation rows are contiguous, and trials' blocks mostly overlap
    copies_together: bool = False  # no row is validated on while its copy is trained on

    @property
    def together(self) -> Together:
        return frozenset([COPIES] * self.copies_together + [NEIGHBOURS] * self.in_blocks)

    @property
    def samples_rows(self) -> bool:
        """Whether trials validate on different samples of rows, so that fold noise is theirs."""
        return self.in_turns or (self.reshuffled and not self.partition)

    @property
    def fixed(self) -> bool:
        """Whether all trials validate on the same folds."""
        return not (self.reshuffled or self.in_turns)
