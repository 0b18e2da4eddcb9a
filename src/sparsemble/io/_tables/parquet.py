"""Parquet files, whose columns come with names and types."""

import numpy as np
import pandas as pd

from sparsemble._design.text_columns import level_label
from sparsemble.exceptions import DataError
from sparsemble.io._tables.cells import Cells, RawTable, as_cell
from sparsemble.io._tables.options import check_shape


def read_columns(data: bytes) -> RawTable:
    """Return a file's columns, after the index that pandas stored there, if it did."""
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise DataError("Parquet needs pyarrow. Run: pip install 'sparsemble[parquet]'") from None
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"The Parquet file is damaged or cut short ({error}). Copy it again.") from None
    if frame.empty:
        raise DataError("The table has no data rows. Export it again.")
    identifier = frame.index.name and level_label(frame.index.name)
    if any(frame.index.names) or not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    names = [level_label(name) for name in frame.columns]
    # Arrow gives back a factor of numbers as plain numbers, but pandas has recorded what it was.
    recorded = (file.schema_arrow.pandas_metadata or {}).get("columns", [])
    factors = frozenset(
        {level_label(column["name"]) for column in recorded if column["pandas_type"] == "categorical"}
        | {name for name, dtype in zip(names, frame.dtypes, strict=True) if dtype == "category"}
    )
    columns = [_cells(values) for _, values in frame.items()]
    return RawTable(names, columns, np.arange(1, len(frame) + 1), factors=factors, identifier=identifier)


def _cells(values: pd.Series) -> Cells:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiu":
        return values.to_numpy()
    cells = values.astype(object).where(values.notna(), "")
    return np.array(list(map(as_cell, cells)), dtype=object)
