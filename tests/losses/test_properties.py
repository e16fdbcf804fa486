"""The contract, over every registered loss."""

import pytest
import torch
from torch.testing import assert_close

import raoloss
from tests.losses.contract import K, LossContract, sample, value_and_gradient


def required_options(name, n_classes):
    # Classes past the first K are never confused, so that masking them leaves the same loss.
    transition = torch.block_diag(0.75 * torch.eye(K) + 0.25 * torch.eye(K).roll(1, 1), torch.eye(n_classes - K))
    forward = {"transition": transition, "loss": "fisher-rao"}
    return {"q-cross-entropy": {"q": 0.3}, "forward-corrected": forward}.get(name, {})


def test_the_backward_pass_compiles_too():
    LossContract().test_compiles_as_one_graph(lambda _: raoloss.FisherRaoLoss(), backend="aot_eager")


class TestRegisteredLosses(LossContract):
    @pytest.fixture(params=raoloss.loss_names())
    def build(self, request):
        name = request.param
        return lambda n_classes, **options: raoloss.get_loss(name, **required_options(name, n_classes), **options)

    @pytest.mark.parametrize("smoothing", [0.0, 0.1])
    def test_masked_class_is_as_if_absent(self, build, draw, smoothing):
        logits, target = draw(5, K)
        masked = torch.nn.functional.pad(logits, (0, 1), value=-torch.inf)
        padded = torch.nn.functional.pad(target, (0, 1)) if target.is_floating_point() else target
        value, gradient = value_and_gradient(build(K + 1, label_smoothing=smoothing), masked, padded)
        assert_close((value, gradient[:, :K]), value_and_gradient(build(K, label_smoothing=smoothing), logits, target))

    def test_second_derivatives_with_zeros_in_the_target_and_a_masked_class(self, build):
        logits = torch.tensor([[0.5, -1, 2, -torch.inf]], dtype=torch.float64, requires_grad=True)
        target = torch.tensor([[0.3, 0.7, 0, 0]], dtype=torch.float64)
        assert torch.autograd.gradgradcheck(lambda z: build(K)(z, target), logits)

    def test_raising_the_labels_logit_lowers_the_loss(self, build):
        logits, index, _ = sample(50, K)
        gradient = value_and_gradient(build(K), logits, index)[1]
        assert (gradient[torch.arange(50), index] < 0).all()
