"""Random tables, written in random dialects, must come back equal."""

import csv
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

WORDS = ["None", "low", "Zürich", "South East", "a,b", "x;y", 'say "hi"', "€uro", "two\nlines", "+", "Na"]
NAMES = ["dose, mg", "größe", "a;b", "p value", "NA", "1100", "=sum", "a|b"]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_column(rng, n):
    match rng.integers(5):
        case 0:
            values = pd.Series(rng.normal(size=n) * 10.0 ** rng.integers(-8, 9))
        case 1:
            values = pd.Series(rng.integers(-50, 5000, n), dtype=float)
        case 2:
            values = pd.Series(rng.random(n) < 0.5, dtype="boolean")
        case 3:
            values = pd.Series(rng.choice(WORDS[1:], 3, replace=False).tolist() + WORDS[:1], dtype=object)
            values = values[np.r_[0, 0, rng.integers(4, size=n - 2)]].reset_index(drop=True)
        case _:
            values = pd.Series(rng.normal(size=n).round(2))
    return values.mask((rng.random(n) < pick(rng, [0, 0.3])) & (np.arange(n) > 1))


def random_table(rng):
    n = rng.integers(4, 25)
    names = rng.permutation(NAMES)[: rng.integers(2, 8)]
    table = pd.DataFrame({str(name): random_column(rng, n) for name in names})
    table.insert(rng.integers(len(names) + 1), "y", rng.normal(size=n))
    if rng.random() < 0.6:
        table.index = pd.Index([f"{pick(rng, ['s', '00'])}{i}" for i in range(n)], name="id")
    return table


def as_rows(table, cell):
    rows = [list(table.columns), *([cell(value) for value in row] for row in table.astype(object).to_numpy())]
    if table.index.name:
        rows = [[label, *row] for label, row in zip(["", *table.index], rows, strict=True)]
    return rows


def decorated(rng, rows, can_be_empty):
    """Add titles, empty rows and empty columns."""
    if can_be_empty and rng.random() < 0.3:
        place = rng.integers(len(rows[0]) + 1)
        rows = [[*row[:place], "", *row[place:]] for row in rows]
    blank = [""] * len(rows[0]) * pick(rng, [0, can_be_empty])
    for _ in range(rng.integers(3)):
        rows.insert(rng.integers(len(rows) + 1), blank)
    return [["Results", *blank[1:]], blank, *rows] if rng.random() < 0.3 else rows


def as_text(rng, table, transpose):
    separator = pick(rng, ",;\t ")
    decimal, gap = pick(rng, ".,"), pick(rng, ["NA", "NaN", "#N/A", ".", *[""] * (separator != " ")])
    padding = pick(rng, ["", " "]) * (separator != " ")

    def cell(value):
        if pd.isna(value):
            return gap
        return (
            repr(value).removesuffix(".0").replace(".", decimal) if isinstance(value, float) else str(value)
        )

    rows = as_rows(table, cell)
    rows = [list(row) for row in zip(*rows, strict=True)] if transpose else rows
    if table.index.name and (separator == " " or rng.random() < 0.3):
        del rows[0][0]
        rows = decorated(rng, rows, False)
    else:
        rows = decorated(rng, rows, separator != " ")
    file = io.StringIO()
    quoting = pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(file, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows([f"{padding}{text}{padding}" for text in row] for row in rows)
    text = file.getvalue().replace("\n", pick(rng, ["\n", "\r\n", "\r"]))
    data = text.encode(pick(rng, ["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(data) if rng.random() < 0.3 else data


def assert_same(found, table, rtol=0):
    assert list(found.index) == list(table.index)
    assert list(found.columns) == list(table.columns)
    assert [dtype.kind for dtype in found.dtypes] == [dtype.kind for dtype in table.dtypes]
    found = found.astype(table.dtypes).set_axis(table.index)
    assert_frame_equal(
        found, table, check_exact=not rtol, check_column_type=False, **{"rtol": rtol} if rtol else {}
    )


def test_text_dialects(read):
    for seed in range(400):
        rng = np.random.default_rng(seed)
        table = random_table(rng)
        transpose = table.index.name is not None and rng.random() < 0.3
        data = as_text(rng, table, transpose)
        try:
            assert_same(read(data, transpose=transpose), table)
        except (AssertionError, ValueError) as error:
            error.add_note(f"seed {seed}: {data[:400]!r}")
            raise


@pytest.mark.parametrize("seed", range(15))
def test_workbooks(read, seed):
    rng = np.random.default_rng(seed)
    table, workbook, file = random_table(rng), openpyxl.Workbook(), io.BytesIO()
    table = table.rename(columns={"=sum": "sum"})
    for row in decorated(rng, as_rows(table, lambda value: None if pd.isna(value) else value), True):
        workbook.active.append(row)
    workbook.save(file)
    # openpyxl writes 16 digits.
    assert_same(read(file.getvalue()), table, rtol=1e-14)


@pytest.mark.parametrize("seed", range(15))
def test_parquet(read, seed):
    table = random_table(np.random.default_rng(seed))
    assert_same(read(table.to_parquet()), table)
