import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from raoloss import RobustClassifier
from raoloss.classifier.screening import screen_columns

RNG = np.random.default_rng(0)
CLASSES = np.array(["late parcel", "refund", "login"])
VOTES = RNG.multinomial(3, np.eye(3)[RNG.integers(3, size=200)] * 0.7 + 0.1)
LABELS = (VOTES + RNG.random((200, 3)) / 2).argmax(axis=1)
PEOPLE = np.arange(200) % 40


def screen(columns, **asked):
    return screen_columns(pd.DataFrame({"size": RNG.random(200), **columns}), LABELS, CLASSES, "team", asked, [])


def named(prefix, values, suffixes=CLASSES):
    return {f"{prefix}{suffix}": column for suffix, column in zip(suffixes, values.T, strict=True)}


@pytest.mark.parametrize(
    "columns",
    [
        {"queue": np.char.upper(CLASSES[LABELS])},
        {"q": 10 * LABELS + 7},
        {"team_code": np.where(np.arange(200) < 2, 9, LABELS)},
        {"label_name": np.where(PEOPLE < 4, None, CLASSES[LABELS])},
        {"subcategory": [f"kind {label}{one % 5}" for label, one in zip(LABELS, PEOPLE, strict=True)]},
        {"tally": [f"{name}|{name}|{CLASSES[one % 3]}" for name, one in zip(CLASSES[LABELS], PEOPLE, strict=True)]},
        {"team_score": LABELS + RNG.random(200)},
        named("", VOTES),
        {"one_hot": list(np.eye(3)[LABELS])},
        {"shares": [str(row) for row in (VOTES / 3).round(2).tolist()]},
        named("pct_", np.char.add((VOTES * 100 / 3).round().astype(int).astype(str), " %")),
        named("votes_", VOTES, ["one", "two", "three"]),
        named("Share of ", (VOTES / 3).round(2).astype(str)),
        named("is_", np.eye(3, dtype=bool)[LABELS]),
        named("n", VOTES[:, ::-1], "123"),
        named("opinion_", np.array([RNG.permutation(np.repeat(CLASSES, row)) for row in VOTES]), ["ann", "bo", "cy"]),
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_columns_that_restate_the_label_are_left_out_unless_asked_for(columns):
    assert screen(columns).left_out == dict.fromkeys(columns, "restates the label")
    assert screen(columns, **dict.fromkeys(columns, "category")).left_out == {}


@pytest.mark.parametrize(
    "name",
    [
        "annotator",
        "Annotator ID",
        "labeled_by",
        "WorkerId",
        "first_rater",
        "labeller_email",
        "completed_by",
        "annotator_2",
        "label_source",
    ],
)
def test_the_labeller_is_left_out(name):
    found = screen({name: PEOPLE % 3})
    assert (found.left_out, found.entities) == ({name: "names the labeller"}, [])


@pytest.mark.parametrize(
    "name", ["subject", "Customer ID", "patient_nbr", "userId", "speaker", "CUSTOMERID", "id_patient", "USUBJID"]
)
def test_an_entity_groups_the_rows(name):
    assert screen({name: PEOPLE}).entities == screen({name: [f"P{one}" for one in PEOPLE % 9]}).entities == [name]


@pytest.mark.parametrize(
    "columns",
    [
        named("x", 5 * np.eye(3)[LABELS] + RNG.standard_normal((200, 3)), "012"),
        {"smell": 2 * LABELS + PEOPLE % 2},
        {"subject": [f"Question about order {one}" for one in PEOPLE]},
        {"subject": np.array(["maths", "art", "music", "physics", "history", "French"])[PEOPLE % 6]},
        {"calls_per_customer": PEOPLE, "customer_age": PEOPLE + 20, "social_worker": PEOPLE % 2, "student": PEOPLE % 2},
        {"account_code": 4000 + PEOPLE % 8, "household": PEOPLE % 8, "session": PEOPLE % 6},
        {"shop_id": PEOPLE, "width": RNG.random(200)},
        {"worker": np.array(["yes", "no"])[PEOPLE % 2], "device_name": [f"Phone {one % 6}" for one in PEOPLE]},
        {"device": np.array(["phone", "tablet", "laptop"])[PEOPLE % 3], "account": PEOPLE * 1.37},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_real_features_stay(columns):
    assert screen(columns).left_out == {}


def test_any_key_groups_rows_that_are_near_copies():
    measurements = named("width_", RNG.random((40, 3))[PEOPLE] + 0.02 * RNG.random((200, 3)))
    assert screen({"lesion_id": PEOPLE, "shop_id": RNG.permutation(PEOPLE), **measurements}).entities == ["lesion_id"]


def test_the_only_column_stays():
    found = screen_columns(pd.DataFrame({"team_code": LABELS}), LABELS, CLASSES, "team", {}, [])
    assert (found.left_out, len(found.notes)) == ({}, 1)


def test_one_labeller_s_habit_is_found_and_the_column_is_not_needed_to_predict():
    true, who = RNG.integers(3, size=(2, 300))
    frame = pd.DataFrame(6 * np.eye(3)[true] + RNG.standard_normal((300, 3)), columns=list("abc"))
    given = np.where((who == 0) & (true == 1), 2, true)
    with pytest.warns(UserWarning, match="names the labeller"):
        model = RobustClassifier().fit(frame.assign(annotator=who), given)
    assert f1_score(given != true, model.audit_.flagged) > 0.9
    assert model.score(frame, true) > 0.98
