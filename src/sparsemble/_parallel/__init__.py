"""Independent tasks on threads, processes or a Dask cluster, with results that do not depend on which."""

from sparsemble._parallel.process_state import ignoring_warnings, one_blas_thread, restoring_warning_filters
from sparsemble._parallel.tasks import (
    ProgressListener,
    n_cores,
    reporting_progress,
    run_tasks,
    task_seeds,
    using_workers,
)

__all__ = [
    "ProgressListener",
    "ignoring_warnings",
    "n_cores",
    "one_blas_thread",
    "reporting_progress",
    "restoring_warning_filters",
    "run_tasks",
    "task_seeds",
    "using_workers",
]
