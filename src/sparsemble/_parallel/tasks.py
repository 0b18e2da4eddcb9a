"""The one loop over independent tasks, with seeds and progress that do not depend on the workers."""

import os
import platform
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Literal, TypeVar

import joblib
import numpy as np
import sklearn
from joblib.parallel import get_active_backend

from sparsemble._parallel import process_state as state
from sparsemble._settings import check_integer
from sparsemble._typing import RandomState
from sparsemble.exceptions import SettingError

Result = TypeVar("Result")
ProgressListener = Callable[[str, int, int], None]
Preference = Literal["threads", "processes"]
# A task's result, and the warnings that the caller could not see for itself.
_Returned = tuple[Any, list[state.Raised]]

_listener: ContextVar[ProgressListener | None] = ContextVar("listener", default=None)
_in_worker: ContextVar[bool] = ContextVar("in_worker", default=False)


def reporting_progress(listener: ProgressListener | None) -> AbstractContextManager[None]:
    """Call ``listener(label, done, total)`` as the tasks of each outermost loop finish."""
    return state.setting(_listener, listener)


def n_cores() -> int:
    """Return the number of cores that this process may use."""
    return int(joblib.cpu_count())


def using_workers(count: int) -> AbstractContextManager[Any]:
    """Give this many workers to the loops that are told no other number."""
    return joblib.parallel_config(n_jobs=count)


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
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise SettingError(f"The number of jobs is {n_jobs!r}; give 1 or more, or -1 for every core.")
    listener = _listener.get() or (lambda label, done, total: None)
    listener(label, 0, len(tasks))
    shown: dict[Any, Any] = {}
    for done, (result, raised) in enumerate(_map(_Job(function, shared), tasks, n_jobs, prefer), start=1):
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
    ignored: tuple[type[Warning], ...] = field(default_factory=state.ignored_warnings.get)

    def run(self, task: Any) -> _Returned:
        at_home = self.caller == _this_process()
        with (
            reporting_progress(None),
            state.one_blas_thread,
            nullcontext(list[state.Raised]()) if at_home else state.collecting_warnings() as raised,
            state.restoring_warning_filters,
        ):
            return self.function(*self.shared, task), raised

    def run_in_worker(self, task: Any) -> _Returned:
        with (
            state.setting(_in_worker, True),
            state.setting(state.ignored_warnings, self.ignored),
            sklearn.config_context(**self.sklearn_config),
        ):
            return self.run(task)


def _map(job: _Job, tasks: Sequence[Any], n_jobs: int | None, prefer: Preference) -> Iterator[_Returned]:
    backend, _ = get_active_backend(prefer=prefer)
    is_outermost = n_jobs != 1 and not _in_worker.get()
    # joblib does not export the class of its Dask backend.
    if is_outermost and type(backend).__name__ == "DaskDistributedBackend":
        from sparsemble._parallel.cluster import map_on_cluster

        yield from map_on_cluster(backend, job.run_in_worker, tasks)
    # With `prefer`, joblib would ignore the n_jobs of an enclosing parallel_config.
    elif is_outermost and (workers := min(joblib.effective_n_jobs(n_jobs), len(tasks))) > 1:
        if backend.supports_return_generator:
            watch = {"initializer": state.end_with_parent, "initargs": (os.getpid(),)}
            run = job.run_in_worker
            pool = joblib.Parallel(workers, prefer=prefer, return_as="generator", **watch)
        else:
            # The multiprocessing backend gives all results at once, and by itself cannot send a closure.
            run, pool = joblib.wrap_non_picklable_objects(job.run_in_worker), joblib.Parallel(workers)
        # threadpoolctl may heed only the first thread to set a limit, so the caller sets it for its workers.
        with state.one_blas_thread:
            yield from pool(map(joblib.delayed(run), tasks))
    else:
        yield from map(job.run, tasks)
