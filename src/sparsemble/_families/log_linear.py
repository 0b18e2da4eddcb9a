"""What the families share whose score is the logarithm of the mean."""

from dataclasses import replace

import numpy as np

from sparsemble._families.base import Family, Response
from sparsemble._families.objective import safe_exp
from sparsemble._typing import Floats

# Another library's estimator may predict 0 or less, whose deviance would be infinite.
_LEAST_MEAN = 1e-130


class LogLinear(Family):
    """The mean is the exposure times the exponential of the score."""

    takes_exposure = True
    # The exponential makes any overshoot on an unusual row very costly.
    slope_widths = (0.3, 0.01)

    def can_learn(self, response: Response) -> bool:
        return bool(np.ptp((response.values / self.exposure(response))[response.counted]) > 0)

    def standardised(self, response: Response, centre: bool) -> tuple[Response, float, float]:
        # Solvers start from a score of 0, which this makes the null model.
        level = float(self.null_scores(response)[0]) if centre else 0.0
        return replace(response, offset=response.with_offset(np.full(len(response), level))), level, 1.0

    def exposure(self, response: Response) -> Floats:
        """Return each row's mean at a score of 0."""
        return safe_exp(response.with_offset(np.zeros(len(response))))

    def predict(self, scores: Floats) -> Floats:
        return safe_exp(scores[..., 0, :])

    def link(self, predictions: Floats) -> Floats:
        return np.log(np.maximum(predictions, _LEAST_MEAN))[..., np.newaxis, :]

    def account(self, response: Response, target: str) -> str:
        per_unit = "" if response.offset is None else " for each unit of exposure"
        return (
            f"{target!r} is read as {self.words.response}, and each model is a {self.words.model} of its "
            f"mean{per_unit}. Coefficients are logarithms of {self.words.ratio}s."
        )

    def score_names(self, target: str) -> list[str]:
        return [f"log mean({target})"]
