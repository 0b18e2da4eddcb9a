import bz2
import datetime
import gzip
import io
import lzma
import pickle
import struct
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pytest

from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables import source


def saved(workbook):
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def test_the_largest_sheet_is_read_unless_another_is_named(read):
    data = saved(workbook(Notes=[["z"], [9]], Data=[["a", "b"], [1, 2], [3, 4]]))
    assert list(read(data)) == ["a", "b"]
    assert "Read sheet 'Data'" in read.notes
    assert list(read(data, sheet="notes")) == list(read(data, sheet=1)) == ["z"]
    with pytest.raises(SettingError, match="the sheets are 'Notes', 'Data'"):
        read(data, sheet="Raw")


def test_a_sheet_mixes_real_numbers_with_typed_ones(read):
    day = datetime.date(2024, 1, 31)
    rows = [["id", 900, "when"], [1001, 1.234, day], [1002, "2,5", day], [1003, "#N/A", day]]
    frame = read(saved(workbook(Data=rows)))
    assert frame.fillna(0).to_dict() == {"900": {"1001": 1.234, "1002": 2.5, "1003": 0}}


def test_rows_are_numbered_as_the_spreadsheet_shows_them(read):
    data = saved(workbook(Data=[[], [], [None, "a", "b"], [None, 1, 2], [None, 3, "~1"], [None, 5, 6]]))
    with pytest.raises(DataError, match="row 5, column 'b'"):
        read(data)
    assert list(read(data, skip_rows=5)["b"]) == [2, 6]


def test_a_far_cell_is_refused_before_loading_but_a_far_format_is_not(read):
    book = workbook(Data=[["a", "b"], [1, 2]])
    book.active["XFD1048576"].number_format = "0.0"
    assert read(saved(book)).shape == (1, 2)
    book.active["XFD1048576"] = 1
    with pytest.raises(DataError, match="500,000,000 cells"):
        read(saved(book))


def test_an_empty_workbook(read):
    with pytest.raises(DataError, match="is empty"):
        read(saved(workbook(Data=[])))


def test_parquet_keeps_its_index_and_its_factors(read):
    frame = pd.DataFrame(
        {"grade": pd.Categorical([2, 1]), "when": pd.Timestamp(0)}, pd.Index([7, 9], name="tube")
    )
    assert read(frame.to_parquet()).to_dict() == {"grade": {"7": "2", "9": "1"}}


def test_parquet_can_be_transposed(read):
    genes = pd.DataFrame({"gene": ["g1", "g2"], "s1": [1, 2], "s2": [0.5, 4]})
    assert read(genes.to_parquet(), transpose=True).to_dict() == {
        "g1": {"s1": 1, "s2": 0.5},
        "g2": {"s1": 2, "s2": 4},
    }


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_compressed_files(read, library):
    data = library.compress(b"a,b\n1,2\n")
    assert read(data).to_dict("list") == {"a": [1], "b": [2]}
    with pytest.raises(DataError, match="cut short"):
        read(data[:-9])


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"FEA1\0\0\xff\xff", "Feather"),
        (b'[\n {"a": 1, "b": 2},\n {"a": 3, "b": 4}]', "JSON"),
        (b'{"a":1,"b":2}\n{"a":3,"b":4}\n', "JSON"),
        (b"<!DOCTYPE html>\n<p>Not found, sorry</p>", "HTML"),
        (pickle.dumps([1]), "pickle"),
    ],
)
def test_other_formats_are_named(read, content, kind):
    with pytest.raises(DataError, match=f"The file is .*{kind}"):
        read(content)


@pytest.mark.parametrize("name", ["PAR1", "BZh9", "FEA1", "[3H]TdR", "RDX2", "X"])
def test_a_first_column_may_begin_like_another_format(read, name):
    assert list(read(f"{name},y\n1.5,2\n0.5,4\n")) == [name, "y"]


def test_merged_cells_have_their_merged_value(read):
    rows = [
        ["Trial"],
        ["site", "a", "b", "c"],
        ["north", 1, 2, 3],
        [None, 4, 5],
        ["south", 6, 7, 8],
        [None, 9, 0, 1],
    ]
    book = workbook(Data=rows)
    for merged in ("A1:D1", "A3:A4", "A5:A9", "C4:D4"):
        book.active.merge_cells(merged)
    assert read(saved(book)).to_dict("list") == {
        "site": ["north", "north", "south", "south"],
        "a": [1, 4, 6, 9],
        "b": [2, 5, 7, 0],
        "c": [3, 5, 8, 1],
    }


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def test_merged_cells_in_ods(read):
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    def cell(text, more=""):
        return (
            f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'
        )

    urn, kind = "urn:oasis:names:tc:opendocument:xmlns", "application/vnd.oasis.opendocument.spreadsheet"
    spaces = " ".join(f'xmlns:{name}="{urn}:{name}:1.0"' for name in ("office", "table", "text"))
    rows = (
        '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
        + row(cell("a"), cell("b"), cell("dose"))
        + row(cell(1, 'table:number-columns-repeated="2"'), cell(5, 'table:number-rows-spanned="2"'))
        + row(cell(2), cell(3), "<table:covered-table-cell/>")
    )
    content = (
        f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="s">{rows}</table:table></office:spreadsheet></office:body>'
        "</office:document-content>"
    )
    data = zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})
    assert read(data).to_dict("list") == {"a": [1, 2], "b": [1, 3], "dose": [5, 5]}


def test_merged_cells_in_xlsb(read):
    """The file is made of the records that [MS-XLSB] describes."""

    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128]) + bytes([len(body)]) + body

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    sheet = record(129) + record(148, struct.pack("<4I", 0, 3, 0, 1)) + record(145)
    for i, cells in enumerate([["x", "dose"], ["1", "5"], ["2"], ["3", "9"]]):
        sheet += record(0, struct.pack("<I13x", i))
        sheet += b"".join(record(6, struct.pack("<I4x", j) + wide(text)) for j, text in enumerate(cells))
    sheet += (
        record(146) + record(177, b"\1\0\0\0") + record(176, struct.pack("<4I", 1, 2, 1, 1)) + record(178)
    )
    book = record(131) + record(143) + record(156, struct.pack("<2I", 0, 1) + wide("rId1") + wide("Data"))
    parts = {
        "xl/workbook.bin": book + record(144) + record(132),
        "xl/_rels/workbook.bin.rels": (
            '<Relationships><Relationship Id="rId1" Target="worksheets/sheet1.bin"/></Relationships>'
        ),
        "xl/worksheets/sheet1.bin": sheet + record(130),
    }
    assert read(zipped(parts)).to_dict("list") == {"x": [1, 2, 3], "dose": [5, 5, 9]}


def test_merged_headers_complete_the_names_below_them(read, tmp_path):
    columns = pd.MultiIndex.from_tuples(
        [("pre", "hr"), ("pre", "bp"), ("post", "hr"), ("post", "bp"), ("y", "")]
    )
    pd.DataFrame([[1, 2, 3, 4, 5], [6, 7, 8, 9, 0]], ["a", "b"], columns).to_excel(tmp_path / "wide.xlsx")
    found = read(tmp_path / "wide.xlsx").loc["a"].to_dict()
    assert found == {"pre hr": 1, "pre bp": 2, "post hr": 3, "post bp": 4, "y": 5}


def test_every_level_of_an_index_in_parquet_identifies_and_none_predicts(read):
    index = pd.MultiIndex.from_product([["p1", "p2"], [1, 2]], names=["patient", "visit"])
    data = pd.DataFrame({"x": [5.0, 6, 7, 8]}, index).to_parquet()
    assert read(data).to_dict() == {"x": {"p1 / 1": 5, "p1 / 2": 6, "p2 / 1": 7, "p2 / 2": 8}}
    assert list(read(data, numeric="visit")) == ["visit", "x"]


def test_too_many_columns(read):
    with pytest.raises(DataError, match="1,000,000 columns"):
        read("a," * 1_000_001 + "\n1\n", separator=",")


@pytest.mark.parametrize(
    ("limit", "unit", "piece"),
    [
        ("MAX_CELLS", "cells", b"1,2,3,4,5,6,7,8\n"),
        ("MAX_ROWS", "rows", b"1\n"),
        ("MAX_BYTES", "bytes", b"some long text\n"),
        ("MAX_LINE_BYTES", "bytes in one row", b"0"),
    ],
)
def test_limits_count_after_decompression_and_keep_nothing(read, write, monkeypatch, limit, unit, piece):
    monkeypatch.setattr(source, limit, 2_000_000)
    path = write(gzip.compress(piece * 2**18) * (160 // len(piece)))
    tracemalloc.start()
    with pytest.raises(DataError, match=f"more than 2,000,000 {unit},"):
        read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


def test_a_row_is_measured_to_the_byte_in_a_plain_file(read, monkeypatch):
    monkeypatch.setattr(source, "MAX_LINE_BYTES", 3_000_000)
    assert len(read("a,b\n1," + "x" * 2_999_997 + "\n2,y\n")) == 2
    with pytest.raises(DataError, match="bytes in one row"):
        read("a,b\n1," + "x" * 2_999_998 + "\n2,y\n")
