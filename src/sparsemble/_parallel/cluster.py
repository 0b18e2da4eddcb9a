"""Running a loop on the Dask cluster that ``joblib.parallel_config(backend="dask")`` names.

joblib's own route to the cluster scatters large arguments, which then die with their worker, and runs the
tasks of a one-thread cluster in the caller. So its client is given the tasks directly.
Dask is an extra, so this module is imported only once a cluster is asked for.
"""

import asyncio
import pickle
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import chain, repeat
from typing import Any

import cloudpickle
import dask
import joblib
from distributed import Client, Future, KilledWorker, Security, comm, get_worker, wait

from sparsemble._version import __version__
from sparsemble.exceptions import SettingError, SparsembleError, SparsembleWarning

_CONNECT_SECONDS = 4
_POLL_SECONDS = 2
_REJOIN_SECONDS = 30


@contextmanager
def using_cluster(address: str) -> Iterator[None]:
    """Send each outermost loop to the workers of a Dask scheduler."""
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
        for worker, release in client.run(_release, on_error="return").items():
            if release != __version__:
                found = f"has version {release}" if isinstance(release, str) else "cannot import sparsemble"
                raise SettingError(f"The worker at {worker} {found}. Install version {__version__} there.")
        yield


async def _greet(address: str) -> None:
    """Shake hands with a scheduler. A client would wait for ever on a port that is open but silent."""
    connection = await comm.connect(address, **Security().get_connection_args("client"))
    await connection.close()


def _release() -> str:
    return __version__


def map_on_cluster(backend: Any, job: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
    """Return ``job(task)`` for each task, in order. The job, with the data in it, is sent once."""
    try:
        get_worker()
    except ValueError:
        return _results(backend.client, job, tasks, backend.wait_for_workers_timeout)
    # This thread runs a Dask task already, as it does under scikit-learn's own loops.
    return map(job, tasks)


def _results(client: Client, job: Callable[[Any], Any], tasks: Sequence[Any], limit: float) -> Iterator[Any]:
    futures = deque[Future]()
    try:
        if limit:
            _await_worker(client, limit, "The Dask scheduler has no worker")
        futures.extend(_submit(client, job, tasks))
        while futures:
            _wait(client, futures[0])
            yield futures.popleft().result()
    except KilledWorker:
        raise SparsembleError(
            "One task ended several Dask workers in turn. Look in their logs; they may need more memory."
        ) from None
    except (CancelledError, comm.CommClosedError):
        raise SparsembleError("The Dask scheduler stopped, or dropped the work. Start it again.") from None
    finally:
        for future in futures:
            future.release()


def _wait(client: Client, future: Future) -> None:
    """Wait for a task, but not for ever on a cluster that has lost its last worker."""
    while not future.done():
        with suppress(TimeoutError), client.as_current():
            wait(future, timeout=_POLL_SECONDS)
        if not future.done() and client.status == "running" and not client.nthreads():
            problem = "The last Dask worker has stopped"
            advice = f"Start one with `dask worker {client.scheduler.address}` within {_REJOIN_SECONDS} s"
            warnings.warn(f"{problem}. {advice}.", SparsembleWarning, stacklevel=1)
            _await_worker(client, _REJOIN_SECONDS, problem)


def _submit(client: Client, job: Callable[[Any], Any], tasks: Sequence[Any]) -> Iterator[Any]:
    loop = uuid.uuid4().hex
    # As the result of a task, the data can be made again from the scheduler's copy if its workers die.
    # Bytes also keep Dask from searching the arguments for tasks of its own.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        shared = client.submit(pickle.loads, cloudpickle.dumps(job), key=f"data-{loop}")
    # Dask would leave a short loop on the one worker that holds the data, so the first tasks get hints.
    threads = [worker for worker, count in client.nthreads().items() for _ in range(count)]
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


def _await_worker(client: Client, seconds: float, problem: str) -> None:
    try:
        client.wait_for_workers(1, timeout=seconds)
    except TimeoutError:
        remedy = f"Start one with `dask worker {client.scheduler.address}`, and run this again"
        raise SettingError(f"{problem}, and none came in {seconds} seconds. {remedy}.") from None


def _call(job: Callable[[Any], Any], task: bytes) -> Any:
    return job(pickle.loads(task))
