"""No fold's model sees a row's group."""

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as selection
from sklearn.datasets import make_blobs

from raoloss import RobustClassifier
from raoloss.classifier.folds import make_folds

RNG = np.random.default_rng(0)
LABELS, GROUPS = RNG.integers(3, size=120), pd.factorize(RNG.integers(50, size=120))[0]


def test_a_splitter_that_starves_sorted_classes_is_refused():
    with pytest.raises(ValueError, match="shuffle or stratify"):
        make_folds(selection.KFold(3), LABELS[:, None], np.sort(LABELS), np.arange(120), np.ones(120, bool), 0)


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
