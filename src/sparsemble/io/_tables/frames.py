"""Formats whose columns come with names and types: Parquet, AnnData and PLINK."""

import importlib
from collections.abc import Collection, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sparsemble._design.text_columns import level_label
from sparsemble.exceptions import DataError
from sparsemble.io._tables.cells import Cells, RawTable, as_cell
from sparsemble.io._tables.options import check_shape


def read_parquet(data: bytes) -> RawTable:
    """Return a file's columns. The index that pandas stored there, if it did, names the samples."""
    pa, pq = (_library(name, extra="parquet") for name in ("pyarrow", "pyarrow.parquet"))
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"The Parquet file is damaged or cut short ({error}). Copy it again.") from None
    # Arrow gives back a factor of numbers as plain numbers, but pandas has recorded what it was.
    recorded = (file.schema_arrow.pandas_metadata or {}).get("columns", [])
    factors = [column["name"] for column in recorded if column["pandas_type"] == "categorical"]
    samples = frame.iloc[:, :0]
    if frame.index.nlevels > 1:
        names = [name or f"level {k}" for k, name in enumerate(frame.index.names)]
        samples = frame.index.to_frame(name=names, allow_duplicates=True)
        samples.index = pd.Index(map(_joined, frame.index), name=_joined(names))
    return _table(samples, frame.columns, (_cells(values) for _, values in frame.items()), factors)


def read_h5ad(path: Path) -> RawTable:
    """Return the matrix `X` of an AnnData file, with `obs` as its sample table."""
    anndata = _library("anndata", extra="anndata")
    try:
        data = anndata.read_h5ad(path, backed="r")
        with closing(data.file):
            check_shape(*data.shape)
            matrix = data.X[:]
    except DataError:
        raise
    # HDF5 can hold anything, so what is not AnnData fails in any way.
    except Exception as error:
        raise DataError(
            f"The file is HDF5, but not a whole AnnData file with a matrix X ({error}). Save it with "
            "write_h5ad, or as CSV or Parquet."
        ) from None
    matrix = matrix.toarray(order="F") if sparse.issparse(matrix) else matrix
    return _table(data.obs, data.var_names, matrix.T)


def read_bed(path: Path, notes: list[str]) -> RawTable:
    """Return the genotypes of a PLINK 1 file, with its .fam as the sample table, as ``--recode A`` does."""
    bed_reader = _library("bed_reader", extra="plink")
    try:
        with bed_reader.open_bed(path) as bed:
            check_shape(*bed.shape)
            genotypes = bed.read()
            fam = {
                "FID": bed.fid,
                "PAT": bed.father,
                "MAT": bed.mother,
                "SEX": bed.sex,
                "PHENOTYPE": bed.pheno,
            }
            samples = pd.DataFrame(fam, pd.Index(bed.iid, name="IID"))
            variants = zip(bed.sid, bed.chromosome, bed.bp_position, bed.allele_1, strict=True)
    except DataError:
        raise
    except (OSError, ValueError) as error:
        raise DataError(
            f"The PLINK files cannot be read ({error}). Keep the .bed, .bim and .fam of one run together, "
            "under one name."
        ) from None
    if samples.index.has_duplicates:
        samples.index = pd.Index(
            map(_joined, zip(samples["FID"], samples.index, strict=True)), name="FID / IID"
        )
    phenotype = pd.to_numeric(samples["PHENOTYPE"], errors="coerce")
    codes = [-9, 0] if {2} <= set(phenotype.dropna()) <= {-9, 0, 1, 2} else [-9]
    if n_coded := phenotype.isin(codes).sum():
        notes.append(
            f"Read {' and '.join(map(str, codes))} in 'PHENOTYPE' as gaps, as PLINK does: {n_coded:,}."
        )
    samples["PHENOTYPE"] = samples["PHENOTYPE"].mask(phenotype.isin(codes))
    samples["SEX"] = samples["SEX"].where(samples["SEX"].isin([1, 2]))
    # With the counted allele in its name, a variant is never matched to one that counts the other.
    names = [f"{f'{at}:{base}' if name == '.' else name}_{allele}" for name, at, base, allele in variants]
    return _table(samples, names, genotypes.T)


def _library(name: str, *, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise DataError(f"This format needs {name}. Run: pip install 'sparsemble[{extra}]'") from None


def _joined(parts: Iterable[Any]) -> str:
    return " / ".join(map(level_label, parts))


def _table(
    samples: pd.DataFrame, names: Iterable[Any], columns: Iterable[Cells], factors: Collection[Any] = ()
) -> RawTable:
    """Return the identifiers in the index of `samples`, then its annotations, and then the variables."""
    if not len(samples):
        raise DataError("The table has no data rows. Export it again.")
    index = samples.index
    has_identifiers = index.name is not None or not isinstance(index, pd.RangeIndex)
    identifier = level_label(index.name or "") if has_identifiers else None
    # AnnData lets a column repeat the index, under its name.
    samples = samples.loc[:, samples.columns != index.name]
    leading = [(identifier, index.to_series())] * has_identifiers + list(samples.items())
    if not (cells := [*(_cells(values) for _, values in leading), *columns]):
        raise DataError("The table has no columns. Export it again.")
    return RawTable(
        [level_label(name) for name in (*(name for name, _ in leading), *names)],
        cells,
        np.arange(1, len(samples) + 1),
        factors=frozenset(map(level_label, [*factors, *samples.select_dtypes("category")])),
        annotations=frozenset(map(level_label, samples.columns)),
        identifier=identifier or None,
    )


def _cells(values: pd.Series) -> Cells:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiu":
        return values.to_numpy()
    cells = values.astype(object).where(values.notna(), "")
    return np.array(list(map(as_cell, cells)), dtype=object)
