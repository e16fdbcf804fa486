import itertools

import mpmath
import pytest
import torch

from raoloss import InputError
from raoloss.losses.gaussian import GaussianFisherRaoLoss, gaussian_fisher_rao_loss


def half_plane_distance(mean, std, target_std):
    """Normals form the hyperbolic half-plane in (μ/√2, σ), with distances √2 times its own."""
    mean, std, target_std = map(mpmath.mpf, (mean, std, target_std))
    return mpmath.sqrt(2) * mpmath.acosh(1 + (mean**2 / 2 + (std - target_std) ** 2) / (2 * std * target_std))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-13)])
def test_values_and_gradients_match_mpmath(dtype, tolerance):
    cases = torch.tensor(list(itertools.product([1e-9, -0.3, 40, 1e12], [1e-9, 0.5, 0.7, 1e9])), dtype=dtype)
    mean, std = cases.requires_grad_().unbind(1)
    values = GaussianFisherRaoLoss(target_std=0.5, reduction="none")(mean, std, torch.zeros_like(mean))
    values.sum().backward()
    with mpmath.workdps(80):
        for case, value, gradient in zip(cases.tolist(), values.tolist(), cases.grad.tolist(), strict=True):
            assert value == pytest.approx(float(half_plane_distance(*case, 0.5) ** 2), rel=tolerance, abs=0)
            exact = [mpmath.diff(lambda *x: half_plane_distance(*x, 0.5) ** 2, case, n) for n in [(1, 0), (0, 1)]]
            assert gradient == pytest.approx(list(map(float, exact)), rel=10 * tolerance, abs=tolerance)


def test_at_the_target_the_loss_is_zero_and_its_hessian_is_twice_the_fisher_information():
    def loss(point):
        return gaussian_fisher_rao_loss(*point, torch.tensor(3.0), target_std=0.5)

    point = torch.tensor([3, 0.5], dtype=torch.float64)
    assert loss(point) == 0
    assert not torch.autograd.functional.jacobian(loss, point).any()
    information = torch.tensor([1 / 0.5**2, 2 / 0.5**2], dtype=torch.float64).diag()
    torch.testing.assert_close(torch.autograd.functional.hessian(loss, point), 2 * information)


def test_a_fit_resists_outliers_that_drag_the_mean():
    target = torch.cat([torch.linspace(-1, 1, 90), torch.full([10], 100.0)])
    point = torch.tensor([10.0, 0.0], requires_grad=True)
    optimizer = torch.optim.Adam([point], lr=0.2)
    for _ in range(200):
        optimizer.zero_grad()
        gaussian_fisher_rao_loss(point[0].expand(100), point[1].exp(), target, target_std=0.1).backward()
        optimizer.step()
    assert abs(point[0]) < 0.1


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_computed_in_float32(dtype):
    arguments = torch.tensor([[300], [1e-3], [-300]], dtype=dtype)
    loss = GaussianFisherRaoLoss(0.01)
    assert loss(*arguments) == loss(*arguments.float())


def test_reductions_and_an_empty_batch():
    arguments = torch.arange(6.0).view(3, 2), torch.ones(2), torch.zeros(3, 2)
    rows, total, mean = (GaussianFisherRaoLoss(1, reduction=how)(*arguments) for how in ("none", "sum", "mean"))
    torch.testing.assert_close((rows.shape, total, mean), ((3, 2), rows.sum(), rows.mean()))
    assert GaussianFisherRaoLoss(1)(*torch.empty(3, 0)) == 0


@pytest.mark.parametrize(
    ("std", "target", "target_std", "message"),
    [
        (torch.ones(3), torch.ones(3, 1), 1, r"target must have the shape of mean, \(3,\), got \(3, 1\)"),
        (torch.ones(3, 1), torch.ones(3), 1, "std must broadcast"),
        (torch.zeros(3), torch.ones(3), 1, "std must be positive"),
        (torch.ones(3), torch.ones(3), 0, "target_std must be a positive number"),
    ],
)
def test_bad_input_is_explained(std, target, target_std, message):
    with pytest.raises(InputError, match=message):
        gaussian_fisher_rao_loss(torch.ones(3), std, target, target_std=target_std)


def test_never_reads_a_tensor_on_the_host():
    values = torch.ones(3, device="meta")
    assert gaussian_fisher_rao_loss(values, values, values, target_std=1.0).is_meta
