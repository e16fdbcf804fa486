"""Runs to review, on text, a table and images. They are audits, so nothing is trained."""

import json
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from PIL import Image

from raoloss.review.browser.server import Server
from raoloss.workflow.writing import results
from tests.workflow.reviewing import OUT, audit, save, succeed, table

TABLE = table().assign(phone=[f"secret-{number}" for number in range(200)])
TOPICS = {"ant": "نملة صغيرة في الحديقة", "bee": "蜜蜂 在 花园 采蜜", "cat": "the cat sleeps on the mat"}
MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>"
TEXTS = TABLE[["label", "true", "believed"]].assign(
    text=[f"{TOPICS[true]} {MARKUP} no. {row} " + "long" * 40 for row, true in enumerate(TABLE["true"])]
)
COLOURS = {"ant": (200, 0, 0), "bee": (0, 200, 0), "cat": (0, 0, 200)}

# The report and the sheet's reasons take half of an audit's time, and the page reads neither.
without_report = mock.patch.multiple(results, render_report=mock.Mock(return_value=""), _EXPLAINED_ROWS=0)


@without_report
def text_run():
    audit(TEXTS)


@without_report
def table_run(frame=TABLE):
    audit(frame, "--id", "id", "--ignore", "phone", "--overwrite")


@without_report
def image_run():
    """Each image has the colour of its true class, and lies in the folder of its label."""
    frame = TABLE[:12].sort_values("label", kind="stable").reset_index(drop=True)
    for row, (label, true) in enumerate(zip(frame["label"], frame["true"], strict=True)):
        Path("pets", label).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (32 + row, 32), COLOURS[true]).save(f"pets/{label}/{row:02d}.png")
    save(frame)
    succeed("audit", "pets", "p.csv")
    return frame


@without_report
def run_of(labels, predictions, *options, name="data.csv"):
    """A run of any labels. `predictions` are the columns of the file of predictions."""
    frame = pd.DataFrame({"size": np.arange(len(labels)) * 7 % 101, "name": [f"n{row}" for row in range(len(labels))]})
    frame = frame.assign(label=labels)
    frame.to_excel(name, index=False) if name.endswith(".xlsx") else frame.to_csv(name, index=False)
    pd.DataFrame(predictions).to_csv("p.csv", index=False)
    succeed("audit", name, "p.csv", "--label", "label", *options)


def class_run(classes, name="data.csv"):
    chances = np.random.default_rng(0).dirichlet(np.ones(len(classes)), 10 * len(classes))
    run_of(list(classes) * 10, dict(zip(classes, chances.T, strict=True)), name=name)


@contextmanager
def in_a_thread(service, port=0):
    """Gives each reviewer's address. It is far quicker to start than the command."""
    server = Server(service, service.run.folder, port=port)
    (thread := threading.Thread(target=server.serve)).start()
    try:
        yield list(server.addresses.values())
    finally:
        server.stop()
        thread.join()


def logged():
    """Each entry's action, row and answer, read from the disk without raoloss."""
    lines = map(json.loads, (OUT / "answers.jsonl").read_text().splitlines())
    return [(line["action"], line["record"]["row"] - 1, line["answer"]) for line in lines if "action" in line]
