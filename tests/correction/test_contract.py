"""`SelfCorrectingLoss` keeps the losses' contract, and its memory survives what training loops do."""

import copy
import pickle
from functools import partial

import joblib
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, Subset, TensorDataset

from raoloss import FisherRaoLoss, InputError, LabelSpace, SelfCorrectingLoss, with_rows
from tests.losses.contract import value_and_gradient

K, N = 4, 64
ROWS = torch.arange(N)
TRUE = ROWS % K
LABELS = torch.where(ROWS % 5 == 0, (TRUE + 1) % K, TRUE)


def predictions(seed):
    return torch.randn(N, K, generator=torch.Generator().manual_seed(seed)) + 3 * F.one_hot(TRUE)


def step(criterion, logits, labels=LABELS, rows=ROWS):
    rows = {} if criterion.n_rows is None else {"rows": rows}
    return value_and_gradient(partial(criterion, **rows), logits, labels)


def warmed(n_rows=N, **options):
    """A criterion that has begun to correct."""
    criterion = SelfCorrectingLoss(n_rows, K, **options)
    for seed in range(2 if n_rows else 16):
        step(criterion, predictions(seed))
    return criterion


def same_state(one, other):
    return torch.equal(one.get_extra_state(), other.get_extra_state())


both_forms = pytest.mark.parametrize("n_rows", [N, None])


def test_before_it_has_learnt_anything_its_targets_are_the_smoothed_labels():
    assert_close(SelfCorrectingLoss(N, K).targets(LABELS, ROWS), F.one_hot(LABELS).float())
    assert_close(SelfCorrectingLoss(N, K, label_smoothing=0.2).targets(LABELS, ROWS), 0.8 * F.one_hot(LABELS) + 0.05)
    logits = predictions(0)
    expected = F.cross_entropy(logits, LABELS, label_smoothing=0.2) / 0.8
    assert_close(SelfCorrectingLoss(None, K, label_smoothing=0.2)(logits, LABELS), expected)


def test_a_first_visit_has_the_direction_and_about_the_weight_of_the_fisher_rao_loss():
    logits, labels = torch.randn(200, 100, generator=torch.Generator().manual_seed(0)), torch.zeros(200, dtype=int)
    logits[:, 0] = torch.linspace(-4, 0, 200)
    ours = step(SelfCorrectingLoss(1000, 100), logits, labels, torch.arange(200))[1][:, 0]
    theirs = value_and_gradient(FisherRaoLoss(), logits, labels)[1][:, 0]
    ratios = (ours / theirs)[ours != 0]
    assert 160 < len(ratios) < 180  # the others rest
    assert 0 < ratios.max() < 1.6 * ratios.min()  # for cross entropy, it would be 7


@both_forms
def test_weights_and_denominators_are_torchs(n_rows):
    weight, logits, labels = torch.tensor([0.5, 2, 1, 3]), predictions(9), LABELS.masked_fill(ROWS < 7, -100)
    each = step(warmed(n_rows, reduction="none"), logits, labels)[0]
    assert_close(step(warmed(n_rows, reduction="sum"), logits, labels)[0], each.sum())
    assert_close(step(warmed(n_rows), logits, labels)[0], each.sum() / (N - 7))
    shares = weight[labels[7:]]
    assert_close(step(warmed(n_rows, weight=weight), logits, labels)[0], each[7:] @ shares / shares.sum())


@both_forms
@pytest.mark.parametrize("padding", [torch.nan, -torch.inf])
def test_ignored_rows_are_skipped_whatever_they_hold(n_rows, padding):
    logits, labels = predictions(9), LABELS.to(torch.uint8)
    logits[0], labels[0] = padding, 255
    value, gradient = step(warmed(n_rows, ignore_index=255), logits, labels)
    assert_close((value, gradient[1:]), step(warmed(n_rows), logits[1:], LABELS[1:], ROWS[1:]))
    assert not gradient[0].any()
    for size in (0, N):
        assert step(warmed(n_rows), logits[:size], torch.full((size,), -100), ROWS[:size])[0] == 0


@both_forms
def test_an_overflow_reaches_the_loss_but_not_the_memory(n_rows):
    criterion, logits = warmed(n_rows), predictions(9)
    logits[:, 1] = torch.inf
    assert step(criterion, logits)[0].isnan()
    assert all(step(criterion, predictions(seed))[1].isfinite().all() for seed in range(20))


@both_forms
def test_extreme_logits_and_masked_classes_stay_finite(n_rows):
    masked = predictions(9).scatter(1, (LABELS[:, None] - 1) % K, -torch.inf)
    for logits in (1e4 * predictions(9), -1e4 * predictions(9), masked):
        value, gradient = step(warmed(n_rows), logits)
        assert value.isfinite()
        assert gradient.isfinite().all()
    assert not gradient[masked.isinf()].any()


@both_forms
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_is_computed_in_float32(n_rows, dtype):
    logits = predictions(9).to(dtype)
    expected = step(warmed(n_rows), logits.float())[0]
    assert_close(step(warmed(n_rows).to(dtype), logits)[0], expected.to(dtype))
    criterion = warmed(n_rows)
    with torch.autocast("cpu", dtype=dtype):
        assert_close(step(criterion, logits)[0], expected)


def test_pixels_are_scored_as_rows_are():
    images = predictions(9).view(4, 4, 4, K).movedim(-1, 1)
    flat = step(warmed(None, reduction="none"), predictions(9))[0]
    assert_close(step(warmed(None, reduction="none"), images, LABELS.view(4, 4, 4))[0], flat.view(4, 4, 4))


@both_forms
def test_evaluation_changes_nothing(n_rows):
    criterion, logits = warmed(n_rows), predictions(9)
    with torch.inference_mode():
        value = criterion(logits, TRUE)
        # A validation set's own row numbers must not fetch what is believed of the training rows.
        assert_close(criterion(logits, TRUE, n_rows and ROWS), value)
        assert_close(SelfCorrectingLoss(n_rows, K)(logits, TRUE), F.cross_entropy(logits, TRUE))
    if n_rows:
        criterion.audit()
        criterion.targets(LABELS, ROWS)
    assert_close(value_and_gradient(criterion.eval(), logits, TRUE)[0], value)
    assert same_state(criterion, warmed(n_rows))


def test_with_gradients_and_rows_it_trains_even_after_eval():
    left_on, plain = warmed().eval(), warmed()
    assert_close(step(left_on, predictions(9)), step(plain, predictions(9)))
    assert same_state(left_on, plain)


@both_forms
def test_reset_makes_it_new(n_rows):
    criterion = warmed(n_rows)
    with torch.inference_mode():
        criterion.reset()
    assert_close(step(criterion, predictions(0)), step(SelfCorrectingLoss(n_rows, K), predictions(0)))


def test_targets_alone_are_the_labels_and_are_refused_in_the_end():
    tags = (LOGITS > 0).long()
    criterion = SelfCorrectingLoss(N, K)
    for _ in range(3):
        assert_close(criterion.targets(tags, ROWS), tags.float())
    with pytest.raises(InputError, match="call observe"):
        criterion.targets(tags, ROWS)


def test_once_it_observes_the_trained_logits_no_longer_count():
    criterion = SelfCorrectingLoss(N, K)
    for seed in range(5):
        with torch.inference_mode():
            criterion.observe(predictions(seed), LABELS, ROWS)
    targets = criterion.targets(LABELS, ROWS)
    assert targets.argmax(1).tolist() == TRUE.tolist()
    assert_close(targets.sum(1), torch.ones(N))
    for _ in range(3):
        step(criterion, 9.0 * F.one_hot(LABELS))
    assert_close(criterion.targets(LABELS, ROWS), targets)


@both_forms
def test_resumes_in_the_middle_of_an_epoch(n_rows):
    criterion, loaded = warmed(n_rows), SelfCorrectingLoss(n_rows, K)
    step(criterion, predictions(5)[:40], LABELS[:40], ROWS[:40])
    loaded.load_state_dict(safetensors.torch.load(safetensors.torch.save(criterion.state_dict())))
    copies = [loaded, copy.deepcopy(criterion), pickle.loads(pickle.dumps(criterion))]
    for seed in range(3):
        expected = step(criterion, predictions(seed))
        for other in copies:
            assert_close(step(other, predictions(seed)), expected, rtol=0, atol=0)
    with pytest.raises(InputError, match="another n_rows"):
        SelfCorrectingLoss(N + 1, K).load_state_dict(criterion.state_dict())


@both_forms
def test_trains_on_after_a_journey_as_read_only_memory(n_rows, tmp_path):
    joblib.dump(warmed(n_rows), tmp_path / "criterion")
    arrived = joblib.load(tmp_path / "criterion", mmap_mode="r")
    assert_close(step(arrived, predictions(9)), step(warmed(n_rows), predictions(9)))


@both_forms
def test_the_memory_ignores_the_default_device(n_rows):
    criterion, plain = SelfCorrectingLoss(n_rows, K), SelfCorrectingLoss(n_rows, K)
    batch = [part.repeat_interleave(40, 0) for part in (predictions(0), LABELS, ROWS)]  # more than a stream samples
    for _ in range(16):
        step(plain, *batch)
        with torch.device("meta"):
            step(criterion, *batch)
    assert same_state(criterion, plain)


def test_accumulated_batches_equal_one_large_one():
    whole, split = warmed(reduction="sum"), warmed(reduction="sum")
    for logits in map(predictions, range(3)):
        parts = [step(split, logits[rows], LABELS[rows], rows)[1] for rows in ROWS.split(24)]
        assert_close(torch.cat(parts), step(whole, logits)[1])


def test_a_row_drawn_three_times_makes_one_visit():
    thrice, once = warmed(), warmed()
    step(thrice, predictions(8)[:9].repeat(3, 1), LABELS[:9].repeat(3), ROWS[:9].repeat(3))
    step(once, predictions(8)[:9], LABELS[:9], ROWS[:9])
    assert_close(thrice.targets(LABELS, ROWS), once.targets(LABELS, ROWS))


@both_forms
@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_around_it_is_refused(n_rows, reentrant):
    criterion = warmed(n_rows)
    loss = checkpoint(criterion, predictions(9).requires_grad_(), LABELS, n_rows and ROWS, use_reentrant=reentrant)
    with pytest.raises(InputError, match="outside the checkpoint"):
        loss.backward()


def test_a_corrected_label_is_refused_until_its_row_is_forgotten():
    criterion = warmed()
    with pytest.raises(InputError, match=r"row 0 came with the label 1 before, and with 0 now.*forget"):
        step(criterion, predictions(0), TRUE)
    criterion.forget(ROWS[LABELS != TRUE].tolist())
    step(criterion, predictions(0), TRUE)
    assert criterion.audit().given_label.tolist() == TRUE.tolist()


LOGITS = predictions(0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda loss: loss(LOGITS, LABELS), "training needs rows"),
        (lambda loss: loss(LOGITS, LABELS, ROWS + 1), "between 0 and 63, as n_rows is 64, got 64"),
        (lambda loss: loss(LOGITS, LABELS, ROWS - 1), "got -1"),
        (lambda loss: loss(LOGITS, LABELS, ROWS.float()), "rows must be integers"),
        (lambda loss: loss(LOGITS, LABELS, ROWS[1:]), "each of the batch's 64 rows, got 63"),
        (lambda loss: loss(LOGITS, LABELS, 0 * ROWS), "not in the batch"),
        (lambda loss: loss(LOGITS, LABELS + 1, ROWS), "target must be between 0 and 3"),
        (lambda loss: loss(LOGITS, LOGITS.softmax(1), ROWS), "class indices"),
        (lambda loss: loss(LOGITS[:, :3], LABELS, ROWS), "n_classes = 4"),
        (lambda loss: loss(LOGITS[..., None, None], LABELS[:, None, None], ROWS), r"SelfCorrectingLoss\(None, 4\)"),
        (lambda loss: loss(LOGITS[..., None], F.one_hot(LABELS)[..., None], ROWS), "tags of tokens"),
        (lambda loss: loss(LOGITS, loss.targets(LABELS, ROWS), ROWS), "one-hot"),
        (lambda _: warmed()(LOGITS, F.one_hot(LABELS), ROWS), "cannot have tags"),
        (lambda _: warmed(weight=torch.ones(3)), r"weight must have shape \(4,\)"),
        (lambda loss: setattr(loss, "n_rows", 99), "cannot change"),
        (lambda loss: loss.audit(), "nothing to audit"),
        (lambda _: warmed().audit(["a", "b"]), "4 distinct names"),
        (lambda _: warmed(None).audit(), "use audit_labels"),
        (lambda _: warmed(None)(LOGITS, LABELS, ROWS), "rows need a memory"),
        (lambda _: SelfCorrectingLoss(0, K), "n_rows must be"),
        (lambda _: SelfCorrectingLoss(N, 0), "n_classes must be"),
        (lambda _: SelfCorrectingLoss(N, K, LabelSpace.flat(3)), "space must have"),
        (lambda _: SelfCorrectingLoss(N, K, label_smoothing=1), "below 1"),
        (lambda _: with_rows(iter([])), "a length"),
        (lambda _: with_rows([{"rows": 1}])[0], "already have"),
    ],
)
def test_errors_say_what_is_wrong(call, message):
    with pytest.raises(InputError, match=message):
        call(SelfCorrectingLoss(N, K))


@pytest.mark.parametrize("dataset", [TensorDataset(LOGITS, LABELS), Subset(TensorDataset(LOGITS, LABELS), range(N))])
def test_with_rows_numbers_shuffled_items(dataset):
    ((inputs, labels, rows),) = DataLoader(with_rows(dataset), N, shuffle=True)
    assert_close((inputs, labels), (LOGITS[rows], LABELS[rows]))
    assert with_rows([{"text": "a"}, {"text": "b"}])[-1] == {"text": "b", "rows": 1}
