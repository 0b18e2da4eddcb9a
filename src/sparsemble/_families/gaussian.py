"""A number with normal noise: least squares."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sparsemble._families.base import Family, Response, Words
from sparsemble._families.doubts import Doubt, censoring_event, coded_classes, skewed_amount
from sparsemble._families.objective import Objective, Terms
from sparsemble._typing import Floats

# A response whose spread is below this share of its level holds rounding error alone.
_CONSTANT = 1e-14


class Gaussian(Family):
    """The loss is ``(y - score)^2 / 2``."""

    name = "gaussian"
    words = Words(response="a numeric response", model="linear model", error="mean squared error")
    has_intervals = True
    may_be_normal = True

    @classmethod
    def claim(cls, y: Any) -> int:
        return 2

    def row_terms(self, values: Floats, scores: Floats) -> Terms:
        gradient = scores - values
        losses = gradient[..., 0, :] ** 2 / 2
        return Terms(losses, gradient, np.ones_like(losses))

    def objective(self, response: Response) -> Objective:
        return replace(super().objective(response), is_quadratic=True, is_bounded=True)

    def standardised(self, response: Response, centre: bool) -> tuple[Response, float, float]:
        mean = float(self.null_scores(response)[0]) if centre else 0.0
        deviations = response.values - mean
        scale = float(np.sqrt(deviations**2 @ response.shares))
        if scale <= _CONSTANT * abs(mean):
            return replace(response, values=np.zeros(len(response))), mean, 0.0
        return replace(response, values=deviations / scale), mean, scale

    def null_scores(self, response: Response) -> Floats:
        # The second term takes the rounding error out of the first.
        mean = response.values @ response.shares
        return np.array([mean + (response.values - mean) @ response.shares])

    def errors(self, response: Response, scores: Floats) -> Floats:
        return (scores[..., 0, :] - response.values) ** 2

    def doubts(self, response: Response, target: str, predictors: Sequence[str]) -> list[Doubt]:
        values = response.values
        return (
            censoring_event(target, predictors)
            or coded_classes(target, values)
            or skewed_amount(target, values)
        )

    def effect_unit(self, target: str) -> str:
        return f"{target}, in standard deviations,"
