"""Where the further arguments of a search's `fit` and `score` go."""

from typing import Any

from sklearn.metrics import check_scoring
from sklearn.model_selection import GroupKFold
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from optuna_reshuffle._fitting.scoring import Scoring
from optuna_reshuffle._search.settings import metric_of


def router_of(search: Any) -> MetadataRouter:
    def from_fit(callee: str) -> MethodMapping:
        return MethodMapping().add(caller="fit", callee=callee)

    scorer = check_scoring(search.estimator, search.scoring, allow_none=True)
    # Named schemes take groups whenever there are any, which GroupKFold's request expresses.
    splitter = search.cv if hasattr(search.cv, "get_metadata_routing") else GroupKFold()
    return (
        MetadataRouter(owner=type(search).__name__)
        .add(estimator=search.estimator, method_mapping=from_fit("fit"))
        .add(scorer=scorer, method_mapping=from_fit("score").add(caller="score", callee="score"))
        .add(splitter=splitter, method_mapping=from_fit("split"))
    )


def score_best(search: Any, X: Any, y: Any, params: dict[str, Any]) -> float:
    best, metric = search._best, metric_of(search.scoring, search.refit)
    params = {key: value for key, value in params.items() if value is not None}
    scoring = Scoring(best, search.scoring, metric, "sample_weight" in params)
    for key in params.keys() - {"sample_weight"}:
        if not any(scoring.arguments(name, best, {key: params[key]}) for name in scoring.scorers):
            raise ValueError(
                f"No scorer takes {key!r}. An argument other than sample_weight is only supported "
                "if metadata routing is on and a scorer requests it."
            )
    return scoring.score(scoring.metric, best, X, y, params)
