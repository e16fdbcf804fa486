import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.datasets import make_blobs

import raoloss
from raoloss import InputError, compare_losses
from raoloss.losses import registry

QUICK = {"n_seeds": 1, "epochs": 4, "hidden": (), "learning_rates": [0.1], "noise_rates": [0], "losses": ["ce"]}
TREE = {"cat": "pet", "dog": "pet", "car": "vehicle", "van": "vehicle", "eel": "fish"}
POINTS, CODES = make_blobs(200, centers=4 * np.eye(4), cluster_std=0.5, random_state=0)
NAMES = np.array(list(TREE))[CODES]


def compare(X=POINTS, y=NAMES, **options):
    return compare_losses(X, y, **QUICK | options)


def test_every_registered_loss_learns_a_users_own_included(monkeypatch):
    class Focal(raoloss.Loss):
        def forward(self, input, target):
            rows = torch.nn.functional.cross_entropy(input, target, reduction=self.reduction)
            return (1 - (-rows).exp()) ** 2 * rows

    monkeypatch.setattr(registry, "_LOSSES", dict(registry._LOSSES))
    raoloss.register_loss("focal", Focal)
    results = compare(losses=raoloss.loss_names(), noise_rates=[0.1], epochs=8)
    assert [name.split(":")[0].split()[0] for name in results["loss"]] == raoloss.loss_names()
    assert (results["last_accuracy"] > 0.9).all()


@pytest.mark.parametrize("options", [{"weight": torch.tensor([1.0, 0, 0, 0])}, {"ignore_index": 0}])
def test_a_module_that_leaves_classes_out_is_honoured(options):
    losses = {"ours": raoloss.CrossEntropyLoss(**options), "torch's": torch.nn.CrossEntropyLoss(**options)}
    ours, torchs, plain = compare(losses=losses | {"plain": raoloss.CrossEntropyLoss()})["last_accuracy"]
    assert ours == torchs < plain
    assert losses["ours"].reduction == "mean"


def test_forward_correction_undoes_noise_that_outvotes_the_truth():
    plain, told = compare(losses=["ce", "forward-corrected"], noise_kinds="pair", noise_rates=[0.8])["last_accuracy"]
    assert plain < 0.2 < 0.8 < told


def test_the_folder_gets_the_returned_results_with_a_row_for_each_noise_and_loss(tmp_path):
    options = {"losses": ["mse", "q_cross_entropy:q=0.5"], "noise_kinds": ["pair", "feature"], "noise_rates": [0.2, 0]}
    results = compare(**options, n_seeds=2, out=tmp_path)
    assert results["noise"].tolist() == ["none", "none", "pair", "pair", "feature", "feature"]
    assert results["loss"].tolist() == 3 * ["mse", "q-cross-entropy:q=0.5"]
    assert "given labels of 40 held-out rows" in results["scored_against"][0]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "results.csv"), results, check_dtype=False)
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_test_class_that_training_lacks_is_a_miss_with_its_own_severity():
    test_names = np.where(np.arange(200) < 50, "eel", NAMES)
    results = compare(X_test=POINTS, y_test=test_names, hierarchy=TREE, noise_kinds=["similar"], noise_rates=[0, 0.1])
    assert results["loss"].str.startswith("curved").sum() == 10
    first = results.iloc[0]
    assert first[["last_accuracy", "last_outside_group", "last_tree_distance"]].tolist() == [0.75, 0.25, 1]


def test_similar_noise_stays_inside_the_group():
    result = compare(hierarchy=TREE, noise_kinds=["similar"], noise_rates=[0.9]).iloc[0]
    assert result["last_accuracy"] < 0.1
    assert result["last_outside_group"] == 0


def test_text_and_sparse_inputs_with_empty_labels():
    texts = pd.DataFrame({"note": [f"row {row} is about a {name} for sure" for row, name in enumerate(NAMES)]})
    wide = sparse.hstack([POINTS, sparse.csr_matrix((200, 300))])
    labels = np.where(np.arange(200) < 50, None, NAMES)
    for inputs in (texts, wide):
        result = compare(inputs, labels, hidden=None).iloc[0]
        assert result["last_accuracy"] > 0.9
        assert "30 held-out rows" in result["scored_against"]


def test_a_running_number_in_a_table_sorted_by_label_is_no_feature():
    frame = pd.DataFrame({"n": np.arange(200), "useless": np.random.default_rng(0).normal(size=200)})
    assert compare(frame, np.sort(NAMES))["last_accuracy"][0] < 0.45


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"losses": ["fisher"]}, "loss must be one of"),
        ({"losses": ["sce:alpha"]}, "written as in"),
        ({"losses": []}, "nothing to compare"),
        ({"noise_rates": [20]}, "shares from 0 to below 1"),
        ({"noise_kinds": ["odd"]}, "uniform, pair, feature, similar"),
        ({"noise_kinds": ["similar"]}, "needs a hierarchy"),
        ({"learning_rates": [0]}, "positive"),
        ({"hidden": [0]}, "at least one unit"),
        ({"epochs": 0}, "epochs"),
        ({"X_test": POINTS}, "go together"),
        ({"X_test": POINTS, "y_test": CODES}, "no label in y_test"),
        ({"X": POINTS[:10], "y": NAMES[:10]}, "at least 20"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        compare(**options)
