"""Make docs/images/review.png: the review page on made-up support tickets. Needs Chromium on the PATH."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks.pictures.report_picture import REQUESTS, tickets
from raoloss.workflow.fitting import fit_file
from raoloss.workflow.job import ColumnOptions, Job
from raoloss.workflow.run import Run

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "review.png"


def true_topic(message: str, given: str) -> str:
    """The topic whose wording the message has. A vague one keeps its label."""
    for topic, forms in REQUESTS.items():
        if any(all(part in message for part in form.split("{}")) for form in forms):
            return topic
    return str(given)


def main() -> None:
    frame, given = tickets()
    true = [true_topic(message, label) for message, label in zip(frame["message"], given, strict=True)]
    # Whoever sorts the chats files damaged goods under delivery.
    given = np.where((frame["channel"] == "chat") & (np.array(true) == "damage"), "delivery", given)
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "tickets.csv"), Path(scratch, "out")
        frame.assign(topic=given).to_csv(data, index=False)
        fit_file(Job(str(data), out, ColumnOptions("topic")))
        run = Run(out)
        for _ in range(9):
            run.answer({row: true[row] for row in run.next(10)})
        command = [sys.executable, "-m", "raoloss", "review", out, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                screenshot(server.stdout.readline().strip())
            finally:
                server.terminate()
    Image.open(PICTURE).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(PICTURE, optimize=True)


def screenshot(address: str) -> None:
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1180, "height": 820}, device_scale_factor=1.5)
        page.goto(address)
        page.wait_for_selector("#similar")
        page.wait_for_selector("#counts dd")
        page.screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
