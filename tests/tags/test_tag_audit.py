"""The audit of tags, on probabilities with a known truth."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from raoloss import Review, audit_labels
from raoloss.audit.findings import Grouping
from raoloss.tags.findings import TagEvidence
from raoloss.tags.regression import fit_weights
from raoloss.tags.target import Tags

NAMES = list("abcd")


def tagged(seed, missed=0.0, spurious=0.0, clarity=6.0, shape=(1500, 4)):
    rng = np.random.default_rng(seed)
    chances = expit(clarity * (rng.standard_normal(shape) - 0.4))
    true = rng.random(shape) < chances
    given = true ^ (rng.random(shape) < np.where(true, missed, spurious))
    return given, true, spurious + (1 - missed - spurious) * chances


def test_a_tag_s_regression_is_scikit_learn_s_when_the_tags_share_nothing():
    given, _, chances = tagged(0, clarity=1)
    weights = fit_weights([chances, 1], given, 1, [(0, 1e-3, 2), (0, 1e-3, 1e3)])
    for tag, fitted in enumerate(weights.T):
        peer = LogisticRegression(C=4).fit(chances[:, [tag]], given[:, tag])
        assert fitted == pytest.approx([peer.coef_[0, 0], peer.intercept_[0]], abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_missed_and_spurious_tags_are_counted_apart_and_named(seed):
    given, true, chances = tagged(seed, 0.25, 0.03)
    audit = audit_labels(given, chances, NAMES)
    assert np.mean(list(audit.figures["missed"].values())) == pytest.approx(0.25, abs=0.06)
    assert np.mean(list(audit.figures["spurious"].values())) == pytest.approx(0.03, abs=0.015)
    rows = Review(audit).audit
    assert f1_score((given != true).any(axis=1), rows.flagged) > 0.7
    np.testing.assert_array_equal(rows.error_probability, audit.row_error_probability)
    found = np.flatnonzero(rows.flagged & (given != true).any(axis=1))
    doubted = [NAMES.index(tags[0]) for tags in rows.details["tags_in_doubt"][found]]
    assert (given != true)[found, doubted].mean() > 0.9
    assert (rows.target.marks(rows.suggested_label[found]) == true[found]).all(axis=1).mean() > 0.7


@pytest.mark.parametrize(("clarity", "shape"), [(6, (1500, 4)), (1.5, (1500, 4)), (0, (600, 4)), (4, (600, 60))])
@pytest.mark.parametrize("seed", range(3))
def test_right_tags_are_seldom_flagged_however_unclear_or_many(clarity, shape, seed):
    given, _, chances = tagged(seed, clarity=clarity, shape=shape)
    audit = Review(audit_labels(given, chances)).audit
    assert audit.flagged.mean() <= 0.015
    assert audit.predictable == (clarity > 0)


def test_a_tag_is_doubted_for_the_company_that_it_keeps():
    given, _, chances = tagged(0, clarity=1)
    given[:, 1] = ~given[:, 0]  # "a" and "b" never go together
    given[0], chances[:2] = [1, 1, 0, 0], 0.5
    given[1] = [1, 0, 0, 0]
    error = audit_labels(given, chances).error_probability
    assert (error[0, :2] > 2 * error[1, :2]).all()


@pytest.mark.parametrize("seed", range(3))
def test_answers_measure_errors_that_the_model_cannot_see(seed):
    given, true, chances = tagged(seed, 0.2, 0.1, clarity=0.7)
    review = Review(audit_labels(given, chances), random_state=seed)
    for _ in range(5):
        review.answer(rows := review.next(30), true[rows])
    audit = review.audit
    assert audit.noise_rate == pytest.approx((given != true).any(axis=1)[audit.unverified].mean(), abs=0.12)
    added = (true & ~given)[audit.verified].sum()
    assert audit.remarks[0].startswith(f"Tags that the answers added: {added},")


def test_answers_are_names_however_typed_and_corrections_alone_flag_no_more():
    given, true, chances = tagged(0, 0.1, 0.02)
    review = Review(audit_labels(sparse.csr_matrix(given), chances, NAMES))
    flagged, wrong = review.audit.flagged.sum(), np.flatnonzero((given != true).any(axis=1))[:60]
    review.answer(wrong, true[wrong])
    assert review.audit.flagged.sum() <= flagged
    review.answer([0, 1, 2, 3], [{"B ", "a"}, [], "New", None])
    assert review.audit.given_label[:3].tolist() == [("a", "b"), (), ("New",)]
    assert review.audit.classes.tolist() == [*NAMES, "New"]
    assert review.audit.verified[:4].tolist() == [True, True, True, False]


def test_the_evidence_survives_its_state_and_the_metrics_are_scikit_learn_s():
    given, _, chances = tagged(0, 0.1, 0.02)
    target = Tags(names=(3, 1, 4, 2), threshold=0.4)
    evidence = target.weigh(values := target.sets(given), chances, Grouping.none(1500))
    first, second = (one.findings().audit.to_frame() for one in (evidence, TagEvidence.from_state(evidence.to_state())))
    assert first.equals(second)
    expected = [f1_score(given, chances > 0.4, average=kind) for kind in ("micro", "macro")]
    exact = (given == (chances > 0.4)).all(axis=1).mean()
    assert list(target.metrics(values, chances).values()) == pytest.approx([*expected, exact])


def test_an_answer_of_zeros_and_ones_is_a_matrix_s_row_unless_it_names_tags():
    given, _, chances = tagged(0, shape=(50, 2))
    cases = [(None, [(0, 1)], (0, 1)), (None, [[0, 1]], (1,)), (["a", "b"], [(0, 1)], ("b",))]
    for names, answer, expected in cases:
        review = Review(audit_labels(given, chances, names))
        review.answer([0], answer)
        assert review.audit.given_label[0] == expected
