"""Settings of a whole process that tasks need while they run, perhaps on several threads at once."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# The text, category, file and line, as `warnings.warn_explicit` takes them.
Raised = tuple[str, type[Warning], str, int]

_raised: ContextVar[list[Raised] | None] = ContextVar("raised", default=None)


class _WhileAnyInside:
    """A context that the first thread to enter sets up, and the last to leave undoes."""

    def __init__(self, context: Callable[[], AbstractContextManager[Any]]) -> None:
        self._context = context
        self._stack = ExitStack()
        self._lock = threading.Lock()
        self._callers = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._callers == 0:
                self._stack.enter_context(self._context())
            self._callers += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._callers -= 1
            if self._callers == 0:
                self._stack.close()


@cache
def _blas_pools() -> ThreadpoolController:
    # SciPy brings a BLAS of its own, which the controller finds only once it is loaded.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas")


# Workers then never oversubscribe the cores, and sums run in one order for any `n_jobs`.
one_blas_thread = _WhileAnyInside(lambda: _blas_pools().limit(limits=1))


@contextmanager
def _route_warnings() -> Iterator[None]:
    show = warnings.showwarning

    def route(message: Warning | str, category: type[Warning], file: str, line: int, *rest: Any) -> None:
        if (raised := _raised.get()) is None:
            show(message, category, file, line, *rest)
        elif (warning := (str(message), category, file, line)) not in raised:
            raised.append(warning)

    with warnings.catch_warnings(action="always"):
        warnings.showwarning = route  # type: ignore[assignment]
        yield


_routing_warnings = _WhileAnyInside(_route_warnings)


@contextmanager
def collecting_warnings() -> Iterator[list[Raised]]:
    """Collect this thread's warnings, where ``catch_warnings(record=True)`` would mix all threads'."""
    raised: list[Raised] = []
    token = _raised.set(raised)
    try:
        with _routing_warnings:
            yield raised
    finally:
        _raised.reset(token)
