import pickle

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import raoloss
from raoloss.functional import binary_loss
from raoloss.losses.binary import BinaryLoss
from tests.losses.contract import DTYPES, sample, value_and_gradient

NAMES = [name for name in raoloss.loss_names() if name not in ("q-cross-entropy", "forward-corrected")]


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("hard", [True, False])
def test_by_default_it_is_torchs_loss(reduction, hard):
    logits, _, target = sample(5, 3)
    target = target > 0.3 if hard else target
    options = {"weight": torch.arange(5.0)[:, None], "pos_weight": torch.tensor([0.5, 1, 4]), "reduction": reduction}
    assert_close(
        value_and_gradient(BinaryLoss(**options), logits, target),
        value_and_gradient(torch.nn.BCEWithLogitsLoss(**options), logits, target.double()),
    )


@pytest.mark.parametrize("name", NAMES)
class TestEveryLoss:
    @pytest.mark.parametrize("kind", [torch.bool, torch.long, torch.float32])
    def test_is_the_two_class_loss(self, name, kind):
        logits, _, probabilities = sample(4, 3, 2)
        labels, two_class = probabilities > 0.3, raoloss.get_loss(name)
        expected = value_and_gradient(lambda z, t: two_class(torch.stack([0 * z, z], 1), t.long()), logits, labels)
        assert_close(value_and_gradient(BinaryLoss(loss=name), logits, labels.to(kind)), expected)

    @pytest.mark.parametrize("dtype", DTYPES)
    def test_extreme_logits_stay_finite(self, name, dtype):
        logits = torch.tensor([0, 6.25, 17, 110, 1e4, -6.25, -17, -110, -1e4], dtype=dtype)
        for target in (0.0, 0.3, 1.0):
            loss = BinaryLoss(loss=name, reduction="none")
            for result in value_and_gradient(loss, logits, torch.full_like(logits, target)):
                assert result.dtype == dtype
                assert result.isfinite().all()

    def test_derivatives_match_finite_differences(self, name):
        logits, _, target = sample(3)
        assert torch.autograd.gradgradcheck(lambda z: binary_loss(z, target, loss=name), logits.requires_grad_())

    def test_nan_reaches_the_loss(self, name):
        assert binary_loss(torch.tensor([0.0, torch.nan]), torch.ones(2), loss=name).isnan()


@pytest.mark.parametrize(("kind", "mark"), [(torch.float64, -100), (torch.long, -1), (torch.uint8, 255)])
@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_ignored_entries_are_as_if_absent(kind, mark, reduction):
    logits, _, probabilities = sample(5, 3)
    target, kept = (probabilities > 0.3).to(kind), torch.arange(15).view(5, 3) % 4 > 0
    target[~kept], logits[~kept] = mark, torch.nan
    pos_weight = torch.tensor([0.5, 1, 4])
    ours = BinaryLoss(loss="cross-entropy", pos_weight=pos_weight, reduction=reduction, ignore_index=mark)
    torchs = torch.nn.BCEWithLogitsLoss(pos_weight=pos_weight.expand(5, 3)[kept], reduction=reduction)
    expected = value_and_gradient(lambda z, t: torchs(z[kept], t[kept].double()), logits, target)
    assert_close(value_and_gradient(ours, logits, target), expected)
    assert ours(logits, torch.full_like(target, mark)) == 0


def test_a_rounding_error_in_a_target_does_no_harm():
    logits, exact = torch.ones(2), torch.tensor([0.0, 1.0])
    rounded = exact + torch.tensor([-1e-8, 1e-6])
    loss = BinaryLoss(loss="fisher-rao")
    assert_close(value_and_gradient(loss, logits, rounded), value_and_gradient(loss, logits, exact))


def test_a_scalar_and_an_empty_batch():
    assert binary_loss(torch.tensor(0.0), torch.tensor(1.0), reduction="none").shape == ()
    assert binary_loss(torch.zeros(0, 3), torch.zeros(0, 3)) == 0


def test_autocast_gives_float32():
    logits, _, target = sample(5, 3, dtype=torch.bfloat16)
    with torch.autocast("cpu"):
        value = binary_loss(logits, target)
    assert_close(value, binary_loss(logits.float(), target))


def test_compiles_pickles_transforms_and_never_reads_on_the_host():
    torch.compiler.reset()
    logits, _, target = sample(5, 3, dtype=torch.float32)
    loss = BinaryLoss(loss="fisher-rao", pos_weight=torch.arange(1.0, 4), reduction="sum")
    expected = value_and_gradient(loss, logits, target)
    assert_close(value_and_gradient(torch.compile(loss, fullgraph=True, backend="aot_eager"), logits, target), expected)
    assert_close(pickle.loads(pickle.dumps(loss))(logits, target), expected[0])
    assert_close(torch.func.vmap(torch.func.grad(loss))(logits, target), expected[1])
    assert loss.to("meta")(logits.to("meta"), target.to("meta")).shape == ()


def test_resists_flipped_labels_better_than_cross_entropy():
    logits, wrong = torch.tensor([8.0]), torch.zeros(1)
    pull = value_and_gradient(BinaryLoss(loss="fisher-rao"), logits, wrong)[1]
    assert 0 < pull < 0.05 * value_and_gradient(F.binary_cross_entropy_with_logits, logits, wrong)[1]


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (torch.tensor([1, -1]), {}, "between 0 and 1, got -1"),
        (torch.zeros(2, 1), {}, r"shape of input, \(2,\), got \(2, 1\)"),
        (torch.zeros(2), {"weight": torch.ones(2, 1)}, "weight must broadcast"),
        (torch.zeros(2), {"pos_weight": torch.ones(3)}, "pos_weight must broadcast"),
        (torch.zeros(2), {"ignore_index": 0}, "ignore_index must be"),
        (torch.zeros(2), {"reduction": "avg"}, "reduction"),
    ],
)
def test_bad_arguments_are_named(target, options, message):
    with pytest.raises(raoloss.InputError, match=message):
        binary_loss(torch.zeros(2), target, **options)
