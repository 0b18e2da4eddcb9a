"""Formats that bring their own table of samples."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from sparsemble.exceptions import DataError
from sparsemble.io._tables.formats import files_read

NAN = np.nan


@pytest.fixture
def plink(write):
    """Write the three files by the format's own description: two bits a genotype, low bits first."""

    def plink(phenotypes, people="abcd"):
        write("1 rs1 0 100 A G\n2 . 0 200 T C\n".replace(" ", "\t"), "study.bim")
        write(
            "".join(f"F{i} {people[i]} 0 0 {i % 3} {value}\n" for i, value in enumerate(phenotypes)),
            "study.fam",
        )
        return write(bytes([0x6C, 0x1B, 1, 0b01_11_10_00, 0b00_00_11_11]), "study.bed")

    return plink


@pytest.mark.parametrize(
    ("phenotypes", "expected"),
    [
        ([1, 2, 0, -9], [1, 2, NAN, NAN]),
        ([1.5, 0, -9, "NA"], [1.5, 0, NAN, NAN]),
        ([0, 1, 1, 0], [0, 1, 1, 0]),
    ],
)
def test_plink_genotypes_and_phenotype(read, plink, phenotypes, expected):
    pytest.importorskip("bed_reader")
    frame = read(plink(phenotypes), target="phenotype")
    assert (list(frame.index), list(frame)) == (list("abcd"), ["PHENOTYPE", "rs1_A", "2:200_T"])
    assert_array_equal(frame.T, [expected, [2, 1, 0, NAN], [0, 0, 2, 2]])


def test_the_files_that_a_table_is_read_from(plink, write):
    assert [path.name for path in files_read(plink([1, 2, 1, 2]))] == ["study.bed", "study.bim", "study.fam"]
    assert [path.name for path in files_read(write("a\tb\n1\t2\n", "peaks.bed"))] == ["peaks.bed"]


def test_plink_s_sample_table_on_request(read, plink):
    pytest.importorskip("bed_reader")
    path = plink([1, 2, 1, 2], people="aabb")
    assert read(path, numeric="sex")["SEX"].fillna(-1).to_dict() == {
        "F0 / a": -1,
        "F1 / a": 1,
        "F2 / b": 2,
        "F3 / b": -1,
    }
    path.with_suffix(".fam").unlink()
    with pytest.raises(DataError, match=r"\.bim and \.fam"):
        read(path)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata_gives_its_matrix_and_only_the_asked_columns_of_obs(read, write, tmp_path, kind):
    anndata = pytest.importorskip("anndata")
    X, path = np.array([[0, 1.5], [2, 0], [0, 0]], dtype="float32"), tmp_path / "cells.h5ad"
    obs = pd.DataFrame({"state": list("uvu"), "depth": [3, 4, 5], "batch": list("ppq")}, ["c1", "c2", "c3"])
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(kind(X), obs, pd.DataFrame(index=["g1", "g2"])).write_h5ad(path)
    frame = read(path, target="state")
    assert frame.to_dict("list") == {"state": list("uvu"), "g1": [0, 2, 0], "g2": [1.5, 0, 0]}
    assert list(frame.index) == ["c1", "c2", "c3"]
    assert list(read(path, categorical="batch")) == ["batch", "g1", "g2"]
    with pytest.raises(DataError, match="not a whole AnnData file"):
        read(path.read_bytes()[:500])


@pytest.mark.parametrize(
    ("content", "library", "extra"),
    [(b"\x89HDF\r\n\x1a\n", "anndata", "anndata"), (b"l\x1b\1", "bed_reader", "plink")],
)
def test_a_missing_library_is_named(read, monkeypatch, content, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(DataError, match=rf"sparsemble\[{extra}\]"):
        read(content)
