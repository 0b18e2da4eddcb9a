"""Everything that commands print. Users' text is shown as typed, never read as markup."""

import os
import shutil
import sys
import textwrap
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click

from sparsemble._text import printable

if TYPE_CHECKING:
    from sparsemble._parallel import ProgressListener

_LABEL_WIDTH = 12
_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 5.0
_ERASE_LINE = "\r\x1b[K"


def _width() -> int:
    return max(40, min(shutil.get_terminal_size().columns, 100))


def echo(text: str, *, err: bool = False, nl: bool = True) -> None:
    """Print text as it is, or drop it if nobody reads any longer."""
    stream = sys.stderr if err else sys.stdout
    try:
        click.echo(text, stream, nl=nl)
    except BrokenPipeError:
        # A reader that has left, as `head` does, must not cost the files that are still to be written.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(text: str = "", *, label: str = "", err: bool = False) -> None:
    """Print a wrapped paragraph, hanging from its label if it has one."""
    margin = f"{label:<{_LABEL_WIDTH - 1}} " if label else ""
    paragraph = textwrap.fill(
        printable(text),
        _width(),
        initial_indent=margin,
        subsequent_indent=" " * len(margin),
        break_long_words=False,
        break_on_hyphens=False,
    )
    # A note may come while a progress bar holds the line.
    echo(_ERASE_LINE + paragraph if err and sys.stderr.isatty() else paragraph, err=err)


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table with names in its first column, which folds if it must, and figures in the rest."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    table.add_column(Text(header[0]), overflow="fold")
    for title in header[1:]:
        table.add_column(Text(title), justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=_width())
    with console.capture() as captured:
        console.print(table)
    echo(captured.get(), nl=False)


class _Progress:
    """Shows each loop that outlasts a quiet spell, even while its first task is still running."""

    def __init__(self) -> None:
        self._in_place = sys.stderr.isatty()
        self._lock = threading.Lock()
        self._line = ""
        self._is_drawn = False
        self._timer: threading.Timer | None = None
        self._delay = _QUIET_SECONDS

    def update(self, label: str, done: int, total: int) -> None:
        with self._lock:
            self._line = f"{label} [{'#' * (20 * done // total):<20}] {done}/{total}" if done < total else ""
            if not self._line:
                self._erase()
            elif self._timer is None:
                self._timer = threading.Timer(self._delay, self._draw)
                self._timer.daemon = True
                self._timer.start()

    def _draw(self) -> None:
        with self._lock:
            self._timer = None
            if self._line:
                self._erase()
                echo(self._line, err=True, nl=not self._in_place)
                self._is_drawn = self._in_place
                self._delay = _REDRAW_SECONDS if self._in_place else _LOG_SECONDS

    def _erase(self) -> None:
        if self._is_drawn:
            echo(_ERASE_LINE, err=True, nl=False)
        self._is_drawn = False

    def close(self) -> None:
        self.update("", 0, 0)
        if timer := self._timer:
            timer.cancel()


@contextmanager
def progress_display() -> Iterator["ProgressListener"]:
    """Give a listener that shows long work on standard error: in place on a terminal, or else as a log."""
    with closing(_Progress()) as progress:
        yield progress.update
