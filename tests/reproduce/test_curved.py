import tarfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pooch
import pytest
import torch
from typer.testing import CliRunner

from raoloss.cli.app import app
from raoloss.errors import InputError
from raoloss.progress import silent
from raoloss.reproduce.curved import experiments
from raoloss.reproduce.curved.all_cnn import AllCNN, Setting
from raoloss.reproduce.curved.cifar_files import load_cifar
from raoloss.reproduce.curved.study import Study
from raoloss.reproduce.curved.variants import BASELINE, TRANSFERRED, VARIANTS

TINY = Setting("quick", 4, 8, 2, 16, dropout=0.1, learning_rates=(0.01,), n_seeds=1, autoencoder_steps=2)
NAMES = ["cat", "ship", "dog"]
LABELS = np.arange(30) % 3
# Class k is bright in colour plane k.
IMAGES = (np.random.default_rng(0).integers(50, size=(30, 3, 32, 32)) + 200 * np.eye(3)[LABELS, :, None, None]).astype(
    np.uint8
)


def records(*label_columns):
    return np.column_stack([*label_columns, IMAGES.reshape(30, -1)]).astype(np.uint8)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The official layouts, with three classes: CIFAR-10 unpacked, CIFAR-100 packed."""
    folder, hundred = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("hundred")
    ten = folder / "cifar-10-batches-bin"
    ten.mkdir()
    for number, rows in enumerate(np.split(records(LABELS), 5), 1):
        rows.tofile(ten / f"data_batch_{number}.bin")
    records(LABELS).tofile(ten / "test_batch.bin")
    (ten / "batches.meta.txt").write_text("\n".join(NAMES) + "\n\n")
    for part in ("train", "test"):
        records(LABELS > 0, LABELS).tofile(hundred / f"{part}.bin")
    (hundred / "fine_label_names.txt").write_text("\n".join(NAMES))
    with tarfile.open(folder / "cifar-100-binary.tar.gz", "w:gz") as archive:
        archive.add(hundred, "cifar-100-binary")
    return folder


@pytest.mark.parametrize(("name", "from_cat"), [("cifar-10", [0, 4, 2]), ("cifar-100", [0, 4, 4])])
def test_official_files_are_read(data, name, from_cat):
    images = load_cifar(name, data)
    assert np.array_equal(images.images, IMAGES)
    assert np.array_equal(images.test_labels, LABELS)
    assert images.hierarchy.classes == tuple(NAMES)
    assert images.hierarchy.distances[0].tolist() == from_cat


def test_a_subset_is_read_with_its_gold_labels(tmp_path):
    (tmp_path / "cifar10n").mkdir()
    shared = {"images": np.moveaxis(IMAGES, 1, 3), "class_names": NAMES}
    np.savez(tmp_path / "cifar10n" / "train_0.npz", label=LABELS[::-1], true_label=LABELS, **shared)
    np.savez(tmp_path / "cifar10n" / "test.npz", label=LABELS, **shared)
    images = load_cifar("cifar-10", tmp_path)
    assert np.array_equal(images.images, IMAGES)
    assert np.array_equal(images.labels, LABELS)


def test_missing_or_damaged_files_say_what_to_supply(data, tmp_path, monkeypatch):
    def offline(*args, **kwargs):
        raise OSError("no network")

    monkeypatch.setattr(pooch, "retrieve", offline)
    (tmp_path / "empty" / "cifar-10-batches-bin").mkdir(parents=True)
    (tmp_path / "cifar-100-binary.tar.gz").write_bytes((data / "cifar-100-binary.tar.gz").read_bytes()[:5000])
    for name, folder, cause in [
        ("cifar-10", None, "could not download"),
        ("cifar-10", tmp_path, "has no cifar-10"),
        ("cifar-10", tmp_path / "empty", "incomplete"),
        ("cifar-100", tmp_path, "damaged"),
    ]:
        with pytest.raises(InputError, match=f"{cause}.*{name}-binary.tar.gz.*--data"):
            load_cifar(name, folder)


def test_full_network_has_the_original_number_of_weights():
    network = AllCNN(experiments.SETTINGS["full"], 10)
    weights = sum(one.numel() for one in network.parameters() if one.dim() > 1)
    assert weights == 9 * (3 * 96 + 2 * 96 * 96 + 96 * 192 + 3 * 192 * 192) + 192 * 192 + 192 * 10


def test_study_picks_the_rate_that_learns_transfers_it_and_resumes(data, tmp_path):
    setting, stages = replace(TINY, steps=40, learning_rates=(1e4, 0.03)), []
    state = torch.get_rng_state()
    trained = Study(load_cifar("cifar-10", data), setting, "cpu", tmp_path, silent).tuned(BASELINE)
    assert torch.equal(torch.get_rng_state(), state)
    assert trained[0].learning_rate == 0.03
    assert trained[0].predicted.tolist() == LABELS.tolist()

    again = Study(load_cifar("cifar-10", data), setting, "cpu", tmp_path, lambda *stage: stages.append(stage))
    assert torch.equal(again.tuned(BASELINE)[0].predicted, trained[0].predicted)
    assert not stages

    frozen = Study(load_cifar("cifar-100", data), replace(TINY, learning_rates=(1e-9,)), "cpu", tmp_path, silent)
    torch.testing.assert_close(frozen.tuned(BASELINE, trained)[0].body["0.weight"], trained[0].body["0.weight"])


def test_commands_write_a_row_for_every_variant(data, tmp_path, monkeypatch):
    monkeypatch.setitem(experiments.SETTINGS, "quick", TINY)
    for command in ("curvature", "transfer"):
        result = CliRunner().invoke(app, ["reproduce", command, "--quick", "--data", str(data), "--out", str(tmp_path)])
        assert result.exit_code == 0, result.exception
    for name, variants in [("cifar-10", VARIANTS), ("cifar-100", VARIANTS), ("transfer", TRANSFERRED)]:
        table = pd.read_csv(tmp_path / "quick" / f"{name}-quick.csv")
        assert set(variants) <= set(zip(table["loss"], table["similarity"], strict=True))
        assert (table["accuracy"] + table["outside_group"]).between(0, 100.01).all()
    assert (tmp_path / "quick" / "cifar-10-quick-figure-1.png").exists()


def test_the_papers_own_comparison_is_four_short_runs(data, tmp_path, monkeypatch):
    monkeypatch.setitem(experiments.SETTINGS, "brief", replace(TINY, name="brief"))
    monkeypatch.setattr("raoloss.reproduce.outcome.save_figure", lambda *_: None)  # the test above draws them
    options = ["--paper-only", "--full", "--data", str(data), "--out", str(tmp_path)]
    result = CliRunner().invoke(app, ["reproduce", "curvature", *options])
    assert result.exit_code == 0, result.exception
    table = pd.read_csv(tmp_path / "cifar-10-brief.csv")
    assert list(table["loss"]) == ["cross entropy", "MSE", "quadratic", "paper form"]
