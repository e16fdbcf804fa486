"""The warning that the command silences, since it prints the same notes."""

from raoloss.checks.screening import ColumnWarning

__all__ = ["ColumnWarning"]
