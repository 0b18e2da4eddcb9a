"""Competing risks: a Cox model of each cause's own hazard, joined by Aalen and Johansen's formula."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import exprel
from sklearn.utils import gen_batches

from sparsemble._losses import Loss
from sparsemble._losses.base import SummedLoss
from sparsemble._losses.cox import CoxLoss, RiskSets
from sparsemble._outcomes.base import Measure, Predicted, Response
from sparsemble._outcomes.event_coding import EventColumn, is_same_code
from sparsemble._outcomes.latent import Latent
from sparsemble._outcomes.ranks import concordance, within_folds
from sparsemble._outcomes.survival import Cox, risks_at_horizon, survival_columns
from sparsemble._outcomes.vectors import match_label
from sparsemble._settings import list_names, spelt
from sparsemble._text import level_label
from sparsemble._typing import Floats, Ints
from sparsemble.exceptions import DataError, SettingError

MAX_CAUSES = 10
_CENSORED = re.compile(
    r"(?i)0|false|no|none|no.event|event.free|cens|(?:right.)?censor(?:ed|ing)?|alive|living|ltfu|lost"
    r"|(?:lost.to|end.of).follow.?up|end.of.study|withdr(?:awn|ew|awal)"
)
# Such as "alive with disease", which may be either.
_DOUBTFUL = re.compile(r"(?i)alive|censor|\blost\b|follow|withdr|drop.?out|unknown")
# Rows are taken in batches of about this many steps of their hazards.
_BATCH = 1 << 20


@dataclass(frozen=True, eq=False)
class CompetingRisks(Cox):
    """Each of `causes` has a score and a row of `cumulative_hazard`. The one reported is `event_label`.

    The fit does not depend on which that is, so the risks that fits report for each never sum to over 1.
    """

    causes: list[Any] = field(default_factory=list)

    name, description, is_offered = "competing_risks", "a censored time with competing events", False
    risk_estimate = "By Aalen-Johansen"

    def __post_init__(self) -> None:
        if self.event_label not in self.causes or len(set(self.score_labels)) < max(len(self.causes), 2):
            raise ValueError("'causes' should hold two or more distinct codes, with the one reported")
        super().__post_init__()

    @classmethod
    def read(cls, y: Any, positive: Any = None) -> Response:
        if positive is not None:
            raise SettingError(
                f"The {spelt('cause')} already names the event. Leave {spelt('positive')} out."
            )
        column = EventColumn.of(y)
        codes = sorted(column.codes.tolist(), key=lambda code: (isinstance(code, str), code))
        censored = _censored(column, codes)
        causes = [code for code in codes if code not in censored]
        if (position := match_label(column.cause, np.array(causes, dtype=object))) is None:
            raise DataError(
                f"No time ends in the cause {str(column.cause)!r}. Apart from censored times, the event has "
                f"the values {list_names(causes) or 'none'}. Give one of those."
            )
        if len(causes) > MAX_CAUSES:
            raise DataError(
                f"The event has {len(causes):,} causes: {list_names(causes)}, and {MAX_CAUSES} is the most. "
                "Merge the rare ones."
            )
        coding = {"event_label": causes[position], "event_name": column.name, "event_codes": codes}
        if len(causes) == 1:
            return Cox(**coding).timed(column, column.events(causes[0]))
        return cls(cumulative_hazard=np.empty((len(causes), 0)), causes=causes, **coding)._coded(column)

    def read_like(self, y: Any, positive: Any = None) -> Response:
        column = EventColumn.of(y, self.event_name)
        if positive is not None or not (column.cause is None or is_same_code(self.event_label, column.cause)):
            raise SettingError(
                f"The model reports the cause {str(self.event_label)!r}, and knows the codes "
                f"{list_names(self.event_codes)}. Code the events so, or fit again with the other cause."
            )
        known = [*self.event_codes, *column.censored]
        if unseen := [one for one in column.codes.tolist() if not any(is_same_code(one, k) for k in known)]:
            raise DataError(
                f"The event has codes that the model never saw: {list_names(unseen)}. It knows "
                f"{list_names(self.event_codes)}. Code it as in training."
            )
        return self._coded(column)

    def _coded(self, column: EventColumn) -> Response:
        each = np.array([column.events(cause) for cause in self.causes])
        return self.timed(column, np.arange(1, len(each) + 1) @ each)

    @property
    def score_labels(self) -> list[str]:
        return [level_label(cause) for cause in self.causes]

    @property
    def main_score(self) -> int:
        return self.causes.index(self.event_label)

    def _of_cause(self, response: Response, position: int) -> Response:
        """Return the rows with the other causes as censored times, as a cause's own hazard sees them."""
        return replace(response, outcome=Cox(), events=np.where(response.events == position + 1, 1.0, 0.0))

    def loss(self, response: Response) -> Loss:
        return SummedLoss(response, [CoxLoss(self._of_cause(response, k)) for k in range(len(self.causes))])

    def latent(self, response: Response) -> Latent:
        own = super().latent(self.of_main_cause(response))
        return replace(own, directions=np.eye(len(self.causes))[:, [self.main_score]])

    def _baseline_hazard(self, response: Response, scores: Floats) -> tuple[Ints, Floats, Floats]:
        sets = RiskSets(response)
        causes = survival_columns(response)[0][sets.order] == np.arange(1, len(scores) + 1)[:, np.newaxis]
        return sets.baseline_hazard(scores, sets.tied(sets.weights * causes))

    def _incidences(self, ratios: Floats, cumulative: Floats, firsts: Ints, lasts: Ints) -> Floats:
        """Share each fall in the chance of no event among the causes, in proportion to their hazards."""
        steps = np.diff(cumulative[:, np.newaxis, : lasts.max(initial=0) + 1], prepend=0)
        risks = np.empty((*ratios.shape, len(lasts)))
        for rows in gen_batches(len(firsts), max(_BATCH // steps.size, 1)) if len(firsts) else ():
            has_entered = np.arange(steps.shape[-1]) > firsts[rows, np.newaxis]
            total = (hazards := ratios[:, rows, np.newaxis] * steps * has_entered).sum(axis=0)
            free = np.exp(-np.cumsum(np.insert(total[:, :-1], 0, 0.0, axis=1), axis=1))
            risks[:, rows] = np.cumsum(free * exprel(-total) * hazards, axis=-1)[..., lasts]
        return risks

    def prediction_columns(self, scores: Floats) -> dict[str, NDArray[Any]]:
        each = zip(self.score_labels, scores, strict=True)
        return super().prediction_columns(scores) | {f"score_{label}": score for label, score in each}

    def formulas(self, times: Floats) -> dict[str, str]:
        if len(times):
            raise SettingError(
                "The risk of a competing event is a sum over every time of an event, and no formula. Leave "
                "the horizon out to export each cause's score, and take risks from `sparsemble predict`."
            )
        each = {f"score_{label}": f"{{{k}}}" for k, label in enumerate(self.score_labels)}
        return {"prediction": f"{{{self.main_score}}}"} | each

    def held_out_columns(self, held_out: Predicted) -> dict[str, NDArray[Any]]:
        columns = super().held_out_columns(held_out)
        return columns | {"event": np.array(["censored", *self.score_labels])[columns["event"]]}

    def describe(self, response: Response) -> list[Measure]:
        n_events, *follow_up = super().describe(response)
        n_competing = np.count_nonzero(survival_columns(response)[0]) - n_events.value
        return [
            n_events,
            Measure.fact("competing_events", "Competing events", n_competing, "count"),
            *follow_up,
        ]

    def ranking(self, held_out: Predicted) -> Floats:
        """Return the risks at the horizon, in which the other causes have a part, if there are such."""
        return super().ranking(held_out) if np.isnan(risks := risks_at_horizon(held_out)).any() else risks

    def concordance(self, held_out: Predicted) -> float:
        """Count a row with a competing event as outlasting every case (Wolbers et al., 2009)."""
        rows = within_folds(held_out)
        is_competing = (survival_columns(rows)[0] > 0) & ~self.cases(rows)
        times = np.where(is_competing, rows.values.max(), rows.values)
        return concordance(replace(self.of_main_cause(rows), values=times), self.ranking(held_out))


def _censored(column: EventColumn, codes: list[Any]) -> list[Any]:
    """Return the codes that were said to mark a censored time, or else those that read so."""
    if not column.censored:
        found = [code for code in codes if _CENSORED.fullmatch(level_label(code))]
        if found and not any(_DOUBTFUL.search(str(code)) for code in codes if code not in found):
            return found
        raise DataError(
            f"Which of the event's values, {list_names(codes)}, mark a censored time? Name each with "
            "--censored VALUE or, in Python, one in a column 'censored' of y. If none does, give 0."
        )
    for given in column.censored:
        if not any(is_same_code(code, given) for code in [*codes, 0]):
            raise DataError(
                f"The event is never {str(given)!r}. For censored times, give one of {list_names(codes)}."
            )
    return [code for code in codes if any(is_same_code(code, given) for given in column.censored)]
