"""Losses by name."""

import inspect
from collections.abc import Callable
from typing import Any

from raoloss.errors import InputError
from raoloss.losses import modules
from raoloss.losses.modules import Loss

_LOSSES: dict[str, Callable[..., Loss]] = {
    "cross-entropy": modules.CrossEntropyLoss,
    "fisher-rao": modules.FisherRaoLoss,
    "hellinger": modules.HellingerLoss,
    "q-cross-entropy": modules.QCrossEntropyLoss,
    "mae": modules.MAELoss,
    "mse": modules.BrierLoss,
}
_ALIASES = {"brier": "mse", "ce": "cross-entropy"}


def loss_names() -> list[str]:
    """The names that `get_loss` knows."""
    return list(_LOSSES)


def canonical_name(name: str) -> str:
    """The registered spelling of `name`."""
    spelling = _spelling(name)
    if spelling not in _LOSSES:
        raise InputError(f"loss must be one of {', '.join(_LOSSES)}, got {name!r}")
    return spelling


def get_loss(name: str, **options: Any) -> Loss:
    """The loss module called `name`, built with `options`.

    >>> get_loss("q-cross-entropy", q=0.3, reduction="sum")
    QCrossEntropyLoss(QCrossEntropy(q=0.3))
    """
    build = _LOSSES[canonical_name(name)]
    try:
        inspect.signature(build).bind(**options)
    except TypeError as error:
        raise InputError(f"wrong options for the loss {name!r}: {error}") from None
    return build(**options)


def register_loss(name: str, build: Callable[..., Loss]) -> None:
    """Make a `Loss` subclass, or a function that builds a `Loss`, available by name."""
    spelling = _spelling(name)
    if spelling in _LOSSES:
        raise InputError(f"a loss named {name!r} is already registered")
    _LOSSES[spelling] = build


def _spelling(name: str) -> str:
    spelling = name.strip().lower().replace("_", "-")
    return _ALIASES.get(spelling, spelling)
