"""Tasks that tell where and how they ran. They live in a module that worker processes can import."""

import os
import threading
import time
import warnings

import sklearn
from threadpoolctl import threadpool_info

from sparsemble._parallel import run_tasks
from sparsemble.exceptions import DataError, SparsembleWarning


def place(task=None):
    return os.getpid(), threading.get_ident()


def places_of_inner_loop(task):
    return place(), set(run_tasks(place, range(4), n_jobs=2))


def blas_threads(task):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def sklearn_setting(name):
    return sklearn.get_config()[name]


def row_sum(X, row):
    return X[row].sum()


def warn_on_odd(task):
    if task % 2:
        warnings.warn(f"Task {task} is odd.", SparsembleWarning, stacklevel=1)
    return task


def fail_on_two(task):
    if task == 2:
        raise DataError("Task 2 is bad. Mend it.")
    return task


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def meet_another_process(folder, task):
    """Return only once a second process has run a task too."""
    (folder / str(os.getpid())).touch()
    wait_until(lambda: len(list(folder.iterdir())) >= 2)
    return os.getpid()


def row_sum_after_a_death(X, marker, row):
    """End this worker abruptly, unless an earlier one has ended so."""
    if not marker.exists():
        marker.touch()
        os._exit(1)
    return row_sum(X, row)


class CountsPickles:
    pickles = 0

    def __reduce__(self):
        CountsPickles.pickles += 1
        return CountsPickles, ()


def echo(shared, task):
    return task
