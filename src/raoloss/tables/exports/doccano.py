"""doccano's exports of a classification project: JSON Lines, JSON or CSV, with a file for each annotator.

The columns are those that its `data_export` package writes, in versions 1.6 and 1.8.
"""

from collections.abc import Collection

from raoloss.tables.exports.roles import with_roles
from raoloss.tables.views import Export, View

ANNOTATOR = "annotator (file)"
"""The column that holds each file's name, when several are read as one table."""


def has_its_columns(names: Collection[str]) -> bool:
    """Whether a table with these columns could be an export of doccano."""
    return {"id", "label"} <= set(names) and not {"text", "data", "filename"}.isdisjoint(names)


def read(records: View, asked: str | None) -> View | None:
    """Any table may have an `id`, a `text` and a `label`, so it takes more than those to be doccano's."""
    own = [name for name in ("Comments", ANNOTATOR) if name in records.frame]
    if not (has_its_columns(records.frame.columns) and own):
        return None
    return with_roles(View(records), Export("doccano", "id", ANNOTATOR, None, ["label"], own), asked)
