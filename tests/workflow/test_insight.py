import html
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raoloss.workflow.run import Run
from tests.tables.samples import read_rows, write_rows
from tests.workflow.reviewing import OUT, newest_sheet, succeed

VENDOR = "=<script>alert(1)</script> [bold]"


def table(seed, n_rows):
    """One vendor calls every good row fair. `team` says the same as `vendor`."""
    rng = np.random.default_rng(seed)
    true, is_careless = rng.integers(3, size=n_rows), rng.random(n_rows) < 0.2
    frame = pd.DataFrame((3 * true[:, None] + rng.standard_normal((n_rows, 5))).round(3), columns=list("abcde"))
    frame["vendor"] = np.where(is_careless, VENDOR, rng.choice(["Bolt", "Crux"], n_rows))
    frame["team"] = np.where(is_careless, "secret", "open")
    names = np.array(["bad", "fair", "good"])
    return frame.assign(label=names[np.where(is_careless & (true == 2), 1, true)]), names[true]


def summary_in(folder=OUT):
    return json.loads(Path(folder, "summary.json").read_text())


@pytest.fixture(autouse=True)
def _few_reasons():
    """Replaces the folder's shortcut: these tests read the reasons."""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def audit(frame, *options):
    """By a model that has learnt the vendor's habit."""
    frame.to_csv("data.csv", index=False)
    believed = np.where(np.arange(len(frame)) % 40, frame["label"], "bad")
    pd.DataFrame({name: np.where(believed == name, 0.9, 0.05) for name in ("bad", "fair", "good")}).to_csv(
        "p.csv", index=False
    )
    return succeed("audit", "data.csv", "p.csv", "--label", "label", *options)


def test_a_slice_leads_the_results_as_text_and_a_sheet_s_answers_bear_it_out():
    frame, true = table(0, 500)
    printed = " ".join(audit(frame, "--ignore", "team").split())
    (first,), report = summary_in()["slices"], (OUT / "report.html").read_text(encoding="utf-8")
    assert first["rule"] == f'vendor is "{VENDOR}"'
    assert (first["error_rate"], first["given"], first["likely"]) == (None, "fair", "good")
    assert first["sentence"] in printed
    assert "<script>" not in report
    assert html.unescape(report).index(first["rule"]) < html.unescape(report).index('id="suspects"')

    rows = read_rows(newest_sheet())
    assert np.mean([bool(row["against_label"]) for row in rows[:100] if row["spot_check"].lower() == "true"]) > 0.5
    write_rows(newest_sheet(), [row | {"corrected_label": true[int(row["row"]) - 1]} for row in rows[:40]] + rows[40:])
    audit(frame, "--ignore", "team")
    first, inside = summary_in()["slices"][0], (frame["vendor"] == VENDOR).to_numpy()
    assert 0 < first["low"] <= np.mean((frame["label"] != true)[inside]) <= first["high"]
    run = Run(OUT)
    assert run.review.explainer.slices(run.review.audit)[0].rule == first["rule"]
    similar = [one.split(": ") for row in read_rows(newest_sheet()) if (one := row["similar_answers"].split("; ")[0])]
    assert similar
    assert all(true[int(place.removeprefix("row ")) - 1] == answer for place, answer in similar)


def test_an_ignored_column_is_in_no_rule_and_no_reason():
    audit(table(0, 500)[0].drop(columns="vendor"), "--ignore", "team")
    assert summary_in()["slices"] == []
    assert not [file.name for file in OUT.iterdir() if b"secret" in file.read_bytes()]


def test_fit_and_evaluate_name_the_faulty_rows_and_keep_them(quick_training):
    frame, test = (table(seed, n_rows)[0].drop(columns="team") for seed, n_rows in ((1, 300), (2, 60)))
    frame.loc[4, "b"], frame.loc[9] = 5000, frame.loc[2]
    test.loc[6], test.loc[7] = frame.loc[20], frame.loc[21]
    test.loc[7, "c"], test.loc[0, "label"] = 1.234, None
    frame.to_csv("data.csv", index=False)
    test.to_csv("test.csv", index=False)
    copies = [{"test_row": 7, "training_row": 21}, {"test_row": 8, "training_row": 22}]

    printed = " ".join(succeed("fit", "data.csv", "--label", "label", "--test", "test.csv").split())
    found = summary_in()["data_issues"]
    assert (found["outliers"][0], found["near_duplicates"], found["test_rows_in_training"]) == (5, [[3, 10]], copies)
    assert all(
        sentence in printed and sentence in (OUT / "report.html").read_text("utf-8") for sentence in found["about"]
    )
    said = {int(row["row"]): row["data_issue"] for row in read_rows(newest_sheet())}
    assert (len(said), said[5], said[10], said[22]) == (300, "outlier", "near duplicate of row 3", "like test row 8")

    succeed("evaluate", OUT / "model.raoloss", "test.csv", "--label", "label", "--out", "scores")
    assert summary_in("scores")["data_issues"]["test_rows_in_training"] == copies


def test_a_column_that_the_model_leaves_out_can_be_a_slice():
    audit(table(0, 500)[0], "--ignore", "team", "--type", "vendor=ignored")
    run = Run(OUT)
    rules = [summary_in()["slices"][0]["rule"], run.review.explainer.slices(run.review.audit)[0].rule]
    assert rules == [f'vendor is "{VENDOR}"'] * 2
