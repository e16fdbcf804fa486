"""An ID vouches for a record only as far as the rest of the record bears it out."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raoloss.workflow.run import Run
from tests.cli.running import run
from tests.workflow.reviewing import OUT, answers_in, audit, newest_sheet, save, succeed, table, work_from_the_top

DATA, BY_ID = table(60), ("--id", "id")
NEXT = {"ant": "bee", "bee": "cat", "cat": "ant"}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("raoloss.workflow.results.render_report", lambda *_, **__: "")


def test_a_sheet_whose_numbers_were_rounded_keeps_its_answers():
    data = DATA.drop(columns="colour").assign(size=np.random.default_rng(0).random(60))
    audit(data, *BY_ID)
    answers = work_from_the_top(data, 20)
    pd.read_csv(newest_sheet(), dtype={"id": str}).to_csv(newest_sheet(), index=False, float_format="%.9g")
    audit(data, *BY_ID)
    assert answers_in(newest_sheet()) == answers


def test_an_answer_does_not_pass_to_another_row_with_that_id():
    data = DATA.assign(id=["twin", "twin", *DATA["id"][2:]], label=["ant", "ant", *DATA["label"][2:]])
    audit(data, *BY_ID)
    sheet = pd.read_csv(newest_sheet(), dtype=str)
    sheet.assign(corrected_label=np.where(sheet["row"] == "1", "bee", "")).to_csv(newest_sheet(), index=False)
    assert audit(data, *BY_ID)["verified"] == 1
    assert audit(data[1:], *BY_ID)["verified"] == 0


def test_answers_do_not_land_on_another_batch_with_the_same_ids():
    audit(DATA.assign(colour="red"), *BY_ID)
    work_from_the_top(DATA, 20)
    audit(DATA.assign(colour="red"), *BY_ID)
    save(table(60, seed=1).assign(id=DATA["id"], colour="red"), "other.csv")
    assert "no answer for this data" in run("apply", "other.csv", OUT, "--out", "fixed.csv").errors
    assert not Path("fixed.csv").exists()


def test_answers_do_not_land_on_another_column_of_labels():
    data = DATA.assign(second=DATA["label"])
    audit(data, *BY_ID)
    work_from_the_top(data, 10)
    succeed("audit", "data.csv", "p.csv", "--label", "second", "--overwrite", *BY_ID)
    assert json.loads((OUT / "summary.json").read_text())["verified"] == 0


def test_a_respelled_column_is_the_same_job():
    data = DATA.assign(weight=np.arange(60) / 7, depth=np.arange(60) % 11, wild="TRUE")
    audit(data, *BY_ID)
    work_from_the_top(data, 10)
    assert audit(data.assign(wild="yes"), *BY_ID)["verified"] == 10


def test_a_plain_file_s_id_stands_for_the_id_column():
    Path("plain.csv").write_text(f"id,corrected_label\n{DATA['id'][3]},bee\n")
    assert audit(DATA.rename(columns={"id": "ticket"}), "--id", "ticket", "--corrections", "plain.csv")["verified"] == 1


def test_apply_reads_the_file_as_the_run_did_and_may_replace_its_own_copy():
    save(DATA.assign(colour=DATA["colour"].replace("red", "żółty")))
    Path("data.csv").write_bytes(Path("data.csv").read_text(encoding="utf-8").encode("cp1250"))
    succeed("audit", "data.csv", "p.csv", "--label", "label", "--encoding", "cp1250", *BY_ID)
    sheet = pd.read_csv(newest_sheet(), dtype=str)
    changed = np.where(sheet["given_label"] == "ant", "bee", "ant")
    for answers in (changed[:3], [changed[0], "?", "?"]):
        sheet.assign(corrected_label=pd.Series(answers)).to_csv(newest_sheet(), index=False)
        succeed("apply", "data.csv", OUT, "--out", "fixed.csv")
    before, after = (pd.read_csv(name, encoding="cp1250") for name in ("data.csv", "fixed.csv"))
    assert (before != after).sum().to_dict() == {"id": 0, "size": 0, "colour": 0, "label": 1}


def test_a_sheet_saved_under_another_name_is_pointed_out():
    audit(DATA)
    work_from_the_top(DATA, 5)
    newest_sheet().rename(OUT / "review-filled.csv")
    assert any("review-filled.csv was not read" in note for note in audit(DATA)["notes"])


def test_an_audit_makes_no_promise_about_the_folds_of_the_user_s_model():
    data = DATA.drop(columns="id").assign(weight=np.arange(60) / 7, depth=np.arange(60) / 11)
    (note,) = (note for note in audit(pd.concat([data, data[:5]]))["notes"] if note.startswith("Copies of"))
    assert note.startswith("Copies of another row: 5. Unless your model's folds")


def test_answers_follow_a_class_that_is_renamed_in_the_data():
    audit(DATA)
    answers = work_from_the_top(DATA, 30)
    audit(DATA)
    for old, new in [("cat", "feline"), ("feline", "kitty")]:
        for name in ("data.csv", "p.csv"):
            Path(name).write_text(Path(name).read_text().replace(old, new))
        succeed("apply", "data.csv", OUT, "--out", f"{new}.csv")
        assert set(pd.read_csv(f"{new}.csv")["label"]) == {"ant", "bee", new}
        succeed("audit", "data.csv", "p.csv", "--label", "label")
        assert answers_in(newest_sheet()) == {key: answer.replace("cat", new) for key, answer in answers.items()}


def test_answers_follow_a_class_that_is_renamed_in_the_corrected_copy():
    audit(DATA)
    answers = work_from_the_top(DATA, 60)
    succeed("apply", "data.csv", OUT, "--out", "fixed.csv")
    Path("data.csv").write_text(Path("fixed.csv").read_text().replace("cat", "feline"))
    Path("p.csv").write_text(Path("p.csv").read_text().replace("cat", "feline"))
    succeed("audit", "data.csv", "p.csv", "--label", "label")
    assert answers_in(newest_sheet()) == {key: answer.replace("cat", "feline") for key, answer in answers.items()}


def test_answers_that_bring_back_a_class_which_the_data_has_lost_are_pointed_out():
    audit(DATA)
    work_from_the_top(DATA, 60)
    audit(DATA)
    save(DATA.replace("cat", "feline").assign(extra=1))  # with other keys, the run cannot show the renaming
    Path("p.csv").write_text(pd.DataFrame(1 / 3, DATA.index, ["ant", "bee", "feline"]).to_csv(index=False))
    assert "no longer has: 'cat'" in succeed("audit", "data.csv", "p.csv", "--label", "label")


def test_a_column_whose_name_differs_from_the_label_s_only_in_case_is_no_obstacle():
    data = DATA.assign(Label=np.arange(60) / 7)
    audit(data)
    answers = work_from_the_top(data, 20)
    Path("mailed.csv").write_bytes(newest_sheet().read_bytes())
    for sheet in ("mailed.csv", OUT):
        succeed("apply", "data.csv", sheet, "--out", "fixed.csv", "--overwrite")
        assert pd.read_csv("fixed.csv")["label"].tolist() == data["id"].map(answers).fillna(data["label"]).tolist()


@pytest.mark.parametrize(
    ("seen", "other"), [("great :)", "great :("), ("1.5 mg", "15 mg"), ("<0.5", ">500"), ("paid", "paid")]
)
def test_apply_changes_no_record_that_is_merely_like_an_answered_one(seen, other):
    data = DATA.assign(note=[f"the remark number {row} says {seen}" for row in range(60)], month="2024-01-31")
    alike = data[:9].assign(id=list("ABCDEFGHI"), month="2024-02-29", label=data["label"][:9].map(NEXT))
    data = pd.concat([data, alike.assign(note=alike["note"].str.replace(seen, other))], ignore_index=True)
    audit(data, *BY_ID)
    Run(OUT).answer({0: NEXT[NEXT[data["label"][0]]]} | dict(data["label"][1:9]))
    succeed("apply", "data.csv", OUT, "--out", "fixed.csv")
    assert pd.read_csv("fixed.csv")["label"].compare(data["label"]).index.tolist() == [0]
    assert audit(data, *BY_ID)["verified"] == 9
