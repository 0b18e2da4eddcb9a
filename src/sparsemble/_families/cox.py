"""Censored times: Cox's proportional hazards. A row's values are its event, 0 or 1, and its time."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._families.base import Family, Predicted, Response, Words
from sparsemble._families.censoring import RiskSets, concordant_pairs, kaplan_meier
from sparsemble._families.classes import find_label, match_label
from sparsemble._families.doubts import says_no_event
from sparsemble._families.efron import Efron, PartialLikelihood
from sparsemble._families.exhibits import Exhibit
from sparsemble._families.latent import Latent
from sparsemble._families.measure import Cuts, Measure
from sparsemble._families.objective import Objective, safe_exp
from sparsemble._families.survival_measures import (
    describe_times,
    horizon_charts,
    risk_groups,
    survival_columns,
    survival_measures,
)
from sparsemble._families.vectors import as_numbers, as_vector, columns_of, refuse
from sparsemble._settings import list_names
from sparsemble._text import count, figure
from sparsemble._typing import Floats
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning

# The nearest units of time, weeks and months, differ by a factor of 4.3.
_OTHER_UNIT = 3.0


@dataclass(frozen=True, eq=False)
class Cox(Family):
    """The score is the log hazard ratio to the mean training row, whose cumulative hazard is kept."""

    event_times: Floats = field(default_factory=lambda: np.empty(0))
    cumulative_hazard: Floats = field(default_factory=lambda: np.empty(0))
    last_time: float = 0.0
    # The value that marks an event, if that is not 1 or true.
    event_label: Any = None
    # The name of the event's column, and all its codes.
    event_name: str = ""
    event_codes: list[Any] = field(default_factory=list)
    # The total follow-up over the number of events. With `last_time`, it is the scale of the times.
    time_per_event: float = 0.0

    name = "cox"
    task = "survival"
    slope_widths = (0.3, 0.15)
    learns_from_scores = True
    words = Words(
        response="a censored time",
        model="Cox model",
        error="partial likelihood deviance",
        baseline="equal risks",
        scale="log hazard",
        ratio="hazard ratio",
        errors_grow=True,
        detail="Tied times were handled by Efron's method, and the baseline hazard estimated by Breslow's.",
        judging="For the measures at the horizon, rows were weighted by the inverse of the Kaplan-Meier "
        "probability of remaining uncensored.",
    )

    def __post_init__(self) -> None:
        curve = np.array([self.event_times, self.cumulative_hazard], dtype=np.float64)
        if curve.ndim != 2 or not (np.diff(curve, prepend=0) >= 0).all() or not self.last_time >= 0:
            raise ValueError("the baseline hazard should rise with time")
        if not (isinstance(self.event_name, str) and isinstance(self.event_codes, list)):
            raise ValueError("the event should have a name and a list of codes")
        if not self.time_per_event >= 0:
            raise ValueError("the time per event should be 0 or more")

    @classmethod
    def claim(cls, y: Any) -> int:
        return 5 if len(columns_of(y)) == 2 else 0

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> tuple[Family, Floats]:
        name, marks, times = _event_and_time(y)
        codes = pd.unique(marks)
        if positive is not None:
            label = codes[find_label(positive, codes)]
            family = cls(event_label=label, event_name=name, event_codes=codes.tolist())
            return family, np.column_stack([marks == label, times])
        if not _is_indicator(codes):
            raise DataError(
                f"The event has the values {list_names(codes)}. Give 1 or true for an event and 0 or false "
                "for a censored time or, on the command line, name the event's value with --positive."
            )
        if _may_mark_censoring(y, name):
            raise DataError(
                f"A 1 or true in {name!r} could mark either a censored time or an event. If it marks a "
                "censored time, add --positive 0 on the command line; if an event, --positive 1. In Python, "
                "give a column named 'event', in which 1 is an event."
            )
        return cls(event_name=name, event_codes=[0, 1]), np.column_stack([marks == 1, times])

    def read_like(self, y: Any) -> tuple[Family, Floats]:
        name, marks, times = _event_and_time(y, self.event_name)
        codes, label = pd.unique(marks), 1 if self.event_label is None else self.event_label
        # A file that kept only the event's code allows any one other beside it.
        known = self.event_codes or ([0, 1] if self.event_label is None else [label])
        unseen = [code for code in codes.tolist() if all(_differ(code, one) for one in known)]
        if (
            unseen
            and _is_indicator(codes)
            and (name == "event" != self.event_name or _is_scikit_survivals(y))
        ):
            return self, self.read(y)[1]
        if len(unseen) > (len(known) == 1 and not self.event_codes):
            raise DataError(
                f"The event has codes that the model never saw: {list_names(unseen)}. In training, "
                f"{str(label)!r} marked an event. Code it as in training, or give validate the event's code "
                "here with --positive (in Python, positive=)."
            )
        # Unlike a word, 0 or 1 takes its meaning from the column's name.
        is_renamed = name and name.casefold() != self.event_name.casefold()
        was_reversed = self.event_name and not _differ(label, 0)
        if is_renamed and _is_indicator(codes) and (was_reversed or _may_mark_censoring(y, name)):
            raise DataError(
                f"In training, {str(label)!r} in {self.event_name or 'event'!r} marked an event, and in "
                f"{name!r} it may mark a censored time. Name and code the column as in training, or give "
                "validate the event's code here with --positive (in Python, positive=)."
            )
        is_event = np.isin(marks, [code for code in codes.tolist() if not _differ(code, label)])
        return self, np.column_stack([is_event, times])

    def read_recoded(self, y: Any, positive: Any) -> tuple[Family, Floats]:
        _, marks, times = _event_and_time(y, self.event_name)
        codes = pd.unique(marks)
        return self, np.column_stack([marks == codes[find_label(positive, codes)], times])

    def in_training_unit(self, response: Response, time_scale: float | None) -> Response:
        if time_scale is not None:
            return replace(response, values=response.values * [1, time_scale])
        longest = response.values[response.counted, 1].max()
        if not self.last_time or not longest:
            return response
        # Another unit moves both figures. Another length of follow-up, or another risk, moves mainly one.
        ratios = [longest / self.last_time]
        if self.time_per_event:
            ratios.append(_time_per_event(response) / self.time_per_event)
        if min(ratios) > _OTHER_UNIT or max(ratios) < 1 / _OTHER_UNIT:
            raise DataError(
                f"The times seem to be in another unit: the longest is {longest:g}, and in training it was "
                f"{self.last_time:g}. Give --time-scale (in Python, time_scale=) the factor that turns them "
                "into training's unit, such as 0.03285 for days to months, or 1 if the unit is the same."
            )
        return response

    def check(self, response: Response) -> None:
        if not self.can_learn(response):
            raise DataError("No row has an event, so there is nothing to learn. Check that 1 marks an event.")

    def can_learn(self, response: Response) -> bool:
        return bool(response.values[response.counted, 0].any())

    def lack(self, response: Response) -> str:
        return "" if response.values[:, 0].any() else "no event"

    def strata(self, values: Floats) -> Floats:
        return values[:, 0]

    def most_folds(self, response: Response) -> int:
        # A fold is scored by the order of its own rows, so it needs several.
        return max(len(response) // 3, 2)

    def objective(self, response: Response) -> Objective:
        share = float(response.values[:, 0] @ response.shares) or 0.5 / response.size
        return PartialLikelihood(efron=Efron(_sets(response)), unit=share, is_diagonal=False, has_level=False)

    def null_scores(self, response: Response) -> Floats:
        return np.zeros(1)

    def fitted(self, response: Response, scores: Floats) -> Self:
        """Return the family with Breslow's estimate of the baseline hazard."""
        sets = _sets(response)
        steps = sets.deaths / sets.at_risk(sets.weights * safe_exp(scores[0, sets.order]))
        return replace(
            self,
            event_times=sets.times[sets.firsts][::-1],
            cumulative_hazard=np.cumsum(steps[::-1]),
            last_time=float(response.values[response.counted, 1].max()),
            time_per_event=_time_per_event(response) if self.can_learn(response) else 0.0,
        )

    def latent(self, values: Floats) -> Latent:
        """Return the step of the Kaplan-Meier curve at each event, and all below it at a censored time."""
        events, times = values.T
        steps, curve = kaplan_meier(events, times, np.ones(len(values)))
        before, after = (
            np.append(1.0, curve)[np.searchsorted(steps, times, side)] for side in ("left", "right")
        )
        return Latent.between("censored ranks", np.where(events, after, 0.0), np.where(events, before, after))

    def risks(self, scores: Floats, times: Floats) -> Floats:
        if not (times >= 0).all():
            raise SettingError("A time is negative or missing. Give times of 0 or more.")
        if times.max(initial=0) > self.last_time:
            warnings.warn(
                f"The longest follow-up in training was {self.last_time:g}. The model knows nothing of later "
                "times, and gives them the risk at that one, which is too low. Ask for an earlier time.",
                SparsembleWarning,
                stacklevel=3,
            )
        return self._risks(scores, times)

    def _risks(self, scores: Floats, times: Floats) -> Floats:
        baseline = np.append(0.0, self.cumulative_hazard)[np.searchsorted(self.event_times, times, "right")]
        return -np.expm1(-np.outer(safe_exp(scores[0]), baseline))

    def held_out_columns(self, held_out: Predicted) -> dict[str, NDArray[Any]]:
        events, times = held_out.response.values.T
        predictions = self.prediction_columns(held_out.scores) | {"risk": _risks_at_horizon(held_out)}
        return {"event": events.astype(np.int64), "time": times} | predictions

    def as_target(self, values: Floats) -> NDArray[Any]:
        return np.array(list(map(tuple, values)), dtype=[("event", bool), ("time", np.float64)])

    def check_estimator(self, estimator: Any, X: Any, response: Response) -> None:
        """Refuse a model whose predictions fall with the risk, as times do.

        Its `score`, if that is the concordance, says which way it means them. Failing that, they must at
        least put its own training rows in order.
        """
        events, times = response.values.T
        concordant, pairs = concordant_pairs(events, times, np.ones(len(times)), self.ask(estimator, X))
        if not pairs:
            return
        as_risks, own = concordant / pairs, np.nan
        with suppress(AttributeError, TypeError, ValueError):
            own = float(estimator.score(X, self.as_target(response.values)))
        if not np.isclose(own, as_risks) and (as_risks < 0.5 or np.isclose(own, 1 - as_risks)):
            raise SettingError(
                f"The predictions of this {type(estimator).__name__} fall as the risk rises, as times do, "
                "and cannot be judged as log hazard ratios. Use a model that predicts those, such as Cox's."
            )

    def errors(self, response: Response, scores: Floats) -> Floats:
        """Share each tie's deviance among its events. A censored row counts in their risk sets alone."""
        efron, errors = Efron(sets := _sets(response)), np.zeros(scores[..., 0, :].shape)
        deviances = 2 * np.maximum(efron.tie_losses(scores[..., 0, :])[0], 0) / sets.deaths
        errors[..., sets.order[sets.events]] = deviances[..., sets.tie_of]
        return np.where(np.isnan(scores[..., 0, :]), np.nan, errors)

    def log_likelihood(self, mean_errors: Floats) -> Floats:
        return -mean_errors / 2

    def cuts(self, response: Response, asked: Cuts) -> Cuts:
        super().cuts(response, replace(asked, horizon=None))
        times = response.values[response.counted, 1]
        if asked.horizon is None:
            # The median time, rounded, and never beyond what these rows or a fitted model have seen.
            rounded = float(f"{np.median(times):.2g}")
            return replace(asked, horizon=min(rounded, float(times.max()), self.last_time or np.inf))
        if asked.horizon > times.max():
            raise SettingError(
                f"The horizon is {asked.horizon:g}, and the longest follow-up is {times.max():g}. Give an "
                "earlier one, in the same unit as the times."
            )
        return asked

    def describe(self, response: Response) -> list[Measure]:
        return describe_times(response)

    def measures(self, held_out: Predicted) -> list[Measure]:
        return survival_measures(held_out, _risks_at_horizon(held_out))

    def highlights(self, values: Mapping[str, float]) -> list[tuple[str, str]]:
        index = values["concordance"]
        return [] if np.isnan(index) else [("concordance; chance is 0.5", f"{index:.2f}")]

    def exhibits(self, held_out: Predicted, target: str) -> list[Exhibit]:
        return [
            *risk_groups(held_out, target),
            *horizon_charts(held_out, _risks_at_horizon(held_out), target),
        ]

    def account(self, response: Response, target: str) -> str:
        n_events, n_rows = int(response.values[response.counted, 0].sum()), len(response.counted)
        return (
            f"{target!r} is a time, with {count(n_events, 'event')} and {n_rows - n_events:,} censored, so "
            "the models are Cox models. Coefficients are logarithms of hazard ratios."
        )

    def subject(self, target: str) -> str:
        return f"the hazard of the event over {target}"

    def score_names(self, target: str) -> list[str]:
        return ["log relative hazard"]

    def effect_unit(self, target: str) -> str:
        return "the log hazard"

    def show_observed(self, values: Floats) -> list[str]:
        return [f"{'event' if event else 'censored'} at {figure(time)}" for event, time in values]

    def show_predicted(self, scores: Floats, target: str) -> tuple[str, list[str]]:
        return "hazard ratio", [figure(ratio) for ratio in safe_exp(scores[0])]


def _risks_at_horizon(held_out: Predicted) -> Floats:
    """Return each row's risk under the baseline hazard of the model that scored it."""
    risks = np.full(len(held_out.folds), np.nan)
    for fold, family in enumerate(held_out.families):
        if isinstance(family, Cox) and held_out.cuts.horizon is not None:
            rows = held_out.folds == fold
            risks[rows] = family._risks(held_out.scores[:, rows], np.array([held_out.cuts.horizon]))[:, 0]
    return risks


def _sets(response: Response) -> RiskSets:
    return RiskSets(*survival_columns(response))


def _is_indicator(values: Any) -> bool:
    return set(pd.Series(np.asarray(values)).dropna().unique()) <= {0, 1}


def _time_per_event(response: Response) -> float:
    events, time = response.weights @ response.values
    return float(time / events) if events else np.inf


def _differ(code: Any, other: Any) -> bool:
    return match_label(other, np.array([code], dtype=object)) is None


def _is_scikit_survivals(y: Any) -> bool:
    """Return whether y is a record array whose first field is boolean, which there is true for an event."""
    return isinstance(y, np.ndarray) and y.dtype.names is not None and y.dtype[0].kind == "b"


def _may_mark_censoring(y: Any, name: str) -> bool:
    # The data sets of scikit-survival give these names to the event.
    return says_no_event(name) and not (_is_scikit_survivals(y) and name in ("cens", "censor", "censor_d"))


def _event_and_time(y: Any, event_name: str = "") -> tuple[str, NDArray[Any], Floats]:
    """Return any name of the event's column, its one or two codes row by row, and the times."""
    (name, given_marks), (_, given_times) = _event_first(columns_of(y), event_name)
    times = as_numbers(as_vector(given_times, "time"), "time")
    refuse(times < 0, times, "The time is negative", "Count times from the start of follow-up.")
    if len(codes := pd.unique(marks := as_vector(given_marks, "event"))) > 2:
        raise DataError(
            f"The event has {len(codes):,} values: {list_names(codes)}, and needs two. Competing events are "
            "not modelled, and counting them as censored overstates the risk. Join them in one event, such "
            "as relapse or death, and merge any codes that only mean the end of follow-up."
        )
    return name, marks, times


def _event_first(columns: list[tuple[str, Any]], event_name: str) -> list[tuple[str, Any]]:
    """Tell the two columns apart by name, then by type, then by their values."""
    if len(columns) == 2:
        for is_event in (
            lambda name, _: name == (event_name or None),
            lambda name, _: name.lower() == "event",
            lambda name, _: name.lower() != "time",
            lambda _, values: np.asarray(values).dtype == bool,
            lambda _, values: _is_indicator(values),
        ):
            first, second = (is_event(*column) for column in columns)
            if first != second:
                return columns if first else columns[::-1]
    raise DataError(
        "A censored time needs two columns: 'event', which is 1 for an event and 0 for a censored time, and "
        "'time'. Give y as a record array or data frame of those or, on the command line, add --event."
    )
