"""The Fisher–Rao geometry of discrete distributions.

Classes are on the last axis and the other axes broadcast. Tensors give differentiable tensors; NumPy arrays and lists
give NumPy arrays.
"""

from raoloss.geometry.simplex import (
    fisher_information,
    fisher_rao_distance,
    frechet_mean,
    geodesic,
    hellinger_distance,
    pairwise_distances,
    to_sphere,
)

__all__ = [
    "fisher_information",
    "fisher_rao_distance",
    "frechet_mean",
    "geodesic",
    "hellinger_distance",
    "pairwise_distances",
    "to_sphere",
]
