"""Censored times: Cox's proportional hazards. A row's values are its event, 0 or 1, and its time."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsemble._families.base import Family, Predicted, Response, Words
from sparsemble._families.censoring import RiskSets, kaplan_meier
from sparsemble._families.classes import find_label, match_label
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


@dataclass(frozen=True, eq=False)
class Cox(Family):
    """The score is the log hazard ratio to the mean training row, whose cumulative hazard is kept."""

    event_times: Floats = field(default_factory=lambda: np.empty(0))
    cumulative_hazard: Floats = field(default_factory=lambda: np.empty(0))
    last_time: float = 0.0
    # The value that marks an event, if that is not 1 or true.
    event_label: Any = None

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

    @classmethod
    def claim(cls, y: Any) -> int:
        return 5 if len(columns_of(y)) == 2 else 0

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> tuple[Family, Floats]:
        marks, given_times = _event_and_time(y)
        times = as_numbers(as_vector(given_times, "time"), "time")
        refuse(times < 0, times, "The time is negative", "Count times from the start of follow-up.")
        labels = pd.unique(marks := as_vector(marks, "event"))
        if len(labels) > 2:
            raise DataError(
                f"The event has {len(labels):,} values: {list_names(labels)}. Give 1 for an event and 0 for "
                "a censored time. To study one cause among several, count the others as censored."
            )
        if positive is None and not _is_indicator(labels):
            raise DataError(
                f"The event has the values {list_names(labels)}. Give 1 or true for an event and 0 or false "
                "for a censored time or, on the command line, name the event's value with --positive."
            )
        if positive is None:
            return cls(), np.column_stack([marks == 1, times])
        label = labels[find_label(positive, labels)]
        return cls(event_label=label), np.column_stack([marks == label, times])

    def read_like(self, y: Any) -> tuple[Family, Floats]:
        marks, times = _event_and_time(y)
        labels = pd.unique(as_vector(marks, "event"))
        if self.event_label is not None and len(labels) == 1:
            is_event = match_label(self.event_label, labels) is not None
            return self, self.read(pd.DataFrame({"event": is_event, "time": times}))[1]
        if self.event_label is not None and match_label(self.event_label, labels) is None:
            raise DataError(
                f"In training, {str(self.event_label)!r} marked an event, and here the values are "
                f"{list_names(labels)}. Code the event as in training."
            )
        return self, self.read(y, self.event_label)[1]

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


def _event_and_time(y: Any) -> tuple[Any, Any]:
    """Tell the two columns apart by name, then by type, then by their values."""
    if len(columns := columns_of(y)) == 2:
        for is_event in (
            lambda name, _: name.lower() == "event",
            lambda name, _: name.lower() != "time",
            lambda _, values: np.asarray(values).dtype == bool,
            lambda _, values: _is_indicator(values),
        ):
            first, second = (is_event(*column) for column in columns)
            if first != second:
                if "cens" in (name := columns[second][0]).lower():
                    raise DataError(
                        f"A 1 in {name!r} could mark either an event or a censored time. Give a column "
                        "named 'event', in which 1 is an event."
                    )
                return columns[second][1], columns[first][1]
    raise DataError(
        "A censored time needs two columns: 'event', which is 1 for an event and 0 for a censored time, and "
        "'time'. Give y as a record array or data frame of those or, on the command line, add --event."
    )
