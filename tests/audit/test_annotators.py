import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from benchmarks.audit._crowds import FAMILIES, FEATURES, make_crowd, out_of_fold
from raoloss import Annotations, InputError, Review, RobustClassifier, audit_labels
from raoloss.noise import corrupt
from raoloss.report.verdict import verdict

NAMES = np.array(["ant", "bee", "cat", "dog"])


def task(n_rows=900, n_classes=4, separation=2.0, seed=0):
    """The true classes, and probabilities that are calibrated by construction."""
    rng = np.random.default_rng(seed)
    true = rng.integers(0, n_classes, n_rows)
    X = separation * np.eye(n_classes)[true] + rng.standard_normal((n_rows, n_classes))
    return true, X, softmax(separation * X, axis=1), rng


def answer(true, accuracy, rng, share=1.0):
    n_classes = true.max() + 1
    labels = np.where(
        rng.random(len(true)) < accuracy, true, (true + rng.integers(1, n_classes, len(true))) % n_classes
    )
    return np.where(rng.random(len(true)) < share, labels, np.nan)


def crowd(true, rng):
    """`confuser` takes class 0 for class 1, and `stuck` always says 2."""
    wide = {f"good{n}": answer(true, 0.85, rng, 0.4) for n in range(3)}
    wide |= {"random": answer(true, 0.25, rng, 0.7), "stuck": answer(0 * true + 2, 1, rng, 0.6)}
    return pd.DataFrame(wide | {"confuser": answer(np.where(true == 0, 1, true), 0.9, rng, 0.6)})


def accuracies(wide, true):
    return wide.eq(true, axis=0).sum() / wide.count()


@pytest.mark.parametrize("seed", range(3))
def test_the_consensus_is_close_to_that_of_the_true_matrices_and_knows_its_error(seed):
    true, _, probabilities, rng = task(seed=seed)
    wide = crowd(true, rng)
    audit = audit_labels(Annotations.from_wide(wide), probabilities)
    ideal = np.log(probabilities)
    for _, labels in wide.items():
        matrix = pd.crosstab(true, labels, normalize="index").reindex(columns=range(4), fill_value=0).to_numpy()
        ideal[labels.notna()] += np.log(matrix + 1e-9).T[labels.dropna().astype(int)]
    wrong = audit.suggested_label != true
    likeliest, least = audit.evidence.scores.likeliest(audit.posterior), np.mean(ideal.argmax(axis=1) != true)
    assert np.mean(likeliest != true) < least + 0.02
    assert wrong.mean() < least + 0.035  # the majority has the benefit of the doubt
    assert 1 - audit.posterior.max(axis=0).mean() == pytest.approx(wrong.mean(), abs=0.03)
    voted = wide.notna().any(axis=1).to_numpy()
    assert np.nanmean(audit.error_probability) == pytest.approx(np.mean((audit.given_label != true)[voted]), abs=0.03)
    assert np.isnan(audit.error_probability[~voted]).all()

    table, truth = audit.annotators, accuracies(wide, true)[audit.annotators.index]
    assert table["answers"].to_dict() == wide.count().to_dict()
    assert truth.between(table["accuracy_low"], table["accuracy_high"]).all()
    assert table.loc["confuser", "confusions"][0][:2] == (0, 1)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_consensus_is_no_worse_than_the_majority(family):
    for features in FEATURES:
        X, true, answers = make_crowd(family, features, seed=1)
        audit = audit_labels(Annotations(answers), out_of_fold(X, answers, true.max() + 1), range(true.max() + 1))
        voted = audit.unverified
        assert np.mean((audit.suggested_label == true)[voted]) >= np.mean((audit.given_label == true)[voted]) - 0.005
        assert np.array_equal(audit.flagged, voted & (audit.suggested_label != audit.given_label))


@pytest.mark.parametrize("seed", range(3))
def test_rules_of_one_class_keep_a_rare_class_and_their_unanimous_votes(seed):
    rng = np.random.default_rng(seed)
    true = rng.choice(3, 1500, p=[0.75, 0.2, 0.05])
    fires = {number: rng.random(1500) < np.where(true == number % 3, 0.3, 0.015) for number in range(15)}
    wide = pd.DataFrame({number: np.where(rows, number % 3, np.nan) for number, rows in fires.items()})
    wide["junk"] = np.where(rng.random(1500) < 0.2, 0, np.nan)
    audit = audit_labels(Annotations.from_wide(wide))
    right, by_majority, voted = audit.suggested_label == true, audit.given_label == true, audit.unverified
    assert not audit.flagged[wide.nunique(axis=1) == 1].any()
    assert right[voted].mean() >= by_majority[voted].mean()
    assert right[voted & (true == 2)].mean() >= by_majority[voted & (true == 2)].mean()
    # Only the rows on which a rule abstains can show that it fires at random.
    assert audit.annotators.loc["junk", "accuracy"] == pytest.approx(accuracies(wide, true)["junk"], abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_people_who_are_stuck_on_one_label_are_not_taken_for_rules(seed):
    rng = np.random.default_rng(seed)
    true = rng.integers(8, size=1000)
    first = rng.integers(3, size=len(true))
    people = [
        np.where((first == one) | (rng.random(len(true)) < 0.6), corrupt(true, 0.5, seed=rng), -1) for one in range(3)
    ]
    stuck = [np.where(rng.random(len(true)) < 0.02, 1, -1) for _ in range(4)]
    audit = audit_labels(Annotations.from_wide(pd.DataFrame(np.column_stack([*people, *stuck])).replace(-1, np.nan)))
    assert np.mean(audit.suggested_label == true) >= np.mean(audit.given_label == true)
    assert audit.annotators["accuracy"].sort_index()[3:].max() < 0.3  # chance is ⅛


def test_a_rule_may_give_every_row_both_of_its_classes():
    true, _, probabilities, rng = task(200)
    columns = [("ann", answer(true, 0.9, rng)), ("bo", answer(true, 0.9, rng)), ("rule", 0), ("rule", 1)]
    frame = pd.concat(pd.DataFrame({"row": range(200), "annotator": name, "label": own}) for name, own in columns)
    audit = audit_labels(Annotations(frame), probabilities)
    assert np.isfinite(audit.error_probability).all()
    assert audit.annotators.index[-1] == "rule"


def test_the_error_of_the_consensus_has_no_figure_until_it_is_measured():
    X, true, answers = make_crowd("shared_cue", "fair", seed=0)
    review = Review(audit_labels(Annotations(answers), out_of_fold(X, answers, true.max() + 1)), X)
    while not review.audit.measured:
        assert np.array_equal(np.isnan(review.audit.consensus_error), ~review.audit.verified)
        rows = review.next(40)
        review.answer(rows, true[rows])
    audit = review.audit
    assert audit.consensus_error.mean() == pytest.approx(np.mean(audit.suggested_label != true), abs=0.04)


def test_the_given_label_is_the_majority_in_any_order_of_the_answers():
    true, _, _, rng = task(200)
    wide = crowd(true, rng).dropna(how="all").reset_index(drop=True)
    long = wide.stack().dropna().rename_axis(["row", "annotator"]).rename("label").reset_index()
    audit, shuffled = (audit_labels(Annotations(one)) for one in (long, long.sample(frac=1, random_state=0)))
    assert wide.mode(axis=1).eq(audit.given_label, axis=0).any(axis=1).all()
    pd.testing.assert_frame_equal(audit.to_frame(), shuffled.to_frame())
    assert np.mean(audit.suggested_label == audit_labels(Annotations.from_wide(wide)).suggested_label) == 1


def test_three_answers_do_not_rank_as_three_hundred():
    true, _, probabilities, rng = task()
    wide, first = crowd(true, rng), np.arange(len(true)) < 3
    wide["lucky"], wide["unlucky"] = np.where(first, true, np.nan), np.where(first, (true + 1) % 4, np.nan)
    table = audit_labels(Annotations.from_wide(wide), probabilities).annotators
    assert set(table.index[:3]) == {"good0", "good1", "good2"}
    assert table.loc["lucky", "accuracy"] < table.loc["good0", "accuracy"]
    assert table.loc["unlucky", "accuracy"] > 0.25
    assert (table["accuracy_high"] - table["accuracy_low"])[["lucky", "unlucky"]].min() > 0.5


def test_one_answer_a_row_shows_who_errs_and_how():
    true, X, _, rng = task(separation=2.5)
    who = rng.choice(["ann", "bo", "cy", "di"], len(true))
    given = np.where((who == "cy") & (true == 0), 1, true)
    frame = pd.DataFrame({"row": range(len(true)), "annotator": who, "label": NAMES[given]})
    probabilities = cross_val_predict(LogisticRegression(), X, given, method="predict_proba")
    audit, plain = audit_labels(Annotations(frame), probabilities), audit_labels(NAMES[given], probabilities)
    assert np.sum(audit.suggested_label != NAMES[true]) < 0.7 * np.sum(plain.suggested_label != NAMES[true])
    assert audit.annotators.index[-1] == "cy"
    assert audit.annotators.loc["cy", "confusions"][0][:2] == ("ant", "bee")


@pytest.mark.parametrize("seed", range(3))
def test_with_one_answer_a_row_hard_rows_do_not_rule_out_a_perfect_annotator(seed):
    true, X, _, rng = task(2400, separation=1.5, seed=seed)
    who = rng.choice(["ann", "bo", "cy", "careless"], len(true))
    given = np.where(who == "careless", answer(true, 0.3, rng), true).astype(int)
    frame = pd.DataFrame({"row": range(len(true)), "annotator": who, "label": given})
    probabilities = cross_val_predict(LogisticRegression(), X, given, method="predict_proba")
    high = audit_labels(Annotations(frame), probabilities).annotators["accuracy_high"]
    assert high.drop("careless").min() > 0.995
    assert 0.3 < high["careless"] < 0.95


def test_a_rule_that_the_model_has_learnt_is_not_counted_twice():
    true, X, probabilities, rng = task(separation=1.2)
    rule = (X + rng.normal(0, 0.2, X.shape)).argmax(axis=1)
    wide = pd.DataFrame({"ann": answer(true, 0.85, rng), "bo": answer(true, 0.85, rng, 0.5), "rule": rule})
    audit = audit_labels(Annotations.from_wide(wide), probabilities)
    without = audit_labels(Annotations.from_wide(wide.drop(columns="rule")), probabilities)
    assert np.mean(audit.suggested_label == true) > np.mean(without.suggested_label == true) - 0.01
    assert audit.annotators.loc["rule", "accuracy_low"] < np.mean(rule == true)


def test_annotators_who_agree_overrule_a_model_that_has_merged_two_classes():
    true, X, _, rng = task(separation=4)
    merged = softmax(4 * np.column_stack([X[:, 0], X[:, 1:3].max(axis=1), X[:, 2] * 0, X[:, 3]]), axis=1)
    wide = pd.DataFrame({name: answer(true, 0.75, rng, 0.3) for name in "abcdefghij"})
    alone, audit = (audit_labels(Annotations.from_wide(wide), given) for given in (None, merged))
    assert np.mean(audit.suggested_label == true) > np.mean(alone.suggested_label == true)
    assert np.mean(audit.suggested_label[true == 2] == 2) > 0.8


def test_a_class_that_the_model_ranks_last_can_win():
    true, _, probabilities, rng = task(600, n_classes=30, separation=4)
    probabilities[:10] = 1.0 + (np.arange(30) != true[:10, None])
    wide = pd.DataFrame({name: answer(true, 0.95, rng) for name in "ab"} | dict.fromkeys("xyz", (true + 1.0) % 30))
    wide.loc[:, "x":] = wide.loc[:, "x":].where(rng.random((600, 3)) < 0.2)
    wide.loc[:9] = np.column_stack([true[:10]] * 2 + [(true[:10] + 1) % 30] * 3)
    audit = audit_labels(Annotations.from_wide(wide), probabilities / probabilities.sum(axis=1, keepdims=True))
    assert (audit.given_label[:10] != true[:10]).all()
    assert (audit.suggested_label[:10] == true[:10]).all()


def test_gold_answers_expose_a_mistake_that_the_model_shares():
    true, _, probabilities, rng = task(600, separation=3)
    taught = true.copy()
    true = np.where((taught == 1) & (rng.random(600) < 0.8), 0, taught)
    wide = pd.DataFrame({"rule": taught, "person": answer(true, 0.9, rng, 0.1)})
    review = Review(audit_labels(Annotations.from_wide(wide), probabilities))
    before = review.audit.annotators.loc["rule"]
    for _ in range(8):
        rows = review.next(10)
        review.answer(rows, true[rows])
    after, truth = review.audit.annotators.loc["rule"], np.mean(taught == true)
    assert after["checked"] == 80
    assert abs(after["accuracy"] - truth) < min(0.04, abs(before["accuracy"] - truth))
    assert after["accuracy_low"] < truth < after["accuracy_high"]


@pytest.mark.parametrize("kind", ["shares", "probabilities"])
def test_soft_labels_tell_more_than_their_top_class(kind):
    true, _, probabilities, rng = task(separation=1.5)
    soft = np.mean([np.eye(4)[answer(true, 0.55, rng).astype(int)] for _ in range(5)], axis=0)
    if kind == "probabilities":
        soft = softmax(1.5 * (1.5 * np.eye(4)[true] + rng.standard_normal(soft.shape)), axis=1)
    audit = audit_labels(pd.DataFrame(soft, columns=NAMES), probabilities)
    wrong = audit.suggested_label != NAMES[true]
    assert wrong.mean() < np.mean(audit_labels(soft.argmax(axis=1), probabilities).suggested_label != true) - 0.01
    assert 1 - audit.posterior.max(axis=0).mean() == pytest.approx(wrong.mean(), abs=0.06)
    assert audit.annotators is None


def test_the_classifier_learns_from_votes_and_then_from_a_review():
    true, X, _, rng = task(300)
    wide = crowd(true, rng).map(lambda code: NAMES[int(code)], na_action="ignore").set_axis(range(500, 800))
    y = Annotations.from_wide(wide)
    model = RobustClassifier(loss="mse").fit(X, y)
    audit = pickle.loads(pickle.dumps(model.audit_))
    assert np.mean(audit.suggested_label == NAMES[true]) > np.mean(audit.given_label == NAMES[true]) + 0.1
    assert audit.to_frame().index.equals(wide.index)
    review = Review(audit, X)
    review.answer([0, 1], ["aardvark", NAMES[true[1]]])
    model.fit(X, y, review=review)
    assert model.audit_.suggested_label[:2].tolist() == ["aardvark", NAMES[true[1]]]
    assert model.audit_.annotators["checked"].sum() == wide.iloc[:2].count().sum()
    assert model.score(X, NAMES[true]) > 0.75


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (lambda: Annotations(pd.DataFrame({"ann": [1], "bo": [0]})), "from_wide"),
        (lambda: Annotations(pd.DataFrame({"row": ["a"], "annotator": 0, "label": 1})), "positions in X"),
        (lambda: Annotations(pd.DataFrame({"row": [-1], "annotator": 0, "label": 1})), "positions in X"),
        (lambda: Annotations(pd.DataFrame({"row": [1, 8], "annotator": 0, "label": [0, 1]})), "counted from 0"),
        (lambda: Annotations.from_wide(pd.DataFrame({"ann": [0, 1]})), "for 2 rows"),
        (lambda: np.tile([0.5, 0.9], (8, 1)), "sum to 1"),
        (lambda: np.tile([2, 1], (8, 1)), "from_wide"),
    ],
)
def test_refusals(y, message):
    with pytest.raises(InputError, match=message):
        RobustClassifier().fit(np.eye(8), y())


def test_votes_that_nothing_cross_checks_show_no_accuracy():
    true, _, _, rng = task(300)
    given = np.where(np.arange(300) % 2, rng.permutation(true), true)
    frame = pd.DataFrame({"row": range(300), "annotator": np.arange(300) % 2, "label": given})
    annotations = Annotations(pd.concat([frame, frame[:1].assign(annotator=2)]))
    with pytest.raises(InputError, match=r"Too few items .* 1 of 300"):
        audit_labels(annotations)
    audit = audit_labels(annotations, rng.dirichlet(np.ones(4), 300))
    assert audit.annotators.loc[[0, 1], "accuracy_low"].max() < 0.05
    assert "stands out" not in verdict(audit)[0]


def test_soft_labels_keep_a_class_that_no_row_uses():
    true, X, probabilities, _ = task(90, n_classes=3, separation=4)
    shares = np.c_[np.zeros(90), 0.7 * np.eye(3)[true] + 0.1]
    predicted = RobustClassifier(loss="fisher-rao").fit(X, shares).predict_proba(X)
    assert predicted.shape == (90, 4)
    assert np.mean(predicted.argmax(axis=1) == true + 1) > 0.9
    for model in (None, np.c_[np.zeros(90), probabilities]):
        assert audit_labels(Annotations.from_shares(shares, NAMES), model).classes.tolist() == NAMES.tolist()
