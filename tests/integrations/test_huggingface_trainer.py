import pytest
import torch
import transformers
from torch.testing import assert_close

from raoloss import InputError, SelfCorrectingLoss, with_rows
from raoloss.integrations.huggingface_trainer import SelfCorrectingTrainer
from tests.integrations.test_huggingface import batch, tiny_model


def new_criterion(task):
    return SelfCorrectingLoss(4 if task == "sequence" else None, 3)


def new_trainer(task, folder, **options):
    """Each step is an epoch, in two accumulated batches."""
    settings = {
        "per_device_train_batch_size": 2,
        "gradient_accumulation_steps": 2,
        "max_steps": 5,
        "optim": "sgd",
        "learning_rate": 0.1,
        "lr_scheduler_type": "constant",
        "max_grad_norm": 0,
        "save_steps": 3,
        "eval_strategy": "epoch",
        "remove_unused_columns": False,
        "use_cpu": True,
        "disable_tqdm": True,
    }
    rows = [{name: values[row] for name, values in batch(task).items()} for row in range(4)]
    return SelfCorrectingTrainer(
        tiny_model(task),
        transformers.TrainingArguments(folder, **settings | options),
        train_dataset=with_rows(rows) if task == "sequence" else rows,
        eval_dataset=rows,
        criterion=new_criterion(task),
    )


@pytest.mark.parametrize("task", ["sequence", "token"])
def test_equals_a_plain_loop_and_resumes_from_a_checkpoint(task, tmp_path):
    model, criterion, inputs = tiny_model(task), new_criterion(task), batch(task)
    labels, optimizer = inputs.pop("labels"), torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(5):
        optimizer.zero_grad()
        criterion(model(**inputs).logits.movedim(-1, 1), labels, criterion.n_rows and torch.arange(4)).backward()
        optimizer.step()

    whole, resumed = new_trainer(task, tmp_path), new_trainer(task, tmp_path)
    whole.train()
    resumed.train(str(tmp_path / "checkpoint-3"))
    assert_close(whole.model.state_dict(), model.state_dict(), rtol=1e-4, atol=1e-4)
    assert_close(resumed.model.state_dict(), whole.model.state_dict())
    assert torch.equal(resumed.criterion.get_extra_state(), whole.criterion.get_extra_state())
    assert whole.evaluate()["eval_loss"] == pytest.approx(model(**inputs, labels=labels).loss.item(), rel=1e-3)


def test_dropped_row_numbers_are_refused(tmp_path):
    with pytest.raises(InputError, match="remove_unused_columns=False"):
        new_trainer("sequence", tmp_path, remove_unused_columns=True)
