"""A positive number whose logarithm has normal noise: least squares on that logarithm."""

from dataclasses import replace

import numpy as np

from sparsemble._families.base import Response, Words
from sparsemble._families.gaussian import Gaussian
from sparsemble._families.log_linear import LogLinear
from sparsemble._families.objective import Objective
from sparsemble._families.vectors import refuse
from sparsemble._text import figure
from sparsemble._typing import Floats


class LogNormal(LogLinear):
    """The score is the mean of the logarithm, so that its exponential predicts the median."""

    name = "lognormal"
    words = Words(
        response="a positive number on the log scale",
        model="linear model",
        error="mean squared log error",
        baseline="the geometric mean",
        scale="log",
        ratio="median ratio",
        detail="The response was logged, and predictions were returned to its own units as medians.",
    )
    takes_exposure, has_intervals = False, True

    def check(self, response: Response) -> None:
        remedy = "Correct it or, if it can be 0, use the poisson family."
        refuse(response.values <= 0, response.values, "The response is not above 0", remedy)

    def objective(self, response: Response) -> Objective:
        return _logged(response).objective

    def standardised(self, response: Response, centre: bool) -> tuple[Response, float, float]:
        return Gaussian().standardised(_logged(response), centre)

    def null_scores(self, response: Response) -> Floats:
        return Gaussian().null_scores(_logged(response))

    def errors(self, response: Response, scores: Floats) -> Floats:
        return Gaussian().errors(_logged(response), scores)

    def residuals(self, values: Floats, predictions: Floats) -> Floats:
        return np.log(values / predictions)

    def show_margin(self, half_width: float) -> str:
        return f"\N{MULTIPLICATION SIGN} or \N{DIVISION SIGN} {figure(float(np.exp(half_width)))}"

    def account(self, response: Response, target: str) -> str:
        return (
            f"The models fit the logarithm of {target!r}. Predictions and intervals are in its own units, "
            "and a prediction is a median, which lies below the mean."
        )

    def score_names(self, target: str) -> list[str]:
        return [f"log({target})"]

    def effect_unit(self, target: str) -> str:
        return f"log({target}), in standard deviations,"


def _logged(response: Response) -> Response:
    return replace(response, family=Gaussian(), values=np.log(response.values))
