"""The decorators that compile and cache every kernel.

Compiling is most of a first run. Each allocation, array view and callee adds to it, so the kernels that every
fit needs are plain loops over arrays that Python hands them.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from sparsemble._kernels.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Enough for sums to vectorise. Full fastmath would assume that NaN and infinity never occur.
    "fastmath": {"reassoc", "contract", "nsz"},
    # A callee left out of line has one build when fresh and another when cached, and they round differently.
    "forceinline": True,
}


class _ForgivingCache:
    """Numba's cache of one function, except that a damaged file or a full disk only costs a compilation."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def load_overload(self, *arguments: Any) -> Any:
        return self._attempt(self._cache.load_overload, arguments)

    def save_overload(self, *arguments: Any) -> None:
        self._attempt(self._cache.save_overload, arguments)

    def _attempt(self, action: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            return action(*arguments)
        # A damaged pickle can raise anything. An index and its data must not outlive each other.
        except Exception:
            shutil.rmtree(self._cache.cache_path, ignore_errors=True)
            return None


def kernel(function: Function) -> Function:
    """Compile a function on its first call, release the GIL in it, and cache it on disk."""
    folder = cache_folder()
    if folder is None:
        return cast(Function, numba.njit(**_OPTIONS)(function))
    # Numba's only setting for the folder is global. It is read on decorating, so others keep their own.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = previous
    # Numba has no public hook for a cache that fails, and raises from inside whichever kernel is the caller.
    if hasattr(compiled, "_cache"):
        compiled._cache = _ForgivingCache(compiled._cache)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Mark a part of a kernel, which is compiled only inside it. That is quicker if it is called once."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


class _FirstCompilation(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self._pending = [announce]

    def on_start(self, _: event.Event) -> None:
        while self._pending:
            self._pending.pop()()

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def announcing_compilation(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once, if a kernel has to be compiled rather than loaded."""
    with event.install_listener("numba:compile", _FirstCompilation(announce)):
        yield
