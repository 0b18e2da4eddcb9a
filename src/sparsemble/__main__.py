"""Entry point of ``sparsemble`` and ``python -m sparsemble``."""

import atexit
import gc
import io
import os
import subprocess
import sys
from contextlib import suppress
from subprocess import DEVNULL

from sparsemble._kernels.cache import is_compiled
from sparsemble.cli import main

# For each command, a kernel that it needs by default, and what to compile if that is not in the cache.
_AHEAD = {
    **dict.fromkeys(["demo", "panel"], ("subset_search._grow", "growth")),
    **dict.fromkeys(["fit", "compare"], ("subset_search._exchange", "exchanges", "growth")),
    "select": ("spike_slab.update_slab", "selection"),
}


def run() -> None:
    """Run a command in a process of its own."""
    # The libraries make many objects and little garbage. Searching those, on import and again at exit,
    # would be a sixth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    _compile_ahead("".join(sys.argv[1:2]))
    # A name that the terminal's encoding lacks is spelt out, as it is on standard error.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # On Windows click would match a pattern of columns, such as qc_*, against the names of files.
    main(prog_name="sparsemble", windows_expand_args=False)


def _compile_ahead(command: str) -> None:
    """On a first run, let another core compile while this one imports. The command never waits for it."""
    if command not in _AHEAD or (os.cpu_count() or 1) < 2:
        return
    kernel, *methods = _AHEAD[command]
    if is_compiled(kernel):
        return
    # -P keeps the user's own files, in the current folder, from being imported as modules.
    arguments = [sys.executable, "-P", "-m", "sparsemble._kernels.ahead", *methods]
    with suppress(OSError):
        helper = subprocess.Popen(arguments, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
        atexit.register(helper.wait)
        atexit.register(helper.kill)


if __name__ == "__main__":
    run()
