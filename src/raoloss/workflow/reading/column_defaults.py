"""The user's options for the columns, completed by what the file itself says about them."""

from dataclasses import replace

import pandas as pd

from raoloss.cells.names import find_name, listing, match_name
from raoloss.cells.text import is_nested
from raoloss.errors import InputError
from raoloss.tables import Export, LabelOptions, find_column
from raoloss.tables.expressions import expressions_among
from raoloss.tables.file import TableFile
from raoloss.tables.formats.arrow import ArrowFile
from raoloss.tables.formats.folder import ImageFolder
from raoloss.tables.nested import fields_of
from raoloss.tables.sample import Sample
from raoloss.workflow.job import ColumnOptions
from raoloss.workflow.reading.spelling import shows_decimal_commas


def with_defaults(columns: ColumnOptions, table: TableFile, frame: pd.DataFrame) -> ColumnOptions:
    """`frame` is what `table.read` gave. The result names a label, and spells out the fields of records."""
    names = [*frame, *table.replaced]
    ignore = [column for name in columns.ignore for column in _columns_named(names, name) if column in frame]
    types = {column: kind for name, kind in columns.types.items() for column in _columns_named(list(frame), name)}
    for name in (name for name, kind in types.items() if kind == "text" and is_nested(frame[name])):
        raise InputError(
            f"""{name!r} holds lists or records. To use a list of texts, pass --type "join(' ', {name})=text"."""
        )
    columns = replace(columns, ignore=ignore, types=types, labels=label_options(columns, table, frame))
    if isinstance(table, ImageFolder):
        return replace(columns, label=columns.label or "label", types={"image": "image"})
    if table.export:
        return _of_export(columns, table.export, frame)
    if columns.label is None:
        raise InputError(f"Name the column of labels with --label. The columns are {listing(frame)}.")
    return columns


def label_options(columns: ColumnOptions, table: TableFile, frame: pd.DataFrame) -> LabelOptions:
    """With what the file says of how its labels are stored."""
    numbered = table.class_names(match_name(frame, columns.label) or "") or ()
    decimal = columns.decimal or ("," if shows_decimal_commas(frame) else "." if table.points_are_likely else None)
    has_fixed_types = isinstance(table.whole if isinstance(table, Sample) else table, ArrowFile)
    return replace(columns.labels, numbered=numbered, decimal=decimal, has_fixed_types=has_fixed_types)


def _columns_named(columns: list[str], name: str) -> list[str]:
    """One column, all the fields of a record, or the column that an expression reads."""
    read = [expression.column for expression in expressions_among([name], columns).values()]
    return fields_of(columns, name) or read or [find_name(columns, name)]


def _of_export(columns: ColumnOptions, export: Export, frame: pd.DataFrame) -> ColumnOptions:
    """A column that the user has given another use keeps it."""
    label = find_column(frame, columns.label) if columns.label else export.label
    if label is None:
        choices = export.answers or [name for name in frame if name not in (export.key, *export.bookkeeping)]
        raise InputError(f"This is an export of {export.tool}. Name its label with --label: {listing(choices, 'or')}.")
    named = (label, *columns.more_labels, *columns.ignore, *columns.types, columns.id, columns.annotator, columns.group)
    taken = {find_column(frame, name) for name in named if name}
    key = columns.id or (None if export.key in taken else export.key)
    annotator = columns.annotator or (None if export.annotator in taken or columns.more_labels else export.annotator)
    unused = [name for name in (export.key, *export.answers, *export.bookkeeping) if name and name in frame]
    unused = [name for name in unused if name not in (*taken, key, annotator)]
    return replace(columns, label=label, id=key, annotator=annotator, ignore=[*columns.ignore, *unused])


def advice_on_features(table: TableFile) -> str:
    """For a table with nothing to learn from, where that may be because an expression has taken a column's place."""
    advice = "Name each feature in it, as in --type 'messages[1].content=text'."
    return f"Only the values named in {listing(table.replaced)} are read. {advice}" if table.replaced else ""


def note_on_export(export: Export, columns: ColumnOptions) -> str:
    """`columns` are the result of `with_defaults`."""
    used = {"--label": columns.label, "--id": columns.id, "--annotator": columns.annotator}
    options = ", ".join(f"{option} {name!r}" for option, name in used.items() if name)
    return (
        f"Read as an export of {export.tool}, with {options}. The tool's bookkeeping and any other answers are left "
        "out; --type COLUMN=TYPE keeps such a column."
    )
