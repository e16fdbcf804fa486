"""The folders that 0.3 wrote open whole.

Each has a log with answers from a sheet and from two people, a later sheet with answers that were never read, and the
evidence. `expected.json` has what that release made of them. The models and reports are left out for their size.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raoloss.errors import InputError
from raoloss.review.evidence_file import read_run, write_run
from raoloss.workflow.outputs import checksum
from raoloss.workflow.run import Run
from tests.tables.samples import read_rows
from tests.workflow.reviewing import newest_sheet, succeed

OPTIONS = {"by-id": ["--id", "id"], "by-cells": [], "annotators": ["--id", "id", "--annotator", "worker"]}
CLASSES = ["billing", "café", "shipping"]


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Go into a copy of a golden folder, and return its answers by row number and its random sample."""

    def enter_folder(name):
        monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("golden") / name, tmp_path / name))
        monkeypatch.setattr("raoloss.workflow.writing.results.render_report", lambda *_, **__: "")
        expected = json.loads(Path("expected.json").read_text())
        return {int(row): answer for row, answer in expected["answers"].items()}, expected["sample"]

    return enter_folder


@pytest.mark.parametrize("name", [*OPTIONS, "in-parts"])
def test_a_run_opens_with_its_answers_and_takes_more(enter, name):
    answers, sample = enter(name)
    run = Run("run", *Path().glob("data.*"))
    assert {run.row_numbers[row]: answer for row, answer in run.history.answers.items()} == answers
    # The checks of a large file were drawn from all of it, and so do not measure the suspects that its run holds.
    keeps_checks = set(run.row_numbers[run.review.audit.answers.sample]) >= set(sample) & set(answers)
    assert (keeps_checks, "most suspect" in run.scope) == (name != "in-parts", name == "in-parts")
    (row,) = run.next(1)
    run.answer({row: "café"})
    assert Run("run", *Path().glob("data.*")).history.answers == run.history.answers


@pytest.mark.parametrize("name", ["by-id", "by-cells"])
@pytest.mark.parametrize("source", ["run", "log alone", "sheet alone"])
def test_its_answers_apply_to_the_data_sorted_anew(enter, name, source):
    answers, _ = enter(name)
    if source == "log alone":
        Run("run", "data.csv")
        Path(source).mkdir()
        shutil.move("run/answers.jsonl", source)
    if source == "sheet alone":
        rows = read_rows(Path(source := shutil.move("run/review-2.csv", ".")))
        answers = {int(row["row"]): row["corrected_label"] for row in rows}
    data = pd.read_csv("data.csv", dtype=str)
    data[::-1].to_csv("sorted.csv", index=False)
    succeed("apply", "sorted.csv", source, "--label", "team", "--out", "fixed.csv")
    expected = data.assign(team=[answers.get(row + 1) or label for row, label in enumerate(data["team"])])
    assert sorted(pd.read_csv("fixed.csv", dtype=str).values.tolist()) == sorted(expected.values.tolist())
    assert not expected.equals(data)


@pytest.mark.parametrize("name", OPTIONS)
def test_the_next_round_goes_on_from_it(enter, name):
    answers, sample = enter(name)
    pd.DataFrame(np.random.default_rng(0).dirichlet([1] * 3, 60), columns=CLASSES).to_csv("p.csv", index=False)
    succeed("audit", "data.csv", "p.csv", "--label", "team", "--out", "run", *OPTIONS[name])
    rows = {int(row["row"]): row for row in read_rows(newest_sheet("run"))}
    assert {number: row["corrected_label"] for number, row in rows.items() if row["corrected_label"]} == {
        number: answer or "?" for number, answer in answers.items()
    }
    assert {rows[number]["spot_check"] for number in sample} == {"True"}
    assert "ask sales" in {row["remark"] for row in rows.values()}


def test_answers_that_0_3_had_followed_to_changed_cells_are_taken_from_its_sheet(enter):
    """The log is made to remember other cells, as if a running number had been dealt anew since."""
    enter("by-id")
    filled = {int(row["row"]): row["corrected_label"] for row in read_rows(Path("run/review-2.csv"))}
    summary = json.loads(Path("run/summary.json").read_text())
    summary["review_sheet_sha256"] = checksum(Path("run/review-2.csv"))
    Path("run/summary.json").write_text(json.dumps(summary))
    log = Path("run/answers.jsonl")
    log.write_text(re.sub(r'"cells": "\w{16}', '"cells": "' + "0" * 16, log.read_text()))
    run = Run("run", "data.csv")
    told = {run.row_numbers[row]: answer for row, answer in run.history.told.items()}
    assert told == {row: answer for row, answer in filled.items() if answer not in ("", "?")} != {}


def test_a_large_file_s_answers_and_checks_carry_over_to_a_sample(enter, monkeypatch):
    answers, sample = enter("in-parts")
    monkeypatch.setattr("raoloss.tables.limits.ROWS", 300)
    monkeypatch.setattr("raoloss.workflow.large_files.sampling.SAMPLE_ROWS", 100)
    data = pd.read_parquet("data.parquet")
    succeed("apply", "data.parquet", "run", "--out", "fixed.parquet")
    expected = [answers.get(row + 1) or label for row, label in enumerate(data["team"])]
    assert pd.read_parquet("fixed.parquet")["team"].tolist() == expected != data["team"].tolist()
    succeed("fit", "data.parquet", "--label", "team", "--loss", "mse", "--out", "run")
    run = Run("run")
    assert {run.row_numbers[row]: answer for row, answer in run.history.answers.items()} == answers
    assert set(run.row_numbers[run.review.audit.answers.sample]) >= set(sample) & set(answers)


@pytest.mark.parametrize("has_checksums", [True, False])
def test_a_flipped_bit_in_the_evidence_gives_a_clear_error(enter, has_checksums):
    enter("by-id")
    path = Path("run/evidence.safetensors")
    if has_checksums:
        write_run(read_run(path), path)
    whole, rng, n_refused = path.read_bytes(), np.random.default_rng(0), 0
    for place in [*rng.integers(0, 3000, 40), *rng.integers(0, len(whole), 60)]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :])
        try:
            read_run(path)
        except InputError:
            n_refused += 1
    assert n_refused == 100 if has_checksums else n_refused > 20
