"""Schemes by name, and the traits that they declare."""

import inspect
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from optuna_reshuffle._resampling import schemes
from optuna_reshuffle._utils.checks import check_choice, check_integer, check_share

Scheme: TypeAlias = Callable[..., Iterable[tuple[Any, Any]]]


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
    def in_periods(self) -> bool:
        """Whether each fold is a stretch of the table, so that folds differ by more than chance."""
        return self.in_blocks or self.ordered

    @property
    def samples_rows(self) -> bool:
        """Whether trials validate on different rows, so that each has its own sampling noise."""
        return self.in_turns or (self.reshuffled and not self.partition)

    @property
    def fixed(self) -> bool:
        """Whether all trials validate on the same folds."""
        return not (self.reshuffled or self.in_turns)


_TRAITS: dict[Scheme, Traits] = {
    schemes.holdout: Traits(varies=True),
    schemes.repeated_holdout: Traits(varies=True),
    schemes.kfold: Traits(varies=True, partition=True),
    schemes.repeated_kfold: Traits(varies=True, partition=True),
    schemes.rotating: Traits(varies=True, partition=True, in_turns=True),
    schemes.contiguous: Traits(varies=True, partition=True, in_turns=True, in_blocks=True),
    schemes.forward: Traits(varies=True, in_turns=True, ordered=True, in_blocks=True),
    schemes.loo: Traits(partition=True),
}
_BUILT_IN = {scheme.__name__: scheme for scheme in _TRAITS}
_registry = dict(_BUILT_IN)


@dataclass(frozen=True, repr=False)
class Splitter:
    """A scheme with its options. It carries the function, so workers need no registry."""

    name: str
    scheme: Scheme
    options: Mapping[str, Any]
    stratify: bool | None

    @property
    def traits(self) -> Traits | None:
        """What a built-in scheme declares."""
        return _TRAITS[self.scheme] if self.name in _BUILT_IN else None

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle names only `make_splitter`. A user's own scheme travels in its state."""
        if self.traits:
            return partial(make_splitter, self.name, stratify=self.stratify, **self.options), ()
        return make_splitter, ("holdout",), vars(self)

    def __repr__(self) -> str:
        options = ", ".join(f"{key}={value!r}" for key, value in self.options.items())
        return f"{self.name}({options})"


def register_splitter(name: str, scheme: Scheme, *, overwrite: bool = False) -> None:
    """Make a scheme of your own available as `cv=name` and to `make_splitter`.

    Args:
        name: The name to use and to store in studies.
        scheme: A function `scheme(n_rows, *, seed, labels, groups, **options)` that returns or
            yields `(train, validation)` positions, and depends on nothing but its arguments.
            `labels` (None unless stratifying) and `groups` (None unless given) are integer codes.
        overwrite: Replace an earlier scheme of that name. Built-in ones cannot be replaced.

    Example:
        >>> def halves(n_rows, *, seed, labels, groups):
        ...     yield np.array_split(np.random.RandomState(seed).permutation(n_rows), 2)
        >>> register_splitter("halves", halves)
    """
    if not isinstance(name, str) or not name:
        raise ValueError(f"name must be a non-empty string, got {name!r}.")
    if name in _BUILT_IN:
        raise ValueError(f"{name!r} is a built-in scheme; choose another name.")
    if _registry.get(name, scheme) is not scheme and not overwrite:
        raise ValueError(f"{name!r} is already registered; pass overwrite=True to replace it.")
    try:
        inspect.signature(scheme).bind_partial(0, seed=0, labels=None, groups=None)
    except TypeError as error:
        raise TypeError(
            f"scheme must be a function (n_rows, *, seed, labels, groups, **options): {error}."
        ) from None
    _registry[name] = scheme


def named_splitter(cv: Any) -> Any:
    """Turn a scheme's name or a number of folds into a Splitter; leave anything else as it is."""
    if isinstance(cv, numbers.Integral):
        return make_splitter("kfold", n_splits=cv)
    return make_splitter(cv) if isinstance(cv, str) else cv


def list_splitters() -> list[str]:
    """Return the names of all built-in and registered schemes.

    Example:
        >>> "holdout" in list_splitters()
        True
    """
    return sorted(_registry)


def make_splitter(name: str, *, stratify: bool | None = None, **options: Any) -> Splitter:
    """Configure a scheme, to pass as `cv`.

    Args:
        name: One of `list_splitters()`.
        stratify: Whether to keep class shares equal on both sides. By default, for classifiers.
        **options: The scheme's own: `test_size` for holdouts, `n_splits` for partitions,
            `n_repeats` for repeated schemes, `n_rounds` for `"rotating"`.

    Example:
        >>> cv = make_splitter("holdout", test_size=0.3)
    """
    check_choice("scheme", name, _registry)
    if stratify not in (None, True, False):
        raise ValueError(f"stratify must be True, False or None, got {stratify!r}.")
    scheme = _registry[name]
    traits = _TRAITS[scheme] if name in _BUILT_IN else None
    if stratify and traits and (traits.ordered or not traits.varies):
        raise ValueError(f"{name!r} cannot be stratified; leave stratify out.")
    own = list(inspect.signature(scheme).parameters.values())[1:]
    own = [p for p in own if p.name not in ("seed", "labels", "groups", *["times"] * bool(traits))]
    if not any(p.kind is p.VAR_KEYWORD for p in own):
        for option in options:
            check_choice(f"option of {name!r}:", option, [p.name for p in own])
    options = {p.name: p.default for p in own if p.default is not p.empty} | options
    if traits:
        options = {key: _check_option(key, value) for key, value in options.items()}
    turns = options["n_splits"] * options.get("n_rounds", 1) if traits and traits.in_turns else 0
    if turns > schemes.TURNS:
        raise ValueError(f"n_splits times n_rounds must be at most {schemes.TURNS}.")
    return Splitter(name, scheme, options, stratify)


def _check_option(key: str, value: object) -> float:
    if key == "test_size":
        return check_share(key, value)
    return check_integer(key, value, 2 if key == "n_splits" else 1)
