import pytest
import torch
import transformers
from torch.testing import assert_close

import raoloss
from raoloss.integrations.huggingface import TrainerLoss

TASKS = ["sequence", "token", "causal-lm", "multi-label"]
SMALL = {"vocab_size": 11, "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}


def tiny_model(task):
    torch.manual_seed(0)
    if task == "causal-lm":
        return transformers.LlamaForCausalLM(transformers.LlamaConfig(**SMALL, initializer_range=0.5))
    no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    config = transformers.BertConfig(**SMALL, **no_dropout, num_labels=3, initializer_range=0.5)
    return (transformers.BertForTokenClassification if task == "token" else transformers.BertForSequenceClassification)(
        config
    )


def batch(task):
    """Four rows, padded so that any two of them hold another number of labels than the other two."""
    generator = torch.Generator().manual_seed(1)
    tokens = torch.randint(11, (4, 9), generator=generator)
    mask = torch.arange(9) < torch.tensor([[9], [2], [3], [5]])
    labels = {
        "sequence": torch.tensor([0, 2, 1, 2]),
        "token": torch.where(mask, tokens % 3, -100),
        "causal-lm": torch.where(mask, tokens, -100),
        "multi-label": (tokens[:, :3] % 2).float(),
    }
    return {"input_ids": tokens, "attention_mask": mask.long(), "labels": labels[task]}


class TwoGPUs(transformers.TrainingArguments):
    """With no GPU at hand, DataParallel calls the model once, and the Trainer still does its sums as for two."""

    n_gpu = 2


def one_step(task, loss, batch_size, folder, settings=transformers.TrainingArguments, **options):
    """The weights after a step on the four rows, and the trainer."""
    arguments = settings(
        folder,
        per_device_train_batch_size=batch_size,
        gradient_accumulation_steps=4 // batch_size,
        max_steps=1,
        optim="sgd",
        learning_rate=1.0,
        max_grad_norm=0,
        save_strategy="no",
        report_to="none",
        use_cpu=True,
        disable_tqdm=True,
        **options,
    )
    rows = [{name: values[row] for name, values in batch(task).items()} for row in range(4)]
    trainer = transformers.Trainer(
        tiny_model(task), arguments, train_dataset=rows, eval_dataset=rows, compute_loss_func=loss
    )
    trainer.train()
    return trainer.model.state_dict(), trainer


@pytest.mark.parametrize("task", TASKS)
def test_with_cross_entropy_it_is_the_models_own_loss(task, tmp_path):
    ours, _ = one_step(task, TrainerLoss("cross-entropy", task=task), 4, tmp_path)
    assert_close(ours, one_step(task, None, 4, tmp_path)[0])
    outputs = tiny_model(task)(**batch(task))
    assert_close(TrainerLoss("cross-entropy", task=task)((outputs.logits,), batch(task)["labels"]), outputs.loss)


@pytest.mark.parametrize("task", TASKS)
def test_accumulated_steps_equal_one_large_batch(task, tmp_path):
    weight = torch.linspace(1, 3, 11 if task == "causal-lm" else 3)
    loss = TrainerLoss("fisher-rao", task=task, weight=weight, label_smoothing=0.1)
    whole, trainer = one_step(task, loss, 4, tmp_path)
    assert_close(one_step(task, loss, 2, tmp_path)[0], whole)
    assert max((whole[name] - start).abs().max() for name, start in tiny_model(task).state_dict().items()) > 0.01
    inputs = batch(task)
    labels = inputs.pop("labels")
    assert trainer.evaluate()["eval_loss"] == pytest.approx(loss(trainer.model(**inputs), labels).item())


@pytest.mark.parametrize("average", [True, False])
def test_data_parallel_gives_the_same_step(average, tmp_path):
    loss = TrainerLoss(task="sequence")
    doubled = one_step("sequence", loss, 4, tmp_path, TwoGPUs, average_tokens_across_devices=average)[0]
    assert_close(doubled, one_step("sequence", loss, 4, tmp_path)[0])


def test_an_encoder_decoder_is_exact_with_decoder_inputs_and_refused_without(tmp_path):
    torch.manual_seed(0)
    sizes = {
        f"{half}_{name}": 1 for half in ("encoder", "decoder") for name in ("layers", "attention_heads", "ffn_dim")
    }
    config = transformers.BartConfig(vocab_size=11, d_model=8, init_std=0.5, **sizes)
    model = transformers.BartForConditionalGeneration(config).eval()
    tokens = torch.randint(3, 11, (2, 6))

    def through_trainer(loss, labels, with_decoder_inputs):
        inputs = {"input_ids": tokens, "labels": labels}
        if with_decoder_inputs:
            inputs["decoder_input_ids"] = model.prepare_decoder_input_ids_from_labels(labels)
        arguments = transformers.TrainingArguments(tmp_path, report_to="none", use_cpu=True)
        return transformers.Trainer(model, arguments, compute_loss_func=loss).compute_loss(model, inputs)

    short, long = torch.randint(3, 11, (2, 4)), torch.randint(3, 11, (2, 6))
    loss, told = (TrainerLoss("cross-entropy", task="token", has_decoder_inputs=known) for known in (False, True))
    for labels in (short, long):
        with pytest.raises(raoloss.InputError, match="decoder_input_ids"):
            through_trainer(loss, labels, False)
    for criterion, labels in [(told, long), (loss, short), (loss, long)]:
        assert_close(through_trainer(criterion, labels, True), model(tokens, labels=labels).loss)
    with pytest.raises(raoloss.InputError, match="must not be shifted"):
        through_trainer(TrainerLoss(task="causal-lm"), long, True)


def test_a_batch_with_no_label_costs_nothing():
    for count in (None, torch.tensor(0)):
        assert TrainerLoss(task="token")({"logits": torch.ones(1, 2, 3)}, torch.full((1, 2), -100), count) == 0


def test_a_task_that_does_not_fit_is_refused():
    with pytest.raises(raoloss.InputError, match="task must be one of"):
        TrainerLoss(task="causal")
    with pytest.raises(raoloss.InputError, match="multi-label"):
        TrainerLoss(task="sequence")({"logits": torch.ones(2, 3)}, torch.ones(2, 3))
