"""Losses by name."""

import inspect
from collections.abc import Callable
from typing import Any

from raoloss.errors import InputError
from raoloss.losses import modules, rivals
from raoloss.losses.kernel import Kernel, ModuleKernel
from raoloss.losses.modules import Loss

# `forward.py` builds on this module, and so adds its own name.
_LOSSES: dict[str, Callable[..., Loss]] = {
    "cross-entropy": modules.CrossEntropyLoss,
    "fisher-rao": modules.FisherRaoLoss,
    "hellinger": modules.HellingerLoss,
    "q-cross-entropy": modules.QCrossEntropyLoss,
    "mae": modules.MAELoss,
    "mse": modules.BrierLoss,
    "gce": rivals.GeneralizedCrossEntropyLoss,
    "sce": rivals.SymmetricCrossEntropyLoss,
    "nce+rce": rivals.NCERCELoss,
    "nce+agce": rivals.NCEAGCELoss,
    "jensen-shannon": rivals.JensenShannonLoss,
}
_ALIASES = {
    "brier": "mse",
    "ce": "cross-entropy",
    "generalised-cross-entropy": "gce",
    "generalized-cross-entropy": "gce",
    "symmetric-cross-entropy": "sce",
    "nce-rce": "nce+rce",
    "nce-agce": "nce+agce",
    "js": "jensen-shannon",
}


def loss_names() -> list[str]:
    """The names that `get_loss` knows."""
    return list(_LOSSES)


def canonical_name(name: str) -> str:
    """The registered spelling of `name`."""
    spelling = _spelling(name)
    if spelling not in _LOSSES:
        raise InputError(f"loss must be one of {', '.join(_LOSSES)}, got {name!r}")
    return spelling


def get_loss(name: str | Loss, **options: Any) -> Loss:
    """A loss module, by its name.

    Args:
        name: One of `loss_names()`, in any letter case. A module is returned as it is.
        **options: The arguments of that loss's class.

    Returns:
        The module.

    Examples:
        >>> get_loss("q-cross-entropy", q=0.3, reduction="sum")
        QCrossEntropyLoss(q=0.3)
    """
    if isinstance(name, Loss):
        if options:
            raise InputError(
                f"options go with a loss's name; give {', '.join(options)} to {type(name).__name__} itself"
            )
        return name
    if not isinstance(name, str):
        raise InputError(f"loss must be a name, or a module such as raoloss.FisherRaoLoss(), got {name!r}")
    build = _LOSSES[canonical_name(name)]
    try:
        inspect.signature(build).bind(**options)
    except TypeError as error:
        raise InputError(f"wrong options for the loss {name!r}: {error}") from None
    return build(**options)


def is_bare(loss: Loss) -> bool:
    """Whether the module gives each row the loss that its kernel does."""
    return loss.weight is None and loss.ignore_index == -100 and loss.label_smoothing == 0


def bare_loss(loss: str | Loss) -> Loss:
    """The module for a `loss` argument that only supplies the formula. Options on it would be lost, so are refused."""
    if not isinstance(loss, Loss):
        return get_loss(loss)
    if not is_bare(loss) or loss.reduction != "mean":
        raise InputError(
            "only the formula of loss is used here: give its weight, ignore_index, reduction or label_smoothing "
            "to the outer call instead"
        )
    return loss


def formula_of(loss: str | Loss) -> Kernel:
    """The kernel for such an argument. A subclass with a `forward` of its own is called through that."""
    module = bare_loss(loss)
    return module.kernel if type(module).forward is Loss.forward else ModuleKernel(module)


def register_loss(name: str, build: Callable[..., Loss]) -> None:
    """Make a loss available by name in this process, wherever a built-in name works.

    Args:
        name: A name that is not yet taken.
        build: A subclass of `Loss`, or a function that makes a `Loss` from the options given to `get_loss`.
    """
    spelling = _spelling(name)
    if spelling in _LOSSES:
        raise InputError(f"a loss named {name!r} is already registered")
    _LOSSES[spelling] = build


def _spelling(name: str) -> str:
    spelling = name.strip().lower().replace("_", "-")
    return _ALIASES.get(spelling, spelling)
