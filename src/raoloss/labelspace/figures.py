"""Pictures of a label space: the paper's Figure 1."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.manifold import smacof

if TYPE_CHECKING:
    from raoloss.labelspace.space import LabelSpace

_MOST_NAMES = 40
_LONGEST_NAME = 24
_MOST_CLASSES_REFINED = 500


def draw_both(space: "LabelSpace") -> Figure:
    figure = Figure(figsize=(12, 5.6), dpi=120, layout="constrained")
    left, right = figure.subplots(1, 2)
    draw_heat_map(space, left)
    draw_class_map(space, right)
    left.set_title("Similarity")
    right.set_title("Map of the classes")
    return figure


def draw_heat_map(space: "LabelSpace", axes: Axes) -> None:
    """The similarity of each two classes, ordered so that alike classes are neighbours."""
    order = hierarchy.leaves_list(_clustering(_separation(space)))
    between = np.ma.masked_array(space.similarity.numpy()[np.ix_(order, order)], np.eye(len(space), dtype=bool))
    colours = colormaps["Blues"].with_extremes(bad="#999999")
    image = axes.imshow(between, cmap=colours, norm=PowerNorm(0.5, 0, between.max() or 1), interpolation="nearest")
    axes.figure.colorbar(image, ax=axes, shrink=0.7)
    shown = np.arange(0, len(space), -(-len(space) // _MOST_NAMES))
    names = [_name(space, index) for index in order[shown]]
    size = 9 if len(names) <= 20 else 7
    axes.set_xticks(shown, names, rotation=90, fontsize=size, parse_math=False)
    axes.set_yticks(shown, names, fontsize=size, parse_math=False)
    axes.grid(False)


def draw_class_map(space: "LabelSpace", axes: Axes) -> None:
    """The classes as points, alike ones close together and joined to their most similar class."""
    points, similarity = class_positions(space), space.similarity.fill_diagonal_(0).numpy()
    links = [points[[index, row.argmax()]] for index, row in enumerate(similarity) if row.any()]
    axes.add_collection(LineCollection(links, colors="#BBBBBB", linewidths=0.8, zorder=1))
    axes.scatter(points[:, 0], points[:, 1], s=40 if len(space) <= _MOST_NAMES else 12, color="#0072B2", zorder=2)
    for index in _uncrowded(points):
        axes.annotate(
            _name(space, index), points[index], (0, 5), textcoords="offset points", ha="center", parse_math=False
        ).set_fontsize(9 if len(space) <= _MOST_NAMES else 7)
    axes.margins(0.12)
    axes.set(xticks=[], yticks=[])
    axes.set_aspect("equal", adjustable="datalim")
    axes.spines[:].set_visible(False)


def class_positions(space: "LabelSpace") -> np.ndarray:
    """A point in the plane for each class, `(K, 2)`, by multidimensional scaling."""
    separation = _separation(space)
    squared = separation**2
    values, vectors = np.linalg.eigh((squared.mean(0) + squared.mean(1)[:, None] - squared - squared.mean()) / 2)
    points = vectors[:, -2:] * np.sqrt(values[-2:].clip(0))
    # Classes that are alike in every way start on one spot, from which nothing would part them.
    points += np.random.default_rng(0).normal(0, 0.01, points.shape)
    if len(space) > _MOST_CLASSES_REFINED:
        return points
    return smacof(separation, init=points, n_init=1, eps=1e-6, normalized_stress=False)[0]


def _separation(space: "LabelSpace") -> np.ndarray:
    """From 0.1 for the most alike classes to 1. The root lets weak similarities show beside strong ones."""
    between = space.similarity.fill_diagonal_(0).numpy()
    separation = 1 - 0.9 * np.sqrt(between / (between.max() or 1))
    np.fill_diagonal(separation, 0)
    return separation


def _clustering(separation: np.ndarray) -> np.ndarray:
    ordered = len(separation) <= _MOST_CLASSES_REFINED
    return hierarchy.linkage(squareform(separation), "average", optimal_ordering=ordered)


def _uncrowded(points: np.ndarray) -> list[int]:
    """The classes whose names fit without covering one another."""
    if len(points) <= _MOST_NAMES // 2:
        return list(range(len(points)))
    room = np.ptp(points, axis=0).max() * np.array([0.17, 0.04])
    named: list[int] = []
    for index, point in enumerate(points):
        if (np.abs(points[named] - point) > room).any(axis=1).all():
            named.append(index)
    return named


def _name(space: "LabelSpace", index: int) -> str:
    name = str(space.classes[index])
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
