"""Two classes under a linear model of the 0/1 response, which is what a selector of format 1 holds."""

from typing import Any

import numpy as np

from sparsemble._families.base import Family, Words
from sparsemble._families.binomial import Binomial
from sparsemble._typing import Floats


class LinearProbability(Binomial):
    """The score, cut to [0, 1], is the probability. It predicts from a model file, and is never fitted."""

    name = "linear_probability"
    words = Words(response="a response of two classes", model="linear model", error="log loss")
    is_offered = False

    def read_like(self, y: Any) -> tuple[Family, Floats]:
        return Binomial(self.classes).read_like(y)

    def predict(self, scores: Floats) -> Floats:
        return np.clip(scores[..., 0, :], 0.0, 1.0)

    def probabilities(self, scores: Floats) -> Floats:
        return np.stack([1 - self.predict(scores), self.predict(scores)], axis=-1)

    def score_names(self, target: str) -> list[str]:
        return [f"the chance of {self.classes[1]}"]

    def effect_unit(self, target: str) -> str:
        return self.score_names(target)[0]
