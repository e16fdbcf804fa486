"""Reviews of simulated data, with the truth as the reviewer."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import cross_val_predict

from raoloss import Review, audit_labels, noise
from raoloss.audit.rate import wrong_label_bounds

RNG = np.random.default_rng(0)
TRUE = RNG.integers(3, size=1500)
X = np.column_stack([3 * np.eye(3)[TRUE], np.zeros((1500, 2))]) + RNG.standard_normal((1500, 5))
# A rule that goes by a column of no real meaning, and a few slips.
RULED = noise.corrupt(np.where(X[:, 3] > 0.4, 0, TRUE), 0.02, seed=0)


def audit_of(labels, rows=X):
    return audit_labels(labels, cross_val_predict(LogisticRegression(), rows, labels, method="predict_proba"))


@pytest.fixture(scope="module")
def ruled():
    return audit_of(RULED)


def work(review, rounds, said=TRUE):
    for _ in range(rounds):
        review.answer(rows := review.next(10), said[rows])
    return review.audit


def holds_the_truth(audit, given=RULED):
    low, high = audit.noise_rate_interval
    return low <= (given != TRUE)[~audit.verified].mean() <= high


@pytest.mark.parametrize("slips", [0, 0.05])
def test_it_learns_which_kinds_of_row_are_wrong(ruled, slips):
    review, wrong = Review(ruled, X), RULED != TRUE
    audit = work(review, 10, noise.corrupt(TRUE, slips, seed=1))
    rest, forecast = ~audit.verified, review.forecast(50)
    assert f1_score(wrong, ruled.flagged) < 0.4 < 0.65 < f1_score(wrong[rest], audit.flagged[rest])
    assert (audit.suggested_label == TRUE).mean() > 0.9
    assert audit.transition_matrix[1:, 0] == pytest.approx([0.35, 0.35], abs=0.12)
    assert review.errors_left == pytest.approx(wrong[rest].sum(), abs=0.15 * rest.sum())
    assert wrong[work(review, 5).verified & rest].sum() == pytest.approx(forecast, abs=8)


def test_without_the_rows_it_learns_from_scores_and_labels(ruled):
    audit, wrong = work(Review(ruled), 10), RULED != TRUE
    rest = ~audit.verified
    before, after = (average_precision_score(wrong[rest], one.error_probability[rest]) for one in (ruled, audit))
    assert after > before + 0.05


@pytest.mark.parametrize("seed", range(3))
def test_answers_do_not_spoil_a_good_audit(seed):
    given = noise.corrupt(TRUE, 0.25, seed=seed)
    first = audit_of(given)
    audit = work(Review(first, X, seed), 8)
    before, after = (f1_score((given != TRUE)[~audit.verified], one.flagged[~audit.verified]) for one in (first, audit))
    assert after > before - 0.02


def test_the_rate_is_measured_by_random_checks_alone_and_narrows_with_them(ruled):
    suspects_only = work(Review(ruled, random_share=0), 6)
    assert not suspects_only.measured
    assert np.isnan(suspects_only.noise_rate)
    review = Review(ruled, random_share=1)
    audits = [work(review, rounds) for rounds in (1, 1, 2, 4)]
    assert [audit.measured for audit in audits] == [False, True, True, True]
    assert np.all(np.diff([np.ptp(audit.noise_rate_interval) for audit in audits]) < 0)


@pytest.mark.parametrize("habit", ["as asked", "skips right rows", "cannot tell wrong rows", "hunts errors"])
def test_the_interval_holds_whatever_rows_are_answered(ruled, habit):
    wrong, held = RULED != TRUE, 0
    for seed in range(20):
        review = Review(ruled, random_state=seed, random_share=0.5)
        rows, luck = review.next(120), np.random.default_rng(seed).random(1500) < 0.5
        if habit == "skips right rows":
            rows = rows[(wrong | luck)[rows]]
        elif habit == "hunts errors":
            rows = np.r_[rows, np.flatnonzero(wrong & luck)]
        review.answer(rows, np.where(wrong & luck & (habit == "cannot tell wrong rows"), None, TRUE)[rows])
        held += holds_the_truth(review.audit)
    assert held >= 17


def test_without_predictions_the_bounds_are_near_jeffreys():
    for wrong, size in [(0, 20), (3, 20), (38, 88), (5, 400)]:
        known = np.arange(10**5) < wrong, (np.arange(10**5) < wrong) | (np.arange(10**5) >= size)
        bounds = wrong_label_bounds(np.zeros(10**5), np.arange(size), *np.array(known, float))
        jeffreys = stats.beta.interval(0.95, wrong + 0.5, size - wrong + 0.5)
        np.testing.assert_allclose(np.array(bounds) / 10**5, jeffreys, atol=0.025)


def test_a_reviewer_who_writes_only_corrections_does_not_condemn_the_rest(ruled):
    rng = np.random.default_rng(1)
    review, rows = Review(ruled, X), rng.permutation(np.flatnonzero(RULED != TRUE))[:100]
    review.answer(rows, TRUE[rows])
    assert ruled.error_probability.mean() < review.audit.error_probability.mean() < 0.35


@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_few_corrections_do_not_condemn_rows_that_the_model_cannot_tell_apart(n_classes):
    rng = np.random.default_rng(1)
    labels = rng.integers(n_classes, size=300)
    review = Review(audit_labels(labels, np.full((300, n_classes), 1 / n_classes)))
    review.answer([0, 1], (labels[:2] + 1) % n_classes)
    assert not review.audit.flagged.any()


def test_an_answer_settles_its_own_row_and_no_copy_of_it():
    rows = np.tile(np.arange(100), 2)
    given = noise.corrupt(TRUE[:100], 0.2, seed=0)[rows]
    review = Review(audit_labels(given, softmax(3 * X[rows, :3], axis=1)), X[rows], np.arange(200))
    assert sorted(review.next(1000)) == list(range(200))
    review.answer(np.arange(140, 200), TRUE[40:100])
    assert sorted(review.next(1000)) == list(range(140))
    assert (review.audit.verified.sum(), review.audit.measured) == (60, False)  # the checks are rows 0, 1, 2 and so on


def test_cannot_tell_undo_and_a_changed_mind(ruled):
    review = Review(ruled)
    first = review.next(3)
    assert review.next(3).tolist() == first.tolist()
    review.answer(first, [None, 2, "1.0"])
    assert review.audit.verified[first].tolist() == [False, True, True]
    assert review.audit.given_label[first[1:]].tolist() == [2, 1]
    assert not np.isin(review.next(2000), first).any()
    review.answer(first[1], 0)
    assert review.audit.suggested_label[first[1]] == 0
    review.undo()
    assert review.audit.suggested_label[first[1]] == 2
    review.undo(first)
    np.testing.assert_array_equal(review.audit.error_probability, ruled.error_probability)


def test_a_class_that_the_data_lacked_is_learnt():
    names = np.array(["cat", "dog", "hedgehog"])
    review = Review(audit_of(np.array(["cat", "dog", "dog"])[TRUE]), X)
    audit = work(review, 10, names[TRUE])
    assert audit.classes.tolist() == names.tolist()
    assert (audit.suggested_label == names[TRUE]).mean() > 0.93
    review.undo(np.arange(1500))
    assert review.audit.classes.tolist() == ["cat", "dog"]


def test_a_review_goes_on_from_an_audit_with_answers(ruled):
    review = Review(ruled)
    review.answer(unsure := review.next(2), [None, None])
    earlier = work(review, 9)
    later = Review(earlier).audit
    assert not np.isin(Review(earlier).next(1500), unsure).any()
    assert later.measured
    np.testing.assert_allclose(later.error_probability, earlier.error_probability)


def test_nothing_is_forecast_before_the_rate_is_measured(ruled):
    review = Review(ruled)
    work(review, 2)
    assert np.isnan([review.errors_left, review.forecast(50), review.audit.original_noise_rate]).all()
    assert not review.can_stop()


@pytest.mark.parametrize(("n_classes", "rate"), [(2, 0), (2, 0.12), (4, 0.25)])
def test_the_figures_follow_errors_that_no_column_shows(n_classes, rate):
    estimates, stops = [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        given = rng.integers(n_classes, size=1500)
        rows = 8 * np.eye(n_classes)[given] + rng.standard_normal((1500, n_classes))
        true = noise.corrupt(given, rate, seed=seed + 20)
        with pytest.warns(UserWarning, match="in-sample"):
            review = Review(audit_labels(given, softmax(rows, axis=1)), rows, seed)
        for _ in range(5):
            review.answer(asked := review.next(40), true[asked])
            stops.append(review.can_stop())
        estimates.append([review.audit.original_noise_rate, review.forecast(50) / 50])
    assert np.mean(estimates, axis=0) == pytest.approx([rate, rate], abs=0.035)
    assert np.abs(np.array(estimates) - rate).max() < 0.08
    assert not any(stops) if rate else all(stops[4::5])


def test_hidden_errors_in_one_label_are_not_expected_of_the_other():
    suspicions = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        given = rng.integers(2, size=1500)
        true = np.where(rng.random(1500) < 0.4, 0, given)
        review = Review(audit_labels(given, softmax(4 * np.eye(2)[given] + rng.standard_normal((1500, 2)), axis=1)))
        audit = work(review, 15, true)
        suspicions.append([audit.error_probability[audit.unverified & (given == label)].mean() for label in (0, 1)])
    sound, noisy = np.mean(suspicions, axis=0)
    assert sound < 0.04
    assert noisy == pytest.approx(0.4, abs=0.07)


def test_errors_found_elsewhere_do_not_shrink_the_bound_on_the_rest():
    """The checks are the first 100 rows, and miss every error. Other answers find most, which the model cannot see."""
    given = np.where(np.arange(1500) < 1385, TRUE, (TRUE + 1) % 3)
    probabilities = softmax(6 * np.eye(3)[given] + 2 * np.random.default_rng(0).standard_normal((1500, 3)), axis=1)
    review = Review(audit_labels(given, probabilities), random_state=np.arange(1500))
    review.answer(rows := np.r_[:100, 1400:1500], TRUE[rows])
    assert review.audit.measured
    assert holds_the_truth(review.audit, given)


def test_a_shuffled_frame_s_rows_go_by_name_or_are_refused():
    labels = pd.Series(noise.corrupt(TRUE, 0.1, seed=0)).sample(frac=1, random_state=0)
    first = audit_labels(labels, softmax(3 * X[labels.index, :3], axis=1))
    review, names = Review(first), first.to_frame().query("flagged").index
    for plain in (names.tolist(), names.to_numpy()):
        with pytest.raises(ValueError, match="positions, or names"):
            review.answer(plain, TRUE[names])
    for size in (12, 200):  # rows picked at will, most of which are no suspects
        some = labels.index[:size]
        with pytest.raises(ValueError, match="positions, or names"):
            review.answer(some.tolist(), TRUE[some])
        Review(first).answer(np.arange(size), TRUE[some])
    with pytest.raises(ValueError, match="name each row once"):
        review.answer(pd.Index([1500]), [0])
    review.answer(names, TRUE[names])
    np.testing.assert_array_equal(review.audit.verified, first.flagged)
    for row in review.next(60):
        review.answer(row, TRUE[labels.index[row]])
    checked = review.audit.to_frame().query("verified")
    assert (checked["given_label"] == TRUE[checked.index]).all()


def test_dates_as_labels():
    days = pd.Series(pd.date_range("2025-01-01", periods=3, unit="ns")[TRUE])
    review = Review(audit_labels(days, softmax(X[:, :3], axis=1)))
    review.answer([0, 1], [days[0], days[1]])
    assert (review.errors_found, len(review.audit.classes)) == (0, 3)


def test_many_classes_and_many_answers():
    rng = np.random.default_rng(1)
    true = rng.integers(60, size=3000)
    given = noise.corrupt(true, 0.2, seed=0)
    review = Review(audit_labels(given, softmax(5 * np.eye(60)[true] + rng.standard_normal((3000, 60)), axis=1)))
    review.answer(np.arange(1200), true[:1200])
    assert f1_score((given != true)[1200:], review.audit.flagged[1200:]) > 0.93


def test_the_kernel_s_one_pass_equals_its_matrix(ruled):
    rng = np.random.default_rng(1)
    kernel, weights = ruled.evidence.kernel(X.astype(np.float32)), rng.standard_normal((40, 3), np.float32)
    expected = kernel.gram(np.arange(1500))[:, :40] @ weights
    np.testing.assert_allclose(kernel.apply(np.arange(40), weights), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda audit: Review(audit.to_frame()), "must be a LabelAudit"),
        (lambda audit: Review(audit, X[:10]), "X has 10 rows, but the audit has 1,500"),
        (lambda audit: Review(audit).answer([1500], [0]), "from 0 to 1499"),
        (lambda audit: Review(audit).answer(audit.flagged, TRUE), "rows must be positions"),
        (lambda audit: Review(audit).answer([1, 2], [0]), "one entry for each of the 2 rows"),
        (lambda audit: Review(audit).undo(), "no answer to undo"),
    ],
)
def test_bad_input_is_named(ruled, call, message):
    with pytest.raises(ValueError, match=message):
        call(ruled)


@pytest.mark.parametrize("seed", range(3))
def test_corrections_alike_overrule_a_model_that_is_sure_of_the_mistake(seed):
    rng = np.random.default_rng(seed)
    cluster = rng.integers(12, size=3_000)
    X = 3 * rng.standard_normal((12, 6))[cluster] + rng.standard_normal((3_000, 6))
    true = cluster % 2
    taught = np.where(cluster == 0, 1, true)
    given = noise.corrupt(taught, 0.01, seed=seed + 9)
    odds = np.exp(10 * np.eye(2)[taught] + rng.standard_normal((3_000, 2)))
    review = Review(audit_labels(given, odds / odds.sum(axis=1, keepdims=True)), X)
    review.answer(np.arange(260), true[:260])
    assert f1_score((given != true)[260:], review.audit.flagged[260:]) > 0.9
