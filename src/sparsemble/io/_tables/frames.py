"""Formats whose columns come with names and types: Parquet, Arrow, SPSS, Stata, R, AnnData and PLINK."""

import importlib
import io
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sparsemble._estimator.compact import sparse_columns
from sparsemble._settings import list_names
from sparsemble._text import level_label
from sparsemble.exceptions import DataError, SettingError, SparsembleError
from sparsemble.io._tables.cells import Cells, RawTable, as_cell
from sparsemble.io._tables.source import check_shape, files_read

FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
# A smaller matrix is given as float64, like any other table.
_LEAST_COMPACT_CELLS = 1 << 24
# No sample has two copies of the first allele at every one of this many variants.
_FEW_VARIANTS = 20


def read_arrow(data: bytes, kind: str) -> RawTable:
    """Return the columns of a Parquet or Arrow file."""
    with _library("pyarrow", "parquet", f"The {kind} file is damaged or cut short", "Copy it again") as pa:
        if kind == "Parquet":
            file = importlib.import_module("pyarrow.parquet").ParquetFile(pa.BufferReader(data))
            check_shape(file.metadata.num_rows, file.metadata.num_columns)
        columns = file.read() if kind == "Parquet" else pa.ipc.open_file(pa.BufferReader(data)).read_all()
        frame = columns.to_pandas(integer_object_nulls=True)
    # Parquet gives back a factor of numbers as plain numbers, but pandas has recorded what it was.
    recorded = (columns.schema.pandas_metadata or {}).get("columns", [])
    return _from_frame(frame, [one["name"] for one in recorded if one["pandas_type"] == "categorical"])


def read_spss_or_stata(data: bytes, kind: str, encoding: str | None) -> RawTable:
    """Return a file's columns. One whose values all have labels is a factor. Missing codes come as gaps."""
    with _library("pyreadstat", "spss-stata", f"The {kind} file cannot be read", "Save it again") as library:
        read = library.read_sav if kind == "SPSS" else library.read_dta
        frame, about = read(io.BytesIO(data), encoding=encoding)
    labels = {
        name: {level_label(code): level_label(label) for code, label in labelled.items()}
        for name, labelled in about.variable_value_labels.items()
    }
    whole = [name for name in labels if frame[name].dropna().map(level_label).isin(labels[name]).all()]
    return replace(_from_frame(frame, whole), value_labels=labels)


def read_r(data: bytes, wanted: str | int | None) -> RawTable:
    """Return the data frame or matrix of an RDS file, or one of those in an RData file."""
    with _library("rdata", "r", "The R file cannot be read", "Save a data frame with saveRDS") as rdata:
        classes = {
            **rdata.conversion.DEFAULT_CLASS_MAP,
            "Date": lambda days, _: pd.to_datetime(np.ma.filled(days * 1.0, np.nan), unit="D").array,
            "POSIXct": lambda seconds, _: pd.to_datetime(np.ma.filled(seconds * 1.0, np.nan), unit="s").array,
            "haven_labelled": _haven_column,
        }
        # It warns of each class that it passes over, such as a tibble's.
        with warnings.catch_warnings(action="ignore"):
            content = rdata.read_rds(io.BytesIO(data), constructor_dict=classes)
    objects = content if isinstance(content, dict) else {"": content}
    tables = {str(name): one for name, one in objects.items() if getattr(one, "ndim", 0) == 2}
    if not tables:
        raise DataError("The R file holds no data frame or matrix. Save one with saveRDS.")
    name = next(iter(tables)) if len(tables) == 1 and wanted is None else str(wanted)
    if name not in tables:
        raise SettingError(f"The R file holds the tables {list_names(tables)}. Name one with --sheet.")
    # A matrix with names for its rows or columns comes as an xarray.
    table = tables[name]
    frame = pd.DataFrame(table if isinstance(table, pd.DataFrame | np.ndarray) else table.to_pandas())
    return _from_frame(frame if frame.index.name != "dim_0" else frame.rename_axis(None))


def _haven_column(values: Cells, attributes: Mapping[str, Any]) -> Any:
    """Return a column that came to R from SPSS or Stata, and kept its labels and missing codes."""
    column, labels = pd.Series(values), attributes.get("labels")
    column = column.mask(column.isin(np.asarray(attributes.get("na_values", []))))
    if "na_range" in attributes:
        column = column.mask(column.between(*attributes["na_range"]))
    by_code = {} if labels is None else {code: label for label, code in labels.to_series().items()}
    return (column.map(by_code).astype("category") if column.dropna().isin(by_code).all() else column).array


def read_h5ad(path: Path, layer: str | None) -> RawTable:
    """Return the matrix `X` of an AnnData file, or a layer, with `obs` as its sample table."""
    problem = "The file is HDF5, but not a whole AnnData file with a matrix X"
    with _library("anndata", "anndata", problem, "Save it with write_h5ad, or as CSV") as anndata:
        data = anndata.read_h5ad(path, backed="r")
        with closing(data.file):
            known = ["X", *data.layers, *["raw"] * (data.raw is not None)]
            if (layer := layer or "X") not in known:
                raise SettingError(
                    f"The file has no layer {layer!r}. Give --layer one of {list_names(known)}."
                )
            holder = data.raw if layer == "raw" and layer not in data.layers else data
            check_shape(*holder.shape)
            matrix = data.layers[layer] if layer in data.layers else holder.X[:]
    return _from_matrix(data.obs, holder.var_names, matrix)


def read_bed(path: Path, notes: list[str]) -> RawTable:
    """Return the genotypes of a PLINK 1 file, with its .fam as the sample table, as ``--recode A`` does."""
    remedy = "Keep the .bed, .bim and .fam of one run together, under one name"
    with _library("bed_reader", "plink", "The PLINK files cannot be read", remedy) as bed_reader:
        read = partial(pd.read_csv, sep=r"\s+", header=None, usecols=range(6), dtype=str, na_filter=False)
        bim, fam = map(read, files_read(path)[1:])
        check_shape(len(fam), len(bim))
        genotypes = bed_reader.open_bed(path, iid_count=len(fam), sid_count=len(bim)).read(dtype="int8")
        stored = np.memmap(path, mode="r")
        last_bytes = stored[3:].reshape(len(bim), -1)[:, -1] if stored[2] else np.zeros(1, np.uint8)
    # A byte holds four samples, so the size alone does not tell their number. Unused bits hold 00, or 01.
    shift = 2 * (len(fam) % 4) or 8
    is_short = all(((last_bytes ^ fill) >> shift).any() for fill in (0, 0b01010101))
    is_long = len(bim) >= _FEW_VARIANTS and (genotypes[-1] == 2).all() and shift > 2
    if is_short or is_long:
        raise DataError(f"The .bed file does not hold the {len(fam):,} samples of the .fam file. {remedy}.")
    samples = fam.set_axis(FAM_COLUMNS, axis="columns")
    samples.index = pd.Index(samples["IID"])
    if samples.index.has_duplicates:
        samples.index = pd.Index(samples["FID"] + " / " + samples["IID"], name="FID / IID")
    phenotype = pd.to_numeric(samples["PHENOTYPE"], errors="coerce")
    codes = [-9, 0] if {2} <= set(phenotype.dropna()) <= {-9, 0, 1, 2} else [-9]
    if n_coded := phenotype.isin(codes).sum():
        spelt = " and ".join(map(str, codes))
        notes.append(f"Read {spelt} in 'PHENOTYPE' as gaps, as PLINK does: {n_coded:,}.")
    samples["PHENOTYPE"] = samples["PHENOTYPE"].mask(phenotype.isin(codes))
    samples["SEX"] = samples["SEX"].where(samples["SEX"].isin(["1", "2"]))
    names = (bim[1].mask(bim[1] == ".", bim[0] + ":" + bim[3]) + "_" + bim[4]).tolist()
    other_alleles = dict(zip(names, bim[5].tolist(), strict=True))
    return replace(_from_matrix(samples, names, genotypes), other_alleles=other_alleles)


@contextmanager
def _library(name: str, extra: str, problem: str, remedy: str) -> Iterator[Any]:
    """Give the library of a format. On a file that is not what it seems, a library fails in any way."""
    try:
        library = importlib.import_module(name)
    except ImportError:
        raise DataError(f"This format needs {name}. Run: pip install 'sparsemble[{extra}]'") from None
    try:
        yield library
    except (SparsembleError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"{problem} ({error}). {remedy}.") from None


def _from_frame(frame: pd.DataFrame, factors: Collection[object] = ()) -> RawTable:
    """Return a frame's columns. Its index names the samples."""
    check_shape(*frame.shape)
    samples = frame.iloc[:, :0]
    if frame.index.nlevels > 1:
        names = [name or f"level {k}" for k, name in enumerate(frame.index.names)]
        keys = [" / ".join(map(level_label, key)) for key in frame.index]
        samples = frame.index.to_frame(name=names, allow_duplicates=True)
        samples.index = pd.Index(keys, name=" / ".join(names))
    columns = (_cells(values) for _, values in frame.items())
    declared = frame.select_dtypes("category")
    ordered = {level_label(name): one.cat.categories for name, one in declared.items() if one.cat.ordered}
    return replace(_table(samples, frame.columns, columns, [*factors, *declared]), ordered_levels=ordered)


def _from_matrix(samples: pd.DataFrame, names: Iterable[object], matrix: Any) -> RawTable:
    is_compact = matrix.shape[0] * matrix.shape[1] >= _LEAST_COMPACT_CELLS
    if sparse.issparse(matrix) and is_compact:
        columns = sparse_columns(matrix)
    else:
        columns = (matrix.toarray(order="F") if sparse.issparse(matrix) else matrix).T
    return replace(_table(samples, names, columns), is_compact=is_compact)


def _table(
    samples: pd.DataFrame, names: Iterable[object], columns: Iterable[Cells], factors: Collection[object] = ()
) -> RawTable:
    """Return the identifiers in the index of `samples`, then its annotations, and then the variables."""
    index = samples.index
    has_identifiers = index.name is not None or not isinstance(index, pd.RangeIndex)
    identifier = level_label(index.name or "") if has_identifiers else None
    # A column may repeat the index, under its name.
    samples = samples.loc[:, samples.columns != index.name]
    leading = [(identifier, index.to_series())] * has_identifiers + list(samples.items())
    if not (cells := [*(_cells(values) for _, values in leading), *columns]) or not len(samples):
        raise DataError("The table has no columns, or no data rows. Export it again.")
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
