"""Answers that an earlier release stored still reach their records."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from raoloss.workflow.run import Run
from tests.workflow.reviewing import succeed

GOLDEN = Path(__file__).with_name("golden")


@pytest.mark.parametrize(("stored", "name"), [("answers-v1.jsonl", "answers.jsonl"), ("review-v2.csv", "sheet.csv")])
def test_each_format_applies_to_the_data_sorted_anew(stored, name, tmp_path):
    data = pd.read_csv(GOLDEN / "data.csv", dtype=str)
    data[::-1].to_csv(tmp_path / "data.csv", index=False)
    copy = Path(shutil.copy(GOLDEN / stored, tmp_path / name))
    source = copy if name == "sheet.csv" else tmp_path
    succeed("apply", tmp_path / "data.csv", source, "--label", "label", "--out", tmp_path / "fixed.csv")
    labels = pd.read_csv(tmp_path / "fixed.csv")["label"][::-1].tolist()
    assert labels == ["bee", "cat", *data["label"][2:]] != data["label"].tolist()


def test_a_run_of_the_first_format_opens_and_takes_answers(tmp_path):
    shutil.copy(GOLDEN / "evidence-v1.safetensors", tmp_path / "evidence.safetensors")
    run, data = Run(tmp_path, GOLDEN / "data.csv"), pd.read_csv(GOLDEN / "data.csv", dtype=str)
    assert run.review.audit.given_label.tolist() == data["label"].tolist()
    run.answer({0: "dog"})
    run.apply(tmp_path / "fixed.csv")
    assert pd.read_csv(tmp_path / "fixed.csv")["label"].tolist() == ["dog", *data["label"][1:]]
