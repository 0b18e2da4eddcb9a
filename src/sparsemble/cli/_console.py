"""Everything that commands print. Users' text is shown as typed, never read as markup."""

import errno
import os
import shutil
import sys
import textwrap
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sparsemble._text import printable

if TYPE_CHECKING:
    from sparsemble._parallel import ProgressListener
    from sparsemble.report._page import Table as PageTable

_LABEL_WIDTH = 12
_LEAST_NAME_WIDTH = 26
_QUIET_SECONDS = 1.0
_LOG_SECONDS = 5.0


def _width() -> int:
    return max(40, min(shutil.get_terminal_size().columns, 100))


def echo(text: str, *, err: bool = False, nl: bool = True) -> None:
    """Print text as it is, or drop it if nobody reads any longer."""
    stream = sys.stderr if err else sys.stdout
    try:
        click.echo(text, stream, nl=nl)
    except OSError as error:
        # A reader that has left, as `head` does, must not cost the files that are still to be written.
        # Windows reports that as EINVAL.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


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
    echo(paragraph, err=err)


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table with names in its first column, which folds if it must, and figures in the rest."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    table.add_column(Text(header[0]), overflow="fold")
    for title in header[1:]:
        table.add_column(Text(title), justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    # Rich would squeeze the names to nothing before it let a table run over.
    names, *others = (max(map(cell_len, column)) + 2 for column in zip(header, *rows, strict=True))
    console = Console(width=max(_width(), sum(others) + min(names, _LEAST_NAME_WIDTH)))
    with console.capture() as captured:
        console.print(table)
    echo(captured.get(), nl=False)


def show_figures(table: "PageTable") -> None:
    """Print a table of a page, without the notes beneath its figures or its later columns of text."""
    kept = [j for j in range(len(table.header)) if j == 0 or j not in table.text_columns]
    cells = [[row[j] for j in kept] for row in table.rows]
    rows = [[cell if isinstance(cell, str) else cell[0] for cell in row] for row in cells]
    say()
    show_table([table.header[j] for j in kept], rows)


class _Progress:
    """Shows each loop that outlasts a quiet spell, even while its first task is still running."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._in_place = sys.stderr.isatty()
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("")
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def update(self, label: str, done: int, total: int) -> None:
        with self._lock:
            self._bar.update(self._task, description=label, completed=done, total=total)
            if done < total and self._timer is None:
                self._show_after(_QUIET_SECONDS)
            elif done >= total and self._timer is not None:
                self._timer.cancel()
                self._timer = None
                self._bar.live.stop()

    def _show_after(self, seconds: float) -> None:
        self._timer = threading.Timer(seconds, self._show)
        self._timer.daemon = True
        self._timer.start()

    def _show(self) -> None:
        with self._lock:
            if self._timer is not threading.current_thread():
                return
            if self._in_place:
                self._bar.start()
                # Ctrl-C ends the process on the spot, which would leave the cursor hidden.
                self._bar.console.show_cursor()
            else:
                # Rich shows nothing in a log until the work is over.
                task = self._bar.tasks[0]
                echo(f"{task.description} {task.completed}/{task.total}", err=True)
                self._show_after(_LOG_SECONDS)


@contextmanager
def progress_display() -> Iterator["ProgressListener"]:
    """Give a listener that shows long work on standard error: in place on a terminal, or else as a log."""
    progress = _Progress()
    try:
        yield progress.update
    finally:
        progress.update("", 0, 0)
