"""Hide the warnings of one piece of work."""

import contextlib
import warnings
from collections.abc import Iterator


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Ignore every warning that this thread gives."""
    with warnings.catch_warnings(action="ignore"):
        yield
