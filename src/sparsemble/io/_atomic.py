"""Writing files so that a failure or an interruption leaves the earlier ones whole."""

import errno
import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from sparsemble._write_lock import write_lock


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its destination, and move them into place only when all are complete.

    A link keeps pointing at its file, and a file that is replaced keeps its permissions.
    """
    drafts = {path: path.resolve().with_name(f".{uuid.uuid4().hex}.tmp") for path in contents}
    with write_lock:
        try:
            for path, content in contents.items():
                _write_draft(drafts[path], path, content.encode() if isinstance(content, str) else content)
            for path, draft in drafts.items():
                draft.replace(path.resolve())
        finally:
            for draft in filter(Path.exists, drafts.values()):
                draft.unlink()


def _write_draft(draft: Path, destination: Path, content: bytes) -> None:
    if destination.exists() and not destination.is_file():
        raise FileExistsError(errno.EEXIST, "A folder, pipe or device has that name", str(destination))
    try:
        with draft.open("xb") as file:
            if destination.exists():
                shutil.copymode(destination, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(destination)) from None
