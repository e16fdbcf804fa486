"""The model file: arrays in safetensors, and everything else as JSON in its header. Loading runs no code from it."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from raoloss.atomic import atomic_path
from raoloss.audit.target import Target, target_class, target_from_state
from raoloss.classifier.blend import Blend, Ranged
from raoloss.classifier.fine_tuned import FineTuned
from raoloss.classifier.predictors import BoostedTrees, Denoised, Networks, Pool, Predictor, Remapped, Tagger, Trees
from raoloss.errors import InputError
from raoloss.labels.codes import to_array
from raoloss.stored.models import CONVERSIONS, VERSION, upgraded_model, with_parts

FORMAT = "raoloss-model"
# The format's own names. Each kind of predictor is stored as these values, in the order of its constructor.
_PREDICTORS: dict[str, tuple[type, tuple[str, ...]]] = {
    "networks": (Networks, ("wide", "table", "weights", "biases")),
    "trees": (Trees, ("n_classes", "roots", "children", "column", "threshold", "floor")),
    "boosted trees": (BoostedTrees, ("parent", "column", "threshold", "leaves")),
    "pool": (Pool, ("parts", "weights", "bias")),
    "remapped": (Remapped, ("part", "matrix")),
    "denoised": (Denoised, ("part", "vote_weights", "own_weight")),
    "fine-tuned": (FineTuned, ("column", "depth", "weights")),
    "blend": (Blend, ("parts", "scales", "weights", "bias")),
    "ranged": (Ranged, ("parts", "scale", "ends", "least")),
    "tagger": (Tagger, ("parts", "weights", "bias")),
}


def write_model(path: str | os.PathLike[str], state: dict[str, Any]) -> None:
    """`state` nests dicts, lists, JSON values and numeric arrays."""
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
    return upgraded_model(_from_json(json.loads(header["state"]), arrays), int(header["version"]))


def predictor_to_state(predictor: Predictor) -> dict[str, Any]:
    kind, names = next((kind, names) for kind, (type_, names) in _PREDICTORS.items() if isinstance(predictor, type_))
    values = {name: getattr(predictor, name) for name in names}
    return {"kind": kind} | with_parts(values, predictor_to_state)


def predictor_from_state(state: dict[str, Any]) -> Predictor:
    type_, names = _PREDICTORS[state["kind"]]
    values = with_parts(state, predictor_from_state)
    return type_(*(values[name] for name in names))


def target_to_state(target: Target) -> dict[str, Any]:
    classes = classes_to_state(to_array(target.names))  # it refuses names that no file can hold
    return {"classes": classes} if target.kind == "class" else {"target": target.to_state()}


def stored_target(state: dict[str, Any]) -> Target:
    if "target" in state:
        return target_from_state(state["target"])
    return target_class("class")(names=classes_from_state(state["classes"]))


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
    if header.get("version") not in [str(version) for version in (*CONVERSIONS, VERSION)]:
        raise InputError(
            f"{path} has format version {header.get('version')}, and this raoloss reads up to {VERSION}. "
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
    return parts if tag == "fields" else {"kind": tag} | parts  # version 1 tags a predictor with its kind
