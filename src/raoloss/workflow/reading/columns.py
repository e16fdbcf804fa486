"""What each column of a file is for: the user's options, completed by what the file itself says."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from raoloss.cells.names import find_name, listing, match_name, name_key
from raoloss.cells.text import is_nested
from raoloss.errors import InputError
from raoloss.tables import Export, TableFile
from raoloss.tables.expressions import expressions_among
from raoloss.tables.formats.folder import ImageFolder
from raoloss.tables.nested import fields_of
from raoloss.workflow.job import ColumnOptions, Job


def with_defaults(asked: ColumnOptions, table: TableFile, frame: pd.DataFrame) -> ColumnOptions:
    """Like `as_in`, with the columns that an export or a folder of images has by its layout. It names a label."""
    columns = as_in(asked, table, frame)
    if isinstance(table, ImageFolder):
        return replace(columns, label=columns.label or "label", types={"image": "image"})
    if table.export:
        return _of_export(columns, table.export, frame)
    if columns.label is None:
        raise InputError(f"Name the column of labels with --label. The columns are {listing(frame)}.")
    return columns


def as_in(asked: ColumnOptions, table: TableFile, frame: pd.DataFrame) -> ColumnOptions:
    """With each column named exactly as in `frame`, which `table.read` gave, and with how the file stores labels."""
    roles = (asked.label, asked.id, asked.annotator, asked.group)
    label, key, annotator, group = (name and find_name(frame, name) for name in roles)
    more = [name for name in dict.fromkeys(find_name(frame, name) for name in asked.more_labels) if name != label]
    ignore = [one for name in asked.ignore for one in _columns_named([*frame, *table.replaced], name) if one in frame]
    types = {one: kind for name, kind in asked.types.items() for one in _columns_named(list(frame), name)}
    for name in (name for name, kind in types.items() if kind == "text" and is_nested(frame[name])):
        raise InputError(
            f"""{name!r} holds lists or records. To use a list of texts, pass --type "join(' ', {name})=text"."""
        )
    decimal, numbered = asked.decimal or table.decimal_mark(frame), table.class_names(label or "") or ()
    labels = replace(asked.labels, numbered=numbered, decimal=decimal, has_fixed_types=table.has_fixed_types)
    return ColumnOptions(label, key, ignore, types, asked.decimal, asked.date_order, labels, group, annotator, more)


def as_in_run(job: Job, table: TableFile, frame: pd.DataFrame) -> ColumnOptions:
    """The columns of a stored job, in any version of its data. If one is gone, any other may have taken its place."""
    key = job.columns.id if job.columns.annotator else match_name(frame, job.columns.id)
    columns = as_in(replace(job.columns, id=key, types={}), table, frame)
    has_all = set(map(name_key, job.features)) <= set(map(name_key, frame))
    return ignoring_all_but(job.features, columns, frame) if has_all else columns


def ignoring_all_but(kept: Iterable[str], columns: ColumnOptions, frame: pd.DataFrame) -> ColumnOptions:
    """A run or a model holds no name of a column that it ignored, and knows those only as the others."""
    found = {*kept, *columns.named}
    for name in found - set(frame):
        with suppress(InputError):
            found.add(find_name(frame, name))
    return replace(columns, ignore=[name for name in frame if name not in found or name in columns.ignore])


def _columns_named(columns: list[str], name: str) -> list[str]:
    """One column, all the fields of a record, or the column that an expression reads."""
    read = [expression.column for expression in expressions_among([name], columns).values()]
    return fields_of(columns, name) or read or [find_name(columns, name)]


def _of_export(columns: ColumnOptions, export: Export, frame: pd.DataFrame) -> ColumnOptions:
    """A column that the user has given another use keeps it."""
    if (label := columns.label or export.label) is None:
        choices = export.answers or [name for name in frame if name not in (export.key, *export.bookkeeping)]
        raise InputError(f"This is an export of {export.tool}. Name its label with --label: {listing(choices, 'or')}.")
    taken = {*replace(columns, label=label).named, *columns.ignore}
    key = columns.id or (None if export.key in taken else export.key)
    annotator = columns.annotator or (None if export.annotator in taken or columns.more_labels else export.annotator)
    unused = [name for name in (export.key, *export.answers, *export.bookkeeping) if name and name in frame]
    unused = [name for name in unused if name not in (*taken, key, annotator)]
    return replace(columns, label=label, id=key, annotator=annotator, ignore=[*columns.ignore, *unused])


def note_on_export(export: Export, columns: ColumnOptions) -> str:
    """`columns` are the result of `with_defaults`."""
    used = {"--label": columns.label, "--id": columns.id, "--annotator": columns.annotator}
    options = ", ".join(f"{option} {name!r}" for option, name in used.items() if name)
    return (
        f"Read as an export of {export.tool}, with {options}. The tool's bookkeeping and any other answers are left "
        "out; --type COLUMN=TYPE keeps such a column."
    )
