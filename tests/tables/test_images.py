import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from raoloss.errors import InputError
from raoloss.tables import open_table, read_table


def fill(folder, *names):
    noise = np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise).save(folder / name)


def labels_by_name(folder):
    with open_table(folder) as opened:
        table = opened.read()
    assert list(table.columns) == ["image", "label"]
    labels = {Path(image).relative_to(folder).as_posix(): label for image, label in table.fillna("").to_numpy()}
    return labels, re.findall("'(.*?)'", " ".join(opened.notes))


def test_subfolders_are_classes_as_typed_and_loose_images_have_no_label(tmp_path):
    expected = {"01/a.JPG": "01", "NA/b.png": "NA", "NA/old/c.webp": "NA", "d.bmp": "", "é 猫/e.tif": "é 猫"}
    fill(tmp_path, *expected)
    labels, unreadable = labels_by_name(tmp_path)
    assert list(labels.items()) == list(expected.items())
    assert unreadable == []


def test_unreadable_files_are_named_and_the_systems_own_are_passed_over(tmp_path):
    fill(tmp_path, "cat/good.png", "cat/cut.jpg", "cat/._good.png", "__MACOSX/cat/good.png", ".cache/x.png")
    cut = tmp_path / "cat/cut.jpg"
    cut.write_bytes(cut.read_bytes()[:-400])
    for name in ("empty.png", "notes.txt", "Thumbs.db", ".DS_Store"):
        (tmp_path / "cat" / name).touch()
    assert labels_by_name(tmp_path) == ({"cat/good.png": "cat"}, ["cut.jpg", "empty.png", "notes.txt"])


def test_links_are_followed_but_not_in_a_circle(tmp_path):
    fill(tmp_path, "elsewhere/a.png", "data/dog/b.png")
    (tmp_path / "data/cat").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/dog/up").symlink_to(tmp_path / "data")
    assert labels_by_name(tmp_path / "data")[0] == {"cat/a.png": "cat", "dog/b.png": "dog"}


def test_splits_are_not_taken_for_classes(tmp_path):
    fill(tmp_path, "Train/cat/a.png", "Train/dog/a.png", "test/a.png")
    with pytest.raises(InputError, match=r"splits, not classes.*Train"):
        read_table(tmp_path)


def test_a_class_may_be_called_train(tmp_path):
    fill(tmp_path, "train/steam/a.png", "bus/a.png")
    assert set(labels_by_name(tmp_path)[0].values()) == {"train", "bus"}


def test_nothing_to_read(tmp_path):
    with pytest.raises(InputError, match="no readable image"):
        read_table(tmp_path)
