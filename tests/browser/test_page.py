"""The real page in headless Chromium, against the real command."""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from raoloss.workflow.run import Run
from tests.browser import runs
from tests.browser.runs import COLOURS, MARKUP, OUT, TABLE, TEXTS, logged

expect = pytest.importorskip("playwright.sync_api").expect


def opened(context, address):
    page = context.new_page()
    page.goto(address)
    expect(page.locator("#card")).to_be_visible()
    return page


def shown(page):
    expect(page.locator("#card")).to_be_visible()
    return int(page.locator("#card").get_attribute("data-row"))


def press(page, key):
    """Gives the row that the key was pressed on."""
    row = shown(page)
    page.keyboard.press(key)
    return row


def saved(page):
    expect(page.locator("#saved")).to_have_text("All saved")
    return logged()


def downloaded(page):
    page.get_by_role("link", name="Finish").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    return download.value.path()


def fits_400_pixels(page):
    page.set_viewport_size({"width": 400, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth") <= 400


def test_texts_are_answered_on_the_keyboard_and_stay_text(context, serve):
    runs.text_run()
    page = opened(context, serve()[1])
    assert page.locator("#cells p").text_content() == TEXTS["text"][shown(page)].strip()
    similar = page.locator("#similar-rows .text").all_text_contents()
    assert [text.startswith(runs.TOPICS[TEXTS["true"][shown(page)]]) for text in similar] == [True] * 4

    kept, other = press(page, "Enter"), page.locator("#others bdi").first.text_content()
    changed, unsure = press(page, "1"), press(page, "x")
    page.keyboard.press("u")
    assert shown(page) == unsure
    page.keyboard.press("/")
    page.keyboard.type("EE\n")
    new = press(page, "/")
    page.keyboard.insert_text(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_visible()  # a typing error makes no class
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    held = shown(page)
    for _ in range(3):
        page.keyboard.down("x")
    assert saved(page) == [
        ("answer", kept, TEXTS["label"][kept]),
        ("answer", changed, other),
        ("answer", unsure, None),
        ("undo", unsure, None),
        ("answer", unsure, "bee"),
        ("answer", new, MARKUP),
        ("answer", held, None),
    ]

    page.reload()
    page.locator(f"#recent-{changed}").press("Enter")
    expect(page.locator("#card")).to_have_attribute("data-row", str(changed))
    page.keyboard.press("Enter")
    assert saved(page)[7:] == [("answer", changed, TEXTS["label"][changed])]
    expect(page.locator(f"#recent-{new}")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    assert fits_400_pixels(page)


def test_a_table_is_browsed_retrained_and_downloaded(context, serve):
    runs.table_run(TABLE.assign(believed=TABLE["true"]))
    page = opened(context, serve()[1])
    assert page.locator("#cells dd").all_text_contents() == TABLE.loc[shown(page), ["id", "size", "colour"]].tolist()

    page.get_by_role("link", name="Browse").click()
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

    page.get_by_role("link", name="Finish").click()
    page.get_by_role("button", name="Update").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.get_by_role("link", name="Answer").click()
    expect(page.locator("#card")).to_be_visible()
    meanwhile = press(page, "x")
    expect(page.locator("#retrained")).to_contain_text("Done")
    assert json.loads((OUT / "summary.json").read_text())["corrected"] == len(wanted)
    assert saved(page)[-1] == ("answer", meanwhile, None)
    with context.expect_page() as report:
        page.get_by_role("link", name="Report").click()
    expect(report.value.locator("main")).to_contain_text("Verified rows")
    assert "secret" not in report.value.content()

    expected = pd.read_csv("data.csv", dtype=str)
    expected.loc[wanted, "label"] = "cat"
    assert pd.read_csv(downloaded(page), dtype=str).equals(expected)


def test_images_are_shown_and_moved_to_their_classes_even_after_the_folder_has_moved(context, serve):
    truth = runs.image_run()
    Path("pets").rename("animals")
    page = opened(context, serve("--data", "animals")[1])
    colour_of = """async (image) => {
        await image.decode();
        const canvas = new OffscreenCanvas(1, 1).getContext("2d");
        canvas.drawImage(image, 0, 0);
        return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3);
    }"""
    assert page.locator("#cells img").bounding_box()["height"] > 200
    assert fits_400_pixels(page)
    for _ in truth.index:
        colour = tuple(page.locator("#cells img:visible").evaluate(colour_of))
        page.keyboard.type(f"/{next(name for name in COLOURS if COLOURS[name] == colour)}\n")
    expect(page.locator("#no-card")).to_contain_text("No row is left")
    expect(page.locator("#counts")).to_contain_text(f"Errors found{(truth['label'] != truth['true']).sum()}")
    with zipfile.ZipFile(downloaded(page)) as archive:
        images = {name for name in archive.namelist() if name.endswith(".png")}
    assert images == {f"corrected-animals/{true}/{row:02d}.png" for row, true in truth["true"].items()}


def test_slips_of_the_hand_and_slow_replies_answer_no_other_row(context, serve):
    runs.table_run()
    page = opened(context, serve()[1])
    clicked = shown(page)
    page.locator("#unsure").dblclick()
    page.get_by_role("link", name="Answer").click()
    kept = press(page, "Enter")
    page.locator("#search").focus()
    page.keyboard.down("Enter")
    page.keyboard.down("Enter")  # held down
    page.keyboard.up("Enter")
    page.keyboard.press("Escape")
    assert saved(page) == [("answer", clicked, None), ("answer", kept, TABLE["label"][kept])]

    page.route("**/state", lambda route: route.abort())
    while page.locator("#card").is_visible():
        page.keyboard.press("x")
    before = saved(page)
    page.keyboard.type("/ux")
    page.keyboard.press("Escape")
    assert saved(page) == before
    page.unroute("**/state")

    page.get_by_role("link", name="Browse").click()
    page.get_by_label("Show").select_option("unanswered")
    expect(page.locator("#count")).to_contain_text(f"of {len(TABLE) - len(before)} rows")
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


def test_no_answer_is_lost_or_doubled(context, serve):
    runs.table_run()
    server, address = serve()
    page, second = opened(context, address), opened(context, address)
    both = press(page, "x")
    saved(page)
    assert press(second, "Enter") == both
    saved(second)
    page.keyboard.press("u")  # the other tab's later answer is not this tab's to undo
    assert saved(page) == [("answer", both, None), ("answer", both, TABLE["label"][both])]
    page.close()

    second.route("**/answer", lambda route: (route.fetch(), route.abort()), times=1)  # logged, but the reply is lost
    once = press(second, "x")
    assert saved(second)[2:] == [("answer", once, None)]

    server.kill()
    server.wait()
    unsent = [press(second, "x"), press(second, "x")]
    expect(second.get_by_role("alert")).to_contain_text("The connection is lost")
    expect(second.locator("#saved")).to_have_text("2 not saved")
    second.close()
    runs.table_run(TABLE[::-1])
    assert saved(opened(context, serve()[1]))[3:] == [("answer", len(TABLE) - 1 - row, None) for row in unsent]
    reopened = Run(OUT)
    assert set(reopened.frame["id"][list(reopened.history.answers)]) == set(TABLE["id"][[both, once, *unsent]])
