"""Which files make up a table."""

from pathlib import Path


def files_read(path: Path) -> list[Path]:
    """Return every file that reading a table opens. A path that is no regular file is left unread."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(3) in (b"l\x1b\0", b"l\x1b\1"):
                return [path, path.with_suffix(".bim"), path.with_suffix(".fam")]
    return [path]
