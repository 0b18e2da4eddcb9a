import io
import sys

import probes
import pytest

from sparsemble.cli import _console


@pytest.fixture
def stderr(monkeypatch):
    def stderr(*, terminal, quiet_seconds):
        stream = io.StringIO()
        stream.isatty = lambda: terminal
        monkeypatch.setattr(sys, "stderr", stream)
        monkeypatch.setattr(_console, "_QUIET_SECONDS", quiet_seconds)
        return stream

    return stderr


def test_quick_work_shows_no_progress(stderr):
    stream = stderr(terminal=True, quiet_seconds=600)
    with _console.progress_display() as listen:
        for done in range(5):
            listen("Tuning", done, 4)
    assert stream.getvalue() == ""


@pytest.mark.parametrize(("terminal", "ending"), [(False, "\n"), (True, "\r\x1b[K")])
def test_slow_work_is_shown_while_it_runs_and_erased_from_a_terminal(terminal, ending, stderr):
    stream = stderr(terminal=terminal, quiet_seconds=0)
    with _console.progress_display() as listen:
        listen("Tuning", 1, 4)
        probes.wait_until(stream.getvalue)
    assert stream.getvalue() == f"Tuning [#####               ] 1/4{ending}"


def test_names_in_a_table_are_not_markup(capsys):
    _console.show_table(["variable", "n"], [["[red]a[/red] :smile: \x1b[2J", "1"]])
    assert r"[red]a[/red] :smile: \x1b[2J" in capsys.readouterr().out
