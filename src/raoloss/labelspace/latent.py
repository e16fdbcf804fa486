"""Where labelled examples lie in a latent space, relative to the centres of the classes."""

from collections.abc import Hashable, Iterable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from raoloss.errors import InputError
from raoloss.labelspace.names import as_classes, as_list, in_default_order, positions, some
from raoloss.labelspace.space import LabelSpace, as_matrix

_ROWS_A_CHUNK = 4096


class LatentSpace:
    """Where labelled examples lie relative to the centres of their classes.

    Args:
        vectors: `(N, D)`, one for each example, from `autoencode` or any pretrained encoder.
        labels: `(N,)`, each example's class.
        classes: The classes in the order of the logits. By default they are the sorted labels.

    Attributes:
        space: The `LabelSpace` of the classes' centres.

    Examples:
        >>> latent = LatentSpace([[0.0], [0.2], [0.4], [0.6], [5.0], [5.2]], ["cat", "cat", "dog", "dog", "van", "van"])
        >>> bool(latent.space.similarity[0, 1] > latent.space.similarity[0, 2])
        True

    References:
        Sheehan, Day and Liò, *Introducing Curvature to the Label Space*, its further work.
    """

    def __init__(self, vectors: Any, labels: Any, classes: Iterable[Hashable] | None = None) -> None:
        from raoloss.labels.codes import is_missing, to_array  # they load pandas, which a loss does without

        points, labels = as_matrix(vectors, "vectors"), as_list(labels)
        if len(labels) != len(points):
            raise InputError(f"labels must have one entry for each of the {len(points)} vectors, got {len(labels)}")
        if is_missing(to_array(labels)).any():
            raise InputError("some examples have no label: leave them out")
        classes = in_default_order(labels) if classes is None else as_classes(classes)
        index = torch.tensor(positions(labels, classes, "classes"), dtype=torch.int64)
        counts = index.bincount(minlength=len(classes))
        if empty := [name for name, count in zip(classes, counts, strict=True) if not count]:
            raise InputError(f"every class needs an example to be placed, got none of {some(empty)}")
        points -= points.mean(0)
        centres = points.new_zeros(len(classes), points.shape[1]).index_add_(0, index, points) / counts[:, None]
        self.space = LabelSpace.from_embeddings(centres, classes)

        unit = centres.square().sum(1).mean().sqrt().item() or 1.0
        self._points, self._centres = (points / unit).float(), (centres / unit).float()
        sample = torch.randperm(len(points), generator=torch.Generator().manual_seed(0))[:_ROWS_A_CHUNK]
        closeness = self._closeness(sample)
        self._inverse_temperature = min(
            torch.logspace(-2, 3, 26).tolist(),
            key=lambda factor: F.cross_entropy(factor * closeness, index[sample]).item(),
        )

    def _closeness(self, examples: Tensor) -> Tensor:
        return -torch.cdist(self._points[examples], self._centres).square()

    def similarity(self, examples: Any) -> Tensor:
        """How much the examples at the positions `examples`, `(n,)`, look like each class, `(n, K)`. Rows sum to 1.

        It is a softmax of the squared distances to the centres, at the temperature that best fits the labels.
        """
        return (self._inverse_temperature * self._closeness(torch.as_tensor(examples).cpu())).softmax(-1)

    def confusability(self) -> Tensor:
        """For each example, `(N,)`, the share of its similarity that its nearest class does not get.

        The example's own label plays no part, so that a wrong label does not make it look hard.
        """
        return torch.cat([1 - self.similarity(rows).amax(1) for rows in torch.arange(len(self)).split(_ROWS_A_CHUNK)])

    def __len__(self) -> int:
        return len(self._points)
