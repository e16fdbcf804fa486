"""Processor time to log an answer and read the history, with 100,000 rows, 10,000 answers and five reviewers."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss import Review, audit_labels
from raoloss.review.session import Session

N_ROWS, N_ALONE, N_COMPARED, CLASSES = 100_000, 9000, 1000, np.array(list("abcde"))


def main():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(np.full(len(CLASSES), 0.3), N_ROWS)
    labels = CLASSES[probabilities.argmax(axis=1)]
    given = np.where(rng.random(N_ROWS) < 0.2, rng.choice(CLASSES, N_ROWS), labels)
    frame = pd.DataFrame(rng.normal(size=(N_ROWS, 20)).round(3)).add_prefix("x")
    with tempfile.TemporaryDirectory() as folder:
        session = Session.in_memory(Review(audit_labels(given, probabilities)), frame, Path(folder, "answers.jsonl"))
        for by in range(5):
            rows = [*range(by, N_ALONE, 5), *(row for row in range(N_COMPARED) if (row + 1 + row // 5 % 4) % 5 == by)]
            session.answer({row: labels[row] if rng.random() < 0.95 else "a" for row in rows}, f"reviewer {by}")
        for name, start in {"a first answer": N_ALONE, "a second opinion": N_COMPARED}.items():
            times = []
            for row in range(start, start + 200):
                assert session.history.answers
                began = time.process_time()
                session.answer({row: labels[row]}, f"reviewer {(row + 1) % 5}")
                logged = time.process_time()
                assert row in session.history.answers
                times.append((logged - began, time.process_time() - logged))
            logging, reading = 1000 * np.percentile(times, 95, axis=0)
            print(f"{name}, at the 95th percentile: {logging:.1f} ms to log, and {reading:.1f} ms to read the history")


if __name__ == "__main__":
    main()
