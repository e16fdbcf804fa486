"""`SelfCorrectingLoss` against other losses in three epochs of fine-tuning all-MiniLM-L6-v2.

python -m benchmarks fine-tuning [--methods NAME...] [--tasks NAME...] [--seeds N...] [--results FILE]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers

from benchmarks.own_loop._methods import METHODS, audit_scores
from benchmarks.shared.tasks import load_task, resumed

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ROWS, TEST_ROWS, TOKENS, EPOCHS, BATCH = 2500, 1500, 48, 3, 32
TASKS = [
    *("agnews_noisy uniform40", "clinc150 uniform40"),
    *("agnews_noisy real", "finance_llm real", "reviews_llm real", "trec_weak real"),
]


class Classifier(torch.nn.Module):
    """A linear head on the mean token."""

    def __init__(self, n_classes):
        super().__init__()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
        self.encoder = transformers.AutoModel.from_pretrained(MODEL)
        self.head = torch.nn.Linear(self.encoder.config.hidden_size, n_classes)

    def forward(self, texts):
        batch = self.tokenizer(list(texts), padding=True, truncation=True, max_length=TOKENS, return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16):
            tokens = self.encoder(**batch).last_hidden_state
        mask = batch["attention_mask"][..., None]
        return self.head((tokens * mask).sum(1) / mask.sum(1))


def fine_tune(method, task, seed):
    data, rng = load_task(*task.split(), seed), np.random.default_rng(0)
    train, test = rng.permutation(len(data.train))[:ROWS], rng.permutation(len(data.test))[:TEST_ROWS]
    texts, test_texts = (frame["text"].to_numpy(object) for frame in (data.train, data.test))
    test = test[np.argsort([len(text) for text in test_texts[test]])]  # so that batches have little padding
    classes = pd.Index(np.unique(data.true))
    given = torch.tensor(classes.get_indexer(data.given[train]))

    torch.manual_seed(seed)
    model, criterion = Classifier(len(classes)).train(), METHODS[method](len(train), len(classes))
    groups = [{"params": model.encoder.parameters(), "lr": 1e-4}, {"params": model.head.parameters(), "lr": 2e-3}]
    optimizer = torch.optim.AdamW(groups, fused=True)
    batches = [rows for _ in range(EPOCHS) for rows in torch.randperm(len(train)).split(BATCH)]
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
    for rows in batches:
        optimizer.zero_grad()
        criterion(model(texts[train[rows.numpy()]]), given[rows], rows).backward()
        optimizer.step()
        schedule.step()

    with torch.no_grad():
        predicted = torch.cat([model.eval()(some).argmax(1) for some in np.array_split(test_texts[test], 40)])
    accuracy = 100 * np.mean(classes[predicted.numpy()] == data.test_labels[test])
    yield {"accuracy": accuracy} | audit_scores(criterion, data.given[train] != data.true[train])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["self-correcting", "cross entropy", "Fisher–Rao", "ELR 3"])
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--results", type=Path, default=Path("results/fine-tuning.csv"), help="finished runs are kept")
    arguments = parser.parse_args()
    runs = [
        {"method": method, "task": task, "seed": seed}
        for seed in arguments.seeds
        for method in arguments.methods
        for task in arguments.tasks
    ]
    table = resumed(arguments.results, runs, fine_tune)
    print(table.pivot_table("accuracy", "task", "method", sort=False, margins=True, margins_name="mean").round(1))


if __name__ == "__main__":
    main()
