"""Two classes: logistic models of the second."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from sparsemble._families.base import Family, Predicted, Response, Words
from sparsemble._families.classes import (
    LEAST_PROBABILITY,
    Classes,
    distinct_values,
    find_label,
    read_labels,
)
from sparsemble._families.doubts import Doubt, follow_up_time
from sparsemble._families.event_measures import calibration_chart, decision_chart, event_measures, roc_chart
from sparsemble._families.exhibits import Exhibit
from sparsemble._families.measure import Measure
from sparsemble._families.objective import Objective, Terms
from sparsemble._settings import list_names
from sparsemble._text import figure
from sparsemble._typing import Bools, Floats
from sparsemble.exceptions import DataError


class Binomial(Classes):
    """The loss is ``log(1 + exp(score)) - y score``, for y of 0 or 1."""

    name = "binomial"
    words = Words(
        response="a response of two classes", model="logistic model", error="log loss", scale="logit"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.classes) != 2:
            raise ValueError("'classes' should hold two labels")

    @classmethod
    def claim(cls, y: Any) -> int:
        return 4 if len(distinct_values(y)) == 2 else 0

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> tuple[Family, Floats]:
        classes, codes = read_labels(y)
        if len(classes) > 2:
            raise DataError(
                f"Only binary classification is supported here, and the response has {len(classes)} classes: "
                f"{list_names(classes)}. Use the multinomial models of BestSplitClassifierCV or "
                "SplitLogisticRegressionCV or, if it is continuous, a regressor."
            )
        if positive is not None and find_label(positive, classes) == 0:
            return cls(classes[::-1].copy()), 1 - codes
        return cls(classes), codes

    def most_folds(self, response: Response) -> int:
        rarest = int(np.bincount(self.as_target(response.values), minlength=2).min())
        return rarest if rarest >= 2 else len(response)

    def doubts(self, response: Response, target: str, predictors: Sequence[str]) -> list[Doubt]:
        return follow_up_time(target, predictors)

    def row_terms(self, values: Floats, scores: Floats) -> Terms:
        # One exponential serves all three, and cannot overflow.
        odds = np.exp(-np.abs(scores))
        likelier = 1 / (1 + odds)
        losses = np.log1p(odds) + np.maximum(scores, 0) - values * scores
        gradient = np.copysign(likelier - 0.5, scores) + (0.5 - values)
        return Terms(losses[..., 0, :], gradient, (odds * likelier * likelier)[..., 0, :])

    def objective(self, response: Response) -> Objective:
        return replace(super().objective(response), unit=0.25, is_bounded=True)

    def null_scores(self, response: Response) -> Floats:
        return np.diff(np.log(self.class_shares(response)))

    def predict(self, scores: Floats) -> Floats:
        return expit(scores[..., 0, :])

    def probabilities(self, scores: Floats) -> Floats:
        return np.stack([self.predict(-scores), self.predict(scores)], axis=-1)

    def link(self, predictions: Floats) -> Floats:
        return logit(np.clip(predictions, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))[..., np.newaxis, :]

    def ask(self, estimator: Any, X: Any, **keywords: Any) -> Floats:
        return self.ask_probabilities(estimator, X)[:, 1]

    def prediction_columns(self, scores: Floats) -> dict[str, NDArray[Any]]:
        return self.most_probable(scores) | {f"probability_{self.classes[1]}": self.predict(scores)}

    def measures(self, held_out: Predicted) -> list[Measure]:
        return [*event_measures(held_out, str(self.classes[1])), *self.accuracies(held_out)]

    def exhibits(self, held_out: Predicted, target: str) -> list[Exhibit]:
        response, event = held_out.response, self._event(target)
        return [
            roc_chart(held_out, event),
            calibration_chart(held_out.predictions, response.values, response.weights, event),
            decision_chart(held_out, event),
        ]

    def account(self, response: Response, target: str) -> str:
        return (
            f"{target!r} has two values, {' and '.join(self.class_sizes(response))}, so the models are "
            f"logistic. Coefficients are log odds of {str(self.classes[1])!r}."
        )

    def subject(self, target: str) -> str:
        return f"whether {target} is {self.classes[1]} or {self.classes[0]}"

    def score_names(self, target: str) -> list[str]:
        return [f"log odds({self._event(target)})"]

    def effect_unit(self, target: str) -> str:
        return f"the log odds of {self._event(target)}"

    def show_predicted(self, scores: Floats, target: str) -> tuple[str, list[str]]:
        return f"probability of {self._event(target)}", [figure(value, 4) for value in self.predict(scores)]

    def _event(self, target: str) -> str:
        return f"{target} = {self.classes[1]}"


def as_event(held_out: Predicted, happened: Bools, probabilities: Floats, weights: Floats) -> Predicted:
    """Return rows of any family as two classes, so that the probabilities of one event can be judged."""
    family = Binomial(np.array([False, True]))
    return replace(
        held_out,
        response=Response(family, happened.astype(np.float64), weights),
        scores=family.link(probabilities),
    )
