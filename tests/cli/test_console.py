import errno
import io
import sys
from contextlib import nullcontext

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


def test_slow_work_is_logged_while_it_runs(stderr):
    stream = stderr(terminal=False, quiet_seconds=0)
    with _console.progress_display() as listen:
        listen("Tuning", 1, 4)
        probes.wait_until(stream.getvalue)
    assert stream.getvalue() == "Tuning 1/4\n"


def test_a_terminal_shows_notes_above_the_bar_and_then_erases_it(stderr, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    stream = stderr(terminal=True, quiet_seconds=0)
    with _console.progress_display() as listen:
        listen("Tuning", 1, 4)
        probes.wait_until(lambda: "1/4" in stream.getvalue() and "\x1b[?25h" in stream.getvalue())
        _console.say("A [red]note", err=True)
    assert "\x1b[2KA [red]note\n" in stream.getvalue()
    assert stream.getvalue().endswith("\x1b[2K")
    assert sys.stderr is stream


@pytest.mark.parametrize("code", [errno.EPIPE, errno.EINVAL, errno.ENOSPC])
def test_only_a_closed_pipe_is_forgiven(code, monkeypatch):
    class Failing(io.StringIO):
        def flush(self):
            raise OSError(code, "failed")

    monkeypatch.setattr(sys, "stdout", Failing())
    with pytest.raises(OSError, match="failed") if code == errno.ENOSPC else nullcontext():
        _console.say("text")
    assert sys.stdout.getvalue() == "text\n"


def test_invisible_marks_are_spelt_out_but_joiners_are_kept(capsys):
    _console.say("a\u202eb\u2066c\u2028d\u200be\u200cf")
    assert capsys.readouterr().out == r"a\u202eb\u2066c\u2028d\u200be" + "\u200cf\n"


def test_names_in_a_table_are_not_markup(capsys):
    _console.show_table(["variable", "n"], [["[red]a[/red] :smile: \x1b[2J", "1"]])
    assert r"[red]a[/red] :smile: \x1b[2J" in capsys.readouterr().out


def test_a_table_too_wide_for_the_terminal_keeps_its_names(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    _console.show_table(["site", *["a long heading"] * 5], [["Oslo", *"12345"]])
    assert capsys.readouterr().out.splitlines()[1].split() == ["Oslo", *"12345"]
