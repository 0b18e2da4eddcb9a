import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numba
import pytest

from sparsemble import __main__ as entry
from sparsemble._kernels import ahead, cache, jit


@pytest.fixture
def run_kernels(tmp_path):
    """Return a package of two kernels, one calling the other, and a way to run it in a new process."""
    package = tmp_path / "pair"
    package.mkdir()
    for module in (cache, jit):
        source = Path(module.__file__)
        (package / source.name).write_text(source.read_text().replace("sparsemble._kernels", "pair"))
    (package / "inner.py").write_text("from pair.jit import kernel\n@kernel\ndef inner(): return 1\n")
    (package / "outer.py").write_text(
        "from pair.jit import kernel\nfrom pair.inner import inner\n@kernel\ndef outer(): return inner()\n"
    )
    script = """
from pair import jit, outer
with jit.announcing_compilation(lambda: print("compiling")):
    print(outer.outer())
"""

    def run(folder, prelude=""):
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder)}
        command = [sys.executable, "-Bc", prelude + script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return package, run


def test_compiled_code_is_reused_until_any_kernel_changes(run_kernels, tmp_path):
    package, run = run_kernels
    assert run(tmp_path / "cache") == ["compiling", "1"]
    assert run(tmp_path / "cache") == ["1"]
    (package / "inner.py").write_text((package / "inner.py").read_text().replace("return 1", "return 2"))
    assert run(tmp_path / "cache") == ["compiling", "2"]


def test_kernels_run_where_no_cache_can_be_written(run_kernels, tmp_path):
    package, run = run_kernels
    # Permission bits would not stop root, but a file in a folder's place does.
    for blocked in (tmp_path / "cache", package / "__pycache__"):
        blocked.touch()
    assert run(tmp_path / "cache") == ["compiling", "1"]


@pytest.mark.parametrize(("pattern", "size"), [("*.nbi", 0), ("*.nbc", 100)])
def test_a_damaged_cache_is_made_again(run_kernels, tmp_path, pattern, size):
    _, run = run_kernels
    run(tmp_path / "cache")
    for file in (tmp_path / "cache").rglob(pattern):
        os.truncate(file, size)
    assert run(tmp_path / "cache") == ["compiling", "1"]
    assert run(tmp_path / "cache") == ["1"]


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_kernels_run_when_the_cache_s_disk_is_full(run_kernels, tmp_path):
    prelude = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run_kernels[1](tmp_path / "cache", prelude) == ["compiling", "1"]


def test_only_our_own_long_unused_caches_are_deleted(tmp_path, monkeypatch):
    old, recent, foreign = (tmp_path / (digit * 16) for digit in "abc")
    for folder in (old / "_kernels_1", old / "_kernels_2", recent / "_kernels_1", foreign / "other_1"):
        folder.mkdir(parents=True)
    for folder in (old, foreign):
        os.utime(folder, (0, 0))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    current = cache.cache_folder.__wrapped__()
    assert set(tmp_path.iterdir()) == {current, recent, foreign}


def test_what_is_compiled_ahead_is_used_and_gives_the_bits_of_fresh_kernels(tmp_path):
    script = """
import sparsemble.datasets
X, y, _ = sparsemble.datasets.make_split_regression(60, 300, random_state=0)
print(sparsemble.BestSplitRegressorCV(random_state=0).fit(X, y).cv_results_["mean_error"].tolist())
"""

    def run(folder, *arguments):
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / folder)}
        printed = subprocess.check_output([sys.executable, *arguments], env=environment)
        return printed, {path.name for path in (tmp_path / folder).rglob("*.nbc")}

    before = run("ahead", "-m", "sparsemble._kernels.ahead", "exchanges", "growth")[1]
    (cached, after), (fresh, _) = (run(folder, "-c", script) for folder in ("ahead", "fresh"))
    assert fresh == cached
    assert [name.partition("-")[0] for name in after - before] == ["columns.standardise_rows"]


def test_a_command_starts_a_helper_only_until_its_kernels_are_compiled(monkeypatch):
    ahead.growth()
    ahead.exchanges()
    ahead.selection()
    monkeypatch.setattr(subprocess, "Popen", popen := Mock())
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    for command in ("demo", "fit", "select", "predict", ""):
        entry._compile_ahead(command)
    popen.assert_not_called()
    monkeypatch.setattr(entry, "is_compiled", lambda _: False)
    entry._compile_ahead("select")
    assert popen.call_args.args[0][-2:] == ["sparsemble._kernels.ahead", "selection"]


def test_the_digest_covers_subfolders_and_nothing_but_modules(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "a.py").write_text("one")
    before = cache.source_digest(tmp_path)
    (tmp_path / "a.pyc").write_text("compiled")
    assert cache.source_digest(tmp_path) == before
    (tmp_path / "deep" / "a.py").write_text("two")
    assert cache.source_digest(tmp_path) != before


def test_kernels_see_nan_and_leave_numbas_settings_alone():
    folder = numba.config.CACHE_DIR
    is_gap = jit.kernel(lambda x: x != x)
    assert folder == numba.config.CACHE_DIR
    assert (is_gap(float("nan")), is_gap(1.0)) == (True, False)
