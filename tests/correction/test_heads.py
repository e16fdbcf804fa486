"""A single logit, tags and tokens."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics import average_precision_score, f1_score
from torch.testing import assert_close

from raoloss import InputError, SelfCorrectingLoss, audit_labels, noise
from tests.correction.test_learning import blobs, train

N, TAGS = 1200, ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def tagged(n_rows, seed):
    inputs = torch.randn(n_rows, 20, generator=torch.Generator().manual_seed(seed))
    return inputs, (inputs[:, :4] + inputs[:, 4:8] > torch.tensor([0, 0.5, 1, 1.8])).float()


def binary_cross_entropy(logits, target, rows):
    return F.binary_cross_entropy_with_logits(logits, target)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("missed", "spurious", "least_gain"), [(0, 0, -0.01), (0.25, 0.05, 0.05)])
def test_tags_are_learnt_at_least_as_by_binary_cross_entropy(missed, spurious, least_gain, seed):
    (inputs, true), (test_inputs, test_tags) = tagged(N, seed), tagged(2000, 99)
    wrong = torch.rand(N, 4, generator=torch.Generator().manual_seed(seed + 9)) < torch.where(
        true == 1, missed, spurious
    )
    given, criterion = (true - wrong.float()).abs(), SelfCorrectingLoss(N, 4)
    networks = (train(loss, inputs, given, seed, epochs=20) for loss in (criterion, binary_cross_entropy))
    ours, plain = (average_precision_score(test_tags, network(test_inputs).detach()) for network in networks)
    assert ours > plain + least_gain
    audit = criterion.audit(list("abcd"))
    assert list(audit.parts) == list("abcd")
    assert f1_score(wrong.ravel(), audit.flagged.ravel()) > 0.7 if missed else audit.flagged.mean() < 0.01


@pytest.mark.parametrize(("n_classes", "shape"), [(1, (-1,)), (2, (-1, 1))])
def test_a_single_logit_is_corrected_audited_and_saved(n_classes, shape):
    inputs, true = blobs(N, 0, (1, 1))
    given, criterion = noise.corrupt(true, 0.25, seed=0), SelfCorrectingLoss(N, n_classes)
    network = train(lambda z, y, rows: criterion(z.view(shape), y, rows), inputs, given.float(), 0, (20, 128, 1), 15)
    loaded = SelfCorrectingLoss(N, n_classes)
    loaded.load_state_dict(criterion.state_dict())
    assert f1_score(given != true, loaded.audit().flagged) > 0.9
    assert (loaded.targets(given, torch.arange(N)).round() == true).float().mean() > 0.95
    assert (loaded.probabilities(network(inputs)).round()[:, 0] == true).float().mean() > 0.95


@pytest.mark.parametrize("shape", [(6, 3), (6, 3, 2, 4)])
def test_before_it_corrects_tags_are_weighed_as_by_torch(shape):
    generator = torch.Generator().manual_seed(0)
    logits, tags = torch.randn(shape, generator=generator), torch.randint(2, shape, generator=generator).float()
    weights = {"weight": torch.tensor([1.0, 2, 3]), "pos_weight": torch.tensor([5.0, 1, 2])}
    spread = {name: weight.view(3, *[1] * (len(shape) - 2)) for name, weight in weights.items()}
    for reduction in ("none", "mean"):
        expected = F.binary_cross_entropy_with_logits(logits, tags, reduction=reduction, **spread)
        assert_close(SelfCorrectingLoss(None, 3, reduction=reduction, **weights)(logits, tags), expected)
    with pytest.raises(InputError, match="For mixup"):
        SelfCorrectingLoss(None, 3)(logits, tags / 2)


def sentences(n_rows, seed):
    """True and given tags as numbers, and a good model's logits. Each sentence has one name of two words."""
    rng = np.random.default_rng(seed)
    true = [np.zeros(length, int) for length in np.sort(rng.integers(4, 12, n_rows))]
    for tags in true:
        start = rng.integers(len(tags) - 1)
        tags[start : start + 2] = rng.choice([[1, 2], [3, 4]])
    given = [tags * (rng.random() > 0.2) for tags in true]  # a fifth of the names are missed
    return true, given, [4.5 * np.eye(5)[tags] + 1.3 * rng.standard_normal((len(tags), 5)) for tags in true]


def invalid_transitions(rows):
    pairs = (pair for row in rows for pair in zip(["O", *row], row, strict=False))
    return sum(str(new)[0] == "I" and old[1:] != new[1:] for old, new in pairs)


def test_tokens_of_any_lengths_are_audited_with_valid_suggestions():
    (true, given, logits), criterion = sentences(300, 0), SelfCorrectingLoss(300, 5)

    def padded(rows, value):
        return torch.nn.utils.rnn.pad_sequence([*map(torch.tensor, rows)], batch_first=True, padding_value=value)

    for start in [0, 100, 200] * 2:  # each batch is longer than the one before
        some = slice(start, start + 100)
        criterion(padded(logits[some], torch.nan).mT, padded(given[some], -100), torch.arange(300)[some])
    audit = criterion.audit(TAGS)
    assert f1_score((padded(true, 0) != padded(given, 0)).ravel(), audit.flagged.ravel()) > 0.8
    assert invalid_transitions(audit.suggested_label.tolist()) == 0
    assert invalid_transitions([audit.parts["labels"].suggested_label.tolist()]) > 0  # each token on its own


def test_audit_labels_suggests_valid_sequences_and_leaves_other_schemes_alone():
    _, given, logits = sentences(300, 1)
    probabilities = [torch.tensor(some).softmax(1).numpy() for some in logits]
    audit = audit_labels([np.array(TAGS)[tags] for tags in given], probabilities, TAGS)
    assert invalid_transitions([audit.parts["labels"].suggested_label.tolist()]) > 0
    assert invalid_transitions([row.tolist() for row in audit.suggested_label]) == 0
    assert np.concatenate(audit.flagged).sum() > 60

    inside_first = np.array(TAGS)[[0, 2, 1, 4, 3]]  # as in IOB1, names begin with I-
    audit = audit_labels([inside_first[tags] for tags in given], probabilities, inside_first)
    assert np.concatenate(audit.suggested_label).tolist() == audit.parts["labels"].suggested_label.tolist()
