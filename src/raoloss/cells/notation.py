"""Settle what `1,234` and `01/02/2024` mean, from the cells that leave no doubt. Never guess."""

import numpy as np

from raoloss.cells.dates import WrittenDates
from raoloss.cells.numbers import WrittenNumbers
from raoloss.errors import InputError

Written = WrittenNumbers | WrittenDates

_QUESTIONS = {
    WrittenNumbers: "may have a decimal mark or a thousands separator. Pass --decimal . or --decimal , "
    "(in Python, decimal=) to name the file's decimal mark.",
    WrittenDates: "may have the day or the month first. Pass --date-order dmy or --date-order mdy "
    "(in Python, date_order=).",
}


def readable(written: Written) -> np.ndarray:
    """Whether each text can be read under either setting."""
    first, second = written.readings.values()
    return ~(np.isnan(first) & np.isnan(second))


def needed_settings(written: Written) -> set[str]:
    """The settings without which some text cannot be read."""
    return {
        setting
        for setting, other in (written.settings, written.settings[::-1])
        if np.any(np.isnan(written.readings[other]) & ~np.isnan(written.readings[setting]))
    }


def proven_setting(needed: set[str]) -> str | None:
    """The setting that some cells need, unless others need the opposite one."""
    return next(iter(needed)) if len(needed) == 1 else None


def settle(name: str, written: Written, *preferences: str | None) -> tuple[str | None, np.ndarray]:
    """Choose the setting for one column and read it: by the first preference given."""
    first, second = written.readings.values()
    setting = next(filter(None, preferences), None)
    doubtful = np.flatnonzero((first != second) & ~np.isnan(first) & ~np.isnan(second))
    if setting is None and len(doubtful):
        if not (isinstance(written, WrittenNumbers) and written.is_surely_pointed()):
            example = written.texts[doubtful[0]].as_py()
            raise InputError(f"Column {name!r} is ambiguous: {example!r} {_QUESTIONS[type(written)]}")
        setting = "."
    preferred = written.readings[setting] if setting else first
    return setting, np.where(np.isnan(preferred), np.fmax(first, second), preferred)
