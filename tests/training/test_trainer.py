import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn
from torch.testing import assert_close

import raoloss
from raoloss.training import Member, Recipe, StackTrainer

ROWS, COLUMNS, CLASSES, BATCH, EPOCHS = 50, 7, 3, 16, 3
RNG = np.random.default_rng(0)
X = RNG.standard_normal((ROWS, COLUMNS)).astype(np.float32)
LOSSES = ["fisher-rao", "fisher-rao", "mse", "cross-entropy"]


def members(decay=0.1):
    rng = np.random.default_rng(1)
    return [
        Member(
            raoloss.get_loss(name).kernel,
            learning_rate=0.01 * (1 + seed),
            labels=rng.integers(CLASSES, size=ROWS),
            seed=seed,
            row_weights=[None, rng.random(ROWS) < 0.7, rng.random(ROWS), None][seed],
            weight_decay=decay * (seed % 2),
        )
        for seed, name in enumerate(LOSSES)
    ]


def train(inputs, stack, **recipe):
    trainer = StackTrainer(inputs, CLASSES, stack, Recipe(batch_size=BATCH, order_seed=5, **recipe))
    for _ in range(EPOCHS):
        trainer.run_epoch()
    return trainer.network.logits(inputs).cpu()


def train_with_torch(name, member, hidden, optimizer):
    torch.manual_seed(member.seed)
    widths = (COLUMNS, *hidden, CLASSES)
    layers = [nn.Linear(widths[i], widths[i + 1]) for i in range(len(widths) - 1)]
    model = nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])
    stepper = optimizer(model.parameters(), lr=member.learning_rate, weight_decay=0)
    loss, order = raoloss.get_loss(name, reduction="none"), np.random.default_rng(5)
    weights = torch.ones(ROWS) if member.row_weights is None else torch.tensor(member.row_weights).float()
    for _ in range(EPOCHS):
        for rows in torch.tensor(order.permutation(ROWS)).split(BATCH):
            stepper.zero_grad()
            each = loss(model(torch.tensor(X)[rows]), torch.tensor(member.labels)[rows])
            (each @ weights[rows] / weights[rows].sum().clamp_min(1e-9)).backward()
            stepper.step()
            for parameter in model.parameters():
                parameter.data *= 1 - member.learning_rate * member.weight_decay
    return model(torch.tensor(X)).detach()


@pytest.mark.parametrize("hidden", [(), (6, 5)])
@pytest.mark.parametrize(("name", "optimizer"), [("sgd", torch.optim.SGD), ("adamw", torch.optim.AdamW)])
def test_each_member_matches_an_ordinary_torch_loop(hidden, name, optimizer):
    stack = members()
    expected = [train_with_torch(loss, member, hidden, optimizer) for loss, member in zip(LOSSES, stack, strict=True)]
    assert_close(train(X, stack, hidden=hidden, optimizer=name), torch.stack(expected), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_a_sparse_member_matches_itself_alone(optimizer):
    inputs, stack = sparse.csr_matrix(X * (np.abs(X) > 1.5)), members()
    alone = torch.cat([train(inputs, [member], hidden=(4,), optimizer=optimizer) for member in stack])
    assert_close(train(inputs, stack, hidden=(4,), optimizer=optimizer), alone, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize(("optimizer", "kept"), [("sgd", np.abs(X) > 1.5), ("adamw", True)])
def test_sparse_input_matches_dense(optimizer, kept, form):
    dense, stack = X * kept, members(decay=0)
    expected = train(dense, stack, optimizer=optimizer)
    assert_close(train(form(dense), stack, optimizer=optimizer), expected, rtol=1e-4, atol=1e-5)


def test_a_pickled_trainer_goes_on_as_the_original_does():
    trainer = StackTrainer(X, CLASSES, members(), Recipe(optimizer="adamw"))
    trainer.run_epoch()
    resumed = pickle.loads(pickle.dumps(trainer))
    for one in (trainer, resumed):
        one.run_epoch()
    assert_close(resumed.network.logits(X), trainer.network.logits(X))


def test_mixed_precision_follows_full_precision(monkeypatch):
    monkeypatch.setattr("raoloss.training.trainer.fastest_dtype", lambda device: torch.bfloat16)
    full, mixed = (train(X, members(), hidden=(6, 5), optimizer="adamw", mixed_precision=one) for one in (False, True))
    assert 0 < (mixed - full).abs().mean() < 0.03 * full.std()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_cuda_matches_cpu(form):
    expected = train(form(X), members(), hidden=(4,), optimizer="adamw")
    assert_close(train(form(X), members(), hidden=(4,), optimizer="adamw", device="cuda"), expected, rtol=0, atol=1e-3)


def test_labels_of_the_wrong_length_are_refused():
    with pytest.raises(ValueError, match="labels must have one entry for each of the 10 rows, got 50"):
        StackTrainer(X[:10], CLASSES, members()[:1], Recipe())


@pytest.mark.parametrize("device", ["cuda:99", "mps:99", "xpu:99", "hpu", "xla", "meta", "gpu"])
def test_an_absent_device_is_refused(device):
    with pytest.raises(ValueError, match=f"device .*{device}"):
        StackTrainer(X, CLASSES, members(), Recipe(device=device))


def test_input_scales_train_as_scaled_inputs_do():
    scales, recipe = np.linspace(0, 2, COLUMNS, dtype=np.float32), {"hidden": (6,), "optimizer": "adamw"}
    stack = members()[:1]
    scaled = train(X, [replace(stack[0], input_scales=scales)], **recipe)
    assert_close(scaled, train(X * scales, stack, **recipe), atol=1e-4, rtol=0)
