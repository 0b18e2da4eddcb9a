"""Everything that commands print. Users' text is shown as typed, never read as markup."""

import shutil
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from sparsemble._text import printable

if TYPE_CHECKING:
    from sparsemble._parallel import ProgressListener

_LABEL_WIDTH = 12
_QUIET_SECONDS = 1.0
_LOG_SECONDS = 5.0


def _width() -> int:
    return max(40, min(shutil.get_terminal_size().columns, 100))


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
    click.echo(paragraph, err=err)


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
    Console(width=_width()).print(table)


@contextmanager
def progress_display() -> Iterator["ProgressListener"]:
    """Give a listener that shows long work on standard error: in place on a terminal, or else as a log."""
    in_place = sys.stderr.isatty()
    due, shown = time.monotonic() + _QUIET_SECONDS, False

    def clear() -> None:
        nonlocal shown
        if shown and in_place:
            click.echo("\r\x1b[K", err=True, nl=False)
        shown = False

    def listen(label: str, done: int, total: int) -> None:
        nonlocal due, shown
        clear()
        if done < total and time.monotonic() >= due:
            filled = 20 * done // total
            click.echo(f"{label} [{'#' * filled:<20}] {done}/{total}", err=True, nl=not in_place)
            due, shown = time.monotonic() + (0 if in_place else _LOG_SECONDS), True

    try:
        yield listen
    finally:
        clear()
