"""Tiny models with random weights stand in for the hub's. They are real transformers models, saved as the hub's are."""

import hashlib
import itertools
import json
import shutil
from threading import get_ident

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from joblib import parallel_config
from joblib.parallel import ThreadingBackend
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import raoloss
from raoloss.classifier import model_file
from raoloss.errors import InputError
from raoloss.features import networks, pretrained
from raoloss.features.pretrained import Encoder
from raoloss.stored.models import upgraded_model
from tests.workflow.reviewing import succeed

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "secret", "red", "green", "blue"]
TEXTS = ["red", "secret green blue red red", "", "blue green", "red"]
SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "initializer_range": 0.3}
fastest_dtype = networks.fastest_dtype


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RAOLOSS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(networks, "fastest_dtype", lambda device: torch.float32)  # so that comparisons can be tight
    torch.manual_seed(0)
    return tmp_path / "cache"


@pytest.fixture
def bert(tmp_path):
    config = transformers.BertConfig(vocab_size=len(WORDS), intermediate_size=8, max_position_embeddings=16, **SMALL)
    transformers.BertModel(config).save_pretrained(tmp_path / "bert")
    transformers.BertTokenizer({word: index for index, word in enumerate(WORDS)}).save_pretrained(tmp_path / "bert")
    return tmp_path / "bert"


@pytest.fixture
def pictures(tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(3)]
    for path, shape in zip(paths, [(90, 70), (32, 32), (60, 200)], strict=True):
        Image.fromarray(np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)).save(path)
    return paths


def save_image_model(model, folder):
    model.eval().save_pretrained(folder)
    settings = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 32}, "crop_size": 28}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        (None, lambda tokens: tokens.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda tokens: tokens[0]),
        ({"pooling_mode_cls_token": False, "pooling_mode_max_tokens": True}, lambda tokens: tokens.amax(0)),
        ({"pooling_mode": "lasttoken"}, lambda tokens: tokens[-1]),
    ],
)
def test_a_padded_batch_equals_one_text_at_a_time(bert, settings, pool):
    model, tokenizer = transformers.AutoModel.from_pretrained(bert), transformers.AutoTokenizer.from_pretrained(bert)
    expected = torch.stack([pool(model(**tokenizer(text, return_tensors="pt"))[0][0]) for text in TEXTS]).detach()
    if settings:
        (bert / "1_Pooling").mkdir()
        (bert / "1_Pooling/config.json").write_text(json.dumps({"word_embedding_dimension": 8} | settings))
        paths = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
        steps = [
            {"name": name, "type": f"sentence_transformers.models.{name}", "path": path} for name, path in paths.items()
        ]
        (bert / "modules.json").write_text(json.dumps(steps))
        expected /= expected.norm(dim=1, keepdim=True)
    vectors = Encoder(bert).embed_texts(TEXTS)
    assert vectors.dtype == np.float32
    assert_allclose(vectors, expected, atol=1e-5)
    assert_allclose(Encoder(bert, recipe=1).embed_texts(TEXTS), expected, atol=1e-5)


def with_head(bert, include_prompt=True):
    steps = [modules.Transformer(str(bert)), modules.Pooling(8, "mean", include_prompt), modules.Dense(8, 5)]
    model = SentenceTransformer(modules=steps, prompts={"own": "green blue "}, default_prompt_name="own", device="cpu")
    model.save(str(bert.with_name("headed")), create_model_card=False)
    return bert.with_name("headed"), model


@pytest.mark.parametrize("include_prompt", [True, False])
def test_prompts_and_projections_are_those_of_sentence_transformers(bert, include_prompt):
    folder, model = with_head(bert, include_prompt)
    for recipe in (2, pretrained.RECIPE):
        assert_allclose(Encoder(folder, recipe=recipe).embed_texts(TEXTS), model.encode(TEXTS), atol=1e-5)


def save_with_tokenizer(model, folder, **settings):
    model.save_pretrained(folder)
    transformers.BertTokenizer({word: index for index, word in enumerate(WORDS)}, **settings).save_pretrained(folder)
    if hasattr(model, "vision_model"):
        transformers.SiglipImageProcessorPil().save_pretrained(folder)
    return folder


TEXT_SIDE = {
    "vocab_size": len(WORDS),
    "intermediate_size": 8,
    "max_position_embeddings": 16,
    "pad_token_id": 0,
    **SMALL,
}
TOWERS = {"text_config": TEXT_SIDE, "vision_config": {"image_size": 28, "patch_size": 14, **SMALL}}
DECODER = {"vocab_size": len(WORDS), "n_embd": 8, "n_layer": 1, "n_head": 1, "n_positions": 16}


@pytest.mark.parametrize(
    ("kind", "config", "tokenizer", "reading"),
    [
        ("siglip", TOWERS, {"model_input_names": ["input_ids"]}, {"padding": "max_length", "max_length": 16}),
        ("xlnet", {"vocab_size": len(WORDS), "d_model": 8, "n_layer": 1, "n_head": 1}, {}, {"max_length": 512}),
        ("roberta", TEXT_SIDE, {}, {"max_length": 15}),
        ("gpt2", DECODER, {"padding_side": "left"}, {}),
    ],
)
def test_other_architectures_give_the_librarys_vector_for_each_text_alone(kind, config, tokenizer, reading, tmp_path):
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **config))
    folder, texts = save_with_tokenizer(model, tmp_path / kind, **tokenizer), [*TEXTS, "red blue " * 300]
    library = SentenceTransformer(str(folder), device="cpu")
    expected = library.encode(texts, batch_size=1, processing_kwargs={"text": reading})
    assert_allclose(Encoder(folder).embed_texts(texts), expected, atol=1e-5)


@pytest.mark.parametrize("recipe", [1, 2])
@pytest.mark.parametrize("kind", ["clip", "bart"])
def test_earlier_recipes_keep_the_mean_token_of_the_text_encoder(kind, recipe, tmp_path):
    sizes = {"d_model": 8, "encoder_attention_heads": 1, "decoder_attention_heads": 1, "vocab_size": len(WORDS)}
    config = TOWERS if kind == "clip" else sizes | {"encoder_layers": 1, "decoder_layers": 1}
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **config)).eval()
    folder = save_with_tokenizer(model, tmp_path / kind, model_input_names=["input_ids", "attention_mask"])
    encoder = model.text_model if kind == "clip" else model.encoder
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(TEXTS[1], return_tensors="pt")
    expected = encoder(**tokens).last_hidden_state[0].mean(0).detach()
    assert_allclose(Encoder(folder, recipe=recipe).embed_texts(TEXTS)[1], expected, atol=1e-5)


def test_a_projection_is_pinned_and_never_unpickled(bert):
    folder, model = with_head(bert)
    revision = Encoder(folder).revision
    torch.save(model[2].state_dict(), folder / "2_Dense/pytorch_model.bin")
    (folder / "2_Dense/model.safetensors").unlink()
    with pytest.raises(InputError, match="has changed"):
        Encoder(folder, revision)
    with pytest.raises(InputError, match=r"2_Dense needs model\.safetensors"):
        Encoder(folder).embed_texts(TEXTS)
    (folder / "modules.json").write_text('[{"type": "custom.Dense", "path": ""}]')
    with pytest.raises(InputError, match="never runs"):
        Encoder(folder).embed_texts(TEXTS)


@pytest.mark.filterwarnings("ignore:Column .0. decides the label")
def test_a_model_with_an_encoder_is_saved_and_an_older_one_keeps_its_recipe(bert, cache, tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.choice(["red", "blue"], 60)
    texts = [" ".join([label, label, *rng.choice(["green", "secret"], rng.integers(2, 6))]) for label in labels]
    folder, options = with_head(bert)[0], {"loss": "fisher-rao", "column_types": {"0": "text"}}
    model = raoloss.RobustClassifier(encoder=str(folder), **options).fit(texts, labels)
    model.save(tmp_path / "new.raoloss")
    shutil.rmtree(cache)
    assert_allclose(raoloss.load(tmp_path / "new.raoloss").predict_proba(texts), model.predict_proba(texts), atol=1e-5)
    assert model.score(texts, labels) > 0.9

    # Format 1 saw that folder as the bare transformer, and had its vectors among the numbers, as a vector column's are.
    table = pd.DataFrame({"0": texts, "1": list(Encoder(bert).embed_texts(texts))})
    raoloss.RobustClassifier(encoder=None, **options).fit(table, labels).save(tmp_path / "old.raoloss")
    state = model_file.read_model(tmp_path / "old.raoloss")
    state["featurizer"]["numbers"]["knee"] = 0.0  # as in every released format
    model_file.write_model(tmp_path / "vectors.raoloss", state)
    model = raoloss.load(tmp_path / "vectors.raoloss")
    del state["featurizer"]["schema"]["columns"][1], state["featurizer"]["embeddings"]
    pinned = [*sorted(file for file in folder.iterdir() if file.is_file()), folder / "1_Pooling/config.json"]
    digest = hashlib.sha256(b"".join(hashlib.sha256(file.read_bytes()).digest() for file in pinned)).hexdigest()
    state["featurizer"]["encoder"] = [str(folder), digest]
    state["featurizer"] = upgraded_model(state | {"predictor": {"kind": "networks"}}, 1)["featurizer"]
    model_file.write_model(tmp_path / "old.raoloss", state)
    assert_allclose(raoloss.load(tmp_path / "old.raoloss").predict_proba(texts), model.predict_proba(table), atol=1e-5)


def test_a_folder_of_images_goes_from_fit_to_a_loaded_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = transformers.ViTConfig(image_size=28, patch_size=14, intermediate_size=8, **SMALL)
    save_image_model(transformers.ViTModel(config), tmp_path / "vit")
    rng = np.random.default_rng(0)
    for folder, (channel, name) in itertools.product(("train", "test"), enumerate(("red", "green"))):
        (tmp_path / folder / name).mkdir(parents=True)
        for index in range(20):
            pixels = rng.integers(60, size=(32, 32, 3)) + 180 * np.eye(3, dtype=int)[channel]
            Image.fromarray(pixels.astype(np.uint8)).save(f"{folder}/{name}/{name}-{index}.png")
    shutil.move("train/red/red-0.png", "train/green")
    succeed("fit", "train", "--encoder", "vit", "--loss", "fisher-rao")
    sheet = pd.read_csv("raoloss-out/review.csv")
    assert sheet["image"][sheet["error_probability"].idxmax()].endswith("red-0.png")
    images = pd.DataFrame({"image": ["test/green/green-0.png", "test/red/red-0.png"]})
    assert raoloss.load("raoloss-out/model.raoloss").predict(images).tolist() == ["green", "red"]
    assert "Test accuracy: 100.0% on 40 rows" in succeed("evaluate", "raoloss-out/model.raoloss", "test")


def test_batches_go_through_joblib_and_give_the_same_vectors(bert, cache, monkeypatch):
    """By threads, as a new process takes seconds to import the libraries. Like `multiprocessing`, they cannot yield."""
    monkeypatch.setattr(ThreadingBackend, "supports_return_generator", False)
    texts = [" ".join(words) for words in itertools.product(WORDS[5:], repeat=3)] + TEXTS
    alone, threads, embed = Encoder(bert).embed_texts(texts), set(), networks.TextNetwork.__call__
    shutil.rmtree(cache)
    monkeypatch.setattr(networks.TextNetwork, "__call__", lambda *both: threads.add(get_ident()) or embed(*both))
    with parallel_config("threading"):
        assert_array_equal(Encoder(bert).embed_texts(texts, n_jobs=2), alone)
    assert threads
    assert get_ident() not in threads


def test_the_processors_fastest_precision_stays_close(bert, cache, monkeypatch):
    exact = Encoder(bert).embed_texts(TEXTS)
    shutil.rmtree(cache)
    pretrained._network.cache_clear()
    monkeypatch.setattr(networks, "fastest_dtype", fastest_dtype)
    assert_allclose(Encoder(bert).embed_texts(TEXTS), exact, atol=0.05)


def test_a_long_text_is_cut(bert):
    first, second = Encoder(bert).embed_texts(["red " * 14, "red " * 14 + "blue " * 100_000])
    assert_allclose(first, second, atol=1e-6)


def test_only_new_texts_are_embedded_and_none_is_stored(bert, cache, monkeypatch):
    first = Encoder(bert).embed_texts(TEXTS)
    seen, embed = [], networks.TextNetwork.__call__
    monkeypatch.setattr(networks.TextNetwork, "__call__", lambda self, texts: seen.extend(texts) or embed(self, texts))
    assert_array_equal(Encoder(bert).embed_texts(["green", *TEXTS, "green"])[1:-1], first)
    assert seen == ["green"]
    (stored,) = cache.glob("*/*")
    assert b"secret" not in stored.read_bytes()


def test_a_damaged_or_unwritable_cache_changes_nothing(bert, cache):
    expected = Encoder(bert).embed_texts(TEXTS)
    next(cache.glob("*/*")).write_bytes(b"not a database" * 100)
    assert_array_equal(Encoder(bert).embed_texts(TEXTS), expected)
    shutil.rmtree(cache)
    cache.touch()
    assert_array_equal(Encoder(bert).embed_texts(TEXTS), expected)


def test_a_changed_model_shares_no_vectors_and_fails_its_pin(bert):
    before = Encoder(bert)
    vectors = before.embed_texts(TEXTS)
    assert Encoder(before.name, before.revision).revision == before.revision
    transformers.BertModel(transformers.BertConfig.from_pretrained(bert)).save_pretrained(bert)
    assert np.abs(Encoder(bert).embed_texts(TEXTS) - vectors).max() > 0.1
    with pytest.raises(InputError, match="has changed"):
        Encoder(before.name, before.revision)


def test_reports_progress_and_leaves_no_other_trace(bert, capfd):
    capfd.readouterr()
    state, shares = torch.get_rng_state(), []
    Encoder(bert).embed_texts([f"red {index}" for index in range(64)], lambda stage, done: shares.append(done))
    assert shares == [0, 0.5, 1]
    assert torch.equal(torch.get_rng_state(), state)
    assert capfd.readouterr() == ("", "")


def test_a_models_own_code_is_never_run(bert, tmp_path):
    (bert / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_json(bert / "config.json", model_type="custom", auto_map={"AutoConfig": "custom.C", "AutoModel": "custom.M"})
    with pytest.raises(InputError, match="never runs"):
        Encoder(bert).embed_texts(TEXTS)
    assert not (tmp_path / "ran").exists()


def test_pickled_weights_are_refused(bert):
    torch.save(transformers.AutoModel.from_pretrained(bert).state_dict(), bert / "pytorch_model.bin")
    (bert / "model.safetensors").unlink()
    with pytest.raises(InputError, match="safetensors"):
        Encoder(bert)


def test_missing_weights_are_not_made_up(bert):
    edit_json(bert / "config.json", num_hidden_layers=2)
    with pytest.raises(InputError, match=r"lack \d+ of its weights"):
        Encoder(bert).embed_texts(TEXTS)


def test_a_wrong_name_or_kind_is_named(bert, pictures, tmp_path):
    with pytest.raises(InputError, match="absent is not a folder"):
        Encoder(tmp_path / "absent")
    with pytest.raises(InputError, match="does not embed images"):
        Encoder(bert).embed_images(pictures)


def test_images_of_mixed_sizes_keep_their_order_and_are_cached_by_content(pictures, tmp_path):
    model = transformers.Dinov2Model(transformers.Dinov2Config(image_size=28, patch_size=14, **SMALL))
    prepare = save_image_model(model, tmp_path / "dino")
    thumbnail = {"size": {"height": 112, "width": 112}, "do_center_crop": False}
    expected = [
        model(**prepare(Image.open(path), return_tensors="pt", **options)).pooler_output[0].detach()
        for path, options in zip(pictures, [{}, thumbnail, {}], strict=True)
    ]
    encoder = Encoder(tmp_path / "dino")
    assert encoder.kinds == {"image"}
    assert_allclose(encoder.embed_images(pictures), np.stack(expected), atol=1e-5)
    shutil.copy(pictures[2], pictures[0])
    assert_allclose(encoder.embed_images(pictures[:1])[0], expected[2], atol=1e-5)
    pictures[1].write_text("no picture")
    with pytest.raises(InputError, match=r"1\.png"):
        encoder.embed_images(pictures)


def test_a_pooling_layer_that_was_never_trained_is_passed_over(pictures, tmp_path):
    config = transformers.ViTConfig(image_size=28, patch_size=14, intermediate_size=8, **SMALL)
    model = transformers.ViTForImageClassification(config)
    prepare = save_image_model(model, tmp_path / "vit")
    expected = model.vit(**prepare([Image.open(path) for path in pictures], return_tensors="pt"))[0][:, 0]
    assert_allclose(Encoder(tmp_path / "vit").embed_images(pictures), expected.detach(), atol=1e-5)
