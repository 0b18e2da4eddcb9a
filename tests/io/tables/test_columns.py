import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sparsemble.exceptions import DataError, SettingError

NAN = np.nan


def table(cells, name="v", separator="\t"):
    return f"x{separator}{name}\n" + "".join(f"{i % 3}{separator}{cell}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "", "NA", "NA", "NaN", "#N/A", ".", "n/a", "#DIV/0!"], [1, *[NAN] * 9]),
        (["1,234.5", "12,345", "7"], [1234.5, 12345, 7]),
        (["1.234,5", "12.345", "7"], [1234.5, 12345, 7]),
        (["1\u00a0234,5", "1 000 000"], [1234.5, 1e6]),
        (["1'234.5", "+3", "-.5"], [1234.5, 3, -0.5]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.250", "2.500"], [1.25, 2.5]),
        (["1e-3", "2", "2"], [0.001, 2, 2]),
        (["123456789012345678901", "1", "1"], [123456789012345678901.0, 1, 1]),
    ],
)
def test_spellings_of_numbers(read, cells, expected):
    assert_array_equal(read(table(cells))["v"], expected)


@pytest.mark.parametrize(("cells", "separator"), [(["1,250", "2,500"], "\t"), (["1.250", "2.500"], ";")])
def test_a_mark_that_could_be_either_is_not_guessed(read, cells, separator):
    text, mark = table(cells, separator=separator), cells[0][1]
    with pytest.raises(DataError, match=r"row 2, column 'v'.*--decimal"):
        read(text)
    assert list(read(text, decimal=mark)["v"]) == [1.25, 2.5]
    assert list(read(text, decimal=",."[mark == ","])["v"]) == [1250, 2500]


def test_another_column_settles_the_mark_and_a_clash_is_refused(read):
    assert read("a;b\n1.250;0,5\n").iloc[0].tolist() == [1250, 0.5]
    with pytest.raises(DataError, match=r"'0,5' at row 2, column 'b'.*--decimal"):
        read("a;b\n1.5;0,5\n2.5;0,25\n")


@pytest.mark.parametrize(
    "stray",
    [
        ">0.05",
        "about 3",
        "(0.3)",
        "0.3-",
        "3 mg",
        "5%",
        "inf",
        "1e999",
        "1_2",
        "10²",
        "½",
        "0x1F",
        "1 2",
        "1.2.3",
    ],
)
def test_a_stray_is_named_and_each_flag_settles_it(read, stray):
    text = table(["1.5", stray, "2.5", "1.5"])
    with pytest.raises(DataError, match=r"at row 3, column 'v'.*--na.*--numeric.*--categorical"):
        read(text)
    assert_array_equal(read(text, na=stray)["v"], [1.5, NAN, 2.5, 1.5])
    assert_array_equal(read(text, numeric="v")["v"], [1.5, NAN, 2.5, 1.5])
    assert list(read(text, categorical="V")["v"].cat.categories) == ["1.5", stray, "2.5"]


@pytest.mark.parametrize(
    "cells",
    [
        [">0.05"] * 8 + ["0.3"],
        ["low"] * 8 + ["0.3", "0.4", "0.9"],
        ["1.5 mg", "2.5 mg", "3.1 mg"],
        ["$1,200", "$950", "$70"],
    ],
)
def test_measurements_that_are_mostly_text_do_not_become_a_factor_or_identifiers(read, cells):
    with pytest.raises(DataError, match="not a finite number"):
        read(table(cells))


@pytest.mark.parametrize(
    "levels",
    [
        ["None", "Mild", "Severe"],
        ["-", "+"],
        ["5 mg", "10 mg"],
        ["20-29", "30-39"],
        ["0_hrs", "2_hr"],
        ["Na", "K"],
        ["01", "02", "10"],
        ["0", "Ia", "Ib", "II"],
    ],
)
def test_levels_stay_as_written(read, levels):
    assert list(read(table(levels * 3))["v"]) == levels * 3


def test_words_for_a_gap_among_numbers_are_reported(read):
    assert_array_equal(read(table(["1", "None", "-", "1"]))["v"], [1, NAN, NAN, 1])
    assert "Read '-', 'None' as a gap among the numbers of 'v'" in read.notes


def test_a_numeric_code_for_a_gap_matches_by_value(read):
    assert_array_equal(read(table(["1.5", "-999", "-999.00"]), na=-999)["v"], [1.5, NAN, NAN])


@pytest.mark.parametrize("code", [-999.9, 9.96921e36, 99999999])
def test_a_code_for_a_gap_is_found_in_single_precision(read, code):
    frame = pd.DataFrame({"v": [1.5, code, -999.89]}, dtype="float32")
    assert list(read(frame.to_parquet(), na=code)["v"].isna()) == [False, True, False]


def test_a_code_for_a_gap_is_found_in_text_written_from_single_precision(read):
    cells = ["-999.900024", "-999.9000244140625", "-999.9001", "100000000"]
    assert list(read(table(cells), na=[-999.9, 99999999])["v"].isna()) == [True, True, False, False]


@pytest.mark.parametrize("flags", [{}, {"numeric": "v"}])
@pytest.mark.parametrize(
    "cells", [["12.5%", "0", "", "-7%", "110%"], ["12,5 %", "0 %", "NA", "-7 %", "110 %"]]
)
def test_percentages_are_read_as_a_spreadsheet_holds_them(read, cells, flags):
    assert_array_equal(read(table(cells), **flags)["v"], [0.125, 0, NAN, -0.07, 1.1])
    assert "12.5% is 0.125" in read.notes


@pytest.mark.parametrize("stray", ["<1%", "14"])
def test_a_stray_among_percentages_is_the_cell_that_is_named(read, stray):
    text = table(["12.5%", "3%", stray, "40%"])
    with pytest.raises(DataError, match=f"'{stray}' at row 4"):
        read(text)
    assert_array_equal(read(text, numeric="v")["v"], [0.125, 0.03, NAN, 0.4])


@pytest.mark.parametrize("form", ["{} mg", "${}", "{}°C", "{} €"])
def test_the_advice_on_a_shared_unit_keeps_the_numbers(read, form):
    text = table(map(form.format, [1.5, 20, -3, 7]))
    with pytest.raises(DataError, match="--numeric 'v' to read the numbers without"):
        read(text)
    assert_array_equal(read(text + "0\t2 g\n", numeric="v")["v"], [1.5, 20, -3, 7, NAN])


@pytest.mark.parametrize(
    ("name", "levels", "is_code"),
    [
        ("v", ["EU", "AS", "NA"], True),
        ("Sales region", ["SA", "NA"], True),
        ("v", ["DE", "ZA", "BW", "NA"], True),
        ("v", ["AA", "AG", "GG", "NA"], False),
        ("v", ["WT", "KO", "NA"], False),
        ("v", ["POS", "NEG", "UNK", "NA"], False),
        ("region", ["north", "south", "NA"], False),
    ],
)
def test_na_is_a_level_among_codes_of_places(read, name, levels, is_code):
    assert read(table(levels * 2, name))[name].isna().sum() == (0 if is_code else 2)
    assert ("--na NA makes it a gap" in read.notes) == is_code
    assert read(table(levels * 2, name), na="NA")[name].isna().sum() == 2


def test_na_among_codes_is_a_gap_where_the_file_spells_its_gaps_so(read):
    assert read(table(["CR", "PR", "PD", "NA"] * 2) + "NA\tCR\n")["v"].isna().sum() == 2
    assert "'NA' as a gap among the codes of 'v'" in read.notes


ZEROS = "a,b=c,qc_1,smoker,y\n0,0,0,0,0\n5,6,7,1,1\n8,9,3,0,0\n"


@pytest.mark.parametrize(
    ("na", "blanked"),
    [
        ("a=0", ["a"]),
        ("A,qc_*=0", ["a", "qc_1"]),
        ("b=c=0", ["b=c"]),
        ("*=0", ["a", "b=c", "qc_1", "smoker"]),
        (["a=0", "y=0.0"], ["a", "y"]),
    ],
)
def test_a_gap_may_be_spelt_for_some_columns_alone(read, na, blanked):
    frame = read(ZEROS, target="y", na=na)
    assert list(frame.columns[frame.isna().any()]) == blanked


def test_a_spelling_may_hold_an_equals_sign(read):
    assert read(table(["1", "<=5", "2", "1"]), na="<=5")["v"].isna().sum() == 1
    with pytest.raises(DataError, match="--na 'v=n=0'"):
        read(table(["1", "n=0", "2", "1"]))
    assert read(table(["1", "n=0", "2", "1"]), na="v=n=0")["v"].isna().sum() == 1
    with pytest.raises(SettingError, match="--na names 'w'"):
        read(table(["1", "2"]), na="w=0")


@pytest.mark.parametrize(
    ("outcomes", "code"), [("0 1 1 0", 0), ("1 2 2 1", 2), ("0 3 8 5", 0), ("7 99 140 3", 99)]
)
def test_a_gap_for_all_columns_never_takes_what_may_be_an_outcome(read, outcomes, code):
    text, values = table(outcomes.split(), "y"), list(map(float, outcomes.split()))
    with pytest.raises(SettingError, match=rf"--na '\*={code}'.*--na 'y={code}'"):
        read(text, target="y", na=code)
    assert list(read(text, target="y", na=f"*={code}")["y"]) == values
    assert read(text, target="y", na=[code, f"y={code}"])["y"].isna().sum() == values.count(code)


def test_a_code_far_from_the_outcomes_is_a_gap_there_too(read):
    assert_array_equal(read(table([3, -999, 5], "y"), target="y", na=-999)["y"], [3, NAN, 5])


def test_booleans_in_any_letter_case(read):
    values = read(table(["TRUE", "false", "", "True"]))["v"]
    assert values.dtype == "boolean"
    assert_array_equal(values.to_numpy(float, na_value=NAN), [1, 0, NAN, 1])


def test_numbers_that_may_be_a_spreadsheet_s_days_are_reported(read):
    assert list(read(table(range(45300, 45400, 10)))["v"]) == list(range(45300, 45400, 10))
    assert "made them of dates" in read.notes
    read(table(range(30000, 50000, 2000)))
    assert not read.notes


@pytest.mark.parametrize("other", ["Male", "male.", "\uff4dale"])
def test_levels_that_differ_only_in_their_typing_are_reported(read, other):
    assert read(table(["male", other, "male"]))["v"].nunique() == 2
    assert "differ only in letter case" in read.notes


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("v", ["2024-01-31", "2024-01-31", "2024-02-01T10:00:00Z"]),
        ("v", ["31/01/2024", "1/2/24", "1/2/24"]),
        ("v", ["31.01.2024", "01.02.2024", "02.02.2024"]),
        ("v", ["31 Jan 2024", "Feb 1, 2024", "Feb 1, 2024"]),
        ("v", ["10:30", "10:30", "9:15 pm"]),
        ("visit date", ["45322", "45322", "45400"]),
        ("Date", ["20240131", "20240131", "20240201"]),
        ("v", [f"seen by nurse {i}" for i in [0, *range(20)]]),
        ("v", ["repeat the assay", "", ""]),
    ],
)
def test_dates_and_free_text_are_set_aside_with_a_note(read, name, cells):
    frame = read(table(cells, name))
    assert list(frame) == ["x"]
    assert frame.index.name is None
    assert f"Set aside {name!r}" in read.notes
    assert list(read(table(cells, name), categorical=name)) == ["x", name]


@pytest.mark.parametrize(
    ("text", "name", "identifiers"),
    [
        (",x\n0,5\n1,6\n", "id", ["0", "1"]),
        ('"","x"\n"a",5\n"a",6\n', "id", ["a", "a"]),
        ('"x"\n"a" 5\n"b" 6\n', "id", ["a", "b"]),
        ("Unnamed: 0,x\n3,5\n7,6\n", "id", ["3", "7"]),
        ("X,x\n1,5\n2,6\n", "X", ["1", "2"]),
        ("x,tube\n5,NA1\n6,b\n", "tube", ["NA1", "b"]),
        ("tube,x\n007,5\n010,6\n", "tube", ["007", "010"]),
        ("tube,x\n1_1,5\n1_2,6\n", "tube", ["1_1", "1_2"]),
        ("Patient ID,x\n12345678901234567,5\n12,6\n", "Patient ID", ["12345678901234567", "12"]),
        (",note,sample,x\n1,fine,a,5\n2,late,b,6\n", "sample", ["a", "b"]),
    ],
)
def test_identifiers_are_kept_as_written_and_are_not_predictors(read, text, name, identifiers):
    frame = read(text)
    assert (frame.index.name, list(frame.index), frame.to_dict("list")) == (name, identifiers, {"x": [5, 6]})
    assert "as the sample identifiers" in read.notes


def test_flags_override_the_identifiers(read):
    text = "id,code,acid,x\n1,1.10,3,5\n2,1.20,4,6\n"
    frame = read(text, id="CODE", drop="x")
    assert (list(frame.index), list(frame)) == (["1.10", "1.20"], ["acid"])
    assert list(read(text, numeric="id", drop="code,x")) == ["id", "acid"]


def test_a_named_column_with_no_values_keeps_its_place(read):
    assert read("a,b,c\n1,,2\n3,,4\n")["b"].isna().all()
    assert "No values in 'b'" in read.notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "wieght"}, "Did you mean 'weight'"),
        ({"target": "AB"}, "could be any of 'ab', 'Ab'"),
        ({"drop": "weight,hight"}, "--drop names 'hight'"),
        ({"target": "ab", "id": "ab"}, "same column"),
        ({"numeric": "ab", "categorical": "ab"}, "both name 'ab'"),
        ({"sheet": 1}, "--sheet does not apply"),
        ({"separator": "::"}, "one character"),
        ({"decimal": ";"}, "give one of"),
        ({"skip_rows": 0}, "at least 1"),
    ],
)
def test_impossible_settings(read, options, message):
    with pytest.raises(SettingError, match=message):
        read("weight,ab,Ab\n1,2,3\n", **options)


def test_a_no_break_space_makes_no_new_level(read):
    cells = ["South East", "South\u00a0East", "North", "North"]
    assert list(read(table(cells))["v"].cat.categories) == ["South East", "North"]


def test_a_factor_of_one_level_is_reported(read):
    read(table(["checked"] * 4))
    assert "Only one value in 'v'" in read.notes
