"""The paper's losses against their literal formulas in mpmath, and against torch's cross entropy."""

import itertools
from functools import cache

import mpmath as mp
import pytest
import torch
from torch.testing import assert_close

import raoloss
from raoloss import functional
from raoloss.losses import fused
from tests.losses.contract import sample, value_and_gradient


def affinity(p, t, q=0.5):
    return mp.fsum(b ** mp.mpf(q) * a ** (1 - mp.mpf(q)) for a, b in zip(p, t, strict=True) if b)


def q_formula(q):
    return lambda p, t: (1 - affinity(p, t, q)) / (1 - mp.mpf(q))


FORMULAS = [
    ("fisher-rao", {}, lambda p, t: mp.re(mp.acos(affinity(p, t)) ** 2)),
    ("hellinger", {}, q_formula(0.5)),
    ("q-cross-entropy", {"q": 0.3}, q_formula(0.3)),
    ("q-cross-entropy", {"q": 0.999}, q_formula(0.999)),
    ("q-cross-entropy", {"q": 1}, lambda p, t: mp.fsum(b * mp.log(b / a) for a, b in zip(p, t, strict=True) if b)),
    ("mae", {}, lambda p, t: mp.fsum(abs(a - b) for a, b in zip(p, t, strict=True)) / 2),
    ("mse", {}, lambda p, t: mp.fsum((a - b) ** 2 for a, b in zip(p, t, strict=True))),
    ("cross-entropy", {}, lambda p, t: -mp.fsum(b * mp.log(a) for a, b in zip(p, t, strict=True) if b)),
]
LEADS = [0.0, 1e-3, 1, 4, 6.25, 12, 16.75, 18, 30, 37, 60, 90, 110, 800, 1e4]
SOFT = [0.625, 0.25, 0.125]
NEARLY_SOFT = (torch.tensor(SOFT).log() + torch.tensor([1e-3, 0, -1e-3])).tolist()
ROWS = [[sign * lead, 0.25, -1.5] for lead in LEADS for sign in (1, -1)] + [NEARLY_SOFT, [1e4, 1e4 - 2, -1e4]]


def exact(formula, row, target):
    return _exact(formula, tuple(row), tuple(target))


@cache
def _exact(formula, row, target):
    def at(moved=0, step=0):
        powers = [mp.exp(mp.mpf(z) + step * (index == moved)) for index, z in enumerate(row)]
        return formula([power / mp.fsum(powers) for power in powers], [mp.mpf(t) for t in target])

    with mp.workdps(80):
        step = mp.mpf(10) ** -20
        return [float(at())] + [float((at(i, step) - at(i, -step)) / (2 * step)) for i in range(len(row))]


@pytest.mark.parametrize(("dtype", "rtol", "atol"), [(torch.float64, 1e-9, 1e-13), (torch.float32, 1e-4, 1e-6)])
@pytest.mark.parametrize("target", [0, [1.0, 0, 0], SOFT, [0.5, 0.5, 0]], ids=str)
@pytest.mark.parametrize(("name", "options", "formula"), FORMULAS)
def test_values_and_gradients_match_mpmath(name, options, formula, target, dtype, rtol, atol):
    logits = torch.tensor(ROWS, dtype=dtype)
    targets = torch.tensor([target] * len(ROWS), dtype=dtype if target else torch.long)
    value, gradient = value_and_gradient(raoloss.get_loss(name, reduction="none", **options), logits, targets)
    expected = torch.tensor([exact(formula, row, target or [1, 0, 0]) for row in logits.tolist()], dtype=torch.float64)
    assert_close(torch.column_stack([value, gradient]).double(), expected, rtol=rtol, atol=atol)


@pytest.mark.parametrize(("name", "options", "formula"), [row for row in FORMULAS if row[0] != "mse"])
def test_a_badly_wrong_row_keeps_its_gradient(name, options, formula):
    logits, target = torch.tensor([[-50.0, 0, 0]]), torch.tensor([0])
    expected = torch.tensor([exact(formula, [-50, 0, 0], [1, 0, 0])[1:]])
    loss = raoloss.get_loss(name, **options)
    for path in (loss, loss.kernel.hard):
        assert_close(value_and_gradient(path, logits, target)[1], expected, rtol=1e-4, atol=0)


@pytest.mark.parametrize("q", [0.001, 0.05, 0.9])
def test_a_subnormal_share_of_the_target_counts(q):
    logits, target = torch.tensor([[0.0, -1, -30]]), torch.tensor([[1e-42, 0, 1]])
    expected = torch.tensor([exact(q_formula(q), logits[0].tolist(), target[0].tolist())])
    found = value_and_gradient(raoloss.QCrossEntropyLoss(q=q, reduction="none"), logits, target)
    assert_close(torch.column_stack(found), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(("name", "options"), [row[:2] for row in FORMULAS] + [("sce", {}), ("nce+rce", {})])
@pytest.mark.parametrize(("shape", "smoothing"), [((6, 300), 0.0), ((6, 300, 2), 0.0), ((6, 300), 0.1), ((6, 5), 0.1)])
def test_the_formulas_on_statistics_agree_with_autograd(name, options, shape, smoothing, monkeypatch):
    monkeypatch.setattr(fused, "SMALL", 0)
    logits, index, _ = sample(*shape)
    index[:3], logits[0, 0], logits[1, 0], logits[2, 1] = 0, 30, -50, -torch.inf
    index[3], logits[3] = -100, torch.nan
    loss = raoloss.get_loss(name, label_smoothing=smoothing, **options)
    expected = torch.func.grad_and_value(loss)(logits, index)[::-1]
    assert_close(value_and_gradient(loss, logits, index), expected, rtol=1e-9, atol=1e-15)
    unmasked = logits[:2], index[:2]
    assert_close(value_and_gradient(loss, *unmasked), torch.func.grad_and_value(loss)(*unmasked)[::-1])


@pytest.mark.parametrize("lead", [-30.0, 0.5, 9, 17, 40, 1e4])
def test_fisher_rao_hessian_in_float32(lead):
    def literal(a, b):
        return mp.acos(mp.sqrt(1 / (1 + mp.exp(b - a)))) ** 2

    with mp.workdps(80):
        expected = float(mp.diff(literal, (lead, 0), (2, 0)))
    hessian = torch.func.hessian(functional.fisher_rao_loss)(torch.tensor([lead, 0.0]), torch.tensor(0))
    assert_close(hessian, expected * torch.tensor([[1.0, -1], [-1, 1]]), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(("name", "options"), [row[:2] for row in FORMULAS])
def test_least_at_the_target(name, options):
    target = torch.tensor([[0.25] * 4], dtype=torch.float64)
    loss = raoloss.get_loss(name, **options)
    least, gradient = value_and_gradient(loss, target.log(), target)
    assert_close(gradient, torch.zeros_like(gradient))
    assert all(loss(sample(1, 4, seed=seed)[0], target) > least for seed in range(10))


OPTIONS = list(itertools.product([(5,), (7, 5), (3, 5, 2, 4)], [False, True], ["none", "mean", "sum"]))


@pytest.mark.parametrize(("shape", "weighted", "reduction"), OPTIONS)
def test_torchs_cross_entropy_is_a_special_case(shape, weighted, reduction):
    logits, index, probabilities = sample(*shape)
    options = {"weight": torch.arange(1.0, 6).double() if weighted else None, "reduction": reduction}
    ignoring = options | {"ignore_index": (int(index.flatten()[0]) + 1) % 5}
    for ours, target, shared in [
        (raoloss.QCrossEntropyLoss(q=1, **ignoring), index, ignoring),
        (raoloss.CrossEntropyLoss(label_smoothing=0.2, **ignoring), index, ignoring | {"label_smoothing": 0.2}),
        (raoloss.CrossEntropyLoss(label_smoothing=0.2, **options), probabilities, options | {"label_smoothing": 0.2}),
    ]:
        theirs = torch.nn.CrossEntropyLoss(**shared)
        assert_close(value_and_gradient(ours, logits, target), value_and_gradient(theirs, logits, target))


@pytest.mark.parametrize(
    ("function", "module", "options"),
    [
        (functional.fisher_rao_loss, raoloss.FisherRaoLoss, {}),
        (functional.hellinger_loss, raoloss.HellingerLoss, {}),
        (functional.q_cross_entropy_loss, raoloss.QCrossEntropyLoss, {"q": 0.3}),
        (functional.mae_loss, raoloss.MAELoss, {}),
        (functional.brier_loss, raoloss.BrierLoss, {}),
        (functional.cross_entropy_loss, raoloss.CrossEntropyLoss, {}),
    ],
)
def test_function_and_module_agree(function, module, options):
    logits, index, _ = sample(9, 3)
    weight = torch.tensor([0.5, 2, 3])
    options = options | {"weight": weight, "ignore_index": 1, "reduction": "none", "label_smoothing": 0.1}
    assert_close(function(logits, index, **options), module(**options)(logits, index))


LOGITS, INDEX = torch.zeros(2, 3), torch.tensor([0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: raoloss.FisherRaoLoss(label_smoothing=-0.1), "label_smoothing must be between 0 and 1, got -0.1"),
        (lambda: raoloss.FisherRaoLoss(reduction="avg"), "reduction must be .* got 'avg'"),
        (lambda: raoloss.QCrossEntropyLoss(q=2), "q must be between 0 and 1, got 2"),
        (lambda: raoloss.QCrossEntropyLoss(q=0)(LOGITS, LOGITS.softmax(1)), "Use MAE"),
        (lambda: raoloss.FisherRaoLoss()(LOGITS, INDEX[:, None]), r"target must have shape \(2,\).*got \(2, 1\)"),
        (lambda: raoloss.FisherRaoLoss()(LOGITS, INDEX.float()), "integer dtype"),
        (lambda: raoloss.FisherRaoLoss()(LOGITS.long(), INDEX), "input must be floating-point"),
        (lambda: raoloss.FisherRaoLoss(torch.ones(2))(LOGITS, INDEX), r"weight must have shape \(3,\).*got \(2,\)"),
        (lambda: raoloss.FisherRaoLoss(ignore_index=0)(LOGITS, LOGITS.softmax(1)), "ignore_index needs class indices"),
        (lambda: raoloss.FisherRaoLoss(torch.ones(3))(LOGITS.to("meta"), INDEX.to("meta")), "device.*weight on cpu"),
        (lambda: raoloss.FisherRaoLoss()(LOGITS.to("meta"), INDEX), "same device.*target on cpu"),
        (lambda: raoloss.get_loss("fisher"), "loss must be one of .*fisher-rao.*got 'fisher'"),
        (lambda: raoloss.get_loss("q-cross-entropy"), "'q'"),
    ],
)
def test_errors_name_the_argument(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("loss", [functional.fisher_rao_loss, functional.brier_loss])
def test_a_retained_graph_gives_the_same_gradient_again(loss):
    logits, index, _ = sample(4, 3)
    rows = loss(logits.requires_grad_(), index, reduction="none")
    batched = torch.autograd.grad(rows, logits, torch.eye(4).double(), is_grads_batched=True, retain_graph=True)[0]
    first = torch.autograd.grad(rows.sum(), logits, retain_graph=True)[0]
    second = torch.autograd.grad(2 * rows.sum(), logits)[0]
    assert_close(first, batched.sum(0))
    assert_close(second, 2 * first)


@pytest.mark.parametrize("name", ["fisher-rao", "cross-entropy", "hellinger", "mse", "sce", "nce+rce"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("shape", [(23, 5), (7, 5, 3), (2, 5, 7, 2)])
def test_blocks_agree_with_autograd_on_the_whole(name, dtype, shape, monkeypatch):
    monkeypatch.setattr(fused, "BLOCK", 32)
    monkeypatch.setattr(fused, "SMALL", 0)
    logits, index, probabilities = sample(*shape, dtype=dtype)
    index[0] = -100
    weighted = {"weight": torch.arange(1.0, 6), "label_smoothing": 0.1}
    for target, options in [(index, {}), (index, {"label_smoothing": 0.1}), (index, weighted), (probabilities, {})]:
        loss = raoloss.get_loss(name, **options)
        assert_close(value_and_gradient(loss, logits, target), torch.func.grad_and_value(loss)(logits, target)[::-1])
        with torch.no_grad():
            assert_close(loss(logits, target), torch.func.grad_and_value(loss)(logits, target)[1])


@pytest.mark.parametrize("small", [0, 100])
def test_a_masked_label_keeps_its_share_of_the_smoothing(small, monkeypatch):
    monkeypatch.setattr(fused, "SMALL", small)
    logits = torch.tensor([[-torch.inf, 0.5, -1, -torch.inf]])
    found = value_and_gradient(raoloss.FisherRaoLoss(label_smoothing=0.3), logits, torch.tensor([0]))
    assert_close(found, value_and_gradient(raoloss.FisherRaoLoss(), logits, torch.tensor([[0.8, 0.1, 0.1, 0]])))
