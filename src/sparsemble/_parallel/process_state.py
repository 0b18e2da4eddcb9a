"""Settings of a whole process that tasks need while they run, perhaps on several threads at once."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Value = TypeVar("Value")
# The text, category, file and line, as `warnings.warn_explicit` takes them.
Raised = tuple[str, type[Warning], str, int]

_raised: ContextVar[list[Raised] | None] = ContextVar("raised", default=None)
ignored_warnings: ContextVar[tuple[type[Warning], ...]] = ContextVar("ignored", default=())


@contextmanager
def setting(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    """Give a context variable a value inside a block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


class _WhileAnyInside(ContextDecorator):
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


class _ByThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return issubclass(category, ignored_warnings.get())


class _IgnoredHere(Warning, metaclass=_ByThread):
    """To a warning filter, the base class of whatever the warning thread has asked to ignore."""


# Python's filters belong to the process, and `catch_warnings`, which libraries also use, leaves them changed
# when threads overlap. Inside this context they may do so: the last thread to leave puts the filters back.
restoring_warning_filters = _WhileAnyInside(
    lambda: warnings.catch_warnings(action="ignore", category=_IgnoredHere)
)


@contextmanager
def ignoring_warnings(*categories: type[Warning]) -> Iterator[None]:
    """Ignore these warnings, or all, in this thread and the tasks that it starts, and in no other."""
    ignored = ignored_warnings.get() + (categories or (Warning,))
    with setting(ignored_warnings, ignored), restoring_warning_filters:
        yield


def end_with_parent(parent: int) -> None:
    """End this worker process when its parent has gone, as it has without a word after ``kill -9``."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    # Windows gives an orphan no new parent.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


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
    with setting(_raised, raised), _routing_warnings:
        yield raised
