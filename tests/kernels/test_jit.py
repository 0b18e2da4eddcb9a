import os
import shutil
import subprocess
import sys

import numba
import pytest

from sparsemble._kernels import jit


@pytest.fixture
def run_kernels(tmp_path):
    """Return a package of two kernels, one calling the other, and a way to run it in a new process."""
    package = tmp_path / "pair"
    package.mkdir()
    shutil.copy(jit.__file__, package)
    (package / "inner.py").write_text("from pair.jit import kernel\n@kernel\ndef inner(): return 1\n")
    (package / "outer.py").write_text(
        "from pair.jit import kernel\nfrom pair.inner import inner\n@kernel\ndef outer(): return inner()\n"
    )
    script = """
from pair import jit, outer
with jit.announcing_compilation(lambda: print("compiling")):
    print(outer.outer())
"""

    def run(cache, prelude=""):
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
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
    current = jit.cache_folder.__wrapped__()
    assert set(tmp_path.iterdir()) == {current, recent, foreign}


def test_freshly_compiled_and_cached_kernels_give_the_same_bits(tmp_path):
    script = """
import sparsemble.datasets
X, y, _ = sparsemble.datasets.make_split_regression(60, 40, random_state=0)
print(sparsemble.BestSplitRegressorCV(random_state=0).fit(X, y).cv_results_["mean_error"].tolist())
"""
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in "12")
    assert fresh == cached


def test_the_digest_covers_subfolders_and_nothing_but_modules(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "a.py").write_text("one")
    before = jit.source_digest(tmp_path)
    (tmp_path / "a.pyc").write_text("compiled")
    assert jit.source_digest(tmp_path) == before
    (tmp_path / "deep" / "a.py").write_text("two")
    assert jit.source_digest(tmp_path) != before


def test_kernels_see_nan_and_leave_numbas_settings_alone():
    folder = numba.config.CACHE_DIR
    is_gap = jit.kernel(lambda x: x != x)
    assert folder == numba.config.CACHE_DIR
    assert (is_gap(float("nan")), is_gap(1.0)) == (True, False)
