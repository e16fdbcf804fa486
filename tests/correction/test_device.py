"""A step never makes the host wait. On the meta device, where tensors have no values, any wait would raise."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from raoloss import LabelSpace, SelfCorrectingLoss
from tests.correction.test_contract import LABELS, ROWS, K, N, predictions, same_state


class Launches(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        self.count += not operation.is_view
        return operation(*arguments, **(options or {}))


@pytest.mark.parametrize(
    ("n_rows", "shape", "space"),
    [
        (1_300_000, (1024, 1000), None),
        (256, (128, 10), LabelSpace.flat(10)),
        (1000, (32, 9, 50), None),
        (None, (8, 21, 512, 512), None),
    ],
    ids=["many rows", "a space", "tokens", "pixels"],
)
def test_steps_and_fits_run_on_meta_and_a_step_has_at_most_45_operations(n_rows, shape, space):
    criterion, counts = SelfCorrectingLoss(n_rows, shape[1], space), []
    target = torch.empty(shape[:1] + shape[2:], dtype=torch.long, device="meta")
    rows = n_rows and torch.empty(shape[0], dtype=torch.long, device="meta")
    for _ in range(3 if space else 17):
        logits = torch.empty(shape, device="meta", requires_grad=True)
        with Launches() as launches:
            criterion(logits, target, rows).backward()
        counts.append(launches.count)
    assert counts[-2] > 100  # a fit
    assert max([*counts[1:-2], counts[-1]]) <= 45


@pytest.mark.parametrize("head", ["classes", "no rows", "tags"])
def test_a_step_compiles_once_as_a_whole_and_learns_as_without(head):
    torch.compiler.reset()
    n_rows, rows = (None, None) if head == "no rows" else (N, ROWS)
    target = (predictions(0) > 1).float() if head == "tags" else LABELS
    criterion, plain = SelfCorrectingLoss(n_rows, K), SelfCorrectingLoss(n_rows, K)
    compiled = torch.compile(criterion, backend="aot_eager", fullgraph=True)
    for seed in range(18 if rows is None else 4):
        ours, theirs = (predictions(seed).requires_grad_() for _ in range(2))
        with torch.compiler.set_stance("fail_on_recompile" if seed else "default"):
            compiled(ours, target, rows).backward()
        plain(theirs, target, rows).backward()
        assert_close(ours.grad, theirs.grad)
    assert same_state(criterion, plain)
    with torch.no_grad():
        assert_close(compiled(ours, target), plain(ours, target))
