import mpmath
import numpy as np
import pytest
import torch
from scipy import optimize

from raoloss import InputError, geometry

DISTANCES = [geometry.fisher_rao_distance, geometry.hellinger_distance]


def random_points(*shape, concentration=1.0, seed=0):
    return np.random.default_rng(seed).dirichlet(np.full(shape[-1], concentration), shape[:-1])


def exact_distance(p, q):
    with mpmath.workdps(60):
        p, q = ([mpmath.mpf(float(x)) for x in row] for row in (p, q))
        overlap = sum(mpmath.sqrt(a * b) for a, b in zip(p, q, strict=True)) / mpmath.sqrt(sum(p) * sum(q))
        return float(2 * mpmath.acos(overlap))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-13)])
@pytest.mark.parametrize("concentration", [0.02, 1, 1000])
def test_distance_matches_mpmath(dtype, tolerance, concentration):
    p, q = random_points(2, 20, 5, concentration=concentration).astype(dtype)
    distance = geometry.fisher_rao_distance(p, q)
    assert distance.dtype == dtype
    np.testing.assert_allclose(distance, list(map(exact_distance, p, q)), rtol=tolerance, atol=tolerance / 100)


def test_near_neighbours_keep_their_digits():
    p, q = np.float32([[0.25, 0.75], [0.25 + 2**-22, 0.75 - 2**-22]])
    assert geometry.fisher_rao_distance(p, q) == pytest.approx(exact_distance(p, q), rel=1e-6, abs=0)


def test_arc_and_chord_are_related_as_in_the_paper():
    p, q = random_points(2, 50, 4)
    chord = geometry.hellinger_distance(p, q)
    np.testing.assert_allclose(2 * chord, np.linalg.norm(geometry.to_sphere(p) - geometry.to_sphere(q), axis=-1))
    np.testing.assert_allclose(2 * np.arccos(np.sqrt(p * q).sum(-1)), 4 * np.arcsin(chord / 2))
    np.testing.assert_allclose(np.linalg.norm(geometry.to_sphere(p), axis=-1), 2)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_distance_to_itself_is_zero_with_a_zero_gradient(distance, dtype):
    p = torch.tensor(np.vstack([random_points(100, 7, concentration=0.1), np.eye(7)])).to(dtype).requires_grad_()
    result = distance(p, p.detach())
    result.sum().backward()
    assert result.dtype == dtype
    assert not result.any()
    assert not p.grad.any()


def test_the_edge_has_exact_distances_and_finite_gradients():
    p = torch.tensor([[1.0, 0, 0], [0.5, 0.5, 0], [1, 0, 0]], requires_grad=True)
    q = torch.tensor([[0, 1.0, 0], [0, 0, 1], [0.5, 0.5, 0]])
    distance = geometry.fisher_rao_distance(p, q)
    torch.testing.assert_close(distance, torch.tensor([1, 1, 0.5]) * torch.pi)
    others = geometry.geodesic(p, q, 0.3)[:, 0] + geometry.pairwise_distances(p)[0] + geometry.frechet_mean(p)
    (distance + others).sum().backward()
    assert p.grad.isfinite().all()


@pytest.mark.parametrize(
    "function",
    [
        *DISTANCES,
        geometry.pairwise_distances,
        lambda p, q: geometry.geodesic(p, q, q[:, 0]),
        lambda p, q: geometry.geodesic(p, p, 0.3),
        lambda p, q: geometry.frechet_mean(p, q[:, 0]),
        lambda p, q: geometry.frechet_mean(p[:1]),
        lambda p, q: geometry.fisher_information(p),
    ],
)
def test_gradients_match_finite_differences(function):
    logits = torch.tensor(np.log(random_points(2, 2, 3, concentration=3)), requires_grad=True)
    assert torch.autograd.gradcheck(lambda z: function(*z.softmax(-1)), logits)


def test_lists_arrays_and_tensors_mix_and_broadcast():
    p = random_points(3, 1, 2)[::-1]
    p.flags.writeable = False
    assert geometry.fisher_rao_distance(p, [[1, 0], [0, 1]]).shape == (3, 2)
    assert isinstance(geometry.fisher_rao_distance([1, 0], [0.5, 0.5]), np.float64)
    assert geometry.fisher_rao_distance(p, torch.tensor([1.0, 0])).dtype == torch.float32
    assert geometry.fisher_rao_distance(torch.tensor([1, 0]), torch.tensor([0, 1])) == pytest.approx(np.pi)
    assert geometry.pairwise_distances(np.empty((0, 2)), [[1, 0]]).shape == (0, 1)


@pytest.mark.parametrize(("metric", "distance"), list(zip(["fisher-rao", "hellinger"], DISTANCES, strict=True)))
def test_pairwise_distances_match_the_single_ones_across_blocks(metric, distance):
    p, q = random_points(2, 1500, 2), random_points(1500, 2, seed=1)
    table = geometry.pairwise_distances(p, q, metric)
    np.testing.assert_allclose(table[:, ::99], distance(p[:, ::99, None], q), atol=1e-12)
    assert not geometry.pairwise_distances(q[:99].astype(np.float32), metric=metric).diagonal().any()


def test_fisher_information_is_the_hessian_of_the_kl_divergence():
    p = torch.tensor(random_points(4))

    def divergence(free):
        return (p * (p / torch.cat([free, 1 - free.sum(0, keepdim=True)])).log()).sum()

    hessian = torch.autograd.functional.hessian(divergence, p[:-1])
    torch.testing.assert_close(geometry.fisher_information(p[None]), hessian[None])
    np.testing.assert_array_equal(geometry.fisher_information([0, 0.5, 0.5]), [[np.inf, 2], [2, 4]])


def test_a_geodesic_has_constant_speed_and_its_length_in_the_metric_is_the_distance():
    p, q = random_points(2, 4, concentration=2)
    t = np.linspace(0, 1, 1001)
    path, total = geometry.geodesic(p, q, t), geometry.fisher_rao_distance(p, q)
    np.testing.assert_allclose(path[[0, -1]], [p, q])
    np.testing.assert_allclose(geometry.fisher_rao_distance(p, path), t * total, atol=1e-12)
    steps, metric = np.diff(path, axis=0)[:, :-1], geometry.fisher_information((path[1:] + path[:-1]) / 2)
    assert np.sqrt(np.einsum("ni,nij,nj->n", steps, metric, steps)).sum() == pytest.approx(total, rel=1e-5)


@pytest.mark.parametrize("concentration", [0.05, 2])
def test_frechet_mean_agrees_with_a_general_optimiser(concentration):
    points, weights = random_points(6, 4, concentration=concentration), np.arange(1.0, 7)

    def spread(root):
        return weights @ np.arccos(np.sqrt(points) @ root / np.linalg.norm(root)) ** 2

    root = optimize.minimize(spread, np.ones(4), tol=1e-10).x
    np.testing.assert_allclose(geometry.frechet_mean(points, weights), root**2 / (root @ root), atol=1e-6)


def test_frechet_mean_of_two_points_lies_on_their_geodesic():
    pairs = np.concatenate([random_points(5, 2, 3), np.eye(3)[None, :2]])
    expected = geometry.geodesic(pairs[:, 0], pairs[:, 1], 0.75)
    np.testing.assert_allclose(geometry.frechet_mean(pairs, [1, 3]), expected, atol=1e-14)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (geometry.fisher_rao_distance, ([2, -1], [1, 0]), "p must hold probabilities, got -1.*softmax"),
        (geometry.fisher_rao_distance, ([1, 0], [np.nan, 1]), "q must hold probabilities, got nan"),
        (geometry.fisher_rao_distance, ([3, 4], [1, 0]), "p must sum to 1.*7"),
        (geometry.fisher_rao_distance, ([1], [0.5, 0.5]), "as many classes"),
        (geometry.hellinger_distance, (np.eye(3), np.eye(3)[:2]), "do not broadcast"),
        (geometry.to_sphere, (1.0,), "single number"),
        (geometry.to_sphere, (["a", "b"],), "array of numbers"),
        (geometry.geodesic, ([1, 0], [0, 1], 1.5), "t must be between 0 and 1"),
        (geometry.pairwise_distances, ([1, 0],), "a row a distribution"),
        (geometry.pairwise_distances, (np.eye(2), None, "cosine"), "metric must be"),
        (geometry.frechet_mean, (np.empty((0, 2)),), "at least one row"),
        (geometry.frechet_mean, (np.eye(2), [0, 0]), "not all zero"),
        (geometry.frechet_mean, (np.eye(2), [1, 2, 3]), "weights must have shape"),
    ],
)
def test_bad_input_is_explained(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)
