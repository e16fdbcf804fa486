"""Answers follow their records, and the random sample with them."""

import hashlib
import json
import re
import shutil
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from raoloss.tables.identity.records import Records
from tests.cli.running import run
from tests.tables.samples import answer, read_rows, write_rows
from tests.workflow.reviewing import OUT, answers_in, audit, newest_sheet, save, succeed, table, work_from_the_top

DATA = table()
SORTED = DATA.sort_values("size")
EDITS = {
    "sorted": SORTED,
    "a row added": pd.concat([table(1, seed=1), DATA]),
    "a column added": SORTED.assign(extra=np.arange(200) % 7),
    "a column removed": SORTED.drop(columns="colour"),
    "saved by a spreadsheet": SORTED.astype({"id": int, "size": float}),
}
ID_OR_NOT = pytest.mark.parametrize("options", [(), ("--id", "id")], ids=["by content", "by id"])


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("raoloss.workflow.writing.results.render_report", lambda *_, **__: "")  # its charts are slow


def labels_in(path):
    return pd.read_csv(path, dtype=str).set_index("id")["label"].to_dict()


def test_keys_and_draws_are_those_that_stored_logs_hold():
    records = Records(pd.DataFrame({"a": ["x", "007"], "b": [1.5, None]}))
    assert (records.keys.tolist(), records.draws.tolist()) == (
        [14299333380130949783, 2809568331268651871],
        [106614893911, 80115909113],
    )


@pytest.mark.parametrize("n_rows", [40, 200])
def test_the_rows_that_the_next_step_names_measure_the_rate(n_rows):
    data = table(n_rows)
    first = audit(data)
    work_from_the_top(data, int(first["next_step"].split("top ")[1].split()[0]))
    second = audit(data)
    low, high = second["spot_check"]["noise_rate_interval"]
    assert (first["measured"], second["measured"]) == (False, True)
    assert low <= (data["label"] != data["true"]).mean() <= high
    assert (first["noise_rate"], first["original_noise_rate"]) == (None, None)
    assert low < second["original_noise_rate"] < high


@ID_OR_NOT
def test_answers_and_the_sample_survive_edits_of_the_data(options):
    audit(DATA, *options)
    answers = work_from_the_top(DATA, 100)
    shutil.copytree(OUT, "unread")
    sample = audit(DATA, *options)["spot_check"]
    for name, edited in EDITS.items():
        for start in (OUT, "unread") if "column" in name else (OUT,):
            out = shutil.copytree(start, f"{name} {start}")
            summary = audit(edited, *options, out=out)
            assert answers_in(newest_sheet(out)) == answers, name
            assert summary["spot_check"]["noise_rate"] == pytest.approx(sample["noise_rate"], abs=0.05), name


@ID_OR_NOT
def test_the_output_of_apply_gives_the_same_result(options):
    audit(DATA, *options)
    answers = work_from_the_top(DATA, 100)
    before = audit(DATA, *options)
    succeed("apply", "data.csv", OUT, "--out", "fixed.csv")
    assert labels_in("fixed.csv") == labels_in("data.csv") | answers
    fixed = DATA.assign(label=labels_in("fixed.csv").values())
    after = audit(fixed, *options)
    elsewhere = audit(fixed, *options, "--corrections", newest_sheet(), out="elsewhere")
    for summary in (after, elsewhere):
        assert (summary["corrected"], summary["noise_rate"]) == (
            before["corrected"],
            pytest.approx(before["noise_rate"]),
        )


@ID_OR_NOT
def test_records_that_changed_or_left_are_listed_and_may_come_back(options):
    audit(DATA, *options)
    answers = work_from_the_top(DATA, 30)
    gone, edited, relabelled = list(answers)[:3]
    data = DATA.set_index("id").drop(gone)
    data.loc[edited, "size"] = "9.5"
    data.loc[relabelled, "label"] = min({"ant", "bee", "cat"} - {answers[relabelled], data["label"][relabelled]})
    for _ in range(2):
        summary = audit(data.reset_index(), *options)
        assert (summary["unused_answers"], summary["verified"]) == (3, 27)
        assert {DATA["id"][one["row"] - 1] for one in summary["unmatched"]} == {gone, edited, relabelled}
    assert answers_in(newest_sheet()).items() < answers.items()
    assert audit(DATA, *options)["verified"] == 30


@pytest.mark.parametrize("kept", [["row", "id"], ["id"], ["fingerprint"], ["row", "size", "colour"]])
def test_a_cut_sheet_applies_to_sorted_data(kept):
    audit(DATA, "--id", "id")
    answers = work_from_the_top(DATA, 50)
    rows = [{name: row[name] for name in (*kept, "corrected_label")} for row in read_rows(newest_sheet())]
    save(SORTED)
    for folder in (OUT, Path()):
        succeed("apply", "data.csv", write_rows(folder / "cut.csv", rows), "--out", "fixed.csv")
        assert labels_in("fixed.csv") == labels_in("data.csv") | answers


@pytest.mark.parametrize("kept", [["row"], ["row", "given_label"], ["row", "colour"]])
def test_row_numbers_are_not_trusted_once_the_rows_have_moved(kept):
    audit(DATA)
    work_from_the_top(DATA, 50)
    rows = [{name: row[name] for name in (*kept, "corrected_label")} for row in read_rows(newest_sheet())]
    for moved in (SORTED, DATA.iloc[np.r_[:190, 191:200, 190]]):
        save(moved)
        result = run("apply", "data.csv", write_rows(OUT / "cut.csv", rows), "--out", "fixed.csv")
        assert re.search("rows have moved|data has changed", result.errors)


@pytest.mark.parametrize("is_logged", [False, True])
def test_a_running_number_that_was_dealt_again_stops_the_run_until_it_is_ignored(is_logged):
    audit(DATA.assign(n=range(200)))
    answers = work_from_the_top(DATA, 50)
    if is_logged:
        audit(DATA.assign(n=range(200)))
    save(SORTED.assign(n=range(200)))
    assert "--ignore" in run("audit", "data.csv", "p.csv", "--label", "label").errors
    audit(SORTED.assign(n=range(200)), "--ignore", "n")
    assert answers_in(newest_sheet()) == answers


def test_other_data_with_the_same_ids_gets_no_answer():
    audit(DATA, "--id", "id")
    work_from_the_top(DATA, 50)
    audit(DATA, "--id", "id")
    summary = audit(table(seed=1).assign(id=DATA["id"]), "--id", "id", "--overwrite")
    assert (summary["verified"], summary["unused_answers"]) == (0, 50)


def test_identical_records_keep_their_own_answers_while_they_stay_in_place():
    data = DATA[["colour", "label", "true", "believed"]]
    audit(data)
    answer(newest_sheet(), {row + 1: data["true"][row] for row in range(60)})
    audit(data)
    succeed("apply", "data.csv", OUT, "--out", "fixed.csv")
    expected = [*data["true"][:60], *data["label"][60:]]
    assert pd.read_csv("fixed.csv")["label"].tolist() == expected


def test_images_are_known_by_their_bytes():
    def audit_folder(folder, *options):
        np.save("p.npy", np.full((len(list(Path(folder).glob("*/*"))), 2), 0.5))
        succeed("audit", folder, "p.npy", *options)
        rows = read_rows(newest_sheet())
        return {
            Image.open(row["image"]).getpixel((0, 0)): row["corrected_label"] for row in rows if row["corrected_label"]
        }

    for shade in range(8):
        Path("pets", ["cat", "dog"][shade // 4]).mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), shade).save(f"pets/{['cat', 'dog'][shade // 4]}/{shade}.png")
    audit_folder("pets")
    answer(newest_sheet(), {2: "dog", 6: "dog"})
    Image.new("L", (4, 4), 99).save("pets/cat/00.png")
    assert audit_folder("pets") == {1: "dog", 5: "dog"}
    succeed("apply", "pets", OUT, "--out", "fixed")
    assert audit_folder("fixed", "--overwrite") == {1: "dog", 5: "dog"}


def test_skipped_checks_and_cannot_tell_leave_the_rate_measured():
    data = table(1000)
    audit(data)
    checks = [row["id"] for row in read_rows(newest_sheet()) if row["spot_check"] == "True"]
    unanswered = set(checks[4::8])
    work_from_the_top(data, 1000, skip=lambda row: row["id"] not in checks or row["id"] in unanswered)
    answer(newest_sheet(), {row + 1: "?" for row in np.flatnonzero(data["id"].isin(checks[4::16]))})
    summary = audit(data)
    low, high = summary["spot_check"]["noise_rate_interval"]
    assert (summary["verified"], summary["cannot_tell"]) == (88, 6)
    assert 0.2 < low <= (data["label"] != data["true"]).mean() <= high
    assert {row["corrected_label"] for row in read_rows(newest_sheet())[:900]} == {""}


def test_the_spot_checks_of_format_1_count_as_a_random_sample():
    data = table(400)
    spotted = set(np.random.default_rng(5).choice(400, 40, replace=False))
    rows = [
        {
            "row": row.Index + 1,
            "given_label": row.label,
            "corrected_label": row.true if row.Index in spotted else "",
            "spot_check": row.Index in spotted,
            "fingerprint": "v1-{:08x}".format(zlib.crc32("\x1f".join([row.colour, row.id, row.size]).encode())),
        }
        for row in data.itertuples()
    ]
    audit(data[::-1], "--corrections", write_rows(Path("old.csv"), rows))
    sample = audit(data)["spot_check"]
    assert sample["checked"] >= 40
    assert sample["wrong"] >= (data["label"] != data["true"])[list(spotted)].sum()


def test_a_folder_of_0_2_keeps_its_answers():
    golden = Path(__file__).parents[1] / "tables" / "golden"
    OUT.mkdir()
    checksum = hashlib.sha256(Path(shutil.copy(golden / "review-v1.csv", OUT / "review.csv")).read_bytes()).hexdigest()
    summary = {"data": "tickets.csv", "label": "team", "columns": [{"name": "id"}], "verified": 2}
    (OUT / "summary.json").write_text(
        json.dumps(summary | {"review_sheet": "review.csv", "review_sheet_sha256": checksum})
    )
    np.save("p.npy", np.full((20, 3), 1 / 3))
    succeed("audit", golden / "tickets.csv", "p.npy", "--label", "team")
    assert (newest_sheet().name, answers_in(newest_sheet())) == ("review-2.csv", answers_in(golden / "review-v1.csv"))


def test_answers_outlive_their_sheets_and_an_old_sheet_undoes_nothing():
    audit(DATA)
    first = answer(newest_sheet(), {1: "ant", 2: "ant"})
    audit(DATA)
    answer(newest_sheet(), {1: "bee"})
    audit(DATA)
    answer(first, {3: "cat"})
    assert audit(DATA)["disagreements"] == []
    for sheet in OUT.glob("review*"):
        sheet.unlink()
    audit(DATA)
    assert answers_in(newest_sheet()) == dict(zip(DATA["id"], ["bee", "ant", "cat"], strict=False))


def test_a_disagreement_is_shown_until_it_is_settled_and_notes_are_kept():
    audit(DATA)
    for name, label in (("ann.csv", "ant"), ("bob.csv", "bee")):
        rows = read_rows(answer(Path(shutil.copy(newest_sheet(), OUT / name)), {1: label, 2: "cat"}))
        write_rows(OUT / name, [row | {"remark": f"={label}?" * (row["row"] in ("1", "9"))} for row in rows])
    summary = audit(DATA, "--corrections", OUT / "ann.csv", "--corrections", OUT / "bob.csv")
    assert summary["disagreements"] == [{"row": 1, "answers": {"ann.csv": "ant", "bob.csv": "bee"}}]
    assert "reviewers disagree" in "".join(summary["notes"])
    top = read_rows(newest_sheet())[0]
    assert (top["row"], top["corrected_label"], top["disagreement"]) == ("1", "", "ann.csv: ant, bob.csv: bee")
    answer(newest_sheet(), {1: "ant"})
    assert audit(DATA)["disagreements"] == []
    assert answers_in(newest_sheet(), "remark") == dict.fromkeys(DATA["id"][[0, 8]], "'=ant? | =bee?")


def test_a_column_that_is_ignored_later_does_not_come_back_as_notes():
    audit(DATA.assign(secret=["X77"] * 100 + [None] * 100))
    work_from_the_top(DATA, 200)
    audit(DATA.assign(secret=["X77"] * 100 + [None] * 100), "--ignore", "secret")
    assert "X77" not in (OUT / "answers.jsonl").read_text() + newest_sheet().read_text()


def test_fit_trains_on_the_logged_answers_beside_the_labels_as_first_given(monkeypatch):
    audit(DATA)
    answers = work_from_the_top(DATA, 100)
    n_checked = audit(DATA)["spot_check"]["checked"]
    succeed("apply", "data.csv", OUT, "--out", "fixed.csv")
    seen = []

    def fit(_, features, labels, given, *others, **options):
        seen.append(given)
        raise KeyboardInterrupt

    monkeypatch.setattr("raoloss.classifier.fitting.fit_model", fit)
    run("fit", "fixed.csv", "--label", "label")
    (given,) = seen
    assert dict(zip(DATA["id"][given.answers.rows], given.classes[given.answers.labels], strict=True)) == answers
    assert given.classes[given.labels].tolist() == DATA["label"].tolist()
    assert len(set(given.answers.sample) & set(given.answers.rows)) == n_checked
    entries = [json.loads(line) for line in (OUT / "answers.jsonl").read_text().splitlines()]
    assert {(entry["by"], entry["why"]) for entry in entries[1:]} == {
        ("review.csv", "random"),
        ("review.csv", "suspect"),
    }
