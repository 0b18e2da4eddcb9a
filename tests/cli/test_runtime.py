import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import click
import probes
import psutil
import pytest
from click.testing import CliRunner

from sparsemble._parallel import run_tasks
from sparsemble.cli import main
from sparsemble.cli._runtime import computes
from sparsemble.exceptions import SparsembleWarning


@click.command()
@computes
def count_threads():
    for _ in range(2):
        warnings.warn("Mind the \x1b[2J gap.", SparsembleWarning, stacklevel=1)
    click.echo("workers" if probes.place() not in set(run_tasks(probes.place, range(4))) else "caller")


def test_help_imports_nothing_heavy():
    script = f"""
import sys
from sparsemble.cli import main
for command in {[[], *([name] for name in main.commands)]}:
    main([*command, "--help"], standalone_mode=False)
print(sorted({{"numba", "sklearn", "numpy", "pandas", "matplotlib"}} & set(sys.modules)))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.count("Usage:") == 1 + len(main.commands)
    assert output.endswith("[]\n")


@pytest.mark.parametrize(("jobs", "where"), [("1", "caller"), ("2", "workers"), ("64", "workers")])
def test_jobs_reach_the_outermost_loop_and_stop_at_the_cores(jobs, where, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    result = CliRunner().invoke(count_threads, ["--jobs", jobs])
    assert result.stdout == f"{where}\n"
    assert ("Using --jobs 2" in result.stderr) == (jobs == "64")


@pytest.mark.parametrize(
    "flags",
    [["--jobs", "0"], ["--jobs", "-7"], ["--jobs", "1000000"], ["--jobs", "2", "--scheduler", ""]],
)
def test_absurd_jobs_are_refused(flags):
    result = CliRunner().invoke(count_threads, flags)
    assert result.exit_code == 2
    assert "--jobs" in result.stderr


def test_a_warning_is_shown_once_and_cannot_drive_the_terminal():
    assert CliRunner().invoke(count_threads).stderr.count(r"Mind the \x1b[2J gap.") == 1


def test_a_command_gives_back_the_signal_handlers():
    before = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    CliRunner().invoke(count_threads)
    assert (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)) == before


posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture
def start():
    """Start a command whose body is the given code, and wait until it prints a line."""
    started = []

    def start(body):
        script = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
from sparsemble.cli._runtime import reports_errors
reports_errors(lambda: exec({body!r}, {{}}))()
"""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
        process = subprocess.Popen(
            [sys.executable, "-uc", script], cwd=Path(probes.__file__).parent, text=True, **pipes
        )
        started.append(process)
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        return process

    yield start
    for process in started:
        process.kill()


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_kernel_that_never_returns(start, number):
    process = start("""
import numba
@numba.njit("float64(float64)", nogil=True)
def spin(x):
    print("ready")
    while x > 0:
        x = x * 0.5 + 1
    return x
spin(1.0)
""")
    process.send_signal(number)
    assert process.communicate(timeout=30)[1].strip() == "Stopped."
    assert process.returncode == 128 + number


@posix_only
def test_an_interrupt_leaves_no_worker_behind(start):
    process = start("""
import time
from sparsemble._parallel import run_tasks
for _ in run_tasks(time.sleep, [0, 600, 600], n_jobs=2, prefer="processes"):
    print("ready")
""")
    children = psutil.Process(process.pid).children()
    process.send_signal(signal.SIGINT)
    # The workers share the command's pipes, which therefore close only when all have ended.
    assert process.communicate(timeout=30)[1].strip() == "Stopped."
    assert len(children) >= 2
    assert process.returncode == 130


@posix_only
def test_workers_end_when_the_command_is_killed_outright(start):
    process = start("""
import time
from sparsemble._parallel import run_tasks
for _ in run_tasks(time.sleep, [0, 100], n_jobs=2, prefer="processes"):
    print("ready")
""")
    assert len(psutil.Process(process.pid).children()) >= 2
    process.kill()
    # The pipes close only when the busy worker and the idle one have both ended.
    process.communicate(timeout=60)


@posix_only
def test_an_interrupt_lets_files_on_their_way_arrive_whole(start, tmp_path):
    process = start(f"""
import os, pathlib, time
from sparsemble.io._atomic import write_files
os.fsync = lambda _: (print("ready"), time.sleep(0.3))
folder = pathlib.Path({str(tmp_path)!r})
write_files({{folder / "a": "first", folder / "b": "second"}})
time.sleep(600)
""")
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=30)
    assert process.returncode == 130
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "first", "b": "second"}


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_name_that_the_terminal_cannot_encode_is_spelt_out(encoding, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("y,TNF-\u03b2\n" + "".join(f"{i + i % 3},{i}\n" for i in range(12)), encoding="utf-8")
    command = [sys.executable, "-m", "sparsemble", "fit", data, "--target", "y", "--no-assess"]
    printed = subprocess.check_output(command, cwd=tmp_path, env={**os.environ, "PYTHONIOENCODING": encoding})
    assert rb"TNF-\u03b2" in printed


@posix_only
@pytest.mark.parametrize("command", [["fit"], ["select"], ["compare", "--method", "ridge"]])
def test_results_are_saved_when_the_reader_of_the_summary_has_left(command, tmp_path):
    rows = (f"{i % 7},{i % 5},{i % 7 + i % 3}" for i in range(30))
    (tmp_path / "data.csv").write_text("\n".join(["a,b,y", *rows]))
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-m", "sparsemble", *command, "data.csv", "--target", "y"]
    process = subprocess.run(arguments, cwd=tmp_path, stdout=writer, stderr=writer)
    os.close(writer)
    assert process.returncode == 0
    assert (tmp_path / "run/report.html").exists()
