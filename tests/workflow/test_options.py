"""The options on columns and labels, from `fit` through to `apply` and `predict`."""

import json
from pathlib import Path

import pandas as pd
import pytest

from raoloss.workflow.run import Run
from tests.cli.running import run
from tests.tables.samples import answer, read_rows, tickets

SHEET = Path("raoloss-out/review.csv")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch, quick_training):
    monkeypatch.chdir(tmp_path)


def succeed(command):
    result = run(*command.split())
    assert result.status == 0, result.errors
    return result.output


def summary():
    return json.loads(Path("raoloss-out/summary.json").read_text())


def test_an_ignored_column_is_in_no_output_and_the_sheet_still_applies():
    frame = tickets()[["amount", "team"]]
    frame = frame.assign(passport=[f"X77-{row}" for row in range(60)], team_old=frame["team"])
    frame.to_csv("data.csv", index=False)
    written = succeed("fit data.csv --label team --ignore Passport --ignore team_old").encode()
    written += b"".join(file.read_bytes() for file in SHEET.parent.iterdir())
    assert [secret for secret in (b"passport", b"X77-", b"team_old") if secret in written] == []
    marks = [row["fingerprint"] for row in read_rows(SHEET)]
    frame.assign(passport="other").to_csv("other.csv", index=False)
    succeed("fit other.csv --label team --ignore Passport --ignore team_old --out other")
    # A digest of the ignored cells would let anyone try them all.
    assert [row["fingerprint"] for row in read_rows(Path("other/review.csv"))] == marks

    answer(SHEET, {1: "billing", 2: "billing"})
    succeed(f"apply data.csv {SHEET} --out fixed.csv")
    succeed(f"fit data.csv --label team --ignore passport --ignore team_old --corrections {SHEET}")
    frame.loc[:1, "team"] = "billing"
    assert Path("fixed.csv").read_text(encoding="utf-8") == frame.to_csv(index=False)


def test_a_file_without_a_header_keeps_its_first_row_throughout():
    frame = tickets()[["team", "amount", "channel"]]
    frame.to_csv("data.csv", index=False, header=False)
    frame.drop(columns="team").to_csv("new.csv", index=False, header=False)
    assert "--no-header" in run("fit", "data.csv", "--label", "1").errors
    succeed("fit data.csv --label 1 --no-header")
    assert summary()["rows"] == 60

    predicted = succeed("predict raoloss-out/model.raoloss data.csv --no-header")
    assert len(predicted.splitlines()) == 61
    assert succeed("predict raoloss-out/model.raoloss new.csv --no-header") == predicted

    answer(SHEET, {1: "café"})
    succeed(f"apply data.csv {SHEET} --out fixed.csv")  # as the run read it
    assert pd.read_csv("fixed.csv", header=None)[0].tolist() == ["café", *frame["team"][1:]]


def test_a_mark_of_no_label_and_exact_labels_reach_the_corrected_file():
    frame = tickets()[["amount"]].assign(unit=["mW", "MW", "?"] * 20)
    frame.to_csv("data.csv", index=False)
    succeed("fit data.csv --label unit --missing-label ? --exact-labels --test data.csv")
    assert [summary()[key] for key in ("classes", "unlabelled", "test_rows")] == [["MW", "mW"], 20, 40]
    answer(SHEET, {1: "MW", 2: "mW", 3: "mW"})
    succeed(f"apply data.csv {SHEET} --out fixed.csv")
    assert pd.read_csv("fixed.csv")["unit"].tolist() == ["MW", "mW", "mW", *frame["unit"][3:]]


def test_compare_does_not_replace_a_file_of_the_user_s_own():
    tickets().to_csv("data.csv", index=False)
    Path("results.csv").write_text("mine")
    assert "--overwrite" in run("compare", "data.csv", "--label", "team", "--out", ".").errors
    assert Path("results.csv").read_text() == "mine"


def test_a_stray_cell_is_told_but_not_stored_in_the_model():
    frame = tickets()[["amount", "team"]].rename(columns={"amount": "weight"})
    frame.loc[[0, 1], "weight"] = ["Ann Smith refused", "12 Smith"]
    frame.to_csv("data.csv", index=False)
    assert "'Ann Smith refused' and '12 Smith'" in succeed("fit data.csv --label team")
    assert b"smith" not in Path("raoloss-out/model.raoloss").read_bytes().lower()


def test_evaluate_keeps_out_what_the_model_s_fit_ignored():
    frame = tickets()[["amount", "team"]].assign(passport=[f"X77-{row}" for row in range(60)])
    frame.to_csv("data.csv", index=False)
    frame.assign(remark="urgent").to_csv("test.csv", index=False)
    command = "evaluate raoloss-out/model.raoloss test.csv --label team --out scored"
    succeed("fit data.csv --label team --ignore passport")
    written = succeed(f"{command} --type remark=ignored").encode()
    Run("scored").retrain()
    written += b"".join(file.read_bytes() for folder in (SHEET.parent, Path("scored")) for file in folder.iterdir())
    assert [text for text in (b"passport", b"X77-", b"urgent", b"ignored: 1.") if text in written] == [
        b"urgent",
        b"ignored: 1.",
    ]

    frame.drop(columns="passport").to_csv("data.csv", index=False)
    succeed("fit data.csv --label team")
    succeed(command)
    assert {"passport", "remark"} <= set(read_rows(Path("scored/review.csv"))[0])
