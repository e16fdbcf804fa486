"""Bring the state of an older model file up to date, one released version at a time. It then predicts as it did."""

from collections.abc import Callable
from typing import Any

import numpy as np

State = dict[str, Any]
VERSION = 4


def upgraded_model(state: State, version: int) -> State:
    for released, convert in CONVERSIONS.items():
        if version <= released:
            state = convert(state)
    return state


def with_parts(predictor: State, convert: Callable[[Any], Any]) -> State:
    """A predictor's values, with `convert` applied to the predictors that it is made of."""
    if "parts" in predictor:
        return predictor | {"parts": [convert(part) for part in predictor["parts"]]}
    return predictor | {"part": convert(predictor["part"])} if "part" in predictor else predictor


def _from_version_1(state: State) -> State:
    if featurizer := state["featurizer"]:
        encoder = featurizer["encoder"] and [*featurizer["encoder"], 1]  # it ran without prompts and projections
        featurizer = featurizer | {"schema": _with_reading(featurizer["schema"]), "encoder": encoder}
    return state | {"predictor": _with_vote_weights(state["predictor"]), "featurizer": featurizer}


def _with_reading(schema: State) -> State:
    # A reason could end by quoting cells, which must not pass into a file that is saved anew.
    columns = [column | {"reason": column["reason"].partition(", but for ")[0]} for column in schema["columns"]]
    return schema | {"columns": columns, "reading": 1}


def _with_vote_weights(predictor: State) -> State:
    if predictor["kind"] == "denoised":
        vote_weights = np.log(predictor["transition"] + 0.02).astype(np.float32)
        predictor = predictor | {"vote_weights": vote_weights, "own_weight": 0.0}
    return with_parts(predictor, _with_vote_weights)


def _from_version_3(state: State) -> State:
    if (featurizer := state["featurizer"]) and featurizer["numbers"]:
        featurizer = featurizer | {"numbers": featurizer["numbers"] | {"knee": 0.0}}  # it softened every score
    return state | {"calibration": None, "featurizer": featurizer}


CONVERSIONS = {1: _from_version_1, 3: _from_version_3}
"""From each released version to the next. Version 2 was never released."""
