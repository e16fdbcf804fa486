"""Users' tensors, arrays and lists in; checked tensors to compute with; the same kind of array out."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from raoloss.errors import InputError

Array = Any
"""A tensor, a NumPy array, or anything that NumPy can turn into one."""

Restore = Callable[[Tensor], Array]


def as_tensor(name: str, values: Array) -> Tensor:
    if isinstance(values, Tensor):
        return values
    try:
        array = np.asarray(values)
        # torch takes neither read-only memory nor negative strides.
        return torch.from_numpy(np.array(array, dtype=array.dtype if array.dtype.kind == "f" else float, order="C"))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error


def in_float64(values: Tensor) -> Tensor:
    """On the same device, or on the CPU for MPS, which has no float64."""
    return (values.cpu() if values.is_mps else values).double()


def as_distributions(**arrays: Array) -> tuple[list[Tensor], Restore]:
    """The arrays as tensors of one dtype, float32 at least, and a function that gives a result their kind and dtype."""
    tensors = {name: as_tensor(name, values) for name, values in arrays.items()}
    for name, tensor in tensors.items():
        _check_distribution(name, tensor.detach())
    if len({tensor.shape[-1] for tensor in tensors.values()}) > 1:
        shapes = " and ".join(str(tuple(tensor.shape)) for tensor in tensors.values())
        raise InputError(f"{' and '.join(tensors)} must have as many classes on the last axis, got shapes {shapes}")

    # Among tensors, a list or an array takes their dtype and device.
    given = [values for values in arrays.values() if isinstance(values, Tensor)]
    leading = given or list(tensors.values())
    dtype = reduce(torch.promote_types, (tensor.dtype for tensor in leading))
    dtype = dtype if dtype.is_floating_point else torch.get_default_dtype()

    def restore(result: Tensor) -> Array:
        return result.to(dtype).to(given[0].device) if given else result.detach().to(dtype).numpy()[()]

    working = torch.promote_types(dtype, torch.float32)
    return [tensor.to(leading[0].device, working) for tensor in tensors.values()], restore


def as_transition(transition: Array, n_classes: int | None = None) -> Tensor:
    """A checked `transition[true, given]`. Published matrices are rounded, so rows are scaled to sum to exactly 1."""
    matrix = as_tensor("transition", transition)
    if matrix.dim() != 2 or matrix.shape[0] != matrix.shape[1] or not len(matrix):
        raise InputError(f"transition must be a square matrix, got shape {tuple(matrix.shape)}")
    if n_classes is not None:
        check_transition_size(matrix, n_classes)
    if matrix.requires_grad:
        raise InputError("transition is taken as a constant and gets no gradient: pass transition.detach()")
    sums = matrix.sum(1)
    if not torch.compiler.is_compiling() and not ((matrix >= 0).all() and ((sums - 1).abs() < 0.02).all()):
        raise InputError(
            "transition[true, given] must have no negative entry, and rows that sum to 1; "
            f"got a least entry of {matrix.min():g} and sums from {sums.min():g} to {sums.max():g}"
        )
    return matrix / sums[:, None]


def check_transition_size(transition: Tensor, n_classes: int) -> None:
    if len(transition) != n_classes:
        raise InputError(
            f"transition must have shape ({n_classes}, {n_classes}), "
            f"with a row for each of the {n_classes} classes, got {len(transition)}"
        )


def check_broadcast(**shapes: torch.Size) -> torch.Size:
    try:
        return torch.broadcast_shapes(*shapes.values())
    except RuntimeError:
        described = " and ".join(f"{tuple(shape)} of {name}" for name, shape in shapes.items())
        raise InputError(f"the leading axes do not broadcast: {described}") from None


def _check_distribution(name: str, p: Tensor) -> None:
    if p.dim() == 0:
        raise InputError(f"{name} must hold probabilities along its last axis, got a single number")
    if not (p >= 0).all():
        hint = "" if p.isnan().any() else " (for logits, apply softmax first)"
        raise InputError(f"{name} must hold probabilities, got {p.min().item():.4g}{hint}")
    sums = p.sum(-1, dtype=torch.promote_types(p.dtype, torch.float32))
    tolerance = max(1e-4, 2 * torch.finfo(p.dtype).eps) if p.is_floating_point() else 0
    wrong = sums[(sums - 1).abs() > tolerance]
    if wrong.numel():
        raise InputError(f"{name} must sum to 1 along its last axis, got a sum of {wrong[0].item():.6g}")
