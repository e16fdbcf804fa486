"""Made-up crowds and rule sets. A family takes a `Task` and gives a frame for `Annotations`.

The seed draws the number of classes, their sizes and the crowd's own settings, so seeds cover a range of each.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.tree import DecisionTreeClassifier

from raoloss import Annotations
from raoloss.noise import corrupt

# How far apart the classes lie, in standard deviations.
FEATURES = {"weak": 0.7, "fair": 1.7, "strong": 3.2}


class Task(NamedTuple):
    X: np.ndarray
    true: np.ndarray
    n_classes: int
    rng: np.random.Generator


def make_crowd(family, features, seed, n_rows=1000):
    """The features, the true classes and the answers."""
    rng = np.random.default_rng([seed, list(FAMILIES).index(family), list(FEATURES).index(features)])
    n_classes = rng.choice([2, 3, 5, 8])
    sizes = rng.choice([1, 4, 20]) ** -np.linspace(0, 1, n_classes)
    true = rng.choice(n_classes, n_rows, p=sizes / sizes.sum())
    X = FEATURES[features] * np.eye(n_classes, n_classes + 3)[true] + rng.standard_normal((n_rows, n_classes + 3))
    return X, true, FAMILIES[family](Task(X, true, n_classes, rng))


def out_of_fold(X, answers, n_classes):
    """The probabilities of a quick linear model of the majority, also for the rows that have no answer."""
    majority = Annotations(answers).votes(np.arange(n_classes), len(X)).majority
    probabilities, folds = np.zeros((len(X), n_classes)), np.arange(len(X)) % 5
    for fold in range(5):
        trained = (folds != fold) & (majority >= 0)
        model = LinearDiscriminantAnalysis().fit(X[trained], majority[trained])
        probabilities[np.ix_(folds == fold, model.classes_)] = model.predict_proba(X[folds == fold])
    return probabilities


def matrices(task, skill, spread=0.8):
    """[annotator, true, given]. Everyone finds the same classes hard and alike, each in a slightly different way."""
    rng, size, n_annotators = task.rng, task.n_classes, task.rng.choice([8, 40, 150])
    alike = rng.normal(0, 1.2, (size, size))
    errors = softmax(alike + alike.T + rng.normal(0, 0.7, (n_annotators, size, size)) - 1e3 * np.eye(size), axis=2)
    log_odds = skill + spread * (rng.normal(0, 1, (n_annotators, 1)) + rng.normal(0, 0.7, size))
    right = expit(log_odds + spread * rng.normal(0, 0.5, log_odds.shape))[:, :, None]
    return right * np.eye(size) + (1 - right) * errors


def answered(task, table, per_row=None, rivals=None, misled=0.0):
    """A few annotators give most of the answers. With the chance `misled`, one takes a row for its `rivals` class."""
    rng, n_rows = task.rng, len(task.true)
    fewest, most = per_row or rng.choice([(1, 3), (2, 2), (3, 3), (1, 6), (5, 5)])
    workload = -1.2 * np.log(rng.permutation(len(table)) + 1.5)
    ranked = np.argsort(-(workload + rng.gumbel(size=(n_rows, len(table)))), axis=1)
    chosen = np.arange(len(table)) < rng.integers(fewest, most + 1, (n_rows, 1))
    rows, annotators = np.nonzero(chosen)[0], ranked[chosen]
    seen = task.true[rows]
    if rivals is not None:
        seen = np.where(rng.random(len(rows)) < misled[rows], rivals[rows], seen)
    labels = (table[annotators, seen] / rng.standard_exponential((len(rows), task.n_classes))).argmax(axis=1)
    return pd.DataFrame({"row": rows, "annotator": annotators, "label": labels})


def by_column(columns):
    """From an array for each annotator, with −1 for no answer."""
    wide = pd.DataFrame(dict(enumerate(columns))).rename_axis(index="row", columns="annotator")
    return wide.stack().rename("label").reset_index().query("label >= 0")


def equals(task):
    return answered(task, matrices(task, task.rng.uniform(0.8, 2.5), spread=0))


def spammers(task):
    """A third ignore the row. Some of those have a favourite label."""
    table, rng = matrices(task, 1.5), task.rng
    for annotator in rng.permutation(len(table))[: len(table) // 3]:
        table[annotator] = rng.dirichlet(np.full(task.n_classes, rng.choice([0.2, 5])))
    return answered(task, table)


def confusers(task, per_row=None):
    """A third mostly give one wrong label to each of a quarter of the classes."""
    table, rng, size = matrices(task, 1.8), task.rng, task.n_classes
    for annotator in rng.permutation(len(table))[: len(table) // 3]:
        for true in rng.permutation(size)[: max(1, size // 4)]:
            table[annotator, true] *= 0.25
            table[annotator, true, (true + rng.integers(1, size)) % size] += 0.75
    return answered(task, table, per_row)


def hard_rows(task):
    """Some rows mislead most annotators, towards the other class that the features suggest."""
    rivals = (task.X[:, : task.n_classes] - 1e9 * np.eye(task.n_classes)[task.true]).argmax(axis=1)
    return answered(task, matrices(task, 2.0), None, rivals, task.rng.beta(0.25, 1.5, len(rivals)))


def shared_bias(task):
    """Everyone leans to one class, from half of the others."""
    favourite, *others = task.rng.permutation(task.n_classes)
    misled = task.rng.uniform(0.25, 0.55) * np.isin(task.true, others[::2])
    return answered(task, matrices(task, 2.2, 0.4), None, np.full(len(misled), favourite), misled)


def shared_cue(task):
    """A feature misleads everyone, and the model can learn that."""
    misled = task.rng.uniform(0.3, 0.7) * (task.X[:, -1] > task.rng.uniform(0.3, 1.2))
    return answered(task, matrices(task, 2.2, 0.4), None, np.full(len(misled), task.rng.choice(task.true)), misled)


def teams(task):
    """Each batch has three annotators of its own, and the rows are roughly sorted by class."""
    batch = pd.qcut(task.true + task.rng.normal(0, task.n_classes / 2, len(task.true)), 5, labels=False)
    labels = [corrupt(task.true, rate, seed=task.rng) for rate in task.rng.uniform(0.05, 0.35, 15)]
    return by_column(np.where(batch == number // 3, own, -1) for number, own in enumerate(labels))


def copiers(task):
    """Two annotators mostly copy a third, beside two to four who work alone."""
    rng = task.rng
    own = [corrupt(task.true, rate, seed=rng) for rate in rng.uniform(0.1, 0.3, rng.integers(3, 6))]
    return by_column([*own, *(corrupt(own[-1], 0.03, seed=rng) for _ in range(2))])


def experts(task):
    return by_column(corrupt(task.true, rate, seed=task.rng) for rate in task.rng.uniform(0, 0.08, 3))


def few_good(task):
    """Three good annotators answer fewer rows than one who guesses, one who is stuck and one who merges two classes."""
    rng, true = task.rng, task.true
    good = [corrupt(true, rng.uniform(0.05, 0.2), seed=rng) for _ in range(3)]
    bad = [rng.permutation(true), np.full(len(true), rng.choice(true)), corrupt(true, 0.1, seed=rng).clip(1)]
    shares = [0.4] * 3 + [0.6] * 3
    return by_column(
        np.where(rng.random(len(true)) < share, own, -1) for own, share in zip(good + bad, shares, strict=True)
    )


def shifted_codes(task):
    """Two good annotators answer every row. Three others answer some, and all give the next class's number."""
    rng, true, share = task.rng, task.true, task.rng.uniform(0.1, 0.4)
    shifted = [np.where(rng.random(len(true)) < share, (true + 1) % task.n_classes, -1) for _ in range(3)]
    return by_column([*(corrupt(true, rng.uniform(0.02, 0.1), seed=rng) for _ in range(2)), *shifted])


def one_answer(task):
    return confusers(task, (1, 1))


def one_right_answer(task):
    return answered(task, matrices(task, 20.0), (1, 1))


def keyword_rules(task):
    """Each rule names one class or abstains. It fires on some of that class's rows, and on a few of the others."""
    rng, coverage = task.rng, task.rng.choice([0.1, 0.3, 0.6])
    for label in np.r_[range(task.n_classes), rng.integers(task.n_classes, size=rng.choice([4, 12, 30]))]:
        chances = (
            coverage * rng.uniform(0.3, 1.3) * np.where(task.true == label, 1, rng.uniform(0, 0.4) / task.n_classes)
        )
        yield np.where(rng.random(len(chances)) < chances, label, -1)


def one_class_rules(task):
    return by_column(keyword_rules(task))


def duplicated_rules(task):
    """A third of the rules have one or two narrower copies."""
    rules, rng = list(keyword_rules(task)), task.rng
    copied = [rule for rule in rules if rng.random() < 1 / 3 for _ in range(rng.integers(1, 3))]
    return by_column([*rules, *(np.where(rng.random(len(rule)) < 0.85, rule, -1) for rule in copied)])


def two_class_rules(task):
    rules = task.rng.permutation(list(keyword_rules(task)))
    return by_column(
        np.where(first >= 0, first, second) for first, second in zip(rules[::2], rules[1::2], strict=False)
    )


def threshold_rules(task):
    """Rules of one class that read a feature, so that they err where the model does."""
    rng, labels = task.rng, np.tile(range(task.n_classes), task.rng.integers(2, 5))
    readings = [task.X[:, label] + (task.true == label) + rng.normal(0, 0.7, len(task.X)) for label in labels]
    return by_column(
        np.where(one > rng.uniform(1.5, 3), label, -1) for one, label in zip(readings, labels, strict=True)
    )


def shallow_tree(task):
    tree = DecisionTreeClassifier(max_leaf_nodes=task.n_classes + 3, max_features=0.5, random_state=0)
    return tree.fit(task.X, task.true).predict(task.X)


def people_and_rule(task):
    """A shallow tree answers every row, beside one or two people."""
    rule = by_column([shallow_tree(task)]).assign(annotator=1000)
    return pd.concat([answered(task, matrices(task, 1.8), (1, 2)), rule], ignore_index=True)


def person_and_rule(task):
    return by_column(task.rng.permutation([corrupt(task.true, 0.1, seed=task.rng), shallow_tree(task)]))


def expert_and_sloppy(task):
    return by_column(task.rng.permutation([corrupt(task.true, rate, seed=task.rng) for rate in (0.01, 0.3)]))


def consistent_person(task):
    """One person takes half of a class for another, by a feature. A second opinion errs at random."""
    person = np.where((task.true == 0) & (task.X[:, -1] > 0), 1, corrupt(task.true, 0.03, seed=task.rng))
    return by_column(task.rng.permutation([person, corrupt(task.true, 0.2, seed=task.rng)]))


FAMILIES = {
    family.__name__: family
    for family in (
        *(equals, spammers, confusers, hard_rows, shared_bias, shared_cue, teams, copiers, one_answer),
        *(one_right_answer, one_class_rules, duplicated_rules, threshold_rules),
        *(
            people_and_rule,
            person_and_rule,
            consistent_person,
            experts,
            two_class_rules,
            few_good,
            shifted_codes,
            expert_and_sloppy,
        ),
    )
}
