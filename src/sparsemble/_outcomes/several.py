"""Several numeric outcomes, of which a row may lack some. Each has a score; they share their variables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._losses import Loss
from sparsemble._losses.glm import SeveralSquaresLoss
from sparsemble._outcomes.base import Measure, Outcome, Predicted, Response
from sparsemble._outcomes.calibration import slope_measure
from sparsemble._outcomes.latent import Latent, is_light_tailed
from sparsemble._outcomes.numbers import Gaussian
from sparsemble._outcomes.vectors import as_numbers, columns_of, is_factor, may_be_censored
from sparsemble._settings import list_names, spelt
from sparsemble._typing import Floats, Ints
from sparsemble.exceptions import DataError, RowError, SettingError

MAX_OUTCOMES = 50
_LEAST_VALUES = 5


@dataclass(frozen=True, eq=False)
class SeveralNumbers(Outcome):
    """The values are rows x outcomes. In the error, each outcome counts in units of its own `scales`."""

    names: list[str]
    scales: Floats

    name, task, description, is_offered = "several_numbers", "regression", "several numeric outcomes", False
    error_name, baseline_name = "relative mean squared error", "the means"

    def __post_init__(self) -> None:
        if np.shape(self.scales) != (len(set(self.names)),) or len(self.names) < 2 or min(self.scales) <= 0:
            raise ValueError("two or more distinct outcomes should each have a scale above 0")

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> Response:
        if positive is not None:
            raise SettingError(f"{spelt('positive')} names a label, and these are numbers. Leave it out.")
        if len(columns := columns_of(y)) > MAX_OUTCOMES:
            raise DataError(f"y has {len(columns):,} outcomes, and {MAX_OUTCOMES} is the most. Give fewer.")
        if may_be_censored(y):
            raise DataError(
                f"The response has {len(columns)} columns, which look like an event and its time, or like "
                "classes. For a censored time, use BestSplitSurvivalCV or --event. Fit classes by themselves."
            )
        names, values = [name or f"y{k}" for k, (name, _) in enumerate(columns)], _read_values(columns)
        for name, column in zip(names, values.T, strict=True):
            if len(seen := column[~np.isnan(column)]) < _LEAST_VALUES or not np.ptp(seen):
                raise DataError(
                    f"The outcome {name!r} is constant, or has under {_LEAST_VALUES} values. Drop it."
                )
        return cls(names, np.nanstd(values, axis=0)).coded(values)

    def read_like(self, y: Any, positive: Any = None) -> Response:
        columns = columns_of(y)
        if set(self.names) <= dict(columns).keys():
            columns = [(name, dict(columns)[name]) for name in self.names]
        elif len(columns) != len(self.names) or not set(self.names).isdisjoint(dict(columns)):
            raise DataError(f"The model predicts {list_names(self.names)}. Give y a column for each.")
        return self.coded(_read_values(columns))

    @property
    def score_labels(self) -> list[str]:
        return self.names

    def loss(self, response: Response) -> Loss:
        return SeveralSquaresLoss(response, self.scales)

    def can_learn(self, response: Response) -> bool:
        return bool(pd.DataFrame(response.values[response.counted]).nunique().max() > 1)

    def standardised(self, response: Response, centre: bool) -> tuple[Response, Floats, Floats]:
        means = response.loss.null_scores() * centre
        squares = np.nan_to_num(response.values - means) ** 2
        scales = np.sqrt(
            response.weights @ squares / np.maximum(response.weights @ ~np.isnan(response.values), 1e-300)
        )
        scales = np.where(scales > 0, scales, self.scales)
        outcome = replace(self, scales=np.ones(len(scales)))
        return replace(response, outcome=outcome, values=(response.values - means) / scales), means, scales

    def _each(self, response: Response) -> list[tuple[Ints, Response]]:
        """Return the rows that have each outcome, and their response of it alone."""
        rows = [np.flatnonzero(~np.isnan(column)) for column in response.values.T]
        return [
            (own, replace(response.take(own), outcome=Gaussian(), values=response.values[own, k]))
            for k, own in enumerate(rows)
        ]

    def latent(self, response: Response) -> Latent:
        """Return the outcomes, or the normal scores of one with extreme values. A gap is at the mean."""
        scores = np.zeros(response.values.shape[::-1])
        for score, (rows, own) in zip(scores, self._each(response), strict=True):
            if len(rows) and np.ptp(own.values):
                values = own.values if is_light_tailed(own.values) else Latent.of_ranks(own.values).scores[0]
                score[rows] = (values - values.mean()) / values.std()
        return Latent("several normal outcomes", scores)

    def marginal_errors(self, response: Response) -> Floats:
        return response.loss.errors(
            np.nanmedian(response.values, axis=0)[:, np.newaxis] + np.zeros(len(response))
        )

    def predict(self, scores: Floats) -> Floats:
        return scores.mT

    def link(self, predictions: Floats) -> Floats:
        return predictions.mT

    def point_predictions(self, scores: Floats) -> NDArray[Any]:
        return self.predict(scores)

    def prediction_columns(self, scores: Floats) -> dict[str, NDArray[Any]]:
        return {f"prediction_{name}": score for name, score in zip(self.names, scores, strict=True)}

    def formulas(self, times: Floats) -> dict[str, str]:
        super().formulas(times)
        return {f"prediction_{name}": f"{{{k}}}" for k, name in enumerate(self.names)}

    def ask(self, estimator: Any, X: Any, **keywords: Any) -> Floats:
        return np.asarray(estimator.predict(X), dtype=np.float64)

    def held_out_columns(self, held_out: Predicted) -> dict[str, NDArray[Any]]:
        observed = zip(self.names, held_out.response.values.T, strict=True)
        return {f"observed_{name}": values for name, values in observed} | self.prediction_columns(
            held_out.scores
        )

    def parts(self, held_out: Predicted) -> dict[str, Predicted]:
        """Return the rows of each outcome that two or more have, as if it had been predicted alone."""
        return {
            name: replace(held_out.take(rows), response=own, scores=held_out.scores[k, rows][np.newaxis])
            for k, (name, (rows, own)) in enumerate(
                zip(self.names, self._each(held_out.response), strict=True)
            )
            if len(rows) > 1
        }

    def describe(self, response: Response) -> list[Measure]:
        return [
            Measure.fact(f"rows_{name}", f"Rows with {name}", len(rows), "count")
            for name, (rows, _) in zip(self.names, self._each(response), strict=True)
        ]

    def measures(self, held_out: Predicted) -> list[Measure]:
        each = {name: Gaussian().measures(part) for name, part in self.parts(held_out).items()}
        shares = [one for own in each.values() for one in own if one.name == "r2"]
        return [
            Measure(
                "r2",
                "R²",
                "below one",
                lambda: pd.Series([one.value for one in shares], dtype=float).mean(),
                "Mean over the outcomes",
                is_key=True,
                ideal=1,
            ),
            slope_measure(held_out.response, held_out.scores),
            *(one.of_part(name) for name, own in each.items() for one in own),
        ]


def _read_values(columns: list[tuple[str, Any]]) -> Floats:
    values = np.full((len(columns[0][1]), len(columns)), np.nan)
    for k, (name, column) in enumerate(columns):
        if is_factor(column):
            raise DataError(
                f"The outcome {name!r} is a factor, and several must all be numbers. Fit it alone."
            )
        is_seen = ~pd.isna(cells := np.asarray(column))
        values[is_seen, k] = as_numbers(cells[is_seen], f"outcome {name or k!r}")
    if (is_empty := np.isnan(values).all(axis=1)).any():
        raise RowError("Every outcome is missing (NaN)", int(is_empty.argmax()), "Drop the row.")
    return values
