"""`RobustClassifier` on tags: the forms that they come in, and what it learns."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score

import raoloss
from raoloss import InputError, Review, RobustClassifier
from raoloss.labels.tag_forms import are_tags
from raoloss.report.page import render_report
from raoloss.tags import fitting, learners

NAMES = np.array(["fear", "anger", "joy"])


def posts(n_rows, seed=0):
    """Each tag shows as one of its five words, among six words that mean nothing."""
    rng = np.random.default_rng(seed)
    tags = rng.random((n_rows, 3)) < 0.35
    words = [
        [f"{name}{rng.integers(5)}" for name in NAMES[row]] + [f"w{n}" for n in rng.integers(99, size=6)]
        for row in tags
    ]
    return [" ".join(row) for row in words], tags


def contents(tags):
    if isinstance(tags, list):
        return [(type(row), sorted(row)) for row in tags]
    matrix = tags.toarray() if sparse.issparse(tags) else np.asarray(tags)
    return matrix, matrix.dtype.name, list(getattr(tags, "columns", ()))


TEXTS, TAGS = posts(150)
LISTS = [sorted(NAMES[row].tolist()) for row in TAGS]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (TAGS, TAGS),
        (TAGS.astype(int).tolist(), TAGS.astype(int)),
        (sparse.csr_matrix(TAGS.astype(float)), None),
        (pd.DataFrame(TAGS.astype(int), columns=NAMES), None),
        (LISTS, None),
        (list(map(set, LISTS)), None),
        (pd.Series(map(np.array, LISTS)), LISTS),
        (pl.Series(LISTS), LISTS),
    ],
    ids=["array", "nested lists", "sparse", "frame", "lists", "sets", "series", "polars"],
)
def test_predictions_have_the_form_of_the_tags_also_from_the_model_file(tags, expected, tmp_path):
    model, expected = RobustClassifier().fit(TEXTS, tags), tags if expected is None else expected
    model.save(tmp_path / "model")
    loaded = raoloss.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(TEXTS), model.predict_proba(TEXTS))
    assert type(loaded.predict(TEXTS)) is type(expected)
    np.testing.assert_equal(contents(loaded.predict(TEXTS)), contents(expected))
    assert loaded.score(TEXTS, tags) == 1
    columns = pd.Index(NAMES).get_indexer(loaded.classes_) if loaded.classes_.dtype.kind == "U" else loaded.classes_
    np.testing.assert_array_equal(loaded.predict_proba(TEXTS) > 0.5, TAGS[:, columns])


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (np.eye(3), False),
        ([[0, 1], [np.nan, np.nan], [1, 0]], False),
        ([[0.2, 0.8], [1, 0]], False),
        (np.array([[0], [1]]), False),
        (np.array([[0, 2], [1, 1]]), False),
        (pd.DataFrame({"ann": ["a", "b"], "bo": ["a", "a"]}), False),
        (["a", None], False),
        ([[0, 1], [0, 0]], True),
        (pd.DataFrame({"a": [1, None], "b": [1, None]}, dtype="Int64"), True),
        ([["a"], ["b"]], True),
        ([[3, 7], [1, 2]], True),
        ([None, "a", ["a", "b"]], True),
    ],
)
def test_what_counts_as_tags(y, expected):
    assert are_tags(y) is expected


def test_rare_and_constant_tags_and_rows_with_no_label_or_weight():
    tags = [[*row, "all"] for row in LISTS]
    tags[0], tags[1], tags[2] = [*tags[0], "once"], None, ["all", *NAMES.tolist()]
    model = RobustClassifier().fit(TEXTS, tags, np.arange(150) != 2)
    assert model.predict(TEXTS[1:]) == [["all", *row] for row in LISTS[1:]]
    audit = model.audit_
    assert np.isnan(audit.error_probability).nonzero()[0].tolist() == [1]
    assert audit.suggested_label[1] == ("all", *LISTS[1])
    assert not audit.flagged[0]


def test_the_rows_of_a_group_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    author = np.arange(200) // 5
    texts, tags = [f"name{one} w{rng.integers(9)} w{rng.integers(9)}" for one in author], rng.random((40, 3)) < 0.4
    audits = (RobustClassifier().fit(texts, tags[author], groups=groups).audit_ for groups in (None, author))
    assert [audit.predictable for audit in audits] == [True, False]


def test_tags_that_are_not_linear_in_a_table_are_learnt_and_stored(tmp_path):
    X = np.random.default_rng(0).standard_normal((1200, 5))
    tags = np.column_stack([X[:, 0] * X[:, 1] > 0.2, np.abs(X[:, 2]) < 0.4, np.zeros(1200), np.arange(1200) == 0])
    model = RobustClassifier(cv=3).fit(X[:700], tags[:700])
    assert f1_score(tags[700:], model.predict(X[700:]), average="micro") > 0.93
    assert model.audit_.flagged.mean() < 0.015
    model.save(tmp_path / "model")
    for copy in (raoloss.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))


def test_no_column_passes_for_the_label_where_every_row_has_its_own_combination_of_tags(monkeypatch):
    monkeypatch.setattr(learners, "_BOOSTED_TAGS", 2)
    rng = np.random.default_rng(0)
    tags = (X := rng.standard_normal((400, 12))) @ rng.standard_normal((12, 40)) > 0
    model = RobustClassifier(cv=2).fit(X[:300], tags[:300])
    assert not model.notes_
    assert (model.predict(X[300:]) == tags[300:]).mean(axis=0).min() > 0.75


def test_a_column_that_restates_the_tags_is_left_out():
    with pytest.warns(UserWarning, match="'joined' decides the label"):
        model = RobustClassifier().fit(pd.DataFrame({"text": TEXTS, "joined": list(map(str, LISTS))}), LISTS)
    assert [column.name for column in model.schema_.used] == ["text"]


def test_the_ridge_is_scikit_learn_s(monkeypatch):
    monkeypatch.setattr(learners, "_RIDGE_TOLERANCE", 1e-6)
    rng = np.random.default_rng(0)
    X, targets, weights = rng.random((80, 6)), rng.random((80, 3)), rng.random(80)
    expected = Ridge(2 * np.average(np.square(X).sum(axis=1), weights=weights)).fit(X, targets, weights).coef_.T
    for inputs in (X, sparse.csr_matrix(X)):
        np.testing.assert_allclose(learners._ridge(inputs, targets, weights)[0], expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_answers_teach_the_model_a_rule_s_mistake(seed):
    (texts, true), (new_texts, new) = posts(700, seed), posts(300, seed + 9)
    given = true.copy()
    given[["fear0" in text or "fear1" in text for text in texts], 0] = False  # the rule lacks two words
    model = RobustClassifier(random_state=seed).fit(texts, given)
    before, review = f1_score(new[:, 0], model.predict(new_texts)[:, 0]), Review(model.audit_, texts, seed)
    for _ in range(8):
        review.answer(rows := review.next(10), true[rows])
    model.fit(texts, given, review=review)
    assert before < 0.8 < 0.9 < f1_score(new[:, 0], model.predict(new_texts)[:, 0])
    assert model.audit_.errors_found == review.errors_found > 30


def test_a_retraining_that_predicts_worse_is_left_out(monkeypatch):
    model, learn = RobustClassifier().fit(TEXTS, TAGS), fitting._learn
    first, review = model.predict_proba(TEXTS), Review(model.audit_)
    review.answer(rows := review.next(10), TAGS[rows])

    def carelessly(problem, true, stage, progress):
        pool = learn(problem, true, stage, progress)
        return pool._replace(threshold=0) if "answers" in stage else pool

    assert (model.fit(TEXTS, TAGS, review=review).predict_proba(TEXTS) != first).any()
    monkeypatch.setattr(fitting, "_learn", carelessly)
    np.testing.assert_array_equal(model.fit(TEXTS, TAGS, review=review).predict_proba(TEXTS), first)


def test_verified_rows_serve_as_a_review_does_and_may_bring_a_new_tag():
    first, checked, checks = [list(row) for row in LISTS], [list(row) for row in LISTS], np.arange(150) < 30
    checked[3] = ["shame"]
    model = RobustClassifier().fit(TEXTS, checked, verified=checks, random_sample=checks, original_labels=first)
    assert model.classes_.tolist() == ["anger", "fear", "joy", "shame"]
    assert (model.audit_.errors_found, model.audit_.measured, model.audit_.given_label[3]) == (1, True, ("shame",))
    with pytest.raises(InputError, match="differs from the review's labels at position 3"):
        model.fit(TEXTS, checked, review=Review(model.audit_))
    lost = RobustClassifier().fit(TEXTS, checked, verified=checks).audit_
    assert (lost.errors_found, lost.measured, lost.verified.sum()) == (0, False, 30)


@pytest.mark.parametrize(
    ("options", "tags", "message"),
    [
        ({"class_weight": "balanced"}, LISTS, "'class_weight' can be set only for classes"),
        ({}, LISTS[1:], "149 entries, but X has 150"),
        ({}, [[]] * 150, "same tags"),
        ({}, [[["a"]], ["b", "c"]] * 75, "list or set of names"),
        ({}, [{"a": 0, "b": 1}] * 150, "list or set of names"),
        ({}, np.where(np.eye(150, 3), np.nan, TAGS), "unlike row 0"),
        ({}, pd.DataFrame(TAGS, columns=list("aab")), "same name"),
        ({}, [list(range(row, row + 900)) for row in range(150)], "1,049 tags"),
    ],
)
def test_bad_tags_are_named(options, tags, message):
    with pytest.raises(InputError, match=message):
        RobustClassifier(**options).fit(TEXTS, tags)


def test_the_report_names_the_tags_of_a_matrix_by_their_columns():
    given = TAGS.copy()
    given[:10, 2] ^= True
    assert "tags in doubt" in render_report(RobustClassifier().fit(TEXTS, given), TEXTS, source="posts", label="mood")
