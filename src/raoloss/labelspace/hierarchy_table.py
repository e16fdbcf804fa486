"""A child → parent mapping from a table."""

import os
from typing import Any

from raoloss.errors import InputError
from raoloss.labels.spelling import spelling_key as spelling
from raoloss.labelspace.names import Classes, some

_CHILD_HEADERS = ("child", "label", "fine_label", "class", "fine", "subclass", "subcategory", "intent")
_PARENT_HEADERS = ("parent", "group", "coarse", "coarse_label", "superclass", "category", "domain")


def read_parents(source: Any, classes: Classes) -> dict[Any, Any]:
    """From a file or a DataFrame with a row for each child. An empty parent marks a root.

    `classes`, if any are known, help to tell a first row from a header.
    """
    if isinstance(source, str | os.PathLike):
        from raoloss.tables import ReadOptions, read_table

        source = read_table(source, ReadOptions(header=True))
    if not hasattr(source, "iloc"):
        raise InputError(f"a hierarchy must be a mapping, a DataFrame or a file's path, got {type(source).__name__}")
    cells = source.astype(object).where(source.notna(), None).to_numpy().tolist()
    child_at, parent_at, rows = _layout(list(source.columns), cells, classes)

    # Parents' names are typed many times, and `Pet` and `pet ` must be one group.
    nodes: dict[str, Any] = {"": None}
    parents: dict[Any, Any] = {}
    for row in rows:
        if row[child_at] is not None and spelling(row[child_at]):
            nodes.setdefault(spelling(row[child_at]), _trimmed(row[child_at]))
    for row in rows:
        child, parent = (
            None if cell is None else nodes.setdefault(spelling(cell), _trimmed(cell))
            for cell in (row[child_at], row[parent_at])
        )
        if child is not None and parents.setdefault(child, parent) != parent:
            raise InputError(f"the hierarchy gives {child!r} two parents: {parents[child]!r} and {parent!r}")
    return parents


def _trimmed(cell: Any) -> Any:
    return cell.strip() if isinstance(cell, str) else cell


def _layout(header: list[Any], rows: list[list[Any]], classes: Classes) -> tuple[int, int, list[list[Any]]]:
    """The indices of the child and the parent column, and the rows with data."""
    names = [spelling(name) for name in header]
    child_at = next((names.index(name) for name in _CHILD_HEADERS if name in names), None)
    parent_at = next((names.index(name) for name in _PARENT_HEADERS if name in names), None)
    if len(names) == 2:
        like_data = names[0] in map(spelling, classes) or any(names[1] in map(spelling, row) for row in rows)
        numbered = header == [0, 1]  # as pandas names the columns of a frame that was given no names
        if like_data and not numbered and child_at is None and parent_at is None:
            return 0, 1, [header, *rows]
        parent_at = parent_at if parent_at is not None else 1 - (child_at or 0)
        return 1 - parent_at, parent_at, rows
    if child_at is None or parent_at is None:
        raise InputError(f"a hierarchy needs two columns, 'child' and 'parent', got {some(header)}")
    return child_at, parent_at, rows
