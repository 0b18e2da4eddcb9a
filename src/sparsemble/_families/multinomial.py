"""Three or more classes, with a score for each."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.metrics import confusion_matrix

from sparsemble._families.base import Family, Predicted, Response, Words
from sparsemble._families.binomial import Binomial, as_event
from sparsemble._families.classes import (
    LEAST_PROBABILITY,
    Classes,
    distinct_values,
    read_labels,
)
from sparsemble._families.event_measures import calibration_chart, decision_chart, event_measures
from sparsemble._families.exhibits import Exhibit, Tally
from sparsemble._families.latent import Latent
from sparsemble._families.measure import Measure
from sparsemble._families.number_measures import slope_measure
from sparsemble._families.objective import Objective, Terms
from sparsemble._families.vectors import is_factor
from sparsemble._settings import list_names
from sparsemble._text import enumerate_names, percent
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError, SettingError

MAX_CLASSES = 100
# Up to this many labels are taken as classes, however few rows hold each.
_FEW_CLASSES = 10
_MOST_CURVES = 6


class Multinomial(Classes):
    """The loss is ``log(sum(exp(scores)))`` less the score of the row's class. The scores sum to 0."""

    name = "multinomial"
    words = Words(
        response="a response of several classes",
        model="multinomial model",
        error="log loss",
        scale="logit",
        judging="Each class was judged against the rest. The overall AUC is the mean over the classes, and "
        "the overall Brier score their sum.",
    )

    @classmethod
    def claim(cls, y: Any) -> int:
        # Classes coded 1, 2, 3 look like any other numbers, and must be declared.
        values = distinct_values(y)
        is_text = len(values) and values.dtype.kind == "O" and pd.to_numeric(values, "coerce").isna().all()
        return 3 if is_text or is_factor(y) else 1

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> tuple[Family, Floats]:
        classes, codes = read_labels(y)
        if len(classes) == 2:
            return Binomial.read(y, positive)
        is_continuous = classes.dtype.kind == "f" and (classes % 1).any()
        if is_continuous or len(classes) > min(max(len(codes) / 2, _FEW_CLASSES), MAX_CLASSES):
            raise DataError(
                f"The response has {len(classes):,} values in {len(codes):,} rows: {list_names(classes)}. "
                f"Classes are labels or whole numbers that repeat, {MAX_CLASSES} at most. Merge rare ones "
                "or, if it is continuous, use a regressor."
            )
        if positive is not None:
            raise SettingError(
                f"positive chooses one of two classes, and there are {len(classes)}, each with its own "
                "coefficients and probability. Leave it out."
            )
        return cls(classes), codes

    @property
    def score_labels(self) -> list[str]:
        return [str(label) for label in self.classes]

    def row_terms(self, values: Floats, scores: Floats) -> Terms:
        indicators = (np.arange(len(self.classes))[:, np.newaxis] == values) * 1.0
        shifted = scores - scores.max(axis=-2, keepdims=True)
        gradient = np.exp(shifted)
        totals = gradient.sum(axis=-2)
        largest = 1 / totals
        gradient *= largest[..., np.newaxis, :]
        gradient -= indicators
        # Both bound the largest eigenvalue of a row's Hessian, diag(p) - pp'.
        curvature = largest * np.minimum(2 * (1 - largest), 1)
        return Terms(np.log(totals) - np.einsum("...ki,ki->...i", shifted, indicators), gradient, curvature)

    def objective(self, response: Response) -> Objective:
        n_classes = len(self.classes)
        return replace(super().objective(response), n_scores=n_classes, unit=1 / n_classes, is_diagonal=False)

    def null_scores(self, response: Response) -> Floats:
        return self.link(self.class_shares(response)[np.newaxis])[:, 0]

    def latent(self, values: Floats) -> Latent:
        return Latent.of_classes(self.as_target(values), len(self.classes))

    def linear_responses(self, values: Floats) -> Floats:
        return (pd.unique(values)[:, np.newaxis] == values).astype(np.float64)

    def predict(self, scores: Floats) -> Floats:
        return softmax(scores.mT, axis=-1)

    def probabilities(self, scores: Floats) -> Floats:
        return self.predict(scores)

    def link(self, predictions: Floats) -> Floats:
        logs = np.log(np.maximum(predictions, LEAST_PROBABILITY)).mT
        return logs - logs.mean(axis=-2, keepdims=True)

    def ask(self, estimator: Any, X: Any, **keywords: Any) -> Floats:
        return self.ask_probabilities(estimator, X)

    def prediction_columns(self, scores: Floats) -> dict[str, NDArray[Any]]:
        each = zip(self.classes, self.predict(scores).T, strict=True)
        return self.most_probable(scores) | {f"probability_{label}": column for label, column in each}

    def measures(self, held_out: Predicted) -> list[Measure]:
        each = {label: event_measures(event) for label, event in self._against_the_rest(held_out).items()}
        areas, briers = (
            [one for own in each.values() for one in own if one.name == name] for name in ("auc", "brier")
        )

        def mean_area() -> float:
            return pd.Series([area.value for area in areas]).mean()

        return [
            replace(
                areas[0],
                compute=mean_area,
                guide="Mean over the classes present; chance is 0.5",
                support=None,
            ),
            replace(
                briers[0], compute=lambda: sum(one.value for one in briers), guide="Sum over the classes"
            ),
            slope_measure(held_out.response, held_out.scores),
            *self.accuracies(held_out),
            *(
                one.of_part(label)
                for label, own in each.items()
                for one in own
                # Each of these is a regression, which every batch of the jackknife repeats.
                if len(each) <= _FEW_CLASSES or one.scale != "real"
            ),
        ]

    def _against_the_rest(self, held_out: Predicted) -> dict[str, Predicted]:
        response = held_out.response
        return {
            label: as_event(held_out, response.values == code, probabilities, response.weights)
            for code, (label, probabilities) in enumerate(
                zip(self.score_labels, held_out.predictions.T, strict=True)
            )
        }

    def exhibits(self, held_out: Predicted, target: str) -> list[Exhibit]:
        response, probabilities = held_out.response, held_out.predictions
        given, codes = probabilities.argmax(axis=1), range(len(self.classes))
        counts = confusion_matrix(response.values, given, labels=codes, sample_weight=response.weights)
        rows = [
            [label, *(f"{n:,.0f}" for n in row), percent(row[k] / row.sum()) if row.any() else ""]
            for k, label, row in zip(codes, self.score_labels, counts, strict=True)
        ]
        caption = (
            f"Confusion matrix. A row is the observed {target}, and a column the most probable label when "
            f"the row was held out.{' Rows count by their weights.' * response.is_weighted}"
        )
        is_right, event = (given == response.values) * 1.0, "the most probable label is right"
        events = self._against_the_rest(held_out) if len(codes) <= _MOST_CURVES else {}
        return [
            Tally(["Observed", *self.score_labels, "Right"], rows, caption),
            calibration_chart(probabilities.max(axis=1), is_right, response.weights, event),
            *(
                replace(decision_chart(one, f"{target} = {label}"), title=f"Decision curve for {label}")
                for label, one in events.items()
            ),
        ]

    def account(self, response: Response, target: str) -> str:
        return (
            f"{target!r} has {len(self.classes)} classes, {enumerate_names(self.class_sizes(response), 10)}, "
            "so the models are multinomial. A variable has a coefficient for each class, and they sum to 0."
        )

    def subject(self, target: str) -> str:
        return f"which of {len(self.classes)} values {target} takes"

    def score_names(self, target: str) -> list[str]:
        return [f"score({target} = {label})" for label in self.classes]

    def effect_unit(self, target: str) -> str:
        return "a class's score, which is its log probability less the mean of all the classes',"

    def show_predicted(self, scores: Floats, target: str) -> tuple[str, list[str]]:
        return "label", [
            f"{label} ({percent(p)})" for label, p in zip(*self.most_probable(scores).values(), strict=True)
        ]
