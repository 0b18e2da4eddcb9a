"""What the families of labels share. A label's code is its position in `classes`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv

from sparsemble._families.base import Family, Predicted, Response
from sparsemble._families.exhibits import Chart, Series
from sparsemble._families.vectors import as_vector, columns_of
from sparsemble._settings import list_names
from sparsemble._text import count
from sparsemble._typing import Floats, Ints
from sparsemble.exceptions import DataError, SettingError

# Keeps the log loss of a certain and wrong prediction finite.
LEAST_PROBABILITY = 1e-15
# A label is in doubt if its probability is below this share of a blind guess's.
_DOUBTFUL_LABEL = 0.3
_RANDOM_LABELS = 0.1


@dataclass(frozen=True, eq=False)
class Classes(Family):
    """Labels, scored by their log loss."""

    classes: NDArray[Any]
    task = "classification"
    # Chosen variables separate the training rows of almost any table, so that those say little of the slope.
    slope_widths = (0.5, 0.5)

    def __post_init__(self) -> None:
        if np.ndim(self.classes) != 1 or len(set(self.classes)) < max(len(self.classes), 2):
            raise ValueError("'classes' should hold two or more distinct labels")

    @property
    def labels(self) -> NDArray[Any]:
        return self.classes

    def check(self, response: Response) -> None:
        if not self.can_learn(response):
            only = self.classes[int(response.values[response.counted[0]])]
            raise DataError(f"Only one class, {str(only)!r}, has any weight. Give weight to another.")

    def strata(self, values: Floats) -> Floats:
        return values

    def class_shares(self, response: Response) -> Floats:
        """Return each class's share. Half a row keeps the scores finite in a fold that lacks a class."""
        shares = np.bincount(self.as_target(response.values), response.shares, len(self.classes))
        shares = np.where(shares > 0, shares, 0.5 / max(response.size - 0.5, 0.5))
        return shares / shares.sum()

    def as_target(self, values: Floats) -> Ints:
        return values.astype(np.int64)

    def ask_probabilities(self, estimator: Any, X: Any) -> Floats:
        """Return another estimator's probabilities of every class, though it may not have seen them all."""
        known = estimator.predict_proba(X)
        probabilities = np.zeros((len(known), len(self.classes)))
        probabilities[:, np.asarray(estimator.classes_, dtype=np.int64)] = known
        return probabilities

    def errors(self, response: Response, scores: Floats) -> Floats:
        return self.row_terms(response.values, scores).value

    def lack(self, response: Response) -> str:
        codes = np.unique(self.as_target(response.values))
        return f"all {str(self.classes[codes[0]])!r}" if len(codes) == 1 else ""

    def marginal_errors(self, response: Response) -> Floats:
        return np.zeros(len(response))

    def outlier_limit(self, errors: Floats) -> float:
        return -float(np.log(_DOUBTFUL_LABEL / len(self.classes)))

    def robust_errors(self, errors: Floats, limit: float) -> Floats:
        # The log loss, were some labels drawn at random.
        return -np.log((1 - _RANDOM_LABELS) * np.exp(-errors) + _RANDOM_LABELS / len(self.classes))

    def log_likelihood(self, mean_errors: Floats) -> Floats:
        return -mean_errors

    def most_probable(self, scores: Floats) -> dict[str, NDArray[Any]]:
        """Return the columns that give each row's most probable label."""
        probabilities = self.probabilities(scores)
        return {
            "prediction": self.classes[probabilities.argmax(axis=-1)],
            "probability": probabilities.max(axis=-1),
        }

    def measures(self, held_out: Predicted) -> dict[str, float]:
        response = held_out.response
        is_right = self.probabilities(held_out.scores).argmax(axis=-1) == response.values
        return {"accuracy": float(np.average(is_right, weights=response.weights))}

    def highlights(self, held_out: Predicted) -> list[tuple[str, str]]:
        commonest, accuracy = self.class_shares(held_out.response).max(), self.measures(held_out)["accuracy"]
        return [(f"of labels right; the commonest label is {commonest:.0%}", f"{accuracy:.0%}")]

    def class_sizes(self, response: Response) -> list[str]:
        """Return each label with its number of rows."""
        sizes = np.bincount(self.as_target(response.values[response.counted]), minlength=len(self.classes))
        return [f"{str(c)!r} ({count(size, 'row')})" for c, size in zip(self.classes, sizes, strict=True)]

    def show_observed(self, values: Floats) -> list[str]:
        return [str(label) for label in self.classes[self.as_target(values)]]


def distinct_values(y: Any) -> pd.Series:
    """Return the different values of a vector, and none of anything wider."""
    is_vector = len(columns_of(y)) <= 1
    return pd.Series(np.asarray(y).ravel() if is_vector else []).dropna().drop_duplicates()


def read_labels(y: Any) -> tuple[NDArray[Any], Floats]:
    """Return the sorted labels, and the code of each row."""
    try:
        classes, codes = np.unique(as_vector(y), return_inverse=True)
    except TypeError:
        raise DataError("The labels mix numbers and text. Write them all in one way.") from None
    if len(classes) == 1:
        raise DataError(f"The response has only one class, {str(classes[0])!r}. Add rows of another.")
    return classes, codes.astype(np.float64)


def find_label(positive: Any, labels: NDArray[Any]) -> int:
    """Return the position of a label, which may be typed as text: 1 for 1.0, or true for True."""
    typed = str(positive).strip()
    for matches in (
        lambda label: label == positive or str(label) == typed,
        lambda label: str(label).casefold().removesuffix(".0") == typed.casefold().removesuffix(".0"),
    ):
        if len(found := [k for k, label in enumerate(labels.tolist()) if matches(label)]) == 1:
            return found[0]
    raise SettingError(f"positive is {positive!r}; give one of the labels, {list_names(labels)}.")


def calibration_chart(probabilities: Floats, happened: Floats, weights: Floats, event: str) -> Chart:
    """Return the observed share of an event in 2 to 10 equal bins of its probability."""
    n_bins = int(np.clip(len(probabilities) // 12, 2, 10))
    edges = np.quantile(probabilities, np.arange(1, n_bins) / n_bins)
    bins = np.unique(np.searchsorted(edges, probabilities), return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    observed = np.bincount(bins, weights * happened) / totals
    # Jeffreys intervals, on as many rows as the unequal weights are worth.
    sizes = totals**2 / np.bincount(bins, weights**2)
    low, high = betaincinv(observed * sizes + 0.5, (1 - observed) * sizes + 0.5, [[0.025], [0.975]])
    ends = np.array([np.where(observed == 0, 0, low), np.where(observed == 1, 1, high)])
    return Chart(
        title="Calibration",
        caption=f"How often {event} among rows with similar held-out probabilities, with 95% intervals. "
        "Probabilities that mean what they say lie on the line.",
        x_label="Predicted probability",
        y_label="Observed share",
        series=[Series("marked", np.bincount(bins, weights * probabilities) / totals, observed, ends=ends)],
        shares="xy",
    )
