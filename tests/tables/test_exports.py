import io
import json
from collections import Counter

import pandas as pd
import pytest

from raoloss.errors import InputError
from raoloss.tables import clean_labels, open_table
from raoloss.tables.labels.wrapped import wrapped_labels
from tests.tables.exported import (
    CLASSES,
    EXPORTS,
    FORMS,
    doccano_files,
    label_studio_csv,
    label_studio_tasks,
    made_up,
    mechanical_turk,
    prodigy_binary,
    prodigy_choice,
    prodigy_proposals,
    save,
    zipped,
)

ANSWERS = made_up(12, 3)


def read(path, label=None):
    with open_table(path) as table:
        frame = table.read(label)
    return frame, table.export, table.notes


def as_text(path):
    with open_table(path) as table:
        if path.suffix in (".json", ".jsonl", ".csv"):
            return path.read_text()
        return table.records().to_csv()


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_its_answers_and_its_text_is_the_only_feature(tmp_path, name):
    frame, export, _ = read(save(EXPORTS[name](ANSWERS), tmp_path / name))
    (text,) = set(frame) - {export.key, *export.answers, export.label, *export.bookkeeping}
    labels = clean_labels(frame[export.label]).texts
    people, items = (pd.factorize(frame[column].fillna(-1))[0] for column in (export.annotator, export.key))
    found = [answer for answer in zip(items, frame[text], people, labels, strict=True) if answer[-1]]
    expected = [(one.item, one.text, "abc".index(one.person[0]), one.label) for one in ANSWERS if one.counts]
    assert Counter(found) == Counter(expected)


@pytest.mark.parametrize("name", EXPORTS)
def test_a_copy_with_the_first_answer_corrected_is_the_export_that_has_it_right(tmp_path, name):
    answers = made_up(12, 1)
    expected = save(EXPORTS[name]([answers[0]._replace(label="fruit"), *answers[1:]]), tmp_path / f"right {name}")
    with open_table(save(EXPORTS[name](answers), tmp_path / name)) as table:
        column = table.read()[table.export.label]
        table.copy_with(column.name, wrapped_labels(column, {0: "fruit"}), out := tmp_path / f"copy {name}")
        assert list(table.changes_in(out, column.name)) == [0]
    # A model's guess is no answer, and stays as it was.
    guesses = {
        '"score":0.0': '"score":0.3',
        '"v1","result":[{"value":{"choices":["fruit"]': '"v1","result":[{"value":{"choices":["tool"]',
    }
    right = as_text(expected)
    for new, old in guesses.items():
        right = right.replace(new, old, 1)
    assert as_text(out) == right


@pytest.mark.parametrize("name", EXPORTS)
def test_a_copy_with_an_added_column_keeps_every_answer(tmp_path, name):
    with open_table(save(EXPORTS[name](ANSWERS), tmp_path / name)) as table:
        frame = table.read()
        cells = [f"class {item}" if item % 2 else None for item in pd.factorize(frame[table.export.key])[0]]
        table.copy_adding({"consensus": cells}, out := tmp_path / f"copy {name}")
        assert table.changes_in(out, "consensus") == {row: cell for row, cell in enumerate(cells) if cell}
    copy, export, _ = read(out)
    assert (export.label, export.annotator) == (table.export.label, table.export.annotator)
    pd.testing.assert_frame_equal(copy.drop(columns=["consensus", "data.consensus"], errors="ignore"), frame)


def test_a_task_that_nobody_answered_gets_an_annotation_for_its_label(tmp_path):
    tasks = json.loads(label_studio_tasks(made_up(12, 1)))
    tasks[4]["annotations"] = []
    with open_table(save(json.dumps(tasks), tmp_path / "tasks.json")) as table:
        column = table.read()["topic"]
        assert (table.export.annotator, clean_labels(column).texts[4]) == (None, "")
        table.copy_with("topic", wrapped_labels(column, {4: "owl"}), tmp_path / "copy.json")
    result = {"from_name": "topic", "to_name": "text", "type": "choices", "value": {"choices": ["owl"]}}
    tasks[4]["annotations"] = [{"result": [result]}]
    assert json.loads((tmp_path / "copy.json").read_text()) == tasks


@pytest.mark.parametrize("odd", [[5], "none"])
def test_annotations_of_another_form_make_a_plain_table(tmp_path, odd):
    tasks = json.loads(label_studio_tasks(ANSWERS))
    tasks[2]["annotations"] = odd
    assert read(save(json.dumps(tasks), tmp_path / "tasks.json"))[1] is None


def test_radio_buttons_in_one_cell_are_corrected_together(tmp_path, monkeypatch):
    def form(label):
        return {"Answer.taskAnswers": json.dumps([{"topic": {name: name == label for name in CLASSES}}])}

    monkeypatch.setitem(FORMS, "both", form)
    with open_table(save(mechanical_turk(ANSWERS, "both"), tmp_path / "batch.csv")) as table:
        table.copy_with("Answer.topic", {0: ["bird"]}, tmp_path / "copy.csv")
        with pytest.raises(InputError, match="no button for the class 'owl'"):
            table.copy_with("Answer.topic", {0: ["owl"]}, tmp_path / "other.csv")
    right = mechanical_turk([ANSWERS[0]._replace(label="bird"), *ANSWERS[1:]], "both")
    assert (tmp_path / "copy.csv").read_bytes() == right.encode()


def test_with_two_questions_the_label_must_be_named_and_the_other_answer_is_no_feature(tmp_path):
    tasks = json.loads(label_studio_tasks(ANSWERS))
    for number, annotation in enumerate(annotation for task in tasks for annotation in task["annotations"]):
        annotation["result"].append({"from_name": "stars", "type": "rating", "value": {"rating": 1 + number % 2}})
        annotation["completed_by"] = {"id": 1, "email": f"{number % 3}@example.org"}
    path = save(json.dumps(tasks), tmp_path / "tasks.json")
    assert read(path)[1].label is None
    frame, export, _ = read(path, "Stars")
    assert (export.label, "topic" in export.answers, frame[export.annotator].nunique()) == ("stars", True, 3)
    assert list(clean_labels(frame["stars"]).classes) == ["1", "2"]


def test_where_prodigy_proposes_one_class_the_button_is_the_label(tmp_path):
    frame, export, notes = read(save(prodigy_binary(ANSWERS), tmp_path / "birds.jsonl"))
    expected = [("accept" if one.label == "bird" else "reject") if one.counts else "" for one in ANSWERS]
    assert clean_labels(frame[export.label]).texts.tolist() == expected
    assert notes == ["Tasks answered with 'ignore' count as no answer: 1."]


def test_a_task_that_was_ignored_is_accepted_once_it_has_a_label(tmp_path):
    with open_table(save(prodigy_choice(ANSWERS), tmp_path / "choice.jsonl")) as table:
        table.copy_with("accept", {4: ["bird"]}, tmp_path / "copy.jsonl")
        assert table.changes_in(tmp_path / "copy.jsonl", "accept") == {4: ["bird"]}


def test_rejected_assignments_are_counted_in_a_note(tmp_path):
    assert (
        "Assignments that were rejected count as no answer: 1."
        in read(save(mechanical_turk(ANSWERS), tmp_path / "a.csv"))[2]
    )


def test_one_of_doccanos_files_is_an_export_without_annotators(tmp_path):
    _, export, _ = read(save(doccano_files(ANSWERS, "jsonl")["ana.jsonl"], tmp_path / "all.jsonl"))
    assert (export.tool, export.label, export.annotator, export.bookkeeping) == (
        "doccano",
        "label",
        None,
        ["Comments"],
    )


def test_an_annotator_without_rows_and_the_files_that_a_mac_adds_are_passed_over(tmp_path):
    files = doccano_files(ANSWERS, "jsonl") | {"admin.jsonl": "\n", "__MACOSX/._ana.jsonl": "\0\5"}
    frame, export, _ = read(save(zipped(files), tmp_path / "export.zip"))
    assert frame[export.annotator].unique().tolist() == ["ana", "bo", "cy"]


@pytest.mark.parametrize(
    "files", [{"train.csv": "id,text,label\n1,a,b\n", "test.csv": "id,text,label\n2,a,b\n"}, {"notes.doc": "hello"}]
)
def test_other_archives_are_not_taken_for_annotators(tmp_path, files):
    with pytest.raises(InputError, match="neither an xlsx workbook nor an export of doccano"):
        read(save(zipped(files), tmp_path / "data.zip"))


def test_two_proposals_that_one_annotator_accepts_are_several_labels(tmp_path):
    frame, export, _ = read(
        save(prodigy_proposals([*ANSWERS, ANSWERS[6]._replace(label="tool")]), tmp_path / "a.jsonl")
    )
    with pytest.raises(InputError, match=r"several labels .* 'bird' and 'tool' in row 7"):
        clean_labels(frame[export.label])


@pytest.mark.parametrize("share_done", [0.2, 0.5])
def test_in_a_half_done_project_the_label_is_the_column_that_open_tasks_lack(tmp_path, share_done):
    rows = pd.read_csv(io.StringIO(label_studio_csv(made_up(60, 1))), dtype=object).assign(shelf=[*"ab"] * 30)
    rows.loc[60 * share_done :, ["annotation_id", "annotator", "lead_time", "topic"]] = None
    _, export, _ = read(save(rows.to_csv(index=False), tmp_path / "tasks.csv"))
    assert (export.label, export.answers) == ("topic", ["topic"])


def test_a_choice_for_a_region_is_not_the_tasks_and_is_kept(tmp_path):
    tasks = json.loads(label_studio_tasks(made_up(12, 1)))
    results = tasks[0]["annotations"][0]["result"]
    results.insert(0, results[0] | {"value": {"start": 0, "end": 3, "choices": ["bird"]}})
    with open_table(save(json.dumps(tasks), tmp_path / "tasks.json")) as table:
        column = table.read()["topic"]
        table.copy_with("topic", wrapped_labels(column, {0: "fruit"}), tmp_path / "copy.json")
    assert clean_labels(column).texts[0] == "tool"
    results[1]["value"] = {"choices": ["fruit"]}
    assert json.loads((tmp_path / "copy.json").read_text()) == tasks


@pytest.mark.parametrize("field", ["choices", "taxonomy"])
def test_a_nested_choice_is_one_class_and_is_corrected_as_a_path(field):
    column = pd.Series([[{field: [["alive", name]]}] for name in ("bird", "fruit")] * 3)
    assert list(clean_labels(column).classes) == ["alive > bird", "alive > fruit"]
    assert wrapped_labels(column, {0: "made > tool"})[0] == [{field: [["made", "tool"]]}]


@pytest.mark.parametrize("name", ["turk unnamed buttons.csv", "label-studio.csv"])
def test_an_export_whose_header_was_put_in_capitals_is_still_recognised(tmp_path, name):
    header, rows = EXPORTS[name](ANSWERS).split("\n", 1)
    frame, export, _ = read(save(f"{header.upper()}\n{rows}", tmp_path / name))
    assert (frame[export.annotator].nunique(), clean_labels(frame[export.label]).values.count()) == (3, 35)
