"""The two bulk operations on Optuna's tables that its API does only slowly.

Each worker reads every other's trials, and Optuna's ORM takes about as long to build them as the
sampler takes to propose one. Optuna also spends four round trips on each attribute that it writes.
The tests compare both operations with Optuna's own.
"""

import contextlib
import json
import math
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

import sqlalchemy as sql
from optuna.distributions import json_to_distribution
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.engine import Connection, Engine
from sqlalchemy.sql.expression import TableClause

_NOT_FINITE = {"INF_POS": math.inf, "INF_NEG": -math.inf, "NAN": math.nan}
_distribution = lru_cache(maxsize=1024)(json_to_distribution)


def _table(name: str, *columns: str, **typed: Any) -> TableClause:
    plain: list[Any] = [sql.column(key) for key in ("trial_id", *columns)]
    return sql.table(name, *plain, *(sql.column(key, kind) for key, kind in typed.items()))


def _among(table: TableClause) -> Any:
    # Written into the statement, since databases limit the number of parameters.
    ids = sql.bindparam("ids", type_=sql.Integer, expanding=True, literal_execute=True)
    return table.c.trial_id.in_(ids)


def _rows(table: TableClause) -> Any:
    return table.select().where(_among(table)).order_by(table.c[1])


_TRIALS = _table(
    "trials",
    "study_id",
    "number",
    "state",
    datetime_start=sql.DateTime,
    datetime_complete=sql.DateTime,
)
_USER_ATTRS = _table("trial_user_attributes", "key", "value_json")
_CHOSEN = _TRIALS.select().where(_among(_TRIALS))
_CHOSEN_OR_NEW = _TRIALS.select().where(
    _TRIALS.c.study_id == sql.bindparam("study"),
    _among(_TRIALS) | (_TRIALS.c.trial_id > sql.bindparam("after")),
)
_PARAMS = _rows(
    _table("trial_params", "param_id", "param_name", "param_value", "distribution_json")
)
_VALUES = _rows(_table("trial_values", "objective", "value", "value_type"))
_STEPS = _rows(
    _table("trial_intermediate_values", "step", "intermediate_value", "intermediate_value_type")
)
_ATTRS = {
    "user_attrs": _rows(_USER_ATTRS),
    "system_attrs": _rows(_table("trial_system_attributes", "key", "value_json")),
}


def read_trial(engine: Engine, trial_id: int, *, empty: bool) -> FrozenTrial:
    """Return one trial. Of one that is known to be `empty`, only the head is fetched."""
    with engine.connect() as line:
        trials = _heads(line.execute(_CHOSEN, {"ids": [trial_id]}))
        return (trials if empty else _filled(line, trials))[trial_id]


def read_trials(
    engine: Engine, study_id: int, ids: Collection[int], after: int
) -> dict[int, FrozenTrial]:
    """Return, by id, the trials that have one of `ids`, or one above `after`."""
    arguments = {"study": study_id, "ids": list(ids), "after": after}
    with engine.connect() as line:
        # The states come first, so a trial that is read as finished is read whole.
        trials = _heads(line.execute(_CHOSEN_OR_NEW, arguments))
        return _filled(line, trials) if trials else {}


def add_attrs(engine: Engine, trial_id: int, texts: Mapping[str, str]) -> None:
    """Store the JSON of user attributes that the trial does not have yet."""
    rows = [(trial_id, key, text) for key, text in texts.items()]
    # A clash is with an earlier attempt, whose answer was lost.
    with contextlib.suppress(sql.exc.IntegrityError), engine.begin() as line:
        line.execute(_USER_ATTRS.insert().values(rows))


def _heads(rows: Any) -> dict[int, FrozenTrial]:
    return {
        trial_id: FrozenTrial(
            number=number,
            state=TrialState[state],
            value=None,
            datetime_start=start,
            datetime_complete=end,
            params={},
            distributions={},
            user_attrs={},
            system_attrs={},
            intermediate_values={},
            trial_id=trial_id,
        )
        for trial_id, _, number, state, start, end in rows
    }


def _filled(line: Connection, trials: dict[int, FrozenTrial]) -> dict[int, FrozenTrial]:
    ids = {"ids": list(trials)}
    for trial_id, _, name, value, text in line.execute(_PARAMS, ids).all():
        distribution = trials[trial_id].distributions[name] = _distribution(text)
        trials[trial_id].params[name] = distribution.to_external_repr(value)
    for field, query in _ATTRS.items():
        for trial_id, key, text in line.execute(query, ids).all():
            getattr(trials[trial_id], field)[key] = json.loads(text)
    for trial_id, step, value, kind in line.execute(_STEPS, ids).all():
        trials[trial_id].intermediate_values[step] = _NOT_FINITE.get(kind, value)
    if finished := [key for key, trial in trials.items() if trial.state.is_finished()]:
        for trial_id, _, value, kind in line.execute(_VALUES, {"ids": finished}).all():
            trial = trials[trial_id]
            trial.values = [*(trial.values or ()), _NOT_FINITE.get(kind, value)]
    return trials
