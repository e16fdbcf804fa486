"""Each tool's export, as it comes, through `fit`, the sheet, `apply` and `predict`."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from raoloss.tables import clean_labels, open_table
from raoloss.workflow.run import Run
from tests.cli.running import run
from tests.tables.exported import CLASSES, EXPORTS, label_studio_csv, label_studio_tasks, made_up, mechanical_turk, save
from tests.tables.samples import read_rows, write_rows
from tests.workflow.reviewing import OUT, load_data, newest_sheet, succeed

N_ITEMS = 30
TRUTH = [CLASSES[item % 3] for item in range(N_ITEMS)]
ONE_OF_EACH_TOOL = ["label-studio.json", "doccano-jsonl.zip", "prodigy-choice.jsonl", "turk radio buttons.csv"]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def audit(data, *options):
    """Quicker than `fit`, with all of its outputs but the model."""
    pd.DataFrame({name: [0.9 if name == true else 0.05 for true in TRUTH] for name in CLASSES}).to_csv(
        "p.csv", index=False
    )
    succeed("audit", data, "p.csv", *options)


def answer(answers):
    rows = read_rows(newest_sheet())
    write_rows(newest_sheet(), [row | {"corrected_label": answers.get(int(row["row"]) - 1, "")} for row in rows])


def read(path, label=None):
    with open_table(path) as table:
        frame = table.read(label)
    return frame, clean_labels(frame[label or table.export.label]).texts.tolist()


@pytest.mark.parametrize("name", ONE_OF_EACH_TOOL)
def test_a_model_is_trained_on_an_export_and_predicts_for_it_and_for_plain_text(name):
    answers = made_up(N_ITEMS, 3)
    save(EXPORTS[name](answers), Path(name))
    succeed("fit", name, "--loss", "mse", "--test", name)
    summary = json.loads((OUT / "summary.json").read_text())
    assert (summary["rows"], summary["classes"], len(summary["annotators"])) == (N_ITEMS, sorted(CLASSES), 3)
    assert [column["use"] for column in summary["columns"]].count("ignored") == len(summary["columns"]) - 1 == 1
    assert summary["test_rows"] == N_ITEMS
    predicted = pd.read_csv(io.StringIO(succeed("predict", OUT / "model.raoloss", name)))
    assert predicted.drop_duplicates(predicted.columns[1])["prediction"].tolist()[1:] == TRUTH[1:]
    Path("new.csv").write_text("text\nheron finch wren\n")
    assert ",bird," in succeed("predict", OUT / "model.raoloss", "new.csv")


@pytest.mark.parametrize("name", [*ONE_OF_EACH_TOOL, "doccano-unpacked"])
def test_with_several_answers_an_item_apply_keeps_them_and_adds_the_results(name):
    save(EXPORTS[name](made_up(N_ITEMS, 3)), Path(name))
    audit(name)
    assert len(Run(OUT).frame) == N_ITEMS
    answer({0: "fruit"})
    succeed("apply", name, newest_sheet(), "--out", f"fixed {name}")
    (frame, labels), (_, given) = read(f"fixed {name}"), read(name)
    items = frame.drop_duplicates(next(column for column in frame if column.endswith("text")))
    assert (labels, items["consensus_label"].tolist()) == (given, TRUTH)
    assert items["reviewed_label"].dropna().tolist() == ["fruit"]
    assert load_data(f"fixed {name}").features.shape == (N_ITEMS, 2)


@pytest.mark.parametrize("name", [*ONE_OF_EACH_TOOL, "label-studio-min.json", "turk one cell.csv"])
def test_with_one_answer_an_item_a_sheet_corrects_it_in_place_even_away_from_its_run(name):
    save(EXPORTS[name](made_up(N_ITEMS, 1)), Path(name))
    audit(name)
    answer({0: "fruit"})
    shutil.copy(newest_sheet(), "mailed.csv")
    succeed("apply", name, "mailed.csv", "--out", f"fixed {name}")
    frame, labels = read(f"fixed {name}")
    assert (labels, list(frame)) == (TRUTH, list(read(name)[0]))


def test_a_rejected_assignment_is_not_given_the_reviewers_answer():
    answers = made_up(N_ITEMS, 1)
    save(mechanical_turk([answers[0]._replace(counts=False), *answers[1:]]), Path("batch.csv"))
    audit("batch.csv")
    answer({0: "fruit"})
    succeed("apply", "batch.csv", OUT, "--out", "fixed.csv")
    first = pd.read_csv("fixed.csv").iloc[0]
    assert first[["AssignmentStatus", "Answer.topic.label", "reviewed_label"]].tolist() == ["Rejected", "tool", "fruit"]


@pytest.mark.parametrize("name", ["doccano-jsonl.zip", "doccano-csv.zip", "turk classifier.csv"])
def test_lines_that_hold_no_answer_do_not_make_one_annotator_several(name):
    """doccano has a file for an admin who labelled nothing, and a rejected HIT is done again."""
    idle = [one._replace(counts=False) for one in made_up(N_ITEMS, 1)]
    answers = [one._replace(person="bo") for one in made_up(N_ITEMS, 1)]
    audit(save(EXPORTS[name](idle + answers), Path(name)))
    answer({0: "fruit"})
    succeed("apply", name, OUT, "--out", f"fixed {name}")
    right = save(EXPORTS[name]([*idle, answers[0]._replace(label="fruit"), *answers[1:]]), Path(f"right {name}"))
    with open_table(f"fixed {name}") as ours, open_table(right) as theirs:
        pd.testing.assert_frame_equal(ours.records(), theirs.records())


def test_ground_truth_is_verified_and_the_results_are_where_an_import_keeps_them():
    tasks = json.loads(label_studio_tasks(made_up(N_ITEMS, 3)))
    tasks[4]["annotations"][2]["ground_truth"] = True  # the other two annotators and the model say "tool"
    audit(save(json.dumps(tasks), Path("tasks.json")))
    assert Run(OUT).history.told == {4: "bird"}
    succeed("apply", "tasks.json", OUT, "--out", "fixed.json")
    imported = [
        {name: task[name] for name in ("data", "annotations")} for task in json.loads(Path("fixed.json").read_text())
    ]
    assert imported[4]["data"]["consensus_label"] == "bird"
    again = load_data(save(json.dumps(imported), Path("again.json")))
    assert list(again.features) == ["id", "data.text"]


def test_one_repeated_key_does_not_merge_different_records_of_a_plain_table():
    rows = pd.DataFrame(made_up(N_ITEMS, 1)).drop(columns="counts")
    rows.replace({"item": {7: 3}}).to_csv("answers.csv", index=False)
    data = load_data("answers.csv", "label", "item", annotator="person")
    assert data.features["text"].tolist() == rows["text"].tolist()
    assert "were kept apart" in data.notes[0]


def test_a_text_that_is_the_key_is_a_feature_on_request():
    pd.DataFrame(made_up(N_ITEMS, 3))[["text", "person", "label"]].to_csv("answers.csv", index=False)
    options = ["--annotator", "person", "--id", "text", "--type", "text=text", "--loss", "mse"]
    succeed("fit", "answers.csv", "--label", "label", *options)
    Path("new.csv").write_text("text\nheron finch wren\n")
    assert ",bird," in succeed("predict", OUT / "model.raoloss", "new.csv")
    assert Run(OUT).job.columns.types == {"text": "text"}


def test_the_users_options_come_before_the_tools():
    save(mechanical_turk(made_up(N_ITEMS, 3)), Path("batch.csv"))
    data = load_data("batch.csv", ignore=["WorkerId"], types={"WorkTimeInSeconds": "number"})
    assert (len(data.features), [one.name for one in data.schema().used]) == (90, ["Input.text", "WorkTimeInSeconds"])
    assert "WorkerId" not in " ".join(data.notes)


def test_a_sheet_with_a_row_for_each_answer_corrects_that_answer():
    save(mechanical_turk(made_up(N_ITEMS // 3, 3)), Path("batch.csv"))
    audit("batch.csv", "--type", "WorkerId=ignored")
    answer({1: "fruit"})
    succeed("apply", "batch.csv", newest_sheet(), "--out", "fixed.csv")
    assert read("fixed.csv")[1][:3] == ["tool", "fruit", "tool"]


def test_as_a_plain_table_an_export_keeps_its_lines_and_its_rejected_answers():
    save(mechanical_turk(made_up(N_ITEMS // 3, 3)), Path("batch.csv"))
    audit("batch.csv", "--plain-table", "--label", "Answer.topic.label")
    assert Run(OUT).labels.values.count() == N_ITEMS
    answer({4: "bird"})
    succeed("apply", "batch.csv", OUT, "--out", "fixed.csv")
    assert pd.read_csv("fixed.csv").loc[4, ["AssignmentStatus", "Answer.topic.label"]].tolist() == ["Rejected", "bird"]


def test_an_export_with_several_labels_in_a_row_is_refused_by_name():
    save(label_studio_tasks(made_up(N_ITEMS, 1)).replace('["bird"]', '["bird","tool"]', 1), Path("tasks.json"))
    assert "several labels" in run("fit", "tasks.json", "--target", "class").errors


WRAPPED = {
    "label": lambda name, row: {"label": [name]},
    "review.topic": lambda name, row: {"review": {"topic": {"choices": [name]}}},
}


@pytest.mark.parametrize(("label", "suffix"), [("label", "json"), ("review.topic", "csv"), ("review.topic", "parquet")])
def test_a_wrapped_label_is_corrected_in_its_own_form(label, suffix):
    record = WRAPPED[label]

    def write(labels, path):
        texts = [one.text for one in made_up(N_ITEMS, 1)]
        rows = [{"text": text, "owner": {"ssn": "X77"}, **record(labels[row], row)} for row, text in enumerate(texts)]
        if suffix == "csv":
            pd.json_normalize(rows).to_csv(path, index=False)
        elif suffix == "parquet":
            pd.DataFrame(rows).to_parquet(path)
        else:
            Path(path).write_text(json.dumps(rows, indent=1))
        return path

    audit(write(["tool", *TRUTH[1:]], f"data.{suffix}"), "--label", label, "--ignore", "owner")
    assert "X77" not in newest_sheet().read_text()
    answer({0: "fruit"})
    for _ in range(2):  # the second time, it knows its own copy
        succeed("apply", f"data.{suffix}", newest_sheet(), "--out", f"fixed.{suffix}")
    fixed, right = Path(f"fixed.{suffix}"), Path(write(TRUTH, f"right.{suffix}"))
    if suffix == "parquet":
        pd.testing.assert_frame_equal(pd.read_parquet(fixed), pd.read_parquet(right))
    else:
        assert fixed.read_bytes() == right.read_bytes()


@pytest.mark.parametrize("name", ["label-studio.csv", "prodigy-choice.jsonl", "prodigy-proposals.jsonl"])
@pytest.mark.parametrize(("n_people", "n_shared"), [(1, 1), (1, 6), (3, 1), (3, 6)])
def test_different_records_that_share_a_key_stay_different(name, n_people, n_shared):
    answers = [one._replace(item=one.item % (12 - n_shared), counts=True) for one in made_up(12, n_people)]
    data = load_data(save(EXPORTS[name](answers), Path(name)))
    assert data.others["text"].tolist() == [one.text for one in answers[::n_people]]
    assert data.labels.texts.tolist() == [one.label for one in answers[::n_people]]
    assert (bool(data.columns.annotator), "were kept apart" in " ".join(data.notes)) == (n_people > 1,) * 2


@pytest.mark.parametrize("is_done", [True, False])
def test_two_uploads_that_number_their_items_alike_stay_different_whoever_answered_them(is_done):
    answers = [one._replace(item=one.item % 6, person="ana" if one.item < 6 else "bo") for one in made_up(12, 1)]
    rows = pd.read_csv(io.StringIO(label_studio_csv(answers)), dtype=object)
    if not is_done:
        rows.loc[6:, ["annotation_id", "annotator", "lead_time", "topic"]] = None
    data = load_data(save(rows.to_csv(index=False), Path("tasks.csv")))
    assert (data.others["text"].tolist(), data.labels.is_majority) == ([one.text for one in answers], False)


def test_remarks_do_not_make_one_task_several():
    rows = pd.read_csv(io.StringIO(label_studio_csv(made_up(12, 3))))
    rows["why"] = [f"my reason number {line} for this" for line in rows.index]
    data = load_data(save(rows.to_csv(index=False), Path("tasks.csv")))
    assert (data.label, data.others.shape) == ("topic", (12, 2))
