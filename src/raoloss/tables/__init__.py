"""Read and write users' files. Every cell of a text file is read as text; `features` decides what it means."""

from raoloss.tables.file import ReadOptions, TableFile
from raoloss.tables.labels.column import LabelOptions, Labels, clean_labels
from raoloss.tables.reading import open_table, read_table
from raoloss.tables.views import Export

__all__ = [
    "Export",
    "LabelOptions",
    "Labels",
    "ReadOptions",
    "TableFile",
    "clean_labels",
    "open_table",
    "read_table",
]
