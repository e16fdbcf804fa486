"""A model that is trained on the consensus must not vouch for the side that it has learnt."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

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
    assert 1 - audit.consensus_error.mean() == pytest.approx(right.mean(), abs=0.1)
    assert audit.annotators.loc["rule", "accuracy"] == pytest.approx(np.mean(rule == true), abs=0.12)


def test_consistent_mistakes_lead_the_review_where_a_sloppy_second_opinion_disputes_them():
    X, true, _ = blobs(3.0)
    person = np.where((true == 0) & (X[:, 1] > 0), 2, noise.corrupt(true, 0.1, seed=1))
    audit = audit_of(X, person=person, sloppy=noise.corrupt(true, 0.25, seed=2))
    assert roc_auc_score(audit.suggested_label != true, audit.consensus_error) > 0.85
    assert 1 - audit.consensus_error.mean() < np.mean(audit.suggested_label == true) + 0.06


def test_an_expert_is_not_taken_for_a_rule():
    X, true, _ = blobs(3.5)
    audit = audit_of(X, sloppy=noise.corrupt(true, 0.3, seed=1), expert=true)
    assert np.mean(audit.suggested_label == true) > 0.985
