"""Several reviewers on one log."""

import numpy as np
import pandas as pd
import pytest

from raoloss import Review, audit_labels
from raoloss.review.browser.lending import second_opinions
from raoloss.review.session import Session

N_ROWS, CLASSES = 400, np.array(["ant", "bee", "cat"])
TRUE = np.random.default_rng(0).integers(3, size=N_ROWS)
GIVEN = np.where(np.random.default_rng(1).random(N_ROWS) < 0.4, (TRUE + 1) % 3, TRUE)


def opened(log, labels=CLASSES[GIVEN]):
    review = Review(audit_labels(labels, 0.1 + 0.7 * np.eye(3)[TRUE]))
    return Session.in_memory(review, pd.DataFrame({"text": [f"row {n}" for n in range(N_ROWS)]}), log)


@pytest.fixture
def session(tmp_path):
    return opened(tmp_path / "answers.jsonl")


def on_screen(session, row):
    return {row: [vote.id for vote in session.history.votes.get(row, ())]}


def test_answers_land_in_the_review_and_outlive_it(tmp_path):
    first = opened(tmp_path / "answers.jsonl", GIVEN)
    first.review.answer([9], [0])
    first.answer({0: str(TRUE[0]), 1: None, 2: "1"})
    first.undo([2])
    assert np.flatnonzero(first.review.audit.verified).tolist() == [0, 9]
    later = opened(tmp_path / "answers.jsonl", GIVEN).review.audit
    assert (np.flatnonzero(later.verified).tolist(), later.given_label[0]) == ([0], TRUE[0])


@pytest.mark.parametrize("second", ["ann", "bo"])
def test_no_answer_replaces_one_that_its_author_has_not_seen(session, second):
    session.answer({0: "ant"}, "ann", seen={})
    session.answer({0: "bee"}, second, seen={})
    assert list(session.history.disagreements[0].values()) == ["ant", "bee"]
    assert not session.review.audit.verified[0]
    stale = on_screen(session, 0)
    session.answer({0: "cat"}, "cy", seen={})
    session.answer({0: "ant"}, "di", seen=stale)
    assert session.history.disagreements == {0: {"cy": "cat", "di": "ant"}}
    session.answer({0: "cat"}, "di", seen=on_screen(session, 0))
    assert (session.history.told, session.review.audit.given_label[0]) == ({0: "cat"}, "cat")
    assert session.undo([0], "di") == {0: "cat"}
    assert session.history.disagreements == {0: {"cy": "cat", "di": "ant"}}


def test_cannot_tell_disputes_nothing_and_replaces_only_what_was_seen(session):
    session.answer({0: "ant", 1: "ant"}, "ann")
    session.answer({0: None, 1: None}, "bo", seen=on_screen(session, 1))
    assert (session.history.answers, session.history.disputed) == ({0: "ant", 1: None}, {})


def test_correcting_answers_that_one_has_seen_does_not_count_against_anybody(session):
    session.answer(dict.fromkeys(range(30), "ant"), "ann")
    for row in range(30):
        session.answer({row: "bee"}, "bo", seen=on_screen(session, row))
    assert session.history.team.agreement is None


def answer_as(session, name, rows, accuracy, rng):
    labels = np.where(rng.random(len(rows)) < accuracy, TRUE[rows], (TRUE[rows] + rng.integers(1, 3, len(rows))) % 3)
    session.answer(dict(zip(rows, CLASSES[labels].tolist(), strict=True)), name)


@pytest.mark.parametrize("seed", range(3))
def test_a_careless_reviewer_is_outvoted_and_their_other_rows_wait_for_a_second_one(session, seed):
    rng, accuracies = np.random.default_rng(seed), {"ann": 0.97, "bo": 0.97, "cy": 0.97, "di": 0.55}
    for name, accuracy in accuracies.items():
        answer_as(session, name, rng.permutation(120)[:80].tolist(), accuracy, rng)
    answer_as(session, "di", [300, 301], 1, rng)
    history = session.history
    assert history.team.careless == {"di"}
    assert all(one["accuracy_low"] < accuracies[one["name"]] < one["accuracy_high"] for one in history.reviewers)
    assert np.mean([label == CLASSES[TRUE[row]] for row, label in history.told.items()]) > 0.95
    assert len(history.disputed) < 12
    assert {300, 301} <= set(second_opinions(session.history, "ann")[: len(history.set_aside)])
    assert not session.review.audit.verified[[300, 301]].any()
    answer_as(session, "ann", [300], 1, rng)
    assert session.review.audit.verified[[300, 301]].tolist() == [True, False]


@pytest.mark.parametrize("accuracies", [(0.75, 0.75, 0.75, 0.75), (0.97, 0.5)])
def test_nobody_is_blamed_for_a_hard_task_or_on_one_other_s_word(session, accuracies):
    rng = np.random.default_rng(0)
    for number, accuracy in enumerate(accuracies):
        answer_as(session, f"reviewer {number}", list(range(150)), accuracy, rng)
    assert not session.history.team.careless
    assert len(session.history.disputed) > 50


def test_a_small_share_of_rows_goes_to_a_second_reviewer(session):
    answer_as(session, "ann", list(range(N_ROWS)), 1, np.random.default_rng(0))
    rows = second_opinions(session.history, "bo")
    assert 0.07 < len(rows) / N_ROWS < 0.17
    assert second_opinions(session.history, "ann") == []
    session.answer(dict.fromkeys(rows, "ant"), "bo")
    assert second_opinions(session.history, "cy") == []


def test_the_changes_say_from_what_to_what_and_by_whom(session):
    given, other = CLASSES[GIVEN].tolist(), CLASSES[(GIVEN + 1) % 3].tolist()
    session.answer({0: other[0], 1: given[1], 2: other[2], 3: None}, "ann")
    session.answer({0: other[0], 2: given[2]}, "bo")
    session.note(0, "first", "bo")
    session.note(0, "a typo", "bo")
    assert session.changes().drop(columns="at").to_numpy().tolist() == [
        [1, given[0], other[0], "changed", "ann, bo", "a typo"],
        [3, given[2], "", "in dispute", f"ann: {other[2]}, bo: {given[2]}", ""],
    ]


def test_the_corrections_of_one_who_only_confirms_too_readily_still_count(session):
    rng, wrong = np.random.default_rng(0), np.flatnonzero(GIVEN != TRUE)[-2:].tolist()
    for name in ("ann", "bo"):
        answer_as(session, name, list(range(150)), 0.98, rng)
    session.answer({row: CLASSES[GIVEN[row] if row % 2 else TRUE[row]] for row in range(150)}, "cy")
    session.answer({wrong[0]: CLASSES[GIVEN[wrong[0]]], wrong[1]: CLASSES[TRUE[wrong[1]]]}, "cy")
    assert (list(session.history.set_aside), session.history.told[wrong[1]]) == ([wrong[0]], CLASSES[TRUE[wrong[1]]])
    slips = session.review.audit.answers.slips
    assert slips[wrong[1]] > 0.1 > 0.02 > slips[0]
