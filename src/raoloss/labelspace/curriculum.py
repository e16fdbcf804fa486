"""The paper's further work: a curriculum that revisits the confusable examples."""

from collections.abc import Iterator

import numpy as np
from torch.utils.data import Sampler

from raoloss.errors import InputError
from raoloss.labelspace.latent import LatentSpace


class CurriculumSampler(Sampler[int]):
    """A sampler that gives every example once an epoch, and then revisits the confusable ones.

    Each pass starts the next epoch, and `set_epoch` resumes a run.

    Args:
        latent: The training examples' `LatentSpace`.
        revisits: The number of extra draws, as a multiple of the number of examples.
        warmup: The epoch from which draws are in proportion to `latent.confusability()`. In epoch 0 they are uniform.
        seed: For the draws and the order.

    References:
        Sheehan, Day and Liò, *Introducing Curvature to the Label Space*, its further work.
    """

    def __init__(self, latent: LatentSpace, *, revisits: float = 0.5, warmup: int = 2, seed: int = 0) -> None:
        if not 0 <= revisits < np.inf or warmup < 0:
            raise InputError(f"revisits and warmup must be at least 0, got {revisits} and {warmup}")
        # The small constant leaves a uniform draw when no example is confusable.
        self._confusability = latent.confusability().double().numpy() + 1e-12
        self._extra = round(revisits * len(latent))
        self.warmup, self.seed, self.epoch = warmup, seed, 0

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass that of `epoch`, counted from 0."""
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self._confusability) + self._extra

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self.epoch])
        weights = self._confusability ** (self.epoch / self.warmup if self.epoch < self.warmup else 1)
        self.epoch += 1
        again = random.choice(len(weights), self._extra, p=weights / weights.sum())
        yield from random.permutation(np.concatenate([np.arange(len(weights)), again])).tolist()
