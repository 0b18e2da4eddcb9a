"""Where compiled code is kept. This imports no numerical library, so a command can ask at once."""

import hashlib
import os
import shutil
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

_DIGEST_LENGTH = 16
_KEPT_SECONDS = 30 * 24 * 3600


def source_digest(folder: Path) -> str:
    """Return a digest of every module in a folder and its subfolders."""
    sources = (path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(b"\0".join(sources)).hexdigest()[:_DIGEST_LENGTH]


@cache
def cache_folder() -> Path | None:
    """Return where compiled code is kept, or None if nothing can be written there.

    Numba does not notice an edit to a callee in another file, so the name covers all the kernels.
    """
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("sparsemble")
    folder = Path(root) / source_digest(Path(__file__).parent)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # On Windows, tempfile retries for ever in a folder that it may not write.
        probe = folder / uuid.uuid4().hex
        probe.touch()
        probe.unlink()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(folder)
        _prune(folder.parent)
    return folder


def _prune(root: Path) -> None:
    """Delete what other versions compiled, once they have lain unused for long."""
    for compiled in list(root.glob(f"{'[0-9a-f]' * _DIGEST_LENGTH}/{Path(__file__).parent.name}_*")):
        if compiled.exists() and time.time() - compiled.parent.stat().st_mtime > _KEPT_SECONDS:
            shutil.rmtree(compiled.parent, ignore_errors=True)


def is_compiled(kernel: str) -> bool:
    """Return whether a kernel, named as ``module.function``, is in the cache, or there can be none."""
    folder = cache_folder()
    return folder is None or any(folder.glob(f"*/{kernel}-*"))
