"""Write a table that people will open in a spreadsheet program. Their text stays text there."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from raoloss.cells.text import as_text, matches

_FORMULA = r"^\s*[-+=@]"
_NUMBER = r"^[-+]([\d.,]+([eE][-+]?\d+)?%?)?$"
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_LONGEST_CELL = 32_767  # Excel's limit
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NEEDS_ESCAPE = re.compile(rf"{_NOT_IN_XML.pattern}|\r|_(?=x[0-9A-Fa-f]{{4}}_)")


def without_guard(text: str) -> str:
    """Undo the apostrophe that `write_csv` puts before a would-be formula."""
    return text[1:] if text[:2] in ("'=", "'+", "'-", "'@") else text


def _guarded(texts: pa.Array) -> pa.Array:
    risky = matches(texts, _FORMULA) & ~matches(texts, _NUMBER)
    return pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts) if risky.any() else texts


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a whole table, with a byte-order mark if Excel needs one."""
    names = _guarded(pa.array(list(frame.columns), pa.string()))
    columns = [
        pa.array(column, from_pandas=True) if column.dtype.kind in "iuf" else _guarded(as_text(column))
        for _, column in frame.items()
    ]
    texts = [names, *(column for column in columns if pa.types.is_large_string(column.type))]
    # Excel needs the byte-order mark to read UTF-8. Some other programs trip over it, so ASCII goes without.
    is_ascii = all(pc.all(pc.string_is_ascii(text), min_count=0).as_py() for text in texts)
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(names.to_pylist())
    with path.open("wb") as stream:
        stream.write(header.getvalue().encode("ascii" if is_ascii else "utf-8-sig"))
        options = pyarrow.csv.WriteOptions(include_header=False)
        pyarrow.csv.write_csv(pa.table(columns, names=list(frame.columns)), stream, options)


def csv_lines(frame: pd.DataFrame, delimiter: str, header: bool) -> str:
    """A chunk of a text file for programs and spreadsheets alike: a cell has quotation marks only if it needs them."""

    def spelled(texts: pa.Array) -> list[str]:
        cells = _guarded(texts).fill_null("").to_pylist()
        return ['"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell for cell in cells]

    columns = [
        map(str, column.tolist()) if column.dtype.kind in "iuf" else spelled(as_text(column))
        for _, column in frame.items()
    ]
    names = [spelled(pa.array(list(frame.columns), pa.string()))] if header else []
    return "".join(delimiter.join(row) + "\n" for row in chain(names, zip(*columns, strict=True)))


def escaped(text: str) -> str:
    """Text as a workbook spells it: `_x000D_` is a character there, so those seven need an escape themselves."""
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def write_xlsx(frame: pd.DataFrame, path: Path, *, answer_column: str, choices: Sequence[str]) -> None:
    """Write a sheet with a frozen header, filters, and a drop-down of `choices` in `answer_column`."""
    import openpyxl  # slow to import, and `predict` needs this module only for CSV
    from openpyxl.styles import Font, PatternFill
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = openpyxl.Workbook(write_only=True)
    sheet, lists = book.create_sheet("review"), book.create_sheet("classes")
    lists.sheet_state = "hidden"
    for choice in choices:
        lists.append([_text_cell(lists, choice)])

    answer = list(frame.columns).index(answer_column)
    letter, last_row = get_column_letter(answer + 1), len(frame) + 1
    drop_down = DataValidation("list", f"classes!$A$1:$A${len(choices)}", allow_blank=True, showErrorMessage=True)
    drop_down.add(f"{letter}2:{letter}{last_row}")
    if choices:
        sheet.data_validations.append(drop_down)
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{get_column_letter(frame.shape[1])}{last_row}"

    columns = [_cell_values(column) for _, column in frame.items()]
    for place, (name, values) in enumerate(zip(frame.columns, columns, strict=True), start=1):
        longest = max(len(str(value)) for value in [name, *values[:200]])
        sheet.column_dimensions[get_column_letter(place)].width = min(longest + 4, 80)

    header = [_text_cell(sheet, name) for name in frame.columns]
    for cell in header:
        cell.font = Font(bold=True)
    sheet.append(header)
    highlight = PatternFill("solid", fgColor="FFF8DC")
    for record in zip(*columns, strict=True):
        row = [_text_cell(sheet, value) if isinstance(value, str) else value for value in record]
        row[answer] = _text_cell(sheet, record[answer] or "")
        row[answer].fill, row[answer].number_format = highlight, "@"  # so that a typed 01 stays 01
        sheet.append(row)
    book.save(path)


def _cell_values(column: pd.Series) -> list[Any]:
    """Numbers stay numbers, so that they sort as such, unless a spreadsheet would round them."""
    if column.dtype.kind in "biuf" and not (column.astype("float64").abs() >= 1e15).any():
        return pa.array(column, from_pandas=True).to_pylist()
    return as_text(column).to_pylist()


def _text_cell(sheet: Any, text: str) -> Any:
    from openpyxl.cell import WriteOnlyCell

    cell = WriteOnlyCell(sheet, escaped(_NOT_IN_XML.sub(" ", text))[:_LONGEST_CELL] or None)
    if text:
        cell.data_type = "s"
    return cell
