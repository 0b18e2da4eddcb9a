"""Formats that bring their own table of samples: PLINK and AnnData."""

import re
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sparsemble import BestSplitRegressor, load_model, save_model
from sparsemble._estimator import compact
from sparsemble.cli import main
from sparsemble.exceptions import DataError, ModelFileError, SettingError
from sparsemble.io._tables import frames, reading
from sparsemble.io._tables.source import ReadOptions, files_read

NAN = np.nan


@pytest.fixture
def plink(write):
    """Write the three files by the format's own description: two bits a genotype, low bits first."""
    pytest.importorskip("bed_reader")

    def plink(G, alleles, phenotypes=None, people=None, sexes=None):
        n, p = np.shape(G)
        people, sexes = people or [f"s{i}" for i in range(n)], sexes or [1] * n
        phenotypes = [1.5] * n if phenotypes is None else phenotypes
        write("".join(f"1 rs{j} 0 {j + 1}00 {a} {b}\n" for j, (a, b) in enumerate(alleles)), "study.bim")
        write("".join(f"F{i} {people[i]} 0 0 {sexes[i]} {phenotypes[i]}\n" for i in range(n)), "study.fam")
        bits = np.zeros((p, -(-n // 4) * 4), dtype=np.uint8)
        bits[:, :n] = np.array([0b11, 0b10, 0b00, 0b01])[np.nan_to_num(G, nan=3).astype(int).T]
        packed = (bits.reshape(p, -1, 4) << [0, 2, 4, 6]).sum(axis=2).astype(np.uint8)
        return write(b"l\x1b\1" + packed.tobytes(), "study.bed")

    return plink


FOUR = [[2, 0], [1, 0], [0, 2], [NAN, 2]]


@pytest.mark.parametrize(
    ("phenotypes", "expected"),
    [
        ([1, 2, 0, -9], [1, 2, NAN, NAN]),
        ([1.5, 0, -9, "NA"], [1.5, 0, NAN, NAN]),
        ([0, 1, 1, 0], [0, 1, 1, 0]),
    ],
)
def test_plink_genotypes_and_phenotype(read, plink, write, phenotypes, expected):
    path = plink(FOUR, ["AG", "TC"], phenotypes)
    write("1\trs1\t0\t100\tA\tG\n2  . 0 200 T C\n", "study.bim")
    frame = read(path, target="phenotype")
    assert (list(frame.index), list(frame)) == (["s0", "s1", "s2", "s3"], ["PHENOTYPE", "rs1_A", "2:200_T"])
    assert_array_equal(frame.T, [expected, [2, 1, 0, NAN], [0, 0, 2, 2]])
    assert list(read(path, skip_rows=[1, 3]).index) == ["s1", "s3"]


def test_the_files_that_a_table_is_read_from(plink, write):
    found = files_read(plink(FOUR, ["AG", "TC"]))
    assert [path.name for path in found] == ["study.bed", "study.bim", "study.fam"]
    assert [path.name for path in files_read(write("a\tb\n1\t2\n", "peaks.bed"))] == ["peaks.bed"]


def test_plink_s_sample_table_on_request(read, plink):
    path = plink(FOUR, ["AG", "TC"], people="aabb", sexes=[0, 1, 2, "NA"])
    sexes = read(path, numeric="sex")["SEX"].fillna(-1).to_dict()
    assert sexes == {"F0 / a": -1, "F1 / a": 1, "F2 / b": 2, "F3 / b": -1}
    path.with_suffix(".fam").unlink()
    with pytest.raises(DataError, match=r"\.bim and \.fam"):
        read(path)


@pytest.mark.parametrize("people", ["aabb", "abcd"])
def test_a_sample_sheet_is_keyed_by_family_and_individual(read, plink, write, people):
    rows = [f"F{i} {people[i]} {10 * i}.5\n" for i in (2, 0, 3, 1)]
    sheet = write("#FID IID bmi\nF9 a 99\n" + "".join(rows), "pheno.txt")
    frame = read(plink(FOUR, ["AG", "TC"], people=people), target="bmi", response=sheet)
    assert list(frame["bmi"]) == [0.5, 10.5, 20.5, 30.5]


@pytest.mark.parametrize("n", [9, 10, 11, 12])
def test_a_fam_with_a_line_too_few_or_too_many_is_refused(read, plink, rng, n):
    G = rng.integers(0, 3, (n, 20))
    path = plink(G, ["AG"] * 20)
    assert_array_equal(read(path), G)
    fam = path.with_suffix(".fam")
    lines = fam.read_text().splitlines(keepends=True)
    for wrong in lines[1:], ["FID IID PAT MAT SEX PHENOTYPE\n", *lines]:
        fam.write_text("".join(wrong))
        with pytest.raises(DataError, match=r"\.fam"):
            read(path)


@pytest.fixture
def genetic_model(read, plink, rng, tmp_path):
    """Return a saved model whose prediction is 1, 10 and 100 times the counts of three variants."""

    def fitted(alleles, **options):
        G = rng.integers(0, 3, (30, 3))
        frame = read(plink(G, alleles, G @ [1, 10, 100]), target="PHENOTYPE", **options)
        model = BestSplitRegressor(n_models=1, model_size=5, shrinkage=0)
        save_model(model.fit(frame.drop(columns="PHENOTYPE"), frame["PHENOTYPE"]), tmp_path / "model.json")
        return load_model(tmp_path / "model.json")

    return fitted


@pytest.mark.parametrize(
    ("alleles", "counts"),
    [
        (["AG", "CT", "GT"], [2, 1, 0]),
        (["GA", "TC", "TG"], [0, 1, 2]),
        (["TC", "GA", "AC"], [2, 1, 2]),
        (["0A", "CT", "0T"], [0, 1, 0]),
    ],
    ids=["same", "other allele", "other strand", "one allele unseen"],
)
@pytest.mark.parametrize("options", [{}, {"categorical": "rs0_A"}])
def test_alleles_are_matched_to_the_model_s(read, plink, genetic_model, alleles, counts, options):
    model = genetic_model(["AG", "CT", "GT"], **options)
    assert_allclose(model.predict(read(plink([counts], alleles), model=model)), 12, atol=0.01)


def test_alleles_are_matched_in_plink_s_text(read, genetic_model):
    model = genetic_model(["AG", "CT", "GT"])
    text = "FID IID PAT MAT SEX PHENOTYPE rs0_G rs1_C rs2_T\nf a 0 0 1 -9 0 1 2\n"
    assert_allclose(model.predict(read(text, model=model)), 12, atol=0.01)


@pytest.mark.parametrize(
    ("trained", "given"), [(["AG", "CT", "GT"], ["AC", "CT", "GT"]), (["AG", "CT", "AT"], ["TC", "GA", "TA"])]
)
def test_alleles_that_cannot_be_matched_are_refused(read, plink, genetic_model, trained, given):
    model = genetic_model(trained)
    with pytest.raises(DataError, match="other alleles than the model for 'rs0_A'"):
        read(plink([[2, 1, 0]], given), model=model)


def test_variants_with_other_alleles_are_gaps_on_request(plink, genetic_model):
    model, options = genetic_model(["AG", "CT", "GT"]), ReadOptions(allow_missing_columns=True)
    found = reading.read(plink([[2, 1, 2]], ["AC", "CT", "TG"]), options, {}, model).variables
    assert_array_equal(found[["rs0_A", "rs1_C", "rs2_G"]], [[NAN, 1, 0]])


def test_damaged_alleles_are_a_damaged_model(read, plink, genetic_model):
    model = genetic_model(["AG", "CT", "GT"])
    model.other_alleles_ = {"rs0_A": 1}
    with pytest.raises(ModelFileError, match="damaged"):
        read(plink([[2, 1, 0]], ["AG", "CT", "GT"]), model=model)


@pytest.fixture
def h5ad(tmp_path):
    anndata = pytest.importorskip("anndata")

    def h5ad(X, obs, **layers):
        obs = pd.DataFrame(obs, [f"c{i}" for i in range(X.shape[0])])
        var = pd.DataFrame(index=[f"g{j}" for j in range(X.shape[1])])
        with anndata.settings.override(allow_write_nullable_strings=True):
            anndata.AnnData(X, obs, var, layers=layers).write_h5ad(tmp_path / "cells.h5ad")
        return tmp_path / "cells.h5ad"

    return h5ad


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata_gives_its_matrix_and_only_the_asked_columns_of_obs(read, h5ad, kind):
    X = np.array([[0, 1.5], [2, 0], [0, 0]], dtype="float32")
    path = h5ad(kind(X), {"state": list("uvu"), "depth": [3, 4, 5], "batch": list("ppq")})
    frame = read(path, target="state")
    assert frame.to_dict("list") == {"state": list("uvu"), "g0": [0, 2, 0], "g1": [1.5, 0, 0]}
    assert list(frame.index) == ["c0", "c1", "c2"]
    assert list(read(path, categorical="batch")) == ["batch", "g0", "g1"]
    with pytest.raises(DataError, match="not a whole AnnData file"):
        read(path.read_bytes()[:500])


def test_a_layer_is_read_on_request_and_the_model_remembers_it(read, h5ad, rng):
    counts = rng.poisson(5, (9, 2)).astype(float)
    path = h5ad(np.log1p(counts), {}, counts=sparse.csr_matrix(counts))
    with pytest.raises(SettingError, match="Give --layer one of 'X', 'counts'"):
        read(path, layer="count")
    assert_array_equal(frame := read(path, layer="counts"), counts)
    model = BestSplitRegressor(n_models=1, model_size=2).fit(frame, counts[:, 0])
    assert_array_equal(read(path, model=model), counts)
    assert_array_equal(read(path, model=model, layer="X"), np.log1p(counts))


@pytest.mark.parametrize("kind", ["sparse", "genotypes", "genotypes with gaps"])
def test_a_large_matrix_is_never_copied_as_float64(read, h5ad, plink, rng, monkeypatch, kind):
    monkeypatch.setattr(frames, "_LEAST_COMPACT_CELLS", 1000)
    G = rng.binomial(2, 0.005, (3000, 600)).astype(float)
    G[5, 7] = NAN if "gaps" in kind else 1
    y = rng.normal(size=len(G)).round(2)
    path = h5ad(sparse.csr_matrix(G), {"PHENOTYPE": y}) if kind == "sparse" else plink(G, ["AG"] * 600, y)
    read(path)
    tracemalloc.start()
    frame = read(path, target="PHENOTYPE", skip_rows=1)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < G.size * (5 if "gaps" in kind else 2)
    assert_array_equal(frame.to_numpy(float), np.column_stack([y, G])[1:])


def test_commands_give_the_same_results_on_genotypes_that_stay_int8(plink, rng, monkeypatch, tmp_path):
    G = rng.binomial(2, 0.4, (60, 30)).astype(float)
    y = (G[:, 0] - G[:, 1] + rng.normal(size=60) / 2).round(2)
    G[rng.random(G.shape) < 0.1] = NAN

    def results():
        out = tmp_path / "out"
        flags = ["--target", "PHENOTYPE", "--out", out, "--folds", 2, "--repeats", 1, "--by", "rs2_A"]
        fit = CliRunner().invoke(main, list(map(str, ["fit", plink(G, ["AG"] * 30, y), *flags])))
        swapped = plink(2 - G, ["GA"] * 30, y)
        predict = CliRunner().invoke(main, ["predict", str(out / "model.json"), str(swapped)])
        assert (fit.exit_code, predict.exit_code) == (0, 0)
        return (
            fit.output,
            predict.output,
            re.findall(r"[^<>]*gap[^<>]*", (out / "report.html").read_text("utf-8")),
        )

    dense = results()
    monkeypatch.setattr(frames, "_LEAST_COMPACT_CELLS", 0)
    monkeypatch.setattr(compact, "_LEAST_CELLS", 0)
    (fit, predict, notes) = results()
    assert (fit, notes) == (dense[0], dense[2])
    numbers = (np.array(re.findall(r"-?\d+\.\d+", text), dtype=float) for text in (predict, dense[1]))
    assert_allclose(*numbers, atol=1e-6)


@pytest.mark.parametrize(
    ("content", "library", "extra"),
    [
        (b"\x89HDF\r\n\x1a\n", "anndata", "anndata"),
        (b"l\x1b\1", "bed_reader", "plink"),
        (b"$FL2@(#)", "pyreadstat", "spss-stata"),
        (b"X\n\0\0\0\3", "rdata", "r"),
    ],
)
def test_a_missing_library_is_named(read, monkeypatch, content, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(DataError, match=rf"sparsemble\[{extra}\]"):
        read(content)
