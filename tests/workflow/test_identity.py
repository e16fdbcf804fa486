"""An answer belongs to the record that a person saw, and to the class that they meant."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raoloss.review.evidence_file import read_run, write_run
from raoloss.workflow.run import Run
from tests.cli.running import run
from tests.tables.samples import answer
from tests.workflow.reviewing import (
    CLASSES,
    OUT,
    answers_in,
    audit,
    newest_sheet,
    save,
    succeed,
    table,
    work_from_the_top,
)

DATA, BY_ID = table(60), ("--id", "id")
NEXT = {"ant": "bee", "bee": "cat", "cat": "ant"}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("raoloss.workflow.writing.results.render_report", lambda *_, **__: "")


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


def test_a_rewritten_column_can_be_left_out():
    data = DATA.assign(wild="TRUE")
    audit(data, *BY_ID)
    work_from_the_top(data, 10)
    audit(data, *BY_ID)
    summary = audit(data.assign(wild="yes"), *BY_ID, "--overwrite")
    assert (summary["verified"], summary["unused_answers"]) == (0, 10)
    assert "--ignore" in "".join(summary["notes"])
    assert audit(data.assign(wild="yes"), *BY_ID, "--ignore", "wild")["verified"] == 10


@pytest.mark.parametrize("source", ["log", "sheet", "sheet with the ID alone"])
def test_answers_for_ids_that_passed_to_other_records_are_listed_and_change_nothing(source):
    audit(DATA, *BY_ID)
    answer(newest_sheet(), {row + 1: NEXT[DATA["label"][row]] for row in range(50, 60)})
    sheet = pd.read_csv(newest_sheet(), dtype=str)
    (sheet if source == "sheet" else sheet[["row", "id", "corrected_label", "fingerprint"]]).to_csv(
        "s.csv", index=False
    )
    Run(OUT)
    save(DATA.assign(size=DATA["size"].mask(DATA.index >= 57, "8.5")), "reused.csv")
    output = succeed("apply", "reused.csv", OUT if source == "log" else "s.csv", "--out", "fixed.csv")
    assert "Answers not used (record not found): 3. They were for rows 58, 59, 60." in " ".join(output.split())
    assert pd.read_csv("fixed.csv")["label"].compare(DATA["label"]).index.tolist() == list(range(50, 57))


@pytest.mark.parametrize("cell", [lambda n: [0.0] * 9 + [n], lambda n: [{"text": f"{'a' * 40}{n}{'z' * 40}"}]])
def test_records_that_differ_only_deep_in_a_list_are_different_records(cell):
    def answered(numbers):
        pd.DataFrame({"x": map(cell, numbers), "label": [["ant", "bee"][n % 2] for n in numbers]}).to_parquet(
            "d.parquet"
        )
        np.save("p.npy", np.full((len(numbers), 2), 0.5))
        succeed("audit", "d.parquet", "p.npy", "--label", "label", "--overwrite")
        return {numbers[row]: label for row, label in Run(OUT).history.answers.items()}

    answered(range(8))
    Run(OUT).answer({2: "bee", 4: "bee"})
    assert answered([0, 1, 4, 3, 2, 5]) == {2: "bee", 4: "bee"}
    assert answered([1, 3, 6]) == {}


def test_identical_records_that_move_keep_their_answers_where_their_labels_tell_them_apart():
    data = pd.concat([DATA, DATA[:5], DATA[:5]], ignore_index=True).drop(columns="id")
    data.loc[64, "label"] = NEXT[data["label"][4]]
    audit(data)
    Run(OUT).answer({row: NEXT[data["label"][row]] for row in (10, 11, 12, 60, 61, 68)} | {64: data["label"][4]})
    Run(OUT).answer({row: data["label"][row] for row in (4, 69)})
    succeed("apply", "data.csv", OUT, "--out", "fixed.csv")
    fixed = pd.read_csv("fixed.csv", dtype=str)
    assert fixed["label"].compare(data["label"]).index.tolist() == [10, 11, 12, 60, 61, 64, 68]
    # A corrected copy that has moved cannot be told from an unanswered one that might still need the correction.
    for version, n_unused in ((fixed, 0), (pd.read_csv("data.csv", dtype=str)[::-1], 0), (fixed[::-1], 3)):
        version.to_csv("moved.csv", index=False)
        printed = succeed("apply", "moved.csv", OUT, "--out", "again.csv", "--overwrite")
        assert sorted(pd.read_csv("again.csv", dtype=str).values.tolist()) == sorted(fixed.values.tolist())
        assert "not found): 3." in " ".join(printed.split()) if n_unused else "not used" not in printed


def test_a_log_and_a_sheet_never_share_out_the_same_identical_rows_twice():
    data = pd.concat([DATA[:1], DATA], ignore_index=True).drop(columns="id")
    first, second = NEXT[data["label"][0]], NEXT[NEXT[data["label"][0]]]
    audit(data)
    Run(OUT).answer({1: first})
    answer(newest_sheet(), {1: second})
    summary = audit(data[::-1])
    assert ([one["answer"] for one in summary["unmatched"]], Run(OUT).history.answers) == ([second], {59: first})
    Run(OUT).answer({60: second})
    assert sorted(Run(OUT).history.told.values()) == sorted([first, second])


def test_rows_with_nothing_but_a_label_keep_their_answers_only_in_place():
    data = DATA[["label", "true", "believed"]]
    audit(data)
    Run(OUT).answer({0: NEXT[data["label"][0]]})
    save(data.iloc[np.r_[0, 1, 59:1:-1]])
    assert "no column but the label" in run("apply", "data.csv", OUT, "--out", "moved.csv").errors
    answer(newest_sheet(), {2: NEXT[data["label"][1]]})
    assert audit(data)["verified"] == 2
    succeed("apply", "data.csv", OUT, "--out", "fixed.csv")
    assert pd.read_csv("fixed.csv")["label"].compare(data["label"]).index.tolist() == [0, 1]


def test_answers_that_name_classes_by_number_hold_once_the_file_s_names_are_read():
    numbered = pa.table({"size": DATA["size"], "label": DATA["label"].map(CLASSES.index)})
    info = {"info": {"features": {"label": {"names": CLASSES, "_type": "ClassLabel"}}}}
    pq.write_table(numbered, "d.parquet")
    np.save("p.npy", np.full((60, 3), 1 / 3))
    succeed("audit", "d.parquet", "p.npy", "--label", "label")
    answer(newest_sheet(), dict.fromkeys(range(1, 6), "2"))
    Run(OUT).answer(dict.fromkeys(range(5, 10), "1"))
    pq.write_table(numbered.replace_schema_metadata({"huggingface": json.dumps(info)}), "d.parquet")
    succeed("apply", "d.parquet", shutil.copy(newest_sheet(), "mailed.csv"), "--out", "fixed.parquet")
    assert pd.read_parquet("fixed.parquet")["label"][:5].tolist() == [2] * 5
    succeed("audit", "d.parquet", "p.npy", "--label", "label")
    assert Run(OUT).history.told == dict(enumerate(["cat"] * 5 + ["bee"] * 5))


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


def test_a_folder_in_which_0_3_followed_a_renamed_class_keeps_its_answers():
    audit(DATA)
    answers = work_from_the_top(DATA, 30)
    audit(DATA)
    for name in ("data.csv", "p.csv"):
        Path(name).write_text(Path(name).read_text().replace("cat", "feline"))
    succeed("audit", "data.csv", "p.csv", "--label", "label", "--out", "renamed")
    stored = read_run(path := Path("renamed/evidence.safetensors"))
    stored.settings["former_names"] = {"cat": "feline"}
    write_run(stored, path)
    for name in ("answers.jsonl", "review.csv"):
        shutil.copy(OUT / name, "renamed")
    answers = {key: name.replace("cat", "feline") for key, name in answers.items()}
    for _ in range(2):
        assert {DATA["id"][row]: name for row, name in Run("renamed").history.answers.items()} == answers
        succeed("audit", "data.csv", "p.csv", "--label", "label", "--out", "renamed")
        assert answers_in(newest_sheet("renamed")) == answers
    succeed("apply", "data.csv", "renamed", "--out", "fixed.csv")
    assert set(pd.read_csv("fixed.csv")["label"]) == {"ant", "bee", "feline"}


def test_a_record_that_is_answered_again_after_apply_and_a_new_column_has_its_last_answer():
    audit(DATA)
    first = NEXT[DATA["label"][0]]
    Run(OUT).answer({0: first})
    applied = DATA.assign(label=[first, *DATA["label"][1:]], extra=1)
    audit(applied)
    answer(newest_sheet(), {1: NEXT[first]})
    assert [audit(applied)["unmatched"] for _ in range(2)] == [[], []]
    assert answers_in(newest_sheet()) == {DATA["id"][0]: NEXT[first]}


def relabelled(names, data=DATA):
    """Write the data with other names for its classes, and probabilities that say nothing."""
    data = data.assign(label=data["label"].replace(names))
    save(data)
    np.save("p.npy", np.full((len(data), data["label"].nunique()), 1 / data["label"].nunique()))
    return run("audit", "data.csv", "p.npy", "--label", "label")


@pytest.mark.parametrize(
    "names", [{"ant": "0", "bee": "ant"}, {"ant": "bee", "bee": "ant"}, {"cat": "x"}, {"cat": "bee"}]
)
@pytest.mark.parametrize("answers_are", ["in the sheet", "in the log", "in the log, and a column is new"])
def test_a_recode_stops(names, answers_are):
    audit(DATA)
    work_from_the_top(DATA, 30)
    if answers_are != "in the sheet":
        audit(DATA)
    before = {file: file.read_bytes() for file in OUT.iterdir()}
    assert "recoded" in relabelled(names, DATA.assign(extra=1) if "new" in answers_are else DATA).errors
    assert "recoded" in run("apply", "data.csv", OUT, "--out", "fixed.csv").errors
    assert {file: file.read_bytes() for file in OUT.iterdir()} == before


def test_a_recode_stops_under_a_mailed_sheet_and_under_a_single_answer_but_not_where_there_is_none():
    audit(DATA)
    assert [relabelled(names).status for names in (NEXT, {})] == [0, 0]
    row = int(np.argmax(DATA["label"] == "ant"))
    answer(Path(shutil.copy(newest_sheet(), "mailed.csv")), {row + 1: "bee"})
    Run(OUT).answer({row: "bee"})
    assert "recoded" in relabelled(NEXT).errors
    assert "recoded" in run("apply", "data.csv", "mailed.csv", "--out", "fixed.csv").errors


def test_a_class_that_the_answers_have_emptied_is_no_recode():
    audit(DATA)
    Run(OUT).answer(dict.fromkeys(np.flatnonzero(DATA["label"] == "cat").tolist(), "bee"))
    assert relabelled({"cat": "bee"}).status == 0


def test_relabelling_most_of_a_class_by_hand_is_no_recode():
    audit(DATA)
    work_from_the_top(DATA, 30)
    audit(DATA)
    cats = DATA.index[DATA["label"] == "cat"]
    assert relabelled({}, DATA.assign(label=DATA["label"].mask(DATA.index.isin(cats[1:]), "bee"))).status == 0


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
