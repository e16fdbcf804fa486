"""A table with known true labels, audited by probabilities that repeat most of its mistakes. It needs no training."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.workflow.job import ColumnOptions, Job
from raoloss.workflow.reading.data import read_data
from tests.cli.running import run
from tests.tables.samples import read_rows, write_rows

CLASSES, OUT = ["ant", "bee", "cat"], Path("raoloss-out")


def table(n_rows=200, seed=0):
    """`true` and `believed` are for the tests, and reach no file."""
    rng = np.random.default_rng(seed)
    true = rng.integers(0, 3, n_rows)
    given = np.where(rng.random(n_rows) < 0.4, (true + 1) % 3, true)
    believed = np.where(rng.random(n_rows) < 0.9, given, true)
    codes = {"label": given, "true": true, "believed": believed}
    cells = {
        "id": [f"{number:05d}" for number in rng.permutation(n_rows) * 7 + 10_000 * seed],
        "size": [f"{size:.4f}" for size in rng.normal(size=n_rows)],
        "colour": rng.choice(["red", "blue"], n_rows),
    }
    return pd.DataFrame(cells | {name: np.array(CLASSES)[column] for name, column in codes.items()})


def succeed(*arguments):
    result = run(*arguments)
    assert result.status == 0, result.errors
    return result.output


def load_data(path, *columns, **options):
    """The data as `fit` reads it."""
    job = Job(str(path), OUT, ColumnOptions(*columns, **options))
    with job.open_data() as opened:
        return read_data(job, opened)


def save(frame, name="data.csv"):
    frame.drop(columns=["true", "believed"]).to_csv(name, index=False)
    chances = {name: np.where(frame["believed"] == name, 0.9, 0.05) for name in CLASSES}
    pd.DataFrame(chances).to_csv("p.csv", index=False)


def audit(frame, *options, out=OUT):
    save(frame)
    succeed("audit", "data.csv", "p.csv", "--label", "label", "--out", out, *options)
    return json.loads(Path(out, "summary.json").read_text())


def newest_sheet(out=OUT):
    return Path(out, json.loads(Path(out, "summary.json").read_text())["review_sheet"])


def work_from_the_top(frame, n_rows, skip=lambda row: False):
    """Answer truly, and return the answers by ID."""
    rows, true = read_rows(newest_sheet()), dict(zip(frame["id"], frame["true"], strict=True))
    answers = {row["id"]: true[row["id"]] for row in rows[:n_rows] if not skip(row)}
    write_rows(
        newest_sheet(), [row | {"corrected_label": answers.get(row["id"], row["corrected_label"])} for row in rows]
    )
    return answers


def answers_in(sheet, column="corrected_label"):
    return {row["id"].zfill(5): row[column] for row in read_rows(sheet) if row[column]}
