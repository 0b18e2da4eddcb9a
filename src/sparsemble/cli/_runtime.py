"""What surrounds every command: its workers, progress, interruption, warnings, errors and output folder."""

import errno
import functools
import multiprocessing
import os
import signal
import socket
import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsemble._settings import spelling
from sparsemble._write_lock import write_lock
from sparsemble.cli._console import printable, progress_display, say
from sparsemble.exceptions import RowError, SettingError, SparsembleError

if TYPE_CHECKING:
    import pandas as pd

Command = Callable[..., None]

# More than this is a slip of the keyboard, not a script written for a larger machine.
_MOST_JOBS = 1024
# The files that each command writes.
_RESULT_SETS: list[set[str]] = []

seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Seed of every random choice."
)
_STOPS = (signal.SIGINT, signal.SIGTERM)


class _Refusal(click.ClickException):
    exit_code = 2

    def format_message(self) -> str:
        return printable(self.message)


def reports_errors(command: Command) -> Command:
    """Obey Ctrl-C, call settings by their flags, show each warning once, and give status 2 to an error."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        say_once = functools.cache(functools.partial(say, label="Warning:", err=True))
        with _stopping_on_interrupt(), spelling(_flags()), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say_once(str(message))
            try:
                command(**options)
            except SparsembleError as error:
                raise _Refusal(" ".join(str(error).splitlines())) from None
            except BrokenPipeError:
                raise
            except OSError as error:
                remedy = "Check the path, its permissions and the disk, and close the file if it is open."
                raise _Refusal(f"{error}. {remedy}") from None

    return run


def _flags() -> dict[str, str]:
    """Return the running command's flag for each of its settings."""
    context = click.get_current_context(silent=True)
    options = [one for one in (context.command.params if context else ()) if isinstance(one, click.Option)]
    return {name: one.opts[0] for one in options for name in (str(one.name), one.opts[0].removeprefix("--"))}


@contextmanager
def naming_rows(labels: Sequence[object]) -> Iterator[None]:
    """Have an error name a row by its identifier, or its number in the file, and not by its position."""
    try:
        yield
    except RowError as error:
        raise error.by_label(labels[error.position]) from None


def computes(command: Command) -> Command:
    """Add `--jobs` and `--scheduler`, and run a command with those workers and with progress shown.

    The command leaves `n_jobs` at None, and its outermost loop takes the workers.
    """

    @click.option("--jobs", type=int, default=1, metavar="N", help="Number of workers; -1 for every core.")
    @click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
    @reports_errors
    @functools.wraps(command)
    def run(jobs: int, scheduler: str | None, **options: Any) -> None:
        from sparsemble._kernels.jit import announcing_compilation
        from sparsemble._parallel import reporting_progress

        def announce() -> None:
            say("Compiling the numerical code for this machine. This happens once.", err=True)

        with (
            _workers(jobs, scheduler),
            announcing_compilation(announce),
            progress_display() as listener,
            reporting_progress(listener),
        ):
            command(**options)

    return run


def _workers(jobs: int, scheduler: str | None) -> AbstractContextManager[Any]:
    from sparsemble._parallel import n_cores, using_workers

    if scheduler is not None:
        if jobs != 1:
            raise SettingError("A cluster uses all of its workers. Give --jobs or --scheduler, not both.")
        if not scheduler.strip():
            raise SettingError("--scheduler is empty. Give the address that `dask scheduler` prints.")
        try:
            from sparsemble._parallel.cluster import using_cluster
        except ImportError:
            raise SettingError("A scheduler needs Dask. Run: pip install 'sparsemble[dask]'") from None
        return using_cluster(scheduler)
    cores = n_cores()
    if jobs != -1 and not 1 <= jobs <= max(cores, _MOST_JOBS):
        raise SettingError(f"--jobs is {jobs}; give 1 to {cores} on this machine, or -1 for every core.")
    if jobs > cores:
        say(f"Using --jobs {cores}, the number of cores here: more would be slower.", err=True)
    return using_workers(min(jobs, cores))


def results_folder(*names: str, default: str = "run") -> Callable[[Command], Command]:
    """Add `--out`, and before any work refuse a folder where the files of these names cannot be written.

    A name may hold one of the command's parameters, as in "{name}.csv".
    """
    _RESULT_SETS.append(set(names))

    def decorate(command: Command) -> Command:
        @click.option(
            "--out",
            type=click.Path(file_okay=False, path_type=Path),
            default=default,
            metavar="DIR",
            help="Folder for the results.",
        )
        @functools.wraps(command)
        def run(**options: Any) -> None:
            check_outputs(options["out"] / name.format_map(options) for name in names)
            command(**options)

        return run

    return decorate


def check_outputs(paths: Iterable[Path]) -> None:
    """Refuse a path that cannot be written, or that is a file which the running command reads."""
    inputs = _inputs(click.get_current_context())
    for path in paths:
        try:
            # Resolved first, because "absent/../data.csv" exists only once its folders are made.
            real = Path(os.path.realpath(path))
            if real.exists() and any(map(real.samefile, inputs)):
                raise _Refusal(f"--out would overwrite {path}, which is an input. Choose another.")
            _try_writing(real)
        except OSError as error:
            raise _Refusal(
                f"Cannot write {path}: {error.strerror}. Close it if it is open, or choose another --out."
            ) from None


def _inputs(context: click.Context) -> list[Path]:
    """Return the files that a command's parameters name, with those that are read beside them."""
    from sparsemble.io._tables.source import files_read

    named = [
        path
        for parameter in context.command.params
        if isinstance(parameter.type, click.Path) and parameter.type.exists
        for value in [context.params[str(parameter.name)]]
        for path in (value if isinstance(value, tuple) else [value])
        if path is not None
    ]
    return [file for path in named for file in files_read(path) if file.exists()]


def _try_writing(path: Path) -> None:
    if path.is_file():
        # This also fails while a spreadsheet on Windows has the file open.
        path.open("r+b").close()
    elif path.exists():
        raise FileExistsError(errno.EEXIST, "A folder, pipe or device has that name")
    # Not by `tempfile`, which on Windows keeps trying other names in a folder that refuses them all.
    trial = next(filter(Path.exists, path.parents)) / f".{uuid.uuid4().hex}.tmp"
    trial.touch(exist_ok=False)
    trial.unlink()


def write_results(folder: Path, contents: Mapping[str, str | bytes | None]) -> None:
    """Write a command's files, all of them or none, and say where they are. None removes a file."""
    from sparsemble.io._atomic import write_files

    check_outputs(folder / name for name in contents)
    replaced = {name for name in contents if (folder / name).exists()}
    companions = {name for names in _RESULT_SETS if names & replaced for name in names} - contents.keys()
    folder.mkdir(parents=True, exist_ok=True)
    write_files({folder / name: content for name, content in contents.items()})
    say(", ".join(str(folder / name) for name in contents if contents[name] is not None), label="Wrote")
    if stale := sorted(name for name in companions if (folder / name).exists()):
        say(f"Left from an earlier run, and no part of these results: {', '.join(stale)}.", label="Note")


@contextmanager
def saving_results(
    folder: Path, results: Mapping[str, "str | pd.DataFrame"], reports: Sequence[str] = ("report.html",)
) -> Iterator[dict[str, str | bytes | None]]:
    """Give the files to a block that prints the summary and adds the reports, and then write them.

    The results are written even if the block fails. Earlier reports are then removed, so that they cannot
    pass for those of these results.
    """
    from sparsemble.io._csv_text import csv_text

    files: dict[str, str | bytes | None] = {
        name: result if isinstance(result, str) else csv_text(result) for name, result in results.items()
    }
    try:
        yield files
    # Whatever a plot or a page raises, the work before it is sound.
    except Exception as error:
        write_results(folder, files | {name: None for name in reports if name not in files})
        raise click.ClickException(
            printable(f"The results are saved, but their report failed: {error!r}")
        ) from error
    write_results(folder, files)


@contextmanager
def _stopping_on_interrupt() -> Iterator[None]:
    """End the process and its workers on Ctrl-C or `kill`, leaving no file half-written.

    Python runs a signal's handler only between the main thread's bytecodes, and so not inside a kernel. But
    it writes the signal's number to a socket straight away, on which a second thread waits.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # A shell tells its background jobs to ignore Ctrl-C.
    stops = [number for number in _STOPS if signal.getsignal(number) != signal.SIG_IGN]
    # joblib's helper process tidies up after the workers, and need not complain that it had to.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    watcher = threading.Thread(target=_watch, args=(receiver, stops), daemon=True)
    with receiver, ExitStack() as undo:
        watcher.start()
        undo.callback(watcher.join)
        undo.enter_context(sender)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno()))
        for number in stops:
            undo.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield


def _watch(receiver: socket.socket, stops: list[signal.Signals]) -> None:
    while received := receiver.recv(1):
        if received[0] in stops:
            _stop(128 + received[0])


def _stop(status: int) -> None:
    write_lock.acquire()
    try:
        for worker in multiprocessing.active_children():
            worker.terminate()
        os.write(2, b"\nStopped.\n")
    finally:
        os._exit(status)
