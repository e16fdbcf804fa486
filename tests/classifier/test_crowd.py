"""A model that is trained on the consensus must not vouch for the side that it has learnt."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.audit._crowds import make_crowd
from raoloss import Annotations, RobustClassifier, noise


def blobs(separation, seed=0):
    rng = np.random.default_rng(seed)
    true = rng.integers(3, size=500)
    return separation * np.eye(3)[true] + rng.standard_normal((500, 3)), true, rng


def audit_of(X, **columns):
    return RobustClassifier(loss="fisher-rao").fit(X, Annotations.from_wide(pd.DataFrame(columns))).audit_


@pytest.mark.parametrize("coverage", [1.0, 0.25])
def test_a_poor_rule_does_not_overrule_a_good_person(coverage):
    X, true, rng = blobs(1.5)
    person, rule = noise.corrupt(true, 0.08, seed=1), (X + np.array([1.5, 0, 0])).argmax(axis=1)
    answered = rng.random(len(true)) < coverage
    audit = audit_of(X, rule=rule, person=np.where(answered, person, np.nan))
    right = audit.suggested_label == true
    assert right[answered].mean() > np.mean((person == true)[answered]) - 0.03
    assert audit.posterior.max(axis=0).mean() == pytest.approx(right.mean(), abs=0.1)
    assert audit.annotators.loc["rule", "accuracy"] == pytest.approx(np.mean(rule == true), abs=0.12)


def test_consistent_mistakes_lead_the_review_where_a_sloppy_second_opinion_disputes_them():
    X, true, _ = blobs(3.0)
    person = np.where((true == 0) & (X[:, 1] > 0), 2, noise.corrupt(true, 0.1, seed=1))
    audit = audit_of(X, person=person, sloppy=noise.corrupt(true, 0.25, seed=2))
    assert roc_auc_score(audit.given_label != true, audit.error_probability) > 0.85
    assert audit.posterior.max(axis=0).mean() < np.mean(audit.suggested_label == true) + 0.06


def test_an_expert_is_not_taken_for_a_rule():
    X, true, _ = blobs(3.5)
    audit = audit_of(X, sloppy=noise.corrupt(true, 0.3, seed=1), expert=true)
    assert np.mean(audit.suggested_label == true) > 0.985


@pytest.mark.parametrize(
    ("family", "features"), [("one_class_rules", "fair"), ("shared_cue", "weak"), ("one_right_answer", "weak")]
)
def test_a_fit_leaves_the_consensus_no_worse_than_the_majority(family, features):
    X, true, answers = make_crowd(family, features, seed=1, n_rows=600)
    audit = RobustClassifier(loss="fisher-rao").fit(X, Annotations(answers)).audit_
    voted = audit.unverified
    assert np.mean((audit.suggested_label == true)[voted]) >= np.mean((audit.given_label == true)[voted]) - 0.005
