"""Dates as people write them: `2024-01-31`, `31/01/2024`, `1/31/24 2:05 PM`, `31 Jan 2024`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raoloss.cells.text import groups, matches

_MONTHS = pa.array(["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"])
_MONTH = rf"(?:{'|'.join(_MONTHS.to_pylist())})[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:\d{4}|\d\d)"
_DATE = "|".join(
    [
        r"\d{4}[-/.年]\d\d?[-/.月]\d\d?日?",
        rf"\d\d?[-/]\d\d?[-/]{_YEAR}",
        r"\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d",  # but not 1.2.10, which is a version
        rf"{_DAY}[- /]?{_MONTH}[- /,]*{_YEAR}",
        rf"{_MONTH}[- /]{_DAY}[- /,]+{_YEAR}",
    ]
)
# Hours ahead of UTC. The American names are those of RFC 2822; `ist` is left out, since three countries use it.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "hst": -10}
_ZONES |= {"sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
# C, Java and Twitter put the year last: `Tue Mar 05 10:00:00 PST 2024`.
_YEAR_LAST = r"^((?:[a-z]{3},? )?[a-z]{3} \d\d?) (\d\d?:\d\d.*) (\d{4})$"
_TIME = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    rf" ?(?P<zone>{'|'.join(_ZONES)})? ?(?:(?P<side>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?"
    r"(?: [a-z]{3,4}| \([a-z ]+\))?)?"
)
_WRITTEN = rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* )?(?P<date>{_DATE})?(?:[t ,:]*{_TIME})?$"
_FIELDS = (
    r"^(?P<first>\d+|[a-z]{3})[^\d]*?(?P<second>\d+|(?:" + "|".join(_MONTHS.to_pylist()) + r"))\D*(?P<third>\d+)日?$"
)
_SECONDS_A_DAY = 86400
_SPREADSHEET_EPOCH = 25569  # 1970-01-01, as spreadsheets count days


def _number(texts: pa.Array) -> np.ndarray:
    """Digits or a month's name as a number, and 0 for a part that is absent."""
    month = pc.index_in(texts.cast(pa.string()), value_set=_MONTHS).fill_null(-1).to_numpy() + 1
    return month + pc.if_else(matches(texts, r"^\d"), texts, None).cast(pa.float64()).fill_null(0).to_numpy()


def _midnight(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Seconds since 1970, or NaN where there is no such day."""
    start = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    date = start.astype("datetime64[D]") + (day.astype(np.int64) - 1)
    exists = (month >= 1) & (month <= 12) & (date.astype("datetime64[M]") == start)
    return np.where(exists, date.astype(np.int64) * float(_SECONDS_A_DAY), np.nan)


def _time_of_day(part: dict[str, pa.Array]) -> np.ndarray:
    hour = _number(part["hour"])
    hour = np.where(matches(part["half"], "m"), hour % 12 + 12 * matches(part["half"], "p"), hour)
    zone = _number(part["zone_hour"]) * 60 + _number(part["zone_minute"])
    named = pc.index_in(part["zone"].cast(pa.string()), value_set=pa.array(_ZONES)).fill_null(0).to_numpy()
    named_zone = 60 * np.array(list(_ZONES.values()))[named]
    zone = np.select([matches(part["side"], "-"), matches(part["side"], r"\+")], [-zone, zone], named_zone)
    minutes = hour * 60 + _number(part["minute"]) - zone
    return minutes * 60 + _number(part["second"])


class WrittenDates:
    """Texts read as seconds since 1970 (UTC) both ways, with the day first and with the month first."""

    settings = ("dmy", "mdy")

    def __init__(self, texts: pa.Array) -> None:
        self.texts = texts
        part = groups(pc.replace_substring_regex(pc.utf8_lower(texts), _YEAR_LAST, r"\1 \3 \2"), _WRITTEN)
        field = groups(part["date"], _FIELDS)
        first, second, third = (_number(field[name]) for name in ("first", "second", "third"))
        year = np.where(matches(field["third"], r"^\d\d$"), third + np.where(third < 50, 2000, 1900), third)
        day_first, month_first = _midnight(year, second, first), _midnight(year, first, second)
        # Spellings that leave no doubt are read alike under both settings. So is a time with no date.
        certain = [
            (matches(field["first"], r"^\d{4}"), _midnight(first, second, third)),
            (matches(field["first"], "[a-z]"), month_first),
            (matches(field["second"], "[a-z]"), day_first),
            (matches(part["date"], r"\.") & ~np.isnan(day_first), day_first),
            (matches(part["date"], "^$") & matches(part["hour"], "."), 0.0),
        ]
        cases, dates = zip(*certain, strict=True)
        time = _time_of_day(part)
        self.readings = {
            "dmy": np.select(cases, dates, day_first) + time,
            "mdy": np.select(cases, dates, month_first) + time,
        }


def from_serial_numbers(days: np.ndarray) -> np.ndarray:
    """Seconds since 1970 for dates that a spreadsheet has left as counts of days (1927 to 2119)."""
    return np.where((days >= 10_000) & (days <= 80_000), np.round((days - _SPREADSHEET_EPOCH) * _SECONDS_A_DAY), np.nan)


def to_datetimes(seconds: np.ndarray) -> np.ndarray:
    """Seconds since 1970 as datetime64, in microseconds. NaN becomes NaT."""
    return np.round(seconds * 1e6).astype("datetime64[us]")


def without_zone(dates: pd.Series) -> np.ndarray:
    """A typed column of dates, in UTC."""
    return pd.to_datetime(dates, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
