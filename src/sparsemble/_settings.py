"""Checks on settings, with one wording for every message."""

import difflib
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from numbers import Integral, Real
from typing import Any, TypeVar

from sparsemble.exceptions import SettingError

T = TypeVar("T")
_spellings: dict[str, str] = {}


def spelt(setting: str) -> str:
    """Return a setting's name as the user types it, for a message."""
    return _spellings.get(setting, setting)


@contextmanager
def spelling(names: Mapping[str, str]) -> Iterator[None]:
    """Have messages call settings by other names, as a command does by its flags, in all threads."""
    before = dict(_spellings)
    _spellings.update(names)
    try:
        yield
    finally:
        _spellings.clear()
        _spellings.update(before)


def check_integer(name: str, value: Any, low: int = 1, high: int | None = None) -> int:
    """Return a whole number between `low` and `high`, both included."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or value < low or (high is not None and value > high):
        bounds = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise SettingError(f"{spelt(name)} is {value!r}; give a whole number {bounds}.")
    return int(value)


def check_number(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, *, strict: bool = False
) -> float:
    """Return a finite number between `low` and `high`, which `strict` excludes."""
    finite = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not finite or not (low < value < high if strict else low <= value <= high):
        if high == math.inf:
            bounds = f"above {low:g}" if strict else f"of at least {low:g}"
        else:
            bounds = f"strictly between {low:g} and {high:g}" if strict else f"from {low:g} to {high:g}"
        raise SettingError(f"{spelt(name)} is {value!r}; give a number {bounds}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise SettingError(f"{spelt(name)} is {value!r}; give one of {', '.join(map(repr, choices))}.")
    return value


def check_flag(name: str, value: Any) -> bool:
    """Return True or False."""
    if value not in (True, False):
        raise SettingError(f"{spelt(name)} is {value!r}; give True or False.")
    return bool(value)


def as_values(name: str, value: Any) -> list[Any]:
    """Return a setting that is one value or a sequence of them as a list that is not empty."""
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not values:
        raise SettingError(f"{spelt(name)} is empty; give at least one value, or leave it out.")
    return values


def target_roles(names: Sequence[str]) -> dict[str, str]:
    """Return the role of each outcome's column: "target", and for any more "target 2" and so on."""
    return {f"target {k}" if k > 1 else "target": name for k, name in enumerate(names, start=1)}


def targets(roles: Mapping[str, T]) -> list[T]:
    """Return what has one of the `target_roles`."""
    return [value for role, value in roles.items() if role.partition(" ")[0] == "target"]


def match_names(pattern: str, names: Sequence[str]) -> list[int]:
    """Return the positions of the names that a name, or a shell pattern such as ``protein_*``, gives.

    A name wins over a pattern, and brackets stand for themselves if they can, as in ``*[mg]``.
    """
    if pattern in names:
        return [j for j, name in enumerate(names) if name == pattern]
    for reading in dict.fromkeys([pattern.replace("[", "[[]"), pattern]) if set(pattern) & set("*?[") else ():
        if found := [j for j, name in enumerate(names) if fnmatchcase(name, reading)]:
            return found
    return []


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the known name nearest to a mistyped one."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Choose among {list_names(list(by_lower_case.values()))}."


def list_names(names: Collection[str], most: int = 8) -> str:
    """Return the first few names, quoted, and a count of the rest."""
    shown = ", ".join(repr(str(name)) for name in list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
