"""The GPU's path without a GPU: its kernels interpreted and compiled, and what it launches and allocates on `meta`."""

import os
import subprocess
import sys
import weakref
from pathlib import Path
from unittest import mock

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import raoloss
from raoloss.functional import linear_loss
from raoloss.losses import gpu
from tests.losses import test_exactness, test_properties, test_rivals
from tests.losses.contract import K, sample, value_and_gradient

triton_kernels = pytest.importorskip("raoloss.losses.triton_kernels")
# NumPy, on which the interpreter runs, warns of the arithmetic on −inf that the kernels mean to do.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:triton")

NAMES = [name for name in raoloss.loss_names() if name != "forward-corrected"]
# One loss for each way through the kernels: no sum, and the sums of √p, p², another power, and log p.
PATHS = [("fisher-rao", 0.0), ("fisher-rao", 0.1), ("mse", 0.0), ("gce", 0.1), ("nce+rce", 0.1)]


def loss_named(name, **options):
    return raoloss.get_loss(name, **test_properties.required_options(name, K), **options)


@pytest.fixture
def interpreted(monkeypatch):
    """CPU tensors take the kernels. A kernel that failed would be replaced by plain torch, so that is checked."""
    monkeypatch.setattr(gpu, "DEVICES", {"cpu", "meta"})
    yield
    assert "cpu" in gpu.DEVICES


@pytest.mark.usefixtures("interpreted")
class TestThroughTheKernels(test_properties.TestRegisteredLosses):
    @pytest.fixture(params=["fisher-rao", "mse", "nce+rce"])
    def build(self, request):
        return lambda _, **options: loss_named(request.param, **options)

    @pytest.fixture
    def draw(self):
        return lambda *shape, **options: sample(*shape, **options)[:2]

    # These never reach the kernels.
    test_compiles_as_one_graph = test_exports_with_a_dynamic_batch_and_leaves_nothing_behind = None

    @pytest.mark.parametrize("label", [K, -1, 2**32])
    def test_target_out_of_range_is_named(self, build, label):
        # A GPU stops at the kernel's assertion, which the interpreter skips.
        value, gradient = value_and_gradient(build(K), torch.zeros(2, K), torch.tensor([0, label]))
        assert value.isnan()
        assert gradient[1].isnan().all()


@pytest.mark.usefixtures("interpreted")
class TestValues:
    @pytest.mark.parametrize("tolerances", [(torch.float64, 1e-9, 1e-13), (torch.float32, 1e-4, 1e-6)])
    @pytest.mark.parametrize("formula", test_exactness.FORMULAS)
    def test_the_papers_losses_match_mpmath(self, formula, tolerances):
        test_exactness.test_values_and_gradients_match_mpmath(*formula, 0, *tolerances)

    @pytest.mark.parametrize("rival", test_rivals.RIVALS)
    def test_the_rivals_match_mpmath(self, rival):
        test_rivals.test_value_and_gradient_are_the_published_formulas(*rival, [-40.0, 0.0, 1.0], 0)

    def test_a_retained_graph_and_batched_gradients(self):
        test_exactness.test_a_retained_graph_gives_the_same_gradient_again(raoloss.functional.brier_loss)

    @pytest.mark.parametrize("smoothing", [0.0, 0.1])
    @pytest.mark.parametrize("name", NAMES)
    def test_rows_longer_than_a_tile(self, name, smoothing):
        logits, index, _ = sample(4, 4500)
        logits[0, -1] += 30  # the running maximum rises in the last tile
        logits[1, :4200], index[1] = -torch.inf, 4300
        logits[2], index[2] = torch.nan, -100
        logits[3], logits[3, :2], index[3] = logits[3] + 1e4, torch.finfo(logits.dtype).min, 2
        assert_as_plain(loss_named(name, label_smoothing=smoothing), logits, index)

    @pytest.mark.parametrize(("name", "smoothing"), PATHS)
    @pytest.mark.parametrize(
        "layout",
        [
            lambda z: z,
            lambda z: z.contiguous(memory_format=torch.channels_last),
            lambda z: z[::2, 1::2, 1:, :-1],
            lambda z: z.transpose(2, 3),
            lambda z: z[:, :, 0, 0].T,
            lambda z: z[:1].expand(2, -1, -1, -1),
            lambda z: z[:, :1],
        ],
        ids=["dense", "channels last", "sliced", "transposed", "by column", "expanded", "one class"],
    )
    def test_any_strides(self, name, smoothing, layout):
        logits = layout(sample(3, 19, 4, 7)[0])
        index = torch.stack([sample(*logits.shape)[1]] * 2, -1)[..., 0]
        assert_as_plain(loss_named(name, label_smoothing=smoothing, reduction="none"), logits, index)

    def test_strided_weights_and_incoming_gradients(self):
        logits, index, _ = sample(3, K, 5)
        loss, factors = raoloss.FisherRaoLoss(torch.arange(8.0).double()[::2], reduction="none"), sample(5, 3)[0]
        for grad in (factors.T, factors[:, 0].expand(3, 5)):
            expected = torch.func.vjp(lambda z: loss(z, index), logits)[1](grad)
            leaf = logits.clone().requires_grad_()
            assert_close(torch.autograd.grad(loss(leaf, index), leaf, grad), expected)

    @pytest.mark.parametrize("shape", [(3, K), (2, 3)], ids=["rows", "classes"])
    def test_offsets_beyond_32_bits(self, shape):
        # Only the pages that are touched take memory.
        storage = torch.empty(2**31 + K, dtype=torch.float16)
        logits = storage.as_strided(shape, (2**30, 1) if shape[0] == 3 else (1, 2**30))
        values, index, _ = sample(*shape, dtype=torch.float16)
        found = value_and_gradient(raoloss.BrierLoss(), logits.copy_(values), index)
        assert_close(found, torch.func.grad_and_value(raoloss.BrierLoss())(values, index)[::-1])

    def test_a_gradient_scaler_saves_small_float16_gradients(self):
        logits = torch.tensor([[0.0, 0.0, -20.0]], dtype=torch.float16)
        gradient = value_and_gradient(
            lambda *both: 2.0**15 * raoloss.CrossEntropyLoss()(*both), logits, torch.tensor([0])
        )
        assert gradient[1][0, 2].item() == pytest.approx(2**14 * 2.061e-9, rel=0.01)


def assert_as_plain(loss, logits, target):
    """`torch.func` goes through the loss's definition, by autograd."""
    gradient, value = torch.func.grad_and_value(lambda z: loss(z, target).sum())(logits)
    with mock.patch.object(triton_kernels, "row_gradient", wraps=triton_kernels.row_gradient) as launch:
        found = value_and_gradient(loss, logits, target)
    assert launch.called == (loss.kernel.needs(loss.label_smoothing) is not None)
    assert_close((found[0].sum(), found[1]), (value, gradient), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("broken", ["row_statistics", "row_gradient"])
def test_a_kernel_that_cannot_be_built_gives_one_warning_and_the_same_result(broken, monkeypatch):
    def fail(*_):
        raise OSError("no compiler")

    batch, loss = sample(5, K)[:2], raoloss.FisherRaoLoss(torch.arange(1.0, K + 1))
    expected = value_and_gradient(loss, *batch)
    monkeypatch.setattr(gpu, "DEVICES", {"cpu"})
    monkeypatch.setattr(triton_kernels, broken, fail)
    with pytest.warns(RuntimeWarning, match="plain torch.*no compiler") as warnings:
        assert_close([value_and_gradient(loss, *batch) for _ in range(2)], [expected] * 2)
    assert sum("plain torch" in str(warning.message) for warning in warnings) == 1


def test_the_kernels_compile_for_ampere_and_hopper(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, Path(__file__).with_name("compile_kernels.py")], env=environment, check=True)
    ptx = [file.read_text() for file in tmp_path.rglob("*.ptx")]
    assert all(any(f".target {target}" in text for text in ptx) for target in ("sm_80", "sm_90"))
    assert len(list(tmp_path.rglob("*.cubin"))) == len(ptx) == 10


class Launches(TorchDispatchMode):
    """Counts the operations that are dispatched, and the most bytes that their results hold at once."""

    def __init__(self, *inputs):
        super().__init__()
        self.count, self.peak, self.held = 0, 0, weakref.WeakKeyDictionary({x.untyped_storage(): 0 for x in inputs})

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        for storage in (leaf.untyped_storage() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)):
            self.held.setdefault(storage, storage.nbytes())
        self.count, self.peak = self.count + 1, max(self.peak, sum(self.held.values()))
        return result


def step_on_meta(loss, shape, dtype=torch.bfloat16, soft=False):
    """The number of operations, and the extra memory in buffers of the logits' size."""
    logits = torch.empty(shape, dtype=dtype, device="meta", requires_grad=True)
    target = torch.empty_like(logits) if soft else logits.new_empty(shape[:1] + shape[2:], dtype=torch.long)
    with Launches(logits, target) as seen:
        torch.autograd.grad(loss(logits, target), logits)
    return seen.count, seen.peak / logits.nbytes


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_fisher_rao_step_is_at_most_18_operations(dtype):
    assert step_on_meta(raoloss.FisherRaoLoss(), (1024, 1000), dtype)[0] <= 18


@pytest.mark.parametrize(("name", "smoothing"), [(name, 0.0) for name in NAMES] + PATHS)
def test_class_indices_take_one_buffer(name, smoothing):
    assert 1 <= step_on_meta(loss_named(name, label_smoothing=smoothing), (8192, 128256))[1] < 1.001


@pytest.mark.parametrize(("shape", "dtype"), [((2048, 32000), torch.bfloat16), ((1, 32000, 2048), torch.float16)])
def test_probabilities_take_less_than_two_buffers(shape, dtype):
    assert 1 <= step_on_meta(raoloss.FisherRaoLoss(), shape, dtype, soft=True)[1] < 2


def test_linear_loss_of_a_language_model_takes_less_than_3_gigabytes():
    layer = [
        torch.empty(rows, 4096, dtype=torch.bfloat16, device="meta", requires_grad=True) for rows in (8192, 128256)
    ]
    with Launches(*layer) as seen:
        torch.autograd.grad(linear_loss(*layer, torch.empty(8192, dtype=torch.long, device="meta")), layer)
    assert layer[1].nbytes < seen.peak < 3e9
