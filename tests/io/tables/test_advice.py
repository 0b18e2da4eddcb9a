"""Each message that advises a flag leads to the right table, where no other test follows it."""

import numpy as np
import pandas as pd
import pytest

from sparsemble import BestSplitRegressor
from sparsemble.exceptions import SparsembleError
from sparsemble.io._tables.reading import read as read_roles
from sparsemble.io._tables.source import ReadOptions

WANTED = {"x": [1, 2, 4], "y": [5, 7, 6]}
SHEET = "tube,y\n30,6\n10,5\n20,7\n"
TUBES = "tube,x\n10,1\n20,2\n30,4\n"
AXIS = pd.DataFrame(np.random.default_rng(0).uniform(size=(8, 9)).round(2)).add_prefix("x")


@pytest.mark.parametrize(
    ("text", "options", "advice", "remedy"),
    [
        ("x;y\n1;5\n2,0;7\n4;6\n", {"separator": ","}, "--separator", {"separator": ";"}),
        ('x,y\n1,5\n2,7\n4,6\n3,18,"\n', {}, "--skip-rows 5", {"skip_rows": 5}),
        ("lab,lab\nx,y\n1,5\n2,7\n4,6\n", {}, "--skip-rows", {"skip_rows": 1}),
        ("name,a,b,c\nx,1,2,4\ny,5,7,6\n", {"target": "y"}, "--transpose", {"transpose": True}),
        ("x,z,y\n1,3,5\n2,~1,7\n4,3,6\n", {}, "--drop 'z'", {"drop": "z"}),
        ("x,y,day\n1,5,2\n2,7,2\n4,6,3\n", {"drop": "*"}, "Drop fewer", {"drop": "day"}),
        (TUBES, {"target": "y", "response": SHEET}, "--id", {"id": "tube"}),
        ("id,tube,x\na,10,1\nb,20,2\nc,30,4\n", {"target": "y", "response": SHEET}, "--id", {"id": "tube"}),
        ("gene,10,20,30\nx,1,2,4\n", {"target": "y", "response": SHEET}, "--transpose", {"transpose": True}),
        (
            "id,x\na,1\nb,2\nc,4\n",
            {"target": "y", "response": "y\n5\n7\n6\n"},
            "--join-by-order",
            {"join_by_order": True},
        ),
        (
            TUBES,
            {"target": "y", "response": SHEET, "id": "tube", "join_by_order": True},
            "Leave out --join-by-order",
            {"join_by_order": False},
        ),
        ("id,x,y\n10,1,0\n20,2,0\n30,4,0\n", {"target": "y", "response": SHEET}, "--drop", {"drop": "y"}),
    ],
)
def test_a_refusal_s_advice(read, write, text, options, advice, remedy):
    if "response" in options:
        options = options | {"response": write(options["response"], "sheet.csv")}
    with pytest.raises(SparsembleError, match=advice):
        read(text, **options)
    assert read(text, **options | remedy).to_dict("list") == WANTED


@pytest.mark.parametrize(
    ("extra", "cells", "advice", "remedy"),
    [
        ("day", range(45300, 45312), "use --drop", {"drop": "day"}),
        ("", [3, 4] * 6, "--drop leaves a column out", {"drop": "column 2"}),
    ],
)
def test_a_note_s_advice_to_drop(read, extra, cells, advice, remedy):
    text = f"x,{extra},y\n" + "".join(f"{i % 5},{cell},{i % 3}\n" for i, cell in enumerate(cells))
    assert read(text).shape == (12, 3)
    assert advice in read.notes
    assert list(read(text, **remedy)) == ["x", "y"]


def test_codes_are_numbers_on_request(read):
    text = "x,hour\n1,08\n2,08\n3,14\n"
    read(text)
    assert "--numeric overrides" in read.notes
    assert list(read(text, numeric="hour")["hour"]) == [8, 8, 14]


def test_subjects_and_long_rows_are_taken_as_groups(write):
    rows = "".join(f"{i},P{j},{7 * i % 5 + j * i}.5,{i % 2}\n" for i in range(8) for j in range(7))
    path, target = write("subject id,protein,value,y\n" + rows), {"target": "y"}
    with pytest.raises(SparsembleError, match="as they are, give --groups"):
        read_roles(path, ReadOptions(), target)
    assert "give it as --groups" in " ".join(read_roles(path, ReadOptions(), {}).notes)
    table = read_roles(path, ReadOptions(), target | {"groups": "subject id"})
    assert (table.variables.shape, table.roles["groups"].nunique()) == ((56, 2), 8)


@pytest.mark.parametrize(("place", "numbers"), [(0, np.arange(9)), (8, AXIS.sum())], ids=["axis", "totals"])
def test_a_row_that_is_no_sample_is_skipped(read, place, numbers):
    text = pd.DataFrame(np.insert(AXIS, place, numbers, axis=0), columns=AXIS.columns).to_csv(index=False)
    with pytest.raises(SparsembleError, match=f"--skip-rows {place + 2}"):
        read(text)
    np.testing.assert_array_equal(read(text, skip_rows=place + 2), AXIS)


@pytest.mark.parametrize(
    ("text", "advice", "remedy", "second"),
    [
        ("name,s\nx0,1\nx1,2\n", "--transpose", {"transpose": True}, 2),
        ("s,name,value\na,x0,1\na,x1,2\n", "--long", {"long": ["s,name,value"]}, 2),
        ("x0,x2\n1,5\n", "--allow-missing-columns", {"allow_missing_columns": True}, np.nan),
    ],
)
def test_the_advice_on_new_rows(write, text, advice, remedy, second):
    model = BestSplitRegressor(n_models=1, model_size=2).fit(AXIS[["x0", "x1"]], AXIS["x0"] + AXIS["x1"])
    with pytest.raises(SparsembleError, match=advice):
        read_roles(write(text), ReadOptions(), {}, model)
    found = read_roles(write(text), ReadOptions(**remedy), {}, model).variables
    np.testing.assert_array_equal(found, [[1, second]])
