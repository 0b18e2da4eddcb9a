"""The kinds of response. Each has a file, and nothing outside this package asks which kind is at hand."""

from sparsemble._families import (
    binomial,
    cox,
    gamma,
    gaussian,
    linear_probability,
    lognormal,
    multinomial,
    poisson,
)
from sparsemble._families.base import ALL_TASKS, FAMILIES, Family, Predicted, Response, Task, Words
from sparsemble._families.measure import Cuts, Measure
from sparsemble._families.objective import Objective, Terms
from sparsemble._families.reading import read_exposure, read_response, read_response_like

__all__ = [
    "ALL_TASKS",
    "FAMILIES",
    "Cuts",
    "Family",
    "Measure",
    "Objective",
    "Predicted",
    "Response",
    "Task",
    "Terms",
    "Words",
    "binomial",
    "cox",
    "gamma",
    "gaussian",
    "linear_probability",
    "lognormal",
    "multinomial",
    "poisson",
    "read_exposure",
    "read_response",
    "read_response_like",
]
