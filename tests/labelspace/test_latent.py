import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from torch.testing import assert_close
from torch.utils.data import DataLoader

from raoloss.errors import InputError
from raoloss.labelspace import CurriculumSampler, ExampleCurvedLoss, LatentSpace, autoencode

LABELS = np.arange(900) % 3
# On a line, with unit variance: class 1 lies between 0 and 2, and nearer to 0.
CENTRES = np.array([-2.0, 0.0, 4.0])
POINTS = (CENTRES[LABELS] + np.random.default_rng(0).normal(size=900))[:, None]
POINTS[[1, 4], 0] = -1, 2  # two of class 1, each halfway to another class


@pytest.fixture(scope="module")
def latent():
    return LatentSpace(POINTS, LABELS)


def test_example_similarity_is_the_posterior_of_gaussian_classes(latent):
    posterior = torch.tensor(-((POINTS - CENTRES) ** 2) / 2).softmax(1)
    assert (latent.similarity(range(900)) - posterior).abs().mean() < 0.02


@pytest.mark.parametrize(
    "kind", [np.asarray, sparse.csr_matrix, lambda rows: torch.tensor(rows).bfloat16().view(-1, 4, 5)]
)
def test_autoencoder_finds_the_alike_classes_and_leaves_the_global_generator_alone(kind):
    random = np.random.default_rng(0)
    patterns = random.normal(size=(2, 20)).repeat(2, axis=0) + 0.4 * random.normal(size=(4, 20))
    labels = np.arange(200) % 4
    state = torch.get_rng_state()
    codes = autoencode(kind(patterns[labels] + 0.3 * random.normal(size=(200, 20))), 3, steps=40)
    assert torch.equal(torch.get_rng_state(), state)
    assert codes.shape == (200, 3)
    assert LatentSpace(codes, labels).space.similarity.fill_diagonal_(0).argmax(1).tolist() == [1, 0, 3, 2]


def test_autoencoder_learns_to_keep_the_main_direction():
    random = np.random.default_rng(0)
    cause = random.normal(size=(300, 1))
    inputs = np.hstack([cause + 0.1 * random.normal(size=(300, 8)), 1000 * random.normal(size=(300, 8))])
    assert abs(np.corrcoef(autoencode(inputs, 1, steps=60)[:, 0], cause[:, 0])[0, 1]) > 0.95


def test_each_example_is_forgiven_for_the_class_that_it_resembles(latent):
    loss = ExampleCurvedLoss(latent, strength=0.45, reduction="none")
    examples, target = torch.tensor([1, 4]), torch.tensor([1, 1])
    says_0, says_1, says_2 = (loss(10 * torch.eye(3)[[guess, guess]], target, examples) for guess in range(3))
    assert says_1.max() < 1e-3
    assert 0.5 < says_0[0] < 1.5 < says_0[1]
    assert 0.5 < says_2[1] < 1.5 < says_2[0]


def test_example_loss_at_strength_zero_is_cross_entropy(latent):
    logits, target = torch.tensor([[1e4, 0, 0], [1, 2, 3], [0, 1, 0]]), torch.tensor([1, 2, -100])
    weight = torch.tensor([1.0, 2.0, 3.0])
    loss = ExampleCurvedLoss(latent, strength=0, weight=weight)
    assert_close(loss(logits, target, torch.arange(3)), torch.nn.functional.cross_entropy(logits, target, weight))


def test_sampler_keeps_every_example_and_turns_to_the_confusable_ones(latent):
    loader = DataLoader(range(900), batch_size=64, sampler=CurriculumSampler(latent, revisits=2, warmup=2))
    visits = [torch.cat(list(loader)).bincount().numpy() for _ in range(3)]
    on_a_border = np.abs(POINTS[:, 0] + 1) < 0.3
    assert all(epoch.min() >= 1 and epoch.sum() == len(loader.sampler) == 2700 for epoch in visits)
    first, second, third = (epoch[on_a_border].mean() for epoch in visits)
    assert first == pytest.approx(3, abs=0.4)
    assert first + 1 < second < third - 1


def test_sampler_resumes(latent):
    whole, resumed = CurriculumSampler(latent), CurriculumSampler(latent)
    first, second = list(whole), list(whole)
    resumed.set_epoch(1)
    assert list(resumed) == second != first


def test_a_wrong_label_does_not_make_an_example_confusable():
    labels, clearest = LABELS.copy(), POINTS.argmax()
    labels[clearest] = 0
    assert LatentSpace(POINTS, labels).confusability()[clearest] < 0.01


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda latent: LatentSpace(POINTS, LABELS[:5]), "each of the 900 vectors"),
        (lambda latent: LatentSpace(POINTS, LABELS, classes=range(4)), "none of 3"),
        (lambda latent: LatentSpace(POINTS[:3], ["cat", None, "dog"]), "no label"),
        (lambda latent: LatentSpace(POINTS[:3], pd.Series([0, None, 1], dtype="Int64")), "no label"),
        (lambda latent: autoencode(np.full((3, 2), np.nan)), "finite"),
        (lambda latent: autoencode(["a text", "another"]), "row of numbers"),
        (lambda latent: ExampleCurvedLoss(latent, strength=0.5), "strength"),
        (lambda latent: ExampleCurvedLoss(latent)(torch.zeros(2, 3), torch.tensor([0, 1]), [0]), r"shape \(1, 3\)"),
        (lambda latent: CurriculumSampler(latent, revisits=-1), "revisits"),
    ],
)
def test_bad_input_is_named(latent, act, message):
    with pytest.raises(InputError, match=message):
        act(latent)
