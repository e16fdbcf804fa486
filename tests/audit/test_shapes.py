"""Tokens, pixels and multi-label matrices, against the flat audit and the known wrong labels."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score

from raoloss import InputError, audit_labels, noise


def tokens(seed=0, shape=(60, 12)):
    rng = np.random.default_rng(seed)
    true = rng.integers(3, size=shape)
    evidence = softmax(4 * (rng.standard_normal((*shape, 3)) + 4 * np.eye(3)[true]), axis=-1)
    return noise.corrupt(true, 0.2, seed=seed), true, evidence @ noise.uniform_transition(3, 0.2)


def f1(flagged, wrong):
    return 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum())


def test_padded_and_ragged_tokens_get_one_audit():
    given, true, chances = tokens()
    lengths = np.arange(60) % 13
    real = np.arange(12) < lengths[:, None]
    flat = audit_labels(given[real], chances[real])
    padded = audit_labels(np.where(real, given, -100), np.where(real[..., None], chances, np.nan))
    np.testing.assert_allclose(np.sort(padded.error_probability[real]), np.sort(flat.error_probability), atol=1e-6)
    assert np.isnan(padded.error_probability[~real]).all()
    assert f1(padded.flagged, real & (given != true)) > 0.9

    names = np.array(["O", "PER", "PLACE"])
    sentences = [names[row[:length]].tolist() for row, length in zip(given, lengths, strict=True)]
    ragged = audit_labels(sentences, [row[:length] for row, length in zip(chances, lengths, strict=True)])
    assert [len(row) for row in ragged.flagged] == lengths.tolist()
    assert np.concatenate(ragged.suggested_label).tolist() == names[padded.suggested_label[real]].tolist()
    np.testing.assert_array_equal(ragged.row_error_probability, padded.row_error_probability)
    assert ragged.row_error_probability[5] == padded.error_probability[5, :5].max()
    np.testing.assert_array_equal(ragged.to_frame()[["row", "position"]], np.argwhere(real))


@pytest.mark.parametrize("shape", [(10, 8, 9), (90, 3, 3)])
def test_pixels_with_the_classes_second_or_last(shape):
    given, true, chances = tokens(shape=shape)
    masks = given.astype(np.uint8)
    masks[:, 0, 0] = 255
    last = audit_labels(masks, chances, ignore_index=255)
    second = audit_labels(torch.tensor(masks), torch.tensor(chances).movedim(-1, 1), ignore_index=255)
    np.testing.assert_array_equal(last.error_probability, second.error_probability)
    assert f1(last.flagged, (masks != true) & (masks != 255)) > 0.9
    assert (last.suggested_label[:, 0, 0] == 255).all()


@pytest.mark.parametrize("seed", range(3))
def test_tags_that_go_wrong_mostly_at_unclear_words_are_not_taken_for_overlap(seed):
    rng = np.random.default_rng(seed)
    true, clarity = rng.integers(3, size=(300, 20)), rng.random((300, 20))
    rate = 0.5 * (1 - clarity) ** 1.5
    given = np.where(rng.random(true.shape) < rate, (true + rng.integers(1, 3, true.shape)) % 3, true)
    chances = np.where(np.eye(3)[true], 1 - rate[..., None], rate[..., None] / 2)
    audit, as_table = audit_labels(given, chances), audit_labels(given.ravel(), chances.reshape(-1, 3))
    assert audit.flagged.sum() > 1.5 * as_table.flagged.sum() + 50
    assert (given != true)[audit.flagged].mean() > 0.95
    np.testing.assert_array_equal(audit.flagged | audit.hard, given != true)
    assert f"{audit.hard.sum()} more disputed" in repr(audit)


BIO = np.array(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])


def named_entities(seed):
    """Sentences with a name at tokens 2 to 4, of which a fifth are given the other type."""
    rng = np.random.default_rng(seed)
    is_place, is_wrong = rng.random((2, 300, 1)) < [[[0.5]], [[0.2]]]
    person = np.array([0, 0, 1, 2, 2, 0, 0])
    true, given = (person + 2 * (person > 0) * place for place in (is_place, is_place ^ is_wrong))
    logits = 3 * np.eye(5)[true] + 1.5 * rng.standard_normal((*true.shape, 5)) * (person > 0)[:, None]
    return given, true, softmax(logits, axis=-1)


@pytest.mark.parametrize("seed", range(3))
def test_a_token_is_judged_with_its_entity_and_ranked_better_than_by_its_own_probability(seed):
    given, true, chances = named_entities(seed)
    audit, wrong = audit_labels(BIO[given], chances, BIO), (given != true).ravel()
    own = -np.take_along_axis(chances, given[..., None], axis=-1).ravel()
    assert average_precision_score(wrong, audit.error_probability.ravel()) > average_precision_score(wrong, own) + 0.05
    np.testing.assert_array_equal(audit.flagged, audit.suggested_label != BIO[given])
    for row in audit.suggested_label:
        assert all(new[0] != "I" or old[1:] == new[1:] for old, new in zip(["O", *row], row, strict=False))


def test_entities_are_listed_whole_whether_given_or_missed():
    given, true, _ = named_entities(0)
    given[:20] = 0
    chances = softmax(5 * np.eye(5)[true] + np.random.default_rng(0).random((*true.shape, 5)), axis=-1)
    found = audit_labels(BIO[given], chances, BIO).entities()
    assert found[["row", "start", "end"]].to_numpy().tolist() == [[row, 2, 5] for row in range(300)]
    assert found["given_label"].tolist() == list(map(tuple, BIO[given[:, 2:5]]))
    assert found["suggested_label"].tolist() == list(map(tuple, BIO[true[:, 2:5]]))
    assert found["flagged"].tolist() == (given != true).any(axis=1).tolist()


def test_flat_labels_can_be_ignored_too():
    given, _, chances = (part.reshape(720, -1).squeeze() for part in tokens())
    given[0] = 9
    assert np.isnan(audit_labels(given, chances, ignore_index=9).error_probability).nonzero()[0].tolist() == [0]


@pytest.mark.parametrize("seed", range(3))
def test_each_column_of_a_multi_label_matrix_has_its_own_noise(seed):
    rng = np.random.default_rng(seed)
    true, rates = rng.random((1500, 4)) < [0.3, 0.5, 0.2, 0], np.array([0.1, 0.2, 0, 0])
    given = (true ^ (rng.random(true.shape) < rates)).astype(int)
    chances = rates + (1 - 2 * rates) * expit(5 * (rng.standard_normal(true.shape) + 5 * (true - 0.5)))
    given[:5, 0] = -100
    audit = audit_labels(pd.DataFrame(given, columns=list("abcd")), chances)
    assert f1(audit.flagged[5:], (given != true)[5:]) > 0.88
    assert [audit.parts[name].error_probability.mean() for name in "abcd"] == pytest.approx(rates, abs=0.04)
    np.testing.assert_array_equal(audit.suggested_label != given, audit.flagged)


GIVEN, _, CHANCES = tokens()


@pytest.mark.parametrize(
    ("labels", "probabilities", "message"),
    [
        (GIVEN, CHANCES[1:], "60 rows, got 59"),
        (GIVEN, CHANCES[:, 1:], r"Got \(11, 3\) for labels of shape \(12,\)"),
        (GIVEN, CHANCES[..., 0], "not all 0, 1 or ignored"),
        (GIVEN % 2, np.log(CHANCES[..., 0]), "sigmoid"),
        (GIVEN, np.log(CHANCES), "softmax"),
        (np.full_like(GIVEN, -100), CHANCES, "empty or ignored"),
    ],
)
def test_errors_say_what_is_wrong(labels, probabilities, message):
    with pytest.raises(InputError, match=message):
        audit_labels(labels, probabilities)
