from functools import partial
from unittest import mock

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from raoloss.errors import InputError
from raoloss.functional import curved_fisher_rao_loss
from raoloss.labelspace import ConfusionTracker, CurvedFisherRaoLoss, LabelSpace
from raoloss.losses.forward import ForwardCorrectedLoss
from raoloss.losses.modules import FisherRaoLoss

K = 3


def batch(seed):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(30, K, generator=generator), torch.randint(K, (30,), generator=generator)


def counts(*batches):
    table = np.zeros((K, K))
    for logits, target in batches:
        for row, true in zip(logits, target, strict=True):
            table[true, row.argmax()] += 1
    return table


def assert_space(tracker, *batches):
    assert_close(tracker.space.similarity, LabelSpace.from_confusion(counts(*batches)).similarity)


def test_average_is_equation_12_divided_by_its_mass():
    tracker, alpha, average = ConfusionTracker(K, alpha=0.2), 0.2, 0
    for epoch in range(4):
        tracker.update(*batch(epoch))
        tracker.commit()
        table = counts(batch(epoch))
        average = (1 - alpha) * average + alpha * table / table.sum(0)
        expected = (average + average.T) / 2 / (1 - (1 - alpha) ** (epoch + 1))
        assert_close(tracker.space.similarity, torch.tensor(expected).fill_diagonal_(1))


def test_commits_itself_every_n_batches():
    tracker = ConfusionTracker(K, alpha=1, every=2)
    for seed in range(5):
        tracker.update(*batch(seed))
    assert_space(tracker, batch(2), batch(3))


def test_masks_extra_axes_and_probability_targets():
    logits, target = batch(0)
    masked = torch.cat([target[:20], torch.full((10,), 255)]).to(torch.uint8)
    tracker = ConfusionTracker(K, ignore_index=255)
    tracker.update(logits.T.reshape(1, K, 5, 6), masked.view(1, 5, 6))
    tracker.update(logits[20:], torch.eye(K)[target[20:]])
    tracker.commit()
    assert_space(tracker, batch(0))


def test_a_loss_is_flat_until_the_first_commit_and_then_follows():
    tracker = ConfusionTracker(K)
    loss = CurvedFisherRaoLoss(tracker)
    tracker.update(*batch(0))
    assert_close(loss(*batch(1)), FisherRaoLoss()(*batch(1)))
    tracker.commit()
    assert_close(loss(*batch(1)), CurvedFisherRaoLoss(LabelSpace.from_confusion(counts(batch(0))))(*batch(1)))


def test_evaluation_empty_commits_and_casts_change_nothing():
    tracker = ConfusionTracker(K)
    loss = CurvedFisherRaoLoss(tracker)
    tracker.update(*batch(0))
    tracker.commit()
    before = loss.state_dict()
    loss(*batch(1))
    loss.half()
    tracker.commit()
    loss.eval()
    tracker.update(*batch(2))
    tracker.commit()
    assert_close(loss.state_dict(), before, rtol=0, atol=0)


def test_a_commit_after_eval_takes_what_training_counted():
    tracker = ConfusionTracker(K)
    tracker.update(*batch(0))
    tracker.eval()
    tracker.update(*batch(1))
    tracker.commit()
    assert_space(tracker, batch(0))


def test_a_probability_target_of_zeros_is_padding():
    logits, target = batch(0)
    tracker = ConfusionTracker(K)
    tracker.update(logits, torch.eye(K)[target] * (torch.arange(30) < 20)[:, None])
    tracker.commit()
    assert_space(tracker, (logits[:20], target[:20]))


def steps(wrap, every, order):
    """The gradients and the last space of 12 steps. `order` has the calls that are wrapped, and then the others."""
    tracker = ConfusionTracker(K, every=every)
    calls = {"loss": CurvedFisherRaoLoss(tracker), "update": tracker.update}
    inside, outside = (part.split() for part in order.split("|"))
    step = wrap(lambda *rows: {name: calls[name](*rows) for name in inside}["loss"])
    gradients = []
    for seed in range(12):
        logits, target = batch(seed)
        value = step(logits.requires_grad_(), target)
        for name in outside:
            calls[name](logits, target)
        value.backward()
        gradients.append(logits.grad)
        if every is None and seed % 4 == 3:
            tracker.commit()
    return gradients, tracker.space.similarity


def checkpointed(reentrant):
    return lambda step: partial(checkpoint, step, use_reentrant=reentrant)


def backward_after_a_commit(wrap):
    tracker = ConfusionTracker(K, every=1)
    loss, (logits, target) = CurvedFisherRaoLoss(tracker), batch(0)
    tracker.update(*batch(5))
    value = wrap(loss)(logits.requires_grad_(), target)
    tracker.update(logits, target)
    value.backward()


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize(
    "inner",
    [
        lambda loss: loss,
        lambda loss: partial(curved_fisher_rao_loss, space=loss.space),
        lambda loss: ForwardCorrectedLoss(transition=np.eye(K), loss=loss),
        lambda loss: torch.compile(loss, backend="aot_eager"),
    ],
    ids=["module", "function", "wrapped", "compiled"],
)
def test_a_loss_inside_a_checkpoint_is_refused(inner, reentrant):
    torch.compiler.reset()
    with pytest.raises(InputError, match="outside the checkpoint"):
        backward_after_a_commit(lambda loss: checkpointed(reentrant)(inner(loss)))


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_batch_inside_a_checkpoint_is_counted_once(reentrant):
    tracker, (logits, target) = ConfusionTracker(K), batch(0)
    checkpointed(reentrant)(lambda z: tracker.update(z, target) or z.sin())(logits.requires_grad_()).sum().backward()
    tracker.update(*batch(1))
    tracker.commit()
    assert_space(tracker, batch(0), batch(1))


def test_compiling_around_a_checkpoint_is_refused_too():
    def compiled(loss):
        return torch.compile(lambda *rows: checkpoint(loss, *rows, use_reentrant=False), backend="aot_eager")

    torch.compiler.reset()
    with pytest.raises(InputError, match="outside the checkpoint"):
        backward_after_a_commit(compiled)


@pytest.mark.parametrize(("every", "order"), [(None, "loss update |"), (3, "update loss |")])
def test_a_compiled_step_is_not_compiled_again_and_again(every, order):
    torch.compiler.reset()
    graphs = []

    def compiled(step):
        return torch.compile(step, fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph)

    assert_close(steps(compiled, every, order), steps(lambda step: step, every, order))
    assert len(graphs) <= 2


def test_a_rank_that_has_counted_nothing_reduces_on_the_backends_device():
    backend = {"is_initialized": lambda: True, "get_backend_config": lambda: "meta:nccl"}
    all_reduce = mock.Mock(side_effect=InterruptedError)  # there is no result to go on with
    with mock.patch.multiple(torch.distributed, all_reduce=all_reduce, **backend), pytest.raises(InterruptedError):
        ConfusionTracker(K).commit()
    assert all_reduce.call_args.args[0].is_meta


def test_resumes_in_the_middle_of_a_period():
    whole, resumed = ConfusionTracker(K, every=2), ConfusionTracker(K, every=2)
    for seed in range(3):
        whole.update(*batch(seed))
    saved = safetensors.torch.save(CurvedFisherRaoLoss(whole).state_dict())
    CurvedFisherRaoLoss(resumed).load_state_dict(safetensors.torch.load(saved))
    assert_space(resumed, batch(0), batch(1))
    for tracker in (whole, resumed):
        tracker.update(*batch(3))
    assert_close(resumed.space.similarity, whole.space.similarity, rtol=0, atol=0)


def test_counts_after_a_batch_in_inference_mode():
    tracker = ConfusionTracker(K, alpha=1)
    with torch.inference_mode():
        tracker.load_state_dict(tracker.state_dict())
        tracker.update(*batch(0))
    tracker.update(*batch(1))
    tracker.commit()
    assert_space(tracker, batch(0), batch(1))


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: ConfusionTracker(K, alpha=0), "alpha"),
        (lambda: ConfusionTracker(K, every=0), "every"),
        (lambda: ConfusionTracker(4).update(*batch(0)), "4 classes"),
        (lambda: ConfusionTracker(K).update(torch.zeros(1, K), torch.tensor([K])), "between 0 and 2"),
        (lambda: ConfusionTracker(K).update(torch.zeros(1, K), torch.tensor([-1])), "between 0 and 2"),
        (lambda: ConfusionTracker(4).load_state_dict(ConfusionTracker(K).state_dict()), "4 classes"),
    ],
)
def test_bad_input_is_named(act, message):
    with pytest.raises(InputError, match=message):
        act()
