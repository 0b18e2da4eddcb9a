"""Running a loop on the Dask cluster that ``joblib.parallel_config(backend="dask")`` names.

joblib's own route to the cluster scatters large arguments, which then die with their worker, and runs the
tasks of a one-thread cluster in the caller. So its client is given the tasks directly.
"""

import asyncio
import pickle
import sys
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import chain, repeat
from typing import Any

import joblib
from joblib.parallel import get_active_backend

from sparsemble._version import __version__
from sparsemble.exceptions import SettingError, SparsembleError, SparsembleWarning

_CONNECT_SECONDS = 4
_POLL_SECONDS = 2
_REJOIN_SECONDS = 30


@contextmanager
def using_cluster(address: str) -> Iterator[None]:
    """Send each outermost loop to the workers of a Dask scheduler."""
    try:
        from distributed import Client
    except ImportError:
        raise SettingError("A scheduler needs Dask. Run: pip install 'sparsemble[dask]'") from None
    try:
        asyncio.run(asyncio.wait_for(_greet(address), _CONNECT_SECONDS))
        client = Client(address, set_as_default=False)
    # What answers at a wrong address can break Dask's reader in any way at all.
    except Exception:
        raise SettingError(
            f"No Dask scheduler answers at {address!r}. Start one with `dask scheduler`, and give the "
            "address that it prints, such as tcp://HOST:8786."
        ) from None
    with client, joblib.parallel_config(backend="dask", client=client):
        _check_releases(client)
        yield


async def _greet(address: str) -> None:
    """Shake hands with a scheduler. A client would wait for ever on a port that is open but silent."""
    from distributed import Security, comm

    connection = await comm.connect(address, **Security().get_connection_args("client"))
    await connection.close()


def _check_releases(client: Any) -> None:
    for worker, release in client.run(_release, on_error="return").items():
        if release != __version__:
            found = f"has sparsemble {release}" if isinstance(release, str) else "cannot import sparsemble"
            raise SettingError(f"The worker at {worker} {found}. Install version {__version__} there.")


def _release() -> str:
    return __version__


def active_cluster() -> Any:
    """Return joblib's active backend if it is Dask, and otherwise None."""
    backend, _ = get_active_backend()
    # joblib does not export the class of that backend, so it is known by its client.
    distributed = sys.modules.get("distributed")
    return (
        backend if distributed and isinstance(getattr(backend, "client", None), distributed.Client) else None
    )


def in_cluster_worker() -> bool:
    """Return whether this thread runs a Dask task, as it does under scikit-learn's own loops."""
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


def map_on_cluster(backend: Any, job: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
    """Yield ``job(task)`` for each task, in order. The job, with the data in it, is sent once."""
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    futures = deque[Any]()
    try:
        futures.extend(_submit(backend, job, tasks))
        while futures:
            _wait(backend.client, futures[0])
            yield futures.popleft().result()
    except KilledWorker:
        raise SparsembleError(
            "One task ended several Dask workers in turn. Look in their logs; they may need more memory."
        ) from None
    except (CancelledError, CommClosedError):
        raise SparsembleError("The Dask scheduler stopped, or dropped the work. Start it again.") from None
    finally:
        for future in futures:
            future.release()


def _wait(client: Any, future: Any) -> None:
    """Wait for a task, but not for ever on a cluster that has lost its last worker."""
    from distributed import wait

    while not future.done():
        with suppress(TimeoutError), client.as_current():
            wait(future, timeout=_POLL_SECONDS)
        if future.done() or client.status != "running" or client.nthreads():
            continue
        problem = f"The last Dask worker has stopped. Start one with `dask worker {client.scheduler.address}`"
        warnings.warn(f"{problem} within {_REJOIN_SECONDS} seconds.", SparsembleWarning, stacklevel=1)
        try:
            client.wait_for_workers(1, timeout=_REJOIN_SECONDS)
        except TimeoutError:
            raise SparsembleError(f"{problem}, and run this again.") from None


def _submit(backend: Any, job: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
    import cloudpickle
    import dask

    client, loop = backend.client, uuid.uuid4().hex
    # As the result of a task, the data can be made again from the scheduler's copy if its workers die.
    # Bytes also keep Dask from searching the arguments for tasks of its own.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        shared = client.submit(pickle.loads, cloudpickle.dumps(job), key=f"data-{loop}")
    # Dask would leave a short loop on the one worker that holds the data, so the first tasks get hints.
    threads = [worker for worker, count in _await_workers(backend).items() for _ in range(count)]
    hints = chain(threads, threads, repeat(None))
    for index, (task, hint) in enumerate(zip(tasks, hints, strict=False)):
        yield client.submit(
            _call,
            shared,
            cloudpickle.dumps(task),
            key=(f"sparsemble-{loop}", index),
            priority=-index,
            workers=hint,
            allow_other_workers=hint is not None,
        )


def _await_workers(backend: Any) -> dict[str, int]:
    """Return the number of threads of each worker, once there is one."""
    if seconds := backend.wait_for_workers_timeout:
        try:
            backend.client.wait_for_workers(1, timeout=seconds)
        except TimeoutError:
            raise SettingError(
                f"The Dask scheduler has no worker after {seconds} seconds. "
                f"Start one with `dask worker {backend.client.scheduler.address}`."
            ) from None
    return backend.client.nthreads()


def _call(job: Callable[[Any], Any], task: bytes) -> Any:
    return job(pickle.loads(task))
