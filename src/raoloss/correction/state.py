"""A corrector as one tensor of bytes, which every checkpoint format can hold: a mark, and then a safetensors file."""

import torch
from torch import Tensor

from raoloss.correction.corrector import Corrector
from raoloss.correction.memory import SHORTLIST
from raoloss.errors import InputError
from raoloss.stored.criterion import read_first_state

_MARK = b"raoloss criterion 2\n"
_SIZES = ("n_rows", "n_classes", "n_tags")
_NUMBERS = (*_SIZES, "calls", "calls_at_fit", "visits", "visits_at_fit", "rows_in_use", "is_observed")
_OTHER_SIZES = "the saved state is that of a SelfCorrectingLoss with another n_rows, n_classes or space"


def packed(corrector: Corrector) -> Tensor:
    from safetensors.torch import save

    tensors = {_key(holder, name): tensor.cpu().clone().contiguous() for holder, name, tensor in corrector.tensors()}
    tensors["numbers"] = torch.tensor([int(getattr(corrector, name) or 0) for name in _NUMBERS], device="cpu")
    return torch.frombuffer(bytearray(_MARK) + save(tensors), dtype=torch.uint8)


@torch.inference_mode(False)
def unpacked(state: Tensor, n_rows: int | None, n_classes: int, similarity: Tensor | None) -> Corrector:
    from safetensors.torch import load

    data = state.cpu().numpy().tobytes()
    if not data.startswith(_MARK):
        return _converted(data, Corrector(n_rows, n_classes, 0, similarity is not None), similarity)
    tensors = load(data[len(_MARK) :])
    numbers = dict(zip(_NUMBERS, tensors["numbers"].tolist(), strict=True))
    saved_rows, saved_classes, n_tags = (numbers.pop(name) for name in _SIZES)
    if saved_rows != (n_rows or 0) or n_classes not in (n_tags or saved_classes, 2 * (n_tags == 1)):
        raise InputError(_OTHER_SIZES)
    corrector = Corrector(n_rows, saved_classes, n_tags, similarity is not None)
    if tensors["Noise.likelihood"].shape != corrector.noise.likelihood.shape:
        raise InputError(_OTHER_SIZES)
    vars(corrector).update(numbers)
    for holder, name, _ in corrector.tensors():
        setattr(holder, name, tensors[_key(holder, name)].clone())
    return corrector


def _key(holder: object, name: str) -> str:
    return f"{type(holder).__name__}.{name}"


def _converted(data: bytes, corrector: Corrector, similarity: Tensor | None) -> Corrector:
    """Release 0.3 kept the same things in other forms. The noise is fitted anew from its beliefs."""
    old = read_first_state(data, corrector.n_rows, corrector.n_classes, similarity is not None, SHORTLIST)
    if old is None:
        raise InputError(_OTHER_SIZES)
    corrector.memory.entries = torch.from_numpy(old.entries)[..., None]
    corrector.visits, corrector.strictness = old.visits, corrector.strictness.clamp_min(old.strictness)
    for name in ("signal", "memorised", "memorising_since"):
        setattr(corrector.trial, name, corrector.power.new_tensor(getattr(old, name)))
    # Which rows rested is not carried over, so the first fit draws a turn before anything is measured.
    corrector.trial.trains.fill_(1)
    for _ in range(2 if old.visits else 0):
        corrector.fit(similarity)
    return corrector
