"""Ready-made spaces: `space="auto"` and `default_space`."""

import contextlib
import copy
from collections.abc import Mapping
from typing import Any

from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import BaseTrial, FixedTrial, Trial
from sklearn.pipeline import Pipeline

from optuna_reshuffle._resampling.plan import Plan
from optuna_reshuffle._space import ranges
from optuna_reshuffle._space.adapt import DataFacts, adapt, fits_as_given
from optuna_reshuffle._space.finite import Probe
from optuna_reshuffle._space.space import AS_GIVEN, Space, is_as_given
from optuna_reshuffle._space.version1 import as_version_1

VERSIONS = (1, 2)
# Skip the estimator as given after this many enqueued trials, since each check reads the study.
_MOST_ENQUEUED = 20
_NOT_TUNED = ("random_state", "n_jobs", "verbose", "cv")


def default_space(estimator: Any) -> dict[str, Any]:
    """Return the space that `space="auto"` searches, as a dict to edit.

    It holds the parameters that apply to the estimator as it is configured. Entries with one
    choice switch on a booster's early stopping, or raise a limit on iterations. Unlike
    `"auto"`, it cannot adapt a range to few rows, a rare class or the scale of sample weights.

    Args:
        estimator: XGBoost, LightGBM, CatBoost, histogram gradient boosting, a random forest, extra
            trees, an SVM, a regularised linear model, k-NN or an MLP; or a Pipeline ending in one.

    Raises:
        ValueError: If there is no ready-made space for the estimator.

    Example:
        >>> space = default_space(SVC())
        >>> sorted(space)
        ['C', 'gamma']
        >>> space["class_weight"] = [None, "balanced"]
    """
    found = _ranges(estimator, max(VERSIONS), DataFacts())
    return {name: copy.copy(r.values) for name, r in found.items()}


class ReadySpace(Space):
    """One version of an estimator's space, whose first trial is the estimator as given.

    By default it has the latest ranges, under the first version that had them, so that a stored
    study is still found by its name.
    """

    _as_given = True  # whether the estimator can be fitted as it is

    def __init__(
        self,
        estimator: Any,
        version: int | None = None,
        plan: Plan | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        facts = DataFacts(plan, metadata)
        found = _ranges(estimator, version or max(VERSIONS), facts)
        self.version = version or next(v for v in VERSIONS if _ranges(estimator, v, facts) == found)
        _, family, params = _last_step(estimator)
        self._as_given = fits_as_given(family[1], params, facts)
        super().__init__({name: r.values for name, r in found.items()})
        self.cheap = {
            name: self._branches[0][name].stored(r.cheap)
            for name, r in found.items()
            if r.cheap is not None
        }

    def suggest(self, trial: BaseTrial) -> dict[str, Any]:
        if not isinstance(trial, Trial):
            return super().suggest(trial) if self._has_values(trial) else {}
        if trial.params or not self._as_given or not _first_free(trial):
            return super().suggest(trial)
        if not _copes_without_params(trial.study.sampler):
            trial.suggest_categorical(AS_GIVEN, [True])
            super().suggest(trial)
        return {}

    def _has_values(self, trial: BaseTrial) -> bool:
        if isinstance(trial, Probe):  # it has a value for whatever it is asked
            return True
        if not isinstance(trial, FixedTrial):
            return not is_as_given(trial.params)
        asked = copy.deepcopy(trial)  # its `params` are empty until they are asked for
        with contextlib.suppress(ValueError):
            asked.suggest_categorical(AS_GIVEN, [True])
        for name, dimension in self._branches[0].items():
            with contextlib.suppress(ValueError):
                dimension.suggest(asked, name)
        return not is_as_given(asked.params)


def _first_free(trial: Trial) -> bool:
    """Whether this is the study's first trial that was not enqueued with parameters."""
    if trial.number > _MOST_ENQUEUED:
        return False
    trials = trial.study.get_trials(deepcopy=False)
    free = (t.number for t in trials if not t.system_attrs.get("fixed_params"))
    return next(free, None) == trial.number


def _copes_without_params(sampler: Any) -> bool:
    """Whether the sampler still works after a trial without parameters.

    Most model only the parameters that all trials share, and would fall back to random search. For
    them, the trial of the estimator as given draws values that it does not use, and is marked.
    """
    ours = type(sampler).__module__.partition(".")[0] == __name__.partition(".")[0]
    return ours or isinstance(sampler, RandomSampler | TPESampler)


def _last_step(estimator: Any) -> tuple[str, tuple[str, str], ranges.Params]:
    """Return its prefix, its key in `FAMILIES` or else its own class, and its parameters."""
    if isinstance(estimator, type):
        raise TypeError(f"estimator is a class; pass an instance, {estimator.__name__}().")
    model, prefix = estimator, ""
    while isinstance(model, Pipeline):
        name, model = model.steps[-1]
        prefix += f"{name}__"
    ancestors = [(cls.__module__.partition(".")[0], cls.__name__) for cls in type(model).__mro__]
    key = next((key for key in ancestors if key in ranges.FAMILIES), ancestors[0])
    return prefix, key, model.get_params(deep=False) if hasattr(model, "get_params") else {}


def _ranges(estimator: Any, version: int, facts: DataFacts) -> ranges.Ranges:
    prefix, key, params = _last_step(estimator)
    family = ranges.FAMILIES.get(key)
    if family and (found := family(params)):
        if version == 1:
            found = as_version_1(found, key[1], params)
        else:
            found = adapt(found, key[1], params, facts)
        return {prefix + name: entry for name, entry in found.items()}
    raise ValueError(
        f"There is no ready-made space for {key[1]}"
        f"{' with these settings' if family else ''}. Write one, with a range or a list of choices "
        f"for each parameter to tune, like this:\n\n{_example(params, prefix)}"
    )


def _example(params: ranges.Params, prefix: str) -> str:
    """Return a space of two lines, around one of the estimator's own values if it has any."""
    entry = f'"{prefix}parameter": loguniform(0.01, 100)'
    for name, value in params.items():
        if type(value) in (int, float) and 0 < value < 1e9 and name not in _NOT_TUNED:
            whole = f"randint({value}, {4 * value + 1})"
            values = whole if type(value) is int else f"loguniform({value / 100:g}, {value:g})"
            entry = f'"{prefix}{name}": {values}'
            break
    return f"    from scipy.stats import loguniform, randint\n    space = {{{entry}}}"
