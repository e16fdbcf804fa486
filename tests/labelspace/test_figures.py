import io

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from raoloss.labelspace import LabelSpace
from raoloss.labelspace.figures import class_positions

GROUPS = np.arange(12) % 3
SPACE = LabelSpace.from_hierarchy({index: f"group {group}" for index, group in enumerate(GROUPS)})


def test_map_keeps_groups_together_and_classes_apart():
    apart, together = squareform(pdist(class_positions(SPACE))), GROUPS[:, None] == GROUPS
    assert apart[together].max() < apart[~together].min() / 3
    assert pdist(class_positions(SPACE)).min() > 0.03


def test_heat_map_puts_each_group_in_one_block():
    order = [int(label.get_text()) for label in SPACE.plot().axes[0].get_yticklabels()]
    assert sorted(order) == list(range(12))
    assert np.count_nonzero(np.diff(GROUPS[order])) == 2


@pytest.mark.filterwarnings("error")
def test_two_unrelated_classes_whose_names_look_like_formulas():
    figure = LabelSpace(np.eye(2), [r"$\oops$", "<b>"]).plot()
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    assert [text.get_text() for text in figure.axes[1].texts] == [r"$\oops$", "<b>"]
