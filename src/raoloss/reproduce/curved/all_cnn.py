"""The All-Convolutional network (Springenberg et al., 2015), and one run of training it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import Sampler

from raoloss.labelspace import ConfusionTracker, ExampleCurvedLoss
from raoloss.training.devices import fastest_dtype

# Width as a multiple of the first layer's, kernel size and stride: model All-CNN-C without its class layer.
_LAYERS = [(1, 3, 1), (1, 3, 1), (1, 3, 2), (2, 3, 1), (2, 3, 1), (2, 3, 2), (2, 3, 1), (2, 1, 1)]


@dataclass(frozen=True)
class Setting:
    """How large an experiment is. The original network has a width of 96, on images of 32 pixels."""

    name: str
    width: int
    pixels: int
    steps: int
    batch_size: int
    dropout: float
    learning_rates: tuple[float, ...]
    n_seeds: int = 3
    autoencoder_steps: int = 1500


@dataclass(frozen=True)
class Objective:
    """A loss, with the tracker that it follows and the order of examples if it has its own."""

    loss: nn.Module
    tracker: ConfusionTracker | None = None
    sampler: Sampler[int] | None = None


class AllCNN(nn.Module):
    """With batch normalisation, which the original lacks, so that a short run trains too."""

    def __init__(self, setting: Setting, n_classes: int) -> None:
        super().__init__()
        self.body, below = nn.Sequential(), 3
        for multiple, size, stride in _LAYERS:
            width = multiple * setting.width
            convolution = nn.Conv2d(below, width, size, stride, size // 2, bias=False)
            self.body.extend([convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)])
            if stride == 2:
                self.body.append(nn.Dropout(setting.dropout))
            below = width
        # The original's last 1 × 1 convolution, moved after the average where it is cheaper.
        self.head = nn.Linear(below, n_classes)

    def forward(self, images: Tensor) -> Tensor:
        is_fast = fastest_dtype(images.device.type) == torch.bfloat16
        with torch.autocast("cpu", torch.bfloat16, enabled=is_fast):
            features = self.body(images.contiguous(memory_format=torch.channels_last))
        return self.head(features.float().mean((2, 3)))

    @torch.no_grad()
    def predict(self, images: Tensor) -> Tensor:
        self.eval()
        return torch.cat([self(batch).argmax(1) for batch in images.split(250)]).cpu()


def train(
    network: AllCNN,
    objective: Objective,
    images: Tensor,
    labels: Tensor,
    setting: Setting,
    learning_rate: float,
    advance: Callable[[float], None],
) -> None:
    """AdamW with one cycle of the rate. It draws from torch's global generator."""
    network.to(images.device).to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, learning_rate, total_steps=setting.steps)
    for step, rows in enumerate(islice(_batches(objective.sampler, len(labels), setting.batch_size), setting.steps)):
        advance(step / setting.steps)
        logits, target = network(_augmented(images[rows])), labels[rows]
        more = [rows] if isinstance(objective.loss, ExampleCurvedLoss) else []
        optimizer.zero_grad()
        objective.loss(logits, target, *more).backward()
        optimizer.step()
        schedule.step()
        if objective.tracker:
            objective.tracker.update(logits, target)


def _batches(sampler: Sampler[int] | None, n_rows: int, size: int) -> Iterator[Tensor]:
    while True:
        order = torch.randperm(n_rows) if sampler is None else torch.tensor(list(sampler))
        yield from order.split(size)[: max(1, len(order) // size)]


def _augmented(images: Tensor) -> Tensor:
    """Half of the shuffled batch mirrored, and all of it shifted by up to a sixteenth of its side."""
    side, half = images.shape[-1], len(images) // 2
    reach = side // 16
    top, left = torch.randint(2 * reach + 1, (2,)).tolist()
    mirrored = torch.cat([images[:half].flip(3), images[half:]])
    return F.pad(mirrored, [reach] * 4, "reflect")[..., top : top + side, left : left + side]
