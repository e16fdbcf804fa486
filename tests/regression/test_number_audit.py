"""The audit and the review of numbers, from predictions that are known to be right."""

import numpy as np
import pytest

from raoloss import InputError, Review, audit_labels


def values(seed, n_rows=1500):
    rng = np.random.default_rng(seed)
    predicted = rng.uniform(40, 120, n_rows)
    return rng, predicted, predicted + rng.normal(0, 2, n_rows)


@pytest.mark.parametrize("seed", range(3))
def test_clean_values_are_hardly_flagged_and_their_range_holds(seed):
    rng, predicted, normal = values(seed)
    scatter = rng.standard_normal(len(predicted))
    families = {
        "normal": normal,
        "long tails": predicted + rng.standard_t(3, len(predicted)),
        "one-sided": predicted + rng.exponential(3, len(predicted)),
        "widest in the middle": predicted + scatter * (0.5 + 3 * (np.abs(predicted - 80) < 15)),
        "capped": normal.clip(max=110),
    }
    for name, y in families.items():
        audit = audit_labels(y, predicted)
        holds = (audit.details["low"] <= y) & (y <= audit.details["high"])
        assert audit.flagged.mean() <= 0.01, name
        assert 0.93 < holds.mean() < 0.98, name
        assert holds[np.abs(predicted - 80) < 12].mean() > 0.9, name


@pytest.mark.parametrize(
    ("spoil", "name"),
    [
        (lambda y: y / 100, "decimal point (×0.01)"),
        (lambda y: y * 2.54, "centimetres for inches"),
        (lambda y: 1.8 * y + 32, "°F for °C"),
        (lambda y: -y, "sign"),
        (lambda y: 0 * y, "code"),
        (lambda y: 999 + 0 * y, "code"),
    ],
)
def test_an_error_is_named_as_what_it_looks_like(spoil, name):
    _, predicted, y = values(3)
    y[:30] = spoil(y[:30])
    audit = audit_labels(y, predicted)
    assert sum(name in str(kind) for kind in audit.details["looks_like"][:30]) >= 28
    assert not any(audit.details["looks_like"][30:])


@pytest.mark.parametrize("share", [0.04, 0.15, 0.3])
def test_a_second_mode_is_no_error_but_as_many_codes_or_wild_values_are(share):
    rng = np.random.default_rng(0)
    predicted, is_odd = rng.normal(0, 0.5, 600), rng.random(600) < share
    y = predicted + rng.normal(size=600)
    assert audit_labels(y + 10 * is_odd, predicted).flagged.mean() <= 0.01
    assert (audit_labels(np.where(is_odd, -999, y), predicted).flagged == is_odd).mean() > 0.99
    wild = np.where(is_odd, rng.uniform(15, 60, 600), y + 5 * predicted)
    assert (audit_labels(wild, 6 * predicted).flagged == is_odd).mean() > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_answers_tell_whether_a_second_mode_is_wrong(seed):
    rng, predicted, y = values(seed, 800)
    shifted = y + 25 * (is_odd := rng.random(800) < 0.12)
    audit = audit_labels(shifted, predicted)
    assert "miss by about the same amount" in audit.remarks[1]
    for true, expected in (y, is_odd), (shifted, False):
        review = Review(audit, random_state=seed)
        for _ in range(3):
            review.answer(rows := review.next(10), true[rows])
        assert (review.audit.flagged == expected)[~review.audit.verified].mean() > 0.98


def test_small_errors_are_flagged_only_where_the_answers_leave_little_doubt():
    right = []
    for seed in range(3):
        rng, predicted, true = values(seed, 3000)
        y = true + rng.standard_t(2.5, 3000)
        review = Review(audit_labels(y, predicted), random_state=seed)
        for _ in range(3):
            review.answer(rows := review.next(10), true[rows])
        right += list((np.abs(y - true) > review.audit.figures["tolerance"])[review.audit.flagged])
    assert len(right) > 10
    assert np.mean(right) > 0.65


def test_the_tolerance_says_what_counts_as_wrong():
    _, predicted, y = values(4)
    y[:10], y[10:20] = y[:10] + 15, y[10:20] + 60
    assert audit_labels(y, predicted).flagged[:20].all()
    assert np.flatnonzero(audit_labels(y, predicted, tolerance=30).flagged).tolist() == list(range(10, 20))
    with pytest.raises(InputError, match="tolerance must be a positive number"):
        audit_labels(y, predicted, tolerance=-1)


def test_a_review_measures_a_shift_that_the_predictions_share():
    holds = 0
    for seed in range(6):
        rng, predicted, true = values(seed, 600)
        y = true + rng.normal(5, 1, len(true))
        review = Review(audit_labels(y, predicted + 5), random_state=seed, random_share=0.5)
        review.answer(rows := review.next(10), true[rows])
        assert review.audit.figures["typical_error"] is None
        review.answer(rows := review.next(50), true[rows])
        audit = review.audit
        low, high = audit.figures["typical_error_interval"]
        holds += low <= 5 <= high < low + 2
        assert audit.noise_rate > 0.9
        assert np.abs(audit.suggested_label - true).mean() < 1
        assert np.mean((audit.details["low"] <= true) & (true <= audit.details["high"])) > 0.93
    assert holds >= 5


@pytest.mark.parametrize("seed", range(3))
def test_corrections_of_gross_errors_do_not_teach_that_every_value_is_off(seed):
    rng, predicted, true = values(seed, 400)
    y = np.where(rng.random(400) < 0.2, rng.permutation(true), true)
    review = Review(audit_labels(y, predicted), random_state=seed)
    review.answer(rows := review.next(20), true[rows])
    assert np.mean((y != true)[review.audit.flagged]) > 0.85


def test_errors_among_the_suspects_do_not_teach_that_the_rest_are_off():
    expected = left = 0
    for seed in range(3):
        rng, predicted, true = values(seed, 1000)
        y = true + (rng.random(1000) < 0.15) * rng.normal(0, 6, 1000)
        review = Review(audit_labels(y, predicted), random_state=seed)
        for _ in range(2):
            review.answer(rows := review.next(25), true[rows])
        audit = review.audit
        expected += audit.error_probability[~audit.verified].sum()
        left += np.sum((np.abs(y - true) > audit.figures["tolerance"])[~audit.verified])
    assert left / 2 < expected < 2.5 * left


def test_one_correction_of_an_unsuspected_value_does_not_flag_the_rest():
    _, predicted, y = values(0, 400)
    review = Review(audit_labels(y, predicted))
    review.answer([20], [y[20] - 5])
    assert review.audit.flagged.mean() < 0.05


def test_prices_keep_their_cents_and_are_not_below_zero():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(20, 2000, 500)
    true = np.abs(predicted + rng.normal(0, 50, 500)).round(2)
    y = np.where(slipped := (predicted > 1900), 10 * true, true)
    audit = audit_labels(y, predicted)
    assert audit.suggested_label[slipped].tolist() == true[slipped].tolist()
    assert audit.details["low"].min() == 0


def test_confirmations_clear_values_that_only_looked_wrong():
    rng, predicted, y = values(5)
    y[:90] = rng.permutation(y[:90])
    review = Review(audit_labels(y, predicted))
    flagged = review.audit.flagged.sum()
    review.answer(rows := review.next(30), y[rows])
    assert review.audit.flagged.sum() < (flagged - 30) / 4
