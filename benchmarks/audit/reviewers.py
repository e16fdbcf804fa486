"""Five simulated reviewers, one of them careless, give 1,000 answers to `raoloss review`, which is killed twice.

The careful ones are 97% right. On half of the rows, the careless one picks any class, or else just confirms the label.
About half a minute a run.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.shared.tables import markdown
from benchmarks.timing.review_latency import NAMES, ask
from raoloss.workflow.auditing import audit_file
from raoloss.workflow.job import ColumnOptions, Job
from raoloss.workflow.run import Run

CLASSES, CARELESS = np.array(["ant", "bee", "cat", "dog"]), NAMES[2]


def prepare(folder, n_rows, noise, rng):
    """Gives the true and the given labels."""
    true = rng.integers(4, size=n_rows)
    given = np.where(rng.random(n_rows) < noise, (true + rng.integers(1, 4, n_rows)) % 4, true)
    X = rng.normal(size=(n_rows, 4)) + 2.5 * np.eye(4)[true]
    pd.DataFrame(X.round(4)).add_prefix("x").assign(label=CLASSES[given]).to_csv(folder / "data.csv", index=False)
    np.save(folder / "p.npy", softmax(2.5 * X, axis=1))
    audit_file(
        Job(str(folder / "data.csv"), folder / "out", ColumnOptions("label"), probabilities=str(folder / "p.npy"))
    )
    return CLASSES[true], CLASSES[given]


@contextmanager
def command(out):
    """Gives each reviewer's address. It ends as in a crash."""
    words = [sys.executable, "-m", "raoloss", "review", out, "--reviewers", ",".join(NAMES), "--port", "0"]
    environment = os.environ | {"RAOLOSS_CACHE": str(out.parent / "cache")}
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield [server.stdout.readline().split()[-1] for _ in NAMES]
        finally:
            server.kill()


class Reviewer:
    """Sends what the page sends. Now and then, they settle a dispute between others."""

    def __init__(self, name, true, given, habit, carelessness, rng):
        self.name, self.true, self.given, self.rng = name, true, given, rng
        self.habit, self.carelessness = habit, carelessness if name == CARELESS else 0
        self.hand, self.sent = [], []

    def label(self, row):
        if self.rng.random() < self.carelessness:
            return self.given[row] if self.habit == "confirms" else self.rng.choice(CLASSES)
        return self.true[row] if self.rng.random() < 0.97 else self.rng.choice(CLASSES[self.true[row] != CLASSES])

    def answer(self, address):
        card = self._dispute(address) if self.rng.random() < 0.1 else None
        while card is None:
            self.hand = ask(f"{address}next", {"tab": "tab", "held": self.hand, "skipped": []})["cards"]
            card = self.hand.pop(0) if self.hand else time.sleep(0.1)  # the ranking has not caught up
        mark = {key: card[key] for key in ("row", "key", "seen")} | {"label": self.label(card["row"])}
        self.sent.append({"request": f"{self.name}-{len(self.sent)}", "marks": [mark]})
        assert ask(f"{address}answer", self.sent[-1])["lost"] == []

    def _dispute(self, address):
        own = {one["marks"][0]["row"] for one in self.sent}
        return next(
            (card for card in ask(f"{address}list?show=disputed&count=50")["rows"] if card["row"] not in own), None
        )


def simulate(folder, habit, seed, *, n_rows=3000, noise=0.12, n_answers=1000, carelessness=0.5, serve=command):
    rng = np.random.default_rng(seed)
    true, given = prepare(folder, n_rows, noise, rng)
    team = [
        Reviewer(name, true, given, habit, carelessness, own) for name, own in zip(NAMES, rng.spawn(5), strict=True)
    ]
    for turns in np.array_split(range(n_answers // len(team)), 3):
        with serve(folder / "out") as addresses, ThreadPoolExecutor(len(team)) as pool:
            for one, address in zip(team, addresses, strict=True):
                if one.sent:  # a browser that missed the reply sends its answer again
                    ask(f"{address}answer", one.sent[-1])
            for _ in turns:
                list(pool.map(Reviewer.answer, team, addresses))

    run = Run(folder / "out")
    run.apply(folder / "corrected.csv")
    history, last, plain = run.history, given.copy(), given.copy()
    logged = [(one.request, row, one.by, one.answer) for row, some in history.entries.items() for one in some]
    marks = [(sent["request"], one.name, sent["marks"][0]) for one in team for sent in one.sent]
    seen = {vote for *_, mark in marks for vote in mark["seen"]}
    gone = [one for row, some in history.entries.items() for one in some if one not in history.votes[row]]
    last[list(history.entries)] = [some[-1].answer for some in history.entries.values()]
    for turn, row in enumerate(pd.read_csv(folder / "out/review.csv")["row"][:n_answers] - 1):
        plain[row] = team[turn % len(team)].label(row)
    return {
        "answers": len(logged),
        "lost": len({(request, mark["row"], by, mark["label"]) for request, by, mark in marks} - set(logged)),
        "replaced unseen": sum(one.id not in seen for one in gone),
        "found careless": ", ".join(sorted(history.team.careless)),
        "rows answered": len(history.answers),
        "left open": len(history.disputed) + len(history.set_aside),
        "errors at first": int(np.sum(given != true)),
        "errors after apply": int(np.sum(pd.read_csv(folder / "corrected.csv")["label"] != true)),
        "if the last answer won": int(np.sum(last != true)),
        "with no second opinions": int(np.sum(plain != true)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--noise", type=float, default=0.12)
    options, results = parser.parse_args(), {}
    for habit in ("guesses", "confirms"):
        for seed in range(options.seeds):
            with tempfile.TemporaryDirectory() as folder:
                results[habit, seed] = simulate(Path(folder), habit, seed, n_rows=options.rows, noise=options.noise)
    print(markdown(pd.DataFrame(results).T.rename_axis([f"{CARELESS}, the careless one,", "seed"])))


if __name__ == "__main__":
    main()
