"""Train classifiers when some labels are wrong, and find the labels to fix.

Names load on first use, so that a loss imports torch alone and `raoloss --help` nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from raoloss import functional, geometry, noise
    from raoloss.errors import InputError
    from raoloss.losses.kernel import Kernel, Profile
    from raoloss.losses.modules import (
        BrierLoss,
        CrossEntropyLoss,
        FisherRaoLoss,
        HellingerLoss,
        Loss,
        MAELoss,
        QCrossEntropyLoss,
    )
    from raoloss.losses.registry import get_loss, loss_names, register_loss

_SUBMODULES = ["functional", "geometry", "noise"]
_NAMES_BY_MODULE = {
    "errors": ["InputError"],
    "losses.kernel": ["Kernel", "Profile"],
    "losses.modules": [
        "BrierLoss",
        "CrossEntropyLoss",
        "FisherRaoLoss",
        "HellingerLoss",
        "Loss",
        "MAELoss",
        "QCrossEntropyLoss",
    ],
    "losses.registry": ["get_loss", "loss_names", "register_loss"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
__all__ = [
    "BrierLoss",
    "CrossEntropyLoss",
    "FisherRaoLoss",
    "HellingerLoss",
    "InputError",
    "Kernel",
    "Loss",
    "MAELoss",
    "Profile",
    "QCrossEntropyLoss",
    "functional",
    "geometry",
    "get_loss",
    "loss_names",
    "noise",
    "register_loss",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"raoloss.{name}")
    if name in _MODULE_OF:
        return getattr(import_module(f"raoloss.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module 'raoloss' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
