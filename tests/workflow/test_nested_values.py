"""Expressions in the commands' options, from the file to the corrected file and to predictions."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from raoloss.tables import limits
from raoloss.workflow.run import Run
from tests.cli.running import run
from tests.tables.exported import made_up
from tests.workflow.reviewing import OUT, newest_sheet, succeed
from tests.workflow.test_exports import N_ITEMS, TRUTH, answer, audit

TEXTS, GIVEN = [one.text for one in made_up(N_ITEMS, 1)], ["tool", *TRUTH[1:]]
LABEL, QUESTION = "turns[?by == 'bot'].said", "turns[1].said"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(records, name="data.jsonl"):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def chats(labels):
    for row, (text, label) in enumerate(zip(TEXTS, labels, strict=True)):
        turns = [{"by": "system", "said": "Secret"}, {"by": "user", "said": text}, {"by": "bot", "said": label}]
        yield {"about": [{"key": f"k{row}"}, {"shop": row // 2}], "turns": turns}


def test_a_chat_is_fitted_corrected_and_predicted():
    options = ["--label", LABEL, "--id", "about[0].key", "--group", "about[1].shop", "--loss", "mse"]
    errors = " ".join(run("fit", write(chats(GIVEN)), *options[:2]).errors.split())
    assert "Only the values named in 'turns' are read" in errors
    shown = f"{QUESTION}=text"
    succeed("fit", "data.jsonl", *options, "--type", shown, "--ignore", "turns[0].said", "--test", "data.jsonl")
    assert list(Run(OUT).frame) == ["about[0].key", "about[1].shop", QUESTION]
    assert "Secret" not in newest_sheet().read_text()
    answer({0: "fruit"})
    shutil.copy(newest_sheet(), "mailed.csv")
    for number, source in enumerate([[OUT], ["mailed.csv", "--label", LABEL]]):
        succeed("apply", "data.jsonl", *source, "--out", f"fixed{number}.jsonl")
        assert Path(f"fixed{number}.jsonl").read_text() == Path(write(chats(TRUTH), "right.jsonl")).read_text()
    Run(OUT).retrain()
    summary = json.loads((OUT / "summary.json").read_text())
    assert (summary["verified"], summary["grouped_by"]) == (1, ["about[1].shop"])

    write((chat | {"turns": chat["turns"][:2]} for chat in chats(GIVEN)), "new.jsonl")
    predicted = pd.read_csv(io.StringIO(succeed("predict", OUT / "model.raoloss", "new.jsonl", "--id", "about[0].key")))
    assert predicted["about[0].key"].tolist() == [f"k{row}" for row in range(N_ITEMS)]
    assert (predicted["prediction"] == TRUTH).mean() > 0.9
    succeed("evaluate", OUT / "model.raoloss", "right.jsonl", "--label", LABEL, "--out", "scored")


def test_expressions_work_in_a_file_that_is_read_in_chunks(monkeypatch):
    monkeypatch.setattr(limits, "ROWS", N_ITEMS - 1)
    monkeypatch.setattr("raoloss.workflow.large_files.sampling.SAMPLE_ROWS", 14)
    monkeypatch.setattr("raoloss.workflow.large_files.sampling._ROWS_OF_A_RARE_LABEL", 2)
    monkeypatch.setattr("raoloss.workflow.large_files.sampling._FEWEST_GROUPS", 2)
    succeed("fit", write(chats(GIVEN)), "--label", LABEL, "--type", f"{QUESTION}=text", "--loss", "mse")
    assert pd.read_parquet(OUT / "all-rows.parquet")["given_label"].tolist() == GIVEN
    Path("answers.csv").write_text("row,corrected_label\n1,fruit\n")
    succeed("apply", "data.jsonl", "answers.csv", "--label", LABEL, "--out", "fixed.jsonl")
    assert Path("fixed.jsonl").read_text() == Path(write(chats(TRUTH), "right.jsonl")).read_text()


def test_a_label_that_was_named_by_its_column_keeps_its_answers_under_an_expression():
    audit(write({"text": text, "vote": [label]} for text, label in zip(TEXTS, GIVEN, strict=True)), "--label", "vote")
    Run(OUT).answer({0: "fruit"})
    assert "tool -> fruit" in succeed("apply", "data.jsonl", OUT, "--label", "vote[0]", "--out", "fixed.jsonl")
    audit("data.jsonl", "--label", "vote[0]")
    assert Run(OUT).history.told == {0: "fruit"}


def votes(n_people):
    people = [["ana", "bo", "cy"][row % 3 :][:n_people] for row in range(N_ITEMS)]
    lists = ([{"who": who, "said": label} for who in own] for own, label in zip(people, GIVEN, strict=True))
    return [{"text": text, "votes": own} for text, own in zip(TEXTS, lists, strict=True)]


@pytest.mark.parametrize("n_people", [1, 3])
def test_annotators_may_be_listed_in_each_record(n_people):
    records = votes(n_people)
    records[4]["votes"] = []
    audit(write(records), "--label", "votes[*].said", "--annotator", "votes[*].who")
    summary = json.loads((OUT / "summary.json").read_text())
    assert (summary["rows"], summary["unlabelled"], len(summary["annotators"])) == (N_ITEMS, 1, 3)
    answer({0: "fruit"})
    succeed("apply", "data.jsonl", OUT, "--out", "fixed.jsonl")
    first = json.loads(Path("fixed.jsonl").read_text().splitlines()[0])
    if n_people == 1:
        assert first == records[0] | {"votes": [{"who": "ana", "said": "fruit"}]}
    else:
        assert first == records[0] | {"consensus_label": "fruit", "reviewed_label": "fruit"}


def test_a_vote_without_its_annotator_is_not_given_to_another():
    records = votes(3)
    del records[3]["votes"][0]["who"]
    errors = run("fit", write(records), "--label", "votes[*].said", "--annotator", "votes[*].who").errors
    assert "Row 4 has 3 labels" in errors


def test_apply_names_a_column_that_restates_the_label():
    numbers = {"bird": 0, "fruit": 1, "tool": 2}
    about = ({"code": numbers[label], "day": row // 10} for row, label in enumerate(GIVEN))
    records = [
        {"text": text, "kind": label, "about": own} for text, label, own in zip(TEXTS, GIVEN, about, strict=True)
    ]
    audit(write(records), "--label", "kind")
    answer({0: "fruit"})
    printed = succeed("apply", "data.jsonl", OUT, "--out", "fixed.jsonl")
    assert ("'about.code'" in printed, "about.day" in printed) == (True, False)
