import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse.csgraph import shortest_path

from raoloss.errors import InputError
from raoloss.labelspace import Hierarchy, LabelSpace, mistake_severity

PETS = {"cat": "pet", "dog": "pet", "car": "vehicle"}
DEEP = {**PETS, "wolf": "wild", "pet": "animal", "wild": "animal"}


def test_distances_are_shortest_paths_in_a_random_tree():
    random = np.random.default_rng(0)
    parents = {node: int(random.integers(node)) for node in range(1, 40)}
    edges = np.zeros((40, 40))
    edges[list(parents), list(parents.values())] = 1
    classes = random.permutation(40)[:25]  # inner nodes too
    expected = shortest_path(edges, directed=False)[np.ix_(classes, classes)]
    assert Hierarchy(parents, classes).distances.tolist() == expected.tolist()


@pytest.mark.parametrize("top", [{}, {"animal": "thing", "vehicle": "thing"}, {"animal": None, "vehicle": "vehicle"}])
def test_siblings_are_more_alike_than_cousins_and_a_common_root_means_nothing(top):
    space = LabelSpace.from_hierarchy(DEEP | top)
    assert space.classes == ("car", "cat", "dog", "wolf")
    assert space.similarity[1].tolist() == [0, 1, 1 / 2, 1 / 3]


@pytest.mark.parametrize(
    ("groups", "classes"),
    [
        ({0: 0, 1: 0, 2: 1, 3: 1}, range(4)),
        ({0: 0, 1: 0, 2: 1, 3: 1}, None),
        ({0: 1, 1: 2, 2: 0, 3: 1, 4: 2, 5: 0}, None),  # as one tree, a cycle
        ({0: 1, 1: 2, 2: 0, 3: 1, 4: 2, 5: 0}, [5, 3, 2]),
        ({1: 0, 2: 0, 3: 1, 4: 1, 5: 2}, range(1, 6)),
        ({0: 3, 1: 3, 2: 7, 3: 7}, range(4)),
    ],
)
@pytest.mark.parametrize("form", ["mapping", "frame", "file"])
def test_numbered_groups_are_not_the_classes_of_the_same_numbers(groups, classes, form, tmp_path):
    frame = pd.DataFrame(groups.items())
    frame.set_axis(["label", "coarse_label"], axis=1).assign(note="x").to_csv(tmp_path / "tree.csv", index=False)
    tree = Hierarchy({"mapping": groups, "frame": frame, "file": tmp_path / "tree.csv"}[form], classes)
    names = list(classes or groups)
    expected = [[2 * (one != other) + 2 * (groups[one] != groups[other]) for other in names] for one in names]
    assert tree.distances.tolist() == Hierarchy(tree).distances.tolist() == expected


@pytest.mark.parametrize(
    "parents", [{0: 4, 1: 4, 2: 5, 3: 5, 4: 6, 5: 6, 6: 6}, {1: 0, 2: 0, 3: 1, 4: 1, 5: 2, 6: 2}], ids=["up", "down"]
)
def test_a_tree_whose_nodes_share_one_numbering_stays_a_tree(parents):
    leaves = sorted(set(parents) - set(parents.values()))
    for classes in (None, leaves):
        assert Hierarchy(parents, classes).distances[0].tolist() == [0, 2, 4, 4]


def test_numbered_classes_read_as_text_keep_their_numeric_order():
    tree = Hierarchy({str(number): f"group {number % 2}" for number in range(12)})
    assert tree.classes == tuple(map(str, range(12)))
    assert Hierarchy(tree, np.array([10, 3, 2])).distances[0].tolist() == [0, 4, 2]


@pytest.mark.parametrize(
    "content",
    [
        b"child,parent\ncat,pet\ndog,pet\ncar,vehicle\n",
        b"cat,pet\ndog,pet\ncar,vehicle\n",
        b"car,vehicle\ncat,pet\ndog,pet\n",
        b"Parent;Label\r\npet;cat\r\n\r\nPet ;dog\r\nvehicle;car\r\n;pet\r\n",
        b"Our classes\n\nlabel,note,parent\ncat,a,pet\ndog,b,pet\ncar,c,vehicle\ncat,d,pet\n",
        "species\tfamily\ncat\tpet\ndog\tpet\ncar\tvehicle\n".encode("utf-16"),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    path = tmp_path / "tree.csv"
    path.write_bytes(content)
    tree = Hierarchy(path, ["car", "cat", "dog"])
    assert tree.distances.tolist() == [[0, 4, 4], [4, 0, 2], [4, 2, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("child,parent\ncat,pet\ncat,wild\n", "'cat' two parents"),
        ("a,b,c\ncat,pet,animal\ndog,pet,animal\n", "needs two columns"),
        ("child,parent\na,b\nb,c\nc,a\nd,a\ne,a\n", "cycle: a → b → c → a"),
    ],
)
def test_bad_files_are_named(tmp_path, content, message):
    path = tmp_path / "tree.csv"
    path.write_text(content)
    with pytest.raises(InputError, match=message):
        Hierarchy(path)


def test_a_mapping_of_parents_to_children_is_refused():
    with pytest.raises(InputError, match="each child to its one parent"):
        Hierarchy({"pet": ["cat", "dog"]})


def test_severity_by_name_and_by_index():
    true, predicted = ["cat", "cat", "cat", "cat"], ["cat", "dog", "wolf", "car"]
    assert mistake_severity(true, predicted, DEEP) == ((0 + 2 + 4 + 5) / 4, 2 / 4)
    assert mistake_severity(torch.tensor([1, 1, 1, 1]), torch.tensor([1, 2, 3, 0]), DEEP) == (11 / 4, 2 / 4)


def test_numbers_that_name_classes_are_not_taken_for_indices():
    assert mistake_severity([1, 1], [2, 2], {"1": "a", "2": "a", "3": "b"}) == (2, 0)


def test_classes_without_a_parent_are_groups_of_their_own():
    assert mistake_severity(["a", "a"], ["a", "b"], {"a": None, "b": None}).share_outside_group == 0.5


@pytest.mark.parametrize(
    ("predicted", "message"), [(["cow"], "lacks 'cow'"), (["cat", "dog"], "got 1 and 2"), (torch.ones(1, 3), "argmax")]
)
def test_bad_predictions_are_named(predicted, message):
    with pytest.raises(InputError, match=message):
        mistake_severity(["cat"], predicted, PETS)
