"""Held-out predictions against what was observed."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle

from matplotlib.axes import Axes

from sparsemble.evaluation import Assessment
from sparsemble.evaluation._assessment import evidence_of
from sparsemble.exceptions import SettingError
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import BLUE, GREY, HALF_WIDTH, RED, SKY, plain_text, text_style
from sparsemble.report._charts import Chart, Series
from sparsemble.report._page import Plot, Table
from sparsemble.report._presenters import present

# Lines differ in pattern too, for a page printed in grey.
_LOOKS = ((BLUE, "-"), (GREY, "--"), (RED, "-."), (SKY, ":"))
_PLOTTERS = {
    "Held-out predictions": "plot_predictions",
    "ROC curve": "plot_roc",
    "Calibration": "plot_calibration",
    "Kaplan-Meier curves": "plot_risk_groups",
}


@plain_text
def plot_predictions(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw held-out predictions of a numeric response against the observations.

    Parameters
    ----------
    assessment : Assessment
        What `assess` returned for a regressor.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    return _draw("Held-out predictions", assessment, ax)


@plain_text
def plot_roc(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw the ROC curve of the held-out probabilities, pooled over the first round of folds.

    Parameters
    ----------
    assessment : Assessment
        What `assess` returned for a classifier.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    return _draw("ROC curve", assessment, ax)


@plain_text
def plot_calibration(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw the observed share of the second class, or of right labels, against its held-out probability.

    Rows are sorted by probability into 2 to 10 bins of equal size. A bar is a bin's 95% Jeffreys interval.

    Parameters
    ----------
    assessment : Assessment
        What `assess` returned for a classifier.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    return _draw("Calibration", assessment, ax)


@plain_text
def plot_risk_groups(assessment: Assessment, *, ax: Axes | None = None) -> Axes:
    """Draw the Kaplan-Meier curve of each third of the rows, by held-out risk score.

    Parameters
    ----------
    assessment : Assessment
        What `assess` returned for a censored time.
    ax : matplotlib Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not manage.

    Returns
    -------
    matplotlib Axes
    """
    return _draw("Kaplan-Meier curves", assessment, ax)


def held_out_figures(assessment: Assessment, target: str | None = None) -> list[Chart | Table]:
    """Return the outcome's charts and tables of held-out predictions."""
    held_out = evidence_of(assessment).first_round
    name = target or held_out.response.roles.get("target", "the response")
    return present(held_out.response.outcome).figures(held_out, name)


def _draw(title: str, assessment: Assessment, ax: Axes | None) -> Axes:
    charts = {shown.title: shown for shown in held_out_figures(assessment) if isinstance(shown, Chart)}
    if title not in charts:
        others = " or ".join(_PLOTTERS.get(other, "fit_report") for other in charts)
        kind = evidence_of(assessment).outcome.description
        raise SettingError(f"This plot is not for {kind}. Use {others}.")
    return draw_chart(charts[title], ax)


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
    ax = canvas.canvas(ax, HALF_WIDTH, HALF_WIDTH - 1, left=0.8, top=0.3)
    keys = {}
    for series, (color, pattern) in zip(chart.series, cycle(_LOOKS)):
        _draw_series(ax, series, color, pattern)
        keys[series.label] = canvas.key(color=color, linestyle=pattern)
    for name in chart.shares:
        canvas.share_axis(getattr(ax, f"{name}axis"))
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
