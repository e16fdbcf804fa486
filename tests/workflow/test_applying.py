import gzip
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from PIL import Image

from raoloss.errors import InputError
from raoloss.tables import ReadOptions
from raoloss.tables.formats.dialect import Dialect
from raoloss.workflow.applying import apply_corrections
from tests.tables.samples import answer, tickets, write_sheet_for


def apply(data, answers, out_name=None, label="team", **options):
    sheet = answer(write_sheet_for(data, data.with_name("review.csv"), label), answers)
    out = data.with_name(out_name or f"fixed-{data.name}")
    return apply_corrections(str(data), str(sheet), out, None, ReadOptions(), **options), out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_text_file_changes_in_the_corrected_cells_only(tmp_path, encoding):
    messy = (
        'Export;;\r\n\r\nid;note;team\r\n001;"two\r\nlines; ""quoted""";{}\r\n;;\r\n002;  1,50 ; {}\n'
        '003;x;"a;b"\r\n004;é;{}\r\n005;y;CAT \r\n006;y;cat\r\n007;y;cat\r\n008;z;{}'
    )
    (tmp_path / "data.csv").write_bytes(messy.format("cat", '"a;b"', "", "cat").encode(encoding))
    applied, out = apply(tmp_path / "data.csv", {1: "a;b", 2: "cat", 4: "cat", 5: "cat", 8: "a;b"})
    assert out.read_bytes() == messy.format('"a;b"', '"cat"', "cat", '"a;b"').encode(encoding)
    assert (applied.label, applied.confirmed) == ("team", 1)
    assert applied.changes == {("cat", "a;b"): 2, ("a;b", "cat"): 1, ("", "cat"): 1}


def test_gzipped_json_lines_keep_their_spelling_and_types(tmp_path):
    lines = '{{"x": 1.10, "in": {{"team": 0}}, "team" : {}}}\n\n{{"x":2e3{}}}\n{{"team":2,"x":3}}\n{{"team":1,"x":4}}\n'
    (tmp_path / "data.jsonl.gz").write_bytes(gzip.compress(lines.format(1, "").encode()))
    _, out = apply(tmp_path / "data.jsonl.gz", {1: "2", 2: "1"})
    assert gzip.decompress(out.read_bytes()).decode() == lines.format(2, ', "team": 1')


@pytest.mark.parametrize(
    ("labels", "text"),
    [
        (pd.Categorical(["b", "a"] * 3, ["z", "b", "a"], ordered=True), "a"),
        (pd.array([7, 3] * 3, "int8"), "3"),
        ([7.0, 3.0] * 3, "3"),
        ([True, False] * 3, "FALSE"),
    ],
)
def test_parquet_keeps_its_schema(tmp_path, labels, text):
    frame = pd.DataFrame({"team": labels, "x": range(6), "tags": [[1], []] * 3}, index=list("uvwxyz"))
    frame.to_parquet(tmp_path / "data.parquet")
    _, out = apply(tmp_path / "data.parquet", {1: text})
    assert pq.read_schema(out).equals(pq.read_schema(tmp_path / "data.parquet"), check_metadata=True)
    frame.loc["u", "team"] = frame.loc["v", "team"]
    pd.testing.assert_frame_equal(pd.read_parquet(out), frame)


def test_a_workbook_keeps_its_other_cells_styles_and_parts(tmp_path):
    book = openpyxl.Workbook()
    rows = [["Title"], [], ["x", "team", "double"], [1, "a", "=A4*2"], [2, None, 4], [3, "<b>", 6], [4, "a", 8]]
    for row in rows:
        book.active.append(row)
    book.active["B4"].font = openpyxl.styles.Font(bold=True)
    book.create_sheet("notes").append(["keep me"])
    book.save(tmp_path / "data.xlsx")
    _, out = apply(tmp_path / "data.xlsx", {1: "<b>", 2: "a"})
    sheet = openpyxl.load_workbook(out).active
    assert list(sheet.values)[3:] == [(1, "<b>", "=A4*2"), (2, "a", 4), (3, "<b>", 6), (4, "a", 8)]
    assert sheet["B4"].font.bold
    with zipfile.ZipFile(tmp_path / "data.xlsx") as old, zipfile.ZipFile(out) as new:
        changed = {name for name in old.namelist() if old.read(name) != new.read(name)}
    assert changed == {"xl/worksheets/sheet1.xml", "xl/workbook.xml"}


def test_a_folder_of_images_is_copied_with_files_moved(tmp_path):
    for shade, name in enumerate(["cat/1.png", "cat/2.png", "dog/1.png", "dog/2.png"]):
        (tmp_path / "pets" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), shade).save(tmp_path / "pets" / name)
    for link, target in {"dog/3.png": "2.png", "cat/lost.png": "nowhere.png", "cat/up": ".."}.items():
        (tmp_path / "pets" / link).symlink_to(target)
    _, out = apply(tmp_path / "pets", {1: "dog"}, label="label")
    shades = {file.relative_to(out).as_posix(): Image.open(file).getpixel((0, 0)) for file in out.glob("*/*")}
    assert shades == {"dog/cat_1.png": 0, "cat/2.png": 1, "dog/1.png": 2, "dog/2.png": 3, "dog/3.png": 3}
    assert (tmp_path / "pets/cat/1.png").exists()


@pytest.fixture
def data(tmp_path):
    tickets().to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def test_applying_again_changes_nothing(data):
    first, out = apply(data, {1: "billing", 2: "billing", 3: "café"})
    again = apply_corrections(
        str(out), str(data.with_name("review.csv")), data.with_name("again.csv"), None, ReadOptions()
    )
    assert first.changes
    assert (again.changes, again.confirmed) == ({}, 3)


@pytest.mark.parametrize(
    ("out_name", "message"),
    [
        ("data.csv", "is an input"),
        ("link.csv", "is an input"),
        ("review.csv", "is an input"),
        ("older-review.csv", "is a review sheet"),
        ("fixed.xlsx", "keeps the format"),
    ],
)
def test_inputs_and_sheets_are_never_overwritten(data, out_name, message):
    data.with_name("link.csv").symlink_to(data)
    write_sheet_for(data, data.with_name("older-review.csv"))
    with pytest.raises(InputError, match=message):
        apply(data, {1: "billing"}, out_name)


def test_a_blank_sheet_is_refused(data):
    with pytest.raises(InputError, match="nothing to apply"):
        apply(data, {})


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(data, monkeypatch, failure):
    def fail(*_):
        raise failure

    monkeypatch.setattr(Dialect, "with_field", fail)
    data.with_name("fixed.csv").write_text("old")
    with pytest.raises(type(failure)):
        apply(data, {59: "billing", 60: "café", 58: "café"}, "fixed.csv", overwrite=True)
    assert sorted(file.name for file in data.parent.iterdir()) == ["data.csv", "fixed.csv", "review.csv"]
    assert data.with_name("fixed.csv").read_text() == "old"


def test_the_drafts_of_a_killed_writer_are_removed_and_those_of_a_living_one_are_not(data):
    script = (
        "from raoloss.atomic import *; import sys\nwith atomic_path(sys.argv[1]) as d: d.touch(); print(d); input()"
    )
    command = [sys.executable, "-u", "-c", script, data.with_name("fixed.csv")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
        draft = Path(writer.stdout.readline().strip())
        apply(data, {1: "billing"})
        assert draft.exists()
        writer.kill()
    apply(data, {1: "billing"})
    assert sorted(file.name for file in data.parent.iterdir()) == ["data.csv", "fixed-data.csv", "review.csv"]


def test_only_an_earlier_round_s_copy_is_replaced_unasked(data):
    _, out = apply(data, {1: "billing", 2: "billing", 3: "billing"})
    out.chmod(0o600)
    later = {1: "billing", 2: "billing", 3: "billing", 4: "café", 5: "café"}
    apply(data, later)
    assert pd.read_csv(out)["team"][:5].tolist() == list(later.values())
    assert out.stat().st_mode & 0o777 == 0o600

    text = out.read_text(encoding="utf-8")
    relabelled_by_hand = text.rpartition(",")[0] + ",legal\n"
    for own in (text.replace("web", "post"), "My title\n" + text, relabelled_by_hand, "notes"):
        out.write_text(own, encoding="utf-8")
        with pytest.raises(InputError, match="--overwrite"):
            apply(data, later)
        assert out.read_text(encoding="utf-8") == own
    apply(data, later, overwrite=True)
    assert out.read_text(encoding="utf-8") == text
