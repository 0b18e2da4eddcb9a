"""What a family must say about its kind of response, and the response that carries its family along."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from sparsemble._families.doubts import Doubt
from sparsemble._families.exhibits import Chart, Exhibit, Series
from sparsemble._families.latent import Latent
from sparsemble._families.measure import Cuts, Measure
from sparsemble._families.number_measures import describe_numbers, number_measures
from sparsemble._families.objective import Objective, RowObjective, Terms
from sparsemble._families.vectors import as_numbers, as_vector, is_factor
from sparsemble._text import figure
from sparsemble._typing import Floats, Ints
from sparsemble.exceptions import DataError, SettingError

# Which of a method's estimators takes the family.
Task = Literal["regression", "classification", "survival"]
ALL_TASKS: tuple[Task, ...] = get_args(Task)

FAMILIES: dict[str, type["Family"]] = {}


@dataclass(frozen=True, kw_only=True)
class Words:
    """A family's terms, to be set in sentences."""

    response: str
    model: str
    error: str
    baseline: str = "the mean"
    # The scale on which models are averaged, if not the response's own.
    scale: str = ""
    # What the exponential of a coefficient is, if it is worth showing.
    ratio: str = ""
    # The mean error depends on how many rows are scored together.
    errors_grow: bool = False
    # A sentence that the methods paragraph needs.
    detail: str = ""
    # One that it needs on the measures.
    judging: str = ""


@dataclass(frozen=True, eq=False)
class Response:
    """The outcome of each row as its family codes it, with its weight and the offset of its score.

    A weight is the number of rows that a row stands for. `roles` names the columns that were the "target",
    the "event" and the "exposure", as far as there were such.
    """

    family: "Family"
    values: Floats
    weights: Floats
    offset: Floats | None = None
    roles: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def size(self) -> int:
        """The number of rows that these stand for."""
        return max(round(float(self.weights.sum())), 1)

    @cached_property
    def shares(self) -> Floats:
        """The weights, summing to 1."""
        return self.weights / self.weights.sum()

    @property
    def counted(self) -> Ints:
        """The rows whose weight is not 0."""
        return np.flatnonzero(self.weights)

    @property
    def is_weighted(self) -> bool:
        """Whether any weight is not 1."""
        return bool((self.weights != 1).any())

    @property
    def strata(self) -> Floats | None:
        """The kind of each row, if folds should share the kinds out evenly."""
        return self.family.strata(self.values)

    @cached_property
    def objective(self) -> Objective:
        """What a solver minimises."""
        return self.family.objective(self)

    def take(self, rows: Ints | slice) -> Self:
        """Return the response of some rows, or of the rows in another order."""
        offset = None if self.offset is None else self.offset[rows]
        return replace(self, values=self.values[rows], weights=self.weights[rows], offset=offset)

    def with_offset(self, scores: Floats) -> Floats:
        """Return models' scores for these rows with the rows' offsets added."""
        return scores if self.offset is None else scores + self.offset


@dataclass(frozen=True, eq=False)
class Predicted:
    """Rows, the K x rows scores that were given to them, and the fold whose model gave each.

    `families` holds the fitted family of each fold's model.
    """

    response: Response
    scores: Floats
    folds: Ints
    families: Sequence["Family"] = ()
    cuts: Cuts = field(default_factory=Cuts)

    def take(self, rows: Ints) -> Self:
        """Return some of the rows."""
        return replace(
            self, response=self.response.take(rows), scores=self.scores[:, rows], folds=self.folds[rows]
        )

    @property
    def predictions(self) -> Floats:
        """The scores as predictions."""
        return self.response.family.predict(self.response.with_offset(self.scores))


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """A kind of response. A subclass with a `name` is known everywhere, and its fields are saved.

    Scores have the axes ... x K x rows. Predictions have the axes ... x rows, and then K if K exceeds 1.
    The defaults suit a number with one score.
    """

    name: ClassVar[str]
    words: ClassVar[Words]
    task: ClassVar[Task] = "regression"
    # Whether new models can be fitted, and not only old ones loaded.
    is_offered: ClassVar[bool] = True
    # The logarithm of an exposure may be added to the score.
    takes_exposure: ClassVar[bool] = False
    # How far below and above 1 the slope of a shrunk ensemble is likely to be on new rows.
    slope_widths: ClassVar[tuple[float, float]] = (0.15, 0.15)
    # Residuals are alike enough, from row to row, to make prediction intervals of one width.
    has_intervals: ClassVar[bool] = False
    # The values may be a line plus normal noise, which selection then prefers to a latent model.
    may_be_normal: ClassVar[bool] = False
    # Whether `fitted` learns anything.
    learns_from_scores: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls

    # Reading

    @classmethod
    def claim(cls, y: Any) -> int:
        """Return how strongly y suggests this family, when none is named. The strongest claim wins."""
        return 0

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> tuple["Family", Floats]:
        """Return the family of y, and y as numbers. `positive` is the label that the models describe."""
        if positive is not None:
            raise SettingError(f"positive names a label, and this is {cls.words.response}. Leave it out.")
        values = as_numbers(as_vector(y))
        if is_factor(y):
            raise DataError(
                "The response is a factor, so its values are classes. Use a classifier or, if they are "
                "amounts, give them as numbers."
            )
        return cls(), values

    def read_like(self, y: Any) -> tuple["Family", Floats]:
        """Return the family that judges a fitted model on new rows, and their y, coded as in training."""
        return self, self.read(y)[1]

    def read_recoded(self, y: Any, positive: Any) -> tuple["Family", Floats]:
        """Do `read_like` for rows in which `positive` marks an event, whatever did so in training."""
        raise SettingError(
            f"positive names the event of a censored time, and this is {self.words.response}. Leave it out."
        )

    def in_training_unit(self, response: Response, time_scale: float | None) -> Response:
        """Return new rows with their times scaled or, with no scale, refuse times in another unit."""
        if time_scale is not None:
            raise SettingError(f"A time scale does not apply to {self.words.response}. Leave it out.")
        return response

    def check(self, response: Response) -> None:  # noqa: B027
        """Raise an error if the rows that count are not fit to learn from."""

    def can_learn(self, response: Response) -> bool:
        """Return whether a model of these rows could differ from the null model."""
        return bool(np.ptp(response.values[response.counted]) > 0)

    def strata(self, values: Floats) -> Floats | None:
        """Return the kind of each row, if folds should share the kinds out evenly."""
        return None

    def most_folds(self, response: Response) -> int:
        """Return the most folds that the rows should be dealt into."""
        return len(response)

    @property
    def labels(self) -> NDArray[Any] | None:
        """The label that each code stands for, if the response has labels."""
        return None

    @property
    def score_labels(self) -> list[str]:
        """What tells a model's K scores apart."""
        return [""]

    # Fitting

    def row_terms(self, values: Floats, scores: Floats) -> Terms:
        """Return each row's loss, gradient and curvature. A family has these, or its own `objective`."""
        raise NotImplementedError

    def objective(self, response: Response) -> Objective:
        """Return what a solver minimises."""
        terms = partial(self.row_terms, response.values)
        return RowObjective(row_terms=terms, shares=response.shares, offset=response.offset)

    def standardised(self, response: Response, centre: bool) -> tuple[Response, float, float]:
        """Return a response that suits the solvers, and the shift and scale that take its scores back."""
        return response, 0.0, 1.0

    @abstractmethod
    def null_scores(self, response: Response) -> Floats:
        """Return the K finite scores of a model that knows nothing of a row."""

    def fitted(self, response: Response, scores: Floats) -> Self:
        """Return the family with whatever it learns from the training rows' scores."""
        return self

    # Selecting

    def latent(self, values: Floats) -> Latent:
        """Return what the values say of normal ones behind them, which rise with the score."""
        return Latent.of_ranks(values)

    def linear_responses(self, values: Floats) -> Floats:
        """Return one or more responses x rows that stand for the values in least squares."""
        return values[np.newaxis] if self.may_be_normal else self.latent(values).scores

    # Predicting

    def predict(self, scores: Floats) -> Floats:
        """Return what the scores predict."""
        return scores[..., 0, :]

    def link(self, predictions: Floats) -> Floats:
        """Return finite scores that give these predictions."""
        return predictions[..., np.newaxis, :]

    def probabilities(self, scores: Floats) -> Floats:
        """Return the ... x rows x labels probabilities. A family with `labels` has these."""
        raise NotImplementedError

    def prediction_columns(self, scores: Floats) -> dict[str, NDArray[Any]]:
        """Return the columns of a table of predictions."""
        return {"prediction": self.predict(scores)}

    def held_out_columns(self, held_out: Predicted) -> dict[str, NDArray[Any]]:
        """Return those columns after the outcome's own, where that is known."""
        response = held_out.response
        observed = response.values if self.labels is None else self.labels[self.as_target(response.values)]
        return {"observed": observed} | self.prediction_columns(response.with_offset(held_out.scores))

    def risks(self, scores: Floats, times: Floats) -> Floats:
        """Return the rows x times probabilities of an event by then."""
        raise SettingError(f"A horizon needs a censored time, and this is {self.words.response}. Drop it.")

    def as_target(self, values: Floats) -> NDArray[Any]:
        """Return y as another library's estimator takes it."""
        return values

    def ask(self, estimator: Any, X: Any, **keywords: Any) -> Floats:
        """Return the predictions of another library's estimator, which was fitted to `as_target`."""
        return np.ravel(estimator.predict(X, **keywords)).astype(np.float64)

    def check_estimator(self, estimator: Any, X: Any, response: Response) -> None:  # noqa: B027
        """Raise an error if `ask` would misread an estimator that was fitted to these rows."""

    # Judging

    @abstractmethod
    def errors(self, response: Response, scores: Floats) -> Floats:
        """Return each row's deviance, at least 0. The rows are one fold's, and the scores hold the offset."""

    def log_likelihood(self, mean_errors: Floats) -> Floats:
        """Return a row's log likelihood, up to a constant. By default the dispersion is not known."""
        return -np.log(mean_errors + 1e-300) / 2

    def residuals(self, values: Floats, predictions: Floats) -> Floats:
        """Return observed minus predicted. A family that `has_intervals` gives them on the score's scale."""
        return values - predictions

    def cuts(self, response: Response, asked: Cuts) -> Cuts:
        """Return the threshold and the horizon to judge at, or raise an error for one that does not apply."""
        for name, value in vars(asked).items():
            if value is not None:
                raise SettingError(f"A {name} does not apply to {self.words.response}. Leave it out.")
        return asked

    def describe(self, response: Response) -> list[Measure]:
        """Return the facts that a reader needs about the outcome of some rows, all of which have weight."""
        return describe_numbers(response)

    def measures(self, held_out: Predicted) -> list[Measure]:
        """Return figures other than the error."""
        return number_measures(held_out)

    def highlights(self, values: Mapping[str, float]) -> list[tuple[str, str]]:
        """Return, from the measures' values, those for a summary: a phrase, and the figure before it."""
        return [] if np.isnan(r2 := values.get("r2", np.nan)) else [("R²", f"{r2:.2f}")]

    def exhibits(self, held_out: Predicted, target: str) -> list[Exhibit]:
        """Return plots and tables of the held-out predictions."""
        return [
            Chart(
                title="Held-out predictions",
                caption="Each row is predicted by a model that never saw it. Perfect predictions lie on "
                "the line.",
                x_label="Predicted when held out",
                y_label="Observed",
                series=[Series("dots", held_out.predictions, held_out.response.values)],
            )
        ]

    # Dirty data

    def doubts(self, response: Response, target: str, predictors: Sequence[str]) -> list[Doubt]:
        """Return the reasons to think that the response is of another kind."""
        return []

    def lack(self, response: Response) -> str:
        """Return what these rows lack, if a score of their own would have no finite best value."""
        return ""

    def marginal_errors(self, response: Response) -> Floats:
        """Return how far each row's outcome is from a typical one, as an error."""
        half = np.argsort(response.values, kind="stable")[
            len(response) // 4 : len(response) - len(response) // 4
        ]
        scores = self.null_scores(response.take(half))[:, np.newaxis] + np.zeros(len(response))
        return self.errors(response, response.with_offset(scores))

    def outlier_limit(self, errors: Floats) -> float:
        """Return the error beyond which a row is an outlier: four robust standard deviations, squared."""
        # A squared standard normal has a median of 0.455, and below 9 a mean of 0.973.
        variance = np.median(errors) / 0.455
        for _ in range(3):
            variance = errors[errors <= 9 * variance].mean() / 0.973
        return float(16 * variance)

    def robust_errors(self, errors: Floats, limit: float) -> Floats:
        """Return errors that no outlier can dominate, yet that reward a fit which brings one nearer."""
        return np.log1p(2.5 * errors / limit)

    # Words

    def account(self, response: Response, target: str) -> str:
        """Return what a user should be told of how the response was read, if anything."""
        return ""

    def subject(self, target: str) -> str:
        """Return what the models predict."""
        return target

    def score_names(self, target: str) -> list[str]:
        """Return the left side of each of a model's K equations."""
        return [target]

    def effect_unit(self, target: str) -> str:
        """Return what a standardised effect changes."""
        return self.score_names(target)[0]

    def show_observed(self, values: Floats) -> list[str]:
        """Return each row's outcome as text."""
        return [figure(value, 4) for value in values]

    def show_margin(self, half_width: float) -> str:
        """Return how far an interval of scores reaches from a prediction."""
        return f"± {figure(half_width)}"

    def show_predicted(self, scores: Floats, target: str) -> tuple[str, list[str]]:
        """Return a heading, and each row's prediction as text."""
        return "", [figure(value, 4) for value in self.predict(scores)]
