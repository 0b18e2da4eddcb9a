"""Two or more classes. A label's code is its position in `classes`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit, softmax
from sklearn.metrics import auc, brier_score_loss, roc_curve

from sparsemble._losses import Loss
from sparsemble._losses.glm import LogisticLoss, SoftmaxLoss
from sparsemble._outcomes.advice import Advice, follow_up_time
from sparsemble._outcomes.base import OUTCOMES, Cutoffs, Measure, Outcome, Predicted, Response
from sparsemble._outcomes.calibration import best_intercepts, slope_measure
from sparsemble._outcomes.latent import Latent
from sparsemble._outcomes.vectors import as_vector, distinct_values, find_label, is_factor, match_label
from sparsemble._settings import list_names, spelt
from sparsemble._typing import Bools, Floats, Ints
from sparsemble.exceptions import DataError, SettingError

MAX_CLASSES = 100
# Up to this many labels are taken as classes, however few rows hold each.
_FEW_CLASSES = 10
# Keeps the log loss of a certain and wrong prediction finite.
_LEAST_PROBABILITY = 1e-15
# A label is in doubt if its probability is below this share of a blind guess's.
_DOUBTFUL_LABEL = 0.3
_RANDOM_LABELS = 0.1


@dataclass(frozen=True, eq=False)
class Classes(Outcome):
    """Labels, scored by their log loss."""

    classes: NDArray[Any]
    task, error_name = "classification", "log loss"
    # Chosen variables separate the training rows of almost any table, so that those say little of the slope.
    slope_widths = (0.5, 0.5)

    def __post_init__(self) -> None:
        if np.ndim(self.classes) != 1 or len(set(self.classes)) < max(len(self.classes), 2):
            raise ValueError("'classes' should hold two or more distinct labels")

    @property
    def labels(self) -> NDArray[Any] | None:
        return self.classes

    def read_like(self, y: Any, positive: Any = None) -> Response:
        if positive is not None:
            raise SettingError(
                f"{spelt('positive')} names the event of a censored time, and this is {self.description}. "
                "Leave it out."
            )
        positions, labels = pd.factorize(as_vector(y))
        codes = [match_label(label, self.classes) for label in labels.tolist()]
        if unseen := [label for label, code in zip(labels, codes, strict=True) if code is None]:
            raise DataError(
                f"The outcome has labels that the model never saw: {list_names(unseen)}. It knows "
                f"{list_names(self.classes)}. Recode those rows, or leave them out."
            )
        return self.coded(np.array(codes, dtype=np.float64)[positions])

    def check(self, response: Response) -> None:
        if not self.can_learn(response):
            only = self.classes[int(response.values[response.counted[0]])]
            raise DataError(f"Only one class, {str(only)!r}, has any weight. Give weight to another.")

    def lack(self, response: Response) -> str:
        codes = np.unique(self.as_target(response))
        return f"all {str(self.classes[codes[0]])!r}" if len(codes) == 1 else ""

    def stratify(self, response: Response) -> Floats | None:
        return response.values

    def marginal_errors(self, response: Response) -> Floats:
        return np.zeros(len(response))

    def outlier_limit(self, errors: Floats) -> float:
        return -float(np.log(_DOUBTFUL_LABEL / len(self.classes)))

    def robust_errors(self, errors: Floats, limit: float) -> Floats:
        # The log loss, were some labels drawn at random.
        return -np.log((1 - _RANDOM_LABELS) * np.exp(-errors) + _RANDOM_LABELS / len(self.classes))

    def probabilities(self, scores: Floats) -> Floats:
        return self.predict(scores)

    def prediction_columns(self, scores: Floats) -> dict[str, NDArray[Any]]:
        probabilities = self.probabilities(scores)
        each = list(zip(self.classes, probabilities.T, strict=True))
        return {
            "prediction": self.classes[probabilities.argmax(axis=-1)],
            "probability": probabilities.max(axis=-1),
            **{f"probability_{label}": column for label, column in each[len(each) == 2 :]},
        }

    def formulas(self, times: Floats) -> dict[str, str]:
        super().formulas(times)
        return {f"probability_{label}": self._probability_formula(k) for k, label in enumerate(self.classes)}

    def _probability_formula(self, code: int) -> str:
        return "1 / (" + " + ".join(f"exp({{{k}}} - {{{code}}})" for k in range(len(self.classes))) + ")"

    def as_target(self, response: Response) -> Ints:
        return response.values.astype(np.int64)

    def ask(self, estimator: Any, X: Any, **keywords: Any) -> Floats:
        # It may not have seen every class.
        known = estimator.predict_proba(X)
        probabilities = np.zeros((len(known), len(self.classes)))
        probabilities[:, np.asarray(estimator.classes_, dtype=np.int64)] = known
        return probabilities

    def cutoffs(self, response: Response, asked: Cutoffs) -> Cutoffs:
        prevalence = None if len(self.classes) == 2 else asked.prevalence
        super().cutoffs(response, replace(asked, threshold=None, prevalence=prevalence))
        return replace(asked, threshold=asked.threshold or 0.5)

    def sizes(self, response: Response) -> Ints:
        """Return the number of rows with weight that each class has."""
        return np.bincount(self.as_target(response)[response.counted], minlength=len(self.classes))

    def describe(self, response: Response) -> list[Measure]:
        return [
            Measure.fact(f"count_{label}", f"Rows of {label}", size, "count", is_key=len(self.classes) == 2)
            for label, size in zip(self.classes, self.sizes(response), strict=True)
        ]

    def measures(self, held_out: Predicted) -> list[Measure]:
        """Return the share of labels right, and the share that needs no model."""
        response = held_out.response
        is_right = self.probabilities(held_out.scores).argmax(axis=-1) == response.values
        accuracy = np.average(is_right, weights=response.weights)
        commonest = np.bincount(self.as_target(response), response.shares).max()
        guides = "Share of rows whose most probable label is right", "Its share: the accuracy of no model"
        return [
            Measure("accuracy", "Accuracy", "share", lambda: accuracy, guides[0], is_key=True, ideal=1),
            Measure("commonest_share", "Commonest label", "fact", lambda: commonest, guides[1], is_key=True),
        ]


class Binomial(Classes):
    """Two classes: logistic models of the second."""

    name, description, ratio_name = "binomial", "a response of two classes", "odds ratio"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.classes) != 2:
            raise ValueError("'classes' should hold two labels")

    @classmethod
    def claim(cls, y: Any) -> int:
        return 4 if len(distinct_values(y)) == 2 else 0

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> Response:
        classes, codes = read_labels(y)
        if len(classes) > 2:
            raise DataError(
                f"Only binary classification is supported here, and the response has {len(classes)} classes: "
                f"{list_names(classes)}. Use the multinomial models of BestSplitClassifierCV or "
                "SplitLogisticRegressionCV or, if it is continuous, a regressor."
            )
        if positive is not None and find_label(positive, classes) == 0:
            return cls(classes[::-1].copy()).coded(1 - codes)
        return cls(classes).coded(codes)

    def stratified(self, response: Response) -> Response:
        # By name, since that outcome reads its labels as this one does, and so imports it.
        return OUTCOMES["conditional_logistic"](**vars(self)).stratified(response)

    def advice(self, response: Response, target: str, predictors: Sequence[str]) -> list[Advice]:
        return follow_up_time(target, predictors)

    def loss(self, response: Response) -> Loss:
        return LogisticLoss(response)

    def most_folds(self, response: Response) -> int:
        rarest = int(self.sizes(response).min())
        return rarest if rarest >= 2 else len(response)

    def predict(self, scores: Floats) -> Floats:
        return expit(scores[..., 0, :])

    def probabilities(self, scores: Floats) -> Floats:
        return np.stack([self.predict(-scores), self.predict(scores)], axis=-1)

    def _probability_formula(self, code: int) -> str:
        return f"1 / (1 + exp({'-' * code}{{0}}))"

    def link(self, predictions: Floats) -> Floats:
        return logit(np.clip(predictions, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))[..., np.newaxis, :]

    def ask(self, estimator: Any, X: Any, **keywords: Any) -> Floats:
        return super().ask(estimator, X)[:, 1]

    def measures(self, held_out: Predicted) -> list[Measure]:
        return [*event_measures(held_out, str(self.classes[1])), *super().measures(held_out)]


class LinearProbability(Binomial):
    """The score, cut to [0, 1], is the probability. It predicts from a model file, and is never fitted."""

    name, is_offered, ratio_name = "linear_probability", False, ""

    def read_like(self, y: Any, positive: Any = None) -> Response:
        return Binomial(self.classes).read_like(y, positive)

    def predict(self, scores: Floats) -> Floats:
        return np.clip(scores[..., 0, :], 0.0, 1.0)

    def probabilities(self, scores: Floats) -> Floats:
        return np.stack([1 - self.predict(scores), self.predict(scores)], axis=-1)

    def formulas(self, times: Floats) -> dict[str, str]:
        raise SettingError(
            "This model's probabilities are a line that is cut off. Select again, and export that."
        )


class Multinomial(Classes):
    """Three or more classes, with a score for each."""

    name, description = "multinomial", "a response of several classes"

    @classmethod
    def claim(cls, y: Any) -> int:
        # Classes coded 1, 2, 3 look like any other numbers, and must be declared.
        values = distinct_values(y)
        is_text = len(values) and values.dtype.kind == "O" and pd.to_numeric(values, "coerce").isna().all()
        return 3 if is_text or is_factor(y) else 1

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> Response:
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
                f"{spelt('positive')} chooses one of two classes, and there are {len(classes)}, each with "
                "its own probability. Leave it out."
            )
        return cls(classes).coded(codes)

    @property
    def score_labels(self) -> list[str]:
        return [str(label) for label in self.classes]

    def loss(self, response: Response) -> Loss:
        return SoftmaxLoss(response, len(self.classes))

    def latent(self, response: Response) -> Latent:
        return Latent.of_classes(self.as_target(response), len(self.classes))

    def linear_responses(self, response: Response) -> Floats:
        return (pd.unique(response.values)[:, np.newaxis] == response.values).astype(np.float64)

    def predict(self, scores: Floats) -> Floats:
        return softmax(scores.mT, axis=-1)

    def link(self, predictions: Floats) -> Floats:
        logs = np.log(np.maximum(predictions, _LEAST_PROBABILITY)).mT
        return logs - logs.mean(axis=-2, keepdims=True)

    def events(self, held_out: Predicted) -> dict[str, Predicted]:
        """Return, for each class, the rows as two classes: that one and all the others."""
        response, each = held_out.response, zip(self.score_labels, held_out.predictions.T, strict=True)
        return {
            label: as_event(held_out, response.values == code, probabilities, response.weights)
            for code, (label, probabilities) in enumerate(each)
        }

    def measures(self, held_out: Predicted) -> list[Measure]:
        each = {label: event_measures(event) for label, event in self.events(held_out).items()}
        areas, briers = (
            [one for own in each.values() for one in own if one.name == name] for name in ("auc", "brier")
        )
        return [
            replace(
                areas[0],
                compute=lambda: pd.Series([area.value for area in areas]).mean(),
                guide="Mean over the classes present; chance is 0.5",
                support=None,
            ),
            replace(
                briers[0], compute=lambda: sum(one.value for one in briers), guide="Sum over the classes"
            ),
            slope_measure(held_out.response, held_out.scores),
            *super().measures(held_out),
            *(
                one.of_part(label)
                for label, own in each.items()
                for one in own
                # Each of these is a regression, which every batch of the jackknife repeats.
                if len(each) <= _FEW_CLASSES or one.scale != "real"
            ),
        ]


def read_labels(y: Any) -> tuple[NDArray[Any], Floats]:
    """Return the sorted labels, and the code of each row."""
    try:
        classes, codes = np.unique(as_vector(y), return_inverse=True)
    except TypeError:
        raise DataError("The labels mix numbers and text. Write them all in one way.") from None
    if len(classes) == 1:
        raise DataError(f"The response has only one class, {str(classes[0])!r}. Add rows of another.")
    return classes, codes.astype(np.float64)


def as_event(held_out: Predicted, happened: Bools, probabilities: Floats, weights: Floats) -> Predicted:
    """Return rows of any outcome as two classes, so that the probabilities of one event can be judged."""
    outcome = Binomial(np.array([False, True]))
    response = Response(outcome=outcome, values=happened.astype(np.float64), weights=weights)
    return replace(held_out, response=response, scores=outcome.link(probabilities))


def event_measures(held_out: Predicted, cases: str = "cases") -> list[Measure]:
    """Return the AUC, the Brier score, calibration and, at any threshold, sensitivity and specificity."""
    response, happened = held_out.response, held_out.response.values == 1
    has_both = 0 < happened.sum() < len(happened)
    pair, weights = (response.values, held_out.predictions), response.weights
    brier = partial(brier_score_loss, *pair, sample_weight=weights, pos_label=1)
    measures = [
        Measure(
            "auc",
            "AUC",
            "share",
            lambda: auc(*roc_curve(*pair, sample_weight=weights)[:2]) if has_both else np.nan,
            "Area under the ROC curve; chance is 0.5",
            is_key=True,
            support=min(happened, ~happened, key=np.count_nonzero),
            ideal=1,
        ),
        Measure(
            "brier",
            "Brier score",
            "positive",
            brier,
            "Mean squared error of the probabilities",
            True,
            ideal=0,
        ),
        slope_measure(response, held_out.scores),
        Measure(
            "calibration_intercept",
            "Calibration intercept",
            "real",
            lambda: best_intercepts(response, held_out.scores)[0] if has_both else np.nan,
            "0 is ideal; above 0, probabilities are too low",
        ),
    ]
    if (threshold := held_out.cutoffs.threshold) is None:
        return measures
    is_called, prevalence = held_out.predictions > threshold, held_out.cutoffs.prevalence
    at = "among these rows" if prevalence is None else f"at a prevalence of {prevalence:g}"
    if prevalence is not None and has_both:
        share = happened @ response.shares
        weights = weights * np.where(happened, prevalence / share, (1 - prevalence) / (1 - share))
    compute = partial(_share, is_called == happened, weights=weights)
    return measures + [
        Measure(
            name, title, "share", partial(compute, rows), guide, support=rows, ideal=1, is_at_threshold=True
        )
        for name, title, rows, guide in [
            ("sensitivity", "Sensitivity", happened, f"Share of {cases} given more than {threshold:g}"),
            ("specificity", "Specificity", ~happened, f"Share of the others given {threshold:g} or less"),
            ("ppv", "Positive predictive value", is_called, f"Share of {cases} above {threshold:g}, {at}"),
            ("npv", "Negative predictive value", ~is_called, f"Share of the others among the rest, {at}"),
        ]
    ]


def _share(marked: Bools, among: Bools, weights: Floats) -> float:
    return float(np.average(marked[among], weights=weights[among])) if among.any() else np.nan
