"""doccano's exports of a classification project, as the `data_export` package of 1.6 and 1.8 writes them."""

from collections.abc import Collection
from dataclasses import replace

from raoloss.tables.views import Export, View

ANNOTATOR = "annotator (file)"
"""Each annotator has a file. This column holds its name, when several are read as one table."""


def has_its_columns(names: Collection[str]) -> bool:
    return {"id", "label"} <= set(names) and not {"text", "data", "filename"}.isdisjoint(names)


def read(view: View, asked: str | None) -> View | None:
    """Any table may have an `id`, a `text` and a `label`, so it takes more than those to be doccano's."""
    own = [name for name in ("Comments", ANNOTATOR) if name in view.frame]
    is_export = own and has_its_columns(view.frame.columns)
    return replace(view, export=Export("doccano", "id", ANNOTATOR, ["label"], own)) if is_export else None
