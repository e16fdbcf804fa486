"""The real page in headless Chromium, against the real server."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from raoloss import Review, audit_labels
from raoloss.workflow.run import Run
from tests.review.browser import runs
from tests.review.browser.runs import COLOURS, MARKUP, OUT, TABLE, TEXTS, logged

expect = pytest.importorskip("playwright.sync_api").expect
KEYS = {"ant": "1", "bee": "2", "cat": "3"}
COLOUR_OF = """async (image) => {
    await image.decode();
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(image, 0, 0);
    return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3);
}"""


def opened(page, address):
    page.goto(address)
    shown(page)
    return page


def shown(page):
    return int(page.locator("#card:visible").get_attribute("data-row"))


def press(page, *keys):
    """Gives the row that the keys were pressed on."""
    row = shown(page)
    for key in keys:
        page.keyboard.press(key)
    return row


def saved(page):
    expect(page.locator("#saved")).to_have_text("All saved")
    return logged()


def browse(page, show):
    page.get_by_role("link", name="Browse").click()
    page.get_by_label("Show").select_option(show)
    expect(page.locator("#listed")).to_have_attribute("aria-busy", "false")


def downloaded(page):
    page.get_by_role("link", name="Finish", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    return download.value.path()


def fits_400_pixels(page):
    page.set_viewport_size({"width": 400, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth") <= 400


def other_than(row):
    return "bee" if TABLE["label"][row] == "ant" else "ant"


def test_texts_are_answered_on_the_keyboard_and_stay_text(page, host):
    runs.text_run()
    opened(page, *host(descriptions={"ANT": MARKUP}))
    assert page.locator("#cells p").text_content() == TEXTS["text"][shown(page)].strip()
    expect(page.locator("#similar .text")).to_have_count(4)
    expect(page.locator("#widget button").first).to_contain_text(MARKUP)

    kept, changed, unsure = press(page, "Enter"), press(page, "3"), press(page, "x")
    assert press(page, "u") != unsure == shown(page)
    page.keyboard.type("/EE\n")
    skipped = press(page, "n")
    page.keyboard.type("ask 1 expert\n")
    new = press(page, "ArrowRight", "/") and shown(page)
    page.keyboard.insert_text(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_visible()  # a typing error makes no class
    press(page, "ArrowDown", "Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    held = shown(page)
    for _ in range(3):
        page.keyboard.down("x")
    page.keyboard.up("x")
    assert saved(page) == [
        ("answer", kept, TEXTS["label"][kept]),
        ("answer", changed, "cat"),
        ("answer", unsure, None),
        ("undo", unsure, None),
        ("answer", unsure, "bee"),
        ("show", skipped, None),
        ("answer", new, MARKUP),
        ("answer", held, None),
    ]
    for show, row, words in [("noted", skipped, "ask 1 expert"), ("unsure", held, "cannot tell")]:
        browse(page, show)
        page.get_by_role("button", name="Open row").click()
        assert shown(page) == row
        expect(page.locator("#opinions")).to_contain_text(words)
        page.keyboard.press("Escape")
    expect(page.get_by_label("Show")).to_have_value("unsure")
    expect(page.locator(f"#recent-{new}")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    assert fits_400_pixels(page)
    direction = "async (text) => (await import('./static/dom.js')).directionOf(text)"
    assert [page.evaluate(direction, text) for text in ("iPhone لا يعمل منذ أمس", "we said שלום to her")] == [
        "rtl",
        "ltr",
    ]


def test_a_correction_stays_when_its_row_is_opened_again_and_undo_outlives_a_reload(page, host):
    runs.table_run()
    opened(page, *host())
    rows = [press(page, KEYS[other_than(shown(page))]) for _ in range(2)]
    corrections, waiting = {row: other_than(row) for row in rows}, press(page, "ArrowLeft")
    assert [press(page, "ArrowLeft"), press(page, "Enter"), press(page, "Escape")] == [rows[1], rows[0], rows[1]]
    assert shown(page) == waiting
    browse(page, "answered")
    page.get_by_label("Select 2 rows").check()
    page.get_by_role("button", name="Keep").click()
    expect(page.locator("#bulk-last")).to_have_text("Last answer: 2 rows")
    saved(page)
    assert Run(OUT).history.answers == corrections

    page.reload()
    page.get_by_role("button", name="Undo").dblclick()
    expect(page.locator("#bulk-last")).to_have_text("Taken back: 2 rows")
    assert [action for action, *_ in saved(page)] == ["answer"] * 5 + ["undo"] * 2
    assert Run(OUT).history.answers == corrections


@pytest.mark.parametrize("classes", [range(10), range(1, 11)])
def test_a_digit_saves_itself_even_after_a_class_was_added(page, host, classes):
    runs.class_run(classes)
    opened(page, *host())
    page.keyboard.type("/junk")
    press(page, "ArrowDown", "Enter")
    expect(page.locator("#widget")).to_contain_text("junk")
    for key in "0349as":
        press(page, key)
    last = ["0", "3", "4", "9", "junk"] if 0 in classes else ["3", "4", "9", "10", "junk"]
    assert [answer for *_, answer in saved(page)] == ["junk", *last]


def test_the_search_forgives_a_slip_and_refuses_what_the_data_cannot_hold(page, host):
    runs.class_run(["Sports", "World", "flight_status", "transfer", *(f"topic {n}" for n in range(30))])
    opened(page, *host())
    for typed in ("tranfer", "flight-status"):
        press(page, "/")
        page.keyboard.type(f"{typed}\n")
    page.keyboard.type("/Sports, World")
    press(page, "ArrowDown", "Enter")
    expect(page.locator("#refusal")).to_contain_text("one class")
    assert [answer for *_, answer in saved(page)] == ["transfer", "flight_status"]


def test_a_table_is_browsed_retrained_and_downloaded(page, host):
    runs.table_run(TABLE.assign(believed=TABLE["true"]))
    opened(page, *host())
    assert page.locator("#cells dd").all_text_contents() == TABLE.loc[shown(page), ["id", "size", "colour"]].tolist()

    browse(page, "flagged")
    page.locator("#listed input").first.press("Space")
    page.get_by_role("button", name="Accept suggested").press("Enter")
    page.get_by_role("button", name="Undo").press("Enter")
    (_, row, accepted), undone = saved(page)
    assert (accepted, undone) == (TABLE["true"][row], ("undo", row, None))

    page.get_by_label("Show").select_option("unanswered")
    page.get_by_label("Given label").select_option("ant")
    page.get_by_label("Text").fill("BLUE")
    wanted = TABLE.index[(TABLE["label"] == "ant") & (TABLE["colour"] == "blue")]
    page.get_by_label(f"Select {len(wanted)} rows").check()
    assert fits_400_pixels(page)
    page.get_by_role("button", name="Other class").click()
    page.get_by_role("option", name="cat").last.click()
    assert sorted(saved(page)[2:]) == [("answer", row, "cat") for row in wanted]
    with page.context.expect_page() as report:
        page.get_by_role("link", name="Report").click()
    expect(report.value.locator("main")).to_contain_text("Verified rows")
    assert "secret" not in report.value.content()

    page.get_by_role("link", name="Finish").click()
    expect(page.locator("#changes")).to_contain_text(f"change {len(wanted)} labels")
    with runs.without_report:
        page.get_by_role("button", name="Update").click()
        page.get_by_role("link", name="Answer").click()
        meanwhile = press(page, "x")
        expect(page.locator("#retrained")).to_contain_text("Done")
    assert json.loads((OUT / "summary.json").read_text())["corrected"] == len(wanted)
    assert saved(page)[-1] == ("answer", meanwhile, None)

    expected = pd.read_csv("data.csv", dtype=str)
    expected.loc[wanted, "label"] = "cat"
    assert pd.read_csv(downloaded(page), dtype=str).equals(expected)


def test_images_are_shown_and_moved_to_their_classes(page, host):
    truth = runs.image_run()
    opened(page, *host())
    press(page, "z")
    assert page.locator("#zoomed img").bounding_box()["width"] > 600
    press(page, "1", "z")  # a key answers nothing while the picture covers the choices
    assert fits_400_pixels(page)
    for _ in truth.index:
        colour = tuple(page.locator("#cells img:visible").evaluate(COLOUR_OF))
        press(page, next(KEYS[name] for name in COLOURS if COLOURS[name] == colour))
    expect(page.locator("#no-card")).to_contain_text("No row is left")
    expect(page.locator("#counts")).to_contain_text(f"Errors found{(truth['label'] != truth['true']).sum()}")
    with zipfile.ZipFile(downloaded(page)) as archive:
        images = {name for name in archive.namelist() if name.endswith(".png")}
    assert images == {f"corrected-pets/{true}/{row:02d}.png" for row, true in truth["true"].items()}


def test_slips_of_the_hand_and_slow_replies_answer_no_other_row(page, host):
    runs.table_run()
    opened(page, *host())
    clicked = shown(page)
    page.locator("#unsure").dblclick()
    page.get_by_role("link", name="Answer").click()
    press(page, "/", "Enter", "Escape")
    page.locator("#search").click()
    kept = press(page, "Escape", "Enter")
    page.locator("#search").focus()
    page.keyboard.down("Enter")
    page.keyboard.down("Enter")  # held down
    page.keyboard.up("Enter")
    picked = shown(page)
    page.get_by_role("option", name="cat").dblclick()
    assert saved(page) == [("answer", clicked, None), ("answer", kept, TABLE["label"][kept]), ("answer", picked, "cat")]
    assert shown(page) not in (clicked, kept, picked)

    page.route("**/next", lambda route: route.abort())
    while page.locator("#card").is_visible():
        page.keyboard.press("x")
    before = saved(page)
    page.keyboard.type("/ux")
    page.keyboard.press("Escape")
    assert saved(page) == before
    page.unroute("**/next")

    browse(page, "unanswered")
    late = []
    page.route("**/list?*", lambda route: late.append(route), times=1)
    with page.expect_request("**/list?*"):
        page.get_by_label("Text").fill("0")
    page.locator("#listed input").first.check()
    page.get_by_role("button", name="Other class").click()
    late[0].continue_()
    expect(page.locator("#listed")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#count")).to_have_text("1 selected")
    page.keyboard.type("bee\n")
    assert [answer for *_, answer in saved(page)[len(before) :]] == ["bee"]


def test_tabs_get_their_own_rows_and_a_stale_list_replaces_no_answer(page, host):
    runs.table_run()
    (address,) = host()
    opened(page, address)
    second = opened(page.context.new_page(), address)
    browse(second, "unanswered")
    second.locator("#select-all").check()
    listed = second.locator("#listed").inner_text()
    while f"row {shown(page) + 1}\n" not in listed:
        press(page, "ArrowRight")
    both = press(page, KEYS[other_than(shown(page))])
    saved(page)
    second.get_by_role("button", name="Keep").click()
    saved(second)
    assert list(Run(OUT).history.disputed) == [both]

    page.get_by_role("button", name="Settle 1 disputed row").click()
    page.get_by_role("button", name="Open row").click()
    assert press(page, "Enter", "3") == both  # Enter takes no side
    saved(page)
    history = Run(OUT).history
    assert (history.disputed, history.answers[both]) == ({}, "cat")

    for tab in (page, second):
        tab.get_by_role("link", name="Answer").click()
    assert len({press(tab, "x") for _ in range(5) for tab in (page, second)}) == 10


def test_no_answer_is_lost_or_doubled(page, host):
    runs.table_run()
    address, _ = host("ann", "bo", port=None)
    opened(page, address)
    page.route("**/answer", lambda route: (route.fetch(), route.abort()), times=1)  # logged, but the reply is lost
    once = press(page, "x")
    assert saved(page) == [("answer", once, None)]

    host.stop()
    unsent = [press(page, "x"), press(page, "x")]
    expect(page.get_by_role("alert").first).to_contain_text("run this again: raoloss review")
    expect(page.locator("#saved")).to_have_text("2 not saved")
    page.goto("about:blank")
    runs.table_run(TABLE[::-1])
    Path("data.csv").rename("moved.csv")
    assert host("ann", "bo", data="moved.csv", port=None)[0] == address
    assert saved(opened(page, address))[1:] == [("answer", len(TABLE) - 1 - row, None) for row in unsent]
    reopened = Run(OUT, "moved.csv")
    assert set(reopened.frame["id"][list(reopened.history.answers)]) == set(TABLE["id"][[once, *unsent]])
    assert [one["name"] for one in reopened.history.reviewers] == ["ann"]


def test_a_slice_s_rule_stays_text_and_opens_as_a_list_and_blocked_storage_promises_nothing(page, host):
    is_wrong, markup = TABLE["label"] != TABLE["true"], "<img src=x onerror=document.title=1>"
    runs.table_run(TABLE.assign(colour=np.where(is_wrong, markup, "blue")).rename(columns={"colour": "<img src=y>"}))
    Run(OUT).answer(TABLE["true"][:150].to_dict())
    page = page.context.new_page()
    page.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw new Error() } })")
    opened(page, *host())
    rule = f'<img src=y> is "{markup}"'
    page.get_by_role("button", name=rule, exact=True).click()
    expect(page.locator("#filter [name=slice]")).to_have_value(rule)
    page.get_by_label(f"Select {is_wrong[150:].sum()} rows").check()
    assert (page.locator("img").count(), page.title()) == (0, "Label review of data.csv")
    page.route("**/answer", lambda route: route.abort())
    page.get_by_role("button", name="Cannot tell").click()
    expect(page.locator("#trouble")).to_contain_text("Keep this tab open")


def test_numbers_are_typed(page, host):
    true = np.linspace(50, 90, 120).round(1)
    given = np.where(np.arange(120) == 7, 10 * true, true + np.random.default_rng(0).normal(size=120)).round(1)
    runs.run_of(given, {"predicted": true}, "--target", "number")
    opened(page, *host())
    expect(page.locator("#widget")).to_contain_text("The model expects")
    typed = shown(page)
    page.keyboard.type("7..x\n")
    expect(page.locator("#widget .problem")).not_to_be_empty()
    page.keyboard.press("Escape")
    page.keyboard.type("52,5\n")
    expect(page.locator("#card")).not_to_have_attribute("data-row", str(typed))
    kept, suggestion = press(page, "Enter"), page.locator("#widget .name").first.text_content()
    expected = {typed: 52.5, kept: given[kept], press(page, "s"): float(suggestion)}
    assert {row: float(answer) for _, row, answer in saved(page)} == expected


def test_tags_are_toggled(page, host):
    marks = np.random.default_rng(0).random((120, 3)) < 0.5
    marks[:, 0], names = True, np.array(["a1", "b2", "c3"])
    chances = dict(zip(names, np.where(marks, 0.9, 0.1).T, strict=True))
    runs.run_of([";".join(names[row]) for row in marks], chances, "--target", "tags")
    opened(page, *host())
    kept, changed = press(page, "2", "2", "Enter"), press(page, "3", "Enter")
    marks[changed, 2] ^= True
    assert saved(page) == [("answer", row, " | ".join(names[marks[row]])) for row in (kept, changed)]


def test_a_data_set_is_reviewed_inside_a_notebook_page(page):
    true = np.arange(40) % 3
    images = torch.eye(3)[true][:, :, None, None].expand(-1, -1, 8, 8)
    given = np.where(np.arange(40) < 5, (true + 1) % 3, true)
    review = Review(audit_labels(given, np.eye(3)[true] * 0.85 + 0.05), torch.utils.data.TensorDataset(images))
    opened_page = review.show(port=0)
    page.route("**/notebook", lambda route: route.fulfill(body=opened_page._repr_html_(), content_type="text/html"))
    page.context.grant_permissions(["local-network-access"])  # a routed page counts as a public one
    page.goto("http://127.0.0.1:1234/notebook")
    frame = page.frame_locator("iframe")
    frame.locator("#card-title").click()
    for _ in range(8):
        page.keyboard.press(str(np.argmax(frame.locator("#cells img:visible").evaluate(COLOUR_OF))))
    expect(frame.locator("#saved")).to_have_text("All saved")
    opened_page.close()
    assert (review.audit.verified.sum(), review.errors_found) == (8, 5)
    assert review.audit.given_label.tolist() == true.tolist()
