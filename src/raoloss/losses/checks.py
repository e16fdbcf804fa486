"""Argument checks that name the argument, what was expected and what came."""

from torch import Tensor

from raoloss.errors import InputError


class TargetRangeError(InputError, IndexError):
    """A target is no class. It is an `IndexError` too, as in torch."""


class DeviceError(InputError, RuntimeError):
    """An argument is on another device than the logits. It is a `RuntimeError` too, as in torch."""


def check_options(reduction: str, label_smoothing: float = 0.0) -> None:
    if reduction not in ("none", "mean", "sum"):
        raise InputError(f"reduction must be 'none', 'mean' or 'sum', got {reduction!r}")
    if not 0 <= label_smoothing <= 1:
        raise InputError(f"label_smoothing must be between 0 and 1, got {label_smoothing}")


def check_constants(**options: object) -> None:
    """A formula's options get no gradient, so one that asks for it would silently never be learnt."""
    for name, value in options.items():
        if isinstance(value, Tensor) and value.requires_grad:
            raise InputError(f"{name} is a constant of the loss and gets no gradient: pass {name}.detach()")


def class_axis(logits: Tensor) -> int:
    """1, or 0 for the logits of a single row."""
    return min(1, logits.dim() - 1)


def check_shapes(input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int) -> None:
    shape = input.shape
    if not shape or not input.is_floating_point():
        raise InputError(
            "input must be floating-point logits of shape (C), (N, C) or (N, C, d1, ...), "
            f"got {input.dtype} of shape {tuple(shape)}"
        )
    axis = class_axis(input)
    if target.is_floating_point():
        expected, kind = shape, "probabilities (class indices need an integer dtype)"
        if ignore_index >= 0:
            raise InputError(f"ignore_index needs class indices as the target, got {ignore_index} with probabilities")
    else:
        expected, kind = shape[:axis] + shape[axis + 1 :], "class indices"
    if target.shape != expected:
        raise InputError(
            f"target must have shape {tuple(expected)} as {kind} for input of shape {tuple(shape)}, "
            f"got {tuple(target.shape)}"
        )
    if weight is not None and weight.shape != (shape[axis],):
        raise InputError(f"weight must have shape ({shape[axis]},), one entry a class, got {tuple(weight.shape)}")
    for name, other in (("target", target), ("weight", weight)):
        if other is not None and other.device != input.device:
            raise DeviceError(
                f"Expected all tensors to be on the same device, but got {name} on {other.device} and input on "
                f"{input.device}. A loss module's weight moves with criterion.to(device)."
            )


def check_broadcasts(shape: tuple[int, ...], **tensors: Tensor | None) -> None:
    for name, tensor in tensors.items():
        given = () if tensor is None else tuple(tensor.shape)
        sizes = zip(reversed(given), reversed(shape), strict=False)
        if len(given) > len(shape) or any(size not in (1, wanted) for size, wanted in sizes):
            raise InputError(f"{name} must broadcast to {tuple(shape)}, got {given}")


def explain_target_range(target: Tensor, n_classes: int, ignore_index: int) -> None:
    """Raise if a target is out of range. It waits for the device, so a fast path calls it only after a failure."""
    outside = target[(target < 0) | (target >= n_classes)]
    if outside.numel():
        raise TargetRangeError(
            f"target must be between 0 and {n_classes - 1}, or ignore_index ({ignore_index}), got {int(outside[0])}"
        ) from None
