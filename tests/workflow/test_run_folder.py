"""`fit` into a folder that already holds something, and with things going wrong."""

import json
import os
import signal
import stat
from pathlib import Path

import filelock
import pytest

import raoloss
from raoloss.tables.sheets import sheet
from raoloss.workflow.run import Run
from tests.cli.running import run
from tests.tables.samples import answer, tickets

NAMES = ["evidence.safetensors", "model.raoloss", "report.html", "review.csv", "summary.json"]
DATA = tickets()[["id", "amount", "channel", "team"]]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.suffix != ".lock"}


@pytest.fixture
def fit(tmp_path, monkeypatch, quick_training):
    monkeypatch.chdir(tmp_path)

    def fit_frame(*options, frame=DATA, name="data.csv", label="team"):
        frame.to_csv(name, index=False)
        return run("fit", name, "--label", label, "--out", "out", *options)

    return fit_frame


@pytest.fixture
def out(fit):
    assert fit().status == 0
    return Path("out")


@pytest.mark.parametrize(
    "job",
    [
        {"frame": tickets(seed=1)[list(DATA)]},
        {"frame": tickets(seed=1)[["amount", "team"]], "name": "other.csv"},
        {"label": "channel"},
    ],
    ids=["other rows", "other columns", "another label"],
)
def test_another_job_replaces_the_results_only_if_asked(fit, out, job):
    before = contents(out)
    assert "--overwrite" in fit("--seed", 1, **job).errors
    assert contents(out) == before
    assert fit("--seed", 1, "--overwrite", **job).status == 0
    assert raoloss.load(out / "model.raoloss").random_state == 1


@pytest.mark.parametrize(
    "job",
    [
        {"frame": DATA.iloc[::-1, ::-1].assign(team=DATA["team"].to_numpy(), extra=1), "name": "corrected.csv"},
        {"frame": DATA.assign(amount=[*DATA["amount"][:45], *range(15)])},
        {"frame": DATA.drop(columns="channel"), "name": "narrow.csv"},
    ],
    ids=["sorted, relabelled and wider", "some rows new", "narrower"],
)
def test_another_round_of_the_same_job_goes_ahead(fit, out, job):
    assert fit("--seed", 1, **job).status == 0
    assert raoloss.load(out / "model.raoloss").random_state == 1


def test_the_folder_of_an_older_release_is_known_by_its_data_s_name(fit, out):
    (out / "evidence.safetensors").unlink()
    assert (fit(name="other.csv").status, fit().status) == (1, 0)


@pytest.mark.parametrize("name", ["model.raoloss", "report.html", "summary.json"])
def test_a_file_of_the_user_s_own_is_not_replaced(fit, name):
    Path("out").mkdir()
    Path("out", name).write_text("{}")
    assert "--overwrite" in fit().errors
    assert contents(Path("out")) == {name: b"{}"}


def test_only_an_untouched_sheet_is_replaced(fit, out):
    assert (fit("--xlsx").status, fit().status) == (0, 0)
    assert sorted(contents(out)) == NAMES
    answered = answer(out / "review.csv", {1: "billing"}).read_bytes()
    assert (fit().status, fit().status) == (0, 0)
    assert (out / "review.csv").read_bytes() == answered
    assert [file.name for file in out.glob("review-*")] == ["review-2.csv"]


def test_permissions_are_kept_and_pass_to_the_next_sheet(fit, out):
    answer(out / "review.csv", {1: "billing"})
    for name in NAMES:
        (out / name).chmod(0o600)
    fit()
    assert [stat.S_IMODE((out / name).stat().st_mode) for name in contents(out)] == [0o600] * 7


def test_drafts_are_private_but_not_by_the_mode_that_would_stick_to_the_results_on_windows(fit, monkeypatch):
    modes, mkdir = [], os.mkdir

    def recording(path, mode=0o777):
        mkdir(path, mode)
        modes.extend([mode] * Path(path).name.startswith(".raoloss-"))

    monkeypatch.setattr(os, "mkdir", recording)
    assert fit().status == 0
    assert modes
    assert all(mode != 0o700 and not mode & 0o077 for mode in modes)


def test_a_second_writer_is_refused(fit, out):
    before = contents(out)
    with filelock.FileLock(out / ".raoloss.lock"):
        assert "Another raoloss" in fit("--seed", 1).errors
    assert contents(out) == before


def test_a_full_disk_leaves_the_last_results(fit, out, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    before = contents(out)
    monkeypatch.setattr(sheet, "write_sheet", fail)
    assert "No space left" in fit("--seed", 1).errors
    assert contents(out) == before


def test_a_request_to_terminate_leaves_no_drafts(fit, out, monkeypatch):
    before = contents(out)
    monkeypatch.setattr(sheet, "write_sheet", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert fit("--seed", 1).status == 143
    assert contents(out) == before


@pytest.fixture
def hold_open(monkeypatch):
    """As on Windows, where a file that is open cannot be renamed or replaced."""
    replace = os.replace

    def hold(file):
        def guarded(source, target):
            if file.resolve() in (Path(source).resolve(), Path(target).resolve()):
                raise PermissionError(13, "The file is being used by another process")
            replace(source, target)

        monkeypatch.setattr(os, "replace", guarded)

    return hold


def test_a_sheet_that_is_open_in_excel_makes_the_new_one_take_the_next_name(fit, out, hold_open):
    hold_open(out / "review.csv")
    assert fit("--seed", 1).status == 0
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["seed"], summary["review_sheet"]) == (1, "review-2.csv")


def test_another_open_file_leaves_both_runs_whole(fit, out, hold_open):
    before = contents(out)
    hold_open(out / "report.html")
    assert "the new results are in out/run-2" in fit("--seed", 1).errors
    assert {name: (out / name).read_bytes() for name in before} == before
    assert sorted(contents(out / "run-2")) == NAMES


@pytest.mark.parametrize("last", NAMES)
def test_a_stop_between_the_renames_loses_nothing_and_the_next_run_goes_ahead(fit, out, monkeypatch, last):
    answered = answer(out / "review.csv", {1: "billing"}).read_bytes()
    assert fit().status == 0
    replace = os.replace

    def stopping(source, target):
        is_last = Path(target) == out / last.replace("review", "review-2") != Path(source)
        replace(source, target)
        if is_last:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", stopping)
        assert fit("--seed", 1).status == 130
    assert Run(out).history.answers == {0: "billing"}
    assert fit("--seed", 2).status == 0
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["seed"], summary["verified"], (out / "review.csv").read_bytes()) == (2, 1, answered)
