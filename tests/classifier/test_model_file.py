import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

import raoloss
from raoloss.classifier.model_file import classes_from_state, classes_to_state
from raoloss.stored.models import CONVERSIONS, VERSION

GOLDEN = Path(__file__).with_name("golden")


@pytest.fixture
def saved(survey, tmp_path):
    survey[-1].save(tmp_path / "model.raoloss")
    return tmp_path / "model.raoloss"


def test_a_new_process_gives_the_same_probabilities(survey, saved):
    frame, *_, model = survey
    script = (
        "import sys, numpy, pandas, raoloss; "
        "numpy.save(sys.stdout.buffer, raoloss.load(sys.argv[1]).predict_proba(pandas.read_parquet(sys.argv[2])))"
    )
    frame.to_parquet(saved.with_name("rows.parquet"))
    command = [sys.executable, "-c", script, saved, saved.with_name("rows.parquet")]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    np.testing.assert_array_equal(np.load(io.BytesIO(output)), model.predict_proba(frame))


def test_a_loaded_model_saves_the_same_model(survey, saved):
    frame, *_, model = survey
    raoloss.load(saved).save(saved)
    assert raoloss.load(saved).predict(frame).tolist() == model.predict(frame).tolist()
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("version", [*CONVERSIONS, VERSION])
def test_every_format_version_still_predicts_as_it_did(version):
    model = raoloss.load(GOLDEN / f"version-{version}.raoloss")
    rows = pd.read_csv(GOLDEN / f"version-{version}.csv", dtype=str, keep_default_na=False)
    expected = rows[model.classes_].astype(float)
    np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-5)


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([1, 7], np.uint8),
        np.array([0.5, 2.0]),
        np.array(["01", "1"]),
        np.array([1, "1"], dtype=object),
        np.array(["2024-01-01", "2025-01-01"], dtype="datetime64[D]"),
    ],
)
def test_classes_keep_their_type(classes):
    np.testing.assert_array_equal(classes_from_state(classes_to_state(classes)), classes, strict=True)


def newer(path):
    with safe_open(path, "numpy") as file:
        header = file.metadata()
    save_file({}, path, header | {"version": str(VERSION + 1)})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "cut short"),
        (lambda path: path.write_bytes(b""), "cut short"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4] + b"oops"), "damaged"),
        (lambda path: path.write_bytes(pickle.dumps({"weights": 1})), "not a raoloss model file"),
        (lambda path: save_file({"weights": np.zeros(2)}, path), "not a raoloss model file"),
        (newer, "needs a newer raoloss"),
    ],
)
def test_a_bad_file_gets_a_clear_error(saved, spoil, message):
    spoil(saved)
    with pytest.raises(raoloss.InputError, match=message):
        raoloss.load(saved)


def test_a_failed_save_keeps_the_old_file(survey, saved, monkeypatch):
    before = saved.read_bytes()

    def disk_full(path, data):
        with path.open("wb") as file:
            file.write(data[:100])
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", disk_full)
    with pytest.raises(OSError, match="No space"):
        survey[-1].save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
