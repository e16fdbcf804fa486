"""Columns to numbers. The only place that infers column types."""
