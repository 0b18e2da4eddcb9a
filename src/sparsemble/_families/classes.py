"""What the families of labels share. A label's code is its position in `classes`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._families.base import Family, Predicted, Response
from sparsemble._families.measure import Cuts, Measure, fact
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

    def read_like(self, y: Any) -> tuple[Family, Floats]:
        positions, labels = pd.factorize(as_vector(y))
        codes = [match_label(label, self.classes) for label in labels.tolist()]
        if unseen := [label for label, code in zip(labels, codes, strict=True) if code is None]:
            raise DataError(
                f"The outcome has labels that the model never saw: {list_names(unseen)}. It knows "
                f"{list_names(self.classes)}. Recode those rows, or leave them out."
            )
        return self, np.array(codes, dtype=np.float64)[positions]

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

    def cuts(self, response: Response, asked: Cuts) -> Cuts:
        super().cuts(response, replace(asked, threshold=None))
        return Cuts(threshold=asked.threshold or 0.5)

    def describe(self, response: Response) -> list[Measure]:
        sizes = np.bincount(self.as_target(response.values), minlength=len(self.classes))
        return [
            fact(f"count_{label}", f"Rows of {label}", size, "count", is_key=len(sizes) == 2)
            for label, size in zip(self.classes, sizes, strict=True)
        ]

    def accuracies(self, held_out: Predicted) -> list[Measure]:
        """Return the share of labels right, and the share that needs no model."""
        response = held_out.response
        is_right = self.probabilities(held_out.scores).argmax(axis=-1) == response.values
        accuracy = np.average(is_right, weights=response.weights)
        commonest = np.bincount(self.as_target(response.values), response.shares).max()
        guide = "Share of rows whose most probable label is right"
        return [
            Measure("accuracy", "Accuracy", "share", lambda: accuracy, guide, is_key=True),
            Measure(
                "commonest_share",
                "Commonest label",
                "fact",
                lambda: commonest,
                "Its share: the accuracy of no model",
                True,
            ),
        ]

    def highlights(self, values: Mapping[str, float]) -> list[tuple[str, str]]:
        area, accuracy, commonest = (values[name] for name in ("auc", "accuracy", "commonest_share"))
        right = (f"of labels right; the commonest label is {commonest:.0%}", f"{accuracy:.0%}")
        return (
            [right]
            if np.isnan(area)
            else [right, ("AUC; chance is 0.5", f"{area:.{3 if area > 0.99 else 2}f}")]
        )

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


def match_label(given: Any, labels: NDArray[Any]) -> int | None:
    """Return the position of a label, which may be typed as text: 1 for 1.0, and true or 1 for True."""
    typed = str(given).strip()
    for matches in (
        lambda label: label == given or str(label) == typed,
        lambda label: str(label).casefold().removesuffix(".0") == typed.casefold().removesuffix(".0"),
        lambda label: isinstance(label, bool) and str(int(label)) == typed,
    ):
        if len(found := [k for k, label in enumerate(labels.tolist()) if matches(label)]) == 1:
            return found[0]
    return None


def find_label(positive: Any, labels: NDArray[Any]) -> int:
    """Return the position of the label that the models are to describe."""
    if (position := match_label(positive, labels)) is None:
        raise SettingError(f"positive is {positive!r}; give one of the labels, {list_names(labels)}.")
    return position
