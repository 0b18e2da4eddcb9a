import errno
import os

import pytest

from sparsemble.io._atomic import write_files

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and permission bits")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_text_is_utf8_and_nothing_else_is_left(tmp_path):
    write_files({tmp_path / "a": "é\n", tmp_path / ("b" * 250): b"\xff"})
    assert contents(tmp_path) == {"a": b"\xc3\xa9\n", "b" * 250: b"\xff"}


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "The disk is full"), KeyboardInterrupt()])
def test_a_failure_on_the_second_file_leaves_the_first_as_it_was(failure, tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(b"old")
    calls = []

    def fsync(descriptor):
        calls.append(descriptor)
        if len(calls) == 2:
            raise failure

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(type(failure)):
        write_files({tmp_path / "a": "new", tmp_path / "b": "new"})
    assert contents(tmp_path) == {"a": b"old"}


@pytest.mark.parametrize("locked", ["a", "c", "d"])
def test_a_locked_file_leaves_all_as_they_were(locked, tmp_path, monkeypatch):
    write_files({tmp_path / name: "old" for name in "acd"})
    replace = os.replace

    def replace_unless_locked(source, destination):
        if locked in (source.name, destination.name):
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, destination)

    monkeypatch.setattr(os, "replace", replace_unless_locked)
    with pytest.raises(PermissionError, match=f"{locked}'"):
        write_files({tmp_path / name: "new" for name in "abcd"})
    assert contents(tmp_path) == dict.fromkeys("acd", b"old")


def test_an_error_names_the_destination_and_not_its_draft(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"model\.json"):
        write_files({tmp_path / "absent" / "model.json": ""})


@posix_only
@pytest.mark.parametrize("make", ["mkdir", "mkfifo"])
def test_only_a_regular_file_is_replaced(make, tmp_path):
    getattr(os, make)(tmp_path / "b")
    with pytest.raises(FileExistsError):
        write_files({tmp_path / "a": "new", tmp_path / "b": "new"})
    assert [path.name for path in tmp_path.iterdir()] == ["b"]


@posix_only
def test_links_and_permissions_stay(tmp_path):
    (tmp_path / "private").touch(mode=0o600)
    (tmp_path / "link").symlink_to("private")
    write_files({tmp_path / "link": "new"})
    assert (tmp_path / "private").read_text() == "new"
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


def test_at_no_moment_do_earlier_and_new_files_stand_together(tmp_path, monkeypatch):
    names, replace, seen = ["model", "table", "report"], os.replace, []
    write_files({tmp_path / name: "old" for name in [*names, "stale"]})

    def look_and_replace(source, destination):
        # This is what kill -9 would leave.
        seen.append({name: text for name, text in contents(tmp_path).items() if not name.startswith(".")})
        replace(source, destination)

    monkeypatch.setattr(os, "replace", look_and_replace)
    write_files({tmp_path / name: "new" for name in names} | {tmp_path / "stale": None})
    assert len(seen) > len(names)
    assert all(len(set(files.values())) <= 1 for files in seen)
    assert [files for files in seen if "model" in files] == [dict.fromkeys([*names, "stale"], b"old")]
    assert contents(tmp_path) == dict.fromkeys(names, b"new")
