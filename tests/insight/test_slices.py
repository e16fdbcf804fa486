import dataclasses

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier

import raoloss
from raoloss.audit.findings import Grouping
from raoloss.features.matrices import Features
from raoloss.insight import Explainer
from raoloss.insight.bayes import Tally
from raoloss.insight.columns import Words
from raoloss.insight.facets import facet_of
from raoloss.regression.target import Numbers
from raoloss.tags.target import Tags

CLASSES = np.array(["bad", "fair", "good"])


def table(seed, n_rows=1200):
    """Four columns show the class. The vendor, the price, the date and the words do not."""
    rng = np.random.default_rng(seed)
    true = rng.integers(3, size=n_rows)
    X = pd.DataFrame(2 * true[:, None] + rng.standard_normal((n_rows, 4)), columns=list("abcd"))
    words = rng.choice([f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"] + ["Refund!"], (n_rows, 3))
    return true, X.assign(
        vendor=rng.choice(["Acme", "Bolt", "Crux"], n_rows, p=[0.1, 0.4, 0.5]),
        price=rng.uniform(0, 100, n_rows).round(1),
        day=pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(300, size=n_rows), "D"),
        note=[" ".join(some) for some in words],
    )


def spoiled(true, inside, seed, background=0.03):
    draws = np.random.default_rng(seed + 100).random(len(true))
    return np.where(draws < np.where(inside, 0.7, background), (true + 1) % 3, true)


def audit_of(X, given):
    """By a forest's out-of-bag votes. It sees the vendor, the price and the date, and so can learn their errors."""
    inputs = np.c_[X[[*"abcd", "price"]], X["day"].dt.day_of_year, pd.get_dummies(X["vendor"])]
    forest = ExtraTreesClassifier(
        40, min_samples_leaf=3, max_features=6, bootstrap=True, oob_score=True, random_state=0
    )
    return raoloss.audit_labels(CLASSES[given], forest.fit(inputs, given).oob_decision_function_)


def reviewed(X, given, true, n_answers=100):
    review = raoloss.Review(audit_of(X, given), X)
    for _ in range(n_answers // 20):
        review.answer(rows := review.next(20), CLASSES[true[rows]])
    return review.audit


@pytest.mark.parametrize("seed", range(3))
def test_a_vendor_whom_the_model_has_learnt_is_named_with_no_answers_and_no_sure_rate(seed):
    true, X = table(seed)
    inside = (X["vendor"] == "Acme").to_numpy()
    audit = audit_of(X, np.where(inside & (true == 2), 1, true))
    assert audit.flagged[inside & (true == 2)].mean() < 0.5
    slices = raoloss.error_slices(audit, X)
    assert list(slices) == ["rule", "rows", "error_rate", "low", "high", "given", "likely"]
    assert slices.drop(columns="error_rate").to_numpy().tolist() == [
        ['vendor is "Acme"', inside.sum(), 0, 1, "fair", "good"]
    ]


@pytest.mark.parametrize(
    ("start", "planted"),
    [
        ("price is ", lambda X: X["price"].between(40, 50)),
        ("day is 2025-0", lambda X: X["day"].dt.month == 3),
        ('note contains "refund"', lambda X: X["note"].str.contains("Refund")),
    ],
)
def test_answers_find_a_range_a_period_and_a_word_with_an_interval_that_holds(start, planted):
    true, X = table(3)
    inside = planted(X).to_numpy()
    given = spoiled(true, inside, 3)
    first = raoloss.error_slices(reviewed(X, given, true), X, positions=True).iloc[0]
    assert first["rule"].startswith(start)
    assert inside[first["positions"]].sum() > 0.7 * max(inside.sum(), first["rows"])
    assert 0 < first["low"] <= np.mean((given != true)[first["positions"]]) <= first["high"] < first["low"] + 0.6


def test_a_review_asks_about_a_range_that_holds_most_of_a_class():
    rng = np.random.default_rng(0)
    true = rng.choice(3, 2000, p=[0.45, 0.45, 0.1])
    X = pd.DataFrame(3 * true[:, None] + rng.standard_normal((2000, 4)), columns=list("abcd"))
    given = np.where((X["a"] > 5.2) & (rng.random(2000) < 0.5), 0, true)
    leads = Explainer(X).leads(raoloss.audit_labels(given, np.full((2000, 3), 1 / 3)))
    assert len(leads) > 4
    assert (given != true)[leads].all()


def test_one_class_taken_for_another_is_a_slice_of_that_label():
    true, X = table(4)
    given = np.where((true == 0) & (np.random.default_rng(0).random(len(true)) < 0.4), 2, true)
    first = raoloss.error_slices(reviewed(X, given, true), X).iloc[0]
    assert (first["given"], first["likely"]) == ("good", "bad")


@pytest.mark.parametrize("seed", range(3))
def test_random_noise_has_no_slice(seed):
    true, X = table(seed)
    true = np.where(np.arange(len(true)) % 4, np.minimum(true, 1), true)  # so that one label is rare
    X[list("abcd")] = 2 * true[:, None] + np.random.default_rng(seed + 50).standard_normal((len(true), 4))
    given = raoloss.noise.corrupt(true, 0.2, seed=seed)
    assert raoloss.error_slices(audit_of(X, given), X).empty
    assert raoloss.error_slices(reviewed(X, given, true), X).empty


def test_answers_clear_a_category_that_truly_changes_the_label():
    true, X = table(5)
    true = np.where((X["vendor"] == "Acme") & (true == 2), 1, true)
    assert len(raoloss.error_slices(audit_of(X, true), X)) == 1
    assert raoloss.error_slices(reviewed(X, true, true, 20), X).empty
    review, row = raoloss.Review(audit_of(X, true), X), np.flatnonzero((X["vendor"] == "Acme") & (true == 0))[0]
    review.answer([row], ["good"])
    assert "Answers will show" in review.explainer.slices(review.audit)[0].sentence


def test_the_rows_that_settle_a_slice_leave_most_places_to_the_suspects():
    true, X = table(0)
    review = raoloss.Review(audit_of(X, spoiled(true, X["vendor"] == "Acme", 0)), X, random_share=0)
    assert np.isin(review.next(9), review.explainer.leads(review.audit))[2::3].all()
    assert review.audit.flagged[review.next(9)].sum() == 6


def test_a_copy_of_the_label_is_no_slice_and_other_rows_are_refused():
    true, X = table(6)
    given = raoloss.noise.corrupt(true, 0.1, seed=0)
    audit = audit_of(X, given)
    assert raoloss.error_slices(audit, X.assign(label=CLASSES[given])).empty
    with pytest.raises(raoloss.InputError, match="X has 5 rows, but the audit has 1,200"):
        raoloss.error_slices(audit, X[:5])


def test_a_rule_has_a_name_for_any_form_of_rows_and_their_order_is_checked():
    true, X = table(0)
    given = np.where((X["vendor"] == "Acme") & (true == 2), 1, true)
    audit = dataclasses.replace(audit_of(X, given), index=X.index)
    forms = [X.assign(label=given), X[[*"abcd", "vendor"]].to_numpy()]
    assert [raoloss.error_slices(audit, one)["rule"][0] for one in forms] == ['vendor is "Acme"', 'column 4 is "Acme"']
    with pytest.raises(raoloss.InputError, match="another order"):
        raoloss.error_slices(audit, X.sort_values("price"))


def test_a_range_names_its_rows_and_sums_over_them():
    values = pd.Series(np.random.default_rng(0).integers(100, size=300), dtype=float).mask(lambda cells: cells == 7)
    facet, weights = facet_of("x", "number", values), np.random.default_rng(1).random((300, 1))
    for rule, total in list(enumerate(facet.totals(weights)))[::-37]:
        low, *rest = facet.text(rule).removeprefix("x is ").split()
        low, high = (np.nan, np.nan) if low == "empty" else (float(low), float(low))
        if rest:
            low, high = {"less": (0, high), "more": (low, 99)}.get(rest[1]) or (low, float(rest[1]))
        expected = values.isna() if np.isnan(low) else values.between(low, high)
        assert (facet.mask(rule) == expected).all()
        assert total == pytest.approx(weights[expected].sum())


def test_words_are_cut_in_any_script():
    words = Words.of(pd.Series(["Don't  PANIC, 42!", None, "很好 नमस्ते"]))
    assert words.names[words.codes].tolist() == ["don", "t", "panic", "42", "很", "好", "नमस्ते"]
    assert words.rows.tolist() == [0, 0, 0, 0, 2, 2, 2]


def test_a_row_s_own_label_is_no_evidence_for_it():
    rng = np.random.default_rng(0)
    facet, labels = facet_of("x", "category", pd.Series(rng.integers(5, size=40))), rng.integers(3, size=40)
    matrix, tally = facet.matrix, Tally([facet], labels, 3)
    others = [np.sum((matrix.indices == matrix.indices[0])[1:] & (labels[1:] == label)) for label in range(3)]
    assert tally.of_rows(np.arange(40))[0] == pytest.approx(np.log1p(others / (3 * tally.shares)))
    assert tally.of_row(0)[1][0] == pytest.approx(tally.of_rows(np.array([0]))[0])


def test_the_reasons_name_the_telling_word_and_like_rows_that_were_answered():
    rng = np.random.default_rng(0)
    true = np.arange(300) % 2
    fillers = rng.choice(["the", "film", "was", "quite", "plot", "cast", "so", "very"], (300, 4))
    X = pd.DataFrame(
        {"text": [" ".join([["Awful", "Superb"][one], *some]) for one, some in zip(true, fillers, strict=True)]}
    )
    given = np.array(["no", "yes"])[np.r_[1, true[1:]]]
    review = raoloss.Review(raoloss.audit_labels(given, np.eye(2)[true] * 0.9 + 0.05))
    review.answer([2, 3, 4], ["no", "yes", "no"])
    places = rng.standard_normal((300, 8)).astype(np.float32)
    places[4] = places[0] + 0.01
    explainer = Explainer(X, None, Features(places, facet_of("", "text", X["text"]).matrix[:, :0]))
    reasons = explainer.reasons(review.audit, 0)
    assert (reasons.against[0], reasons.rival, reasons.similar) == ('"awful"', "no", [4])
    # A row that nobody doubts has reasons too, as a rule, or else they would give the random checks away.
    assert np.mean([bool(explainer.reasons(review.audit, row).against) for row in range(5, 100)]) > 0.8


def test_a_vendor_s_numbers_and_tags_make_a_slice_too():
    true, X = table(7, 600)
    X, inside = X.drop(columns=["note", "day"]), (X["vendor"] == "Bolt").to_numpy() & (np.arange(600) % 2 == 0)
    X["vendor"] = np.where(inside, "Dale", X["vendor"])
    size, tags = X[list("abcd")].mean(axis=1).to_numpy(), [[str(name)] for name in CLASSES[true]]
    new_tags = [[*one, "new"][: 1 + extra] for one, extra in zip(tags, inside.tolist(), strict=True)]
    scatter = np.random.default_rng(0).normal(0, 0.3, len(size))
    for target, right, given, predictions in [  # those of a model that has learnt the vendor's habit
        (Numbers(), size, size + 3 * inside, (size + 3 * inside + scatter)[:, None]),
        (Tags(names=(*CLASSES.tolist(), "new")), tags, new_tags, 0.05 + 0.9 * np.c_[np.eye(3)[true], inside]),
    ]:
        review = raoloss.Review(target.weigh(target.values(given), predictions, Grouping.none(600)).findings().audit, X)
        review.answer(rows := review.next(40), [right[row] for row in rows])
        first = raoloss.error_slices(review.audit, X).iloc[0]
        assert (first["rule"], first["rows"]) == ('vendor is "Dale"', inside.sum())
        assert first["given"] != first["likely"]
        assert review.explainer.reasons(review.audit, int(np.flatnonzero(inside)[0])).against
