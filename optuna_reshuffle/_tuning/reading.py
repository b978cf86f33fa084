"""A sampler's view of its study, which decodes each finished trial only once."""

import operator
from functools import cached_property
from typing import Any

from optuna import Study

from optuna_reshuffle._space.space import untried_branches
from optuna_reshuffle._study.history import Entry, History, signs


class Reading:
    """The study at one moment. Storages hand out the same object for an unchanged trial."""

    def __init__(self, history: History) -> None:
        self.history, self.finished = history, history.informative()
        self.space, self.constrained = self.finished.space, self.finished.constrained

    @cached_property
    def untried(self) -> list[tuple[str, Any]]:
        return untried_branches([entry.trial for entry in self.history])


def read(study: Study, last: Reading | None) -> Reading:
    sign, trials = signs(study)[0], study.get_trials(deepcopy=False)
    entries: list[Entry] = last.history if last and last.history.sign == sign else []
    unchanged = all(map(operator.is_, trials, [entry.trial for entry in entries]))
    if last and unchanged and len(trials) == len(entries):
        return last
    done = {id(entry.trial): entry for entry in entries if entry.complete or entry.pruned}
    return Reading(History([done.get(id(trial)) or Entry(trial, sign) for trial in trials], sign))
