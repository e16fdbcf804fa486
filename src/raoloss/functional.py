"""Every loss as a function, named after its module: `FisherRaoLoss` is `fisher_rao_loss`, `NCERCELoss` `nce_rce_loss`.

A function takes `input` and `target`, and then the arguments of its module.

Examples:
    >>> import torch
    >>> q_cross_entropy_loss(torch.zeros(1, 2), torch.tensor([0]), q=0.3, reduction="none")
    tensor([0.5492])
"""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Concatenate, ParamSpec

from torch import Tensor

from raoloss.labelspace import modules as curved
from raoloss.labelspace.tracker import compiled_guard, current_space
from raoloss.losses import modules, rivals
from raoloss.losses.apply import apply_loss
from raoloss.losses.binary import binary_loss
from raoloss.losses.forward import ForwardCorrectedLoss
from raoloss.losses.gaussian import gaussian_fisher_rao_loss
from raoloss.losses.linear import linear_loss
from raoloss.losses.tracing import untraced

Arguments = ParamSpec("Arguments")
_SHARED = ("weight", "ignore_index", "reduction", "label_smoothing")
# Building a curved kernel costs more than a batch does.
_curved_kernel = lru_cache(maxsize=4)(untraced)


def _function(
    name: str, module: Callable[Arguments, modules.Loss]
) -> Callable[Concatenate[Tensor, Tensor, Arguments], Tensor]:
    """The function form of a module's class. It builds only the kernel, as a module costs as much as a small batch."""
    kind: Any = module
    parameters = list(inspect.signature(module).parameters.values())
    defaults = {one.name: one.default for one in parameters if one.name not in _SHARED and one.default is not one.empty}
    build: Any = getattr(kind, "_build", None) or (lambda: kind.kernel)
    known = [one.name for one in parameters]

    def take_shared(options: dict[str, Any]) -> dict[str, Any]:
        if unknown := [option for option in options if option not in known]:
            raise TypeError(f"{name}() got an unexpected keyword argument {unknown[0]!r}")
        return {option: options.pop(option) for option in _SHARED if option in options}

    def flat(input: Tensor, target: Tensor, weight: Tensor | None = None, **options: Any) -> Tensor:
        shared = take_shared(options)
        return apply_loss(build(**(defaults | options)), input, target, weight, **shared)

    def in_space(input: Tensor, target: Tensor, space: Any, *arguments: Any, **options: Any) -> Tensor:
        shared = take_shared(options)
        kernel = _curved_kernel(build, current_space(space), *arguments, **options)
        return apply_loss(kernel, input, target, **shared) + compiled_guard(space)

    function: Any = in_space if issubclass(kind, curved.CurvedLoss) else flat
    batch = list(inspect.signature(function).parameters.values())[:2]
    function.__signature__ = inspect.Signature([*batch, *parameters], return_annotation=Tensor)
    function.__name__ = function.__qualname__ = name
    function.__doc__ = module.__doc__
    function.__code__ = function.__code__.replace(co_name=name)  # `torch.compile` limits the graphs of one code object
    return function


brier_loss = _function("brier_loss", modules.BrierLoss)
cross_entropy_loss = _function("cross_entropy_loss", modules.CrossEntropyLoss)
fisher_rao_loss = _function("fisher_rao_loss", modules.FisherRaoLoss)
hellinger_loss = _function("hellinger_loss", modules.HellingerLoss)
mae_loss = _function("mae_loss", modules.MAELoss)
q_cross_entropy_loss = _function("q_cross_entropy_loss", modules.QCrossEntropyLoss)
generalized_cross_entropy_loss = _function("generalized_cross_entropy_loss", rivals.GeneralizedCrossEntropyLoss)
jensen_shannon_loss = _function("jensen_shannon_loss", rivals.JensenShannonLoss)
nce_agce_loss = _function("nce_agce_loss", rivals.NCEAGCELoss)
nce_rce_loss = _function("nce_rce_loss", rivals.NCERCELoss)
symmetric_cross_entropy_loss = _function("symmetric_cross_entropy_loss", rivals.SymmetricCrossEntropyLoss)
forward_corrected_loss = _function("forward_corrected_loss", ForwardCorrectedLoss)
curved_cross_entropy_loss = _function("curved_cross_entropy_loss", curved.CurvedCrossEntropyLoss)
curved_fisher_rao_loss = _function("curved_fisher_rao_loss", curved.CurvedFisherRaoLoss)
curved_quadratic_loss = _function("curved_quadratic_loss", curved.CurvedQuadraticLoss)

__all__ = [
    "binary_loss",
    "brier_loss",
    "cross_entropy_loss",
    "curved_cross_entropy_loss",
    "curved_fisher_rao_loss",
    "curved_quadratic_loss",
    "fisher_rao_loss",
    "forward_corrected_loss",
    "gaussian_fisher_rao_loss",
    "generalized_cross_entropy_loss",
    "hellinger_loss",
    "jensen_shannon_loss",
    "linear_loss",
    "mae_loss",
    "nce_agce_loss",
    "nce_rce_loss",
    "q_cross_entropy_loss",
    "symmetric_cross_entropy_loss",
]
