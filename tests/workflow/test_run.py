"""A run opened for reviewing, and `raoloss audit`, which makes one without training."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from raoloss import audit_labels
from raoloss.errors import InputError
from raoloss.workflow.run import Run
from raoloss.workflow.serving import FolderService
from tests.cli.running import run
from tests.tables.samples import answer, read_rows
from tests.workflow.reviewing import CLASSES, OUT, answers_in, audit, newest_sheet, save, succeed, table

DATA, LOG = table(), OUT / "answers.jsonl"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("raoloss.workflow.writing.results.render_report", lambda *_, **__: "")  # its charts are slow


@pytest.fixture
def opened(no_report):
    audit(DATA, "--id", "id", "--ignore", "colour")
    return Run(OUT)


def chances():
    return [
        float(row["error_probability"]) for row in sorted(read_rows(newest_sheet()), key=lambda row: int(row["row"]))
    ]


def test_an_audit_writes_all_but_a_model_and_agrees_with_audit_labels():
    audit(DATA)
    assert chances() == pytest.approx(audit_labels(DATA["label"], pd.read_csv("p.csv")).error_probability, abs=1e-4)
    assert "fill in corrected_label" in (OUT / "report.html").read_text(encoding="utf-8")
    assert not (OUT / "model.raoloss").exists()


def test_the_report_of_an_audit_shows_the_images():
    Image.new("RGB", (8, 8)).save("a.png")
    audit(DATA[:60].assign(photo="a.png", believed=DATA["true"]), "--type", "photo=image")
    assert 'src="data:image/jpeg' in (OUT / "report.html").read_text(encoding="utf-8")


def test_probabilities_may_come_in_the_usual_forms(no_report):
    audit(DATA)
    expected, given = chances(), pd.read_csv("p.csv")
    np.save("p.npy", given.to_numpy())
    pd.DataFrame(given.to_numpy()).to_csv("numbered.csv")
    given.iloc[:, ::-1].add_prefix("probability_").assign(id=DATA["id"], prediction="ant")[::-1].to_parquet("p.parquet")
    given.to_csv("german.csv", sep=";", decimal=",", index=False)
    for name in ("p.npy", "numbered.csv", "p.parquet", "german.csv"):
        succeed("audit", "data.csv", name, "--label", "label")
        assert chances() == pytest.approx(expected, abs=1e-5), name


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda frame: frame[1:], "199 rows"),
        (lambda frame: frame.drop(columns="cat"), "one column for each"),
        (np.log, "softmax"),
        (lambda frame: frame.set_axis(CLASSES[::-1], axis=1), "another order"),
        (lambda frame: frame.assign(id=range(200)), "lacks the 'id'"),
    ],
)
def test_unfit_probabilities_are_refused_by_their_cause(edit, message):
    save(DATA)
    edit(pd.read_csv("p.csv")).to_csv("p.csv", index=False)
    assert message in run("audit", "data.csv", "p.csv", "--label", "label").errors


def test_probabilities_that_were_not_sorted_with_the_data_are_refused(no_report):
    audit(DATA)
    pd.read_csv("data.csv")[::-1].to_csv("data.csv", index=False)
    assert "have moved" in run("audit", "data.csv", "p.csv", "--label", "label").errors


def test_an_audit_makes_a_lost_evidence_file_again(no_report):
    audit(DATA)
    (OUT / "evidence.safetensors").write_text("damaged")
    audit(DATA)
    assert len(Run(OUT).frame) == len(DATA)


def test_a_new_class_takes_the_type_of_the_column_or_is_refused(no_report):
    save(DATA)
    pd.read_csv("data.csv").assign(label=DATA["label"].map(CLASSES.index)).to_parquet("data.parquet")
    np.save("p.npy", pd.read_csv("p.csv").to_numpy())
    succeed("audit", "data.parquet", "p.npy", "--label", "label")
    opened = Run(OUT)
    opened.answer({0: "7"})
    opened.apply(Path("fixed.parquet"))
    assert pd.read_parquet("fixed.parquet")["label"][0] == 7
    with pytest.raises(InputError, match="new class 'other'"):
        opened.answer({1: "other"})


def test_a_run_gives_the_audit_of_its_sheet_and_learns_from_answers(opened):
    assert list(opened.frame) == ["id", "size"]
    assert opened.review.audit.error_probability == pytest.approx(chances(), abs=1e-5)
    for _ in range(9):
        opened.answer({row: DATA["true"][row] for row in opened.next(10)}, by="ann")
    assert {entry.why for entries in opened.history.entries.values() for entry in entries} == {"random", "suspect"}
    results = opened.retrain()
    assert (results.summary["measured"], results.summary["verified"]) == (True, 90)
    assert results.audit.error_probability == pytest.approx(opened.review.audit.error_probability, abs=1e-4)
    assert Run(OUT).history.answers == opened.history.answers
    assert not any(b"colour" in file.read_bytes() for file in OUT.iterdir())


def test_undo_cannot_tell_and_a_new_class_reach_the_sheet_and_the_data(opened):
    opened.answer({0: "Ant ", 1: None, 2: "dog", 3: "bee"})
    opened.answer({0: "cat"})
    assert opened.review.audit.verified.sum() == 3
    opened.undo([0, 3])
    assert np.flatnonzero(opened.review.audit.verified).tolist() == [0, 2]
    opened.retrain()
    answer(newest_sheet(), {5: "Dog"})
    opened.apply(Path("fixed.csv"))
    assert answers_in(newest_sheet()) == dict(zip(DATA["id"][[0, 1, 2, 4]], ["ant", "?", "dog", "Dog"], strict=True))
    assert pd.read_csv("fixed.csv")["label"][:5].tolist() == ["ant", DATA["label"][1], "dog", DATA["label"][3], "dog"]
    assert Run(OUT).history.answers[4] == "dog"


def test_two_writers_lose_nothing(opened):
    runs = [opened, Run(OUT)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: runs[row % 2].answer({row: "ant"}), range(40)))
    assert [set(one.history.answers) for one in runs] == [set(range(40))] * 2


def test_the_log_is_as_private_as_the_sheet(opened):
    newest_sheet().chmod(0o600)
    opened.answer({0: "ant"})
    assert LOG.stat().st_mode == newest_sheet().stat().st_mode


def test_a_line_cut_short_is_dropped_and_a_damaged_one_is_named(opened):
    opened.answer({0: "ant", 1: "bee"})
    LOG.write_bytes(LOG.read_bytes()[:-20])
    Run(OUT).answer({2: "cat"})
    assert Run(OUT).history.answers == {0: "ant", 2: "cat"}
    for line, message in (("{}", "Line 4 is damaged"), ('{"format": 3}', "newer raoloss")):
        LOG.write_text("\n".join([*LOG.read_text().splitlines()[:3], line, ""]))
        with pytest.raises(InputError, match=message):
            Run(OUT)


@pytest.mark.parametrize("mishap", ["deleted", "emptied", "an older copy", "a copy that went another way"])
@pytest.mark.parametrize("goes_on", [True, False])
def test_a_log_that_is_lost_under_a_review_is_written_back(opened, mishap, goes_on):
    opened.answer({0: "ant"})
    LOG.chmod(0o600)
    backup, expected = LOG.read_bytes(), {0: "ant", 1: "bee"}
    if "another way" in mishap:
        elsewhere = shutil.copytree(OUT, "elsewhere")
        Run(elsewhere).answer(dict.fromkeys(range(5, 15), "cat"))
        backup, expected = Path(elsewhere, LOG.name).read_bytes(), expected | dict.fromkeys(range(5, 15), "cat")
    other_tab = Run(OUT)
    opened.answer({1: "bee", 2: "bee"})
    other_tab.undo([2])
    assert opened.history.answers == {0: "ant", 1: "bee"}
    LOG.unlink() if mishap == "deleted" else LOG.write_bytes(b"" if mishap == "emptied" else backup)
    if goes_on:
        opened.answer({3: "cat"})
        expected[3] = "cat"
    assert opened.history.answers == other_tab.history.answers == Run(OUT).history.answers == expected
    assert opened.log_length == Run(OUT).log_length
    assert (b"\0" in LOG.read_bytes(), LOG.stat().st_mode & 0o777) == (False, 0o600)


def test_a_log_with_zeros_in_the_place_of_its_start_gives_its_later_answers(opened):
    opened.answer({0: "ant", 1: "bee"})
    LOG.write_bytes(bytes(900) + b"\n" + LOG.read_bytes().splitlines(keepends=True)[-1])
    assert Run(OUT).history.answers == {1: "bee"}


def test_undo_takes_back_only_one_s_own_answer(opened):
    opened.answer({7: "ant", 8: "ant"}, by="ann")
    opened.answer({8: "bee"}, by="bo")
    opened.undo([7], by="bo")
    opened.undo([8], by="ann")
    assert Run(OUT).history.answers == {7: "ant", 8: "bee"}
    opened.undo([8], by="bo")
    assert Run(OUT).history.answers == {7: "ant"}


def test_undo_without_a_name_is_for_whoever_last_answered_through_that_object(opened):
    opened.answer({7: "ant"}, by="ann")
    Run(OUT).undo([7])
    assert opened.history.answers == {7: "ant"}
    opened.undo([7])
    assert opened.history.answers == {}


def test_data_that_has_moved_or_changed_is_named(opened):
    Path("data.csv").rename("moved.csv")
    with pytest.raises(InputError, match="no longer at"):
        Run(OUT)
    assert Run(OUT, "moved.csv").frame.equals(opened.frame)
    save(DATA[::-1])
    with pytest.raises(InputError, match="has changed"):
        Run(OUT)


def test_a_disputed_row_is_neither_applied_nor_verified_and_the_changes_are_listed_as_text(opened):
    wrong = np.flatnonzero(DATA["label"] != DATA["true"])[:2].tolist()
    opened.answer({row: DATA["true"][row] for row in wrong}, by="=ann")
    opened.answer({wrong[0]: DATA["label"][wrong[0]]}, by="bo")
    opened.note(wrong[1], "@home", by="bo")
    command = ["apply", "data.csv", OUT, "--out", "fixed.csv", "--changes"]
    assert f"stays until that is settled: row {wrong[0] + 1}." in succeed(*command, "changes.csv")
    assert np.flatnonzero(pd.read_csv("fixed.csv")["label"] != DATA["label"]).tolist() == wrong[1:]
    disputed, changed = read_rows(Path("changes.csv"))
    assert (disputed["status"], disputed["to"], disputed["id"]) == ("in dispute", "", DATA["id"][wrong[0]])
    assert (changed["to"], changed["by"], changed["note"]) == (DATA["true"][wrong[1]], "'=ann", "'@home")
    assert all("is taken" in run(*command, name).errors for name in ("changes.csv", "data.csv", "fixed.csv"))
    assert np.flatnonzero(opened.retrain().audit.verified).tolist() == wrong[1:]


def test_a_log_of_the_first_format_keeps_what_was_replaced_and_what_was_not(opened):
    opened.answer({0: "ant", 1: "ant"}, by="ann")
    opened.answer({0: "bee", 1: "bee"}, by="bo")
    heading, *lines = map(json.loads, LOG.read_text().splitlines())
    for line, replaces in zip(lines, (False, False, True, False), strict=True):
        del line["seen"], line["undoes"]
        line["replaces"] = replaces
    LOG.write_text("".join(json.dumps(line) + "\n" for line in (heading | {"format": 1}, *lines)))
    history = Run(OUT).history
    assert (history.told, history.disagreements) == ({0: "bee"}, {1: {"ann": "ant", "bo": "bee"}})


def test_a_run_s_report_has_the_answers_so_far_and_leads_with_the_original_labels(opened):
    for _ in range(3):
        opened.answer({row: DATA["true"][row] for row in opened.next(30)}, by="<ann>")
    report = opened.report()
    assert f"<h1>About {opened.review.audit.original_noise_rate:.1%} of the original labels were wrong" in report
    assert re.search(r"Made on \d{4}-\d\d-\d\d at .*with 90 verified rows", report)
    assert (str(OUT.absolute()) in report, "&lt;ann&gt;" in report, "<ann>" in report) == (True, True, False)


def test_a_shared_page_hands_out_the_corrected_data_only_if_it_shows_every_column(opened):
    opened.answer({0: "ant"})
    for sharing in ({"reviewers": ["ann"]}, {"is_shared": True}):
        with pytest.raises(InputError, match="not to see"):
            FolderService(opened, **sharing).prepare_download()
    assert FolderService(opened).prepare_download()["name"] == "corrected-data.csv"
    audit(DATA, "--id", "id")
    assert FolderService(Run(OUT), ["ann"]).prepare_download()["name"] == "corrected-data.csv"
