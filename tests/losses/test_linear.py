import pytest
import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close

import raoloss
from raoloss.functional import linear_loss

C = 7


def layer(dtype=torch.float64, rows=(3, 5)):
    generator = torch.Generator().manual_seed(0)
    parts = [torch.randn(shape, generator=generator).to(dtype).requires_grad_() for shape in [(*rows, 4), (C, 4), (C,)]]
    target = torch.randint(C, rows, generator=generator)
    target[0, :2] = -100
    return parts, target


def with_gradients(value, parts):
    factors = torch.linspace(2, 3, value.numel()).reshape(value.shape).to(value.dtype)
    return value, *torch.autograd.grad(value, [part for part in parts if part.requires_grad], factors)


def plain(parts, target, name="fisher-rao", **options):
    return raoloss.get_loss(name, **options)(F.linear(*parts).movedim(-1, 1), target)


def chunked(parts, target, **options):
    return linear_loss(parts[0], parts[1], target, linear_bias=parts[2], **{"chunk_size": 4} | options)


@pytest.mark.parametrize("name", ["cross-entropy", "fisher-rao", "hellinger", "mae", "mse", "sce", "js", "nce+agce"])
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("options", [{}, {"weight": torch.arange(1.0, C + 1), "label_smoothing": 0.1}])
def test_equals_the_plain_path(name, reduction, options):
    parts, target = layer()
    assert_close(
        with_gradients(chunked(parts, target, loss=name, reduction=reduction, **options), parts),
        with_gradients(plain(parts, target, name, reduction=reduction, **options), parts),
    )


@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("frozen", [0, 1, 2])
def test_a_frozen_part(reduction, frozen):
    parts, target = layer()
    parts[frozen].requires_grad_(False)
    assert_close(
        with_gradients(chunked(parts, target, reduction=reduction), parts),
        with_gradients(plain(parts, target, reduction=reduction), parts),
    )


def test_evaluation_and_a_second_backward_pass():
    parts, target = layer()
    value = chunked(parts, target)
    assert_close(torch.autograd.grad(value, parts, retain_graph=True), torch.autograd.grad(value, parts))
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert_close(chunked(parts, target), value)


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_holds_one_chunk_of_logits(reduction):
    class LogitRows(TorchFunctionMode):
        most = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if isinstance(result, torch.Tensor) and result.dim() > 1 and result.shape[-1] == C:
                self.most = max(self.most, result.numel() // C)
            return result

    parts, target = layer()
    with LogitRows() as seen:
        with_gradients(chunked(parts, target, reduction=reduction), parts)
    assert seen.most == 4


@pytest.mark.parametrize("chunk_size", [2, 50])
@pytest.mark.parametrize("autocast", [True, False])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_keeps_its_digits_over_many_chunks(autocast, dtype, chunk_size):
    parts, target = layer(dtype, rows=(4, 100))
    wide = [part.detach().float().requires_grad_() for part in parts]
    parts = wide if autocast else parts
    with torch.autocast("cpu", dtype=dtype, enabled=autocast):
        value = chunked(parts, target, chunk_size=chunk_size)
    for ours, exact in zip(with_gradients(value, parts), with_gradients(plain(wide, target), wide), strict=True):
        assert ours.dtype == parts[0].dtype
        assert (ours - exact).norm() < 2 * torch.finfo(dtype).eps * exact.norm()


@pytest.mark.parametrize("rows", [0, 3])
def test_nothing_to_count_is_zero(rows):
    parts = [torch.ones(rows, 4, requires_grad=True), torch.ones(C, 4, requires_grad=True)]
    assert not any(result.any() for result in with_gradients(linear_loss(*parts, torch.full((rows,), -100)), parts))


def test_runs_inside_a_compiled_step():
    torch.compiler.reset()
    parts, target = layer()
    value = torch.compile(chunked, backend="aot_eager")(parts, target)
    assert_close(with_gradients(value, parts), with_gradients(plain(parts, target), parts))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"linear_weight": torch.zeros(4, C)}, r"linear_weight \(C, D\)"),
        ({"linear_bias": torch.zeros(1)}, "linear_bias must have shape"),
        ({"target": torch.zeros(2)}, "target must be class indices"),
        ({"target": torch.tensor([0, C])}, f"between 0 and {C - 1}"),
        ({"chunk_size": 0}, "chunk_size"),
    ],
)
def test_bad_arguments_are_named(change, message):
    arguments = {"input": torch.zeros(2, 4), "linear_weight": torch.zeros(C, 4), "target": torch.tensor([0, 1])}
    with pytest.raises(raoloss.InputError, match=message):
        linear_loss(**arguments | change)


def test_half_precision_class_weights_are_summed_without_overflow():
    hidden, head, target = torch.zeros(100, 2), torch.zeros(2, 2), torch.zeros(100, dtype=torch.long)
    value = linear_loss(hidden, head, target, weight=torch.full((2,), 1000.0, dtype=torch.float16))
    assert value.item() == pytest.approx((torch.pi / 4) ** 2)
