"""The whole loop, as the tutorial tells it: fit, review, fit again, apply, predict."""

import json
import queue
import re
import shlex
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

import pandas as pd
from werkzeug.test import Client

from tests.cli.running import run

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_the_tutorial_runs_and_corrects_the_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, printed, opened = {}, [], queue.Queue()
    monkeypatch.setattr("webbrowser.open", opened.put)
    monkeypatch.setattr("waitress.create_server", lambda app, *_, **__: reviewer(app))

    def reviewer(app):
        """In place of the server's loop: follows the address that the browser was given, and answers."""

        def visit(*_, **__):
            home = Client(app).get(urlsplit(opened.get(timeout=60)).path).location.removeprefix("..")
            for number in range(30):
                cards = Client(app).post(f"{home}next", json={"tab": "one", "held": [], "skipped": []}).json["cards"]
                marks = [card | {"label": names["teams"][card["row"]]} for card in cards]
                Client(app).post(f"{home}answer", json={"request": f"round {number}", "marks": marks})
            raise KeyboardInterrupt

        monkeypatch.setattr("waitress.wasyncore.loop", visit)
        return mock.Mock()

    for language, code in re.findall(r"```(python|sh)\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.S):
        if language == "python":
            exec(code, names)
        else:
            result = run(*shlex.split(code)[1:])
            assert result.status == 0, result.errors
            printed.append(result.output)
    first_fit, _, second_fit, applied, predicted = printed
    true, before, after = names["teams"], read("tickets.csv"), read("tickets-corrected.csv")

    assert re.search(r"opened +date.*channel +category.*amount +number.*message +text", first_fit, re.S)
    assert first_fit.endswith("raoloss review raoloss-out\n")

    later = read("raoloss-out/review.csv")
    verified = later["corrected_label"] != ""
    assert verified.sum() == 120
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
