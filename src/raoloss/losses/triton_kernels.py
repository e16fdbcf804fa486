# mypy: ignore-errors
"""The Triton kernels behind `gpu.py`, and their launchers. They use nothing newer than Triton 3.6.

The logits are seen as `(N, C, M)` with any strides, and a row is one of the N·M positions. A program takes a tile of
`ROWS` rows and `BLOCK` classes at a time. Offsets have 64 bits, and a class's number has 32. Triton turns an integer
argument of 1 into a constant, which has none of a tensor's methods.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from raoloss.losses.targets import mask_level

# `tl.exp` spends three more instructions than `tl.exp2` on results below 1e-38.
_LOG2_E = tl.constexpr(1 / math.log(2))


@triton.jit
def _tile(tile, n_rows, targets, ignore_index, ROWS: tl.constexpr):
    """A tile's rows, which of them exist, their labels, and which of them count."""
    row = tile.to(tl.int64) * ROWS + tl.arange(0, ROWS)
    exists = row < n_rows
    label = tl.load(targets + row, mask=exists, other=0)
    return row, exists, label, exists & (label != ignore_index)


@triton.jit
def _exponentials(x, power, POWER: tl.constexpr):
    """exp(x) and exp(power·x). A GPU has time for only one exponential a logit, which is enough for two powers."""
    if POWER == "half":
        powered = tl.exp2(x * (0.5 * _LOG2_E))
        plain = powered * powered
    else:
        plain = tl.exp2(x * _LOG2_E)
        powered = tl.exp2(x * (power * _LOG2_E)) if POWER == "any" else plain * plain
    return plain, powered


@triton.jit
def _statistics(
    logits, targets, weights, results, n_rows, n_classes, n_inner, outer_stride, class_stride, inner_stride,
    ignore_index, power: tl.float64,
    POWER: tl.constexpr, COUNT: tl.constexpr,
    WIDE: tl.constexpr, MASK_LEVEL: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """One pass over the classes. The sums are relative to the greatest logit so far, and shrink when that rises."""
    row, exists, label, counted = _tile(tl.program_id(0), n_rows, targets, ignore_index, ROWS)
    logits += row // n_inner * outer_stride + row % n_inner * inner_stride
    valid = counted & (label >= 0) & (label < n_classes)
    tl.device_assert(valid == counted, "a target is neither a class nor ignore_index")
    power = tl.full([], power, WIDE)

    # A row that does not count is never read, and gets the harmless statistics of p = ½.
    own = tl.load(logits + label * class_stride, mask=valid, other=0.0).to(WIDE)
    own = tl.where(valid == counted, own, float("nan"))
    rest = tl.where(counted, 0.0, 1.0).to(WIDE)
    top = tl.maximum(own, tl.full([ROWS], 2 * MASK_LEVEL, WIDE))
    others, n_others = tl.zeros([ROWS], WIDE), tl.zeros([ROWS], WIDE)
    skipped = label.to(tl.int32)
    for start in range(0, n_classes, BLOCK):
        at = start + tl.arange(0, BLOCK)[None, :]
        inside = counted[:, None] & (at < n_classes)
        x = tl.load(logits[:, None] + at.to(tl.int64) * class_stride, mask=inside, other=-float("inf")).to(WIDE)
        x = tl.where(tl.arange(0, BLOCK)[None, :] == skipped[:, None] - start, -float("inf"), x)
        new_top = tl.maximum(top, tl.max(x, 1))
        shifted = x - new_top[:, None]
        odds, powers = _exponentials(shifted, power, POWER)
        shrink, power_shrink = _exponentials(top - new_top, power, POWER)
        rest = rest * shrink + tl.sum(odds, 1)
        if POWER == "log":
            others += n_others * (top - new_top) + tl.sum(tl.where(x >= MASK_LEVEL, shifted, 0.0), 1)
        elif POWER != "none":
            others = others * power_shrink + tl.sum(powers, 1)
        if COUNT:
            n_others += tl.sum((x >= MASK_LEVEL).to(WIDE), 1)
        top = new_top

    own_odds = tl.exp(own - top)
    total = rest + own_odds
    log_total = tl.log(total)
    share = counted.to(WIDE) if weights is None else tl.load(weights + label, mask=valid, other=0.0)
    others = others - n_others * log_total if POWER == "log" else others * tl.exp(-power * log_total)
    found = (own - top - log_total, own_odds / total, rest / total, others, n_others, share, top, log_total)
    results += row
    for index in tl.static_range(8):
        tl.store(results, found[index], mask=exists)
        results += n_rows


@triton.jit
def _result(results, index: tl.constexpr, row, n_rows, exists):
    return tl.load(results + tl.full([], index, tl.int64) * n_rows + row, mask=exists, other=0.0)[:, None]


@triton.jit
def _gradient(
    logits, targets, grads, results, divisor, own_weights, other_weights, out,
    n_rows, n_classes, n_inner, outer_stride, class_stride, inner_stride, out_outer, out_class, out_inner,
    grad_stride, n_blocks, ignore_index, power: tl.float64,
    POWER: tl.constexpr, WIDE: tl.constexpr, MASK_LEVEL: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """p·Σw − w for the class weights w of `Terms`, times the row's weight and its incoming gradient."""
    row, exists, label, counted = _tile(tl.program_id(0) // n_blocks, n_rows, targets, ignore_index, ROWS)
    at = tl.program_id(0) % n_blocks * BLOCK + tl.arange(0, BLOCK)[None, :]
    outer, inner = (row // n_inner)[:, None], (row % n_inner)[:, None]
    logits += outer * outer_stride + inner * inner_stride + at.to(tl.int64) * class_stride
    x = tl.load(logits, mask=counted[:, None] & (at < n_classes), other=0.0).to(WIDE)

    scale = _result(results, 5, row, n_rows, exists) * _result(grads, 0, row * grad_stride, n_rows, exists).to(WIDE)
    if divisor is not None:
        scale /= tl.load(divisor)
    scale = tl.where(counted[:, None], scale, 0.0)  # even if the incoming gradient is NaN
    log_p = x - _result(results, 6, row, n_rows, exists) - _result(results, 7, row, n_rows, exists)
    p, powers = _exponentials(log_p, tl.full([], power, WIDE), POWER)
    own = _result(own_weights, 0, row, n_rows, exists) * scale
    at_label = -own * _result(results, 2, row, n_rows, exists)
    if POWER == "none":
        gradient = p * own
    else:
        other = _result(other_weights, 0, row, n_rows, exists) * scale
        rest = other * _result(results, 4 if POWER == "log" else 3, row, n_rows, exists)
        at_label += rest * _result(results, 1, row, n_rows, exists)
        gradient = p * (own + rest) - (tl.where(x >= MASK_LEVEL, other, 0.0) if POWER == "log" else other * powers)
    gradient = tl.where(at == label.to(tl.int32)[:, None], at_label, gradient)
    out += outer * out_outer + inner * out_inner + at.to(tl.int64) * out_class
    tl.store(out, gradient.to(out.dtype.element_ty), mask=exists[:, None] & (at < n_classes))


def row_statistics(
    out: Tensor, logits: Tensor, target: Tensor, weight: Tensor | None,
    ignore_index: int, power: float | None, count: bool,
) -> Tensor:  # fmt: skip
    logits = logits.reshape(*logits.shape[:2], -1)
    constants, n_rows = _constants(logits, power), target.numel()
    _statistics[(math.ceil(n_rows / constants["ROWS"]),)](
        logits, target.contiguous(), _dense(weight), out, n_rows, *logits.shape[1:], *logits.stride(),
        ignore_index, COUNT=count, **constants,
        debug=True, sanitize_overflow=False,  # the check of the targets, without a check of each addition
    )  # fmt: skip
    return out


def row_gradient(
    out: Tensor, logits: Tensor, target: Tensor, grad: Tensor, results: Tensor, divisor: Tensor | None,
    own: Tensor, other: Tensor | None, ignore_index: int, power: float | None,
) -> Tensor:  # fmt: skip
    # Both are views, unless the positions' axes cannot be merged. Then the copy of `out` is what is returned.
    shape, logits, out = logits.shape, *(part.reshape(*part.shape[:2], -1) for part in (logits, out))
    constants, n_rows = _constants(logits, power), target.numel()
    n_blocks = math.ceil(shape[1] / constants["BLOCK"])
    _gradient[(math.ceil(n_rows / constants["ROWS"]) * n_blocks,)](  # a second axis could have only 65,535 programs
        logits, target.contiguous(), grad.contiguous(), results, divisor, own.contiguous(), _dense(other), out,
        n_rows, *logits.shape[1:], *logits.stride(), *out.stride(), min(grad.dim(), 1), n_blocks,
        ignore_index, **constants,
    )  # fmt: skip
    return out.view(shape)


def _dense(vector: Tensor | None) -> Tensor | None:
    return None if vector is None else vector.contiguous()


def _constants(logits: Tensor, power: float | None) -> dict[str, Any]:
    """A tile has 1,024 to 4,096 logits for Triton's default of four warps, and is long where the memory is dense."""
    block = min(1 << (logits.shape[1] - 1).bit_length(), 4096 if logits.stride(1) == 1 else 16)
    return {
        "power": power or 0.0,
        "POWER": {None: "none", 0.0: "log", 0.5: "half", 2.0: "square"}.get(power, "any"),
        "WIDE": tl.float64 if logits.dtype == torch.float64 else tl.float32,
        "MASK_LEVEL": mask_level(logits),
        "ROWS": max(1, 1024 // block),
        "BLOCK": block,
    }
