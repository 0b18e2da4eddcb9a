"""Censored times: Cox's proportional hazards, with a baseline hazard for each stratum."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from sparsemble._losses import Loss, safe_exp
from sparsemble._losses.cox import CoxLoss, RiskSets
from sparsemble._outcomes.base import OUTCOMES, Cutoffs, Measure, Outcome, Predicted, Response
from sparsemble._outcomes.calibration import best_slope
from sparsemble._outcomes.classes import as_event, event_measures
from sparsemble._outcomes.event_coding import EventColumn
from sparsemble._outcomes.latent import Latent
from sparsemble._outcomes.ranks import LifeTable, censoring_weights, concordance, within_folds
from sparsemble._outcomes.vectors import columns_of, may_be_censored, refuse
from sparsemble._settings import list_names, spelt
from sparsemble._typing import Bools, Floats, Ints
from sparsemble.exceptions import DataError, SettingError, SparsembleWarning

# The nearest units of time, weeks and months, differ by a factor of 4.3.
_OTHER_UNIT = 3.0
# Strata with fewer rows than this, on average, would leave five folds no pair of rows to compare.
_LEAST_TO_DIVIDE = 10
# An event among fewer rows at risk than this adds over a tenth to every later risk.
_FEW_AT_RISK = 10
_LOW_SCORE = -100.0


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
    # The last event that came while few rows had yet entered.
    few_entered_until: float = 0.0

    name, task, description = "cox", "survival", "a censored time"
    error_name, baseline_name, ratio_name = "partial likelihood deviance", "equal risks", "hazard ratio"
    slope_widths = (0.3, 0.15)
    learns_from_scores = True
    risk_estimate: ClassVar[str] = "By Kaplan-Meier"

    def __post_init__(self) -> None:
        curve = np.vstack([self.event_times, self.cumulative_hazard], dtype=np.float64)
        is_whole = np.ndim(self.event_times) == 1 and len(curve) == 1 + len(self.score_labels)
        if not is_whole or np.shape(self.event_strata) != (len(self.event_times) * bool(self.strata),):
            raise ValueError("each time of an event should have a hazard, and any stratum")
        curves = np.split(curve, np.flatnonzero(np.diff(self.event_strata)) + 1, axis=1)
        if not all((np.diff(one, prepend=0) >= -1e-12 * np.abs(one)).all() for one in curves):
            raise ValueError("the baseline hazard should rise with time")
        if not (self.last_time >= 0 and self.time_per_event >= 0):
            raise ValueError("times should be 0 or more")

    @classmethod
    def claim(cls, y: Any) -> int:
        return 5 if len(columns_of(y)) > 1 and may_be_censored(y) else 0

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> Response:
        if (column := EventColumn.of(y)).cause is not None:
            # By name, since that outcome extends this one.
            return OUTCOMES["competing_risks"].read(y, positive)
        if column.censored:
            raise SettingError(f"The code of censored times needs the {spelt('cause')} to report. Give it.")
        label = column.label(positive)
        if positive is None:
            outcome = cls(event_name=column.name, event_codes=[0, 1])
        else:
            outcome = cls(event_label=label, event_name=column.name, event_codes=column.codes.tolist())
        return outcome.timed(column, column.events(label))

    def read_like(self, y: Any, positive: Any = None) -> Response:
        column = EventColumn.of(y, self.event_name)
        if positive is None and column.cause is None:
            label = column.label_as_in_training(self.event_name, self.event_label, self.event_codes)
        else:
            label = column.label(column.cause if positive is None else positive)
        return self.timed(column, column.events(label))

    def timed(self, column: EventColumn, events: Floats) -> Response:
        """Return the response of a column's times, with no weight on any row that was never at risk."""
        response = replace(self.coded(column.times, events), entries=column.entries)
        return response if column.entries is None else replace(response, weights=np.sign(_spans(response)))

    def stratified(self, response: Response) -> Response:
        return replace(response, is_matched=len(response) < _LEAST_TO_DIVIDE * len(response.stratum_labels))

    def in_training_unit(self, response: Response, time_scale: float | None) -> Response:
        if time_scale is not None:
            entries = None if response.entries is None else response.entries * time_scale
            return replace(response, values=response.values * time_scale, entries=entries)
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
        if response.entries is not None and np.isnan(
            concordance(replace(response, strata=None), response.values)
        ):
            raise DataError("No event has another row at risk at its time. Check the times of entry.")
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
        codes, times, hazard = self._baseline_hazard(response, scores)
        table = LifeTable.of(response)
        is_early = table.at_risk < np.minimum(
            np.maximum.accumulate(table.at_risk[::-1])[::-1] / 2, _FEW_AT_RISK
        )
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
            few_entered_until=float(table.times[is_early].max(initial=0)),
        )

    def _baseline_hazard(self, response: Response, scores: Floats) -> tuple[Ints, Floats, Floats]:
        sets = RiskSets(response)
        return sets.baseline_hazard(scores[0], sets.deaths)

    def latent(self, response: Response) -> Latent:
        """Return the step of its stratum's Kaplan-Meier curve at an event, and all below at a censoring.

        The curve starts at the row's entry, so that entering late says nothing of its hazard.
        """
        limits, counted = np.repeat([[0.0], [1.0]], len(response), axis=1), response.counted
        for stratum in np.unique(response.stratum_codes[counted]):
            rows = counted[response.stratum_codes[counted] == stratum]
            table = LifeTable.of(own := replace(response.take(rows), weights=np.ones(len(rows))))
            before, after = (table.survival(own.values, side, own.entries) for side in ("left", "right"))
            limits[:, rows] = np.where(survival_columns(own)[0], [after, before], [0 * after, after])
        return Latent.between("censored ranks", *limits)

    def latent_given(self, response: Response, scores: Floats) -> Latent:
        """Count each time from its entry, on the clock of the baseline hazard.

        Everyone's hazard falls as the frail drop out, so that against it a late entrant would look frail.
        """
        own = self.of_main_cause(response)
        if own.entries is None or np.isnan(slope := best_slope(own, scores[np.newaxis])):
            return self.latent(response)
        sets, spans = RiskSets(own), np.zeros(len(own))
        strata, times, hazard = sets.baseline_hazard(slope * scores, sets.deaths)
        for stratum in np.unique(strata):
            rows, steps = own.stratum_codes == stratum, strata == stratum
            ends = np.searchsorted(times[steps], [own.entries[rows], own.values[rows]], "right")
            spans[rows] = np.diff(np.append(0, hazard[steps])[ends], axis=0)[0]
        return self.latent(replace(response, values=spans, entries=None))

    def risks(
        self,
        scores: Floats,
        times: Floats,
        strata: Sequence[str] | None = None,
        entries: Floats | None = None,
    ) -> Floats:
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
                stacklevel=4,
            )
        if entries is not None:
            remedy = "Count the horizon from the same origin as the entry, as with the age at both."
            refuse(entries >= times.max(initial=0), entries, "The entry is not before the horizon", remedy)
        if (0.0 if entries is None else entries.min(initial=np.inf)) < self.few_entered_until:
            warnings.warn(
                f"Up to time {self.few_entered_until:g}, events came while few training rows had entered, "
                f"and each adds much to every risk. Give an {spelt('entry')} of at least that time, for the "
                "risk of those who are free of events then.",
                SparsembleWarning,
                stacklevel=4,
            )
        return self._risks(scores, times, strata, entries)

    def _risks(
        self, scores: Floats, times: Floats, strata: Sequence[str] | None, entries: Floats | None = None
    ) -> Floats:
        """Return the risks, which are NaN in a stratum that training lacked."""
        risks = np.full((*scores.shape, len(times)), np.nan)
        starts = np.full(scores.shape[-1], -np.inf) if entries is None else entries
        for code, label in enumerate(self.strata or [""]):
            own = self.event_strata == code if self.strata else slice(None)
            rows = np.equal(strata or [], label) if self.strata else slice(None)
            firsts, lasts = (
                np.searchsorted(self.event_times[own], t, "right") for t in (starts[rows], times)
            )
            cumulative = np.insert(self.cumulative_hazard[..., own], 0, 0.0, axis=-1)
            risks[:, rows] = self._incidences(safe_exp(scores[:, rows]), cumulative, firsts, lasts)
        return risks

    def _incidences(self, ratios: Floats, cumulative: Floats, firsts: Ints, lasts: Ints) -> Floats:
        """Return the risks from each row's first point of a cumulative hazard to each of the last."""
        hazards = np.maximum(cumulative[lasts] - cumulative[firsts, np.newaxis], 0)
        return -np.expm1(-ratios[..., np.newaxis] * hazards)

    def risk_columns(self, scores: Floats, times: Floats) -> dict[str, Floats]:
        return {
            f"risk_{time:g}{f'_{stratum}' * bool(self.strata)}": self.risks(
                scores, np.array([time]), [stratum] * scores.shape[1] if self.strata else None
            )[self.main_score, :, 0]
            for time in times
            for stratum in self.strata or [""]
        }

    def formulas(self, times: Floats) -> dict[str, str]:
        # At a score so low, a risk is the baseline hazard times the hazard ratio.
        risks = self.risk_columns(np.full((1, 1), _LOW_SCORE), times)
        hazards = {name: float(risk[0] / np.exp(_LOW_SCORE)) for name, risk in risks.items()}
        return {"prediction": "{0}"} | {name: f"1 - exp(-{h!r} * exp({{0}}))" for name, h in hazards.items()}

    def benefit(self, control: Floats, treated: Floats) -> Floats:
        return super().benefit(treated, control)

    def as_target(self, response: Response) -> NDArray[Any]:
        if response.entries is not None or len(self.score_labels) > 1:
            raise SettingError(
                "Another library's estimator cannot be told of late entry or competing events. Use one of "
                "sparsemble's own."
            )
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
        if (entries := held_out.response.entries) is not None:
            columns = {"entry": entries} | columns
        risks = risks_at_horizon(held_out)
        return columns if np.isnan(risks).any() else columns | {"risk": risks}

    def describe(self, response: Response) -> list[Measure]:
        """Return the number of events, and the follow-up, whose median is the reversed Kaplan-Meier's."""
        events, times, weights = survival_columns(response)
        n_events = Measure.fact("events", "Events", self.cases(response).sum(), "count", is_key=True)
        if response.entries is not None:
            return [
                n_events,
                Measure.fact("time_at_risk", "Total time at risk", weights @ _spans(response)),
                Measure.fact("earliest_entry", "Earliest entry", response.entries.min()),
                Measure.fact("latest_exit", "Latest exit", times.max()),
            ]
        ends = LifeTable.of(replace(response, events=(events == 0) * 1.0))
        median = ends.times[ends.survival(ends.times) <= 0.5 + 1e-12].min(initial=np.inf)
        return [
            n_events,
            Measure.fact("median_follow_up", "Median follow-up", median if np.isfinite(median) else np.nan),
            Measure.fact("longest_follow_up", "Longest follow-up", times.max()),
        ]

    def cases(self, response: Response) -> Bools:
        """Return the rows that had the event of interest."""
        return survival_columns(response)[0] == self.main_score + 1

    def of_main_cause(self, response: Response) -> Response:
        """Return the rows with any other causes as censored times, as the event's own hazard sees them."""
        return replace(response, outcome=Cox(), events=self.cases(response).astype(np.float64))

    def ranking(self, held_out: Predicted) -> Floats:
        """Return what puts the rows of a stratum in order of their risk."""
        return self.predict(held_out.scores)

    def concordance(self, held_out: Predicted) -> float:
        """Return the share of pairs, within folds and strata, that `ranking` puts in the right order."""
        return concordance(within_folds(held_out), self.ranking(held_out))

    def measures(self, held_out: Predicted) -> list[Measure]:
        """Return the concordance and, with censoring weights, the measures of the risks at the horizon."""
        response = held_out.response
        where = " within a stratum" * (response.strata is not None)
        index = Measure(
            "concordance",
            "Concordance",
            "share",
            lambda: self.concordance(held_out),
            f"Share of pairs{where} put in the right order; chance is 0.5",
            is_key=True,
            support=self.cases(response),
            ideal=1,
        )
        if (found := at_horizon(held_out)) is None:
            return [index]
        event, is_known = found
        known, by = event.response, f"at time {held_out.cutoffs.horizon:g}"
        observed, predicted = known.values @ known.shares, risks_at_horizon(held_out) @ response.shares
        if response.entries is not None:
            # The rows are then no sample of those at the start, but the weighted ones stand for one.
            predicted = event.predictions @ known.shares
        measures = [
            index,
            Measure("observed_risk", f"Observed risk {by}", "share", lambda: observed, self.risk_estimate),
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
    response, horizon = held_out.response, held_out.cutoffs.horizon
    if (
        horizon is None
        or horizon > response.values.max()
        or np.isnan(risks := risks_at_horizon(held_out)).any()
    ):
        return None
    if not (weights := censoring_weights(response, horizon)).any():
        return None
    happened = (response.events == response.outcome.main_score + 1) & (response.values <= horizon)
    event = as_event(held_out, happened, risks, weights)
    return event.take(np.flatnonzero(weights)), weights > 0


def risks_at_horizon(held_out: Predicted) -> Floats:
    """Return each row's risk under the baseline hazard of the model that scored it."""
    response, risks = held_out.response, np.full(len(held_out.folds), np.nan)
    labels = np.array(response.stratum_labels or [""])[response.stratum_codes]
    for fold, fitted in enumerate(held_out.fitted):
        rows, horizon = held_out.folds == fold, held_out.cutoffs.horizon
        if isinstance(fitted, Cox) and horizon is not None and rows.any():
            each = fitted._risks(held_out.scores[:, rows], np.array([horizon]), list(labels[rows]))
            risks[rows] = each[fitted.main_score, :, 0]
    return risks


def _time_per_event(response: Response) -> float:
    n_events = response.weights @ (survival_columns(response)[0] > 0)
    return float(response.weights @ _spans(response) / n_events) if n_events else np.inf


def _spans(response: Response) -> Floats:
    return response.values if response.entries is None else response.values - response.entries
