import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

from raoloss.errors import InputError
from raoloss.labelspace import LabelSpace

COUNTS = [[8, 2, 0], [1, 6, 0], [1, 0, 0]]  # the last class is never predicted
PETS = {"cat": "pet", "dog": "pet", "car": "vehicle", "van": "vehicle", "tree": "plant"}


def matrix(rows):
    return torch.tensor(rows, dtype=torch.float64)


def test_confusion_follows_equations_9_to_11():
    space = LabelSpace.from_confusion(COUNTS)
    first, second = (2 / 8 + 1 / 10) / 2, (0 + 1 / 10) / 2
    assert_close(space.similarity, matrix([[1, first, second], [first, 1, 0], [second, 0, 1]]))
    assert_close(space.metric(2)[0], matrix([1, 2 * (1 - first), 2 * (1 - second)]))


def test_a_crosstab_is_matched_by_name():
    frame = pd.DataFrame(COUNTS, index=list("abc"), columns=list("abc")).loc[list("cab"), list("bca")]
    space = LabelSpace.from_confusion(frame, classes=list("abc"))
    assert_close(space.similarity, LabelSpace.from_confusion(COUNTS).similarity)
    assert LabelSpace.from_confusion(frame).classes == ("b", "c", "a")


def test_distance_follows_equations_4_and_5():
    space, corners = LabelSpace.from_confusion(COUNTS), torch.eye(3, dtype=torch.float64)
    g = space.metric(0.7)
    assert_close(space.distance(corners[:, None], corners, 0.7) ** 2, (2 * (1 + g)).fill_diagonal_(0))
    assert_close(space.distance(corners[0].byte(), corners[1].byte(), 0.7) ** 2, 2 * (1 + g[0, 1]))
    p, q = matrix([0.2, 0.5, 0.3]), matrix([0.6, 0.3, 0.1])
    by_loop = sum(g[a, b] * abs(p[a] - q[a]) * abs(p[b] - q[b]) for a in range(3) for b in range(3))
    assert_close(space.distance(p, q, 0.7), by_loop.sqrt())


def test_distance_to_itself_has_a_finite_gradient():
    p = matrix([0.2, 0.5, 0.3]).requires_grad_()
    assert not torch.autograd.grad(LabelSpace.from_confusion(COUNTS).distance(p, p.detach()), p)[0].any()


def test_default_metric_spans_zero_to_one_or_is_flat():
    space = LabelSpace.from_hierarchy(PETS)
    assert space.metric()[0].tolist() == [1, 1, 1, 1, 0]  # car, cat, dog, tree, van
    assert_close(space.constant().metric(), torch.eye(5, dtype=torch.float64))


@pytest.mark.parametrize("strength", [0, 0.1, 0.45])
def test_mixing_keeps_all_but_the_strength_on_the_diagonal(strength):
    mixing = LabelSpace(torch.ones(6, 6)).mixing(strength)
    assert_close(mixing.sum(1), torch.ones(6, dtype=torch.float64))
    assert_close(mixing.diagonal(), matrix([1 - strength] * 6))


def test_grouping_spreads_a_class_evenly_over_its_group():
    space = LabelSpace.from_hierarchy(PETS | {"bus": "vehicle"}, ["cat", "dog", "car", "van", "bus", "tree"])
    assert_close(space.grouping(), torch.block_diag(*(torch.ones(n, n).double() / n for n in (2, 3, 1))))


@pytest.mark.parametrize(("similarity", "row"), [(0.001, [0.998, 0.001, 0.001]), (0.9, [1 / 3] * 3)])
def test_grouping_follows_weak_similarities_and_never_favours_another_class(similarity, row):
    space = LabelSpace(torch.full((3, 3), similarity, dtype=torch.float64).fill_diagonal_(1))
    assert_close(space.grouping()[0], matrix(row))


def test_embeddings_keep_the_order_of_distances_in_any_units():
    points = np.random.default_rng(0).normal(size=(7, 3))
    similarity = LabelSpace.from_embeddings(points).similarity
    pairs = sorted(itertools.combinations(range(7), 2), key=lambda pair: np.linalg.norm(np.subtract(*points[[*pair]])))
    assert (np.diff([similarity[pair] for pair in pairs]) < 0).all()
    assert_close(LabelSpace.from_embeddings(1e6 + 1000 * points).similarity, similarity)


def test_nine_near_classes_are_not_drowned_by_990_far_ones():
    random = np.random.default_rng(0)
    points = random.normal(size=(100, 64)).repeat(10, axis=0) + random.normal(size=(1000, 64))
    mixing = LabelSpace.from_embeddings(points).mixing()
    assert mixing[0, 1:10].sum() > mixing[0, 10:].sum() / 2


def test_classes_with_one_embedding_stay_easy_to_tell_apart():
    mixing = LabelSpace.from_embeddings([[0, 0], [0, 0], [5, 0], [0, 5]]).mixing()
    assert mixing[0, 0] > 4 * mixing[0, 1]


@pytest.mark.parametrize("points", [np.eye(4), np.zeros((4, 2))])
def test_equally_distant_embeddings_are_flat(points):
    assert_close(LabelSpace.from_embeddings(points).similarity, LabelSpace.flat(4).similarity)


def test_reordering_follows_names_however_they_are_typed():
    space = LabelSpace.from_hierarchy(PETS).reordered(["Dog", "van", "cat "])
    assert space.classes == ("Dog", "van", "cat ")
    assert space.similarity.tolist() == [[1, 0, 0.5], [0, 1, 0], [0.5, 0, 1]]


def test_controls_keep_the_amount_of_similarity_and_lose_its_meaning():
    space = LabelSpace.from_hierarchy({index: index // 4 + 100 for index in range(20)})
    shuffled, constant = space.shuffled().similarity, space.constant().similarity
    assert_close(shuffled.flatten().sort().values, space.similarity.flatten().sort().values)
    assert not torch.equal(shuffled, space.similarity)
    assert_close(constant.sum(), space.similarity.sum())
    assert len(constant.unique()) == 2


def test_nothing_outside_can_change_a_space():
    given = matrix([[1, 0.5], [0.5, 1]])
    space = LabelSpace(given)
    given.zero_()
    space.similarity.zero_()
    assert space.similarity.tolist() == [[1, 0.5], [0.5, 1]]
    with pytest.raises(AttributeError):
        space.classes = ("a", "b")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: LabelSpace([[1, 0.2], [0.3, 1]]), "symmetric"),
        (lambda: LabelSpace([[1, 2], [2, 1]]), "between 0 and 1"),
        (lambda: LabelSpace([[0, 1], [1, 0]]), "1 on the diagonal"),
        (lambda: LabelSpace([[1]]), "between 2 and"),
        (lambda: LabelSpace.flat(10**6), "between 2 and"),
        (lambda: LabelSpace(np.eye(2), ["a", "a"]), "distinct"),
        (lambda: LabelSpace(np.eye(2), ["a"]), "each of the 2 rows"),
        (lambda: LabelSpace.from_confusion([[1, 2, 3], [4, 5, 6]]), "square"),
        (lambda: LabelSpace.from_confusion([[1, -1], [0, 1]]), "negative"),
        (lambda: LabelSpace.from_embeddings([[0.0], [np.nan]]), "finite"),
        (lambda: LabelSpace.from_embeddings(["cat", "dog"]), "numbers"),
        (lambda: LabelSpace.from_hierarchy(PETS).reordered(["cat", "cow"]), "lacks 'cow'"),
        (lambda: LabelSpace.flat(3).distance([1, 0], [0, 1]), "3 classes"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(InputError, match=message):
        build()
