"""What `SelfCorrectingLoss` achieves in real, small training runs."""

from functools import cache

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import raoloss
from benchmarks.own_loop._tasks import perceptron
from raoloss import SelfCorrectingLoss, noise

K, N = 4, 1200


def blobs(n_rows, seed, shares=(1, 1, 1, 1), distance=4, width=20):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.multinomial(torch.tensor(shares).float(), n_rows, replacement=True, generator=generator)
    return torch.randn(n_rows, width, generator=generator) + distance * F.one_hot(labels, width), labels


def train(criterion, inputs, labels, seed, widths=(20, 128, K), epochs=30, order=None, after_epoch=None):
    torch.manual_seed(seed)
    network = perceptron(*widths)
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(epochs):
        for rows in (order() if order else torch.randperm(len(labels))).split(150):
            optimizer.zero_grad()
            criterion(network(inputs[rows]), labels[rows], rows).backward()
            optimizer.step()
        if after_epoch:
            after_epoch(network)
    return network


def cross_entropy(logits, target, rows):
    return F.cross_entropy(logits, target)


def accuracy(network, shares=(1, 1, 1, 1), distance=4):
    inputs, labels = blobs(2000, 99, shares, distance)
    return (network(inputs).argmax(1) == labels).float().mean().item()


@cache
def noisy_run(kind, rate, seed):
    inputs, true = blobs(N, seed)
    given, criterion = noise.corrupt(true, rate, kind, seed), SelfCorrectingLoss(N, K)
    return train(criterion, inputs, given, seed), criterion, inputs, given, true


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("kind", "rate"), [("uniform", 0.4), ("pair", 0.3)])
def test_wrong_labels_are_not_learnt_and_the_audit_finds_them(kind, rate, seed):
    network, criterion, _, given, true = noisy_run(kind, rate, seed)
    audit, wrong = criterion.audit(), (given != true).numpy()
    assert accuracy(network) > 0.93
    assert 2 * (audit.flagged & wrong).sum() / (audit.flagged.sum() + wrong.sum()) > 0.92
    assert (audit.suggested_label == true.numpy()).mean() > 0.94


def test_cross_entropy_does_learn_them():
    _, _, inputs, given, _ = noisy_run("uniform", 0.4, 0)
    assert accuracy(train(cross_entropy, inputs, given, 0)) < 0.8


@pytest.mark.parametrize("seed", range(3))
def test_correcting_costs_nothing_on_clean_labels_of_overlapping_classes(seed):
    def smoothed(logits, target, rows):
        return F.cross_entropy(logits, target, label_smoothing=0.3)

    inputs, labels = blobs(N, seed, distance=2)
    ours, plain = (train(loss, inputs, labels, seed) for loss in (SelfCorrectingLoss(N, K), smoothed))
    assert accuracy(ours, distance=2) > accuracy(plain, distance=2) - 0.015


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_is_not_trained_away(seed):
    inputs, true = blobs(N, seed, (1, 1, 1, 0.06))
    given = torch.where(true == 3, true, noise.corrupt(true.clamp_max(2), 0.3, seed=seed))
    assert accuracy(train(SelfCorrectingLoss(N, K), inputs, given, seed), (0, 0, 0, 1)) > 0.7


@pytest.mark.parametrize("seed", range(2))
def test_memorising_is_seen_within_three_epochs_of_many_steps(seed):
    inputs, true = blobs(3 * N, seed, width=300)
    criterion = SelfCorrectingLoss(3 * N, K)
    train(criterion, inputs, noise.corrupt(true, 0.3, seed=seed), seed, (300, 64, K), 3)
    assert criterion.audit().memorising_since in (2, 3)


def test_while_the_network_is_unsure_of_every_class_no_row_rests_after_the_first_epoch():
    true, criterion = torch.arange(N) % 100, SelfCorrectingLoss(N, 100, reduction="none")
    losses = [criterion(1.5 * F.one_hot(true), true, torch.arange(N)) for _ in range(4)]
    assert not losses[0].all()
    assert all(each.all() for each in losses[1:])


def test_a_model_too_small_to_memorise_is_not_said_to():
    inputs, true = blobs(N, 0)
    criterion = SelfCorrectingLoss(N, K)
    train(criterion, inputs[:, :K], noise.corrupt(true, 0.3, seed=0), 0, widths=(K, K))
    assert criterion.audit().memorising_since is None
    assert "no memorising" in repr(criterion.audit())


@pytest.mark.parametrize("seed", range(3))
def test_labels_that_were_only_learnt_by_heart_are_not_called_predictable(seed):
    inputs, labels = blobs(600, seed, distance=0)
    criterion = SelfCorrectingLoss(600, K)
    network = train(criterion, inputs, labels, seed, epochs=20)
    assert (network(inputs).argmax(1) == labels).float().mean() > 0.45
    assert criterion.audit().memorising_since > 1
    assert not criterion.audit().predictable
    assert not criterion.audit().flagged.any()


def test_the_audit_goes_on_to_a_review():
    _, criterion, inputs, given, true = noisy_run("uniform", 0.4, 0)
    names = np.array(list("abcd"))
    review = raoloss.Review(criterion.audit(names), inputs.numpy())
    rows = review.next(20)
    review.answer(rows, names[true[rows]])
    assert (given != true)[rows].sum() >= 12
    assert review.audit.verified.sum() == 20


def test_a_space_says_where_errors_fall():
    """Two rows are equally surely of class 0. A sibling's label is the likelier slip, once siblings' are common."""
    space = raoloss.LabelSpace.from_hierarchy({label: f"group {label // 4}" for label in range(20)}, range(20))
    true = torch.arange(20).repeat(20)
    given = torch.where(torch.arange(400) % 3 == 0, true ^ 1, true)
    given[0], given[20] = 2, 7
    logits = F.one_hot(true).float() * (3 + torch.rand(400, 1, generator=torch.Generator().manual_seed(0)))
    logits[[0, 20]] = 1.5 * F.one_hot(true[0], 20)

    def doubts(space):
        criterion = SelfCorrectingLoss(400, 20, space)
        criterion(logits, given, torch.arange(400))
        return criterion.audit().error_probability[[0, 20]]

    (sibling, stranger), flat = doubts(space), doubts(None)
    assert flat[0] == pytest.approx(flat[1], abs=0.02)
    assert stranger < flat[0] < sibling
    assert doubts(raoloss.ConfusionTracker(20)) == pytest.approx(flat)


@pytest.mark.parametrize("n_classes", [60, 2100])  # the second has no transition matrix
def test_wrong_labels_among_many_classes_are_found(n_classes):
    generator, true = torch.Generator().manual_seed(0), torch.arange(1200) % 60
    given, criterion = noise.corrupt(true, 0.3, seed=0), SelfCorrectingLoss(len(true) + 1, n_classes)
    for _ in range(3):
        logits = torch.randn(len(true), n_classes, generator=generator) + 7 * F.one_hot(true, n_classes)
        criterion(logits, given, torch.arange(len(true)))
    audit = criterion.audit()
    assert (audit.flagged[:-1] == (given != true).numpy()).mean() > 0.95
    assert audit.given_label[-1] is None


def foreground_overlap(criterion, seed):
    torch.manual_seed(seed)
    masks = torch.zeros(16, 16, 16, dtype=torch.long)
    for mask, (row, column) in zip(masks, torch.randint(14, (16, 2)), strict=True):
        mask[row : row + 2, column : column + 2] = 1
    images = 1.5 * masks[:, None] + 0.5 * torch.randn(16, 1, 16, 16)
    network = nn.Sequential(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 2, 3, padding=1))
    optimizer = torch.optim.Adam(network.parameters(), 0.03)
    for _ in range(120):
        optimizer.zero_grad()
        criterion(network(images), masks).backward()
        optimizer.step()
    found, foreground = network(images).argmax(1) == 1, masks == 1
    return float((found & foreground).sum() / (found | foreground).sum())


def test_without_rows_it_finds_a_foreground_of_one_pixel_in_64_whenever_cross_entropy_does():
    ours = np.array([foreground_overlap(SelfCorrectingLoss(None, 2), seed) for seed in range(4)])
    plain = np.array([foreground_overlap(F.cross_entropy, seed) for seed in range(4)])
    assert np.median(ours) > 0.6
    assert (ours > plain - 0.05).all()


@pytest.mark.parametrize("seed", range(3))
def test_without_rows_it_resists_wrong_labels(seed):
    inputs, true = blobs(N, seed)
    criterion, given = SelfCorrectingLoss(None, K), noise.corrupt(true, 0.4, seed=seed)
    ours = train(lambda logits, target, _: criterion(logits, target), inputs, given, seed)
    assert accuracy(ours) > max(accuracy(train(cross_entropy, inputs, given, seed)) + 0.15, 0.83)
