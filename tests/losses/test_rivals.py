"""The losses that people compare against, checked against their published formulas in 60-digit arithmetic."""

import math

import mpmath
import pytest
import torch
from torch.testing import assert_close

import raoloss
from raoloss import functional
from raoloss.losses import registry
from tests.losses.contract import sample, value_and_gradient


def cross_entropy(p, t):
    return -sum(b * mpmath.log(a) for a, b in zip(p, t, strict=True))


def reverse(p, t, log_zero):
    return -sum(a * max(mpmath.log(b), log_zero) for a, b in zip(p, t, strict=True))


def normalised(p, t):
    return cross_entropy(p, t) / -sum(mpmath.log(a) for a in p)


def divergence(p, m):
    return sum(a * mpmath.log(a / b) for a, b in zip(p, m, strict=True) if a)


def gce(p, t, q=0.7):
    return (1 - sum(b ** (1 - mpmath.mpf(q)) * a**q for a, b in zip(p, t, strict=True))) / q


def sce(p, t, alpha=0.1, beta=1, log_zero=-4):
    return alpha * cross_entropy(p, t) + beta * reverse(p, t, log_zero)


def nce_rce(p, t, alpha=1, beta=1, log_zero=-4):
    return alpha * normalised(p, t) + beta * reverse(p, t, log_zero)


def nce_agce(p, t, alpha=1, beta=4, a=6, q=1.5):
    passive = sum(share * ((mpmath.mpf(a) + 1) ** q - (a + u) ** q) / q for u, share in zip(p, t, strict=True))
    return alpha * normalised(p, t) + beta * passive


def jensen_shannon(p, t, pi=0.5):
    pi = mpmath.mpf(pi)
    m = [pi * b + (1 - pi) * a for a, b in zip(p, t, strict=True)]
    return (pi * divergence(t, m) + (1 - pi) * divergence(p, m)) / (-(1 - pi) * mpmath.log(1 - pi))


CLIPPED = {"log_zero": math.log(1e-4)}  # as the authors' code has it; the papers have −4
RIVALS = [
    ("gce", functional.generalized_cross_entropy_loss, gce, {"q": 0.4}),
    ("sce", functional.symmetric_cross_entropy_loss, sce, {"alpha": 6.0, "beta": 0.1} | CLIPPED),
    ("nce+rce", functional.nce_rce_loss, nce_rce, {"alpha": 10.0, "beta": 0.1} | CLIPPED),
    ("nce+agce", functional.nce_agce_loss, nce_agce, {"alpha": 10.0, "beta": 0.1, "a": 1.8, "q": 3.0}),
    ("jensen-shannon", functional.jensen_shannon_loss, jensen_shannon, {"pi": 0.9}),
]


@mpmath.workdps(60)
def exact(formula, logits, target, options):
    def loss(*z):
        total = sum(mpmath.exp(one) for one in z)
        return formula([mpmath.exp(one) / total for one in z], [mpmath.mpf(one) for one in target], **options)

    slopes = [mpmath.diff(loss, logits, [int(k == j) for k in range(len(logits))]) for j in range(len(logits))]
    return float(loss(*logits)), [float(slope) for slope in slopes]


@pytest.mark.parametrize(("name", "function", "formula", "other"), RIVALS, ids=[rival[0] for rival in RIVALS])
@pytest.mark.parametrize("logits", [[0.3, -1.0, 2.0], [17.0, 0.0, 1.0], [-40.0, 0.0, 1.0]])
@pytest.mark.parametrize("target", [0, [0.25, 0.7421875, 0.0078125]])
def test_value_and_gradient_are_the_published_formulas(name, function, formula, other, logits, target):
    for options in ({}, other):
        expected = exact(formula, logits, [1, 0, 0] if target == 0 else target, options)
        for dtype, tolerance in [(torch.float64, 1e-12), (torch.float32, 1e-5)]:
            arguments = torch.tensor(logits, dtype=dtype), torch.tensor(target)
            value, gradient = value_and_gradient(raoloss.get_loss(name, **options), *arguments)
            assert_close((value.item(), gradient.tolist()), expected, rtol=tolerance, atol=tolerance)
            assert_close(function(*arguments, **options), value)


@pytest.mark.parametrize(
    ("name", "options", "limit"),
    [
        ("gce", {"q": 0}, "cross-entropy"),
        ("gce", {"q": 1}, "mae"),
        ("jensen-shannon", {"pi": 1e-9}, "cross-entropy"),
    ],
)
def test_ends_of_the_families(name, options, limit):
    logits, index, _ = sample(20, 4)
    assert_close(
        raoloss.get_loss(name, **options)(logits, index), raoloss.get_loss(limit)(logits, index), atol=1e-5, rtol=0
    )


def test_nce_plus_rce_sums_to_a_constant_over_the_labels():
    logits = sample(10, 4)[0]
    total = sum(functional.nce_rce_loss(logits, torch.full((10,), label), reduction="none") for label in range(4))
    assert_close(total, torch.full_like(total, 1 + 4 * 3))


def test_nce_takes_the_most_negative_number_for_a_mask():
    logits, index, _ = sample(5, 4, dtype=torch.float32)
    masked = torch.nn.functional.pad(logits, (0, 2), value=torch.finfo(torch.float32).min)
    assert_close(functional.nce_rce_loss(masked, index), functional.nce_rce_loss(logits, index))


@pytest.mark.parametrize(
    ("name", "options"),
    [("gce", {"q": 1.5}), ("sce", {"alpha": -1}), ("nce+rce", {"beta": -2}), ("nce+agce", {"a": 0}), ("js", {"pi": 1})],
)
def test_a_bad_option_is_named(name, options):
    ((option, value),) = options.items()
    with pytest.raises(raoloss.InputError, match=rf"\b{option}\b.* got .*{value}"):
        raoloss.get_loss(name, **options)


def test_a_users_profile_works_wherever_a_name_does(monkeypatch):
    monkeypatch.setattr(registry, "_LOSSES", dict(registry._LOSSES))

    class Squared(raoloss.Profile):
        def terms(self, log_p):
            p = log_p.exp()
            return (1 - p) ** 2, 2 * p * (1 - p)

    class SquaredLoss(raoloss.Loss):
        kernel = Squared()

    raoloss.register_loss("Squared", SquaredLoss)
    logits, index, _ = sample(5, 4)
    expected = (1 - logits.softmax(1)[range(5), index]).square().mean()
    assert_close(raoloss.get_loss("squared")(logits, index), expected)
    assert_close(functional.linear_loss(logits, torch.eye(4).double(), index, loss="squared"), expected)
    assert functional.binary_loss(torch.zeros(1), torch.tensor([True]), loss="squared") == 0.25
    with pytest.raises(raoloss.InputError, match="already registered"):
        raoloss.register_loss("CE", SquaredLoss)


@pytest.mark.parametrize("loss", [raoloss.FisherRaoLoss(label_smoothing=0.1), torch.nn.CrossEntropyLoss()])
def test_a_wrapper_never_drops_options_silently(loss):
    with pytest.raises(raoloss.InputError, match=r"outer call|must be a name"):
        functional.binary_loss(torch.zeros(1), torch.ones(1), loss=loss)


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda z, y, loss: raoloss.BinaryLoss(loss=loss)(z, z > 0),
        lambda z, y, loss: functional.binary_loss(z, z.detach().sigmoid().flip(0), loss=loss),
        lambda z, y, loss: raoloss.ForwardCorrectedLoss(transition=torch.eye(4), loss=loss)(z, y),
        lambda z, y, loss: functional.linear_loss(z, torch.eye(4).double(), y, loss=loss, label_smoothing=0.1),
    ],
)
def test_a_wrapper_calls_a_subclass_through_its_own_forward(wrapped):
    class Doubled(raoloss.FisherRaoLoss):
        def forward(self, input, target):
            return 2 * super().forward(input, target)

    class Summed(raoloss.FisherRaoLoss):
        def forward(self, input, target):
            return super().forward(input, target).sum()

    batch = sample(5, 4)[:2]
    expected = value_and_gradient(lambda z, y: 2 * wrapped(z, y, "fisher-rao"), *batch)
    assert_close(value_and_gradient(lambda z, y: wrapped(z, y, Doubled()), *batch), expected)
    with pytest.raises(raoloss.InputError, match="Summed must give one loss a row"):
        wrapped(*batch, Summed())
