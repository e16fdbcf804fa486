"""`encoder="auto"`: which column gets which model, how that is fetched, and what happens when it is gone."""

import shutil

import httpx2
import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sentence_transformers import SentenceTransformer

import raoloss
from raoloss.checks.screening import ColumnWarning
from raoloss.classifier.rows import read_rows
from raoloss.errors import InputError
from raoloss.features import choice, networks
from tests.features.mock_hub import COMMIT, ENGLISH, MULTILINGUAL, QUICKER, Hub, forget_encoders, save_bert
from tests.workflow.reviewing import succeed

N_ROWS = 60
LABELS = np.arange(N_ROWS) % 2
SENTENCES = {
    "english": "the parcel was late and nobody answered my call because the dog chased a cat",
    "german": "das Paket ist leider nicht angekommen und niemand hat auf meine Anrufe geantwortet",
    "hausa": "gwamnati ta ce za ta gina sababbin makarantu da asibitoci a cikin wannan shekarar",
}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The models differ in width, so features show which was used."""
    widths = {ENGLISH: 8, MULTILINGUAL: 10, QUICKER: 6}
    hub = Hub({name: save_bert(tmp_path / "served" / name, width) for name, width in widths.items()})
    monkeypatch.delenv("RAOLOSS_ENCODER")
    monkeypatch.setenv("RAOLOSS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(networks, "fastest_dtype", lambda device: torch.float32)
    huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(hub)))
    forget_encoders()
    yield hub
    hub.is_reachable = False  # the client keeps this transport, so no later test can reach a network by it


def prose(language):
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(SENTENCES[language].split(), 12, replace=False)) for _ in range(N_ROWS)]


def read(table, encoder="auto", **options):
    return read_rows(pd.DataFrame(table), LABELS, np.arange(2), encoder=encoder, **options)


def fit(X):
    return raoloss.RobustClassifier(loss="fisher-rao", cv=2).fit(X, LABELS)


def test_each_column_gets_the_model_of_its_language_with_its_prompt(hub, tmp_path):
    rows = read({language: prose(language) for language in SENTENCES})
    assert (rows.features.embedded, rows.notes) == ((8, 10, 10), [])
    expected = SentenceTransformer(str(tmp_path / "served" / ENGLISH)).encode(prose("english"), prompt="query: ")
    expected -= expected.mean(axis=0)
    assert_allclose(rows.features.dense[:, :8], expected / expected.std(), atol=1e-3)


def test_names_codes_and_categories_ask_the_hub_nothing(hub):
    first, last = "Ann Bo Cy Di Ed Flo Gus Hal".split(), "Ames Bell Cole Dunn Eads Ford Gray Hart".split()  # noqa: SIM905
    table = {
        "name": [f"{one} van {other}" for one in first for other in last][:N_ROWS],
        "code": [f"XK {row} B{row % 7} {row * 31}" for row in range(N_ROWS)],
        "category": prose("english")[:5] * 12,
    }
    rows = read(table, column_types=dict.fromkeys(table, "text"))
    assert (rows.features.embedded, rows.notes, hub.requests) == ((), [], [])


def test_embeddings_leave_the_numbers_as_they_were(hub):
    table = {"text": prose("english"), "amount": np.random.default_rng(0).lognormal(size=N_ROWS)}
    plain, embedded = read(table, None).features, read(table).features
    assert_array_equal(embedded.dense[:, :-8], plain.dense)
    assert_array_equal(embedded.matrix()[:, :2].toarray(), plain.matrix()[:, :2].toarray())
    assert_allclose(embedded.matrix()[:, 2:10].power(2).sum() / N_ROWS, 1, rtol=1e-4)


def test_it_downloads_once_says_so_and_sends_no_text(hub, capsys):
    capsys.readouterr()
    stages = set()
    read({"text": prose("english")}, progress=lambda stage, done: stages.add(stage))
    assert capsys.readouterr().err.startswith(f"Downloading the encoder {ENGLISH} (0 MB), once.")
    assert f"Downloading {ENGLISH}" in stages
    for hub.is_reachable in (True, False):
        assert read({"text": prose("english")}).features.embedded == (8,)
    assert capsys.readouterr() == ("", "")
    assert hub.downloaded() == [f"/{ENGLISH}/resolve/{COMMIT}/model.safetensors"]
    assert not any(request.content or "parcel" in str(request.url) for request in hub.requests)


def test_without_a_network_it_goes_on_with_ngrams_and_says_so(hub):
    hub.is_reachable = False
    with pytest.warns(ColumnWarning, match="n-grams alone.*no route to host"):
        model = fit(prose("english"))
    assert len(hub.requests) == 1
    assert model.predict(prose("english")).shape == (N_ROWS,)
    with pytest.raises(InputError, match="cannot be fetched"):  # one that was asked for by name is not given up
        read({"text": prose("english")}, ENGLISH)


@pytest.mark.parametrize(("seconds", "widths", "said"), [(0.15, (6,), f"quicker {QUICKER}"), (0.01, (), "n-grams")])
def test_much_text_gets_a_quicker_model_and_a_note(hub, monkeypatch, seconds, widths, said):
    monkeypatch.setattr(choice, "_MOST_MINUTES", seconds / 60)
    rows = read({"text": prose("english")})
    assert rows.features.embedded == widths
    assert said in rows.notes[0]


def test_a_missing_cut_or_changed_encoder_is_an_error(hub, tmp_path):
    texts, snapshot = prose("english"), tmp_path / "hub/models--intfloat--e5-small-v2/snapshots" / COMMIT
    model = fit(texts)
    model.save(tmp_path / "model.raoloss")

    def predict():
        forget_encoders()
        return raoloss.load(tmp_path / "model.raoloss").predict_proba(texts)

    hub.requests.clear()
    assert_array_equal(predict(), model.predict_proba(texts))
    assert not hub.requests
    weights = (snapshot / "model.safetensors").read_bytes()
    for damaged in (weights[:-100], weights[:-100] + bytes(100)):
        (snapshot / "model.safetensors").write_bytes(damaged)
        with pytest.raises(InputError, match="has changed since the model was fitted"):
            predict()
    shutil.rmtree(snapshot.parents[1])
    hub.is_reachable = False
    with pytest.raises(InputError, match=f"{ENGLISH} is not a folder, and cannot be fetched"):
        predict()
    hub.is_reachable = True
    assert_array_equal(predict(), model.predict_proba(texts))


def test_the_command_and_a_review_fetch_nothing_for_a_model_without_an_encoder(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = prose("english")
    pd.DataFrame({"text": texts, "label": LABELS}).to_csv("data.csv", index=False)
    succeed("fit", "data.csv", "--label", "label", "--loss", "fisher-rao", "--encoder", "none")
    raoloss.Review(raoloss.audit_labels(LABELS, np.eye(2)[LABELS] * 0.8 + 0.1), texts).next(5)
    assert not hub.requests
    succeed("fit", "data.csv", "--label", "label", "--loss", "fisher-rao")
    assert len(hub.downloaded()) == 1


def test_the_command_says_which_encoder_read_a_column_or_once_why_none_did(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = {"title": prose("english"), "body": prose("english")[::-1]}
    assert read(table, False).features.embedded == ()
    hub.is_reachable = False
    (note,) = read(table).notes
    assert note.startswith("The text in 'body' and 'title' is read as n-grams alone")
    hub.is_reachable = True
    pd.DataFrame(table | {"label": LABELS}).to_csv("data.csv", index=False)
    assert succeed("fit", "data.csv", "--label", "label", "--loss", "fisher-rao").count(f"through {ENGLISH}") == 2
