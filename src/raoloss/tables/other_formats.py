"""Formats that are not read, and what to do with a file in each."""

import re

_SAVE = "Save it as CSV, JSON Lines or Parquet."
_ADVICE = {
    rb"\xd0\xcf\x11\xe0": "This is an xls workbook, or one with a password. Save it as plain xlsx or CSV.",
    rb"(?i)\s*(%.*\s+)*@relation\s": f"This is an ARFF file, as Weka and OpenML write. {_SAVE}",
    rb"(?!__label__[^\s,;]*[,;].*\n(?!__label__)).*(?<![^ ])__label__\S+.*\n\s*(.* )?__label__": (
        "This is in fastText's format. Save it as CSV, with one column for the text and one for the label."
    ),
    rb"(#.*\n)*[-+\d.,]+( +(qid|\d+):[-+\d.eE]+)+ *(#.*|\r?\n|[\d:]*$)": f"This is in LIBSVM's format. {_SAVE}",
    rb"(?i)\s*<(\?xml|!doctype html|html|table)\b": f"This is XML or HTML. {_SAVE}",
    rb"SQLite format 3\0": f"This is an SQLite database. Export one table of it. {_SAVE}",
    rb"ARROW1\0|\xff\xff\xff\xff": f"This is an Arrow or Feather file. {_SAVE}",
    rb"\x93NUMPY": f"This is a NumPy array. {_SAVE}",
    rb"\x89HDF\r\n": f"This is an HDF5 file. {_SAVE}",
    rb"\x80[\x04\x05]\x95": f"This is a Python pickle. {_SAVE}",
}


def refusal(start: bytes) -> str | None:
    """The message for a file that starts with these bytes, if they show one of these formats."""
    start = start.removeprefix(b"\xef\xbb\xbf")
    return next((advice for signature, advice in _ADVICE.items() if re.match(signature, start)), None)
