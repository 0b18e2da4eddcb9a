import csv
import gzip

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from sparsemble.exceptions import DataError, SettingError

CLEAN = "id,dose,site,y\ns1,1.5,Zürich,10\ns2,-2.25,North,20\ns3,,Zürich,30\n"
HEADER, BODY = CLEAN.split("\n", 1)


def test_the_clean_file(read):
    frame = read(CLEAN)
    assert list(frame.index) == ["s1", "s2", "s3"]
    np.testing.assert_array_equal(frame[["dose", "y"]], [[1.5, 10], [-2.25, 20], [np.nan, 30]])
    assert list(frame["site"]) == ["Zürich", "North", "Zürich"]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "commas as decimal marks"),
        (CLEAN.encode("cp1252"), "as windows-1252"),
        (b"\xfe\xff" + CLEAN.encode("utf-16-be"), ""),
        ("Trial 7\n\n" + CLEAN, "Took row 3 as the header"),
        ("Exported,2024-01-31\nBy,lab\n" + CLEAN, "Took row 3 as the header"),
        ("# a, b, c, d, e, f\n" + CLEAN, "Took row 2 as the header"),
        ("Sample,Measured,Place,\n" + CLEAN, "Took row 2 as the header"),
        (f"{HEADER}\n,-,,-\n{BODY}", "Skipped row 2, which holds only dashes"),
        (CLEAN + "Total,-0.75,,60\n", "Skipped row 5"),
        (CLEAN.replace("s2", " \n,,,\ns2"), "empty rows: 2"),
        ("sep=|\n" + CLEAN.replace(",", "|"), ""),
        (CLEAN.replace("\n", ",\n"), ""),
        (HEADER + "\n" + BODY.replace("\n", ",\n"), ""),
        (HEADER + ",\n" + BODY, ""),
        (CLEAN.replace(",", " , "), ""),
        (CLEAN.replace(",,", ",NA,").replace(",", " \t  "), ""),
        (CLEAN.replace("ü", "u\u0308"), ""),
        (CLEAN.replace("North", "North\0"), ""),
        (CLEAN.replace("-2.25", "\u22122.25"), ""),
        (CLEAN.replace("-2.25", "\uff0d\uff12\uff0e\uff12\uff15"), ""),
        (CLEAN.replace("1.5", "15E-1"), ""),
        (CLEAN.replace("\n", "\r\n", 2).rstrip(), ""),
    ],
)
def test_other_ways_to_save_it(read, content, note):
    clean = read(CLEAN)
    assert_frame_equal(read(content), clean)
    assert note in read.notes


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (CLEAN + "s4,1", "row 5 has 2.*--skip-rows 5", {"skip_rows": 5}),
        (CLEAN + "s4,1,5,North,3", "row 5 has 5", {"skip_rows": 5}),
        (CLEAN + "s4,1,5,North,", "row 5 has 5", {"skip_rows": 5}),
        (CLEAN + 's4,1,North,"3', "Row 5 .* not closed", {"skip_rows": 5}),
        (CLEAN + 's4,1,"N,3\ns5,1,"N,4', "Row 5 .* not closed", {"skip_rows": [5, 6]}),
        (f"{HEADER}\n,mg,,kg\n{BODY}", "'mg' at row 2, column 'dose'.*--skip-rows 2", {"skip_rows": 2}),
        (f"{CLEAN}{HEADER}\n", "'dose' at row 5", {"skip_rows": 5}),
        (CLEAN.encode("utf-16-le"), "--encoding utf-16-le", {"encoding": "utf-16-le"}),
    ],
)
def test_what_is_doubtful_is_refused_with_the_flag_that_settles_it(read, content, message, options):
    with pytest.raises(DataError, match=message):
        read(content)
    assert_frame_equal(read(content, **options), read(CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf", "is empty"),
        (" \n,,\n", "is empty"),
        (HEADER, "no data rows"),
        ("1.5,2.25,0.5\n3.5,1.25,7.5\n", "Add a header row"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (b"PK\x03\x04 broken", "cannot be opened as a workbook"),
        (b"PAR1\x15\0 broken", "Parquet file is damaged"),
        (np.arange(100).tobytes(), "not text"),
    ],
)
def test_what_is_no_table_is_refused(read, content, message):
    with pytest.raises(DataError, match=rf"data\.csv: .*{message}"):
        read(content)


def test_an_encoding_can_be_named(read):
    data = "доза,y\n1,2\n".encode("cp1251")
    assert list(read(data, encoding="cp1251")) == ["доза", "y"]
    for wrong in ("utf-8", "klingon"):
        with pytest.raises(SettingError, match=f"--encoding {wrong} fails"):
            read(data, encoding=wrong)


@pytest.mark.parametrize(
    ("encoding", "levels"),
    [("shift_jis", ["東京", "大阪"]), ("cp1250", ["Šťáva", "Říčany"]), ("cp1251", ["да", "нет"])],
)
def test_text_in_another_encoding_is_refused_and_not_garbled(read, encoding, levels):
    data = ("x,site\n" + "".join(f"{i},{levels[i % 2]}\n" for i in range(8))).encode(encoding)
    with pytest.raises(DataError, match="--encoding"):
        read(data)
    assert list(read(data, encoding=encoding)["site"].cat.categories) == levels


def test_valid_utf8_is_utf8_however_odd(read):
    levels = ["1.5✓2", "1.5\u22122"]
    text = "x,site\n" + "".join(f"{i},{levels[i % 2]}\n" for i in range(60))
    assert list(read(text, categorical="site")["site"].cat.categories) == levels


def test_a_very_long_cell_is_read_and_the_csv_module_left_alone(read):
    limit, long = csv.field_size_limit(), "ACGT, " * 40_000 + "A"
    assert read(f'a,b,c\n1,"{long}",2\n3,short,4\n', categorical="b")["b"][0] == long
    assert csv.field_size_limit() == limit


def test_repeated_names_are_never_renamed_silently(read):
    text = "a,b,a,a (2)\n1,2,3,4\n"
    with pytest.raises(DataError, match=r"columns 1 and 3 are both named 'a'.*--rename-duplicates"):
        read(text)
    assert list(read(text, drop="a")) == ["b", "a (2)"]
    assert read(text, rename_duplicates=True).iloc[0].to_dict() == {"a": 1, "b": 2, "a (3)": 3, "a (2)": 4}
    assert "Numbered the repeats of 'a'" in read.notes


def test_wavelengths_are_names(read):
    names = ["900.5", "902.5", "904.5", "906.5"]
    assert list(read("Spectra\n" + ",".join(names) + "\n1,2,3,4\n5,6,7,8\n")) == names


def test_one_column_of_decimal_commas_is_not_taken_for_two(read):
    with pytest.raises(DataError, match="--separator ';'"):
        read("x\n1,5\n2,25\n")
    assert list(read("x\n1,5\n2,25\n", separator=";")["x"]) == [1.5, 2.25]


def test_a_later_column_with_no_name_is_reported(read):
    assert list(read("a,,b\n1,2,3\n4,5,6\n")) == ["a", "column 2", "b"]
    assert "no name for 'column 2'" in read.notes


def test_a_comment_may_span_lines(read):
    text = 'a,b,note\n1,2,"fine, but\nlate, cold, wet"\n3,4,ok\n'
    assert list(read(text, categorical="note")["note"]) == ["fine, but\nlate, cold, wet", "ok"]


def test_genes_in_rows(read):
    text = "probe\tsymbol\t01\t02\t03\np1\tTP53\t1.5\t2\t3\np2\tEGFR\t4\tNA\t6\np3\tEGFR\t7\t8\t9\n"
    with pytest.raises(DataError, match=r"row 2 \('p1'\), column 'symbol'.*--drop 'symbol'"):
        read(text, transpose=True)
    with pytest.raises(DataError, match="Rows 3 and 4 are both named 'EGFR'"):
        read(text, transpose=True, id="symbol", drop="probe")
    with pytest.raises(SettingError, match="add --transpose"):
        read(text, target="p1")
    frame = read(text, transpose=True, drop=["symbol", "p2"])
    assert frame.to_dict("index") == {
        "01": {"p1": 1.5, "p3": 7},
        "02": {"p1": 2, "p3": 8},
        "03": {"p1": 3, "p3": 9},
    }


@pytest.mark.parametrize(
    "comments",
    [
        "#Patient Identifier,Dose,Site,Y\n#Who,Much,Where,What\n#STRING,NUMBER,STRING,NUMBER\n#1,1,1,1\n",
        "# made by a, b, c, d\n",
    ],
)
@pytest.mark.parametrize("first", ["id", "tube"])
def test_comments_as_wide_as_the_table_are_no_header(read, comments, first):
    text = CLEAN.replace("id", first, 1)
    assert_frame_equal(read(comments + text), read(text))


def test_a_header_may_begin_with_the_mark_of_a_comment(read):
    text = "# mice of\t2024\tspring\n#SampleID\tsite\tage\n#q2:types\tcategorical\tnumeric\n# sorted\n"
    frame = read(text + "L1\tgut\tNA\nL2\tgut\t7\n")
    assert (frame.index.name, frame.fillna({"age": 0}).to_dict("list")) == (
        "#SampleID",
        {"site": ["gut", "gut"], "age": [0, 7]},
    )
    assert read("sample-id\tage\n#q2:types\tnumeric\nL1\t3\nL2\t7\n")["age"].tolist() == [3, 7]
    assert read("# a,b\n1,2\n3,4\n").shape == read("#,a,b\n#1,1,2\n#2,3,4\n").shape == (2, 2)


@pytest.mark.parametrize("totals", [["__no_feature", "__ambiguous"], ["N_unmapped", "N_noFeature"]])
def test_counts_of_unassigned_reads_are_no_genes(read, totals):
    text = "gene\ta\tb\n" + "".join(f"{name}\t5\t6\n" for name in ["g1", *totals, "g2"])
    assert list(read(text, transpose=True)) == ["g1", "g2"]
    assert f"Set aside {totals[0]!r}" in read.notes


@pytest.mark.parametrize(
    ("encoding", "levels"),
    [("cp1250", ["Plzeň", "Brno"]), ("cp1250", ["Łódź", "a"]), ("cp1252", ["Genève", "a"])],
)
def test_a_code_page_is_not_guessed_where_the_letters_depend_on_it(read, encoding, levels):
    data = ("x,site\n" + "".join(f"{i},{levels[i % 2]}\n" for i in range(8))).encode(encoding)
    with pytest.raises(DataError, match=f"{levels[0]}.*--encoding.*{encoding}"):
        read(data)
    assert list(read(data, encoding=encoding)["site"].cat.categories) == levels


def test_units_and_common_accents_need_no_encoding(read):
    assert list(read("kg/m²,µg,°C,größe,été\n1,2,3,4,5\n".encode("cp1252"))) == [
        "kg/m²",
        "µg",
        "°C",
        "größe",
        "été",
    ]
