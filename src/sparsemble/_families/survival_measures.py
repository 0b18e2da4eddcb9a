"""How censored times are described and judged. A row's values are its event, 0 or 1, and its time."""

from dataclasses import replace

import numpy as np

from sparsemble._families.base import Predicted, Response
from sparsemble._families.binomial import as_event
from sparsemble._families.censoring import concordant_pairs, kaplan_meier
from sparsemble._families.event_measures import calibration_chart, decision_chart, event_measures
from sparsemble._families.exhibits import Chart, Exhibit, Series, Tally
from sparsemble._families.measure import Measure, fact
from sparsemble._text import figure
from sparsemble._typing import Bools, Floats

_RISK_GROUPS = {1: ["All"], 2: ["Low", "High"], 3: ["Low", "Middle", "High"]}


def survival_columns(response: Response) -> tuple[Floats, Floats, Floats]:
    """Return the events, times and weights."""
    return response.values[:, 0], response.values[:, 1], response.weights


def describe_times(response: Response) -> list[Measure]:
    """Return the number of events, and the follow-up, whose median is the reversed Kaplan-Meier curve's."""
    events, times, weights = survival_columns(response)
    ends, followed = kaplan_meier(1 - events, times, weights)
    median = ends[followed <= 0.5 + 1e-12].min(initial=np.inf)
    return [
        fact("events", "Events", events.sum(), "count", is_key=True),
        fact("median_follow_up", "Median follow-up", median if np.isfinite(median) else np.nan),
        fact("longest_follow_up", "Longest follow-up", times.max()),
    ]


def concordance(held_out: Predicted) -> float:
    """Return Harrell's concordance, over the pairs of rows that the same model scored."""
    pairs = np.zeros(2)
    for fold in np.unique(held_out.folds):
        rows = np.flatnonzero(held_out.folds == fold)
        pairs += concordant_pairs(*survival_columns(held_out.response.take(rows)), held_out.scores[0, rows])
    return pairs[0] / pairs[1] if pairs[1] else np.nan


def censoring_weights(events: Floats, times: Floats, weights: Floats, horizon: float) -> Floats:
    """Return weights by which the rows whose state at the horizon is known stand for those censored."""
    # Ranks put an event just before a censoring at the same time, as the risk sets do.
    distinct, ranks = np.unique(np.append(times, horizon), return_inverse=True)
    moments, last = ranks[:-1] + (1 - events) / 2, ranks[-1]
    ends, followed = kaplan_meier(1 - events, moments, weights)
    chances = np.append(1.0, followed)[np.searchsorted(ends, np.minimum(moments, last))]
    is_known = (events == 1) | (times >= distinct[last])
    return np.divide(weights, chances, out=np.zeros(len(times)), where=is_known)


def at_horizon(held_out: Predicted, risks: Floats) -> tuple[Predicted, Bools] | None:
    """Return whether the event came by the horizon, and the rows where that is known, if follow-up lasts."""
    (events, times, weights), horizon = survival_columns(held_out.response), held_out.cuts.horizon
    if horizon is None or horizon > times.max():
        return None
    weights = censoring_weights(events, times, weights, horizon)
    event = as_event(held_out, (events == 1) & (times <= horizon), risks, weights)
    return event.take(np.flatnonzero(weights)), weights > 0


def survival_measures(held_out: Predicted, risks: Floats) -> list[Measure]:
    """Return the concordance and, with censoring weights, the measures of the risks at the horizon."""
    guide = "Harrell's share of pairs put in the right order; chance is 0.5"
    has_event = held_out.response.values[:, 0] == 1
    measures = [
        Measure("concordance", "Concordance", "share", lambda: concordance(held_out), guide, True, has_event)
    ]
    if (found := at_horizon(held_out, risks)) is None:
        return measures
    event, is_known = found
    known, by = event.response, f"at time {held_out.cuts.horizon:g}"
    observed, predicted = known.values @ known.shares, risks @ held_out.response.shares
    measures += [
        Measure("observed_risk", f"Observed risk {by}", "share", lambda: observed, "By Kaplan-Meier"),
        Measure(
            "predicted_risk", f"Predicted risk {by}", "share", lambda: predicted, "The mean over the rows"
        ),
    ]
    for one in event_measures(event):
        support = is_known.copy()
        support[is_known] = True if one.support is None else one.support
        measures.append(replace(one, title=f"{one.title} {by}", support=support))
    return measures


def horizon_charts(held_out: Predicted, risks: Floats, target: str) -> list[Exhibit]:
    """Return the calibration and the decision curve of the risks at the horizon."""
    if (found := at_horizon(held_out, risks)) is None:
        return []
    event = found[0]
    known, by = event.response, f"by {target} = {held_out.cuts.horizon:g}"
    return [
        calibration_chart(event.predictions, known.values, known.weights, f"the event came {by}"),
        decision_chart(event, f"the event {by}"),
    ]


def risk_groups(held_out: Predicted, target: str) -> list[Exhibit]:
    """Return the Kaplan-Meier curve of each third of the rows by risk score, and the numbers at risk."""
    risks = held_out.scores[0]
    thirds = np.unique(np.searchsorted(np.quantile(risks, [1 / 3, 2 / 3]), risks), return_inverse=True)[1]
    marks = np.linspace(0, held_out.response.values[:, 1].max(), 5)[1:-1]
    series, rows = [], []
    for third, name in enumerate(_RISK_GROUPS[thirds.max() + 1]):
        events, times, weights = survival_columns(held_out.response.take(np.flatnonzero(thirds == third)))
        x, y = kaplan_meier(events, times, weights)
        series.append(Series("steps", np.r_[0, x, times.max()], np.r_[1, y, y.min(initial=1)], name))
        counts = [len(times), int(events.sum()), *(times[:, np.newaxis] >= marks).sum(axis=0)]
        rows.append([name, *(f"{n:,}" for n in counts)])
    chart = Chart(
        title="Kaplan-Meier curves",
        caption="Rows are divided into thirds by the risk score that they got when held out. The further "
        "apart the curves, the better the model tells risks apart. Their ends rest on few rows.",
        x_label=target,
        y_label="Free of the event",
        series=series,
        shares="y",
        has_diagonal=False,
    )
    header = ["Held-out risk", "Rows", "Events", *(f"At risk at {figure(mark)}" for mark in marks)]
    return [chart, Tally(header, rows, "The rows behind the Kaplan-Meier curves.")]
