import string

import numpy as np
import pandas as pd
import pytest

from raoloss.errors import InputError
from raoloss.tables import LabelOptions, clean_labels
from raoloss.tables.labels.wrapped import wrapped_labels


def labels(values, dtype=None):
    return clean_labels(pd.Series(values, name="y", dtype=dtype))


def test_labels_stay_as_typed():
    typed = ["01", "1", "NA", "None", "true"] * 3
    assert labels(typed).values.tolist() == typed
    assert labels([True, False] * 3).classes == {"False": False, "True": True}
    assert labels([1.0, 2.0, np.nan] * 3).texts.tolist() == ["1", "2", ""] * 3


def test_spellings_join_under_the_commonest_and_are_told():
    cleaned = labels(["CAT", "Cat", "cat ", "Cat", "dog", "dog", "dog."])
    assert cleaned.values.tolist() == ["Cat"] * 4 + ["dog"] * 3
    (note,) = cleaned.notes()
    assert "joined, such as 'CAT' and 'cat' as 'Cat'; 'dog.' as 'dog'. --exact-labels" in note


def test_an_alphabet_keeps_its_cases():
    assert len(labels(list(string.ascii_letters) * 3).classes) == 52
    assert list(labels(list("YYyNNn")).classes) == ["N", "Y"]


def test_empty_labels_and_rare_classes_get_one_note_each():
    empty, rare = labels(["a", "b"] * 5 + ["c", "d", "d", None, " "]).notes()
    assert "no label: 2" in empty
    assert "'c' and 'd'" in rare


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([None, None], "is empty"),
        (["a", "A", "a"], "only one class"),
        (np.linspace(0, 1, 50), "--target number"),
        ([f"{value},5" for value in range(50)], "--target number"),
        ([f"k{value}" for value in range(50)], "unique per row"),
        ([1.0, 2.0, np.inf], "infinite value in row 3"),
        ([["a"], ["a", "b"]], "several labels"),
        (np.arange(6003) // 3, "More than 2,000 classes"),
    ],
)
def test_what_is_not_classes_is_refused_with_its_cause(values, cause):
    with pytest.raises(InputError, match=cause):
        labels(values)


def test_half_star_ratings_are_classes():
    assert len(labels([0.5, 1.0, 1.5, 2.0] * 5).classes) == 4


def test_a_whole_number_is_one_class_however_it_was_saved():
    assert labels(["0", "1", "1.0", "0,0", "+1", "1", "0"]).texts.tolist() == list("0110110")
    assert len(labels(["1.1", "1.10", "1,000", "1", "01"] * 3).classes) == 5


def test_exact_labels_keep_their_case():
    column = pd.Series(["mW", "MW", " MW "] * 3)
    assert list(clean_labels(column, LabelOptions(exact=True)).classes) == ["MW", "mW"]


@pytest.mark.parametrize("values", [[0, 1, -1], [0.0, 1.0, -1.0], ["0", "1", "-1.0"]])
def test_a_mark_of_no_label_is_pointed_out_and_can_be_named(values):
    assert "--missing-label=-1" in labels(values * 3).notes()[0]
    assert clean_labels(pd.Series(values * 3), LabelOptions(["-1"])).texts.tolist() == ["0", "1", ""] * 3
    assert labels([1, -1] * 3).notes() == []


def test_a_skip_among_records_is_pointed_out_and_its_correction_is_a_record():
    column = pd.Series([{"kind": "owl"}, {"kind": "wren"}, "Skip"] * 3)
    assert "--missing-label=Skip" in clean_labels(column).notes()[0]
    assert wrapped_labels(column, {2: "owl"})[2] == {"kind": "owl"}


def test_a_spreadsheet_s_error_is_no_class():
    assert labels([1, 2, "#N/A", "#REF!"] * 3).classes == {"1": 1, "2": 2}
