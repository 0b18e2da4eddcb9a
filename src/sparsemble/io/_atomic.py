"""Writing files so that a failure or an interruption leaves the earlier ones whole."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sparsemble._write_lock import write_lock


def write_files(contents: Mapping[Path, str | bytes | None]) -> None:
    """Replace a set of files, removing those whose content is None. After a failure all are as they were.

    All earlier files leave before a new one arrives, so that not even ``kill -9`` can mix the two. The first
    file leaves first and arrives last: where it stands, its set is whole.
    """
    real = {path: path.resolve() for path in contents}
    drafts = {path: _spare_name(real[path], "new") for path in contents if contents[path] is not None}
    # A single file is replaced in one step.
    is_set = len(contents) > 1 or not drafts
    earlier = {path: _spare_name(real[path], "old") for path in contents if is_set and path.is_file()}
    with write_lock, ExitStack() as undo:
        for path, content in contents.items():
            if content is not None:
                with _naming(path):
                    _write_draft(drafts[path], path, content, undo)
        moves = [(path, real[path], spare) for path, spare in earlier.items()]
        moves += [(path, draft, real[path]) for path, draft in reversed(drafts.items())]
        for path, source, destination in moves:
            with _naming(path):
                source.replace(destination)
            undo.callback(destination.replace, source)
        undo.pop_all()
        for spare in earlier.values():
            spare.unlink()


def _spare_name(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name[:40]}.{uuid.uuid4().hex}.{suffix}")


@contextmanager
def _naming(destination: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(destination)) from None


def _write_draft(draft: Path, destination: Path, content: str | bytes, undo: ExitStack) -> None:
    if destination.exists() and not destination.is_file():
        raise FileExistsError(errno.EEXIST, "A folder, pipe or device has that name")
    with draft.open("xb") as file:
        undo.callback(draft.unlink)
        if destination.exists():
            shutil.copymode(destination, draft)
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
