"""`finetune=True`, on a tiny BERT with random weights."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from numpy.testing import assert_allclose

import raoloss
from raoloss.classifier import model_file
from raoloss.classifier.folds import make_folds
from raoloss.classifier.learners import fine_tuning
from raoloss.classifier.problem import Problem
from raoloss.classifier.rows import read_rows
from raoloss.errors import InputError
from raoloss.features import networks
from raoloss.features.pretrained import Encoder
from raoloss.features.top_layers import TopLayers, frozen_states
from tests.features.mock_hub import WORDS, forget_encoders, save_bert
from tests.workflow.reviewing import succeed

N_ROWS = 90
TRUE = np.arange(N_ROWS) % 2
FOLDS = make_folds(None, None, TRUE, np.arange(N_ROWS), np.ones(N_ROWS, bool), 0)


@pytest.fixture
def bert(tmp_path, monkeypatch):
    monkeypatch.setenv("RAOLOSS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(networks, "fastest_dtype", lambda device: torch.float32)
    monkeypatch.setattr(fine_tuning, "_DEPTH", 1)
    monkeypatch.setattr(fine_tuning, "_FEWEST_STEPS", 30)
    return str(save_bert(tmp_path / "bert", 32, layers=2))


def texts():
    """Class 0 speaks of dogs, and class 1 of cats, among other words and letters."""
    rng, others = np.random.default_rng(0), [*WORDS[5:], *"bcdefghijklmnopqrstuvwxyz"]
    return [" ".join([*rng.choice(others, rng.integers(4, 9)), *[["dog", "cat"][label]] * 2]) for label in TRUE]


def candidate(bert, labels):
    rows = read_rows(texts(), labels, np.arange(2), encoder=bert)
    (learner,) = fine_tuning.fine_tuners(rows.features)
    return learner(Problem(rows.features, labels, 2, np.ones(N_ROWS, np.float32), FOLDS, 0)), rows.features


def test_untrained_top_layers_give_the_whole_models_mean_token(bert):
    model, tokenizer = transformers.AutoModel.from_pretrained(bert), transformers.AutoTokenizer.from_pretrained(bert)
    expected = torch.stack([model(**tokenizer(text, return_tensors="pt"))[0][0].mean(0) for text in texts()[:5]])
    network = Encoder(bert).text_network()
    found = TopLayers(network, 1, 2).mean_token(frozen_states(network, 1, texts()[:5]))
    assert_allclose(found.detach(), expected.detach(), atol=0.01)  # the states are kept in bfloat16


def test_it_learns_through_wrong_labels_and_leaves_the_frozen_encoder_alone(bert):
    before = {name: value.clone() for name, value in Encoder(bert).text_network().model[0].model.state_dict().items()}
    state = torch.get_rng_state()
    found, features = candidate(bert, np.where(np.arange(N_ROWS) % 7 == 0, 1 - TRUE, TRUE))
    assert np.mean(found.out_of_fold.argmax(axis=1) == TRUE) > 0.9
    assert np.mean(found.predictor.log_proba(features).argmax(axis=1) == TRUE) > 0.9
    name = "intermediate.dense.weight"
    assert np.abs(found.predictor.weights[f"layers.0.{name}"] - before[f"encoder.layer.1.{name}"].numpy()).max() > 1e-3
    after = Encoder(bert).text_network().model[0].model.state_dict()
    assert all(torch.equal(before[name], after[name]) for name in before)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_rows_own_label_has_no_part_in_its_score(bert):
    is_flipped = FOLDS.of_row == 0
    right, wrong = (candidate(bert, labels)[0].out_of_fold for labels in (TRUE, np.where(is_flipped, 1 - TRUE, TRUE)))
    assert_allclose(wrong[is_flipped], right[is_flipped], atol=1e-6)
    assert np.abs(wrong - right).max() > 0.1


@pytest.mark.filterwarnings("ignore:Column .* decides the label")
def test_it_trains_on_answers_too_and_its_weights_are_in_the_model_file(bert, tmp_path):
    given, X = np.where(np.arange(N_ROWS) % 7 == 0, 1 - TRUE, TRUE), texts()
    model = raoloss.RobustClassifier(encoder=bert, finetune=True, loss="fisher-rao", cv=2)
    model.fit(X, np.where(np.arange(N_ROWS) < 20, TRUE, given), verified=np.arange(N_ROWS) < 20, original_labels=given)
    assert model.trials_["model"].str.startswith("fine-tuned encoder").sum() == 2
    model.save(tmp_path / "model.raoloss")
    assert "fine-tuned" in [
        part["kind"] for part in model_file.read_model(tmp_path / "model.raoloss")["predictor"]["parts"]
    ]
    forget_encoders()
    assert_allclose(raoloss.load(tmp_path / "model.raoloss").predict_proba(X), model.predict_proba(X), atol=1e-6)


def test_the_command_fine_tunes(bert, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"text": texts(), "label": TRUE}).to_csv("data.csv", index=False)
    calls, train = [], fine_tuning._train
    monkeypatch.setattr(fine_tuning, "_train", lambda *arguments: calls.append(train(*arguments)))
    succeed("fit", "data.csv", "--label", "label", "--loss", "fisher-rao", "--encoder", "bert", "--finetune")
    assert calls
    assert raoloss.load("raoloss-out/model.raoloss").score(texts(), TRUE.astype(str)) > 0.9


def test_what_cannot_be_fine_tuned_is_refused(bert, monkeypatch):
    with pytest.raises(InputError, match="needs a column of text that goes through an encoder"):
        raoloss.RobustClassifier(encoder=None, finetune=True).fit(np.arange(N_ROWS)[:, None] / 7, TRUE)
    monkeypatch.setattr(fine_tuning, "_MOST_CHARACTERS", 1_000)
    with pytest.raises(InputError, match=r"takes at most \d+ of this length"):
        candidate(bert, TRUE)
