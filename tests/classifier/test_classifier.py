import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from raoloss import FisherRaoLoss, LabelSpace, QCrossEntropyLoss, RobustClassifier, noise
from tests.classifier.conftest import birds

BLOBS, BLOB_LABELS = make_blobs(150, centers=3, random_state=1)


def test_it_learns_the_true_classes_from_a_messy_table(survey):
    _, trained_true, given, model = survey
    frame, true = birds(1000, seed=1)
    probabilities = model.predict_proba(frame)
    assert model.classes_.tolist() == ["01", "NA", "dodo", "heron"]
    assert model.score(frame, true) > 0.92
    assert probabilities.max(axis=1).mean() == pytest.approx(np.mean(given == trained_true), abs=0.05)
    assert model.trials_["weight"].sum() == pytest.approx(1)


def test_the_audit_finds_the_wrong_labels(survey):
    frame, true, given, model = survey
    audit, wrong = model.audit_.to_frame(), given != true
    assert audit.index.equals(frame.index)
    assert f1_score(wrong[1:], audit["flagged"][1:]) > 0.88
    assert np.nanmean(model.audit_.error_probability) == pytest.approx(wrong[1:].mean(), abs=0.04)
    assert not audit["flagged"][:3].any()
    assert audit["suggested_label"].iloc[0] == true[0]
    assert np.isnan(audit["error_probability"].iloc[0])


def test_prediction_finds_columns_by_name(survey):
    frame, *_, model = survey
    expected = model.predict_proba(frame)
    np.testing.assert_array_equal(model.predict_proba(frame.iloc[:, ::-1].assign(extra=1)), expected)
    np.testing.assert_array_equal(model.predict_proba(pl.from_pandas(frame)), expected)
    assert np.isfinite(model.predict_proba(frame.assign(habitat="moon", wing=None, note=None))).all()
    assert model.predict(frame[:0]).shape == (0,)
    with pytest.raises(ValueError, match="wing"):
        model.predict(frame.drop(columns="wing"))


def test_the_seed_alone_decides_and_nothing_global_moves(capfd):
    def global_state():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before, threads = global_state(), torch.get_num_threads()
    first, second, other = (RobustClassifier(random_state=seed).fit(BLOBS, BLOB_LABELS) for seed in (3, 3, None))
    np.testing.assert_array_equal(first.predict_proba(BLOBS), second.predict_proba(BLOBS))
    assert (first.predict_proba(BLOBS) != other.predict_proba(BLOBS)).any()
    assert (global_state(), torch.get_num_threads()) == (before, threads)
    assert capfd.readouterr() == ("", "")


def test_clean_overlap_is_hard_rather_than_wrong_and_costs_no_accuracy():
    X, y = make_blobs(31_000, centers=[[0, 0], [2.2, 0], [0, 2.2]], random_state=0)
    model = RobustClassifier().fit(X[:1000], y[:1000])
    assert model.audit_.flagged.mean() < 0.03
    assert model.audit_.hard.mean() > 0.1
    assert (
        model.score(X[1000:], y[1000:]) > LogisticRegression().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) - 0.005
    )


def test_weak_features_are_not_taken_for_wrong_labels():
    X, y = make_blobs(1500, centers=0.7 * np.eye(4), random_state=0)
    model = RobustClassifier().fit(X, y)
    assert model.audit_.flagged.mean() < 0.02
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.04)


def test_a_small_class_survives_heavy_noise():
    X, true = make_blobs([900, 60, 40], centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
    model = RobustClassifier(loss="cross-entropy").fit(X, noise.corrupt(true, 0.35, seed=0))
    assert (model.predict(X) == true)[true > 0].mean() > 0.85


def test_a_random_sample_reveals_errors_that_follow_the_features():
    X, true = make_blobs(1200, centers=[[0, 0], [7, 0], [0, 7]], random_state=0)
    given = np.where((true == 1) & (X[:, 1] > -0.5), 0, true)
    verified = np.random.default_rng(0).random(len(true)) < 0.15
    model = RobustClassifier(loss="fisher-rao").fit(
        X, np.where(verified, true, given), verified=verified, random_sample=verified, original_labels=given
    )
    audit = model.audit_
    assert audit.original_noise_rate == pytest.approx((given != true).mean(), abs=0.07)
    assert audit.transition_matrix[1, 0] > 0.5
    assert not audit.flagged[verified].any()
    assert model.score(X, true) > 0.97


def test_confirmed_suspects_are_trusted_but_not_taken_for_a_random_sample():
    X, y = make_blobs(1000, centers=[[0, 0], [3, 0]], random_state=0)
    verified = (X[:, 0] > 1.5) != y
    audit = RobustClassifier(loss="fisher-rao").fit(X, y, verified=verified).audit_
    assert (audit.error_probability[verified] == 0).all()
    assert audit.error_probability.mean() < 0.03


def test_weights_move_the_boundary():
    X, y = make_blobs([450, 50], centers=[[0], [1.5]], random_state=0)

    def recall(weights=None, **options):
        return RobustClassifier(loss="cross-entropy", **options).fit(X, y, weights).predict(X)[y == 1].mean()

    assert recall() + 0.25 < min(recall(class_weight="balanced"), recall(np.where(y, 9, 1)))


@pytest.mark.parametrize(
    ("loss", "name"),
    [
        (QCrossEntropyLoss(q=0.3), "QCrossEntropyLoss"),
        ("mse", "mse"),
        (torch.nn.CrossEntropyLoss(), "CrossEntropyLoss"),
    ],
)
def test_one_loss_can_be_forced(loss, name):
    model = RobustClassifier(loss=loss).fit(BLOBS, BLOB_LABELS == 1)
    assert set(model.trials_["loss"]) == {name}
    assert model.predict(BLOBS).dtype == bool
    assert model.score(BLOBS, BLOB_LABELS == 1) > 0.97


def test_a_label_space_adds_curved_candidates_that_learn_through_the_noise():
    space = LabelSpace.from_hierarchy({"cat": "pet", "dog": "pet", "car": "machine", "van": "machine"})
    labels = np.array(["dog", "car", "cat"])[BLOB_LABELS]
    given = np.where((labels == "dog") & (np.arange(len(labels)) % 4 == 0), "cat", labels)
    model = RobustClassifier(label_space=space, random_state=0).fit(BLOBS, given)
    curved = model.trials_.query("loss == 'curved-fisher-rao'")
    assert curved["agreement"].min() > np.mean(given == labels) - 0.05
    assert model.score(BLOBS, labels) > 0.97


@pytest.mark.parametrize("ordered", [True, False])
def test_an_ordered_categorical_declares_its_neighbours_alike(ordered, monkeypatch):
    def learn(problem, method, progress):
        raise StopIteration(method.similarity)

    monkeypatch.setattr("raoloss.classifier.fitting.learn", learn)
    with pytest.raises(StopIteration) as stop:
        RobustClassifier().fit(BLOBS, pd.Categorical.from_codes(BLOB_LABELS, ["low", "medium", "high"], ordered))
    high, low, medium = [1, 1 / 16, 1 / 4], [1 / 16, 1, 1 / 4], [1 / 4, 1 / 4, 1]
    np.testing.assert_equal(stop.value.value, [high, low, medium] if ordered else None)


def test_a_wide_sparse_matrix_and_a_list_of_texts():
    wide = sparse.hstack([sparse.random(150, 3000, 0.002, random_state=0), np.eye(3)[BLOB_LABELS]])
    assert RobustClassifier().fit(wide, BLOB_LABELS).score(wide, BLOB_LABELS) == 1
    texts = [f"{['rain', 'sun', 'snow'][label]} is expected on day {day}" for day, label in enumerate(BLOB_LABELS)]
    assert RobustClassifier().fit(texts, BLOB_LABELS).predict(["more snow to come"]).tolist() == [2]


@pytest.mark.parametrize(
    ("options", "labels", "arguments", "message"),
    [
        ({}, np.zeros(150), {}, "only one class"),
        ({}, BLOBS[:, 0], {}, "continuous"),
        ({}, np.arange(150), {}, "nearly unique"),
        ({}, [None] * 150, {}, "no label"),
        ({}, BLOB_LABELS[:10], {}, "10 entries, but X has 150 rows"),
        ({}, BLOB_LABELS, {"verified": [3, 7]}, "verified must be True or False for each"),
        ({}, BLOB_LABELS, {"sample_weight": -np.ones(150)}, "not negative"),
        ({"loss": "focal"}, BLOB_LABELS, {}, "loss must be one of"),
        ({"loss": FisherRaoLoss(torch.ones(3))}, BLOB_LABELS, {}, "weight="),
        ({"loss": FisherRaoLoss(label_smoothing=0.3)}, BLOB_LABELS, {}, "label_smoothing="),
        ({"loss": torch.nn.NLLLoss()}, BLOB_LABELS, {}, "got NLLLoss"),
        ({"cv": 1}, BLOB_LABELS, {}, "cv must be"),
        ({}, BLOB_LABELS, {"groups": [1, 2]}, "groups must have one entry for each"),
        ({}, BLOB_LABELS, {"groups": np.zeros(150)}, "at least two groups"),
        ({"class_weight": {5: 2.0}}, BLOB_LABELS, {}, "label 5"),
        ({"device": "gpu"}, BLOB_LABELS, {}, "device must be"),
    ],
)
def test_bad_input_is_named(options, labels, arguments, message):
    with pytest.raises(ValueError, match=message):
        RobustClassifier(**options).fit(pd.DataFrame(BLOBS), labels, **arguments)
