"""The whole loop, as the tutorial tells it: fit, correct, fit again, apply, predict."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd

from tests.cli.running import run

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_the_tutorial_runs_and_corrects_the_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, printed, first_sheet = {}, [], Path("raoloss-out/review.csv")
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.S):
        if language == "python":
            exec(code, names)
            answered = first_sheet.read_bytes() if first_sheet.exists() else None
        else:
            result = run(*shlex.split(code)[1:])
            assert result.status == 0, result.errors
            printed.append(result.output)
    first_fit, second_fit, applied, predicted = printed
    true, before, after = names["teams"], read("tickets.csv"), read("tickets-corrected.csv")

    assert re.search(r"opened +date.*channel +category.*amount +number.*message +text", first_fit, re.S)
    assert first_sheet.read_bytes() == answered

    earlier, later = read(first_sheet).set_index("row"), read("raoloss-out/review-2.csv").set_index("row")
    verified = later["corrected_label"] != ""
    assert later["corrected_label"].to_dict() == earlier["corrected_label"].to_dict()
    assert set(later["spot_check"][earlier.index[earlier["spot_check"] == "True"]]) == {"True"}
    assert set(later["flagged"][verified]) == {"False"}

    n_changed = (before["team"] != after["team"]).sum()
    summary = json.loads(Path("raoloss-out/summary.json").read_text())
    assert (summary["rows"], summary["verified"], summary["corrected"]) == (400, verified.sum(), n_changed)
    spotted = later[(later["spot_check"] == "True") & verified]
    assert 20 <= summary["spot_check"]["checked"] <= len(spotted)
    assert summary["measured"]
    assert "95% interval" in second_fit

    assert f"'team': {n_changed}." in applied
    assert after.drop(columns="team").equals(before.drop(columns="team"))
    assert (after["team"] != true).sum() <= 0.1 * (before["team"] != true).sum()
    assert [line.split(",")[1:3] for line in predicted.splitlines()[1:]] == [[f"0000{n}", true[n]] for n in range(3)]
