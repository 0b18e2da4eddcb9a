"""The kinds of response. Each has a file, and nothing outside this package asks which kind is at hand."""

from sparsemble._outcomes import classes, competing, matched, numbers, ordinal, several, survival
from sparsemble._outcomes.base import (
    ALL_TASKS,
    OUTCOMES,
    Cutoffs,
    Measure,
    Outcome,
    Predicted,
    Response,
    Task,
)
from sparsemble._outcomes.reading import (
    ByRow,
    ResponseSettings,
    read_exposure,
    read_response,
    read_response_like,
)

__all__ = [
    "ALL_TASKS",
    "OUTCOMES",
    "ByRow",
    "Cutoffs",
    "Measure",
    "Outcome",
    "Predicted",
    "Response",
    "ResponseSettings",
    "Task",
    "classes",
    "competing",
    "matched",
    "numbers",
    "ordinal",
    "read_exposure",
    "read_response",
    "read_response_like",
    "several",
    "survival",
]
