"""A tree of classes, and how severe mistakes are in it."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.labels.spelling import spelling_key as spelling
from raoloss.labelspace.hierarchy_table import read_parents
from raoloss.labelspace.names import Classes, as_classes, as_list, check_class_count, in_default_order, positions

if TYPE_CHECKING:
    import pandas as pd

Tree: TypeAlias = "Hierarchy | Mapping[Any, Any] | pd.DataFrame | str | os.PathLike[str]"


class Hierarchy:
    """A tree of classes, of any depth.

    Where classes and groups are numbered apart, as in `{0: 0, 1: 0, 2: 1, 3: 1}`, group 0 is not class 0: it is named
    "group 0".

    Args:
        tree: A child → parent mapping, or a DataFrame or file with those two columns. An empty parent marks a root.
        classes: The classes in the order of the logits. By default they are the leaves, sorted.

    Attributes:
        parents: Each node's parent.
        classes: The classes, in order.
        distances: `(K, K)`, the number of edges between each two classes. Separate trees hang from one root.

    Examples:
        >>> tree = Hierarchy({"cat": "pet", "dog": "pet", "car": "vehicle"})
        >>> tree.classes, tree.distances[1].tolist()
        (('car', 'cat', 'dog'), [4, 0, 2])
    """

    parents: dict[Any, Any]
    classes: Classes

    def __init__(self, tree: Tree, classes: Iterable[Hashable] | None = None) -> None:
        if isinstance(tree, Hierarchy):
            classes = tree.classes if classes is None else classes
            tree = tree.parents
        classes = None if classes is None else as_classes(classes)
        self.parents = dict(tree) if isinstance(tree, Mapping) else read_parents(tree, classes or ())
        if any(isinstance(parent, list | set | dict) for parent in self.parents.values()):
            raise InputError("a hierarchy maps each child to its one parent, as in {'cat': 'pet', 'dog': 'pet'}")
        if _has_numbered_groups(self.parents, classes):
            self.parents = {child: f"group {spelling(group)}" for child, group in self.parents.items()}
        nodes = list(dict.fromkeys([*self.parents, *(one for one in self.parents.values() if one is not None)]))
        lineages = {node: self._lineage(node) for node in nodes}
        if classes is None:
            classes = in_default_order(lineages.keys() - {up for line in lineages.values() for up in line[1:]})
        self.classes = classes
        check_class_count(len(self.classes))
        lines = [lineages[nodes[index]] for index in positions(self.classes, nodes, "the hierarchy")]

        members = defaultdict(list)
        for index, line in enumerate(lines):
            for node in line:
                members[node].append(index)
        size = len(lines)
        shared_depth = torch.zeros(size, size, dtype=torch.int64)
        self._smallest_group = torch.full((size, size), size)
        for group in sorted(members.values(), key=len, reverse=True):
            rows = torch.tensor(group)
            shared_depth[rows[:, None], rows] += 1
            self._smallest_group[rows[:, None], rows] = len(group)
        depth = shared_depth.diagonal()
        self.distances = depth[:, None] + depth - 2 * shared_depth
        # A class with no parent is a group of its own.
        self._in_group = shared_depth >= (depth[:, None] - 1).clamp_min(1)

    def _lineage(self, node: Hashable) -> list[Hashable]:
        """The node, its parent, and so on up. A root has no parent, or is its own."""
        line = {node: None}
        while (parent := self.parents.get(node)) is not None and parent != node:
            if parent in line:
                raise InputError(f"the hierarchy has a cycle: {' → '.join(map(str, [*line, parent]))}")
            line[node := parent] = None
        return list(line)

    def similarity(self) -> Tensor:
        """`(K, K)`: 1/n for two classes whose smallest common group has n classes, and 0 if that group holds them all.

        Each level of the tree then weighs about as much as the class itself, however many classes it holds.
        """
        sizes = self._smallest_group.double()
        return torch.where(sizes < len(sizes), 1 / sizes, 0.0).fill_diagonal_(1)

    def mean_tree_distance(self, true: Any, predicted: Any) -> float:
        """The mean number of edges between the class indices `true` and `predicted`, both `(n,)`, over all rows."""
        return self.distances[_indices(true), _indices(predicted)].double().mean().item()

    def share_outside_group(self, true: Any, predicted: Any) -> float:
        """The share of rows whose `predicted` class is not under the parent of `true`. Both are indices, `(n,)`."""
        return (~self._in_group[_indices(true), _indices(predicted)]).double().mean().item()


def _has_numbered_groups(parents: dict[Any, Any], classes: Classes | None) -> bool:
    """Whether parents' numbers count groups, so that a parent is not the child of the same number."""
    if not all(spelling(node).isdecimal() for node in (*parents, *parents.values())):
        return False
    children, groups = ({int(spelling(node)) for node in nodes} for nodes in (parents, parents.values()))
    if children.isdisjoint(groups):
        return False
    # The inner nodes of a tree are numbered after its leaves, or among them. Groups have a count of their own.
    counted = min(groups) <= 1 and max(groups) - min(groups) + 1 == len(groups)
    if classes is None:
        return counted and groups <= children
    named, every, leaves = (set(map(spelling, nodes)) for nodes in (classes, children, children - groups))
    return named == every or (counted and named < every and named != leaves)


def _indices(values: Any) -> Tensor:
    return torch.tensor(as_list(values), dtype=torch.int64)


class Severity(NamedTuple):
    """Two means over all rows: the edges to the true class, and whether the prediction is under another parent."""

    mean_tree_distance: float
    share_outside_group: float


def mistake_severity(true: Any, predicted: Any, hierarchy: Tree) -> Severity:
    """How far predictions are from the truth in a tree of classes.

    Args:
        true: Class names, `(n,)`. If no class is named by a number, indices into `Hierarchy.classes` will do.
        predicted: The same for the predictions.
        hierarchy: A `Hierarchy`, or what one is made from.

    Returns:
        A named tuple of `mean_tree_distance` and `share_outside_group`, as `Hierarchy` defines them. They are means
        over all rows, not over the mistakes, so that making more mild mistakes cannot improve them.

    Examples:
        >>> mistake_severity(["cat", "cat"], ["dog", "car"], {"cat": "pet", "dog": "pet", "car": "vehicle"})
        Severity(mean_tree_distance=3.0, share_outside_group=0.5)
    """
    tree = hierarchy if isinstance(hierarchy, Hierarchy) else Hierarchy(hierarchy)
    true, predicted = as_list(true), as_list(predicted)
    if len(true) != len(predicted) or not true:
        raise InputError(f"true and predicted need one label each a row, got {len(true)} and {len(predicted)}")
    if isinstance(predicted[0], list):
        raise InputError("predicted must hold one label a row, got a table: take the argmax of logits first")
    numbered = any(spelling(name).isdecimal() for name in tree.classes)
    known = range(len(tree.classes)) if isinstance(true[0], int) and not numbered else tree.classes
    true, predicted = (positions(labels, known, "the hierarchy") for labels in (true, predicted))
    return Severity(tree.mean_tree_distance(true, predicted), tree.share_outside_group(true, predicted))
