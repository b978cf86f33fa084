"""What an ensemble keeps, so that it can answer questions without a fit."""

import math
import pickle
from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_reshuffle._averaging.combine import Calibration, Part, Recipe
from optuna_reshuffle._averaging.scorer import AverageScorer, stand_in
from optuna_reshuffle._ensemble.intervals import ErrorSizes
from optuna_reshuffle._ensemble.score import Evidence, ScoreBySize
from optuna_reshuffle._fitting.data import check_data, check_rows
from optuna_reshuffle._fitting.outputs import MARGINS, PROBABILITIES
from optuna_reshuffle._fitting.scoring import Scoring
from optuna_reshuffle._gp.kernels import Array
from optuna_reshuffle._resampling.schemes import Indices
from optuna_reshuffle._table.table import Table


@dataclass(frozen=True, eq=False)
class EnsembleState:
    """All that an ensemble's answers rest on. Members are indexed in the order of their choice.

    Attributes:
        picks: The member that has each place.
        fold_models: Each member as its trial fitted it, and the rows that it held out. Of
            refitted members, only as many are here as fit into a few megabytes.
        scoring: The scorer's name, or a pickle of it, or None if it has neither.
        table: The number of rows, and hashes of y and of X.
        n_scored: The score is that of this many members.
        front: The fitted `Table` that all members share, or None.
        metric: The scorer's name or description. Release 0.3.0 kept none.
        threshold: Where `predict` tells two classes apart.
        cuts: For each out-of-bag row, the threshold that was chosen without it.
        error_sizes: What a regressor's intervals need beyond the evidence.
    """

    evidence: Evidence
    estimate: ScoreBySize
    classes: np.ndarray
    picks: list[int]
    parts: dict[int, Part]
    fold_models: dict[int, tuple[Part, Indices]]
    calibration: Calibration | None
    scoring: str | bytes | None
    table: tuple[int, str | None, str | None]
    n_scored: int
    front: Any = None
    metric: str | None = None
    threshold: float | None = None
    cuts: Array | None = None
    error_sizes: ErrorSizes | None = None

    def plain(self) -> dict[str, Any]:
        """Return the fields without our private classes, and without members that have no place."""
        return vars(self) | {
            "evidence": vars(self.evidence),
            "estimate": tuple(self.estimate),
            "parts": {i: tuple(self.parts[i]) for i in self.picks},
            "fold_models": {i: (tuple(part), rows) for i, (part, rows) in self.voters.items()},
            "error_sizes": self.error_sizes and vars(self.error_sizes),
            "calibration": self.calibration and vars(self.calibration),
        }

    @classmethod
    def of(cls, plain: dict[str, Any]) -> "EnsembleState":
        own: dict[str, Any] = {
            "evidence": Evidence(**plain["evidence"]),
            "estimate": ScoreBySize(*plain["estimate"]),
            "parts": {i: Part(*part) for i, part in plain["parts"].items()},
            "fold_models": {i: (Part(*p), rows) for i, (p, rows) in plain["fold_models"].items()},
            "calibration": plain["calibration"] and Calibration(**plain["calibration"]),
            "error_sizes": plain.get("error_sizes") and ErrorSizes(**plain["error_sizes"]),
        }
        return cls(**plain | own)

    @property
    def has_table(self) -> bool:
        """Whether the model begins with a `Table`. In a pickle of 0.3.0, `front` is a Pipeline."""
        return isinstance(self.front, Table)

    @property
    def voters(self) -> dict[int, tuple[Part, Indices]]:
        """The `fold_models` that have a place, or if none has, the first."""
        placed = {i: own for i, own in self.fold_models.items() if i in self.picks}
        return placed or dict([*self.fold_models.items()][:1])

    @property
    def own_scoring(self) -> Any:
        if self.scoring is None:
            raise ValueError("The ensemble's scorer could not be pickled, and so was not kept.")
        return pickle.loads(self.scoring) if isinstance(self.scoring, bytes) else self.scoring

    def scorer(self, scoring: Any) -> AverageScorer:
        """Return a scorer of the out-of-bag rows, or say why this `scoring` cannot score them."""
        evidence, classifying = self.evidence, bool(self.classes.size)
        rows = check_rows(np.empty((len(evidence.y), 0)), evidence.y, None, classifying=classifying)
        data = check_data(rows, evidence.weights, None, pairwise=False)
        model = stand_in(None, evidence.method, evidence.values, self.classes)
        if not isinstance(scoring, str) and not callable(scoring):
            raise TypeError(f"scoring must be one scorer's name or a callable, got {scoring!r}.")
        scorers = Scoring(model, scoring, None, evidence.weights is not None)
        scorer = AverageScorer(data, self.classes, scorers, Recipe(evidence.method), cuts=self.cuts)
        if math.isnan(scorer.on(everything := np.arange(rows.n))(evidence.values)):
            kinds = {PROBABILITIES: "probabilities", MARGINS: "margins", "predict": "numbers"}
            kind, reason = (
                kinds.get(evidence.method, "votes"),
                scorer.why_not(everything, evidence.values),
            )
            raise ValueError(
                f"The scorer fails on an ensemble whose out-of-bag predictions are {kind}: {reason}"
            )
        return scorer
