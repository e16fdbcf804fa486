"""Loops with weights, samplers, repeats and other options, in which correcting must do no harm."""

import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score

from raoloss import SelfCorrectingLoss, noise
from tests.correction.test_learning import K, N, accuracy, blobs, cross_entropy, perceptron, train

both_seeds = pytest.mark.parametrize("seed", range(2))


def smoothed(logits, target, rows):
    return F.cross_entropy(logits, target, label_smoothing=0.3)


@both_seeds
@pytest.mark.parametrize("balance", ["weights", "sampler", "logit adjustment"])
def test_balancing_rare_classes_does_as_well_as_with_cross_entropy(balance, seed):
    skew = (1, 0.1, 0.05, 0.02)
    inputs, labels = blobs(2 * N, seed, skew, distance=3)
    shares = labels.bincount() / len(labels)
    weight, adjustment = 1 / shares if balance == "weights" else None, shares.log() * (balance == "logit adjustment")

    def trained(loss):
        order = (lambda: torch.multinomial(1 / shares[labels], 2 * N, True)) if balance == "sampler" else None
        return train(lambda z, *rest: loss(z + adjustment, *rest), inputs, labels, seed, (20, 16, K), 10, order)

    criterion = SelfCorrectingLoss(2 * N, K, weight=weight)
    ours, plain = trained(criterion), trained(lambda logits, target, rows: F.cross_entropy(logits, target, weight))
    assert accuracy(ours, skew, 3) > accuracy(plain, skew, 3) - 0.02
    assert accuracy(ours, distance=3) > accuracy(plain, distance=3) - 0.03
    assert criterion.audit().flagged.mean() < 0.04


@both_seeds
def test_rows_that_never_come_change_little(seed):
    inputs, true = blobs(600, seed)
    given = noise.corrupt(true, 0.3, seed=seed)
    exact, roomy = (accuracy(train(SelfCorrectingLoss(n_rows, K), inputs, given, seed)) for n_rows in (600, 50_000))
    assert roomy > exact - 0.02


@both_seeds
def test_each_row_three_times_in_a_batch_is_level_with_smoothed_cross_entropy(seed):
    inputs, labels = blobs(N, seed, distance=2.5)

    def repeated():
        return torch.randperm(N)[: N // 3].repeat_interleave(3)

    networks = (
        train(loss, inputs, labels, seed, epochs=15, order=repeated) for loss in (SelfCorrectingLoss(N, K), smoothed)
    )
    ours, plain = (accuracy(network, distance=2.5) for network in networks)
    assert ours > plain - 0.01


@both_seeds
def test_the_validation_loss_picks_a_good_epoch_and_the_probabilities_are_calibrated(seed):
    (inputs, true), (held_out, held_out_true) = blobs(N, seed, distance=3.5), blobs(2000, 99, distance=3.5)
    given, held_out_given = (noise.corrupt(labels, 0.3, "pair", seed) for labels in (true, held_out_true))
    criterion, history = SelfCorrectingLoss(N, K), []

    def validate(network):
        with torch.no_grad():
            logits = network(held_out)
            losses = (loss(logits, held_out_given, None).item() for loss in (criterion, cross_entropy))
            history.append((*losses, accuracy(network, distance=3.5)))

    network = train(criterion, inputs, given, seed, (20, 64, K), 15, after_epoch=validate)
    assert min(history)[2] > max(epoch[2] for epoch in history) - 0.015
    assert min(history, key=lambda epoch: epoch[1])[2] < min(history)[2]  # cross entropy picks a worse one
    logits = network(held_out).detach()
    calibrated, raw = (some.amax(1).mean().item() for some in (criterion.probabilities(logits), logits.softmax(1)))
    assert abs(calibrated - history[-1][2]) < 0.5 * abs(raw - history[-1][2])


@both_seeds
def test_the_probabilities_undo_most_of_the_doubt_that_a_short_run_leaves(seed):
    (inputs, true), (held_out, held_out_true) = blobs(N, seed, distance=3.5), blobs(2000, 99, distance=3.5)
    criterion = SelfCorrectingLoss(N, K)
    network = train(criterion, inputs, noise.corrupt(true, 0.3, seed=seed), seed, (20, 64, K), 3)
    logits = network(held_out).detach()
    right = (logits.argmax(1) == held_out_true).float().mean()
    calibrated, raw = (some.amax(1).mean() for some in (criterion.probabilities(logits), logits.softmax(1)))
    assert abs(calibrated - right) < abs(raw - right) / 3


@both_seeds
def test_rows_of_no_class_stay_unsure(seed):
    """Three clusters of 23 have random labels, and lie among the others."""
    generator, true = torch.Generator().manual_seed(seed), torch.arange(4 * N) % 23
    points = torch.randn(23, 8, generator=generator)[true] + 0.6 * torch.randn(4 * N, 8, generator=generator)
    given = torch.where(true < 20, true, torch.randint(20, true.shape, generator=generator))[: 2 * N]
    losses = SelfCorrectingLoss(2 * N, 20), cross_entropy
    ours, plain = (
        roc_auc_score(true[2 * N :] < 20, network(points[2 * N :]).softmax(1).amax(1).detach())
        for network in (train(loss, points[: 2 * N], given, seed, (8, 32, 20), 20) for loss in losses)
    )
    assert ours > plain - 0.02


@both_seeds
def test_a_linear_model_of_many_overlapping_classes_is_level_with_cross_entropy(seed):
    inputs, labels = blobs(2 * N, seed, (1,) * 20, 2.5)
    networks = (
        train(loss, inputs, labels, seed, (20, 20), 15) for loss in (SelfCorrectingLoss(2 * N, 20), cross_entropy)
    )
    ours, plain = (accuracy(network, (1,) * 20, 2.5) for network in networks)
    assert ours > plain - 0.01


@both_seeds
@pytest.mark.parametrize(("n_logits", "n_rows"), [(1, N), (2, N), (2, None)])
def test_a_boundary_that_is_learnt_late_is_not_taken_for_noise(n_logits, n_rows, seed):
    """Two classes of ten clusters each. The first fit is almost linear, and is sure that whole clusters are wrong."""
    centres = 1.5 * torch.randn(20, 6, generator=torch.Generator().manual_seed(seed))
    points = centres.repeat(120, 1) + 0.4 * torch.randn(2 * N, 6, generator=torch.Generator().manual_seed(9))
    labels, criterion = torch.arange(2 * N) % 2, SelfCorrectingLoss(n_rows, 2)
    widths = (6, 32, n_logits)
    network = train(lambda z, y, rows: criterion(z, y, n_rows and rows), points[:N], labels[:N], seed, widths, 20)
    predicted = F.pad(network(points[N:]), (2 - n_logits, 0)).argmax(1)
    assert (predicted == labels[N:]).float().mean() > 0.97
    assert n_rows is None or criterion.audit().flagged.mean() < 0.02


@both_seeds
def test_a_wide_network_is_corrected_before_it_memorises(seed):
    (inputs, true), (test_inputs, test_labels) = (blobs(N, one, (1, 1, 1), 4, 100) for one in (seed, 99))
    given = noise.corrupt(true, 0.35, seed=seed)
    networks = (
        train(loss, inputs, given, seed, (100, 256, 3), 12) for loss in (SelfCorrectingLoss(N, 3), cross_entropy)
    )
    ours, plain = ((network(test_inputs).argmax(1) == test_labels).float().mean() for network in networks)
    assert ours > plain + 0.1


@both_seeds
def test_mixup_on_its_targets_beats_mixup_on_the_labels(seed):
    inputs, true = blobs(N, seed)
    given = noise.corrupt(true, 0.4, seed=seed)

    def with_mixup(criterion):
        torch.manual_seed(seed)
        network = perceptron(20, 128, K)
        optimizer = torch.optim.Adam(network.parameters(), 0.01)
        for rows in torch.cat([torch.randperm(N) for _ in range(20)]).split(150):
            if criterion:
                criterion.observe(network(inputs[rows]), given[rows], rows)
            targets = criterion.targets(given[rows], rows) if criterion else F.one_hot(given[rows]).float()
            share = torch.distributions.Beta(0.4, 0.4).sample()
            mixed, targets = (some.lerp(some.flip(0), share) for some in (inputs[rows], targets))
            optimizer.zero_grad()
            F.cross_entropy(network(mixed), targets).backward()
            optimizer.step()
        return accuracy(network)

    assert with_mixup(SelfCorrectingLoss(N, K)) > with_mixup(None) + 0.05
