"""Let `pickle` store a lambda or a local function, which only cloudpickle can do."""

import copy
import pickle
from typing import Any, NamedTuple

import cloudpickle


class ByValue(NamedTuple):
    """Stands in an object's pickled state, and comes back as its `value`."""

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (cloudpickle.dumps(self.value),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return copy.deepcopy(self.value, memo)
