"""Which rows are alike, and how keys join them."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse

from raoloss.checks.likeness import alike_in_matrix, alike_in_table, join_by_keys
from raoloss.features.schema import infer_schema

TEXTS = [f"My parcel number {number} is late" for number in range(40)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def repeats(frame, **types):
    """Each row that is taken for a copy, with the first row that it copies."""
    schema = infer_schema(frame, column_types=types)
    copies = alike_in_table(schema.parse(frame), schema).tolist()
    return {row: copies.index(number) for row, number in enumerate(copies) if copies.index(number) != row}


def test_a_text_is_a_copy_whatever_its_case_spacing_punctuation_and_date():
    texts = [*TEXTS, "my  PARCEL number 3, is late!", "“My parcel number 7 is late”", None, "?", "!"]
    assert repeats(pd.DataFrame({"text": texts, "sent": pd.date_range("2025-01-01", periods=45)})) == {40: 3, 41: 7}


def test_a_text_decides_whatever_the_other_columns_hold_unless_it_is_a_stock_phrase(rng):
    assert repeats(pd.DataFrame({"text": TEXTS * 2, "delay": rng.random(80)})) == {40 + row: row for row in range(40)}
    assert repeats(pd.DataFrame({"text": TEXTS[:4] * 20, "delay": rng.random(80)})) == {}


def test_a_record_exported_again_is_a_copy(rng):
    frame = pd.DataFrame(rng.random((30, 4))[[*range(30), 4]]).assign(on=pd.date_range("2025-01-01", periods=31))
    assert repeats(frame) == {30: 4}


def test_an_image_is_a_copy_in_any_file(tmp_path, rng):
    pictures = [Image.fromarray(pixels) for pixels in rng.integers(256, size=(12, 8, 8, 3), dtype=np.uint8)]
    paths = [str(tmp_path / f"{number}.png") for number in range(12)] + [str(tmp_path / "again.bmp")]
    for picture, path in zip([*pictures, pictures[5]], paths, strict=True):
        picture.save(path)
    assert repeats(pd.DataFrame({"file": paths}), file="image") == {12: 5}


def test_measurements_and_sparse_rows_are_copies_when_equal(rng):
    rows = [*range(30), 4, 9]
    assert repeats(pd.DataFrame(rng.random((30, 3))[rows]).assign(kind="x")) == {30: 4, 31: 9}
    assert alike_in_matrix(sparse.random(30, 500, 0.05, "csr", random_state=0)[rows]).tolist() == rows


@pytest.mark.parametrize("levels", [[3], [200], [3, 4]])
def test_rows_that_are_equal_for_want_of_values_are_no_copies(levels, rng):
    """Held out together, a category's rows would be judged by a model that has never seen the category."""
    frame = pd.DataFrame({size: [f"kind{code}" for code in rng.integers(size, size=600)] for size in levels})
    assert repeats(frame) == {}


def test_keys_and_likeness_are_joined_but_a_stock_phrase_chains_no_customers():
    joined = join_by_keys(np.r_[0, 0, 1:19], [pd.Series([None, "a", " A", None, *range(16)])])
    assert joined.tolist() == [0, 0, 0, *range(1, 18)]
    customers, phrase = np.arange(40) // 2, np.arange(40) * (np.arange(40) % 2)
    assert join_by_keys(phrase, [pd.Series(customers)]).tolist() == customers.tolist()
