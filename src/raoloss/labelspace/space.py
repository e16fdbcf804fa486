"""Which classes are alike. Equation numbers are those of the curved label space paper."""

import math
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.geometry.arrays import as_tensor
from raoloss.labelspace.hierarchy import Hierarchy, Tree
from raoloss.labelspace.names import Classes, as_classes, as_list, check_class_count, positions, some
from raoloss.losses.checks import check_constants
from raoloss.losses.targets import one_if_zero

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_STRENGTH = 0.45
# For the losses that do not model wrong labels. More slows a network's learning of alike classes.
GENTLE_STRENGTH = 0.15
# Much more, and a loss can hardly tell two classes with near-identical names apart.
_MOST_FROM_EMBEDDINGS = 0.2
_OF_NEIGHBOURS = 0.25


class LabelSpace:
    """Which classes are alike. A space has 2 to 25,000 classes, and never changes.

    Class k belongs to the logits' column k. The matrices that it gives are `(K, K)` float64 tensors on the CPU.

    Args:
        similarity: C, `(K, K)`: symmetric, 1 on the diagonal and between 0 and 1 off it. A DataFrame brings its names.
        classes: The classes' names, in the order of the logits. By default they are 0 to K − 1.

    Examples:
        >>> space = LabelSpace.from_hierarchy({"cat": "pet", "dog": "pet", "car": "vehicle"})
        >>> space.classes, space.similarity[1].tolist()
        (('car', 'cat', 'dog'), [0.0, 1.0, 0.5])

    References:
        Sheehan, Day and Liò, *Introducing Curvature to the Label Space*.
    """

    def __init__(self, similarity: Any, classes: Iterable[Hashable] | None = None) -> None:
        matrix, self._classes = _square(similarity, "similarity", classes)
        if not torch.allclose(matrix, matrix.T, atol=1e-6):
            raise InputError("similarity must be symmetric")
        if (matrix.diagonal() - 1).abs().max() > 1e-6 or matrix.min() < -1e-6 or matrix.max() > 1 + 1e-6:
            raise InputError("similarity must be 1 on the diagonal and between 0 and 1 off it")
        self._between = ((matrix + matrix.T) / 2).clamp(0, 1).fill_diagonal_(0)

    @classmethod
    def flat(cls, n_classes: int) -> "LabelSpace":
        """The space of `n_classes` classes in which no class is like another."""
        check_class_count(n_classes)
        return cls(torch.eye(n_classes))

    @classmethod
    def from_confusion(cls, counts: Any, classes: Iterable[Hashable] | None = None) -> "LabelSpace":
        """The space whose similarity is ½(P + Pᵀ), where P is the counts over their columns' sums (eqs. 9 and 10).

        Args:
            counts: A confusion matrix [true, predicted], `(K, K)`. A class that was never predicted has no confusion.
            classes: The names of its rows.
        """
        matrix, classes = _square(counts, "counts", classes)
        if matrix.min() < 0:
            raise InputError(f"counts must not be negative, got {matrix.min().item():g}")
        return confusion_space(precision_matrix(matrix), classes)

    @classmethod
    def from_hierarchy(cls, tree: Tree, classes: Iterable[Hashable] | None = None) -> "LabelSpace":
        """The space of `Hierarchy(tree, classes).similarity()`."""
        hierarchy = Hierarchy(tree, classes)
        return cls(hierarchy.similarity(), hierarchy.classes)

    @classmethod
    def from_order(cls, classes: Iterable[Hashable]) -> "LabelSpace":
        """The space of ordered classes, such as ratings. Neighbours have a similarity of ¼, and each step quarters it.

        Args:
            classes: Their names, from the lowest to the highest.

        Examples:
            >>> LabelSpace.from_order(["low", "medium", "high"]).similarity[0].tolist()
            [1.0, 0.25, 0.0625]
        """
        classes = as_classes(classes)
        check_class_count(len(classes))
        ranks = torch.arange(len(classes), dtype=torch.float64)
        return cls(_OF_NEIGHBOURS ** (ranks[:, None] - ranks).abs(), classes)

    @classmethod
    def from_embeddings(cls, vectors: Any, classes: Iterable[Hashable] | None = None) -> "LabelSpace":
        """The space of one vector for each class. `LatentSpace` takes one vector for each example.

        Similarity falls with Euclidean distance along a logistic curve: 0.1 at the usual distance to the nearest class
        and 0.2/(1 + K) at the mean distance, so that the many far classes do not drown the few near ones.

        Args:
            vectors: `(K, D)`, such as encodings of the classes' names.
            classes: The names of its rows.
        """
        points = as_matrix(vectors, "vectors")
        size = len(points)
        check_class_count(size)
        points = points - points.mean(0)
        distances = torch.cdist(points, points).fill_diagonal_(0)
        mean = distances.sum() / (size * (size - 1))
        nearest = distances.fill_diagonal_(torch.inf).amin(1).mean()
        if mean - nearest <= 1e-6 * mean:  # all equally far apart
            return cls(torch.eye(size), classes)
        slope = math.log(size) / (mean - nearest)
        return cls((_MOST_FROM_EMBEDDINGS * torch.sigmoid(slope * (nearest - distances))).fill_diagonal_(1), classes)

    @property
    def classes(self) -> Classes:
        """The names, in the order of the logits."""
        return self._classes

    @property
    def similarity(self) -> Tensor:
        """A copy of C."""
        return self._between.clone().fill_diagonal_(1)

    def metric(self, scale: float | None = None) -> Tensor:
        """The paper's g (eqs. 8 and 11): 1 on the diagonal and scale·(1 − C) off it.

        With no scale, g runs from 0 for the most alike classes to 1 for the least, and is flat if none stand out.
        """
        if scale is None:
            most, least = self._between.max(), self.similarity.min()
            return ((most - self._between) / torch.where(most > least, most - least, torch.inf)).fill_diagonal_(1)
        check_constants(scale=scale)
        if not 0 <= scale < math.inf:
            raise InputError(f"scale must be a finite number of at least 0, got {scale}")
        return (scale * (1 - self._between)).fill_diagonal_(1)

    def distance(self, p: Any, q: Any, scale: float | None = None) -> Tensor:
        """√(Σ g_jk |p_j − q_j| |p_k − q_k|), the paper's eq. 4. Above a scale of 1 the triangle inequality can fail.

        Args:
            p: Probabilities, `(..., K)`.
            q: Probabilities that broadcast against them.
            scale: As for `metric`.

        Returns:
            The distances, `(...)`.
        """
        p, q = (one if one.is_floating_point() else one.double() for one in (as_tensor("p", p), as_tensor("q", q)))
        gap = p - q
        if gap.shape[-1:] != (len(self),):
            raise InputError(f"p and q must have {len(self)} classes on their last axis, got {tuple(gap.shape)}")
        squared = squared_distance(gap, self.metric(scale).to(gap))
        return torch.where(squared == 0, 0.0, one_if_zero(squared).sqrt())  # the root's slope at 0 is infinite

    def mixing(self, strength: float = DEFAULT_STRENGTH) -> Tensor:
        """C with rows that sum to 1, each shrunk if need be so that other classes hold at most `strength` of it.

        Below ½ the diagonal dominates, so the matrix is invertible and the right class always costs least.
        """
        check_share("strength", strength, 0.5)
        odds = self._between.sum(1, keepdim=True)
        allowed = strength / (1 - strength)
        rows = (self._between * torch.where(odds > allowed, allowed / odds, 1.0)).fill_diagonal_(1)
        return rows / rows.sum(1, keepdim=True)

    def grouping(self) -> Tensor:
        """G, whose rows sum to 1: each class spread over its group. In a tree of two levels, evenly over its siblings.

        A class gives each other class their similarity and keeps the rest, but never less than it gives to any one.
        """
        kept = torch.maximum(1 - self._between.sum(1), self._between.amax(1))
        rows = self._between + kept.diag()
        return rows / rows.sum(1, keepdim=True)

    def reordered(self, classes: Iterable[Hashable]) -> "LabelSpace":
        """The space of these classes, in this order."""
        classes = as_classes(classes)
        order = torch.tensor(positions(classes, self.classes, "the label space"))
        return LabelSpace(self.similarity[order[:, None], order], classes)

    def shuffled(self, seed: int = 0) -> "LabelSpace":
        """A control: the same similarities between the wrong classes, which `seed` draws."""
        order = torch.randperm(len(self), generator=torch.Generator().manual_seed(seed))
        return LabelSpace(self.similarity[order[:, None], order], self.classes)

    def constant(self) -> "LabelSpace":
        """A control: every pair of classes has the mean similarity."""
        mean = self._between.sum().item() / (len(self) * (len(self) - 1))
        return LabelSpace(torch.full_like(self._between, mean).fill_diagonal_(1), self.classes)

    def plot(self) -> "Figure":
        """A clustered heat map and a map of the classes, side by side: the paper's Figure 1."""
        from raoloss.labelspace.figures import draw_both

        return draw_both(self)

    def __len__(self) -> int:
        return len(self._classes)

    def __repr__(self) -> str:
        return f"LabelSpace({some(self._classes)})"


def squared_distance(gap: Tensor, metric: Tensor) -> Tensor:
    """Eq. 4, from the difference of two points with the classes last."""
    gap = gap.abs()
    return (gap @ metric * gap).sum(-1)


def precision_matrix(counts: Tensor) -> Tensor:
    """Eq. 9. A class that was never predicted has no confusion."""
    return counts / one_if_zero(counts.sum(0))


def confusion_space(precision: Tensor, classes: Classes) -> LabelSpace:
    """The space whose similarity is 1 minus eq. 10. It is valid as it stands: a compiled step could not check it."""
    space = object.__new__(LabelSpace)
    space._between, space._classes = ((precision + precision.T) / 2).clamp(0, 1).fill_diagonal_(0), classes
    return space


def check_share(name: str, value: float, limit: float) -> None:
    check_constants(**{name: value})
    if not 0 <= value < limit:
        raise InputError(
            f"{name} must be at least 0 and below {limit}, got {value}: "
            f"from {limit} on, a wrong class can cost no more than the right one"
        )


def as_matrix(values: Any, name: str) -> Tensor:
    """A finite float64 copy on the CPU."""
    matrix = as_tensor(name, values).detach().cpu().to(torch.float64, copy=True)
    if matrix.dim() != 2:
        raise InputError(f"{name} must be a matrix, got shape {tuple(matrix.shape)}")
    if not matrix.isfinite().all():
        raise InputError(f"{name} must be finite, got NaN or infinity")
    return matrix


def _square(values: Any, name: str, classes: Iterable[Hashable] | None) -> tuple[Tensor, Classes]:
    """A K × K matrix and its classes. A DataFrame brings its own names, and is put in the order of `classes`."""
    matrix = as_matrix(values, name)
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} must be square, with a row and a column for each class, got {tuple(matrix.shape)}")
    check_class_count(len(matrix))
    if hasattr(values, "iloc") and not as_list(values.index) == as_list(values.columns) == list(range(len(matrix))):
        classes = as_classes(values.columns if classes is None else classes)
        rows, columns = (positions(classes, as_list(axis), name) for axis in (values.index, values.columns))
        return matrix[rows][:, columns], classes
    classes = as_classes(range(len(matrix)) if classes is None else classes)
    if len(classes) != len(matrix):
        raise InputError(f"classes must name each of the {len(matrix)} rows, got {len(classes)} names")
    return matrix, classes
