import math

import mpmath
import pytest
import torch
from torch.testing import assert_close

from raoloss import functional
from raoloss.errors import InputError
from raoloss.geometry import fisher_rao_distance
from raoloss.labelspace import CurvedCrossEntropyLoss, CurvedFisherRaoLoss, CurvedQuadraticLoss, LabelSpace
from raoloss.losses.modules import BrierLoss, CrossEntropyLoss, FisherRaoLoss
from tests.losses.contract import K, LossContract, sample, value_and_gradient

# Each: the module, its function, their options, and the flat loss.
LOSSES = {
    "quadratic": (CurvedQuadraticLoss, functional.curved_quadratic_loss, {}, BrierLoss),
    "proper": (CurvedCrossEntropyLoss, functional.curved_cross_entropy_loss, {}, CrossEntropyLoss),
    "similarity": (
        CurvedCrossEntropyLoss,
        functional.curved_cross_entropy_loss,
        {"form": "similarity"},
        CrossEntropyLoss,
    ),
    "fisher-rao": (CurvedFisherRaoLoss, functional.curved_fisher_rao_loss, {}, FisherRaoLoss),
    "mixed fisher-rao": (CurvedFisherRaoLoss, functional.curved_fisher_rao_loss, {"form": "mixed"}, FisherRaoLoss),
}
# Weak enough that a strength of 0.45 shrinks no row, with rows of unequal sums and a class that is like no other.
SPACE = LabelSpace([[1, 0.3, 0, 0.2], [0.3, 1, 0, 0.05], [0, 0, 1, 0], [0.2, 0.05, 0, 1]])


def make(name, space, **options):
    if name == "paper":
        return CurvedCrossEntropyLoss(space, "paper", scale=0.5, **options)
    return LOSSES[name][0](space, **LOSSES[name][2], **options)


def groups(n_classes, size):
    return LabelSpace.from_hierarchy({index: f"group {index // size}" for index in range(n_classes)})


class TestContract(LossContract):
    @pytest.fixture(params=[*LOSSES, "paper"])
    def build(self, request):
        return lambda n_classes, **options: make(request.param, SPACE.reordered(range(n_classes)), **options)


def literal(name, logits, y):
    """The formulas as written, in 50 digits."""
    with mpmath.workdps(50):
        classes = range(K)
        exps = [mpmath.exp(value) for value in logits]
        p = [value / sum(exps) for value in exps]
        c = mpmath.matrix(SPACE.similarity.tolist())
        m = [[c[a, b] / sum(c[a, :]) for b in classes] for a in classes]
        mixed = [sum(p[a] * m[a][b] for a in classes) for b in classes]
        grouping = [[2 - sum(c[a, :]) if a == b else c[a, b] for b in classes] for a in classes]
        grouped = [sum(p[a] * grouping[a][b] for a in classes) for b in classes]
        in_group = sum(mpmath.sqrt(grouping[y][b] * grouped[b]) for b in classes)
        g = [[1 if a == b else (1 - c[a, b]) / 2 for b in classes] for a in classes]
        gap = [abs(p[a] - (a == y)) for a in classes]
        return float(
            {
                "quadratic": sum(g[a][b] * gap[a] * gap[b] for a in classes for b in classes),
                "proper": sum(m[y][b] * mpmath.log(m[y][b] / mixed[b]) for b in classes if m[y][b]),
                "similarity": -mpmath.log(sum(c[y, b] * p[b] for b in classes)),
                "paper": -mpmath.log(sum(g[y][b] * p[b] for b in classes)),
                "fisher-rao": mpmath.acos(0.6 * mpmath.sqrt(p[y]) + 0.4 * in_group) ** 2,
                "mixed fisher-rao": mpmath.acos(sum(mpmath.sqrt(m[y][b] * mixed[b]) for b in classes)) ** 2,
            }[name]
        )


@pytest.mark.parametrize("name", [*LOSSES, "paper"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.float32, 1e-6)])
def test_values_match_the_formulas(name, dtype, tolerance):
    logits, index, _ = sample(24, K, dtype=dtype)
    logits[12:] *= 3
    options = {"quadratic": {"scale": 0.5}, "proper": {"strength": 0.45}}.get(name, {})
    loss = make(name, SPACE, reduction="none", **options)
    expected = [literal(name, row, y) for row, y in zip(logits.tolist(), index.tolist(), strict=True)]
    assert_close(loss(logits, index), torch.tensor(expected, dtype=dtype), rtol=10 * tolerance, atol=tolerance)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("options", [{}, {"label_smoothing": 0.1}, {"weight": torch.arange(1.0, K + 1)}])
def test_flat_space_gives_the_flat_loss(name, options):
    logits, index, probabilities = sample(12, K)
    logits[8:] *= 1000
    curved, flat = make(name, LabelSpace.flat(K), **options), LOSSES[name][3](**options)
    for target in (index, probabilities):
        assert_close(value_and_gradient(curved, logits, target), value_and_gradient(flat, logits, target))


def test_paper_form_at_scale_zero_is_cross_entropy():
    logits, index, _ = sample(6, K)
    assert_close(CurvedCrossEntropyLoss(SPACE, "paper", scale=0)(logits, index), CrossEntropyLoss()(logits, index))


@pytest.mark.parametrize("name", LOSSES)
def test_a_function_weighs_and_ignores_rows_of_the_formula(name):
    logits, index, _ = sample(12, K)
    options = LOSSES[name][2] | {"quadratic": {"scale": 0.5}, "proper": {"strength": 0.45}}.get(name, {})
    value = LOSSES[name][1](
        logits, index, SPACE, **options, weight=torch.arange(1.0, K + 1), ignore_index=2, reduction="sum"
    )
    rows = zip(logits.tolist(), index.tolist(), strict=True)
    assert value.item() == pytest.approx(sum((y + 1) * literal(name, row, y) for row, y in rows if y != 2))


def costs(loss, n_classes, predictions):
    """The loss of each confident prediction when the label is class 0."""
    return loss(20 * torch.eye(n_classes)[predictions], torch.zeros(len(predictions), dtype=torch.long)).tolist()


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize(("n_classes", "size"), [(3, 2), (1000, 2), (1000, 250)])
def test_by_default_right_beats_near_and_near_beats_far(name, n_classes, size):
    right, near, far = costs(make(name, groups(n_classes, size), reduction="none"), n_classes, [0, 1, -1])
    assert right == pytest.approx(0, abs=1e-4)
    assert 0.1 < near < far - 0.1


@pytest.mark.parametrize("weight", [0, 0.4, 0.85])
def test_fisher_rao_is_the_distance_between_classes_beside_their_groups(weight):
    logits, index, probabilities = sample(12, 5)

    def beside_groups(p):
        return torch.cat([(1 - weight) * p, weight * torch.stack([part.sum(1) for part in p.split(2, 1)], 1)], 1)

    loss = CurvedFisherRaoLoss(groups(5, 2), group_weight=weight, reduction="none")
    for target, t in [(index, torch.eye(5).double()[index]), (probabilities, probabilities)]:
        distance = fisher_rao_distance(beside_groups(logits.softmax(1)), beside_groups(t))
        assert_close(loss(logits, target), (distance / 2) ** 2)


@pytest.mark.parametrize("name", ["proper", "similarity", "fisher-rao"])
def test_a_mistake_costs_more_the_higher_the_common_ancestor(name):
    tree = {leaf: f"family {leaf // 2}" for leaf in range(8)} | {f"family {n}": f"order {n // 2}" for n in range(4)}
    right, sibling, cousin, stranger = costs(
        make(name, LabelSpace.from_hierarchy(tree), reduction="none"), 8, [0, 1, 2, 4]
    )
    assert right < sibling < cousin < stranger


@pytest.mark.parametrize("name", ["proper", "fisher-rao"])
@pytest.mark.parametrize(("n_classes", "size"), [(3, 2), (10, 5), (1000, 10), (1000, 250)])
def test_defaults_keep_learning_inside_a_group(name, n_classes, size):
    """Once the group is known, the label keeps a fair share of the flat loss's pull over its sibling."""
    logits, target = 20.0 * (torch.arange(n_classes) < size)[None], torch.tensor([0])
    losses = make(name, groups(n_classes, size)), LOSSES[name][3]()
    curved, flat = (value_and_gradient(loss, logits, target)[1][0, :2].diff() for loss in losses)
    assert curved > 0.4 * flat > 0


def test_paper_form_prefers_the_far_mistake():
    right, near, far = costs(make("paper", groups(3, 2), reduction="none"), 3, [0, 1, 2])
    assert right < far < near


@pytest.mark.parametrize("name", ["proper", "similarity", "fisher-rao"])
def test_identical_classes_still_cost_more_than_the_right_one(name):
    right, wrong = costs(make(name, LabelSpace(torch.ones(2, 2)), reduction="none"), 2, [0, 1])
    assert wrong > right + 0.005


@pytest.mark.parametrize("name", ["proper", "similarity", "fisher-rao"])
@pytest.mark.parametrize(("n_classes", "size"), [(3, 2), (1000, 10)])
def test_defaults_learn_few_and_many_classes(name, n_classes, size):
    target = torch.arange(0, n_classes, math.ceil(n_classes / 8))
    logits = torch.zeros(len(target), n_classes, requires_grad=True)
    loss, optimizer = make(name, groups(n_classes, size), reduction="sum"), torch.optim.SGD([logits], lr=5)
    for _ in range(30):
        optimizer.zero_grad()
        loss(logits, target).backward()
        optimizer.step()
    assert (logits.softmax(1)[range(len(target)), target] > 0.7).all()


def test_proper_form_is_least_at_the_true_probabilities():
    truth = torch.tensor([0.5, 0.1, 0.15, 0.25], dtype=torch.float64)
    logits = truth.log().requires_grad_()
    expected_loss = CurvedCrossEntropyLoss(SPACE, reduction="none")(logits.expand(K, K), torch.arange(K)) @ truth
    assert torch.autograd.grad(expected_loss, logits)[0].abs().max() < 1e-12


@pytest.mark.parametrize("form", ["proper", "similarity"])
def test_confident_far_mistake_keeps_its_gradient(form):
    logits = torch.tensor([[0, 0, 1e4, -torch.inf]])
    value, gradient = value_and_gradient(CurvedCrossEntropyLoss(SPACE, form), logits, torch.tensor([0]))
    assert value == pytest.approx(1e4, abs=2)
    assert gradient[0, 2] == pytest.approx(1)
    assert gradient[0, 0] < -0.5


@pytest.mark.parametrize("name", LOSSES)
def test_trains_after_a_first_call_in_inference_mode(name):
    logits, index, _ = sample(3, K)
    with torch.inference_mode():
        loss = make(name, SPACE)
        loss(logits, index)
    assert_close(value_and_gradient(loss, logits, index), value_and_gradient(make(name, SPACE), logits, index))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: CurvedCrossEntropyLoss(SPACE, "paper", scale=1), "a wrong class can cost no more"),
        (lambda: CurvedCrossEntropyLoss(SPACE, "paper"), "needs a scale"),
        (lambda: CurvedCrossEntropyLoss(SPACE, "paper", scale=-0.1), "scale must be"),
        (lambda: CurvedCrossEntropyLoss(SPACE, scale=0.5), "takes strength"),
        (lambda: CurvedCrossEntropyLoss(SPACE, "soft"), "form must be"),
        (lambda: CurvedCrossEntropyLoss(SPACE, strength=0.5), "a wrong class can cost no more"),
        (lambda: CurvedFisherRaoLoss(SPACE, "mixed", strength=math.nan), "strength must be"),
        (lambda: CurvedFisherRaoLoss(SPACE, group_weight=1), "a wrong class can cost no more"),
        (lambda: CurvedFisherRaoLoss(SPACE, group_weight=-0.1), "group_weight must be"),
        (lambda: CurvedFisherRaoLoss(SPACE, strength=0.2), "belongs to form='mixed'"),
        (lambda: CurvedFisherRaoLoss(SPACE, "mixed", group_weight=0.5), "belongs to form='groups'"),
        (lambda: CurvedQuadraticLoss(SPACE, scale=-1), "scale must be"),
        (lambda: CurvedQuadraticLoss(torch.eye(3)), "space must be a LabelSpace"),
        (lambda: CurvedFisherRaoLoss(SPACE)(torch.zeros(1, 3), torch.tensor([0])), r"4 classes.*\(1, 3\)"),
    ],
)
def test_unsafe_or_senseless_settings_are_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()
