"""States that releases saved. Row i has the class i mod K, and every seventh row is labelled as the next class."""

from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.numpy import load_file

from raoloss import InputError, SelfCorrectingLoss

GOLDEN = Path(__file__).parent / "golden"
STATES = {
    **np.load(GOLDEN / "criterion-0.3.npz"),
    "format 2": load_file(GOLDEN / "criterion-2.safetensors")["_extra_state"],
}


def loaded(name, n_rows, n_classes):
    criterion = SelfCorrectingLoss(n_rows, n_classes)
    criterion.load_state_dict({"_extra_state": torch.from_numpy(STATES[name])})
    return criterion


def labels(n_rows, n_classes):
    true = torch.arange(n_rows) % n_classes
    return true, torch.where(torch.arange(n_rows) % 7 == 0, (true + 1) % n_classes, true)


@pytest.mark.parametrize("name", ["rows", "format 2"])
def test_a_memory_of_rows_keeps_its_audit_and_goes_on_correcting(name):
    criterion, (true, given) = loaded(name, 121, 4), labels(120, 4)
    audit = criterion.audit()
    assert audit.given_label.tolist() == [*given.tolist(), None]
    assert audit.flagged[:120].tolist() == (given != true).tolist()
    assert criterion.targets(given, torch.arange(120)).argmax(1).tolist() == true.tolist()
    criterion(6.0 * F.one_hot(true), given, torch.arange(120))
    assert criterion.audit().flagged.tolist() == audit.flagged.tolist()


def test_shortlists_keep_their_labels_and_beliefs():
    true, given = labels(60, 2050)
    audit = loaded("shortlist", 16_400, 2050).audit()
    assert audit.given_label[:61].tolist() == [*given.tolist(), None]
    assert audit.evidence.scores.predicted[:60].tolist() == true.tolist()


def test_without_rows_it_corrects_from_the_first_call():
    true, given = labels(120, 4)
    logits = 6.0 * F.one_hot(true)
    assert loaded("stream", None, 4)(logits, given) < 0.1 * SelfCorrectingLoss(None, 4)(logits, given)


def test_other_sizes_are_refused():
    with pytest.raises(InputError, match="another n_rows"):
        loaded("rows", 120, 4)
