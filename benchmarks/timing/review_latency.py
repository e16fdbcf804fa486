"""The wait for the next row of the review page, with 100,000 rows, 10,000 answers and five reviewers.

One reviewer uses the page in Chromium, which must be on the PATH, and waits from a key press to the next row.
The others send what the page sends, and wait until the server has saved the answer and lent more rows.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright
from scipy.special import softmax

from raoloss.review.browser.lending import second_opinions
from raoloss.workflow.run import Run

NAMES, CLASSES = ["ann", "bo", "cy", "di", "ed"], np.array(list("abcde"))
TIMED_PRESS = """async (key) => {
    const card = document.getElementById("card"), row = card.dataset.row, start = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    do await new Promise(requestAnimationFrame); while (card.hidden || card.dataset.row === row);
    return (performance.now() - start) / 1000;
}"""


def prepare(folder, n_rows, n_answers):
    """Gives the true labels."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 20))
    chances = softmax(X @ rng.normal(size=(20, len(CLASSES))), axis=1)
    true = CLASSES[chances.argmax(axis=1)]
    if not (folder / "out").exists():
        given = np.where(rng.random(n_rows) < 0.25, rng.choice(CLASSES, n_rows), true)
        pd.DataFrame(X.round(3)).add_prefix("x").assign(label=given).to_csv(folder / "data.csv", index=False)
        pd.DataFrame(chances, columns=CLASSES).to_csv(folder / "p.csv", index=False)
        audit = ["audit", "data.csv", "p.csv", "--label", "label", "--out", "out"]
        subprocess.run([sys.executable, "-m", "raoloss", *audit], cwd=folder, check=True, capture_output=True)
        run = Run(folder / "out")
        for name, rows in zip(NAMES, np.array_split(run.next(n_answers), len(NAMES)), strict=True):
            run.answer({int(row): str(true[row]) for row in rows}, by=name)
        for name in NAMES[:2]:
            run.answer({row: str(true[row]) for row in second_opinions(run.history, name)}, by=name)
    return true


def ask(address, body=None):
    request = Request(address, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request) as reply:
        return json.load(reply)


def waits_of(address, true, seconds, pause):
    rng, waits, end = np.random.default_rng(list(address.encode())), [], time.monotonic() + seconds
    hand = ask(f"{address}next", {"tab": "tab", "held": [], "skipped": []})["cards"]
    while time.monotonic() < end:
        card, *rest = hand
        for path in (f"context/{card['row']}", "recent", "status"):
            ask(address + path)
        time.sleep(pause * rng.uniform(0.5, 1.5))
        start = time.perf_counter()
        ask(f"{address}answer", {"request": str(time.time_ns()), "marks": [card | {"label": true[card["row"]]}]})
        hand = ask(f"{address}next", {"tab": "tab", "held": rest, "skipped": []})["cards"]
        waits.append(time.perf_counter() - start)
    return waits


def waits_in(page, true, seconds, pause):
    waits, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        row = int(page.wait_for_selector("#card").get_attribute("data-row"))
        time.sleep(pause)
        waits.append(page.evaluate(TIMED_PRESS, str(true[row])))  # a class of one letter is its own key
    return waits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--answers", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--pause", type=float, default=1, help="the seconds that a reviewer takes to read a row")
    parser.add_argument("--folder", type=Path, help="keeps the run for the next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        true = prepare(folder, options.rows, options.answers)
        command = [sys.executable, "-m", "raoloss", "review", folder / "out", "--reviewers", ",".join(NAMES)]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=os.environ | {"RAOLOSS_CACHE": scratch}
        ) as server:
            try:
                addresses = [server.stdout.readline().split()[-1] for _ in NAMES]
                pace = {"true": true, "seconds": options.seconds, "pause": options.pause}
                with sync_playwright() as driver, ThreadPoolExecutor(len(NAMES)) as pool:
                    page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                    page.goto(addresses[0])
                    others = pool.map(partial(waits_of, **pace), addresses[1:])
                    waits = {"next row drawn": waits_in(page, **pace), "answer saved": np.concatenate(list(others))}
            finally:
                server.terminate()
    for name, some in waits.items():
        median, high, most = 1000 * np.percentile(some, [50, 95, 100])
        print(f"{name}, {len(some)} times: median {median:.0f} ms, 95th percentile {high:.0f} ms, most {most:.0f} ms")


if __name__ == "__main__":
    main()
