"""Two processes against one. `torchrun` runs this same file as its script."""

import subprocess
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.testing import assert_close

from raoloss.correction.loss import SelfCorrectingLoss
from raoloss.functional import fisher_rao_loss, linear_loss
from raoloss.labelspace.modules import CurvedFisherRaoLoss
from raoloss.labelspace.tracker import ConfusionTracker


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = torch.nn.Linear(5, 4), torch.nn.Linear(4, 3)
        self.tracker = ConfusionTracker(3)
        self.curved = CurvedFisherRaoLoss(self.tracker, reduction="sum")

    def forward(self, inputs, target):
        hidden = self.body(inputs)
        logits = self.head(hidden)
        self.tracker.update(logits, target)
        chunked = linear_loss(hidden, self.head.weight, target, loss="hellinger", reduction="sum", chunk_size=5)
        return self.curved(logits, target) + fisher_rao_loss(logits, target, reduction="sum") + chunked


def train(rank=0, ranks=1):
    """Each step's gradients and each epoch's label space."""
    torch.manual_seed(0)
    inputs, target = torch.randn(2, 24, 5), torch.randint(3, (2, 24))
    target[:, :10:2] = -100  # all on the first rank
    model = Model()
    wrapped = torch.nn.parallel.DistributedDataParallel(model) if ranks > 1 else model
    history = []
    for _ in range(3):
        for rows, labels in zip(inputs, target, strict=True):
            model.zero_grad()
            total = wrapped(rows[rank::ranks], labels[rank::ranks])
            (total * ranks / (labels != -100).sum()).backward()
            history.append([parameter.grad.clone() for parameter in model.parameters()])
            for parameter in model.parameters():
                parameter.data -= 0.5 * parameter.grad
        model.tracker.commit()
        history.append(model.tracker.space.similarity)
    return history


def self_correct(rank=0, ranks=1):
    """The weights and the audit after some epochs, in which the ranks' batches differ in length."""
    torch.manual_seed(0)
    inputs = torch.randn(90, 5)
    target = torch.where(torch.rand(90) < 0.2, 0, inputs[:, :3].argmax(1))
    model, criterion = torch.nn.Linear(5, 3), SelfCorrectingLoss(90, 3, reduction="sum")
    wrapped = torch.nn.parallel.DistributedDataParallel(model) if ranks > 1 else model
    optimizer = torch.optim.SGD(model.parameters(), 0.02 * ranks)
    for _ in range(6):
        for batch in torch.randint(90, (2, 45)):
            rows = batch[rank::ranks]
            optimizer.zero_grad()
            criterion(wrapped(inputs[rows]), target[rows], rows).backward()
            optimizer.step()
    return model.weight.detach(), criterion.state_dict()


def audited(state):
    criterion = SelfCorrectingLoss(90, 3)
    criterion.load_state_dict(state)
    return criterion.audit().error_probability


def test_two_processes_get_the_gradients_label_space_and_memory_of_one(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    run = subprocess.run(
        [*torchrun, "--nproc-per-node=2", __file__, tmp_path], capture_output=True, text=True, timeout=240
    )
    assert run.returncode == 0, run.stderr
    alone = train()
    assert alone[-1][0, 1] > 0
    weight, state = self_correct()
    assert (audited(state) > 0.5).any()
    (first, ours), (second, theirs) = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert_close((first, second, ours[0]), (alone, alone, weight))
    assert_close(ours, theirs, rtol=0, atol=0)
    assert_close(audited(ours[1]), audited(state), rtol=0, atol=1e-4, equal_nan=True)


if __name__ == "__main__":
    dist.init_process_group("gloo")
    place = dist.get_rank(), dist.get_world_size()
    torch.save((train(*place), self_correct(*place)), Path(sys.argv[1], f"{dist.get_rank()}.pt"))
    dist.destroy_process_group()
