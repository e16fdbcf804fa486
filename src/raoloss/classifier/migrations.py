"""Bring the state of an older model file up to date, one version at a time. It then predicts as it did."""

from collections.abc import Callable
from typing import Any

import numpy as np

State = dict[str, Any]


def with_parts(predictor: State, convert: Callable[[Any], Any]) -> State:
    """A predictor's values, with `convert` applied to the predictors that it is made of."""
    if "parts" in predictor:
        return predictor | {"parts": [convert(part) for part in predictor["parts"]]}
    return predictor | {"part": convert(predictor["part"])} if "part" in predictor else predictor


def _from_version_1(state: State) -> State:
    featurizer = state["featurizer"] and state["featurizer"] | {"schema": _with_reading(state["featurizer"]["schema"])}
    return state | {"predictor": _with_vote_weights(state["predictor"]), "featurizer": featurizer}


def _with_reading(schema: State) -> State:
    # A reason could end by quoting cells, which must not pass into a file that is saved anew.
    columns = [column | {"reason": column["reason"].partition(", but for ")[0]} for column in schema["columns"]]
    return schema | {"columns": columns, "reading": 1}


def _with_vote_weights(predictor: State) -> State:
    if predictor["kind"] == "denoised":
        predictor = predictor | {"vote_weights": np.log(predictor["transition"] + 0.02).astype(np.float32)}
    return with_parts(predictor, _with_vote_weights)


def _from_version_2(state: State) -> State:
    featurizer = state["featurizer"]
    if featurizer and featurizer["encoder"]:  # it ran without prompts and projections
        featurizer = featurizer | {"encoder": [*featurizer["encoder"], 1]}
    return state | {"predictor": _with_own_weight(state["predictor"]), "featurizer": featurizer}


def _with_own_weight(predictor: State) -> State:
    return with_parts(
        predictor | {"own_weight": 0.0} if predictor["kind"] == "denoised" else predictor, _with_own_weight
    )


MIGRATIONS = [_from_version_1, _from_version_2]
