"""Which rows are taken for copies or for one entity's, and that no fold's model sees a row's group."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from sklearn import model_selection as selection
from sklearn.datasets import make_blobs

from raoloss import RobustClassifier
from raoloss.audit.evidence import Grouping
from raoloss.classifier.copies import copies_in_matrix, copies_in_table, group_rows
from raoloss.classifier.folds import make_folds
from raoloss.features.schema import infer_schema

RNG = np.random.default_rng(0)
LABELS, GROUPS = RNG.integers(3, size=120), pd.factorize(RNG.integers(50, size=120))[0]
TEXTS = [f"My parcel number {number} is late" for number in range(40)]


def repeats(frame, **types):
    """Each row that is taken for a copy, with the first row that it copies."""
    schema = infer_schema(frame, column_types=types)
    copies = copies_in_table(schema.parse(frame), schema).copies.tolist()
    return {row: copies.index(number) for row, number in enumerate(copies) if copies.index(number) != row}


def test_a_text_is_a_copy_whatever_its_case_spacing_punctuation_and_date():
    texts = [*TEXTS, "my  PARCEL number 3, is late!", "“My parcel number 7 is late”", None, None, "?", "!"]
    assert repeats(pd.DataFrame({"text": texts, "sent": pd.date_range("2025-01-01", periods=46)})) == {40: 3, 41: 7}


def test_rows_that_share_only_a_text_share_a_fold_but_not_an_answer():
    frame = pd.DataFrame({"text": TEXTS * 2, "delay": RNG.random(80)})
    schema = infer_schema(frame)
    grouping = copies_in_table(schema.parse(frame), schema)
    assert (grouping.groups.tolist(), grouping.copies.tolist()) == ([*range(40)] * 2, [*range(80)])


def test_a_record_exported_again_is_a_copy():
    frame = pd.DataFrame(RNG.random((30, 4))[[*range(30), 4]]).assign(on=pd.date_range("2025-01-01", periods=31))
    assert repeats(frame) == {30: 4}


def test_a_splitter_that_starves_sorted_classes_is_refused():
    with pytest.raises(ValueError, match="shuffle or stratify"):
        make_folds(selection.KFold(3), LABELS[:, None], np.sort(LABELS), np.arange(120), np.ones(120, bool), 0)


def test_an_image_is_a_copy_in_any_file(tmp_path):
    pictures = [Image.fromarray(pixels) for pixels in RNG.integers(256, size=(12, 8, 8, 3), dtype=np.uint8)]
    paths = [str(tmp_path / f"{number}.png") for number in range(12)] + [str(tmp_path / "again.bmp")]
    for picture, path in zip([*pictures, pictures[5]], paths, strict=True):
        picture.save(path)
    assert repeats(pd.DataFrame({"file": paths}), file="image") == {12: 5}


def test_measurements_and_sparse_rows_are_copies_when_equal():
    rows = [*range(30), 4, 9]
    assert repeats(pd.DataFrame(RNG.random((30, 3))[rows]).assign(kind="x")) == {30: 4, 31: 9}
    assert copies_in_matrix(sparse.random(30, 500, 0.05, "csr", random_state=0)[rows]).copies.tolist() == rows


@pytest.mark.parametrize("levels", [[3], [200], [3, 4]])
def test_rows_that_are_equal_for_want_of_values_are_no_copies(levels):
    """Held out together, a category's rows would be judged by a model that has never seen the category."""
    frame = pd.DataFrame({size: [f"kind{code}" for code in RNG.integers(size, size=600)] for size in levels})
    assert repeats(frame) == {}


def test_rows_that_chance_could_make_equal_share_a_fold_but_not_an_answer():
    frame = pd.DataFrame(RNG.integers(25, size=(300, 2)) / 2)
    schema = infer_schema(frame)
    grouping = copies_in_table(schema.parse(frame), schema)
    assert (len(set(grouping.copies)), len(set(grouping.groups))) == (300, len(frame.drop_duplicates()))


def test_keys_and_copies_are_joined_but_a_stock_phrase_chains_no_customers():
    joined = group_rows(Grouping(*[np.r_[0, 0, 1:19]] * 2), [pd.Series([None, "a", " A", None, *range(16)])]).groups
    assert joined.tolist() == [0, 0, 0, *range(1, 18)]
    customers = np.arange(40) // 2
    phrase = Grouping(*[np.arange(40) * (np.arange(40) % 2)] * 2)
    assert group_rows(phrase, [pd.Series(customers)]).groups.tolist() == customers.tolist()


@pytest.mark.parametrize(
    "cv",
    [
        None,
        3,
        selection.KFold(4, shuffle=True, random_state=0),
        selection.StratifiedGroupKFold(3),
        selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        selection.ShuffleSplit(3, random_state=0),
        selection.TimeSeriesSplit(3),
        selection.LeaveOneOut(),
        selection.LeaveOneGroupOut(),
        list(selection.KFold(2).split(LABELS)),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_every_row_is_scored_by_a_fold_that_never_saw_its_group(cv):
    folds = make_folds(cv, LABELS[:, None], LABELS, GROUPS, np.ones(120, bool), 0)
    assert 2 <= len(folds) <= 20
    for row, fold in enumerate(folds.of_row):
        assert not folds.training[fold, GROUPS[row] == GROUPS].any()


def test_a_splitter_s_own_training_rows_are_kept():
    splitter = selection.TimeSeriesSplit(3, gap=5)
    folds = make_folds(splitter, LABELS[:, None], LABELS, np.arange(120), np.ones(120, bool), 0)
    for fold, (train, test) in enumerate(splitter.split(LABELS)):
        assert np.flatnonzero(folds.training[fold]).tolist() == train.tolist()
        assert np.flatnonzero(folds.of_row == fold).tolist() == test.tolist()


def test_a_fit_with_a_splitter_and_groups_lists_the_conflicting_copies():
    X, y = make_blobs(90, 4, centers=3, random_state=1)
    X, y = np.vstack([X, X[:2]]), np.r_[y, y[0], (y[1] + 1) % 3]
    audit = RobustClassifier(cv=selection.GroupKFold(3)).fit(X, y, groups=np.arange(92) // 4).audit_
    assert [rows.tolist() for rows in audit.conflicts] == [[1, 91]]
    assert np.flatnonzero(audit.flagged).tolist() == [91]
