"""What an outcome must say about its kind of response, and the records that pass to and from it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, SupportsFloat, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._losses import Loss, Rows
from sparsemble._outcomes.advice import Advice
from sparsemble._outcomes.latent import Latent
from sparsemble._settings import check_number, spelt
from sparsemble._typing import Bools, Floats, Ints
from sparsemble.exceptions import SettingError

# Which of a method's estimators takes the outcome.
Task = Literal["regression", "classification", "survival"]
ALL_TASKS: tuple[Task, ...] = get_args(Task)
# What values a measure can take, which sets the shape of its interval. A count or a fact has none.
Scale = Literal["count", "fact", "real", "positive", "below one", "share"]
# One number for all of a model's scores, or one for each.
ByScore = float | Floats

# By the names that the setting `family` and the model file use.
OUTCOMES: dict[str, type["Outcome"]] = {}


@dataclass(frozen=True, eq=False, kw_only=True)
class Response(Rows):
    """Rows as their outcome codes them, with the groups that no fold, bootstrap or permutation may divide."""

    outcome: "Outcome"
    groups: Ints | None = None
    # What each code of `strata` stands for.
    stratum_labels: tuple[str, ...] = ()
    # The strata are small sets, each of which lies within one of the groups.
    is_matched: bool = False
    # The table's name for the "target", "event", "entry", "exposure" and "strata", as far as there were such.
    roles: Mapping[str, str] = field(default_factory=dict)
    # The setting `family` under which y was read.
    family: str = "auto"

    @cached_property
    def loss(self) -> Loss:
        """What a solver minimises."""
        return self.outcome.loss(self)

    @property
    def observed(self) -> Floats:
        """The values or, for censored times, the rows x 2 events and times."""
        return self.values if self.events is None else np.column_stack([self.events, self.values])

    @property
    def units(self) -> Ints:
        """The independent unit behind each row: its group, or else the row itself."""
        return np.arange(len(self)) if self.groups is None else self.groups

    @property
    def stratify(self) -> Floats | None:
        """A label for each row that folds should share out evenly: its class or event, and its stratum."""
        labels = self.outcome.stratify(self)
        if labels is None or self.strata is None or self.is_matched:
            return labels
        return labels + self.strata * (labels.max() + 1)

    @property
    def can_learn(self) -> bool:
        """Whether a model of these rows could differ from the null model."""
        return self.outcome.can_learn(self)

    def standardised(self, centre: bool = True) -> tuple["Response", ByScore, ByScore]:
        """Return a response that suits the solvers, and the shift and scale that take its scores back."""
        return self.outcome.standardised(self, centre)

    def renumbered(self) -> Self:
        """Return the response with its groups counted from 0, in the order of their first rows."""
        return self if self.groups is None else replace(self, groups=pd.factorize(self.groups)[0])

    def permuted(self, sources: Ints) -> Self:
        """Return the outcomes of other rows, while each row keeps its own group and stratum."""
        return replace(self.take(sources), groups=self.groups, strata=self.strata)

    def judged(self) -> Self:
        """Return the rows under the outcome that judges predictions of them."""
        return replace(self, outcome=self.outcome.judge)


@dataclass(frozen=True)
class Cutoffs:
    """The probability from which a row is called positive, and the time by which an event counts.

    Predictive values are for the `prevalence`, or else for that of the rows.
    """

    threshold: float | None = None
    horizon: float | None = None
    prevalence: float | None = None

    def __post_init__(self) -> None:
        for name in ("threshold", "prevalence"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), high=1, strict=True)
        if self.horizon is not None:
            check_number("horizon", self.horizon)


@dataclass(frozen=True, eq=False)
class Predicted:
    """Rows, the K x rows scores that were given to them, and the fold whose model gave each.

    `fitted` holds the outcome as each fold's model learnt it.
    """

    response: Response
    scores: Floats
    folds: Ints
    fitted: Sequence["Outcome"] = ()
    cutoffs: Cutoffs = field(default_factory=Cutoffs)
    # The table holds a spectrum, whose field has measures of its own.
    is_spectral: bool = False

    def take(self, rows: Ints) -> Self:
        """Return some of the rows."""
        return replace(
            self, response=self.response.take(rows), scores=self.scores[:, rows], folds=self.folds[rows]
        )

    @property
    def predictions(self) -> Floats:
        """The scores as predictions."""
        return self.response.outcome.predict(self.response.with_offset(self.scores))


@dataclass(frozen=True, eq=False)
class Measure:
    """A figure's name in a file and its title on a page. It is computed only if it is asked for."""

    name: str
    title: str
    scale: Scale
    compute: Callable[[], SupportsFloat]
    # How to read it.
    guide: str = ""
    # Whether a table of subgroups shows it.
    is_key: bool = False
    # The rows that a share is of, if not all. They bound a share of 0 or 1, which has no spread.
    support: Bools | None = None
    # A standard error for independent rows, to fall back on if leaving some out leaves no finite value.
    standard_error: Callable[[], float] = lambda: math.nan
    # The class that it is of, if every class has one like it.
    part: str = ""
    # Its value for perfect predictions, if it tends that way with more rows to learn from.
    ideal: float = math.nan
    # Whether it counts the predictions on one side of a threshold, which each refit crosses in its own way.
    is_at_threshold: bool = False

    @classmethod
    def fact(
        cls, name: str, title: str, value: SupportsFloat, scale: Scale = "fact", *, is_key: bool = False
    ) -> Self:
        """Return a figure that describes the rows or the settings, and estimates nothing."""
        return cls(name, title, scale, lambda: value, is_key=is_key)

    @cached_property
    def value(self) -> float:
        """The figure, or NaN if these rows cannot give it."""
        return float(self.compute())

    def of_part(self, part: str) -> Self:
        """Return the same figure as one class's own."""
        return replace(self, name=f"{self.name}_{part}", compute=lambda: self.value, is_key=False, part=part)


@dataclass(frozen=True, eq=False)
class Outcome(ABC):
    """A kind of response. A subclass with a `name` is known everywhere, and its fields are saved.

    Scores have the axes ... x K x rows. Predictions have the axes ... x rows, and then the classes if each
    has its own probability. The defaults suit one score that is itself the prediction.
    """

    name: ClassVar[str]
    task: ClassVar[Task]
    # What messages call it, its mean error, the model with no variables, and a coefficient's exponential.
    description: ClassVar[str]
    error_name: ClassVar[str]
    baseline_name: ClassVar[str] = "the mean"
    ratio_name: ClassVar[str] = ""
    # Whether the setting `family` can name it.
    is_offered: ClassVar[bool] = True
    # The logarithm of an exposure may be added to the score.
    takes_exposure: ClassVar[bool] = False
    # How far below and above 1 the slope of a shrunk ensemble is likely to be on new rows.
    slope_widths: ClassVar[tuple[float, float]] = (0.15, 0.15)
    # A prediction is a number, whose residuals can make prediction intervals.
    has_intervals: ClassVar[bool] = False
    # The values may be a line plus normal noise, which selection then prefers to a latent model.
    may_be_normal: ClassVar[bool] = False
    # What `predict` does to one score, as `formulas` write it.
    inverse_link: ClassVar[str] = "{0}"
    # Whether `fitted` learns anything.
    learns_from_scores: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            OUTCOMES[cls.name] = cls

    # Reading

    @classmethod
    def claim(cls, y: Any) -> int:
        """Return how strongly y suggests this outcome, when none is named. The strongest claim wins."""
        return 0

    @classmethod
    @abstractmethod
    def read(cls, y: Any, positive: Any = None) -> Response:
        """Return y as numbers. `positive` is the label that the models describe."""

    def read_like(self, y: Any, positive: Any = None) -> Response:
        """Return the y of new rows, coded as in training unless `positive` says otherwise."""
        return replace(self.read(y, positive), outcome=self)

    def coded(self, values: Floats, events: Floats | None = None) -> Response:
        """Return the response of these values, each of one row."""
        return Response(outcome=self, values=values, events=events, weights=np.ones(len(values)))

    def stratified(self, response: Response) -> Response:
        """Return a response that has strata as it is to be learnt, or refuse them."""
        raise SettingError(
            f"{spelt('strata')} applies to two classes and to censored times, and this is "
            f"{self.description}. Give that column as {spelt('groups')} or {spelt('always_include')}."
        )

    def in_training_unit(self, response: Response, time_scale: float | None) -> Response:
        """Return new rows with their times scaled or, with no scale, refuse times in another unit."""
        if time_scale is not None:
            raise SettingError(f"A time scale does not apply to {self.description}. Leave it out.")
        return response

    def check(self, response: Response) -> None:  # noqa: B027
        """Raise an error if the rows that count are not fit to learn from."""

    def advice(self, response: Response, target: str, predictors: Sequence[str]) -> list[Advice]:
        """Return the reasons to think that the response is of another kind."""
        return []

    @property
    def labels(self) -> NDArray[Any] | None:
        """The label that each code stands for, if the models give labels their probabilities."""
        return None

    @property
    def score_labels(self) -> list[str]:
        """What tells a model's K scores apart."""
        return [""]

    @property
    def main_score(self) -> int:
        """The position among them of the one that `predict` gives, if it gives only one."""
        return 0

    # Fitting

    @abstractmethod
    def loss(self, response: Response) -> Loss:
        """Return what a solver minimises."""

    def can_learn(self, response: Response) -> bool:
        """Return whether a model of these rows could differ from the null model."""
        return bool(np.ptp(response.values[response.counted]) > 0)

    def lack(self, response: Response) -> str:
        """Return what these rows lack, if a score of their own would have no finite best value."""
        return ""

    def stratify(self, response: Response) -> Floats | None:
        """Return a label for each row, if folds should share the labels out evenly."""
        return None

    def most_folds(self, response: Response) -> int:
        """Return the most folds that the rows should be dealt into."""
        return len(response)

    def standardised(self, response: Response, centre: bool) -> tuple[Response, ByScore, ByScore]:
        """Return a response that suits the solvers, and the shift and scale that take its scores back."""
        return response, 0.0, 1.0

    def fitted(self, response: Response, scores: Floats) -> Self:
        """Return the outcome with whatever it learns from the training rows' scores."""
        return self

    def latent(self, response: Response) -> Latent:
        """Return what the values say of normal ones behind them, which rise with the score."""
        return Latent.of_ranks(response.values)

    def latent_given(self, response: Response, scores: Floats) -> Latent:
        """Return the same, given rough scores of the rows on any scale, if those can improve it."""
        return self.latent(response)

    def linear_responses(self, response: Response) -> Floats:
        """Return one or more responses x rows that stand for the values in least squares."""
        return response.values[np.newaxis] if self.may_be_normal else self.latent(response).scores

    # Robust fits

    def marginal_errors(self, response: Response) -> Floats:
        """Return how far each row's outcome is from a typical one, as an error."""
        quarter = len(response) // 4
        half = response.take(np.argsort(response.values, kind="stable")[quarter : len(response) - quarter])
        return response.loss.errors(half.loss.null_scores()[:, np.newaxis] + np.zeros(len(response)))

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

    # Predicting

    def predict(self, scores: Floats) -> Floats:
        """Return what the scores predict."""
        return scores[..., self.main_score, :]

    def link(self, predictions: Floats) -> Floats:
        """Return finite scores that give these predictions."""
        return predictions[..., np.newaxis, :]

    def probabilities(self, scores: Floats) -> Floats:
        """Return the ... x rows x labels probabilities."""
        raise SettingError(f"A model of {self.description} gives no probabilities. Use its scores.")

    def risks(
        self,
        scores: Floats,
        times: Floats,
        strata: Sequence[str] | None = None,
        entries: Floats | None = None,
    ) -> Floats:
        """Return the causes x rows x times risks of an event by then, given any strata and times of entry."""
        raise SettingError(f"A horizon needs a censored time, and this is {self.description}. Drop it.")

    def point_predictions(self, scores: Floats) -> NDArray[Any]:
        """Return the number, the label or the score that is each row's prediction."""
        return self.prediction_columns(scores)["prediction"]

    def benefit(self, control: Floats, treated: Floats) -> Floats:
        """Return what a treatment changes for each row, given its scores in either arm."""
        return self.predict(treated) - self.predict(control)

    def prediction_columns(self, scores: Floats) -> dict[str, NDArray[Any]]:
        """Return the columns of a table of predictions."""
        return {"prediction": self.predict(scores)}

    def risk_columns(self, scores: Floats, times: Floats) -> dict[str, Floats]:
        """Return the risk by each time, in each of any strata."""
        return {
            f"risk_{time:g}": self.risks(scores, np.array([time]))[self.main_score, :, 0] for time in times
        }

    def formulas(self, times: Floats) -> dict[str, str]:
        """Return each prediction as arithmetic on the scores {0}, {1} and so on, with any `risk_columns`.

        The only function is exp. Any labels' probabilities come first.
        """
        self.risk_columns(np.zeros((len(self.score_labels), 1)), times)
        return {"prediction": self.inverse_link}

    def as_target(self, response: Response) -> NDArray[Any]:
        """Return y as another library's estimator takes it."""
        return response.values

    def ask(self, estimator: Any, X: Any, **keywords: Any) -> Floats:
        """Return the predictions of another library's estimator, which was fitted to `as_target`."""
        return np.ravel(estimator.predict(X, **keywords)).astype(np.float64)

    def check_estimator(self, estimator: Any, X: Any, response: Response) -> None:  # noqa: B027
        """Raise an error if `ask` would misread an estimator that was fitted to these rows."""

    # Judging

    @property
    def judge(self) -> "Outcome":
        """The outcome that judges predictions. It is another if they need more than the scores."""
        return self

    def cutoffs(self, response: Response, asked: Cutoffs) -> Cutoffs:
        """Return the threshold and the horizon to judge at, or raise an error for one that does not apply."""
        for name, value in vars(asked).items():
            if value is not None:
                raise SettingError(f"A {name} does not apply to {self.description}. Leave it out.")
        return asked

    def residuals(self, values: Floats, predictions: Floats) -> Floats:
        """Return observed minus predicted."""
        return values - predictions

    def plus_residuals(self, predictions: Floats, residuals: Floats) -> Floats:
        """Undo `residuals`."""
        return predictions + residuals

    def noise_scale(self, predictions: Floats) -> Floats:
        """Return what the size of a residual is proportional to, if the family holds."""
        return np.ones_like(predictions)

    def held_out_columns(self, held_out: Predicted) -> dict[str, NDArray[Any]]:
        """Return the observed outcome, and then the `prediction_columns`."""
        response = held_out.response
        observed = response.values if self.labels is None else self.labels[self.as_target(response)]
        return {"observed": observed} | self.prediction_columns(response.with_offset(held_out.scores))

    @abstractmethod
    def describe(self, response: Response) -> list[Measure]:
        """Return the facts that a reader needs about the outcome of some rows, all of which have weight."""

    @abstractmethod
    def measures(self, held_out: Predicted) -> list[Measure]:
        """Return the measures of predictions, other than their error."""
