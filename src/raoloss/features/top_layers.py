"""The part of a text encoder that is fine-tuned: its last layers, on what the frozen ones below them give."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from raoloss.errors import InputError
from raoloss.features.networks import TextNetwork

_BATCH_SIZE, _MOST_TOKENS = 32, 256
_ARCHITECTURES = ("bert", "roberta", "xlm-roberta", "camembert", "electra")  # a layer of theirs needs only the mask


class TopLayers(nn.Module):
    """A float32 copy of the last `depth` layers, with a linear head on their mean token."""

    centre: Tensor
    spread: Tensor

    def __init__(self, network: TextNetwork, depth: int, n_classes: int) -> None:
        super().__init__()
        model = _transformer(network)
        self.layers = copy.deepcopy(model.encoder.layer[-depth:]).float()
        self.head: nn.Linear = nn.utils.skip_init(nn.Linear, model.config.hidden_size, n_classes, device=model.device)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("centre", torch.zeros_like(self.head.weight[0]))
        self.register_buffer("spread", torch.ones_like(self.head.bias[:1]))
        self.precision = model.dtype
        self.eval()  # dropout would slow a short training down

    def forward(self, states: Sequence[Tensor]) -> Tensor:
        return self.head((self.mean_token(states) - self.centre) / self.spread)

    def mean_token(self, states: Sequence[Tensor]) -> Tensor:
        device = self.centre.device
        tokens = pad_sequence(list(states), batch_first=True).to(device, torch.float32)
        lengths = torch.tensor([len(text) for text in states], device=device)[:, None]
        mask = torch.arange(tokens.shape[1], device=device) < lengths
        with torch.autocast(device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16):
            for layer in self.layers:
                tokens = layer(tokens, mask[:, None, None])
        return (tokens.float() * mask[..., None]).sum(1) / lengths

    def arrays(self) -> dict[str, np.ndarray]:
        """The layers are in float16, which halves the model file."""
        state = self.state_dict().items()
        return {name: (value.half() if name.startswith("layers") else value).cpu().numpy() for name, value in state}

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})


def frozen_states(network: TextNetwork, depth: int, texts: Iterable[str]) -> list[Tensor]:
    """What the last `depth` layers are given for each text: (tokens, width). It is kept in bfloat16, on the CPU."""
    model, most = _transformer(network), min(network.model.max_seq_length, _MOST_TOKENS)
    options = {"padding": True, "truncation": True, "max_length": most, "return_tensors": "pt"}

    def states(some: list[str]) -> list[Tensor]:
        tokens = network.model.tokenizer([text[: 50 * most] for text in some], **options).to(model.device)
        found = model(**tokens, output_hidden_states=True).hidden_states[-depth - 1].to("cpu", torch.bfloat16)
        return [text[:length].clone() for text, length in zip(found, tokens.attention_mask.sum(1), strict=True)]

    return by_length(states, list(texts))


@torch.no_grad()
def by_length(function: Callable[[list], Sequence[Tensor] | Tensor], items: Sequence) -> list[Tensor]:
    """`function`'s result for each item. Items of like length share a batch, so that little of it is padding."""
    order = sorted(range(len(items)), key=lambda index: len(items[index]))
    results: dict[int, Tensor] = {}
    for start in range(0, len(order), _BATCH_SIZE):
        some = order[start : start + _BATCH_SIZE]
        results.update(zip(some, function([items[index] for index in some]), strict=True))
    return [results[index] for index in range(len(items))]


def _transformer(network: TextNetwork) -> Any:
    model: Any = network.model[0].model
    if model.config.model_type not in _ARCHITECTURES:
        raise InputError(
            f"An encoder of the type {model.config.model_type} cannot be fine-tuned. These can: "
            f"{', '.join(_ARCHITECTURES)}."
        )
    return model
