"""Writing files so that a failure or an interruption leaves the earlier ones whole."""

import os
import uuid
from collections.abc import Mapping
from pathlib import Path

from sparsemble._write_lock import write_lock


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its destination, and move them into place only when all are complete."""
    drafts = {path: path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp") for path in contents}
    with write_lock:
        try:
            for path, content in contents.items():
                if path.is_dir():
                    raise IsADirectoryError(0, "A folder has that name", str(path))
                with drafts[path].open("xb") as file:
                    file.write(content.encode() if isinstance(content, str) else content)
                    file.flush()
                    os.fsync(file.fileno())
            for path, draft in drafts.items():
                draft.replace(path)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
