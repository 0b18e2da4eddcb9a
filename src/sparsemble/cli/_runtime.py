"""What surrounds every command: its workers, progress, warnings, errors and output folder."""

import functools
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from sparsemble.cli._console import printable, progress_display, say
from sparsemble.exceptions import SparsembleError

Command = Callable[..., None]

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="run",
    metavar="DIR",
    help="Folder for the results.",
)
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seed of every random choice."
)


class _Refusal(click.ClickException):
    exit_code = 2


def reports_errors(command: Command) -> Command:
    """Show each warning once, and turn an error that the user can put right into exit status 2."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        say_once = functools.cache(functools.partial(say, label="Warning:", err=True))
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say_once(str(message))
            try:
                command(**options)
            except SparsembleError as error:
                raise _Refusal(printable(" ".join(str(error).splitlines()))) from None
            except BrokenPipeError:
                raise
            except OSError as error:
                raise _Refusal(printable(f"{error}. Check the path, its permissions and the disk.")) from None

    return run


def computes(command: Command) -> Command:
    """Add `--jobs`, and run a command with those workers and with progress shown.

    The command leaves `n_jobs` at None, and its outermost loop takes the workers.
    """

    @click.option("--jobs", type=int, default=1, metavar="N", help="Number of workers; -1 for every core.")
    @reports_errors
    @functools.wraps(command)
    def run(jobs: int, **options: Any) -> None:
        from sparsemble._kernels.jit import announcing_compilation
        from sparsemble._parallel import reporting_progress, using_workers

        def announce() -> None:
            say("Compiling the numerical code for this machine. This happens once.", err=True)

        with (
            using_workers(jobs),
            announcing_compilation(announce),
            progress_display() as listener,
            reporting_progress(listener),
        ):
            command(**options)

    return run


def write_results(folder: Path, contents: Mapping[str, str | bytes]) -> None:
    """Write a command's files, all of them or none, and say where they are."""
    from sparsemble.io._atomic import write_files

    folder.mkdir(parents=True, exist_ok=True)
    write_files({folder / name: content for name, content in contents.items()})
    say(", ".join(str(folder / name) for name in contents), label="Wrote")
