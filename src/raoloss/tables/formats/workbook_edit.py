"""Change a few cells of a workbook in its XML.

Loading and saving it with a library would drop its charts and the stored results of its formulas.
"""

import re
import zipfile
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from openpyxl.utils import column_index_from_string, get_column_letter

from raoloss.errors import InputError
from raoloss.tables.spreadsheet import escaped

_ROW = re.compile(
    r"""(<(?P<prefix>\w+:|)row\b[^>]*?\br=["'](?P<line>\d+)["'][^>]*(?<!/)>)(.*?)(</(?P=prefix)row>)""", re.S
)
_CELL = re.compile(r"""<(\w+:|)c\b(?=[^>]*?\br=["'](?P<letters>[A-Z]+))(?P<attributes>[^>]*?)(?:/>|>.*?</\1c>)""", re.S)
_LAST_COLUMN = re.compile(r"""(<(?:\w+:)?dimension ref=["'][A-Z]+\d+:)([A-Z]+)""")
_FORMULA = re.compile(rb"<(\w+:)?f[\s>]")
_WORKBOOK = "xl/workbook.xml"
_EARLIER = "(?:sheets|functionGroups|externalReferences|definedNames)"  # than calcPr, in the format's fixed order
_BEFORE_CALCULATION = re.compile(rf"</(\w+:|){_EARLIER}>|<(\w+:|){_EARLIER}\b[^>]*/>")


def copy_with_cells(source: Path, title: str, values: Mapping[int, Mapping[int, Any]], out: Path) -> None:
    """Copy a workbook, with `values` by row and then by column (both counted from 1) in the sheet `title`."""
    last_column = max((column for cells in values.values() for column in cells), default=1)
    remaining = dict(values)

    def edited(row: re.Match[str]) -> str:
        line = int(row["line"])
        if line not in remaining or not _CELL.search(row[4]):
            return row[0]
        cells = row[4]
        for column, value in remaining.pop(line).items():
            cells = _with_cell(cells, row["prefix"], column, line, value)
        return row[1] + cells + row[5]

    def widened(size: re.Match[str]) -> str:
        return size[1] + get_column_letter(max(column_index_from_string(size[2]), last_column))

    with zipfile.ZipFile(source) as original, zipfile.ZipFile(out, "w") as copy:
        sheet_part = _part_of_sheet(original, title)
        sheets = (name for name in original.namelist() if name.startswith("xl/worksheets/"))
        has_formulas = any(_FORMULA.search(original.read(name)) for name in sheets)
        for part in original.infolist():
            content = original.read(part)
            if part.filename == sheet_part:
                content = _LAST_COLUMN.sub(widened, _ROW.sub(edited, content.decode()), count=1).encode()
            elif part.filename == _WORKBOOK and has_formulas:
                content = _recalculating(content.decode()).encode()
            copy.writestr(part, content)
    if remaining:
        raise InputError(f"Cannot edit row {min(remaining)} of {title!r}. Save it again from a spreadsheet program.")


def _recalculating(workbook: str) -> str:
    """Ask for formulas to be computed on opening, since their stored results may count the old labels."""
    workbook = re.sub(r"""\sfullCalcOnLoad=["']\w+["']""", "", workbook)
    if found := re.search(r"<(\w+:|)calcPr\b", workbook):
        return f'{workbook[: found.end()]} fullCalcOnLoad="1"{workbook[found.end() :]}'
    *_, last = _BEFORE_CALCULATION.finditer(workbook)
    return f'{workbook[: last.end()]}<{last[1] or last[2] or ""}calcPr fullCalcOnLoad="1"/>{workbook[last.end() :]}'


def _part_of_sheet(archive: zipfile.ZipFile, title: str) -> str:
    """The name, within a workbook's archive, of the XML of the sheet `title`."""
    sheets = ElementTree.fromstring(archive.read(_WORKBOOK)).iterfind("{*}sheets/{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == title)
    link = next(value for key, value in sheet.attrib.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(entry.attrib["Target"] for entry in links if entry.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _with_cell(cells: str, prefix: str, column: int, line: int, value: Any) -> str:
    """Put `value` among a row's cells, in place of the old one and in its style, or where it belongs."""
    address, style, start, end = f"{get_column_letter(column)}{line}", "", 0, 0
    for cell in _CELL.finditer(cells):
        place = column_index_from_string(cell["letters"])
        if place < column:
            start = end = cell.end()
        elif place == column:
            if re.search(rf"<{prefix}f\b", cell[0]):
                raise InputError(f"The label in cell {address} is a formula. Paste that column as values first.")
            style = "".join(re.findall(r"""\ss=["']\d+["']""", cell["attributes"]))
            start, end = cell.span()
    if value is None:
        return cells[:start] + cells[end:]
    if isinstance(value, datetime):
        kind, inner = "d", f"<{prefix}v>{value.isoformat()}</{prefix}v>"
    elif isinstance(value, int | float):
        kind, content = ("b", int(value)) if isinstance(value, bool) else ("n", value)
        inner = f"<{prefix}v>{content}</{prefix}v>"
    else:
        kind, inner = "inlineStr", f"<{prefix}is><{prefix}t>{escape(escaped(str(value)))}</{prefix}t></{prefix}is>"
    return f'{cells[:start]}<{prefix}c r="{address}"{style} t="{kind}">{inner}</{prefix}c>{cells[end:]}'
