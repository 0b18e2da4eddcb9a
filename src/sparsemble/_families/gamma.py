"""Positive amounts whose spread grows with their mean, such as costs."""

from typing import Any

import numpy as np

from sparsemble._families.base import Family, Response, Words
from sparsemble._families.log_linear import LogLinear
from sparsemble._families.objective import Terms, safe_exp
from sparsemble._families.vectors import refuse
from sparsemble._typing import Floats


class Gamma(LogLinear):
    """The loss is half the deviance: ``y / mean - 1 - log(y / mean)``."""

    name = "gamma"
    words = Words(
        response="a positive amount",
        model="gamma model",
        error="gamma deviance",
        scale="log",
        ratio="mean ratio",
    )

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> tuple[Family, Floats]:
        family, amounts = super().read(y, positive)
        remedy = "Correct it or, if amounts can be 0, use the poisson family."
        refuse(amounts <= 0, amounts, "The amount is not above 0", remedy)
        return family, amounts

    def row_terms(self, values: Floats, scores: Floats) -> Terms:
        log_ratios = np.log(values) - scores
        ratios = safe_exp(log_ratios)
        return Terms((ratios - 1 - log_ratios)[..., 0, :], 1 - ratios, ratios[..., 0, :])

    def null_scores(self, response: Response) -> Floats:
        return np.log([response.values / self.exposure(response) @ response.shares])

    def errors(self, response: Response, scores: Floats) -> Floats:
        return np.maximum(2 * self.row_terms(response.values, scores).value, 0.0)
