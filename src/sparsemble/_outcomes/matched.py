"""Cases and controls in matched sets: conditional logistic regression."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._losses import Loss
from sparsemble._losses.conditional_logistic import ConditionalLogisticLoss, informative_rows
from sparsemble._outcomes.base import Measure, Outcome, Predicted, Response
from sparsemble._outcomes.calibration import slope_measure
from sparsemble._outcomes.classes import Binomial
from sparsemble._outcomes.ranks import concordance, within_folds
from sparsemble._settings import list_names, spelt
from sparsemble._text import count
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning

# Fewer strata than this, with at least so many rows on average, are sites. Any part of a site is a stratum
# too, and folds of whole sites would leave too few units for an interval.
_FEW_STRATA, _SITE_ROWS = 10, 20


@dataclass(frozen=True, eq=False)
class ConditionalLogistic(Outcome):
    """The second of `classes` is a case. The score is the log odds ratio to the mean training row.

    Matching hides how common cases are, so there are no probabilities, and only scores in one set compare.
    """

    classes: NDArray[Any]

    name, task, description = "conditional_logistic", "classification", "cases and controls in matched sets"
    error_name, baseline_name, ratio_name = "conditional log loss", "equal odds", "odds ratio"
    slope_widths = Binomial.slope_widths

    def __post_init__(self) -> None:
        Binomial(self.classes)

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> Response:
        response = Binomial.read(y, positive)
        return replace(response, outcome=cls(np.asarray(response.outcome.labels)))

    def read_like(self, y: Any, positive: Any = None) -> Response:
        return replace(Binomial(self.classes).read_like(y, positive), outcome=self)

    def stratified(self, response: Response) -> Response:
        """Return the response with no weight on the sets that lack a case or a control."""
        sets, labels, kept = (
            response.stratum_codes,
            np.array(response.stratum_labels),
            informative_rows(response),
        )
        if not kept.any():
            raise DataError(
                f"No matched set has both a case and a control. Check that {spelt('strata')} gives the sets, "
                "and not the rows' identifiers."
            )
        if (n_weights := pd.Series(response.weights[kept]).groupby(sets[kept]).nunique()).max() > 1:
            raise DataError(
                f"The rows of the matched set {str(labels[n_weights.idxmax()])!r} have different weights. "
                "Give all the rows of a set the same one."
            )
        if len(lost := np.setdiff1d(sets[response.counted], sets[kept])):
            warnings.warn(
                f"Left out {count(len(lost), 'matched set')} of {len(labels):,} with no case or no control, "
                f"which say nothing of any variable: {list_names(labels[lost])}. Check their rows.",
                SparsembleWarning,
                stacklevel=5,
            )
        are_sites = len(labels) < _FEW_STRATA and len(response) >= _SITE_ROWS * len(labels)
        return replace(response, outcome=self, weights=response.weights * kept, is_matched=not are_sites)

    def check(self, response: Response) -> None:
        if response.strata is None:
            raise SettingError(f"Conditional logistic regression needs the sets. Give {spelt('strata')}.")

    def loss(self, response: Response) -> Loss:
        return ConditionalLogisticLoss(response)

    def can_learn(self, response: Response) -> bool:
        return bool(informative_rows(response).any())

    def stratify(self, response: Response) -> Floats | None:
        return None if response.is_matched else response.values

    def ask(self, estimator: Any, X: Any, **keywords: Any) -> Floats:
        return np.ravel(estimator.decision_function(X)).astype(np.float64)

    def held_out_columns(self, held_out: Predicted) -> dict[str, NDArray[Any]]:
        response = held_out.response
        return {
            "set": np.array(response.stratum_labels)[response.stratum_codes],
            "observed": self.classes[response.values.astype(np.int64)],
            **self.prediction_columns(held_out.scores),
        }

    def describe(self, response: Response) -> list[Measure]:
        return [
            Measure.fact("sets", "Matched sets", len(np.unique(response.stratum_codes)), "count"),
            *Binomial(self.classes).describe(response),
        ]

    def measures(self, held_out: Predicted) -> list[Measure]:
        sets = within_folds(held_out)
        # A case stands for an event, and a control for a row that is censored at the same time.
        as_times = replace(sets, values=np.zeros(len(sets)), events=sets.values)
        return [
            Measure(
                "concordance",
                "Concordance",
                "share",
                lambda: concordance(as_times, held_out.scores[0]),
                "Share of a set's pairs in which the case scores above the control; chance is 0.5",
                is_key=True,
                ideal=1,
                support=sets.values == 1,
            ),
            slope_measure(sets, held_out.scores),
        ]
