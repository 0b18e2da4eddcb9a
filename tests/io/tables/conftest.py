import warnings

import pytest

from sparsemble import read_table


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def read(write):
    """Read text, bytes or a path. What the reader reported is left in `read.notes`."""

    def read(content, **options):
        path = write(content) if isinstance(content, str | bytes) else content
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            frame = read_table(path, **options)
        read.notes = " ".join(str(warning.message) for warning in caught)
        return frame

    return read
