"""The model file: arrays in safetensors, and everything else as JSON in its header. Loading runs no code from it."""

import hashlib
import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from raoloss.atomic import atomic_path
from raoloss.classifier.predictors import Denoised, Networks, Pool, Remapped, Trees
from raoloss.errors import InputError

FORMAT = "raoloss-model"
VERSION = 1
_PREDICTORS = {"networks": Networks, "trees": Trees, "pool": Pool, "remapped": Remapped, "denoised": Denoised}
_PREDICTOR_NAMES = {kind: name for name, kind in _PREDICTORS.items()}


def write_model(path: str | os.PathLike[str], state: dict[str, Any]) -> None:
    """`state` nests dicts, lists, JSON values, numeric arrays and predictors."""
    arrays: dict[str, np.ndarray] = {}
    text = json.dumps(_to_json(state, arrays), allow_nan=False)
    header = {"format": FORMAT, "version": str(VERSION), "state": text, "sha256": _checksum(text, arrays)}
    with atomic_path(path) as draft:
        draft.write_bytes(save(arrays, header))


def read_model(path: str | os.PathLike[str]) -> dict[str, Any]:
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file {path}.")
    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            _check_format(path, header)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118  (it is no dict)
    except SafetensorError:
        raise InputError(f"{path} is not a raoloss model file, or it is cut short.") from None
    if header.get("sha256") != _checksum(header.get("state", ""), arrays):
        raise InputError(f"{path} is damaged: its contents do not match its checksum.")
    return _from_json(json.loads(header["state"]), arrays)


def classes_to_state(classes: np.ndarray) -> dict[str, Any]:
    values = classes.astype(str).tolist() if classes.dtype.kind in "MS" else classes.tolist()
    for value in values:
        if not isinstance(value, str | int | float | np.number | np.bool_):
            raise InputError(f"A model file holds classes that are text, numbers or booleans, unlike {value!r}.")
    return {"values": values, "dtype": classes.dtype.str}


def classes_from_state(state: dict[str, Any]) -> np.ndarray:
    return np.array(state["values"], dtype=state["dtype"])


def _check_format(path: str | os.PathLike[str], header: dict[str, str]) -> None:
    if header.get("format") != FORMAT:
        raise InputError(f"{path} is not a raoloss model file.")
    if header.get("version") != str(VERSION):
        raise InputError(
            f"{path} has format version {header.get('version')}, and this raoloss reads version {VERSION}. "
            "It needs a newer raoloss."
        )


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


# Every JSON object is tagged by its one key, so that no column name can be mistaken for a tag.
def _to_json(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.ascontiguousarray(value)
        return {"array": name}
    if isinstance(value, list | tuple):
        return [_to_json(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"fields": {key: _to_json(item, arrays) for key, item in value.items()}}
    if type(value) in _PREDICTOR_NAMES:
        parts = {field.name: _to_json(getattr(value, field.name), arrays) for field in fields(value)}
        return {_PREDICTOR_NAMES[type(value)]: parts}
    return value.item() if isinstance(value, np.generic) else value


def _from_json(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_from_json(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "array":
        return arrays[content]
    parts = {key: _from_json(item, arrays) for key, item in content.items()}
    return parts if tag == "fields" else _PREDICTORS[tag](**parts)
