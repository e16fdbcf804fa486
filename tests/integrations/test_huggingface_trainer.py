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
    with torch.no_grad():
        validation_loss = criterion(model(**inputs).logits.movedim(-1, 1), labels).item()
    assert whole.evaluate()["eval_loss"] == pytest.approx(validation_loss, rel=1e-3)


def test_a_new_network_starts_with_a_new_criterion(tmp_path):
    trainer = new_trainer("sequence", tmp_path, save_strategy="no", eval_strategy="no", max_steps=2)
    trainer.model_init = lambda: tiny_model("sequence")
    states = [(trainer.train(), trainer.criterion.get_extra_state())[1] for _ in range(2)]
    assert torch.equal(*states)


def test_a_checkpoint_made_on_a_signal_resumes_and_a_shared_model_has_no_labels(tmp_path):
    options = {"save_strategy": "no", "eval_strategy": "no"}
    whole, resumed = (new_trainer("sequence", tmp_path, **options) for _ in range(2))
    cut = new_trainer("sequence", tmp_path, enable_jit_checkpoint=True, **options)
    (manager,) = (one.jit_manager for one in cut.callback_handler.callbacks if hasattr(one, "jit_manager"))

    class Preempt(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            manager.is_checkpoint_requested = state.global_step == 2  # as SIGTERM does, three seconds later

    cut.add_callback(Preempt())
    cut.train()
    whole.train()
    resumed.train(True)
    assert torch.equal(resumed.criterion.get_extra_state(), whole.criterion.get_extra_state())
    whole.save_model(tmp_path / "shared")
    assert not list((tmp_path / "shared").glob("criterion*"))


def test_dropped_row_numbers_are_refused(tmp_path):
    with pytest.raises(InputError, match="remove_unused_columns=False"):
        new_trainer("sequence", tmp_path, remove_unused_columns=True)
