"""The one decorator that compiles and caches every kernel."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Enough for sums to vectorise. Full fastmath would assume that NaN and infinity never occur.
    "fastmath": {"reassoc", "contract", "nsz"},
    # A callee left out of line has one build when fresh and another when cached, and they round differently.
    "forceinline": True,
}


def source_digest(folder: Path) -> str:
    """Return a digest of every module in a folder and its subfolders."""
    sources = (path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(b"\0".join(sources)).hexdigest()[:16]


@cache
def cache_folder() -> Path | None:
    """Return where compiled code is kept, or None if nothing can be written there.

    Numba does not notice an edit to a callee in another file, so the name covers all the kernels.
    """
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("sparsemble")
    folder = Path(root) / source_digest(Path(__file__).parent)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


def kernel(function: Function) -> Function:
    """Compile a function on its first call, release the GIL in it, and cache it on disk."""
    folder = cache_folder()
    if folder is None:
        return cast(Function, numba.njit(**_OPTIONS)(function))
    # Numba reads the folder when it decorates, so other libraries keep their own.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = previous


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
