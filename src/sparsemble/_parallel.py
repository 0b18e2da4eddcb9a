"""Independent tasks through joblib, with seeds and progress that do not depend on the workers."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, Literal, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from sparsemble._settings import check_integer
from sparsemble._typing import RandomState
from sparsemble.exceptions import SettingError

Result = TypeVar("Result")
ProgressListener = Callable[[str, int, int], None]

_listener: ContextVar[ProgressListener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_progress(listener: ProgressListener | None) -> Iterator[None]:
    """Call ``listener(label, done, total)`` as the tasks of each outermost loop finish."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def using_workers(n_jobs: int) -> Iterator[None]:
    """Give `n_jobs` workers to each outermost loop that does not name its own number."""
    _check_workers(n_jobs)
    with joblib.parallel_config(n_jobs=n_jobs):
        yield


def _check_workers(n_jobs: int | None) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise SettingError(f"The number of jobs is {n_jobs!r}; give 1 or more, or -1 for every core.")


def task_seeds(random_state: RandomState, count: int) -> list[int]:
    """Return one seed per task, which depends on the task's index and never on its worker."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        entropy = int.from_bytes(random_state.bytes(8))
    elif random_state is None:
        entropy = None
    else:
        entropy = check_integer("random_state", random_state, low=0)
    return [int(seed) for seed in np.random.SeedSequence(entropy).generate_state(count)]


def run_tasks(
    function: Callable[..., Result],
    tasks: Sequence[Any],
    *,
    shared: tuple[Any, ...] = (),
    n_jobs: int | None = None,
    label: str = "Working",
    prefer: Literal["threads", "processes"] = "threads",
) -> Iterator[Result]:
    """Yield ``function(*shared, task)`` for each task, in order.

    Put the data in `shared`: a cluster receives it once, not with every task.
    """
    _check_workers(n_jobs)
    listener = _listener.get() or (lambda label, done, total: None)
    listener(label, 0, len(tasks))
    # With `prefer`, joblib would ignore the n_jobs of an enclosing parallel_config.
    workers = joblib.effective_n_jobs(n_jobs)
    calls = (joblib.delayed(_run_task)(function, *shared, task) for task in tasks)
    results = joblib.Parallel(n_jobs=workers, prefer=prefer, return_as="generator")(calls)
    for done, result in enumerate(results, start=1):
        listener(label, done, len(tasks))
        yield result


def _run_task(function: Callable[..., Result], *arguments: Any) -> Result:
    with reporting_progress(None), one_blas_thread:
        return function(*arguments)


@cache
def _blas_pools() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _OneBlasThread:
    """Holds BLAS to one thread while any caller is inside.

    Workers then never oversubscribe the cores, and sums run in one order for any `n_jobs`.
    The limit is process-wide, so only the last caller to leave lifts it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._callers == 0:
                self._limit = _blas_pools().limit(limits=1)
            self._callers += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._callers -= 1
            if self._callers == 0:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()
