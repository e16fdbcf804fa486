"""The wait for the next row of the review page, with 100,000 rows, 10,000 answers and five reviewers.

Each reviewer sends what the page sends, to the real command. The wait is from the answer until the server has saved it
and lent more rows. The page holds three more rows meanwhile, so a reviewer sees the next one sooner than this.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import pandas as pd
from scipy.special import softmax

from raoloss.workflow.run import Run

NAMES, CLASSES = ["ann", "bo", "cy", "di", "ed"], np.array(list("abcde"))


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
                with ThreadPoolExecutor(len(NAMES)) as pool:
                    waits = pool.map(lambda one: waits_of(one, true, options.seconds, options.pause), addresses)
                    waits = 1000 * np.concatenate(list(waits))
            finally:
                server.terminate()
    median, high, most = np.percentile(waits, [50, 95, 100])
    print(f"{len(waits):,} answers: median {median:.0f} ms, 95th percentile {high:.0f} ms, longest {most:.0f} ms")


if __name__ == "__main__":
    main()
