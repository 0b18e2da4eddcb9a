"""Drawing what a family describes, with no knowledge of which family it is."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle

from matplotlib.axes import Axes

from sparsemble._families.exhibits import Chart, Exhibit, Series
from sparsemble.report import _canvas as canvas
from sparsemble.report._canvas import BLUE, GREY, HALF_WIDTH, RED, SKY, text_style
from sparsemble.report._page import Plot, Table

# Lines differ in pattern too, for a page printed in grey.
_LOOKS = ((BLUE, "-"), (GREY, "--"), (RED, "-."), (SKY, ":"))


def as_blocks(exhibits: Sequence[Exhibit]) -> tuple[list[Plot], list[Table]]:
    """Return a family's charts and tables as blocks of a page."""
    return (
        [
            Plot(one.title, one.caption, partial(draw_chart, one))
            for one in exhibits
            if isinstance(one, Chart)
        ],
        [Table(one.header, one.rows, one.caption) for one in exhibits if not isinstance(one, Chart)],
    )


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
