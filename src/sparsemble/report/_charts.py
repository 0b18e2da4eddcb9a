"""Charts and tables of held-out predictions. Those of an event take it as two classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import betaincinv
from sklearn.metrics import auc, confusion_matrix, roc_curve

from sparsemble._outcomes import Predicted
from sparsemble._outcomes.classes import as_event
from sparsemble._outcomes.ranks import at_risk, cumulative_incidence
from sparsemble._text import percent
from sparsemble._typing import Floats
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import GREY, HALF_WIDTH, SKY, text_style
from sparsemble.report._page import Plot, Table

_RISK_GROUPS = {1: ["All"], 2: ["Low", "High"], 3: ["Low", "Middle", "High"]}


@dataclass(frozen=True)
class Series:
    """Points, and how to join them. `ends` gives each point a bar from its first row to its second."""

    style: Literal["dots", "line", "steps", "marked"]
    x: Floats
    y: Floats
    label: str = ""
    ends: Floats | None = None


@dataclass(frozen=True, kw_only=True)
class Chart:
    """A square plot. An axis named in `shares` runs from 0% to 100%. With no series, `note` says why."""

    title: str
    caption: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    shares: Literal["", "x", "y", "xy"] = ""
    y_limits: tuple[float, float] | None = None
    has_diagonal: bool = True
    note: str = ""
    # Under the label of each series, its numbers at risk at some times.
    at_risk: Mapping[str, Mapping[float, int]] = field(default_factory=dict)


def predictions_chart(held_out: Predicted) -> Chart:
    """Return the observed numbers against the predicted."""
    return Chart(
        title="Held-out predictions",
        caption="Each row is predicted by a model that never saw it. Perfect predictions lie on the line.",
        x_label="Predicted when held out",
        y_label="Observed",
        series=[Series("dots", held_out.predictions, held_out.response.values)],
    )


def roc_chart(held_out: Predicted, event: str) -> Chart:
    """Return the ROC curve."""
    response, series, note = held_out.response, [], "The rows are all of one class."
    if np.ptp(response.values) > 0:
        false, true, _ = roc_curve(response.values, held_out.predictions, sample_weight=response.weights)
        series, note = [Series("line", false, true)], f"Area under the curve: {auc(false, true):.2f}"
    return Chart(
        title="ROC curve",
        caption=f"How well held-out probabilities pick out {event}, over all cut-offs. Guessing follows the "
        "line.",
        x_label="False positive rate",
        y_label="True positive rate",
        series=series,
        shares="xy",
        note=note,
    )


def calibration_chart(held_out: Predicted, event: str) -> Chart:
    """Return the observed share of an event in 2 to 10 equal bins of its probability."""
    probabilities, weights = held_out.predictions, held_out.response.weights
    n_bins = int(np.clip(len(probabilities) // 12, 2, 10))
    edges = np.quantile(probabilities, np.arange(1, n_bins) / n_bins)
    bins = np.unique(np.searchsorted(edges, probabilities), return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    observed = np.bincount(bins, weights * held_out.response.values) / totals
    # Jeffreys intervals, on as many rows as the unequal weights are worth.
    sizes = totals**2 / np.bincount(bins, weights**2)
    low, high = betaincinv(observed * sizes + 0.5, (1 - observed) * sizes + 0.5, [[0.025], [0.975]])
    ends = np.array([np.where(observed == 0, 0, low), np.where(observed == 1, 1, high)])
    return Chart(
        title="Calibration",
        caption=f"How often {event} among rows with similar held-out probabilities, with 95% intervals. "
        "Probabilities that mean what they say lie on the line.",
        x_label="Predicted probability",
        y_label="Observed share",
        series=[Series("marked", np.bincount(bins, weights * probabilities) / totals, observed, ends=ends)],
        shares="xy",
    )


def decision_chart(held_out: Predicted, event: str) -> Chart:
    """Return the net benefit of acting on the rows above each threshold, on all of them, and on none."""
    response, thresholds = held_out.response, np.arange(1, 100) / 100
    costs, cases = thresholds / (1 - thresholds), response.shares * response.values
    n_passed = np.searchsorted(thresholds, held_out.predictions)
    true, false = (
        np.cumsum(np.bincount(n_passed, shares, 100)[::-1])[::-1][1:]
        for shares in (cases, response.shares - cases)
    )
    prevalence = float(cases.sum())
    series = [
        Series("line", thresholds, true - costs * false, "By the model"),
        Series("line", thresholds, prevalence - costs * (1 - prevalence), "On all"),
        Series("line", thresholds, 0 * thresholds, "On none"),
    ]
    has_both = np.ptp(response.values) > 0
    return Chart(
        title="Decision curve",
        caption=f"The net benefit of acting when the probability of {event} passes a threshold: cases found "
        "per row, less false alarms weighed by the threshold's odds. The model helps where its curve is the "
        "highest.",
        x_label="Threshold probability",
        y_label="Net benefit",
        series=series if has_both else [],
        shares="x",
        y_limits=(-0.25 * prevalence, 1.05 * prevalence),
        has_diagonal=False,
        note="" if has_both else "The rows are all of one class.",
    )


def of_likeliest_label(held_out: Predicted) -> Predicted:
    """Return rows of several classes as the event that their most probable label is right."""
    response, probabilities = held_out.response, held_out.predictions
    is_right = probabilities.argmax(axis=1) == response.values
    return as_event(held_out, is_right, probabilities.max(axis=1), response.weights)


def confusion_table(held_out: Predicted, target: str) -> Table:
    """Return how often each of several classes was given each label."""
    response, labels = held_out.response, held_out.response.outcome.score_labels
    given, codes = held_out.predictions.argmax(axis=1), range(len(labels))
    counts = confusion_matrix(response.values, given, labels=codes, sample_weight=response.weights)
    rows = [
        [label, *(f"{n:,.0f}" for n in row), percent(row[k] / row.sum()) if row.any() else ""]
        for k, label, row in zip(codes, labels, counts, strict=True)
    ]
    caption = (
        f"Confusion matrix. A row is the observed {target}, and a column the most probable label when "
        f"the row was held out.{' Rows count by their weights.' * response.is_weighted}"
    )
    return Table(["Observed", *labels, "Right"], rows, caption)


def matched_sets_chart(held_out: Predicted) -> Chart:
    """Return the mean score of each matched set's cases against that of its controls."""
    response = held_out.response
    means = pd.Series(held_out.scores[0]).groupby([response.stratum_codes, response.values]).mean().unstack()
    return Chart(
        title="Cases against their controls",
        caption="Each dot is a matched set, scored by a model that never saw it. Above the line, its cases "
        "score higher than its controls.",
        x_label="Mean score of the controls",
        y_label="Mean score of the cases",
        series=[Series("dots", *means.dropna().to_numpy().T)],
    )


def risk_groups(held_out: Predicted, risks: Floats, target: str) -> list[Chart | Table]:
    """Return the observed curve of each third of the rows by predicted risk, and the numbers at risk."""
    response = held_out.response
    cause, has_rivals = response.outcome.main_score + 1, len(response.outcome.score_labels) > 1
    thirds = np.unique(np.searchsorted(np.quantile(risks, [1 / 3, 2 / 3]), risks), return_inverse=True)[1]
    start, end = 0 if response.entries is None else response.entries.min(), response.values.max()
    marks = [float(mark) for mark in MaxNLocator(4).tick_values(start, end) if start <= mark <= end]
    series, rows, counts = [], [], {}
    for third, name in enumerate(_RISK_GROUPS[thirds.max() + 1]):
        own = response.take(np.flatnonzero(thirds == third))
        x, y = cumulative_incidence(own, cause)
        y = np.r_[0, y, y.max(initial=0)]
        series.append(Series("steps", np.r_[start, x, own.values.max()], y if has_rivals else 1 - y, name))
        counts[name] = {mark: int(at_risk(own, mark).sum()) for mark in marks}
        rows.append(
            [name, *(f"{n:,}" for n in (len(own), np.sum(own.events == cause), *counts[name].values()))]
        )
    chart = Chart(
        title="Cumulative incidence" if has_rivals else "Kaplan-Meier curves",
        caption="Rows are divided into thirds by the risk that they got when held out. The further apart the "
        "curves, the better the model tells risks apart. Their ends rest on few rows.",
        x_label=target,
        y_label="Had the event" if has_rivals else "Free of the event",
        series=series,
        shares="y",
        has_diagonal=False,
        at_risk=counts,
    )
    header = ["Held-out risk", "Rows", "Events", *(f"At risk at {mark:g}" for mark in marks)]
    return [chart, Table(header, rows, "The rows behind the curves.")]


def as_blocks(figures: Sequence[Chart | Table]) -> tuple[list[Plot], list[Table]]:
    """Return an outcome's charts and tables as blocks of a page."""
    charts = [one for one in figures if isinstance(one, Chart)]
    plots = [Plot(one.title, one.caption, partial(draw_chart, one)) for one in charts]
    return plots, [one for one in figures if isinstance(one, Table)]


def draw_chart(chart: Chart, ax: Axes | None = None) -> Axes:
    """Draw a chart on square axes."""
    if not chart.series:
        return canvas.nothing_to_show(ax, chart.note)
    has_legend = any(series.label for series in chart.series)
    ax = canvas.canvas(
        ax, HALF_WIDTH, HALF_WIDTH - 1, left=0.8, top=0.3, bottom=0.5 + 0.2 * len(chart.at_risk)
    )
    keys = {}
    for series, (color, pattern) in zip(chart.series, cycle(canvas.LINE_STYLES)):
        _draw_series(ax, series, color, pattern)
        keys[series.label] = canvas.key(color=color, linestyle=pattern)
    for name in chart.shares:
        canvas.share_axis(ax.xaxis if name == "x" else ax.yaxis)
        ax.set(**{f"{name}lim": (-0.02, 1.02)})
    if chart.y_limits is not None:
        ax.set_ylim(chart.y_limits)
    if chart.has_diagonal:
        ends = [*ax.get_xlim(), *ax.get_ylim()]
        span = min(ends), max(ends)
        ax.plot(span, span, color=GREY, linewidth=0.8, linestyle="--", zorder=1)
        ax.set(xlim=span, ylim=span)
    if has_legend:
        canvas.legend(ax, keys)
    for line, (label, counts) in enumerate(chart.at_risk.items()):
        place = {"xytext": (0, -38 - 10 * line), "textcoords": "offset points", **text_style(fontsize=7)}
        ax.annotate(f"{label}, at risk", (-0.3, 0), xycoords="axes fraction", **place)
        ax.set_xticks(list(counts))
        for time, n in counts.items():
            ax.annotate(f"{n:,}", (time, 0), xycoords=ax.get_xaxis_transform(), ha="center", **place)
    if chart.note:
        ax.text(0.96, 0.05, chart.note, ha="right", transform=ax.transAxes, **text_style())
    canvas.label_axes(ax, canvas.short(chart.x_label), canvas.short(chart.y_label))
    return ax


def _draw_series(ax: Axes, series: Series, color: str, pattern: str) -> None:
    if series.ends is not None:
        ax.vlines(series.x, *series.ends, color=SKY)
    if series.style == "dots":
        canvas.dots(ax, series.x, series.y, color)
    elif series.style == "marked":
        ax.plot(series.x, series.y, "o-", color=color, linewidth=1, markersize=4.5)
    else:
        joined = "steps-post" if series.style == "steps" else "default"
        ax.plot(series.x, series.y, color=color, linestyle=pattern, linewidth=1.6, drawstyle=joined)
