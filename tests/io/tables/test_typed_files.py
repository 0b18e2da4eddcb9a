"""Files whose columns have declared types: Arrow, SPSS, Stata and R."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sparsemble import BestSplitRegressor
from sparsemble.exceptions import DataError, SettingError

NAN = np.nan


@pytest.mark.parametrize("writer", ["write_parquet", "write_ipc"])
def test_dictionary_coded_digits_are_a_factor(read, tmp_path, writer):
    pl = pytest.importorskip("polars")
    columns = {
        "sample": pl.Series(["a", "b", "c"], dtype=pl.Categorical),
        "site": pl.Series(["10", "20", "10"], dtype=pl.Categorical),
        "grade": pl.Series(["2", None, "2"], dtype=pl.Enum(["1", "2"])),
        "dose": [10, 20, 10],
    }
    getattr(pl.DataFrame(columns), writer)(tmp_path / "data")
    frame = read(tmp_path / "data")
    assert frame.dtypes.map(str).to_dict() == {"site": "category", "grade": "category", "dose": "float64"}
    assert frame["site"].to_dict() == {"a": "10", "b": "20", "c": "10"}


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_and_declared_missing_codes(read, tmp_path, kind):
    pyreadstat = pytest.importorskip("pyreadstat")
    refused = 99 if kind == "sav" else "a"
    table = pd.DataFrame({"arm": [1, 2, refused, 1], "age": [40, refused, 52, 61], "pain": [0, 3, 10, 3]})
    labels = {"arm": {1: "placebo", 2: "drug"}, "pain": {0: "none", 10: "worst"}}
    missing = {
        "missing_ranges" if kind == "sav" else "missing_user_values": {"arm": [refused], "age": [refused]}
    }
    getattr(pyreadstat, f"write_{kind}")(table, tmp_path / "data", variable_value_labels=labels, **missing)
    frame = read(tmp_path / "data")
    assert frame["arm"].astype(object).fillna("").tolist() == ["placebo", "drug", "", "placebo"]
    assert_array_equal(frame[["age", "pain"]].T, [[40, NAN, 52, 61], [0, 3, 10, 3]])
    assert_array_equal(read(tmp_path / "data", numeric="ARM")["arm"], [1, 2, NAN, 1])
    model = BestSplitRegressor(n_models=1, model_size=2).fit(frame[["arm", "pain"]], [1.0, 2, 4, 3])
    new = pd.DataFrame({"arm": [2, 7], "pain": [0, 10]})
    getattr(pyreadstat, f"write_{kind}")(new, tmp_path / "new", variable_value_labels=labels)
    assert read(tmp_path / "new", model=model).to_dict("list") == {"arm": ["drug", "7"], "pain": [0, 10]}
    with pytest.raises(DataError, match="file cannot be read"):
        read((tmp_path / "data").read_bytes()[:150])


def test_stata_as_pandas_writes_it(read, tmp_path):
    table = pd.DataFrame({"site": pd.Categorical(["1", "7", "1"]), "x": [0.5, NAN, 2]})
    table.assign(seen=pd.Timestamp("2020-02-03")).to_stata(tmp_path / "data", write_index=False)
    assert read(tmp_path / "data").fillna({"x": 0}).to_dict("list") == {
        "site": ["1", "7", "1"],
        "x": [0.5, 0, 2],
    }


def test_r_data_frames(read, tmp_path):
    rdata = pytest.importorskip("rdata")
    table = pd.DataFrame(
        {"site": pd.Categorical(["1", "7", "1"]), "n": pd.array([3, None, 5], "Int32")},
        pd.Index(["a", "b", "c"], dtype=object),
    )
    expected = {"site": {"a": "1", "b": "7", "c": "1"}, "n": {"a": 3, "b": 0, "c": 5}}
    rdata.write_rds(tmp_path / "one.rds", table)
    assert read(tmp_path / "one.rds").fillna({"n": 0}).to_dict() == expected
    rdata.write_rda(tmp_path / "two.rda", {"train": table, "test": table[:2], "seed": np.array([1])})
    with pytest.raises(SettingError, match=r"'train', 'test'\. Name one with --sheet"):
        read(tmp_path / "two.rda")
    assert read(tmp_path / "two.rda", sheet="train").fillna({"n": 0}).to_dict() == expected
    rdata.write_rds(tmp_path / "none.rds", np.array([1.5]))
    with pytest.raises(DataError, match="no data frame or matrix"):
        read(tmp_path / "none.rds")


def test_r_s_matrices_dates_and_labelled_columns(read, tmp_path):
    rdata = pytest.importorskip("rdata")
    from rdata.conversion import convert_python_to_r_data, convert_python_to_r_object
    from rdata.conversion.to_r import build_r_list

    def structure(value, **attributes):
        """R's function of that name."""
        plain = convert_python_to_r_object(value)
        pairs = [
            (symbol(name), one if dataclasses.is_dataclass(one) else convert_python_to_r_object(one))
            for name, one in attributes.items()
        ]
        info = dataclasses.replace(plain.info, attributes=True, object="class" in attributes)
        return dataclasses.replace(plain, info=info, attributes=build_r_list(pairs))

    def symbol(name):
        return rdata.conversion.ConverterFromPythonToR().convert_to_r_sym(name)

    def saved(content):
        data = dataclasses.replace(convert_python_to_r_data(0), object=content)
        rdata.unparser.unparse_file(tmp_path / "data.rds", data)
        return tmp_path / "data.rds"

    names = [np.array(["a", "b"]), np.array(["g1", "g2"])]
    matrix = structure(np.array([1.5, 2, 3, 4]), dim=np.array([2, 2], "int32"), dimnames=names)
    assert read(saved(matrix)).to_dict() == {"g1": {"a": 1.5, "b": 2}, "g2": {"a": 3, "b": 4}}

    labels = structure(np.array([1.0, 2]), names=np.array(["no", "yes"]))
    kind = np.array(["haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"])
    columns = [
        structure(np.array([2.0, 9, 1]), labels=labels, na_values=np.array([9.0]), **{"class": kind}),
        structure(np.array([19000.0, 19001, NAN]), **{"class": np.array(["Date"])}),
    ]
    about = {"class": np.array(["tbl_df", "tbl", "data.frame"]), "row.names": np.array(["a", "b", "c"])}
    tibble = dataclasses.replace(
        structure([0, 0], names=np.array(["smokes", "seen"]), **about), value=columns
    )
    frame = read(saved(tibble))
    assert frame.astype(object).fillna("").to_dict("list") == {"smokes": ["yes", "", "no"]}
    assert "'seen': it holds dates" in read.notes


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_an_ordered_target_keeps_its_order(read, tmp_path, kind):
    grades = pd.Categorical(["severe", "mild", "fatal", "mild"], ["none", "mild", "severe", "fatal"], True)
    frame, path = pd.DataFrame({"x": [1.5, 2, 3, 4], "y": grades}), tmp_path / "data"
    getattr(frame, f"to_{kind}")(path)
    found = read(path, target="y")["y"]
    assert found.dtype == pd.CategoricalDtype(["mild", "severe", "fatal"], ordered=True)
    assert list(found) == list(grades)
    assert not read(path)["y"].cat.ordered
