"""Simulated crowds. Each takes the features and the true class numbers, and gives a frame for `Annotations`."""

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.tree import DecisionTreeClassifier

from raoloss.noise import corrupt

ANNOTATORS = 40


def assignments(n_rows, rng, most):
    """1 to `most` answers a row. A few annotators give most of them, as on a crowd platform."""
    workload = -np.log(rng.permutation(ANNOTATORS) + 1.5) * 1.2
    ranked = np.argsort(-(workload + rng.gumbel(size=(n_rows, ANNOTATORS))), axis=1)
    chosen = np.arange(ANNOTATORS) < rng.integers(1, most + 1, (n_rows, 1))
    return np.nonzero(chosen)[0], ranked[chosen]


def matrices(n_classes, rng, skill):
    """[annotator, true, given]. Everyone finds the same classes hard and alike, each in a slightly different way."""
    alike = rng.normal(0, 1.2, (n_classes, n_classes))
    logits = alike + alike.T + rng.normal(0, 0.7, (ANNOTATORS, n_classes, n_classes))
    errors = softmax(logits - 1e3 * np.eye(n_classes), axis=2)
    log_odds = rng.normal(skill, 0.8, (ANNOTATORS, 1)) + rng.normal(0, 0.6, n_classes)
    right = 1 / (1 + np.exp(-log_odds - rng.normal(0, 0.4, log_odds.shape)))[:, :, None]
    return right * np.eye(n_classes) + (1 - right) * errors


def with_spammers(table, rng):
    """A third ignore the row. Some of those have a favourite label."""
    for annotator in np.flatnonzero(rng.random(ANNOTATORS) < 1 / 3):
        table[annotator] = rng.dirichlet(np.full(table.shape[1], rng.choice([0.2, 5])))
    return table


def with_confusers(table, rng):
    """Half mostly give one wrong label to each of a quarter of the classes."""
    n_classes = table.shape[1]
    for annotator in np.flatnonzero(rng.random(ANNOTATORS) < 0.5):
        for true in rng.permutation(n_classes)[: max(1, n_classes // 4)]:
            table[annotator, true] *= 0.25
            table[annotator, true, (true + rng.integers(1, n_classes)) % n_classes] += 0.75
    return table


def answered(true, table, rng, most, rivals=None):
    """`rivals` has the class that each row can be taken for. On a hard row, most annotators take it for that."""
    rows, annotators = assignments(len(true), rng, most)
    seen = true[rows]
    if rivals is not None:
        seen = np.where(rng.random(len(rows)) < rng.beta(0.25, 1.5, len(true))[rows], rivals[rows], seen)
    chances = table[annotators, seen]
    labels = (chances / rng.standard_exponential(chances.shape)).argmax(axis=1)
    return pd.DataFrame({"row": rows, "annotator": annotators, "label": labels})


def nearest_rivals(X, true, rng):
    """The other class whose mean is nearest, give or take."""
    scaled = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9)
    means = np.stack([scaled[true == label].mean(axis=0) for label in range(true.max() + 1)])
    distances = np.linalg.norm(scaled[:, None] - means, axis=2) * rng.lognormal(0, 0.3, (len(true), len(means)))
    return (distances + 1e9 * np.eye(len(means))[true]).argmin(axis=1)


def spammers(X, true, rng):
    return answered(true, with_spammers(matrices(true.max() + 1, rng, 1.2), rng), rng, 6)


def confusers(X, true, rng):
    return answered(true, with_confusers(matrices(true.max() + 1, rng, 1.4), rng), rng, 4)


def hard_rows(X, true, rng):
    return answered(true, matrices(true.max() + 1, rng, 1.8), rng, 6, nearest_rivals(X, true, rng))


def all_three(X, true, rng):
    table = with_spammers(with_confusers(matrices(true.max() + 1, rng, 2.0), rng), rng)
    return answered(true, table, rng, 6, nearest_rivals(X, true, rng))


def one_answer(X, true, rng):
    return answered(true, with_confusers(matrices(true.max() + 1, rng, 2.0), rng), rng, 1)


def one_right_answer(X, true, rng):
    return answered(true, np.tile(np.eye(true.max() + 1), (ANNOTATORS, 1, 1)), rng, 1)


def shallow_tree(X, true, rng):
    rule = DecisionTreeClassifier(max_leaf_nodes=true.max() + 3, max_features=0.5, random_state=rng.integers(99))
    return rule.fit(X, true).predict(X)


def by_everyone(*columns):
    wide = pd.DataFrame(dict(enumerate(columns))).rename_axis(index="row", columns="annotator")
    return wide.stack().rename("label").reset_index()


def with_a_rule(X, true, rng):
    """A shallow tree answers every row, beside one or two people."""
    labels = by_everyone(shallow_tree(X, true, rng)).assign(annotator=ANNOTATORS)
    return pd.concat([answered(true, matrices(true.max() + 1, rng, 1.4), rng, 2), labels], ignore_index=True)


def person_and_rule(X, true, rng):
    return by_everyone(corrupt(true, 0.1, seed=rng), shallow_tree(X, true, rng))


def consistent_person(X, true, rng):
    """One person takes half of a class for another, by a feature. A second opinion errs at random."""
    misread = (true == 0) & (X[:, 1] > np.median(X[true == 0, 1]))
    return by_everyone(np.where(misread, 2, corrupt(true, 0.03, seed=rng)), corrupt(true, 0.2, seed=rng))


CROWDS = {
    crowd.__name__: crowd
    for crowd in (
        *(spammers, confusers, hard_rows, all_three, one_answer, one_right_answer),
        *(with_a_rule, person_and_rule, consistent_person),
    )
}
