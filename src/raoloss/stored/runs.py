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
    if plain["format"] != 2:
        return plain, arrays
    if "places" in arrays:  # a large file's row numbers, which are now the table's index
        table = pd.read_parquet(io.BytesIO(arrays["table"].tobytes())).set_axis(arrays["places"])
        arrays = arrays | {"table": np.frombuffer(table.to_parquet(), np.uint8)}
    return plain | {"settings": _upgraded_settings(plain["settings"]), "class_names": plain.pop("classes")}, arrays


def _upgraded_settings(settings: dict[str, Any]) -> dict[str, Any]:
    job, is_chosen = settings["job"], bool(settings.get("is_excerpt"))
    job["columns"]["labels"]["target"] = "class"
    job["reading"]["class_numbers"] = True  # the names of a ClassLabel were not read
    has_images = Path(job["data"]).is_dir() or "image" in job["columns"]["types"].values()
    job["encoder"] = job["encoder"] or ("auto" if has_images else "none")  # only images had a default encoder
    scope = "the most suspect rows, and some others, of " * is_chosen
    report = {"source": scope + Path(job["data"]).name, "label": job["columns"]["label"], "notes": []}
    report["column_types"] = job["columns"]["types"]
    return settings | {"scope": scope, "is_chosen": is_chosen, "report": report, "notation": {}, "hides_columns": True}


def upgraded_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """An older sheet that came with answers must be read even if nobody has edited it.

    0.2 had no log. 0.3 followed records whose cells had changed, and only its sheet shows where it found them.
    """
    summary = {"target": "class"} | summary
    if "unmatched" in summary or not summary["verified"]:
        return summary
    return summary | {"read_sheet": True} | ({} if "next_step" in summary else {"review_sheet_sha256": None})
