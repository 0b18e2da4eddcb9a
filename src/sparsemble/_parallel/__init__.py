"""Independent tasks on threads, processes or a Dask cluster, with results that do not depend on which."""

from sparsemble._parallel.cluster import using_cluster
from sparsemble._parallel.process_state import one_blas_thread
from sparsemble._parallel.tasks import (
    ProgressListener,
    available_cores,
    reporting_progress,
    run_tasks,
    task_seeds,
    using_workers,
)

__all__ = [
    "ProgressListener",
    "available_cores",
    "one_blas_thread",
    "reporting_progress",
    "run_tasks",
    "task_seeds",
    "using_cluster",
    "using_workers",
]
