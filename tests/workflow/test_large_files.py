"""A file beyond the limit of rows, which is lowered here, is fitted on a sample and judged in chunks."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raoloss.tables import limits, open_table
from raoloss.workflow.job import ColumnOptions
from raoloss.workflow.large_files import sampling
from raoloss.workflow.run import Run
from raoloss.workflow.serving import FolderService
from tests.cli.running import run
from tests.tables.samples import read_rows, write_rows
from tests.workflow.reviewing import CLASSES, OUT, succeed

N_ROWS, SAMPLE_ROWS = 5000, 1000
OPTIONS = ["--label", "label", "--loss", "fisher-rao"]
FIT = ["fit", "data.parquet", *OPTIONS]


def table():
    """Sorted by class, with random errors and a few rows with no label. And the true classes."""
    rng = np.random.default_rng(0)
    true = np.sort(rng.integers(0, 3, N_ROWS))
    frame = pd.DataFrame(rng.normal(size=(N_ROWS, 3)) + 4 * np.eye(3)[true], columns=["x", "y", "z"]).round(6)
    frame["shop"] = pd.Categorical(rng.choice(list("abc"), N_ROWS))
    given = np.where(rng.random(N_ROWS) < 0.15, (true + rng.integers(1, 3, N_ROWS)) % 3, true)
    names = np.array(CLASSES, object)
    return frame.assign(label=np.where(rng.random(N_ROWS) < 0.02, None, names[given])), names[true]


def lower_limits(patch):
    patch.setattr(limits, "ROWS", 4000)
    patch.setattr("raoloss.tables.file._MOST_ROWS_A_CHUNK", 1300)
    patch.setattr(sampling, "SAMPLE_ROWS", SAMPLE_ROWS)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        lower_limits(patch)
        table()[0].to_parquet("data.parquet", row_group_size=2000)
        Path("printed.txt").write_text(succeed(*FIT), encoding="utf-8")
    return folder


@pytest.fixture(autouse=True)
def folder(first_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_run, tmp_path / "copy"))
    lower_limits(monkeypatch)


def results(out=OUT):
    return json.loads(Path(out, "summary.json").read_text()), pd.read_parquet(Path(out, "all-rows.parquet"))


def f1(flagged, wrong):
    return 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum())


def drawn(frame, **columns):
    frame.to_parquet("other.parquet", index=False)
    with open_table("other.parquet") as whole:
        return sampling.RandomSample(whole, ColumnOptions("label", **columns), None, [])


def test_every_row_is_judged_and_each_figure_names_its_rows():
    (frame, true), (summary, judged) = table(), results()
    assert judged["row"].tolist() == list(range(1, N_ROWS + 1))
    assert judged["given_label"].equals(frame["label"])
    sheet, labelled = pd.read_csv(OUT / "review.csv"), frame["label"].notna()
    wrong, is_sampled = labelled & (frame["label"] != true), judged["row"].isin(sheet["row"])
    assert min(f1(judged["flagged"][rows], wrong[rows]) for rows in (is_sampled, ~is_sampled)) > 0.9
    assert np.mean((judged["suggested_label"] == true)[~labelled]) > 0.95
    assert sheet["x"].tolist() == pytest.approx(frame["x"][sheet["row"] - 1].tolist())
    assert sheet["flagged"].tolist() == judged["flagged"][sheet["row"] - 1].tolist()

    counts = (N_ROWS, judged["flagged"].sum(), (~labelled).sum(), SAMPLE_ROWS)
    assert (summary["rows"], summary["flagged"], summary["unlabelled"], summary["training_rows"]) == counts
    printed, report = (Path(name).read_text(encoding="utf-8") for name in ("printed.txt", OUT / "report.html"))
    assert re.search(
        f"{counts[1]} of the file's 5,000 rows.*random sample of 1,000.*{sheet['flagged'].sum()}", printed, re.S
    )
    assert "a random sample of" in report
    assert "a random sample of" in str(FolderService(Run(OUT, "data.parquet")).about("ann"))


def test_a_review_measures_the_rate_and_its_answers_outlast_applying_and_sorting():
    (frame, true), review = table(), Run(OUT, "data.parquet")
    for _ in range(4):
        review.answer({row: true[review.row_numbers[row] - 1] for row in review.next(40)})
    answered = review.row_numbers[list(review.history.answers)] - 1
    rate = np.mean((frame["label"] != true)[frame["label"].notna()])

    succeed("apply", "data.parquet", OUT, "--out", "fixed.parquet")
    fixed = pd.read_parquet("fixed.parquet")
    pd.testing.assert_frame_equal(fixed, frame.assign(label=frame["label"].mask(frame.index.isin(answered), true)))

    order = np.random.default_rng(1).permutation(N_ROWS)
    fixed.iloc[order].to_parquet("data.parquet", index=False)
    succeed(*FIT)
    summary, judged = results()
    assert (summary["verified"], summary["unused_answers"], summary["measured"]) == (len(answered), 0, True)
    assert (summary["corrected"], summary["training_rows"]) == ((frame["label"] != true)[answered].sum(), SAMPLE_ROWS)
    assert set(order[judged["verified"]]) == set(answered)
    low, high = summary["spot_check"]["noise_rate_interval"]
    assert 0.05 < low < rate < high < 0.35


def test_a_sheet_may_answer_any_row_of_the_file():
    frame, rows = table()[0], read_rows(OUT / "review.csv")
    outside = next(row for row in range(1, N_ROWS) if str(row) not in {line["row"] for line in rows})
    write_rows(OUT / "review.csv", [rows[0] | {"corrected_label": rows[0]["suggested_label"]}, *rows[1:]])
    write_rows(Path("own.csv"), [{"row": outside, "corrected_label": "cat"}])
    for sheet, row in ((OUT / "review.csv", int(rows[0]["row"])), ("own.csv", outside)):
        succeed("apply", "data.parquet", sheet, "--label", "label", "--out", "fixed.parquet", "--overwrite")
        assert pd.read_parquet("fixed.parquet").compare(frame).index.tolist() == [row - 1]
    assert len(Run(OUT, "data.parquet").history.answers) == 1
    assert "sample of 1,001 rows" in succeed(*FIT, "--corrections", "own.csv")
    assert set(results()[1].query("verified")["row"]) == {outside, int(rows[0]["row"])}

    frame[::-1].to_parquet("sorted.parquet", index=False)
    succeed("apply", "sorted.parquet", OUT, "--out", "fixed.parquet", "--overwrite")
    changed = pd.read_parquet("fixed.parquet")[::-1].reset_index(drop=True).compare(frame).index + 1
    assert set(changed) == {outside, int(rows[0]["row"])}


@pytest.mark.parametrize("name", ["data.csv", "data.jsonl"])
def test_text_formats_work_too_and_a_copy_is_judged_as_its_training_row_is(name):
    frame, true = table()
    frame = pd.concat([frame[::2]] * 2, ignore_index=True).assign(id=[f"{row:05d}" for row in range(N_ROWS)])
    frame.to_csv(name, index=False) if name.endswith("csv") else frame.to_json(name, orient="records", lines=True)
    succeed("fit", name, *OPTIONS, "--id", "id", "--out", "other")
    judged, review = results("other")[1], Run("other")
    assert judged["id"].tolist() == frame["id"].tolist()
    sampled = review.row_numbers - 1
    error = judged["error_probability"].to_numpy()
    assert np.mean(abs(error[sampled] - error[(sampled + N_ROWS // 2) % N_ROWS])) < 0.03

    (row,) = review.next(1)
    review.answer({row: np.tile(true[::2], 2)[sampled[row]]})
    succeed("apply", name, "other", "--out", f"fixed-{name}")
    lines = zip(Path(name).read_text().splitlines(), Path(f"fixed-{name}").read_text().splitlines(), strict=True)
    assert [frame["id"][sampled[row]] in new for old, new in lines if old != new] == [True]


def test_groups_are_drawn_whole_unless_they_are_huge_and_no_label_is_missed():
    frame = table()[0].assign(site=np.arange(N_ROWS) % 700, label=["rare"] + ["a", "b"] * 2499 + ["a"])
    sample = drawn(frame, group="site")
    assert not sample.splits_groups
    assert set(sample.rows["site"][1:]).isdisjoint(frame["site"].drop(sample.rows.index))
    assert sample.rows["label"][0] == "rare"

    sample = drawn(frame.assign(site=np.arange(N_ROWS) % 4), group="site")
    assert sample.splits_groups
    assert sample.rows["site"].value_counts().between(200, 300).tolist() == [True] * 4
    few_values = drawn(frame[["shop", "label"]])
    assert few_values.rows["shop"].value_counts().between(280, 390).tolist() == [True] * 3


def test_what_cannot_be_sampled_is_refused_before_training():
    Path("other").mkdir()
    Path("other/all-rows.parquet").write_text("mine")
    assert "no earlier result" in run(*FIT, "--out", "other").errors
    assert "annotators" in run(*FIT, "--annotator", "shop").errors
    assert "More than 2,000 different labels" in run("fit", "data.parquet", "--label", "x", "--target", "class").errors
    assert "More than 4,000 rows" in run("evaluate", OUT / "model.raoloss", "data.parquet", "--label", "label").errors


def test_prose_is_not_embedded_unless_an_encoder_is_named(monkeypatch):
    monkeypatch.delenv("RAOLOSS_ENCODER")
    monkeypatch.setattr("raoloss.features.choice.Encoder", lambda *_, **__: pytest.fail("an encoder was opened"))
    notes = [f"the parcel with the number {row} was late again" for row in range(N_ROWS)]
    table()[0].assign(note=notes).to_parquet("prose.parquet")
    assert "n-grams alone" in succeed("fit", "prose.parquet", *OPTIONS, "--out", "prose")
