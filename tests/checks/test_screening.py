"""Columns are judged by their cells and the labels. The names here would mislead a check that read them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from raoloss import RobustClassifier
from raoloss.checks.screening import screen_columns

ROWS = 600
CLASSES = np.array(["late parcel", "refund", "login"])
PEOPLE = np.arange(ROWS) % 120


def draw(seed):
    return np.random.default_rng(seed)


VOTES = draw(0).multinomial(3, np.eye(3)[draw(1).integers(3, size=ROWS)] * 0.7 + 0.1)
LABELS = (VOTES + draw(2).random((ROWS, 3)) / 2).argmax(axis=1)


def screen(columns, labels=LABELS, **asked):
    table = pd.DataFrame({"size": draw(3).random(ROWS), **columns})
    return screen_columns(table, labels, CLASSES[: labels.max() + 1], column_types=asked)


def left_out(found):
    return {column.name: column.reason for column in found.schema.columns if column.kind == "ignored"}


def named(values, names="pqr"):
    return dict(zip(names, values.T, strict=True))


def slipped(labels, share):
    return np.where(draw(4).random(ROWS) < share, (labels + 1) % (labels.max() + 1), labels)


COPIES = {
    "respelled": {"p": np.char.upper(CLASSES[LABELS])},
    "recoded": {"p": 10 * LABELS + 7},
    "with gaps": {"p": np.where(PEOPLE < 40, None, CLASSES[LABELS])},
    "before a correction": {"p": np.where(np.arange(ROWS) == 0, "other", CLASSES[LABELS])},
    "votes": {"count": np.full(ROWS, 3), **named(VOTES[:, ::-1])},
    "shares as text": named(np.char.add((VOTES * 100 / 3).round().astype(int).astype(str), " %")),
    "ticks": named(np.eye(3, dtype=bool)[LABELS]),
    "a one-hot list": {"p": list(np.eye(3)[LABELS])},
    "shares in a list": {"p": [str(row) for row in (VOTES / 3).round(2).tolist()]},
    "voters": named(np.array([draw(row).permutation(np.repeat(CLASSES, VOTES[row])) for row in range(ROWS)])),
}


@pytest.mark.parametrize("columns", COPIES.values(), ids=COPIES)
def test_the_label_again_is_left_out_unless_asked_for(columns):
    found = screen(columns)
    assert left_out(found) == dict.fromkeys(set(columns) - {"count"}, "restates the label")
    assert len(found.notes) == 1
    assert left_out(screen(columns, **dict.fromkeys(columns, "text"))) == {}


STRONG = {
    "finer classes": {"p": [f"kind {label}{one % 5}" for label, one in zip(LABELS, PEOPLE, strict=True)]},
    "a code with slips": {"p": slipped(LABELS, 0.02)},
    "a score that was cut": {"p": LABELS + draw(5).random(ROWS)},
    "a sentence that names it": {
        "p": [f"Sent to the {CLASSES[one]} team as case {row}" for row, one in enumerate(LABELS)]
    },
    "a stock reply": {"p": [f"We have now sent you standard letter {'XYZ'[one]}" for one in LABELS]},
    "a suggestion": {"p": CLASSES[slipped(LABELS, 0.15)]},
    "the largest of three": named(np.eye(3)[LABELS] * draw(5).random((ROWS, 1)) + 9 * draw(6).random((ROWS, 1))),
}


@pytest.mark.parametrize("columns", STRONG.values(), ids=STRONG)
def test_what_all_but_decides_the_label_stays_and_is_named(columns):
    found = screen(columns)
    assert left_out(found) == {}
    (note,) = found.notes
    assert all(repr(name) in note for name in columns)


@pytest.mark.parametrize("name", ["annotator", "customer_id", "label", "text_hash", "row_number"])
def test_a_telling_column_stays_whatever_its_name(name):
    rank, kind = draw(5).permutation(ROWS), draw(6).integers(40, size=ROWS)
    for cells, rule in (
        (rank, rank < 200),
        (rank * 7919, rank % 300 < 150),
        (kind, kind % 2),
        (kind.astype(str), kind > 9),
    ):
        found = screen({name: cells}, slipped(rule.astype(int), 0.08))
        assert (left_out(found), found.entity, found.notes) == ({}, None, [])


def test_a_rank_that_tells_only_together_with_another_column_stays():
    rank, shop = draw(5).permutation(ROWS), draw(6).choice(["north", "south"], ROWS)
    assert left_out(screen({"rank": rank, "shop": shop}, ((rank < 300) ^ (shop == "north")).astype(int))) == {}


def test_many_weak_columns_that_look_like_ids_stay():
    ranks = np.column_stack([draw(seed).permutation(ROWS) for seed in range(30)])
    assert left_out(screen(named(ranks, map(str, range(30))), (ranks.mean(axis=1) > 300).astype(int))) == {}


@pytest.mark.parametrize("seed", range(3))
def test_ids_that_tell_nothing_are_left_out_in_silence(seed):
    rng = draw(seed + 10)
    hashes = rng.integers(-(2**31), 2**31, ROWS), rng.integers(0, 2**64, ROWS, np.uint64)
    for ids in (rng.permutation(ROWS) + 10**18, rng.permutation(ROWS).astype(str), rng.permutation(ROWS) * 13, *hashes):
        found = screen({"weight": ids})
        assert (list(left_out(found)), found.notes) == (["weight"], [])


@pytest.mark.parametrize("order", [np.arange(ROWS), draw(5).permutation(ROWS)], ids=["sorted", "shuffled later"])
def test_the_numbers_of_a_file_that_was_sorted_by_label_are_left_out_with_a_note(order):
    found = screen({"weight": order}, np.sort(LABELS)[order])
    assert list(left_out(found)) == ["weight"]
    assert "'weight' only numbers the rows" in found.notes[0]


def test_a_key_whose_rows_share_their_label_groups_them():
    for key in PEOPLE, [f"P{one}" for one in PEOPLE]:
        found = screen({"colour": key}, LABELS[PEOPLE])
        assert (found.entity, left_out(found)) == ("colour", {"colour": "groups the rows"})
    found = screen({"income": draw(5).integers(10**5, size=120)[PEOPLE]}, LABELS[PEOPLE])
    assert (found.entity, left_out(found)) == ("income", {})


def test_a_key_with_many_rows_groups_them_only_if_they_are_near_copies():
    key = PEOPLE % 40
    assert screen({"key": key}, LABELS[key]).entity is None
    measurements = named(draw(5).random((40, 3))[key] + 0.02 * draw(6).random((ROWS, 3)))
    assert screen({"key": key, **measurements}, LABELS[key]).entity == "key"
    assert screen({"key": key, **measurements}, slipped(LABELS[key], 0.1)).entity is None


def test_repeated_rows_make_no_column_a_key():
    table = pd.DataFrame({"price": draw(5).integers(200, size=120), "size": draw(6).random(120)}).iloc[PEOPLE]
    found = screen_columns(table, LABELS[PEOPLE], CLASSES)
    assert (found.entity, found.notes) == (None, [])


def test_classes_that_lie_apart_are_no_leak():
    assert screen(named(8 * np.eye(3)[LABELS] + draw(5).standard_normal((ROWS, 3)))).notes == []


def test_a_prompt_that_lists_every_class_is_no_leak():
    assert (
        screen({"p": [f"Is case {row} about a late parcel, a refund or a login?" for row in range(ROWS)]}).notes == []
    )


def test_the_only_column_stays():
    found = screen_columns(pd.DataFrame({"code": LABELS}), LABELS, CLASSES)
    assert (left_out(found), len(found.notes)) == ({}, 1)


def test_a_fit_without_the_copy_finds_the_errors_and_predicts_without_it():
    true = draw(5).integers(3, size=ROWS)
    frame, given = pd.DataFrame(named(6 * np.eye(3)[true] + draw(6).standard_normal((ROWS, 3)))), slipped(true, 0.15)
    with pytest.warns(UserWarning, match="'queue' decides the label"):
        model = RobustClassifier().fit(frame.assign(queue=given + 5), given)
    assert f1_score(given != true, model.audit_.flagged) > 0.9
    assert model.score(frame, true) > 0.98
