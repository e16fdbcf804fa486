"""From the losses and noises that a user names to the runs of a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from raoloss.compare.design import Noise, Run, Task
from raoloss.errors import InputError
from raoloss.labelspace import CurvedCrossEntropyLoss, CurvedFisherRaoLoss, CurvedQuadraticLoss, LabelSpace
from raoloss.losses.forward import ForwardCorrected
from raoloss.losses.kernel import Kernel, ModuleKernel
from raoloss.losses.modules import Loss
from raoloss.losses.registry import canonical_name, get_loss, is_bare

Losses = Sequence[str] | Mapping[str, nn.Module | Kernel]

TOLD_THE_NOISE = "forward-corrected (told the noise)"
_DEFAULT_OPTIONS = {"q-cross-entropy": {"q": 0.3}}
_NOISE_KINDS = ("uniform", "pair", "feature", "similar")


def named_kernels(losses: Losses, space: LabelSpace | None) -> dict[str, Kernel]:
    """The kernels by their names in the results. A label space adds the curved losses, and a control for them."""
    named = dict(losses if isinstance(losses, Mapping) else map(_build, losses))
    if space is not None:
        named |= {
            "curved-fisher-rao": CurvedFisherRaoLoss(space),
            "curved-fisher-rao:group_weight=0.85": CurvedFisherRaoLoss(space, group_weight=0.85),
            "curved-cross-entropy": CurvedCrossEntropyLoss(space),
            "curved-quadratic": CurvedQuadraticLoss(space),
            "curved-fisher-rao (shuffled hierarchy)": CurvedFisherRaoLoss(space.shuffled()),
        }
    return {name: _kernel(name, loss) for name, loss in named.items()}


def noises(kinds: Sequence[str], rates: Sequence[float], space: LabelSpace | None) -> list[Noise]:
    """Every kind at every rate. A rate of 0 is the same for all kinds, and comes once."""
    if not all(0 <= rate < 1 for rate in rates):
        raise InputError(f"noise rates must be shares from 0 to below 1, such as 0.2, got {list(rates)}")
    models = [_noise(kind, space) for kind in dict.fromkeys(kinds)]
    added = [replace(model, rate=rate) for model in models for rate in sorted(set(rates) - {0})]
    return [Noise(), *added] if 0 in rates else added


def with_known_transition(run: Run, task: Task) -> Run:
    """Forward correction needs a transition matrix, and gets that of the very labels it trains on."""
    if run.loss != TOLD_THE_NOISE:
        return run
    counts = np.eye(task.n_classes)
    np.add.at(counts, (task.labels, run.noise.apply(task, run.seed)), 1)
    return replace(run, kernel=ForwardCorrected(run.kernel, torch.tensor(counts / counts.sum(1, keepdims=True))))


def _noise(kind: Any, space: LabelSpace | None) -> Noise:
    if kind not in _NOISE_KINDS:
        raise InputError(f"a noise kind must be one of {', '.join(_NOISE_KINDS)}, got {kind!r}")
    if kind != "similar":
        return Noise(kind)
    if space is None:
        raise InputError("the noise kind 'similar' needs a hierarchy")
    between = space.similarity.fill_diagonal_(0).numpy()
    # A class that is like no other goes wrong uniformly, so that every rate can be reached.
    between = np.where(between.any(1, keepdims=True), between, 1 - np.eye(len(between)))
    return Noise("matrix", transition=between / between.sum(1, keepdims=True), name="similar")


def _build(text: str) -> tuple[str, Loss]:
    """A loss from text such as `hellinger` or `sce:alpha=0.1:beta=1`."""
    if not isinstance(text, str):
        raise InputError(f"losses must be names, or a mapping from names to losses, got {text!r}")
    name, *settings = text.split(":")
    name = canonical_name(name)
    if name == "forward-corrected" and not settings:
        return TOLD_THE_NOISE, get_loss("cross-entropy")
    try:
        given = {key.strip(): float(value) for key, value in (setting.split("=") for setting in settings)}
    except ValueError:
        raise InputError(f"a loss's options are written as in q-cross-entropy:q=0.3, got {text!r}") from None
    options = _DEFAULT_OPTIONS.get(name, {}) | given
    return ":".join([name, *(f"{key}={value:g}" for key, value in options.items())]), get_loss(name, **options)


def _kernel(name: str, loss: nn.Module | Kernel) -> Kernel:
    if isinstance(loss, Kernel):
        return loss
    if not isinstance(loss, nn.Module):
        raise InputError(f"the loss {name!r} must be a torch module or a raoloss.Kernel, got {loss!r}")
    if isinstance(loss, Loss) and type(loss).forward is Loss.forward and is_bare(loss):
        return loss.kernel
    if not hasattr(loss, "reduction"):
        raise InputError(f"the loss {name!r} needs a `reduction` attribute that can be 'none', as torch's losses have")
    return ModuleKernel(loss)
