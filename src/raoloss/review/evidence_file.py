"""All that a review of a run needs but its answers, as one safetensors file: plain arrays, and no code."""

import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from scipy import sparse

from raoloss.audit.findings import Evidence
from raoloss.audit.target import target_class
from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.features.matrices import Features
from raoloss.stored.runs import FIRST_VERSION, VERSION, upgraded_run

_SPARSE_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True, eq=False)
class StoredRun:
    evidence: Evidence
    features: Features | None
    keys: np.ndarray
    draws: np.ndarray
    settings: dict[str, Any]
    table: pd.DataFrame
    """The columns that may be shown, and the cleaned labels, on the index of the records. Parsing the data is slow."""
    predicted: pd.DataFrame | None = None
    """Of an evaluation: a column of texts for each model."""


def write_run(run: StoredRun, path: Path) -> None:
    state = run.evidence.to_state() | {"keys": run.keys, "draws": run.draws, "table": _packed(run.table)}
    arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
    plain = {"format": VERSION, "settings": run.settings} | {name: state[name] for name in state if name not in arrays}
    if run.predicted is not None:
        arrays["predicted_texts"] = _packed(run.predicted)
    if run.features is not None:
        arrays |= {"dense": run.features.dense} | {name: getattr(run.features.sparse, name) for name in _SPARSE_PARTS}
        plain["sparse_columns"] = run.features.sparse.shape[1]
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    text = json.dumps(plain | {"checksums": {name: _checksum(array) for name, array in arrays.items()}})
    path.touch()
    mode = path.stat().st_mode  # the library's own is for the owner alone
    save_file(arrays, path, {"run": text, "crc32": str(zlib.crc32(text.encode()))})
    path.chmod(mode)


def _packed(table: pd.DataFrame) -> np.ndarray:
    """As the bytes of a Parquet file, with every column but the numbers as text."""
    columns = {
        name: cells if cells.dtype.kind in "biuf" else as_text(cells).to_pandas()
        for name, cells in table.reset_index(drop=True).items()
    }
    return np.frombuffer(pd.DataFrame(columns).set_axis(table.index).to_parquet(), np.uint8)


def _unpacked(array: np.ndarray) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(array.tobytes()))


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(array.reshape(-1).view(np.uint8).data, zlib.crc32(f"{array.dtype.str}{array.shape}".encode()))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """A file of format 2 has no checksums, so damage can show as any of these errors."""
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except (SafetensorError, TypeError, LookupError, ValueError, OSError, pa.ArrowException):
        raise InputError(f"{path} is damaged. Run raoloss fit again; the answers are kept.") from None


def read_parts(path: Path, *names: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The plain values, and the named arrays or else all."""
    with _reading(path), safe_open(path, "numpy") as file:
        header = file.metadata()
        plain = json.loads(header["run"])
        checksums = plain.get("checksums", {})
        if (checksums or "crc32" in header) and header["crc32"] != str(zlib.crc32(header["run"].encode())):
            raise ValueError
        if plain["format"] > VERSION:
            raise InputError(f"A newer raoloss wrote {path} (format {plain['format']}). Upgrade.")
        arrays = {name: file.get_tensor(name) for name in names or checksums or file.keys()}
        if plain["format"] < FIRST_VERSION or any(
            _checksum(arrays[n]) != checksums[n] for n in checksums if n in arrays
        ):
            raise ValueError
        return upgraded_run(plain, arrays)


def read_settings(path: Path) -> dict[str, Any]:
    """Nothing, if the file is missing or unreadable, so that a new run can take its place."""
    try:
        return read_parts(path, "draws")[0]["settings"]
    except (InputError, OSError):
        return {}


def read_rows(path: Path) -> pd.DataFrame:
    """The `key` and the `label` of each of the run's rows, indexed by its place in the data."""
    run = read_run(path)
    return pd.DataFrame({"key": run.keys, "label": run.evidence.target.texts(run.evidence.given)}, run.table.index)


def read_run(path: Path) -> StoredRun:
    """Its classes are texts."""
    with _reading(path):
        return _run_of(*read_parts(path))


def _run_of(plain: dict[str, Any], arrays: dict[str, np.ndarray]) -> StoredRun:
    kind = plain["target"]["kind"] if "target" in plain else "class"
    evidence = resolve_name(target_class(kind).evidence_type).from_state(plain | arrays)
    features = None
    if "dense" in arrays:
        shape = (len(arrays["dense"]), plain["sparse_columns"])
        wide = sparse.csr_matrix(tuple(arrays[name] for name in _SPARSE_PARTS), shape)
        features = Features(arrays["dense"], wide)
    table, predicted = _unpacked(arrays["table"]), None
    if "predicted_texts" in arrays:
        predicted = _unpacked(arrays["predicted_texts"])
    return StoredRun(evidence, features, arrays["keys"], arrays["draws"], plain["settings"], table, predicted)
