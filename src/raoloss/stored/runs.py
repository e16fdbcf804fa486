"""Bring an older run's files up to date. The first released format of the evidence file is 2."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

VERSION, FIRST_VERSION = 3, 2
Arrays = dict[str, np.ndarray]


def upgraded_run(plain: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """`arrays` has only those that the caller asked for, which may be none."""
    if plain["format"] == 2:  # the names of a ClassLabel were not read
        plain["settings"]["job"]["reading"]["class_numbers"] = True
    if plain["format"] == 2:  # only images had a default encoder
        job = plain["settings"]["job"]
        has_images = Path(job["data"]).is_dir() or "image" in job["columns"]["types"].values()
        job["encoder"] = job["encoder"] or ("auto" if has_images else "none")
    if "classes" in plain:  # an array has that name too
        plain["class_names"] = plain.pop("classes")
    if plain["format"] == 2 and "places" in arrays:  # a large file's row numbers, which are now the table's index
        table = pd.read_parquet(io.BytesIO(arrays["table"].tobytes())).set_axis(arrays["places"])
        arrays = arrays | {"table": np.frombuffer(table.to_parquet(), np.uint8)}
    if plain["format"] == 2 and plain["settings"].get("is_excerpt"):
        plain["settings"] |= {"scope": "the most suspect rows, and some others, of ", "is_chosen": True}
    return plain, arrays


def upgraded_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """An older sheet that came with answers must be read even if nobody has edited it.

    0.2 had no log. 0.3 followed records whose cells had changed, and only its sheet shows where it found them.
    """
    if "unmatched" in summary or not summary["verified"]:
        return summary
    return summary | {"read_sheet": True} | ({} if "next_step" in summary else {"review_sheet_sha256": None})
