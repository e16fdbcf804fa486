"""A small autoencoder, whose latent space tells which inputs are alike before any classifier is trained."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from raoloss.errors import InputError
from raoloss.geometry.arrays import as_tensor
from raoloss.progress import Progress, silent

_HIDDEN = 128
_BATCH_SIZE = 64
_ROWS_FOR_SCALING = 2048


def autoencode(
    inputs: Any, dimensions: int = 32, *, steps: int = 1500, seed: int = 0, progress: Progress = silent
) -> Tensor:
    """Train a small autoencoder, and give each row's code.

    Args:
        inputs: An array or tensor `(N, ...)`, which is flattened and standardised, or a sparse matrix.
        dimensions: The length of a code.
        steps: The number of training batches, of 64 rows each.
        seed: For the weights and the batches.
        progress: Called with a stage's name and the share of it that is done.

    Returns:
        The codes, `(N, dimensions)`.

    References:
        Sheehan, Day and Liò, *Introducing Curvature to the Label Space*, its further work.
    """
    if dimensions < 1 or steps < 1:
        raise InputError(f"dimensions and steps must be at least 1, got {dimensions} and {steps}")
    random = np.random.default_rng(seed)
    rows = _Rows(inputs, random)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        encoder = nn.Sequential(nn.Linear(rows.width, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, dimensions))
        decoder = nn.Sequential(nn.Linear(dimensions, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, rows.width))
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=1e-3, fused=True)
    with torch.enable_grad():
        for step in range(steps):
            progress("Training the autoencoder", step / steps)
            batch = rows[random.integers(rows.count, size=_BATCH_SIZE)]
            optimizer.zero_grad()
            nn.functional.mse_loss(decoder(encoder(batch)), batch).backward()
            optimizer.step()
    progress("Training the autoencoder", 1.0)
    with torch.no_grad():
        return torch.cat([encoder(rows[start : start + 512]) for start in range(0, rows.count, 512)])


class _Rows:
    """Dense, standardised batches, made one at a time so that images stay bytes and text stays sparse."""

    def __init__(self, inputs: Any, random: np.random.Generator) -> None:
        self._sparse = hasattr(inputs, "tocsr")
        if self._sparse:
            self._inputs = inputs.tocsr()
        else:
            self._inputs = inputs.detach().cpu() if torch.is_tensor(inputs) else np.asarray(inputs)
        if self._inputs.ndim < 2 or 0 in self._inputs.shape:
            raise InputError(f"inputs need a row of numbers for each example, got shape {tuple(self._inputs.shape)}")
        self.count = self._inputs.shape[0]
        sample = self._dense(random.permutation(self.count)[:_ROWS_FOR_SCALING])
        self.width = sample.shape[1]
        self._mean, variance = sample.mean(0), sample.var(0, correction=0)
        # Scaling each sparse column alone would blow up the rarest words.
        spread = (variance.mean() if self._sparse else variance).sqrt()
        self._spread = torch.where(spread > 0, spread, 1.0)

    def _dense(self, rows: np.ndarray | slice) -> Tensor:
        chosen = self._inputs[rows].toarray() if self._sparse else self._inputs[rows]
        batch = as_tensor("inputs", chosen).to(torch.float32, copy=True).flatten(1)
        if not batch.sum().isfinite():
            raise InputError("inputs must be finite, got NaN or infinity")
        return batch

    def __getitem__(self, rows: np.ndarray | slice) -> Tensor:
        return self._dense(rows).sub_(self._mean).div_(self._spread)
