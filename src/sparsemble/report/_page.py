"""A report as plain values, and the one template that turns them into a page."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Self, cast

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsemble._text import printable
from sparsemble._version import __version__
from sparsemble.report._canvas import plain_text

# matplotlib's settings belong to the process, so threads draw in turn.
_DRAWING = threading.Lock()


@dataclass(frozen=True)
class Plot:
    """A figure, drawn when the page is rendered."""

    title: str
    caption: str
    draw: Callable[[], Axes]


@dataclass(frozen=True)
class Table:
    """Rows of text. The columns in `text_columns` are set flush left, and the rest as figures.

    A pair is a figure with a note beneath it.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str | tuple[str, str]]]
    caption: str = ""
    text_columns: tuple[int, ...] = (0,)

    @classmethod
    def of(
        cls, columns: Mapping[str, Iterable[str]], caption: str, text_columns: tuple[int, ...] = (0,)
    ) -> Self:
        """Return the table that has these columns under their headings."""
        return cls(list(columns), list(zip(*columns.values(), strict=True)), caption, text_columns)


@dataclass(frozen=True)
class Equation:
    """A linear model: what it predicts, and its terms as a signed coefficient and a name."""

    title: str
    response: str
    terms: Sequence[tuple[str, str]]

    def __str__(self) -> str:
        return f"{self.response} = {' '.join(' '.join(filter(None, term)) for term in self.terms)}"


# Text is a paragraph, and a list of plots stands side by side.
Block = str | Plot | list[Plot] | Table | Equation


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it. One with nothing under it is left out."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True, kw_only=True)
class Page:
    """The answer, the evidence, what was done to the data, and the methods, in that order."""

    title: str
    subtitle: str
    warnings: Sequence[str] = ()
    answer: Sequence[str]
    key_figures: Sequence[tuple[str, str]] = ()
    evidence: Sequence[Section]
    assumptions: Sequence[str] = ()
    data: Sequence[str]
    methods: str
    references: Sequence[str] = ()

    def html(self) -> str:
        """Return one self-contained file."""
        environment = jinja2.Environment(
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
        )
        environment.filters.update(svg=_svg, kind=lambda block: type(block).__name__)
        files = resources.files(__package__)
        template = environment.from_string(files.joinpath("page.html").read_text("utf-8"))
        style = Markup(files.joinpath("page.css").read_text("utf-8"))
        return template.render(page=self, style=style, version=__version__)


def _svg(plot: Plot) -> Markup:
    """Draw a plot as an element of a page, with the same bytes whatever the user's matplotlib settings."""
    file = io.StringIO()
    with _DRAWING, matplotlib.rc_context(), warnings.catch_warnings():
        # Text stays text, so the browser finds a font for letters that matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": plot.title})
        figure = cast(Figure, plain_text(plot.draw)().figure)
        figure.savefig(file, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = file.getvalue()
    svg = svg[svg.index("<svg") :]
    # Within a page, namespaces are implied, and each figure's names for its groups would clash.
    svg = re.sub(r"<svg[^>]*>", lambda tag: re.sub(r' (xmlns\S*|width|height)="[^"]*"', "", tag[0]), svg)
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg))
