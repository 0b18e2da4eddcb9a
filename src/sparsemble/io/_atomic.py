"""Writing files so that a failure or an interruption leaves the earlier ones whole."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sparsemble._write_lock import write_lock


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its destination, and move them into place only when all are complete.

    If one cannot be replaced, as when a spreadsheet has it open, the others are put back. A link keeps
    pointing at its file, and a file that is replaced keeps its permissions.
    """
    drafts = {path: _spare_name(path) for path in contents}
    # Nothing can fail after the last file, so it needs no copy.
    copies = {path: _spare_name(path) for path in list(contents)[:-1] if path.is_file()}
    fresh = {path for path in contents if not path.exists()}
    with write_lock:
        try:
            for path, content in contents.items():
                _write_draft(drafts[path], path, content.encode() if isinstance(content, str) else content)
            for path, copy in copies.items():
                shutil.copy2(path, copy)
            with ExitStack() as undo:
                for path, draft in drafts.items():
                    with _naming(path):
                        real = draft.replace(path.resolve())
                    if path in copies:
                        undo.callback(copies[path].replace, real)
                    elif path in fresh:
                        undo.callback(real.unlink)
                undo.pop_all()
        finally:
            for spare in filter(Path.exists, [*drafts.values(), *copies.values()]):
                spare.unlink()


def _spare_name(path: Path) -> Path:
    return path.resolve().with_name(f".{uuid.uuid4().hex}.tmp")


@contextmanager
def _naming(destination: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(destination)) from None


def _write_draft(draft: Path, destination: Path, content: bytes) -> None:
    if destination.exists() and not destination.is_file():
        raise FileExistsError(errno.EEXIST, "A folder, pipe or device has that name", str(destination))
    with _naming(destination), draft.open("xb") as file:
        if destination.exists():
            shutil.copymode(destination, draft)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
