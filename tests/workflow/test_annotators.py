import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raoloss.workflow.run import Run
from tests.cli.running import run
from tests.tables.samples import read_rows, write_rows
from tests.workflow.reviewing import CLASSES, OUT, answers_in, load_data, newest_sheet, succeed, work_from_the_top

PEOPLE = {"ann": 0.9, "bo": 0.85, "spammer": 1 / 3}
LAYOUTS = {
    "long": ["--label", "label", "--annotator", "worker", "--id", "id"],
    "wide": ["--label", "ann", "--label", "bo", "--label", "spammer", "--id", "id"],
    "single": ["--label", "label", "--annotator", "worker"],
}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def items(n_rows=120, classes=CLASSES):
    """Nobody has answered the last item."""
    rng = np.random.default_rng(0)
    true = rng.integers(0, 3, n_rows)
    frame = pd.DataFrame({"id": [f"{7 * row:05d}" for row in range(n_rows)], "true": np.array(classes)[true]})
    frame["size"] = (true + rng.normal(0, 0.3, n_rows)).round(4)
    for name, accuracy in PEOPLE.items():
        labels = np.where(rng.random(n_rows) < accuracy, true, (true + rng.integers(1, 3, n_rows)) % 3)
        frame[name] = pd.Series(np.array(classes, object)[labels]).where(rng.random(n_rows) < 0.85)
    frame.loc[n_rows - 1, list(PEOPLE)] = None
    return frame


def save(frame, layout):
    lines = frame.drop(columns="true")
    if layout != "wide":
        lines = lines.melt(["id", "size"], var_name="worker", value_name="label")
        lines["seconds"] = np.random.default_rng(0).integers(1, 99, len(lines))
    if layout == "single":
        lines = lines.sample(frac=1, random_state=0).drop_duplicates("id").sort_values("id")
    lines.to_csv("data.csv", index=False)
    classes = sorted(set(frame["true"]))
    chances = {name: np.where(frame["true"] == name, 0.8, 0.1) for name in classes}
    pd.DataFrame({"id": frame["id"]} | chances).to_csv("p.csv", index=False)
    return pd.read_csv("data.csv", dtype=str)


def audit(layout):
    succeed("audit", "data.csv", "p.csv", *LAYOUTS[layout])
    return json.loads((OUT / "summary.json").read_text())


def test_both_layouts_give_one_result_and_show_the_votes():
    frame, sheets = items(), {}
    for layout in ("long", "wide"):
        save(frame, layout)
        summary = audit(layout)
        assert summary["annotators"][-1]["annotator"] == "spammer"
        assert "Clearly less accurate than the rest: spammer" in summary["about_annotators"][1]
        assert 'id="annotators"' in (OUT / "report.html").read_text()
        sheets[layout] = pd.read_csv(newest_sheet(), dtype=str).set_index("id").sort_index()
        shutil.rmtree(OUT)
    pd.testing.assert_frame_equal(sheets["long"], sheets["wide"])
    assert not {"seconds", "worker", *PEOPLE} & set(sheets["long"])
    for line, votes in zip(frame.to_dict("records"), sheets["long"]["annotator_votes"].fillna(""), strict=True):
        for name in PEOPLE:
            said = [part.split()[0] for part in votes.split("; ") if name in part.partition("(")[2]]
            assert said == ([] if pd.isna(line[name]) else [line[name]])


@pytest.mark.parametrize("classes", [CLASSES, [1, 2, 10]])
@pytest.mark.parametrize("layout", ["long", "wide"])
def test_apply_keeps_every_answer_and_adds_the_results(layout, classes):
    frame = items(classes=classes)
    before, frame["true"] = save(frame, layout), frame["true"].astype(str)
    audit(layout)
    answers = work_from_the_top(frame, 30)
    shutil.copy(newest_sheet(), "mailed.csv")
    assert "Every annotator's answer is kept" in succeed("apply", "data.csv", OUT, "--out", "fixed.csv")
    after = pd.read_csv("fixed.csv", dtype=str)
    pd.testing.assert_frame_equal(after[before.columns], before)
    by_item = after.drop_duplicates(["id", "consensus_label", "reviewed_label"]).set_index("id")
    assert by_item["reviewed_label"].dropna().to_dict() == answers
    assert np.mean(by_item["consensus_label"].to_numpy() == frame["true"]) > 0.95
    assert pd.isna(by_item["consensus_label"].iloc[-1])

    assert "that run's folder" in run("apply", "data.csv", "mailed.csv", "--out", "without-run.csv").errors
    before[::-1].to_csv("sorted.csv", index=False)
    succeed("apply", "sorted.csv", shutil.move("mailed.csv", OUT), "--out", "without-run.csv")
    after = after[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_csv("without-run.csv", dtype=str), after.drop(columns="consensus_label"))
    assert "--overwrite" in run("apply", "sorted.csv", OUT, "--out", "fixed.csv").errors

    shutil.copy("fixed.csv", "data.csv")
    assert audit(layout)["verified"] == 30
    assert "consensus_label" not in read_rows(newest_sheet())[0]


def test_with_one_answer_an_item_apply_replaces_it():
    frame = items()
    before = save(frame, "single")
    audit("single")
    answers = work_from_the_top(frame, 40)
    first = audit("single")
    succeed("apply", "data.csv", OUT, "--out", "fixed.csv")
    after = pd.read_csv("fixed.csv", dtype=str)
    assert after["label"].equals(before["id"].map(answers).fillna(before["label"]))
    shutil.copy("fixed.csv", "data.csv")
    assert audit("single")["annotators"] == first["annotators"]


def test_answers_outlast_votes_that_turn_the_majority():
    frame = items()
    lines = save(frame, "long")
    audit("long")
    answers = work_from_the_top(frame, 10)
    audit("long")
    late = [lines.drop_duplicates("id").iloc[:40].assign(worker=f"new{n}", label="cat") for n in range(4)]
    pd.concat([*late, lines]).sample(frac=1, random_state=0).to_csv("data.csv", index=False)
    assert audit("long")["unused_answers"] == 0
    assert answers_in(newest_sheet()) == answers


def test_a_class_that_only_a_minority_names_is_an_answer():
    frame = items()
    frame.loc[0, list(PEOPLE)] = ["ant", "ant", "wasp"]
    save(frame, "wide")
    pd.read_csv("p.csv", dtype=str).assign(wasp=0).to_csv("p.csv", index=False)
    audit("wide")
    write_rows(
        newest_sheet(), [row | {"corrected_label": "Wasp" * (row["row"] == "1")} for row in read_rows(newest_sheet())]
    )
    assert Run(OUT).history.told == {0: "wasp"}


def test_fit_review_and_retrain():
    frame = items()
    save(frame, "long")
    frame[["size", "true"]].rename(columns={"true": "label"}).to_csv("test.csv", index=False)
    printed = succeed("fit", "data.csv", *LAYOUTS["long"], "--loss", "mse", "--test", "test.csv")
    assert "Read 120 rows" in printed
    assert "differ between an item's lines: 'seconds'" in printed
    opened = Run(OUT)
    opened.answer({row: frame["true"][row] for row in opened.next(20)})
    summary = opened.retrain().summary
    assert summary["verified"] == 20
    assert summary["test_accuracy"] > 0.8
    assert (
        sum(line["checked"] for line in summary["annotators"])
        == frame.loc[list(opened.history.told), list(PEOPLE)].count().sum()
    )
    assert Path(OUT, "model.raoloss").exists()


@pytest.mark.parametrize(
    ("layout", "options", "message"),
    [
        ("wide", ["--annotator", "id"], "leave out --annotator"),
        ("wide", ["--ignore", "bo"], "is the label column"),
        ("long", ["--ignore", "id"], "belong together"),
        ("long", ["--group", "worker"], "is the annotator column"),
        ("single", ["--id", "worker"], "names the annotator"),
    ],
)
def test_refusals(layout, options, message):
    save(items(), layout)
    assert message in run("fit", "data.csv", *LAYOUTS[layout], *options).errors


def test_columns_that_answer_different_questions_are_refused():
    save(items().assign(bo=["yes", "no"] * 60), "wide")
    assert "'bo' shares no class" in run("fit", "data.csv", *LAYOUTS["wide"]).errors


def test_answers_without_features_get_a_consensus_and_no_model():
    frame = items()
    save(frame, "long").drop(columns="size").to_csv("data.csv", index=False)
    assert "no model was trained" in succeed("fit", "data.csv", *LAYOUTS["long"])
    assert not (OUT / "model.raoloss").exists()
    Run(OUT).answer({0: "cat"})
    consensus = pd.Series(Run(OUT).retrain().audit.suggested_label)
    assert consensus[0] == "cat"
    assert np.mean(consensus == frame["true"]) > 0.8


def test_an_id_is_no_feature_even_if_nobody_names_it():
    save(items(), "wide").drop(columns="size").to_csv("data.csv", index=False)
    assert "no model was trained" in succeed("fit", "data.csv", *LAYOUTS["wide"][:-2])


def test_answers_that_nothing_cross_checks_are_refused():
    lines = save(items(), "single").drop(columns=["size", "seconds"]).dropna()
    pd.concat([lines, lines[:1].assign(worker="new")]).to_csv("data.csv", index=False)
    assert "Too few items" in run("fit", "data.csv", *LAYOUTS["long"]).errors


@pytest.mark.parametrize("classes", [CLASSES, [0, 1, 2]])
def test_the_votes_in_the_copy_are_no_features(classes):
    save(items(classes=classes).assign(floor=[0, 1, 2] * 40), "wide")
    audit("wide")
    succeed("apply", "data.csv", OUT, "--out", "fixed.csv")
    data = load_data("fixed.csv", "consensus_label", "id")
    used = {column.name for column in data.schema().used}
    assert {"size", "floor"} <= used <= {"id", "size", "floor", *["spammer"] * (classes != CLASSES)}
    assert "restate the label: 'ann', 'bo'" in data.schema().notes[0]
    asked = load_data("fixed.csv", "consensus_label", "id", types={"ann": "category"})
    assert "ann" in [column.name for column in asked.schema().used]
