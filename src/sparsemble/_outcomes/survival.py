"""Censored times: Cox's proportional hazards, with a baseline hazard for each stratum."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sparsemble._losses import Loss, safe_exp
from sparsemble._losses.cox import CoxLoss
from sparsemble._outcomes.base import Cutoffs, Measure, Outcome, Predicted, Response
from sparsemble._outcomes.classes import as_event, event_measures
from sparsemble._outcomes.event_coding import EventColumn
from sparsemble._outcomes.latent import Latent
from sparsemble._outcomes.ranks import censoring_weights, concordance, kaplan_meier, within_folds
from sparsemble._outcomes.vectors import columns_of
from sparsemble._settings import list_names, spelt
from sparsemble._typing import Bools, Floats, Ints
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning

# The nearest units of time, weeks and months, differ by a factor of 4.3.
_OTHER_UNIT = 3.0
# Strata with fewer rows than this, on average, would leave five folds no pair of rows to compare.
_LEAST_TO_DIVIDE = 10


@dataclass(frozen=True, eq=False)
class Cox(Outcome):
    """The score is the log hazard ratio to the mean training row, whose cumulative hazard is kept."""

    event_times: Floats = field(default_factory=lambda: np.empty(0))
    cumulative_hazard: Floats = field(default_factory=lambda: np.empty(0))
    # Any strata, and the position among them of each of `event_times`.
    strata: list[str] = field(default_factory=list)
    event_strata: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    last_time: float = 0.0
    # The value that marks an event, if that is not 1 or true; the name of its column; and all its codes.
    event_label: Any = None
    event_name: str = ""
    event_codes: list[Any] = field(default_factory=list)
    # The total follow-up over the number of events. With `last_time`, it is the scale of the times.
    time_per_event: float = 0.0

    name, task, description = "cox", "survival", "a censored time"
    error_name, baseline_name, ratio_name = "partial likelihood deviance", "equal risks", "hazard ratio"
    slope_widths = (0.3, 0.15)
    learns_from_scores = True

    def __post_init__(self) -> None:
        curve = np.array([self.event_times, self.cumulative_hazard], dtype=np.float64)
        if curve.ndim != 2 or np.shape(self.event_strata) != (len(self.event_times) * bool(self.strata),):
            raise ValueError("each time of an event should have a hazard, and any stratum")
        curves = np.split(curve, np.flatnonzero(np.diff(self.event_strata)) + 1, axis=1)
        if not all((np.diff(one, prepend=0) >= 0).all() for one in curves):
            raise ValueError("the baseline hazard should rise with time")
        if not (self.last_time >= 0 and self.time_per_event >= 0):
            raise ValueError("times should be 0 or more")

    @classmethod
    def claim(cls, y: Any) -> int:
        return 5 if len(columns_of(y)) == 2 else 0

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> Response:
        label = (column := EventColumn.of(y)).label(positive)
        if positive is None:
            outcome = cls(event_name=column.name, event_codes=[0, 1])
        else:
            outcome = cls(event_label=label, event_name=column.name, event_codes=column.codes.tolist())
        return outcome.coded(column.times, column.events(label))

    def read_like(self, y: Any, positive: Any = None) -> Response:
        column = EventColumn.of(y, self.event_name)
        if positive is None:
            label = column.label_as_in_training(self.event_name, self.event_label, self.event_codes)
        else:
            label = column.label(positive)
        return self.coded(column.times, column.events(label))

    def stratified(self, response: Response) -> Response:
        return replace(response, is_matched=len(response) < _LEAST_TO_DIVIDE * len(response.stratum_labels))

    def in_training_unit(self, response: Response, time_scale: float | None) -> Response:
        if time_scale is not None:
            return replace(response, values=response.values * time_scale)
        longest = response.values[response.counted].max()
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
        if response.strata is not None and np.isnan(concordance(response, response.values)):
            raise DataError(
                "No event has another row of its stratum still at risk, so there is nothing to learn. Check "
                f"that {spelt('strata')} gives the sites or the matched sets, and not the rows' identifiers."
            )

    def loss(self, response: Response) -> Loss:
        return CoxLoss(response)

    def can_learn(self, response: Response) -> bool:
        return bool(survival_columns(response)[0][response.counted].any())

    def lack(self, response: Response) -> str:
        return "" if survival_columns(response)[0].any() else "no event"

    def stratify(self, response: Response) -> Floats | None:
        return response.events

    def most_folds(self, response: Response) -> int:
        # A fold is scored by the order of its own rows, so it needs several.
        return max(len(response) // 3, 2)

    def fitted(self, response: Response, scores: Floats) -> Self:
        codes, times, hazard = CoxLoss(response).baseline_hazard(scores)
        present = np.unique(
            response.stratum_codes[response.counted] if response.stratum_labels else codes[:0]
        )
        return replace(
            self,
            event_times=times,
            cumulative_hazard=hazard,
            strata=[response.stratum_labels[code] for code in present],
            event_strata=np.searchsorted(present, codes if len(present) else present),
            last_time=float(response.values[response.counted].max()),
            time_per_event=_time_per_event(response) if response.can_learn else 0.0,
        )

    def latent(self, response: Response) -> Latent:
        """Return the step of its stratum's Kaplan-Meier curve at an event, and all below at a censoring."""
        limits = np.empty((2, len(response)))
        for stratum in np.unique(response.stratum_codes):
            rows = np.flatnonzero(response.stratum_codes == stratum)
            events, times, _ = survival_columns(response.take(rows))
            steps, curve = kaplan_meier(events, times, np.ones(len(rows)))
            before, after = (
                np.append(1.0, curve)[np.searchsorted(steps, times, side)] for side in ("left", "right")
            )
            limits[:, rows] = np.where(events, [after, before], [0 * after, after])
        return Latent.between("censored ranks", *limits)

    def risks(self, scores: Floats, times: Floats, strata: Sequence[str] | None = None) -> Floats:
        if not (times >= 0).all():
            raise SettingError("A time is negative or missing. Give times of 0 or more.")
        if (strata is None) == bool(self.strata):
            raise SettingError(
                f"Each stratum has its own baseline hazard, so a risk needs the rows' {spelt('strata')}."
                if self.strata
                else f"The model was fitted with no strata. Leave {spelt('strata')} out."
            )
        if unseen := sorted(set(strata or ()) - set(self.strata)):
            raise DataError(
                f"The model has no baseline hazard for the strata {list_names(unseen)}, and so no risks. It "
                f"knows {list_names(self.strata)}. Leave those rows out, or ask only for their scores."
            )
        if times.max(initial=0) > self.last_time:
            warnings.warn(
                f"The longest follow-up in training was {self.last_time:g}. The model knows nothing of later "
                "times, and gives them the risk at that one, which is too low. Ask for an earlier time.",
                SparsembleWarning,
                stacklevel=3,
            )
        return self._risks(scores, times, strata)

    def _risks(self, scores: Floats, times: Floats, strata: Sequence[str] | None) -> Floats:
        """Return the risks, which are NaN in a stratum that training lacked."""
        baselines = np.full((scores.shape[-1], len(times)), np.nan)
        for code, label in enumerate(self.strata or [""]):
            own = self.event_strata == code if self.strata else slice(None)
            n_passed = np.searchsorted(self.event_times[own], times, "right")
            rows = np.equal(strata or [], label) if self.strata else slice(None)
            baselines[rows] = np.append(0.0, self.cumulative_hazard[own])[n_passed]
        return -np.expm1(-safe_exp(scores[0])[:, np.newaxis] * baselines)

    def as_target(self, response: Response) -> NDArray[Any]:
        return np.array(list(map(tuple, response.observed)), dtype=[("event", bool), ("time", np.float64)])

    def check_estimator(self, estimator: Any, X: Any, response: Response) -> None:
        """Refuse a model whose predictions fall with the risk, as times do.

        Its `score`, if that is the concordance, says which way it means them. Failing that, they must at
        least put its own training rows in order.
        """
        as_risks = concordance(replace(response, weights=np.ones(len(response))), self.ask(estimator, X))
        own = np.nan
        with suppress(AttributeError, TypeError, ValueError):
            own = float(estimator.score(X, self.as_target(response)))
        if not np.isclose(own, as_risks) and (as_risks < 0.5 or np.isclose(own, 1 - as_risks)):
            raise SettingError(
                f"The predictions of this {type(estimator).__name__} fall as the risk rises, as times do, "
                "and cannot be judged as log hazard ratios. Use a model that predicts those, such as Cox's."
            )

    def cutoffs(self, response: Response, asked: Cutoffs) -> Cutoffs:
        super().cutoffs(response, replace(asked, horizon=None))
        times = response.values[response.counted]
        if response.is_matched and asked.horizon is not None:
            raise SettingError("New matched sets have no baseline hazard, and so no risks. Drop the horizon.")
        if asked.horizon is None and not response.is_matched:
            # The median time, rounded, and never beyond what these rows or a fitted model have seen.
            rounded = float(f"{np.median(times):.2g}")
            return replace(asked, horizon=min(rounded, float(times.max()), self.last_time or np.inf))
        if (asked.horizon or 0) > times.max():
            raise SettingError(
                f"The horizon is {asked.horizon:g}, and the longest follow-up is {times.max():g}. Give an "
                "earlier one, in the same unit as the times."
            )
        return asked

    def held_out_columns(self, held_out: Predicted) -> dict[str, NDArray[Any]]:
        events, times, _ = survival_columns(held_out.response)
        columns = {"event": events.astype(np.int64), "time": times} | self.prediction_columns(held_out.scores)
        risks = _risks_at_horizon(held_out)
        return columns if np.isnan(risks).any() else columns | {"risk": risks}

    def describe(self, response: Response) -> list[Measure]:
        """Return the number of events, and the follow-up, whose median is the reversed Kaplan-Meier's."""
        events, times, weights = survival_columns(response)
        ends, followed = kaplan_meier(1 - events, times, weights)
        median = ends[followed <= 0.5 + 1e-12].min(initial=np.inf)
        return [
            Measure.fact("events", "Events", events.sum(), "count", is_key=True),
            Measure.fact("median_follow_up", "Median follow-up", median if np.isfinite(median) else np.nan),
            Measure.fact("longest_follow_up", "Longest follow-up", times.max()),
        ]

    def measures(self, held_out: Predicted) -> list[Measure]:
        """Return the concordance and, with censoring weights, the measures of the risks at the horizon."""
        response = held_out.response
        where = " within a stratum" * (response.strata is not None)
        index = Measure(
            "concordance",
            "Concordance",
            "share",
            lambda: concordance(within_folds(held_out), held_out.scores[0]),
            f"Harrell's share of pairs{where} put in the right order; chance is 0.5",
            is_key=True,
            support=survival_columns(response)[0] == 1,
        )
        if (found := at_horizon(held_out)) is None:
            return [index]
        event, is_known = found
        known, by = event.response, f"at time {held_out.cutoffs.horizon:g}"
        observed, predicted = known.values @ known.shares, _risks_at_horizon(held_out) @ response.shares
        measures = [
            index,
            Measure("observed_risk", f"Observed risk {by}", "share", lambda: observed, "By Kaplan-Meier"),
            Measure("predicted_risk", f"Predicted risk {by}", "share", lambda: predicted, "The rows' mean"),
        ]
        for one in event_measures(event):
            support = is_known.copy()
            support[is_known] = True if one.support is None else one.support
            measures.append(replace(one, title=f"{one.title} {by}", support=support))
        return measures


def survival_columns(response: Response) -> tuple[Floats, Floats, Floats]:
    """Return the events, times and weights."""
    assert response.events is not None
    return response.events, response.values, response.weights


def at_horizon(held_out: Predicted) -> tuple[Predicted, Bools] | None:
    """Return whether the event came by the horizon, and the rows where that is known, if there are risks."""
    (events, times, weights), horizon = survival_columns(held_out.response), held_out.cutoffs.horizon
    if horizon is None or horizon > times.max() or np.isnan(risks := _risks_at_horizon(held_out)).any():
        return None
    weights = censoring_weights(events, times, weights, horizon)
    event = as_event(held_out, (events == 1) & (times <= horizon), risks, weights)
    return event.take(np.flatnonzero(weights)), weights > 0


def _risks_at_horizon(held_out: Predicted) -> Floats:
    """Return each row's risk under the baseline hazard of the model that scored it."""
    response, risks = held_out.response, np.full(len(held_out.folds), np.nan)
    labels = np.array(response.stratum_labels or [""])[response.stratum_codes]
    for fold, fitted in enumerate(held_out.fitted):
        rows, horizon = held_out.folds == fold, held_out.cutoffs.horizon
        if isinstance(fitted, Cox) and horizon is not None and rows.any():
            risks[rows] = fitted._risks(held_out.scores[:, rows], np.array([horizon]), list(labels[rows]))[
                :, 0
            ]
    return risks


def _time_per_event(response: Response) -> float:
    events, time = response.weights @ response.observed
    return float(time / events) if events else np.inf
