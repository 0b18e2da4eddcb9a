"""What every plot shares: the palette, the axes, and labels that show users' text as typed.

Margins are set here by hand, since a layout engine would draw each figure twice.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from sparsemble._parallel import ignoring_warnings
from sparsemble._text import printable
from sparsemble._typing import Floats

# From Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, RED, SKY = "#0072B2", "#D55E00", "#56B4E9"
INK, GREY, PALE = "#1f2933", "#7b8794", "#e4e7eb"

# Lines differ in pattern too, for a page printed in grey.
LINE_STYLES = ((BLUE, "-"), (GREY, "--"), (RED, "-."), (SKY, ":"), (INK, "-"))
CUT_OFF: dict[str, Any] = {"color": RED, "linewidth": 1, "linestyle": "--"}
FONT_SIZE = 8.5
FULL_WIDTH, HALF_WIDTH = 7.2, 3.6
ROW_HEIGHT = 0.19

_LONGEST_NAME = 40

_Arguments = ParamSpec("_Arguments")
# Lengths are in points.
_DOT, _LINE = 4.0, 11.0
_DISTANCES = (6, 16, 27, 38, 49, 60)
_ANGLES = np.radians([0, 180, 90, 270, 45, 135, 315, 225])


def plain_text(draw: Callable[_Arguments, Axes]) -> Callable[_Arguments, Axes]:
    """Make a plot show all its text as typed, so that a user's $ starts no formula."""

    @wraps(draw)
    def drawn(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Axes:
        ax = draw(*args, **kwargs)
        # The numbers of an axis are still empty here, and matplotlib may set them as formulas.
        for text in ax.findobj(Text):
            if text.get_text():
                text.set(parse_math=False, usetex=False)
        return ax

    return drawn


def text_style(**style: Any) -> dict[str, Any]:
    """Return the keywords for a text in the house style."""
    return {"fontsize": FONT_SIZE, "color": INK, **style}


def short(name: object, most: int = _LONGEST_NAME) -> str:
    """Return a name that fits a plot. A long one loses its middle, as names often differ at the end."""
    text = printable(str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def canvas(
    ax: Axes | None,
    width: float = FULL_WIDTH,
    height: float = 2.2,
    *,
    left: float = 0.7,
    right: float = 0.2,
    bottom: float = 0.5,
    top: float = 0.15,
) -> Axes:
    """Return `ax`, or new axes, in the house style. `height` and the margins around it are in inches."""
    if ax is None:
        total = bottom + height + top
        box = (left / width, bottom / total, 1 - (left + right) / width, height / total)
        ax = Figure(figsize=(width, total), dpi=150).add_axes(box)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(labelsize=FONT_SIZE, color=GREY, labelcolor=INK, length=3)
    ax.locator_params(nbins=5)
    return ax


def named_rows(
    ax: Axes | None,
    names: Sequence[str],
    *,
    row_height: float = ROW_HEIGHT,
    bottom: float = 0.5,
    top: float = 0.35,
) -> Axes:
    """Return axes with a labelled row for each name, the first at the top and at height 0."""
    labels, n_rows = [short(name) for name in names], max(len(names), 2)
    left = min(max(map(text_width, labels), default=0) + 0.2, FULL_WIDTH * 0.6)
    ax = canvas(ax, height=row_height * (n_rows + 0.4), left=max(left, 0.5), bottom=bottom, top=top)
    _, height = size_in_points(ax)
    ax.set_yticks(range(len(labels)), labels, **text_style(fontsize=min(FONT_SIZE, height / n_rows)))
    ax.set_ylim(n_rows - 0.3, -0.7)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return ax


def text_width(text: str) -> float:
    """Return the width of a label, in inches."""
    font = FontProperties(size=FONT_SIZE)
    # A letter that the font lacks is reported when it is drawn.
    with ignoring_warnings():
        return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72


def size_in_points(ax: Axes) -> tuple[float, float]:
    """Return the width and height of the axes."""
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def label_axes(ax: Axes, x: str = "", y: str = "") -> None:
    """Name the axes."""
    ax.set_xlabel(x, **text_style())
    ax.set_ylabel(y, **text_style())


def share_axis(axis: Axis) -> None:
    """Mark an axis from 0% to 100%."""
    axis.set_ticks([0, 0.25, 0.5, 0.75, 1], ["0%", "25%", "50%", "75%", "100%"], **text_style())


def key(marker: str = "", color: str = BLUE, **style: Any) -> Line2D:
    """Return a sample of a marker, or with `linestyle` of a line, for `legend`."""
    return Line2D([], [], **{"marker": marker, "color": color, "linestyle": "none", **style})


def legend(ax: Axes, entries: Mapping[str, Artist], *, above: float = 0.0) -> None:
    """Put a one-line legend `above` points over the axes, flush with their right edge."""
    anchor = (1, 1 + above / size_in_points(ax)[1])
    spacing = {"handletextpad": 0.4, "columnspacing": 1.1, "handlelength": 1.4, "borderaxespad": 0.1}
    ax.legend(
        entries.values(),
        entries,
        loc="lower right",
        bbox_to_anchor=anchor,
        ncols=len(entries),
        frameon=False,
        fontsize=FONT_SIZE - 0.5,
        labelcolor=INK,
        **spacing,
    )


def dots(ax: Axes, x: ArrayLike, y: ArrayLike, color: str = BLUE) -> None:
    """Draw a point for each row. Many points are small and faint, and pixels even in a vector file."""
    many = np.size(x) > 1000
    size, alpha = (2.5, 0.3) if many else (4.5, 0.7)
    ax.plot(x, y, "o", color=color, markersize=size, markeredgewidth=0, alpha=alpha, rasterized=many)


def marked_rows(ax: Axes, x: ArrayLike, marked: ArrayLike, labels: tuple[str, str]) -> dict[str, Artist]:
    """Draw a dot in each of the `named_rows`, filled if it is marked. Return entries for `legend`."""
    values, filled = np.asarray(x), np.asarray(marked)
    return {
        label: ax.plot(values[rows], np.flatnonzero(rows), "o", color=BLUE, markerfacecolor=face, zorder=3)[0]
        for label, rows, face in zip(labels, (filled, ~filled), (BLUE, "white"), strict=True)
    }


def nothing_to_show(ax: Axes | None, reason: str) -> Axes:
    """Return axes that hold only a sentence."""
    ax = canvas(ax, height=0.5, bottom=0.1)
    ax.set_axis_off()
    ax.text(0.5, 0.5, reason, ha="center", va="center", transform=ax.transAxes, **text_style())
    return ax


def label_points(ax: Axes, labels: Sequence[str], points: Floats) -> None:
    """Name each point. A name that had to move away is tied to its point by a line."""
    ax.autoscale_view()
    size = size_in_points(ax)
    centres = (ax.transData - ax.transAxes).transform(points) * size
    taken = [Bbox([centre - _DOT, centre + _DOT]) for centre in centres]
    for label, point, centre in zip(labels, points, centres, strict=True):
        places = _places(centre, np.array([72 * text_width(label), _LINE]))
        box, distance = min(places, key=lambda place: _clashes(place[0], taken, size))
        taken.append(box.padded(1))
        tie = {"arrowstyle": "-", "color": GREY, "linewidth": 0.6, "shrinkA": 0, "shrinkB": _DOT}
        style = text_style(ha="center", va="center", arrowprops=tie if distance > _DISTANCES[0] else None)
        offset = box.get_points().mean(axis=0) - centre
        ax.annotate(label, tuple(point), tuple(offset), textcoords="offset points", **style)


def _places(centre: Floats, extent: Floats) -> Iterator[tuple[Bbox, int]]:
    for distance in _DISTANCES:
        for direction in np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]):
            middle = centre + distance * direction + np.round(direction) * extent / 2
            yield Bbox([middle - extent / 2, middle + extent / 2]), distance


def _clashes(box: Bbox, taken: list[Bbox], size: tuple[float, float]) -> int:
    is_outside = box.x0 < 0 or box.y0 < 0 or box.x1 > size[0] or box.y1 > size[1]
    return box.count_overlaps(taken) + len(taken) * int(is_outside)
