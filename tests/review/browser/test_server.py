"""What the server gives and refuses. These need no browser."""

import json
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, pairwise
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pytest
from PIL import Image
from werkzeug.test import Client

from raoloss.review.browser import lending, pictures
from raoloss.review.browser.guard import Guard, key_file, persistent_tokens
from raoloss.review.browser.progress import Advice
from raoloss.review.browser.routes import create_app
from raoloss.review.browser.server import usual_port
from raoloss.workflow.run import Run
from raoloss.workflow.serving import FolderService
from tests.cli.running import run
from tests.review.browser import runs
from tests.review.browser.runs import OUT, TABLE, logged
from tests.workflow.reviewing import audit

REQUESTS = count()


class Tab:
    """What the page sends, as one reviewer."""

    def __init__(self, service, name="ann"):
        self.service, self.client, self.name = service, create_app(service).test_client(), f"tab {next(REQUESTS)}"
        self.client.environ_base["REMOTE_USER"] = name

    def get(self, path):
        return self.client.get(path).json

    def cards(self, held=(), skipped=()):
        self.service.rank()
        return self.client.post("next", json={"tab": self.name, "held": held, "skipped": skipped}).json["cards"]

    def answer(self, *marks, request=None):
        return self.client.post("answer", json=action(request or str(next(REQUESTS)), *marks))


def action(name, *marks):
    return {"request": name, "marks": [card | {"label": label} for card, label in marks]}


def rows_of(cards):
    return [card["row"] for card in cards]


@pytest.fixture
def service():
    runs.table_run()
    return FolderService(Run(OUT))


@pytest.fixture
def tab(service):
    return Tab(service)


def test_nothing_is_served_without_a_token_or_to_another_site(service):
    guard = Guard(create_app(service), {"ann": "aaa", "bo": "bbb"})
    client, ticket = Client(guard), f"/{guard.ticket}/"
    for path in ("/", "/status", "/static/main.js", "/report", "/aaax/status", "/é/status"):
        assert client.get(path).status_code == 403, path
    assert client.get("/bbb/about?reviewer=ann", headers={"Remote-User": "ann"}).json["reviewer"] == "bo"
    for headers in ({"Origin": "http://localhost"}, {"Origin": "https://a.example", "X-Forwarded-Host": "a.example"}):
        assert client.get("/aaa/status", headers=headers).status_code == 200
    for headers in ({"Host": "localhost.example"}, {"Origin": "http://localhost:1"}, {"Origin": "null"}):
        assert client.get("/aaa/status", headers=headers).status_code == 403
        assert client.post("/aaa/retrain", headers=headers).status_code == 403
    shared = Client(Guard(create_app(service), guard.tokens, is_local=False))
    assert shared.get("/aaa/status", headers={"Host": "a.example"}).status_code == 200
    for path in ("static/../service.py", "static/..%2fservice.py", "picture/card/0/0", "card/200", "answers.jsonl"):
        assert client.get(f"/aaa/{path}").status_code == 404, path
    assert (client.get(ticket).location, client.get(ticket).status_code) == ("../aaa/", 403)
    assert client.get("/bbb").location == "bbb/"
    policy = client.get("/aaa/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'self';")
    assert policy.endswith("frame-ancestors 'none'")


def test_tokens_last_for_one_folder_and_name_and_are_kept_privately():
    tokens = persistent_tokens(["ann", "bo"], OUT)
    assert persistent_tokens(["cy", "bo"], OUT)["bo"] == tokens["bo"] != tokens["ann"]
    assert persistent_tokens(["ann"], Path("other"))["ann"] != tokens["ann"]
    assert key_file(OUT).stat().st_mode & 0o077 == 0
    key_file(OUT).unlink()
    assert persistent_tokens(["ann"], OUT)["ann"] != tokens["ann"]


def test_loans_lapse_and_skipped_rows_go_to_others(service, monkeypatch):
    one, other = Tab(service), Tab(service)
    first, second = one.cards(), other.cards()
    assert len({*rows_of(first), *rows_of(second)}) == 8
    assert first[0]["row"] not in rows_of(one.cards(first[1:], [first[0]["row"]]))
    assert first[0]["row"] in rows_of(other.cards())
    monkeypatch.setattr(lending, "LAPSE", 0)
    assert rows_of(one.cards(first[1:]))[:3] == rows_of(first[1:])
    assert rows_of(other.cards()) == rows_of(first)


def test_a_second_opinion_is_blind_and_a_disagreement_is_kept(service):
    team = FolderService(service.run, ["ann", "bo"])
    ann, bo = Tab(team), Tab(team, "bo")
    first = ann.cards()
    ann.answer(*((card, "ant") for card in first), request="first")
    again = ann.cards() and bo.cards()[0]
    assert [card for card in bo.cards() if card in first] == first[:2]  # nothing in them tells of her answer
    assert rows_of(bo.answer((again, "bee")).json["disputed"]) == [again["row"]]
    assert bo.client.post("undo", json={"request": "first"}).json["count"] == 0
    team.rank()
    assert ann.get("status")["team"]["sentences"] == ["They agree on 0% of the 1 shared row."]
    assert "ann: ant, bo: bee" in ann.client.get("changes.csv").text


def test_a_log_that_was_deleted_after_the_last_tab_closed_is_written_back_on_stopping(service, tab):
    tab.answer((card := tab.cards()[0], "ant"))
    (OUT / "answers.jsonl").unlink()
    service.close()
    assert logged() == [("answer", card["row"], "ant")]


def test_an_ignored_column_is_neither_shown_nor_searched(tab):
    replies = "".join(tab.client.get(path).text for path in ("about", "status", "card/0", "context/0", "list"))
    assert TABLE["id"][0] in replies
    assert "secret" not in replies
    assert "phone" not in replies
    assert tab.get("list?show=unanswered&text=secret")["total"] == 0


def test_checks_look_like_suspects_and_nothing_is_forecast_until_they_have_measured(tab):
    shapes, early = set(), []
    while (cards := tab.cards()) and "original" not in (progress := tab.get("status")["progress"]):
        early.append(progress)
        shapes |= {(*card, len(card["likeliest"]), *tab.get(f"context/{card['row']}")) for card in cards}
        tab.answer(*((card, TABLE["true"][card["row"]]) for card in cards))
    whys = [json.loads(line).get("why") for line in (OUT / "answers.jsonl").read_text().splitlines()]
    assert min(whys.count("random"), whys.count("suspect")) > 10
    assert len(shapes) == 1
    assert not any(re.search("%|stop|should find", str(one)) for one in early)
    assert 1 <= int(re.search(r"\d+", early[0]["advice"])[0]) / progress["answered"] < 2

    wrong, answered = TABLE["label"] != TABLE["true"], [row for _, row, _ in logged()]
    low, high = map(int, progress["left"]["range"].split(" to "))
    assert progress["found"] == wrong[answered].sum()
    assert low <= wrong.drop(answered).sum() <= high
    assert progress["advice"].startswith("Go on")


def test_the_advice_does_not_flip_with_each_answer():
    advice = Advice()
    given = [advice.to_stop(answers > 60 or answers % 2 == 1, answers) for answers in range(100)]
    assert (sum(a != b for a, b in pairwise(given)), given[-1]) == (1, True)


def test_the_list_filters_by_suggestion_and_shows_the_answers():
    runs.table_run(TABLE.assign(believed=TABLE["true"]))
    tab = Tab(FolderService(Run(OUT)))
    listed, flagged = tab.get("list?show=flagged")["rows"], tab.get("list?show=flagged&suggested=bee")["rows"]
    assert len(listed) > len(flagged) > 0
    assert {TABLE["true"][one["row"]] for one in flagged} == {"bee"}
    tab.answer((flagged[0], "ant"))
    (answered,) = tab.get("list?show=answered&suggested=ant")["rows"]
    assert (answered["row"], answered["answer"]) == (flagged[0]["row"], "ant")
    tab.answer((flagged[1], None))
    assert tab.get("list?show=answered&suggested=bee")["total"] == 0
    assert tab.get("list?show=answered&given=none&suggested=bee")["total"] == 0
    assert rows_of(tab.get("list?show=changed")["rows"]) == [flagged[0]["row"]]


def test_nobody_is_told_to_go_on_when_no_row_is_left(service, tab):
    service.run.answer(dict.fromkeys(range(len(TABLE))))
    assert (tab.cards(), tab.get("status")["progress"]["advice"]) == ([], "Too few rows are left to measure it.")


def test_a_class_that_was_used_once_is_not_suggested_for_every_row(tab):
    tab.answer((tab.cards()[0], "junk"))
    cards = tab.cards() and [tab.get(f"card/{row}") for row in range(len(TABLE))]
    assert sum(next(name for name in card["likeliest"] if name != card["given"]) == "junk" for card in cards) < 20


def test_a_class_that_the_file_cannot_hold_is_refused():
    runs.class_run(range(3), "data.xlsx")
    tab = Tab(FolderService(Run(OUT)))
    assert (tab.get("label?text=7"), "holds no text" in tab.get("label?text=junk")["error"]) == ({"label": "7"}, True)


def test_an_image_that_is_gone_loses_only_its_own_answer():
    runs.image_run()
    tab = Tab(FolderService(Run(OUT)))
    assert "name of a folder" in tab.get("label?text=cat/dog")["error"]
    gone, *others = tab.cards()
    next(Path("pets").glob(f"*/{gone['row']:02d}.png")).unlink()
    assert tab.answer((gone, "ant"), (others[0], "ant")).json["lost"] == [f"The image {gone['row']:02d}.png is gone."]
    tab.answer((others[1], "bee"))
    assert logged() == [("answer", others[0]["row"], "ant"), ("answer", others[1]["row"], "bee")]


@runs.without_report
def test_relative_images_outlast_retraining_from_another_folder_and_a_move(monkeypatch, tmp_path):
    def picture(run):
        return FolderService(run).opened.rows.pictures[0](0, pictures.SIDES["full"])

    Path("project").mkdir()
    monkeypatch.chdir("project")
    Image.new("RGBA", (5000, 8)).save("a.png")
    audit(TABLE[:30].assign(photo="a.png"), "--type", "photo=image")
    monkeypatch.chdir(tmp_path)
    Run("project" / OUT).retrain()
    assert Path.cwd() == tmp_path
    assert picture(Run("project" / OUT)).size == (5000, 8)
    monkeypatch.chdir(Path("project").rename("moved"))
    assert 100 < picture(Run(OUT, "data.csv")).getpixel((0, 0))[0] < 200  # white ink would show on it, as would black


def test_bad_or_repeated_actions_leave_the_log_right(tab):
    card = tab.get("card/3")
    for bad in ([], {"request": "a"}, action("a", (card, " ")), action("a", (card, 1)), action("", (card, "ant"))):
        assert tab.client.post("answer", json=bad).status_code == 400
    assert len(tab.answer((card | {"key": "1"}, "ant")).json["lost"]) == 1
    for path, name in [("answer", "b"), ("answer", "c"), ("undo", "c"), ("undo", "c"), ("answer", "c")]:
        tab.client.post(path, json=action(name, (card, "bee")))
    assert logged() == [("answer", 3, "bee"), ("answer", 3, "bee"), ("undo", 3, None)]


def test_the_page_follows_a_new_fit_and_a_late_answer_never_lands_on_another_record(tab):
    card = tab.get("card/3")
    runs.table_run(TABLE[:150][::-1].assign(id=TABLE["id"][:150].to_numpy()))
    tab.cards([card])
    assert tab.get("status")["rows"] == 150
    assert len(tab.answer((card, "ant")).json["lost"]) == 1
    assert Run(OUT).history.answers == {}
    tab.answer((row := tab.get("card/5"), "bee" if row["given"] == "ant" else "ant"))
    assert tab.client.post("corrected").json["changed"] == 1


def test_data_that_changes_during_a_review_is_named_and_the_answers_go_on(tab):
    Path("data.csv").write_text("other")
    assert tab.answer((tab.get("card/3"), "bee")).status_code == 200
    assert "has changed" in tab.client.post("corrected").json["error"]
    tab.client.post("retrain")
    while (status := tab.get("status")["retraining"])["state"] == "running":
        time.sleep(0.01)
    assert "has changed" in status["error"]


def test_the_command_says_what_is_in_its_way(service):
    assert "holds no run" in run("review", "nowhere").errors
    assert "name of their own" in run("review", "--reviewers", "ann,Ann").errors
    assert "two columns" in run("review", "--descriptions", "data.csv").errors
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in run("review", "--port", taken.getsockname()[1]).errors
    Path("data.csv").unlink()
    assert "--data FILE" in run("review").errors


def test_two_processes_write_one_log_and_the_second_says_that_its_port_is_taken(service, request):
    options = ["--reviewers", "ann", "--data", Path("data.csv").rename("moved.csv")]
    with socket.create_server(("127.0.0.1", usual_port(OUT))):
        server = subprocess.Popen(
            [sys.executable, "-m", "raoloss", "review", *options], stdout=subprocess.PIPE, text=True
        )
        request.addfinalizer(lambda: (server.kill(), server.communicate()))
        address = server.stdout.readline().split()[-1]
    assert "is taken" in server.stdout.readline() + server.stdout.readline()
    with build_opener(ProxyHandler({})).open(f"{address}about") as reply:
        assert re.search("--reviewers ann --port .*moved.csv", json.load(reply)["restart"])
    cards = [service.card(row) for row in range(60)]

    def answer(card):
        if card["row"] % 2:
            return service.run.answer({card["row"]: "ant"})
        body = json.dumps(action(card["key"], (card, "ant"))).encode()
        sent = Request(f"{address}answer", body, {"Content-Type": "application/json"})
        return build_opener(ProxyHandler({})).open(sent).close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(answer, cards))
    server.kill()
    assert address.startswith("http://127.0.0.1:")
    assert sorted(logged()) == [("answer", row, "ant") for row in range(60)]


@pytest.mark.parametrize("least", [50, 1500])
def test_a_number_is_read_in_the_file_s_notation_once(least):
    true = least + np.arange(60) * 1.25
    cells = [f"{number:_.2f}".replace(".", ",").replace("_", ".") for number in true]
    runs.run_of(cells, {"predicted": true + np.arange(60) % 3}, "--target", "number")
    tab = Tab(FolderService(Run(OUT)))
    lost = tab.answer((tab.get("card/3"), tab.get("label?text=1,234")["label"]), (tab.get("card/4"), "nan")).json[
        "lost"
    ]
    assert (logged(), lost) == ([("answer", 3, "1.234")], ["'nan' is not a number."])


def test_a_corrected_number_no_longer_looks_like_a_slip():
    true = 50 + np.arange(120) / 4
    given = (true + np.random.default_rng(0).normal(size=120)).round(1)
    runs.run_of(np.where(np.arange(120) == 7, -999, given), {"predicted": true}, "--target", "number")
    assert "code" in FolderService(Run(OUT)).card(7)["details"]["looks_like"]
    Run(OUT).answer({7: str(given[7])}, by="ann")
    runs.run_of(given, {"predicted": true}, "--target", "number")
    assert FolderService(Run(OUT)).card(7)["details"].keys() == {"low", "high"}
