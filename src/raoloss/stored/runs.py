"""Bring the contents of an older evidence file up to date. Format 2 is the first that was released."""

import io
from typing import Any

import numpy as np
import pandas as pd

VERSION, FIRST_VERSION = 3, 2
Arrays = dict[str, np.ndarray]


def upgraded_run(plain: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """`arrays` has only those that the caller asked for, which may be none."""
    if plain["format"] == 2 and "places" in arrays:  # a large file's row numbers, which are now the table's index
        table = pd.read_parquet(io.BytesIO(arrays["table"].tobytes())).set_axis(arrays["places"])
        arrays = arrays | {"table": np.frombuffer(table.to_parquet(), np.uint8)}
    return plain, arrays
