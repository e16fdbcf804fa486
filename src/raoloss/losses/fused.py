"""The fast path of profile losses: one softmax, and a backward pass that only rescales it."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Terms = Callable[[Tensor], tuple[Tensor, Tensor]]


def subtract_at(values: Tensor, target: Tensor, amount: Tensor) -> Tensor:
    """Subtract `amount` `(N, 1, *)` from each row's entry for its target class, in place."""
    return values.scatter_add_(1, target.unsqueeze(1), -amount)


class FusedProfile(torch.autograd.Function):
    """Returns the loss, then log p_y, p and w. Only the first is for callers.

    The backward pass is built from the others. Returning them puts them in the graph, which makes it differentiable.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(logits: Tensor, target: Tensor, counted: Tensor, terms: Terms) -> tuple[Tensor, ...]:
        log_p = logits.log_softmax(1)
        # h(0) = 0, so a row that doesn't count costs nothing.
        log_p_target = torch.where(counted, log_p.gather(1, target.unsqueeze(1)).squeeze(1), 0.0)
        value, weight = terms(log_p_target)
        # NaN in a row that counts still reaches the gradient, through its weight.
        return value, log_p_target, log_p.exp_().nan_to_num_(0.0), weight * counted

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        _, target, counted, ctx.terms = inputs
        ctx.mark_non_differentiable(output[3])
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(target, counted, *output[1:])
        ctx.save_for_forward(target, counted, *output[1:])

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        d_value, d_log_p_target, d_p, _ = grads
        target, counted, log_p_target, p, weight = ctx.saved_tensors
        if torch.is_grad_enabled():  # a higher derivative may follow, and needs w as a function of the logits
            weight = ctx.terms(log_p_target)[1] * counted
        scale = torch.zeros_like(weight) if d_value is None else d_value * weight
        if d_log_p_target is not None:
            scale = scale - d_log_p_target * counted
        scale = scale.unsqueeze(1)
        d_logits = subtract_at(p * scale, target, scale)
        if d_p is not None:
            d_logits = d_logits + softmax_jacobian_times(p, d_p)
        return d_logits, None, None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> tuple[Tensor | None, ...]:
        step = tangents[0]
        target, counted, log_p_target, p, _ = ctx.saved_tensors
        d_log_p_target = (step.gather(1, target.unsqueeze(1)).squeeze(1) - (p * step).sum(1)) * counted
        return -ctx.terms(log_p_target)[1] * d_log_p_target, d_log_p_target, softmax_jacobian_times(p, step), None


# `apply` inspects this signature on every call, which for a small batch costs as much as the loss.
FusedProfile.forward.__signature__ = inspect.signature(FusedProfile.forward)  # type: ignore[attr-defined]


def softmax_jacobian_times(p: Tensor, vector: Tensor) -> Tensor:
    return p * (vector - (p * vector).sum(1, keepdim=True))
