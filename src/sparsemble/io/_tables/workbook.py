"""Spreadsheets: from a workbook to a grid of cells."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from xml.etree import ElementTree

import numpy as np
import python_calamine as calamine

from sparsemble._settings import list_names
from sparsemble.exceptions import DataError, SettingError
from sparsemble.io._tables.cells import CellGrid, as_cell, name_key
from sparsemble.io._tables.source import MAX_BYTES, ReadOptions, check_limit, check_shape

# The opening tag of a cell that holds something, and not just a format.
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>(?!</)')
_CHUNK_BYTES = 1 << 22
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

# The row and column of the first cell, and of the last.
_Merge = tuple[tuple[int, int], tuple[int, int]]


def read_grid(data: bytes, options: ReadOptions, notes: list[str]) -> CellGrid:
    """Return the cells of one sheet. Numbers stay numbers, and everything else becomes text."""
    try:
        if data.startswith(b"PK"):
            _check_size(data)
        sheet = _choose_sheet(calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)), options.sheet, notes)
        try:
            merges = sheet.merged_cell_ranges
        except calamine.MergedCellsNotSupported:
            merges = list(_ods_merges(zipfile.Path(io.BytesIO(data), "content.xml").read_bytes(), sheet.name))
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError) as error:
        raise DataError(
            f"The file cannot be opened as a workbook ({error}). Save it again as xlsx or CSV, with no "
            "password; if it is a zip archive, unpack it."
        ) from None
    records = sheet.to_python(skip_empty_area=False) if sheet.height else []
    cells = np.array([list(map(as_cell, record)) for record in records], dtype=object, ndmin=2)
    is_merged = np.zeros(cells.shape, dtype=bool)
    for (top, left), (bottom, right) in merges:
        cells[top : bottom + 1, left : left + 1] = cells[top : top + 1, left : left + 1]
        is_merged[top : bottom + 1, left + 1 : right + 1] = True
    kept = np.flatnonzero(~np.isin(np.arange(len(cells)) + 1, options.skip_rows))
    return CellGrid(cells[kept], kept + 1, np.full(len(kept), cells.shape[1]), is_merged[kept])


def _ods_merges(content: bytes, sheet: str) -> Iterator[_Merge]:
    def number(element: ElementTree.Element, name: str) -> int:
        return int(element.get(f"{_ODS}number-{name}", 1))

    tables = ElementTree.fromstring(content).iter(f"{_ODS}table") if b"-spanned" in content else ()
    rows = (row for one in tables if one.get(f"{_ODS}name") == sheet for row in one.iter(f"{_ODS}table-row"))
    top = 0
    for row in rows:
        left = 0
        for cell in row:
            height, width = number(cell, "rows-spanned"), number(cell, "columns-spanned")
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += number(cell, "columns-repeated")
        top += number(row, "rows-repeated")


def _check_size(data: bytes) -> None:
    """Refuse a huge workbook before it is unpacked, since each sheet is loaded as a full rectangle."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_limit(sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes")
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as sheet:
                width, chunk = 0, b""
                while more := sheet.read(_CHUNK_BYTES):
                    if places := _FILLED_CELL.findall(chunk := chunk[-200:] + more):
                        width = max(width, *map(_column_number, {letters for letters, _ in places}))
                        check_shape(int(places[-1][1]), width)


def _column_number(letters: bytes) -> int:
    return sum(26**k * (letter - ord("A") + 1) for k, letter in enumerate(reversed(letters)))


def _choose_sheet(
    workbook: calamine.CalamineWorkbook, wanted: str | int | None, notes: list[str]
) -> calamine.CalamineSheet:
    names = workbook.sheet_names
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, start=1)}
        by_name = {name_key(name): name for name in names} if isinstance(wanted, str) else {}
        name = (by_number | by_name).get(name_key(str(wanted)))
        if name is None:
            raise SettingError(f"--sheet names {wanted!r}, but the sheets are {list_names(names, most=30)}.")
        return workbook.get_sheet_by_name(name)
    shown = [
        about.name
        for about in workbook.sheets_metadata
        if about.typ == calamine.SheetTypeEnum.WorkSheet
        and about.visible == calamine.SheetVisibleEnum.Visible
    ]
    largest = max(map(workbook.get_sheet_by_name, shown or names), key=lambda one: one.height * one.width)
    if len(shown) > 1:
        notes.append(f"Read sheet {largest.name!r}, the largest of {len(shown)}; --sheet picks another.")
    return largest
