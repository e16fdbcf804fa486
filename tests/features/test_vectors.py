import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import raoloss
from raoloss.cells.vectors import unpacked_vectors
from raoloss.classifier.rows import read_rows
from raoloss.errors import InputError
from raoloss.features.schema import infer_schema

MATRIX = np.random.default_rng(0).integers(-40, 40, (12, 30)).astype(np.float32) / 8

SPELLINGS = {
    "lists": lambda row: row.tolist(),
    "tuples": lambda row: tuple(row.tolist()),
    "arrays": lambda row: row.astype(np.float16),
    "batches of one": lambda row: row[None],
    "tensors": torch.from_numpy,
    "JSON": lambda row: json.dumps(row.tolist(), separators=(",", ":")),
    "printed arrays": str,
    "printed NumPy scalars": lambda row: str(list(row)),
    "joined": lambda row: ";".join(map(str, row)),
    "PostgreSQL": lambda row: "{" + ",".join(map(str, row)) + "}",
}


def frame_of(cells):
    column = np.empty(len(cells), object)
    for place, cell in enumerate(cells):
        column[place] = cell
    return pd.DataFrame({"v": column})


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_vector_gives_its_numbers(spelling):
    frame = frame_of([*map(SPELLINGS[spelling], MATRIX), None])
    schema = infer_schema(frame)
    assert (schema.columns[0].kind, schema.columns[0].width) == ("vector", 30)
    parsed = schema.parse(schema.parse(frame))
    assert infer_schema(parsed) == schema
    np.testing.assert_array_equal(unpacked_vectors(parsed["v"], 30), [*MATRIX, np.full(30, np.nan)])


def test_arrow_lists_are_vectors():
    frame = pa.table({"v": [*MATRIX.tolist(), None]}).to_pandas(types_mapper=pd.ArrowDtype)
    np.testing.assert_array_equal(unpacked_vectors(infer_schema(frame).parse(frame)["v"], 30)[:-1], MATRIX)


def test_other_lists_are_no_features():
    frame = pd.DataFrame(
        {
            "ragged": [[1.5] * (2 + row % 5) for row in range(20)],
            "words": [["1", "2"]] * 20,
            "loss": [f"(1,{row:03})" for row in range(20)],
        }
    )
    assert [column.kind for column in infer_schema(frame, decimal=".").columns] == ["ignored"] * 2 + ["number"]


@pytest.mark.parametrize(("cell", "held"), [([1, 2], "2"), ("soon", "something else"), ([np.inf] * 30, "an infinite")])
def test_a_vector_that_does_not_fit_the_model_names_its_row(cell, held):
    with pytest.raises(InputError, match=f"lists of 30 numbers, but row 2 has {held}"):
        infer_schema(frame_of(MATRIX)).parse(frame_of([MATRIX[0], cell]))


def test_a_model_learns_from_a_column_of_embeddings_and_is_the_same_when_loaded(tmp_path):
    rng = np.random.default_rng(1)
    truth = np.arange(150) % 3
    points = 3 * rng.standard_normal((3, 8))[truth] + rng.standard_normal((150, 8))
    labels = np.where(np.arange(150) < 15, (truth + 1) % 3, truth)
    frame = pd.DataFrame({"embedding": list(points), "source": rng.choice(["web", "mail"], 150)})
    model = raoloss.RobustClassifier(random_state=0).fit(frame, labels)
    assert (model.predict(frame) == truth).mean() > 0.97
    model.save(tmp_path / "model.raoloss")
    written = frame.assign(embedding=[json.dumps(row) for row in points.tolist()])
    loaded = raoloss.load(tmp_path / "model.raoloss")
    np.testing.assert_array_equal(loaded.predict_proba(written), model.predict_proba(frame))


def test_a_bare_series_of_vectors_is_one_column_and_a_missing_vector_one_flag():
    vectors = pd.Series([None, *np.random.default_rng(0).normal(size=(30, 6))])
    rows = read_rows(vectors, np.arange(31) % 2, np.arange(2))
    assert [column.kind for column in rows.reader.featurizer.schema.used] == ["vector"]
    assert rows.features.dense.shape[1] == 2 * 6 + 1  # scores, ranks and the flag
    assert rows.reader(vectors[:2]).dense[:, -1].tolist() == [1, 0]
