"""Ordered classes, under proportional odds: ``P(y <= k) = expit(cut_points[k] - score)``."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from sparsemble._losses import Loss, Rows
from sparsemble._losses.ordinal import ProportionalOddsLoss
from sparsemble._outcomes.base import Measure, Outcome, Predicted, Response
from sparsemble._outcomes.classes import Binomial, Classes, Multinomial, as_event
from sparsemble._outcomes.ranks import concordance
from sparsemble._outcomes.vectors import columns_of, distinct_values
from sparsemble._settings import list_names
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError


@dataclass(frozen=True, eq=False)
class Ordinal(Classes):
    """`classes` run from the lowest to the highest. The score is 0 for the mean training row."""

    cut_points: Floats = field(default_factory=lambda: np.empty(0))

    name, description, ratio_name = "ordinal", "a response of ordered classes", "odds ratio"
    learns_from_scores = True

    def __post_init__(self) -> None:
        super().__post_init__()
        is_whole = np.shape(self.cut_points) in ((0,), (len(self.classes) - 1,))
        if not (is_whole and (np.diff(self.cut_points) > 0).all()):
            raise ValueError("'cut_points' should rise, with one between each two classes")

    @classmethod
    def claim(cls, y: Any) -> int:
        return 6 if _declared_order(y) is not None and len(distinct_values(y)) > 2 else 0

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> Response:
        unordered = Multinomial.read(y, positive)
        labels, declared = np.asarray(unordered.outcome.labels), _declared_order(y)
        ranks = pd.to_numeric(labels, "coerce") if declared is None else declared.get_indexer(labels)
        if pd.isna(ranks).any() or len(set(ranks)) < len(labels):
            raise DataError(
                f"The order of the classes {list_names(labels)} cannot be told. Give it, from the lowest to "
                "the highest, as in --levels low,middle,high; or in Python as pd.Categorical(y, categories="
                "['low', 'middle', 'high'], ordered=True)."
            )
        order = np.argsort(ranks) if positive is None else np.arange(2)
        outcome = (Binomial if len(labels) == 2 else cls)(labels[order])
        return outcome.coded(np.argsort(order)[unordered.values.astype(np.int64)].astype(np.float64))

    def loss(self, response: Response) -> Loss:
        return ProportionalOddsLoss(response)

    def fitted(self, response: Response, scores: Floats) -> Self:
        # Half a row keeps a class that a fold lacks from being impossible.
        absent = np.flatnonzero(self.sizes(response) == 0)
        rows = Rows(
            values=np.append(response.values, absent), weights=np.append(response.weights, 0 * absent + 0.5)
        )
        scores = np.pad(scores, ((0, 0), (0, len(absent))))
        return replace(self, cut_points=ProportionalOddsLoss(rows).cut_points(scores)[0])

    def predict(self, scores: Floats) -> Floats:
        # As a product, since a difference of two probabilities near 1 would be lost to rounding.
        edges, score = np.r_[-np.inf, self.cut_points, np.inf], scores[..., 0, :, np.newaxis]
        return expit(edges[1:] - score) * expit(score - edges[:-1]) * -np.expm1(-np.diff(edges))

    def link(self, predictions: Floats) -> Floats:
        higher = np.clip(1 - np.cumsum(predictions, axis=-1)[..., :-1], 1e-6, 1 - 1e-6)
        return logit(higher).mean(axis=-1)[..., np.newaxis, :]

    def _probability_formula(self, code: int) -> str:
        below = ["0", *(f"1 / (1 + exp({{0}} - ({point!r})))" for point in self.cut_points.tolist()), "1"]
        return f"{below[code + 1]} - {below[code]}"

    def benefit(self, control: Floats, treated: Floats) -> Floats:
        return treated[0] - control[0]

    def prediction_columns(self, scores: Floats) -> dict[str, NDArray[Any]]:
        return super().prediction_columns(scores) | {"score": scores[0]}

    @property
    def judge(self) -> Outcome:
        return OrderedClasses(self.classes)


class OrderedClasses(Multinomial):
    """Judges the probabilities of ordered classes, whatever model gave them."""

    description = Ordinal.description

    def events(self, held_out: Predicted) -> dict[str, Predicted]:
        """Return, for each class but the lowest, the event that a row is in it or in a higher one."""
        response, at_least = held_out.response, np.cumsum(held_out.predictions.T[::-1], axis=0)[::-1]
        return {
            f"{label} or higher": as_event(
                held_out, response.values >= code, at_least[code], response.weights
            )
            for code, label in enumerate(self.score_labels)
            if code
        }

    def measures(self, held_out: Predicted) -> list[Measure]:
        response, probabilities = held_out.response, held_out.predictions
        # The higher of two classes stands for the earlier of two events.
        by_class = Rows(values=-response.values, events=np.ones(len(response)), weights=response.weights)
        medians = (np.cumsum(probabilities, axis=1) < 0.5).sum(axis=1)
        guides = {
            "auc": "Mean over the divisions into lower and higher classes; chance is 0.5",
            "brier": "Sum over those divisions: the ranked probability score",
        }
        return [
            Measure(
                "concordance",
                "Concordance",
                "share",
                lambda: concordance(by_class, probabilities @ np.arange(len(self.classes))),
                "Share of pairs from different classes put in the right order; chance is 0.5",
                ideal=1,
                is_key=True,
            ),
            Measure(
                "mae",
                "MAE",
                "positive",
                lambda: np.abs(medians - response.values) @ response.shares,
                "Mean number of classes between the predicted median and the observed",
                ideal=0,
            ),
            *(replace(one, guide=guides.get(one.name, one.guide)) for one in super().measures(held_out)),
        ]


def _declared_order(y: Any) -> pd.Index | None:
    """Return the categories of an ordered pandas categorical."""
    dtype = getattr(columns[0][1] if len(columns := columns_of(y)) == 1 else y, "dtype", None)
    return dtype.categories if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered else None
