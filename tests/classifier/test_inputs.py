"""The forms that `X` may take, in training and at prediction."""

import numpy as np
import pandas as pd
import pytest

from raoloss import RobustClassifier
from raoloss.errors import InputError
from raoloss.features.schema import infer_schema
from tests.tables.exported import CLASSES, made_up

TEXTS, TRUTH = [answer.text for answer in made_up(60, 1)], CLASSES * 20
COLUMN = "chat.turns[-1].text"


@pytest.fixture(scope="module")
def model():
    """As `raoloss fit --id key --type 'chat.turns[-1].text=text'` leaves it."""
    frame = pd.DataFrame({"key": range(60), COLUMN: TEXTS})
    return RobustClassifier(loss="mse", column_types={"key": "ignored"}).fit(frame, TRUTH)


@pytest.mark.parametrize(
    "rows",
    [
        ["heron finch", "saw drill"],
        pd.Series(["heron finch", "saw drill"]),
        [{COLUMN: "heron finch", "key": 7}, {COLUMN: "saw drill"}],
        [{"chat": {"turns": [{"text": "pear plum"}, {"text": text}]}} for text in ("heron finch", "saw drill")],
    ],
    ids=["texts", "series", "dicts", "nested dicts"],
)
def test_a_model_with_an_id_predicts_from_its_features_alone(model, rows):
    assert model.predict(rows).tolist() == ["bird", "tool"]


def test_two_columns_of_one_name_are_named(model):
    frame = pd.DataFrame(np.ones((60, 3)), columns=["x", "y", "x"])
    for call in (lambda: RobustClassifier().fit(frame, TRUTH), lambda: model.predict(frame)):
        with pytest.raises(InputError, match="More than one column is named 'x'"):
            call()


@pytest.mark.parametrize(("spelling", "kind"), [("{}.png", "ignored"), ("{}.5.mp3", "ignored"), ("{}.5kg", "number")])
def test_a_numbered_file_is_no_number(spelling, kind):
    frame = pd.DataFrame({"cell": [spelling.format(3 * row) for row in range(60)], "text": TEXTS})
    assert infer_schema(frame).columns[0].kind == kind
