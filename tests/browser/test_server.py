"""What the server gives and refuses. These need no browser."""

import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from PIL import Image
from werkzeug.test import Client

from raoloss.browser.guard import Guard
from raoloss.browser.routes import create_app
from raoloss.browser.server import usual_port
from raoloss.browser.service import ReviewService
from raoloss.workflow.run import Run
from tests.browser import runs
from tests.browser.runs import OUT, TABLE, logged
from tests.cli.running import run
from tests.workflow.reviewing import audit


@pytest.fixture
def service():
    runs.table_run()
    service = ReviewService(Run(OUT))
    yield service
    service.close()


@pytest.fixture
def client(service):
    return create_app(service).test_client()


def action(name, *marks):
    return {"request": name, "marks": [{"row": one["row"], "key": one["key"], "label": to} for one, to in marks]}


def test_nothing_is_served_without_the_token_or_to_another_site(service):
    guard = Guard(create_app(service))
    client, home, ticket = Client(guard), f"/{guard.token}", f"/{guard.ticket}/"
    for path in ("/", "/state", "/static/main.js", "/report", "/picture/0/0", f"{home}x/state", "/é/state"):
        assert client.get(path).status_code == 403, path
    assert client.get(f"{home}/state", headers={"Origin": "http://localhost"}).status_code == 200
    for headers in ({"Host": "localhost.example"}, {"Origin": "http://localhost:1"}, {"Origin": "null"}):
        assert client.get(f"{home}/state", headers=headers).status_code == 403
        assert client.post(f"{home}/retrain", headers=headers).status_code == 403
    for path in (
        "static/../service.py",
        "static/..%2fdesk.py",
        "picture/0/0",
        "card/200",
        "corrected",
        "answers.jsonl",
    ):
        assert client.get(f"{home}/{path}").status_code == 404, path
    assert client.get(home).location.endswith(f"{home}/")
    assert client.get(ticket).location == f"{home}/"
    assert client.get(ticket).status_code == 403


def test_a_log_that_was_deleted_after_the_last_tab_closed_is_written_back_on_stopping(service, client):
    card = client.get("state").json["cards"][0]
    client.post("answer", json=action("one", (card, "ant")))
    (OUT / "answers.jsonl").unlink()
    service.close()
    assert logged() == [("answer", card["row"], "ant")]


def test_an_ignored_column_is_neither_shown_nor_searched(client):
    replies = "".join(client.get(path).text for path in ("about", "state", "card/0", "list?show=unanswered"))
    assert TABLE["id"][0] in replies
    assert "secret" not in replies
    assert "phone" not in replies
    assert client.get("list?show=unanswered&text=secret").json["total"] == 0


def test_checks_look_like_suspects_and_nothing_is_forecast_until_they_have_measured(client):
    shapes, early = set(), []
    while not (state := client.get("state").json)["progress"]["left"]:
        early.append(state["progress"])
        shapes |= {(*card, len(card["others"]), len(card["similar"])) for card in state["cards"]}
        marks = [(card, TABLE["true"][card["row"]]) for card in state["cards"]]
        client.post("answer", json=action(f"round {len(early)}", *marks))
    whys = [json.loads(line).get("why") for line in (OUT / "answers.jsonl").read_text().splitlines()]
    assert min(whys.count("random"), whys.count("suspect")) > 10
    assert len(shapes) == 1
    assert not any(re.search("%|stop|should find", str(progress)) for progress in early)

    wrong, answered = TABLE["label"] != TABLE["true"], [row for _, row, _ in logged()]
    low, high = map(int, state["progress"]["left"]["range"].split(" to "))
    assert state["progress"]["found"] == wrong[answered].sum()
    assert low <= wrong.drop(answered).sum() <= high
    assert state["progress"]["advice"].startswith("Worth going on")


def test_the_list_filters_by_suggestion_and_shows_the_answers():
    runs.table_run(TABLE.assign(believed=TABLE["true"]))
    client = create_app(ReviewService(Run(OUT))).test_client()
    listed = client.get("list?show=flagged").json["rows"]
    flagged = client.get("list?show=flagged&suggested=bee").json["rows"]
    assert len(listed) > len(flagged) > 0
    assert {TABLE["true"][one["row"]] for one in flagged} == {"bee"}
    client.post("answer", json=action("one", (flagged[0], "ant")))
    (answered,) = client.get("list?show=answered&suggested=ant").json["rows"]
    assert (answered["row"], answered["answer"]) == (flagged[0]["row"], "ant")
    client.post("answer", json=action("two", (flagged[1], None)))
    assert client.get("list?show=answered&suggested=bee").json["total"] == 0
    assert client.get("list?show=answered&given=none&suggested=bee").json["total"] == 0
    assert client.get("list?show=answered").json["rows"][0]["suggested"] is None  # the list would not show it


def test_nobody_is_told_to_go_on_when_no_row_is_left(service):
    service.run.answer(dict.fromkeys(range(len(TABLE))))
    assert (service.state()["cards"], service.state()["progress"]["advice"]) == ([], None)


@runs.without_report
def test_relative_images_outlast_retraining_from_another_folder_and_a_move(monkeypatch, tmp_path):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    Image.new("RGB", (8, 8)).save("a.png")
    audit(TABLE[:30].assign(photo="a.png"), "--type", "photo=image")
    monkeypatch.chdir(tmp_path)
    Run("project" / OUT).retrain()
    assert Path.cwd() == tmp_path
    assert ReviewService(Run("project" / OUT)).rows.pictures.encoded(0, 0)
    monkeypatch.chdir(Path("project").rename("moved"))
    assert ReviewService(Run(OUT, "data.csv")).rows.pictures.encoded(0, 0)


def test_bad_or_repeated_actions_leave_the_log_right(client):
    card = client.get("card/3").json
    for bad in ([], {"request": "a"}, action("a", (card, " ")), action("a", (card, 1)), action("", (card, "ant"))):
        assert client.post("answer", json=bad).status_code == 400
    assert client.post("answer", json=action("a", (card | {"key": "1"}, "ant"))).json == {"gone": 1}
    for path, name in [("answer", "b"), ("answer", "c"), ("undo", "c"), ("undo", "c"), ("answer", "c")]:
        client.post(path, json=action(name, (card, "bee")))
    assert logged() == [("answer", 3, "bee"), ("answer", 3, "bee"), ("undo", 3, None)]


def test_a_late_answer_never_lands_on_the_record_that_has_since_taken_its_id(client):
    card = client.get("card/3").json
    runs.table_run(TABLE[::-1].assign(id=TABLE["id"].to_numpy()))
    restarted = create_app(ReviewService(Run(OUT))).test_client()
    assert restarted.post("answer", json=action("a", (card, "ant"))).json == {"gone": 1}
    assert Run(OUT).history.answers == {}
    client.post("answer", json=action("a", (card, "ant")))  # to the server that still has the old data
    assert 3 not in Run(OUT).history.answers


def test_data_that_changes_during_a_review_is_named_and_the_answers_go_on(client):
    Path("data.csv").write_text("other")
    assert client.post("answer", json=action("a", (client.get("card/3").json, "bee"))).status_code == 200
    assert "has changed" in client.post("corrected").json["error"]
    client.post("retrain")
    while (status := client.get("status").json["retraining"])["state"] == "running":
        time.sleep(0.01)
    assert "has changed" in status["error"]


def test_the_command_says_what_is_in_its_way(service):
    assert "holds no run" in run("review", "nowhere").errors
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in run("review", "--port", taken.getsockname()[1]).errors
    Path("data.csv").unlink()
    assert "--data FILE" in run("review").errors


def test_two_processes_write_one_log_and_the_second_says_that_its_port_is_taken(service, serve):
    with socket.create_server(("127.0.0.1", usual_port(OUT))):
        server, address = serve()
    assert "is taken" in server.stdout.readline() + server.stdout.readline()
    cards = [service.card(row) for row in range(60)]

    def answer(card):
        if card["row"] % 2:
            return service.run.answer({card["row"]: "ant"})
        body = json.dumps(action(card["key"], (card, "ant"))).encode()
        request = Request(f"{address}answer", body, {"Content-Type": "application/json"})
        return build_opener(ProxyHandler({})).open(request).close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(answer, cards))
    assert address.startswith("http://127.0.0.1:")
    assert sorted(logged()) == [("answer", row, "ant") for row in range(60)]
