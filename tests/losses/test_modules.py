"""What the modules promise beyond their values: options that can be changed, and a place in other people's models."""

import inspect
import io
import pickle
from functools import partial

import pytest
import torch
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import raoloss
from raoloss import functional
from raoloss.losses import fused
from tests.losses.contract import K, sample, selectively_checkpointed, value_and_gradient

SPACE = raoloss.LabelSpace.from_hierarchy({0: "a", 1: "a", 2: "b", 3: "b"})
NOISE = 0.75 * torch.eye(K) + 0.25 * torch.eye(K).roll(1, 1)
CHANGES = [
    (raoloss.QCrossEntropyLoss, {"q": 0.3}, "q", 0.5, 2),
    (raoloss.GeneralizedCrossEntropyLoss, {}, "q", 0.5, 2),
    (raoloss.JensenShannonLoss, {}, "pi", 0.1, 2),
    (raoloss.SymmetricCrossEntropyLoss, {"beta": 2}, "alpha", 6.0, -1),
    (raoloss.NCERCELoss, {}, "log_zero", -9.0, 1),
    (raoloss.NCEAGCELoss, {"q": 3}, "a", 1.8, 0),
    (raoloss.ForwardCorrectedLoss, {"transition": NOISE}, "transition", NOISE.T, 2 * NOISE),
    (raoloss.ForwardCorrectedLoss, {"transition": NOISE}, "loss", "mae", "may"),
    (raoloss.CurvedFisherRaoLoss, {"space": SPACE}, "group_weight", 0.8, 1),
    (raoloss.CurvedFisherRaoLoss, {"space": SPACE, "form": "mixed", "strength": 0.1}, "strength", 0.2, 0.5),
    (raoloss.CurvedCrossEntropyLoss, {"space": SPACE}, "form", "similarity", "paper"),
    (raoloss.CurvedQuadraticLoss, {"space": SPACE}, "scale", 0.5, -1),
]


@pytest.mark.parametrize(("build", "options", "name", "value", "wrong"), CHANGES)
def test_assigning_to_an_option_takes_effect_or_raises(build, options, name, value, wrong):
    batch, loss = sample(6, K)[:2], build(**options)
    before = loss(*batch)
    setattr(loss, name, value)
    with pytest.raises(raoloss.InputError, match=name):
        setattr(loss, name, wrong)
    if not isinstance(value, str):
        with pytest.raises(raoloss.InputError, match="no gradient"):
            setattr(loss, name, torch.nn.Parameter(torch.as_tensor(value)))
    assert loss(*batch) == build(**options | {name: value})(*batch) != before


def test_a_transition_that_requires_grad_is_refused():
    learnt = NOISE.clone().requires_grad_()
    with pytest.raises(raoloss.InputError, match="no gradient"):
        raoloss.ForwardCorrectedLoss(transition=learnt)
    with pytest.raises(raoloss.InputError, match="no gradient"):
        functional.forward_corrected_loss(*sample(2, K)[:2], transition=learnt)


def test_repr_has_the_form_and_its_strength():
    assert [
        repr(raoloss.CurvedCrossEntropyLoss(SPACE)),
        repr(raoloss.CurvedCrossEntropyLoss(SPACE, "similarity")),
        repr(raoloss.CurvedCrossEntropyLoss(SPACE, "paper", scale=0.1)),
        repr(raoloss.CurvedFisherRaoLoss(SPACE)),
        repr(raoloss.CurvedFisherRaoLoss(SPACE, "mixed", strength=0.3)),
    ] == [
        "CurvedCrossEntropyLoss(form='proper', strength=0.15)",
        "CurvedCrossEntropyLoss(form='similarity', strength=0.45)",
        "CurvedCrossEntropyLoss(form='paper', scale=0.1)",
        "CurvedFisherRaoLoss(form='groups', group_weight=0.4)",
        "CurvedFisherRaoLoss(form='mixed', strength=0.3)",
    ]


class Holder(torch.nn.Module):
    def __init__(self, *losses):
        super().__init__()
        self.network, self.losses = torch.nn.Linear(2, K), torch.nn.ModuleList(losses)

    def forward(self, inputs):
        return self.network(inputs)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
class TestTorchScript:
    def test_a_model_that_only_holds_losses_scripts_and_saves(self):
        model = Holder(
            *(build(**options) for build, options, *_ in CHANGES),
            raoloss.FisherRaoLoss(),
            raoloss.BinaryLoss(),
            raoloss.GaussianFisherRaoLoss(1.0),
            raoloss.CurvedFisherRaoLoss(raoloss.ConfusionTracker(K)),
            raoloss.ExampleCurvedLoss(raoloss.LatentSpace([[0.0], [1.0]], [0, 1])),
        )
        saved = io.BytesIO()
        torch.jit.save(torch.jit.script(model), saved)
        saved.seek(0)
        assert_close(torch.jit.load(saved)(torch.ones(1, 2)), model(torch.ones(1, 2)))

    @pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
    def test_a_traced_loss_passes_torchs_check_and_skips_ignored_rows(self):
        loss = raoloss.FisherRaoLoss()
        batch = sample(2, K)[0], torch.tensor([-100, 1])
        assert_close(torch.jit.trace(loss, sample(3, K)[:2])(*batch), loss(*batch))

    def test_calling_a_scripted_loss_says_what_to_do(self):
        with pytest.raises(torch.jit.Error, match="outside the scripted model"):
            torch.jit.script(raoloss.FisherRaoLoss())(*sample(2, K)[:2])


@pytest.mark.filterwarnings("ignore:Using backward")
def test_retain_grad_is_as_torchs_under_create_graph():
    def retained(loss):
        leaf, index, _ = sample(3, K)
        logits = leaf.requires_grad_().clone()
        logits.retain_grad()
        torch.autograd.backward(loss(logits, index), create_graph=True, inputs=[logits])
        return logits.grad

    assert_close(retained(raoloss.CrossEntropyLoss()), retained(torch.nn.CrossEntropyLoss()))


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_a_batch_of_several_blocks_under_selective_checkpointing(smoothing, monkeypatch):
    monkeypatch.setattr(fused, "BLOCK", 32)
    monkeypatch.setattr(fused, "SMALL", 0)
    batch, loss = sample(23, K)[:2], raoloss.BrierLoss(label_smoothing=smoothing)
    assert_close(value_and_gradient(selectively_checkpointed(loss), *batch), value_and_gradient(loss, *batch))


@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("kept", [None, torch.ops.aten.mm.default, torch.ops.aten._log_softmax.default])
def test_linear_loss_in_a_checkpoint(kept, reduction):
    hidden, index, _ = sample(9, K)
    head, calls = sample(K, K, seed=1)[0], []

    def chunked(rows, target):
        calls.append(rows)
        return functional.linear_loss(rows.sin(), head, target, reduction=reduction, chunk_size=2)

    def whole(rows, target):
        return functional.fisher_rao_loss(rows.sin() @ head.T, target, reduction=reduction)

    loss = selectively_checkpointed(chunked, [kept]) if kept else partial(checkpoint, chunked, use_reentrant=False)
    assert_close(value_and_gradient(loss, hidden, index), value_and_gradient(whole, hidden, index))
    assert len(calls) == 2


def test_a_curved_function_first_called_under_a_transform_leaves_nothing_behind():
    logits, index, _ = sample(3, K)
    space = SPACE.reordered(range(K))

    class Model(torch.nn.Module):
        def forward(self, logits, index):
            return functional.curved_fisher_rao_loss(logits, index, space)

    torch.export.export(Model(), (logits, index))
    assert_close(Model()(logits, index), raoloss.CurvedFisherRaoLoss(SPACE)(logits, index))


def test_a_function_has_its_modules_signature_and_pickles():
    function = functional.nce_rce_loss
    assert list(inspect.signature(function).parameters) == [
        "input",
        "target",
        *inspect.signature(raoloss.NCERCELoss).parameters,
    ]
    for name in functional.__all__:
        assert pickle.loads(pickle.dumps(getattr(functional, name))).__name__ == name
    with pytest.raises(TypeError, match=r"nce_rce_loss\(\).*smoothing"):
        function(*sample(2, K)[:2], smoothing=0.1)


def test_functions_compile_as_one_graph_and_do_not_share_a_limit():
    torch.compiler.reset()
    batch = sample(3, K)[:2]
    for function, options in [
        (functional.fisher_rao_loss, {}),
        (functional.nce_rce_loss, {"beta": 2, "reduction": "sum"}),
    ]:
        compiled = torch.compile(function, fullgraph=True, backend="eager")
        with torch._dynamo.config.patch(recompile_limit=1):
            assert_close(compiled(*batch, **options), function(*batch, **options))
