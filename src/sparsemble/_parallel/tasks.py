"""The one loop over independent tasks, with seeds and progress that do not depend on the workers."""

import os
import platform
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Literal, TypeVar

import joblib
import numpy as np
import sklearn
from joblib.parallel import get_active_backend

from sparsemble._parallel.cluster import active_cluster, in_cluster_worker, map_on_cluster
from sparsemble._parallel.process_state import (
    Raised,
    collecting_warnings,
    end_with_parent,
    ignored_warnings,
    one_blas_thread,
    restoring_warning_filters,
)
from sparsemble._settings import check_integer
from sparsemble._typing import RandomState
from sparsemble.exceptions import SettingError

Result = TypeVar("Result")
Value = TypeVar("Value")
ProgressListener = Callable[[str, int, int], None]
Preference = Literal["threads", "processes"]
# A task's result, and the warnings that the caller could not see for itself.
Outcome = tuple[Any, list[Raised]]

_listener: ContextVar[ProgressListener | None] = ContextVar("listener", default=None)
_in_worker: ContextVar[bool] = ContextVar("in_worker", default=False)


@contextmanager
def _setting(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def reporting_progress(listener: ProgressListener | None) -> AbstractContextManager[None]:
    """Call ``listener(label, done, total)`` as the tasks of each outermost loop finish."""
    return _setting(_listener, listener)


def using_workers(n_jobs: int) -> AbstractContextManager[Any]:
    """Give `n_jobs` workers to each outermost loop that does not name its own number."""
    _check_workers(n_jobs)
    return joblib.parallel_config(n_jobs=n_jobs)


def available_cores() -> int:
    """Return the number of cores that this process may use."""
    return int(joblib.cpu_count())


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
    prefer: Preference = "threads",
) -> Iterator[Result]:
    """Yield ``function(*shared, task)`` for each task, in order.

    Put the data in `shared`: a cluster receives it once, not with every task. A loop inside a worker
    runs in that worker, whatever its `n_jobs`. Warnings and errors reach the caller from any worker.
    Processes take seconds to start, so prefer them only for long loops of tasks that hold the GIL.
    """
    _check_workers(n_jobs)
    listener = _listener.get() or (lambda label, done, total: None)
    listener(label, 0, len(tasks))
    shown: dict[Any, Any] = {}
    outcomes = _outcomes(_Job(function, shared), tasks, n_jobs, prefer)
    for done, (result, raised) in enumerate(outcomes, start=1):
        for warning in raised:
            warnings.warn_explicit(*warning, registry=shown)
        listener(label, done, len(tasks))
        yield result


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


@dataclass(frozen=True)
class _Job:
    """What the tasks of a loop have in common, with the caller's settings, which no worker inherits."""

    function: Callable[..., Any]
    shared: tuple[Any, ...]
    caller: tuple[str, int] = field(default_factory=_this_process)
    sklearn_config: dict[str, Any] = field(default_factory=sklearn.get_config)
    ignored: tuple[type[Warning], ...] = field(default_factory=ignored_warnings.get)

    def run(self, task: Any) -> Outcome:
        at_home = self.caller == _this_process()
        with (
            reporting_progress(None),
            one_blas_thread,
            nullcontext(list[Raised]()) if at_home else collecting_warnings() as raised,
            restoring_warning_filters,
        ):
            return self.function(*self.shared, task), raised

    def run_in_worker(self, task: Any) -> Outcome:
        with (
            _setting(_in_worker, True),
            _setting(ignored_warnings, self.ignored),
            sklearn.config_context(**self.sklearn_config),
        ):
            return self.run(task)


def _outcomes(job: _Job, tasks: Sequence[Any], n_jobs: int | None, prefer: Preference) -> Iterator[Outcome]:
    if n_jobs == 1 or _in_worker.get():
        return map(job.run, tasks)
    if cluster := active_cluster():
        if in_cluster_worker():
            return map(job.run_in_worker, tasks)
        return map_on_cluster(cluster, job.run_in_worker, tasks)
    # With `prefer`, joblib would ignore the n_jobs of an enclosing parallel_config.
    workers = min(joblib.effective_n_jobs(n_jobs), len(tasks))
    if workers <= 1:
        return map(job.run, tasks)
    if not get_active_backend(prefer=prefer)[0].supports_return_generator:
        # The multiprocessing backend gives all results at once, and by itself cannot send a closure.
        run = joblib.wrap_non_picklable_objects(job.run_in_worker)
        return _map_in_pool(joblib.Parallel(workers), run, tasks)
    pool = joblib.Parallel(
        workers, prefer=prefer, return_as="generator", initializer=end_with_parent, initargs=(os.getpid(),)
    )
    return _map_in_pool(pool, job.run_in_worker, tasks)


def _map_in_pool(
    pool: joblib.Parallel, run: Callable[[Any], Outcome], tasks: Sequence[Any]
) -> Iterator[Outcome]:
    # threadpoolctl may heed only the first thread to set a limit, so the caller sets it for its workers.
    with one_blas_thread:
        yield from pool(map(joblib.delayed(run), tasks))
