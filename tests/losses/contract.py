"""What every loss promises. Subclass `LossContract` as `Test...` and give it a `build` fixture.

`build(n_classes, **options)` returns the loss module.
"""

import copy
import pickle
from functools import partial

import pytest
import torch
from torch.testing import assert_close
from torch.utils.checkpoint import CheckpointPolicy, checkpoint, create_selective_checkpoint_contexts

K = 4
DTYPES = [torch.float64, torch.float32, torch.bfloat16, torch.float16]


def sample(*shape, dtype=torch.float64, seed=0):
    """Logits of this shape, index targets and probability targets."""
    generator = torch.Generator().manual_seed(seed)
    axis = min(1, len(shape) - 1)
    logits = (2 * torch.randn(shape, generator=generator, dtype=torch.float64)).to(dtype)
    index = torch.randint(shape[axis], shape[:axis] + shape[axis + 1 :], generator=generator)
    return logits, index, torch.randn(shape, generator=generator, dtype=torch.float64).softmax(axis).to(dtype)


def value_and_gradient(loss, logits, target):
    logits = logits.detach().requires_grad_()
    value = loss(logits, target)
    return value.detach(), torch.autograd.grad(value.sum(), logits)[0]


def selectively_checkpointed(loss, policy=lambda *_, **__: CheckpointPolicy.MUST_SAVE):
    contexts = partial(create_selective_checkpoint_contexts, policy)
    return partial(checkpoint, loss, use_reentrant=False, context_fn=contexts)


class LossContract:
    @pytest.fixture(params=[1, 2], ids=["index", "probabilities"])
    def draw(self, request):
        def draw(*shape, **options):
            drawn = sample(*shape, **options)
            return drawn[0], drawn[request.param]

        return draw

    def test_every_shape_agrees_with_one_row_at_a_time(self, build, draw):
        loss = build(K, reduction="none")
        logits, target = draw(2, K, 3, 2)
        whole = loss(logits, target)
        assert whole.shape == (2, 3, 2)
        assert_close(loss(logits[..., 1, 0], target[..., 1, 0]), whole[:, 1, 0])
        assert_close(loss(logits[1, :, 2, 1], target[1][..., 2, 1]), whole[1, 2, 1])

    def test_weights_and_denominators_are_torchs(self, build):
        weight = torch.tensor([0.5, 2.0, 1.0, 3.0], dtype=torch.float64)
        logits, _, probabilities = sample(3, K)
        target = torch.tensor([-100, 1, 3])
        rows = build(K, reduction="none")(logits, target)
        assert rows[0] == 0
        assert_close(build(K)(logits, target), rows.sum() / 2)
        assert_close(build(K, weight=weight)(logits, target), (2 * rows[1] + 3 * rows[2]) / 5)
        for labels, denominator in [(target, 5), (probabilities, 3)]:
            total = build(K, weight=weight, label_smoothing=0.1, reduction="sum")(logits, labels)
            assert_close(build(K, weight=weight, label_smoothing=0.1)(logits, labels), total / denominator)

    def test_one_hot_probabilities_equal_indices(self, build):
        logits, index, _ = sample(6, K)
        loss = build(K, weight=torch.arange(1.0, K + 1), reduction="none")
        one_hot = torch.eye(K, dtype=torch.float64)[index]
        assert_close(value_and_gradient(loss, logits, one_hot), value_and_gradient(loss, logits, index))

    def test_smoothing_is_a_probability_target(self, build):
        logits, index, _ = sample(6, K)
        smooth = 0.8 * torch.eye(K, dtype=torch.float64)[index] + 0.2 / K
        assert_close(build(K, label_smoothing=0.2)(logits, index), build(K)(logits, smooth))

    @pytest.mark.parametrize("smoothing", [0.0, 0.1])
    @pytest.mark.parametrize("padding", [0.0, -torch.inf, torch.nan])
    def test_ignored_rows_are_skipped_whatever_they_hold(self, build, padding, smoothing):
        logits, index, _ = sample(1, K, 2, 2)
        mask = index.to(torch.uint8)
        mask[0, 0, 0], logits[0, :, 0, 0] = 255, padding
        loss = build(K, ignore_index=255, label_smoothing=smoothing)
        value, gradient = value_and_gradient(loss, logits, mask)
        expected, rest = value_and_gradient(loss, logits.flatten(2)[..., 1:], index.flatten(1)[..., 1:])
        assert_close(value, expected)
        assert_close(gradient.flatten(2), torch.cat([torch.zeros(1, K, 1), rest], dim=2))

    @pytest.mark.parametrize("rows", [0, 3])
    def test_nothing_to_count_is_zero(self, build, rows):
        value, gradient = value_and_gradient(build(K), sample(rows, K)[0], torch.full((rows,), -100))
        assert value == 0
        assert not gradient.any()

    @pytest.mark.parametrize("dtype", DTYPES)
    def test_extreme_logits_stay_finite(self, build, dtype):
        leads = torch.tensor([0, 6.25, 8.5, 17, 20, 40, 90, 110, 800, 1e4])
        logits = torch.zeros(2 * len(leads), K)
        logits[:, 0] = torch.cat([leads, -leads])
        index = torch.zeros(len(logits), dtype=torch.long)
        loss = build(K, reduction="none")
        for target in (index, torch.eye(K, dtype=dtype)[index], torch.full(logits.shape, 1 / K, dtype=dtype)):
            value, gradient = value_and_gradient(loss, logits.to(dtype), target)
            assert value.dtype == gradient.dtype == dtype
            assert value.isfinite().all()
            assert gradient.isfinite().all()

    @pytest.mark.parametrize("smoothing", [0.0, 0.1])
    def test_masked_class_is_finite_and_gets_no_gradient(self, build, smoothing):
        logits = sample(2, K)[0]
        logits[:, -1] = -torch.inf
        for target in (torch.tensor([0, 2]), torch.tensor([[0.5, 0.5, 0, 0], [0.1, 0.2, 0.7, 0]])):
            value, gradient = value_and_gradient(build(K, label_smoothing=smoothing), logits, target)
            assert value.isfinite()
            assert gradient.isfinite().all()
            assert not gradient[:, -1].any()

    def test_nan_in_a_counted_row_reaches_loss_and_gradient(self, build, draw):
        logits, target = draw(3, K)
        logits[1, 2] = torch.nan
        value, gradient = value_and_gradient(build(K), logits, target)
        assert value.isnan()
        assert gradient[1].isnan().any()

    @pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
    def test_half_precision_is_computed_in_float32(self, build, dtype):
        logits, index, _ = sample(8, K, dtype=dtype)
        expected = build(K)(logits.float(), index)
        assert_close(build(K)(logits, index), expected.to(dtype))
        with torch.autocast("cpu", dtype=dtype):
            assert_close(build(K)(logits, index), expected)

    def test_first_and_second_derivatives_match_finite_differences(self, build, draw):
        logits, target = draw(2, K)
        loss = build(K, reduction="none")
        assert torch.autograd.gradcheck(lambda z: loss(z, target), logits.requires_grad_())
        assert torch.autograd.gradgradcheck(lambda z: loss(z, target), logits)

    def test_a_hook_on_the_logits_runs_once_under_create_graph(self, build):
        leaf, index, _ = sample(3, K)
        expected = value_and_gradient(build(K), leaf, index)[1]
        logits = leaf.requires_grad_().clone()
        logits.register_hook(torch.neg)
        assert_close(torch.autograd.grad(build(K)(logits, index), leaf, create_graph=True)[0], -expected)

    @pytest.mark.parametrize("smoothing", [0.0, 0.1])
    def test_counts_rounding_errors_and_padding_in_probability_targets(self, build, smoothing):
        logits = sample(4, K)[0]
        logits[3] = torch.nan
        target = torch.tensor([[1, -1e-8, 0, 0], [7, 3, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]], dtype=torch.float64)
        shares = torch.tensor([[1, 0, 0, 0], [0.7, 0.3, 0, 0]], dtype=torch.float64)
        loss = build(K, reduction="none", label_smoothing=smoothing)
        values, gradient = value_and_gradient(loss, logits, target)
        assert_close((values[:2], gradient[:2]), value_and_gradient(loss, logits[:2], shares))
        assert not values[2:].any()
        assert not gradient[2:].any()
        with pytest.raises(ValueError, match="not negative, got -2"):
            loss(logits[0], torch.tensor([3.0, -2, 0, 0]))

    def test_selective_checkpointing(self, build, draw):
        logits, target = draw(3, K)
        checkpointed = value_and_gradient(selectively_checkpointed(build(K)), logits, target)
        assert_close(checkpointed, value_and_gradient(build(K), logits, target))

    def test_a_first_call_under_a_transform_leaves_nothing_behind(self, build):
        logits, index, _ = sample(3, K)
        loss = build(K)
        torch.func.grad(loss)(logits, index)
        assert_close(copy.deepcopy(loss)(logits, index), build(K)(logits, index))

    def test_exports_with_a_dynamic_batch_and_leaves_nothing_behind(self, build):
        loss, batch = build(K), {0: torch.export.Dim("batch")}
        program = torch.export.export(loss, sample(3, K)[:2], dynamic_shapes=(batch, batch)).module()
        logits, index, _ = sample(3000, K)
        for exported_or_used in (program, loss, copy.deepcopy(loss)):
            assert_close(exported_or_used(logits, index), build(K)(logits, index))

    def test_function_transforms(self, build, draw):
        logits, target = draw(5, K)
        loss = build(K, reduction="sum")
        expected = value_and_gradient(loss, logits, target)[1]
        assert_close(torch.func.grad(loss)(logits, target), expected)
        assert_close(torch.func.vmap(torch.func.grad(loss))(logits, target), expected)
        hessian = torch.autograd.functional.hessian(lambda z: loss(z, target[0]), logits[0])
        assert_close(torch.func.hessian(loss)(logits[0], target[0]), hessian)

    def test_compiles_as_one_graph(self, build, backend="eager"):
        torch.compiler.reset()
        logits, index, probabilities = sample(5, K, dtype=torch.float32)
        index[0], loss = -100, build(K)

        def both(logits, target):
            return loss(logits, target) + loss(logits, probabilities)

        compiled = torch.compile(both, fullgraph=True, backend=backend)
        assert_close(value_and_gradient(compiled, logits, index), value_and_gradient(both, logits, index))

    def test_never_reads_a_tensor_on_the_host(self, build, draw):
        # Meta tensors hold no data, so anything that would wait for a device fails on them.
        logits, target = draw(5, K)
        loss = build(K, weight=torch.ones(K)).to("meta")
        assert value_and_gradient(loss, logits.to("meta"), target.to("meta"))[1].shape == logits.shape

    def test_the_rows_losses_can_be_masked_in_place(self, build, draw):
        loss, mask = build(K, reduction="none"), torch.tensor([1.0, 0, 2])
        found = value_and_gradient(lambda *batch: loss(*batch).mul_(mask), *draw(3, K))
        assert_close(found, value_and_gradient(lambda *batch: loss(*batch) * mask, *draw(3, K)))

    def test_pickles(self, build):
        logits, index, _ = sample(5, K)
        loss = build(K, weight=torch.arange(1.0, K + 1), reduction="none")
        assert_close(pickle.loads(pickle.dumps(loss))(logits, index), loss(logits, index))

    def test_trainers_gradient_is_autograds(self, build):
        logits, index, _ = sample(3, K, 5)
        loss = build(K, reduction="none")
        assert_close(loss.kernel.gradient(logits, index), value_and_gradient(loss, logits, index)[1])

    @pytest.mark.parametrize("smoothing", [0.0, 0.1])
    @pytest.mark.parametrize("label", [K, -1])
    def test_target_out_of_range_is_named(self, build, label, smoothing):
        with pytest.raises(ValueError, match=f"target must be between 0 and {K - 1}.*got {label}"):
            build(K, label_smoothing=smoothing)(torch.zeros(2, K), torch.tensor([0, label]))
