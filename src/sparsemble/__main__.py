"""Entry point of ``sparsemble`` and ``python -m sparsemble``."""

import atexit
import gc
import io
import sys

from sparsemble.cli import main


def run() -> None:
    """Run a command in a process of its own."""
    # The libraries make many objects and little garbage. Searching those, on import and again at exit,
    # would be a sixth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # A name that the terminal's encoding lacks is spelt out, as it is on standard error.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # On Windows click would match a pattern of columns, such as qc_*, against the names of files.
    main(prog_name="sparsemble", windows_expand_args=False)


if __name__ == "__main__":
    run()
