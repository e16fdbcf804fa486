"""Change a few cells of a workbook in its XML.

Loading and saving it with a library would drop its charts and the stored results of its formulas.
"""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from openpyxl.utils import column_index_from_string, get_column_letter

from raoloss.errors import InputError

_ROW = re.compile(
    r"""(<(?P<prefix>\w+:|)row\b[^>]*?\br=["'](?P<line>\d+)["'][^>]*(?<!/)>)(.*?)(</(?P=prefix)row>)""", re.S
)
_CELL = re.compile(r"""<(\w+:|)c\b(?=[^>]*?\br=["'](?P<letters>[A-Z]+))(?P<attributes>[^>]*?)(?:/>|>.*?</\1c>)""", re.S)


def copy_with_cells(source: Path, title: str, column: int, values: Mapping[int, Any], out: Path) -> None:
    """Copy a workbook, with `values` by row number in one column (both counted from 1) of the sheet `title`."""
    remaining = dict(values)

    def edited(row: re.Match[str]) -> str:
        line = int(row["line"])
        if line not in remaining or not _CELL.search(row[4]):
            return row[0]
        return row[1] + _with_cell(row[4], row["prefix"], column, line, remaining.pop(line)) + row[5]

    with zipfile.ZipFile(source) as original, zipfile.ZipFile(out, "w") as copy:
        sheet_part = _part_of_sheet(original, title)
        for part in original.infolist():
            content = original.read(part)
            copy.writestr(part, _ROW.sub(edited, content.decode()) if part.filename == sheet_part else content)
    if remaining:
        raise InputError(f"Cannot edit row {min(remaining)} of {title!r}. Save it again from a spreadsheet program.")


def _part_of_sheet(archive: zipfile.ZipFile, title: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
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
    if isinstance(value, int | float):
        kind, content = ("b", int(value)) if isinstance(value, bool) else ("n", value)
        inner = f"<{prefix}v>{content}</{prefix}v>"
    else:
        kind, inner = "inlineStr", f"<{prefix}is><{prefix}t>{escape(str(value))}</{prefix}t></{prefix}is>"
    return f'{cells[:start]}<{prefix}c r="{address}"{style} t="{kind}">{inner}</{prefix}c>{cells[end:]}'
