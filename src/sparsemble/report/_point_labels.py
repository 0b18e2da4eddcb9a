"""Names beside the points of a scatter plot, each in the nearest free place."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from sparsemble._typing import Floats
from sparsemble.report import _canvas as canvas

# Lengths are in points.
_DOT, _LINE = 4.0, 11.0
_DISTANCES = (6, 16, 27, 38, 49, 60)
_ANGLES = np.radians([0, 180, 90, 270, 45, 135, 315, 225])


def label_points(ax: Axes, labels: Sequence[str], points: Floats) -> None:
    """Name each point. A name that had to move away is tied to its point by a line."""
    ax.autoscale_view()
    size = canvas.size_in_points(ax)
    centres = (ax.transData - ax.transAxes).transform(points) * size
    taken = [Bbox([centre - _DOT, centre + _DOT]) for centre in centres]
    for label, point, centre in zip(labels, points, centres, strict=True):
        places = _places(centre, np.array([72 * canvas.text_width(label), _LINE]))
        box, distance = min(places, key=lambda place: _clashes(place[0], taken, size))
        taken.append(box.padded(1))
        tie = {"arrowstyle": "-", "color": canvas.GREY, "linewidth": 0.6, "shrinkA": 0, "shrinkB": _DOT}
        style = canvas.text_style(
            ha="center", va="center", arrowprops=tie if distance > _DISTANCES[0] else None
        )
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
