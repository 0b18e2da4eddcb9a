"""Counts."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import xlogy

from sparsemble._families.base import Family, Response, Words
from sparsemble._families.log_linear import LogLinear
from sparsemble._families.objective import Objective, Terms, safe_exp
from sparsemble._families.vectors import refuse
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError


class Poisson(LogLinear):
    """The loss is half the deviance: ``mean - y - y log(mean / y)``. Only the mean is modelled."""

    name = "poisson"
    words = Words(
        response="a count", model="Poisson model", error="Poisson deviance", scale="log", ratio="rate ratio"
    )

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> tuple[Family, Floats]:
        family, counts = super().read(y, positive)
        refuse(counts < 0, counts, "The count is negative", "Correct it, or use the gaussian family.")
        return family, counts

    def check(self, response: Response) -> None:
        if not response.values[response.counted].any():
            raise DataError("Every count is 0, so there is nothing to learn. Add rows with a count above 0.")

    def lack(self, response: Response) -> str:
        return "" if response.values.any() else "every count 0"

    def row_terms(self, values: Floats, scores: Floats) -> Terms:
        means = safe_exp(scores)
        losses = means - values * scores + (xlogy(values, values) - values)
        return Terms(losses[..., 0, :], means - values, means[..., 0, :])

    def objective(self, response: Response) -> Objective:
        return replace(super().objective(response), unit=_mean_count(response))

    def null_scores(self, response: Response) -> Floats:
        return np.log([_mean_count(response) / (self.exposure(response) @ response.shares)])

    def errors(self, response: Response, scores: Floats) -> Floats:
        return np.maximum(2 * self.row_terms(response.values, scores).value, 0.0)


def _mean_count(response: Response) -> float:
    # Half a count keeps the score finite in a fold that has none.
    return float(response.values @ response.shares) or 0.5 / response.size
