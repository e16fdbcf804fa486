import numpy as np
import pandas as pd
import pytest

from raoloss import Annotations, audit_labels


@pytest.mark.parametrize(("classes", "mark"), [([0, 1], -1), ([0.0, 1.0], -1.0), (["ham", "spam"], "?")])
def test_a_mark_for_no_answer_is_named_and_can_be_left_out(classes, mark):
    true, rng = np.resize(classes, 60), np.random.default_rng(0)
    wide = pd.DataFrame({name: np.where(rng.random(60) < 0.5, true, mark) for name in "abc"} | {"d": true})
    with pytest.warns(UserWarning, match="was taken for a class. If it means no answer, pass missing="):
        Annotations.from_wide(wide)
    assert audit_labels(Annotations.from_wide(wide, missing=mark)).suggested_label.tolist() == true.tolist()


def test_a_number_marks_no_answer_in_cells_of_text_too():
    assert Annotations.from_wide([["-1", "a"], ["b", "a"]], missing=-1).classes.tolist() == ["a", "b"]


@pytest.mark.filterwarnings("error")
def test_minus_one_can_be_a_class():
    assert Annotations.from_wide([[-1, 1], [1, 1]]).classes.tolist() == [-1, 1]
    assert Annotations.from_wide([[-1, 0], [1, 1]], missing=[]).classes.tolist() == [-1, 0, 1]
