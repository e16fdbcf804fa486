"""What a fitted model is made of: plain arrays that turn features into log-probabilities (rows, classes)."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from scipy.special import log_softmax

from raoloss.features.matrices import Features
from raoloss.training import Network

_NODES_PER_CHUNK = 2**18


@dataclass(frozen=True)
class Networks:
    """The mean logits of a stack's members, which read the dense features or, if `wide`, all of them."""

    wide: bool
    table: np.ndarray
    weights: list[np.ndarray]
    biases: list[np.ndarray]

    @classmethod
    def from_stack(cls, stack: Network, wide: bool) -> "Networks":
        table, biases = stack.table.numpy(), [bias.numpy() for bias in stack.biases]
        if not stack.weights:  # the mean of linear models is one linear model
            table, biases = table.mean(axis=1, keepdims=True), [biases[0].mean(axis=0, keepdims=True)]
        return cls(wide, table, [weight.numpy() for weight in stack.weights], biases)

    @classmethod
    def linear(cls, slopes: np.ndarray, bias: np.ndarray, wide: bool) -> "Networks":
        """From (inputs, classes) and (classes,)."""
        return cls(wide, slopes[:, None], [], [bias[None, :, None]])

    @classmethod
    def mean_of_linear(cls, models: list["Networks"]) -> "Networks":
        table, bias = np.mean([one.table for one in models], 0), np.mean([one.biases[0] for one in models], 0)
        return cls(models[0].wide, table, [], [bias])

    def log_proba(self, features: Features) -> np.ndarray:
        # In float64, so that a row's answer does not depend on the rows that share its batch.
        stack = Network(
            torch.tensor(self.table, dtype=torch.float64),
            [torch.tensor(weight, dtype=torch.float64) for weight in self.weights],
            [torch.tensor(bias, dtype=torch.float64) for bias in self.biases],
        )
        chunks = stack.chunked_logits(features.matrix() if self.wide else features.dense)
        return torch.cat([chunk.mean(0).T for chunk in chunks]).log_softmax(1).numpy()


@dataclass(frozen=True)
class Trees:
    """The votes of decision trees on the dense features. A leaf is its own child, and its `column` is its class."""

    n_classes: int
    roots: np.ndarray
    children: np.ndarray  # (nodes, 2)
    column: np.ndarray
    threshold: np.ndarray
    floor: float
    """Added to each class's share of the votes."""

    def log_proba(self, features: Features) -> np.ndarray:
        step = max(1, _NODES_PER_CHUNK // len(self.roots))
        votes = [self._votes(features.dense[start : start + step]) for start in range(0, len(features), step)]
        return log_softmax(np.log(np.concatenate(votes) / len(self.roots) + self.floor), axis=1)

    def _votes(self, rows: np.ndarray) -> np.ndarray:
        row, node = np.repeat(np.arange(len(rows)), len(self.roots)), np.tile(self.roots, len(rows))
        moving = np.arange(len(node))
        while len(moving := moving[self.children[node[moving], 0] != node[moving]]):
            at = node[moving]
            node[moving] = self.children[at, (rows[row[moving], self.column[at]] > self.threshold[at]).view(np.uint8)]
        votes = np.bincount(row * self.n_classes + self.column[node], minlength=len(rows) * self.n_classes)
        return votes.reshape(len(rows), -1)


@dataclass(frozen=True)
class Pool:
    """A weighted sum of log-probabilities, plus a bias for each class."""

    parts: list["Predictor"]
    weights: np.ndarray
    bias: np.ndarray

    def log_proba(self, features: Features) -> np.ndarray:
        return pooled([part.log_proba(features) for part in self.parts], self.weights, self.bias)


def pooled(scores: list[np.ndarray], weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return log_softmax(sum(weight * part for weight, part in zip(weights.tolist(), scores, strict=True)) + bias, axis=1)


@dataclass(frozen=True)
class Remapped:
    """Another predictor's probabilities, passed through a matrix whose rows sum to 1."""

    part: "Predictor"
    matrix: np.ndarray

    def log_proba(self, features: Features) -> np.ndarray:
        return np.log(np.exp(self.part.log_proba(features)) @ self.matrix)


@dataclass(frozen=True)
class Denoised:
    """A predictor of the given labels, read as evidence of the true class."""

    part: "Predictor"
    vote_weights: np.ndarray  # [true, given]

    def log_proba(self, features: Features) -> np.ndarray:
        return self.read(self.part.log_proba(features))

    def read(self, log_proba: np.ndarray) -> np.ndarray:
        return log_softmax(np.exp(log_proba) @ self.vote_weights.T, axis=1)


Predictor: TypeAlias = Networks | Trees | Pool | Remapped | Denoised
