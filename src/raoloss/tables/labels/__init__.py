"""A file's label column: how its cells are read, and how a correction is written."""
